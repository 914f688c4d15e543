"""Does a commit touch what a clue names?"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from ..model.text import one_line
from .clues import Clue, Sort
from .footprints import Footprint

_PHRASE_WORDS, _PHRASE_LETTERS = 3, 14  # less than that turns up by chance


class Hit(NamedTuple):
    strength: float  # up to 1
    reason: str


def hit(clue: Clue, footprint: Footprint) -> Hit | None:
    return _MATCHERS[clue.sort](clue.text, footprint)


def _function(frame: str, footprint: Footprint) -> Hit | None:
    *scopes, name = frame.split("::")
    owner = scopes[-1] if scopes else ""
    shown = f"{owner}::{name}" if owner[:1].isupper() else name
    if _is_called(name, owner, footprint.diff.places):
        return Hit(1, f"changes {shown}, which is on the stack")
    if _is_called(name, owner, footprint.diff.lines):
        return Hit(0.6, f"changes a line with {shown}, which is on the stack")
    is_plain_word = name.isalpha() and name[1:].islower()  # which in a subject may mean anything
    if not is_plain_word and _has_word(name, footprint.commit.subject):
        return Hit(0.5, f"its subject names {name}, which is on the stack")
    if owner[:1].isupper() and (path := _named_after(owner, footprint)):
        return Hit(0.3, f"changes {path}, and {owner} is on the stack")
    return None


def _file(traced: str, footprint: Footprint) -> Hit | None:
    """An install and a checkout differ in their top folders."""
    end = "/" + "/".join(traced.split("/")[-2:]).lstrip("./")
    path = next((path for path in footprint.paths if f"/{path}".endswith(end)), None)
    return Hit(1, f"changes {path}, which is in the trace") if path else None


def _operator(name: str, footprint: Footprint) -> Hit | None:
    lines = footprint.diff.lines
    is_in_a_line = name in lines and re.search(rf"(?:aten(?:::|\.)|func: |(?m:^) *- ){re.escape(name)}\b", lines)
    if is_in_a_line or _has_word(name, footprint.commit.subject) or _named_after(name, footprint):
        return Hit(1, f"is about the operator {name}")
    return None


def _message(message: str, footprint: Footprint) -> Hit | None:
    phrases = _phrases(message)
    if shared := [phrase for phrase in phrases if phrase in footprint.diff.lines]:
        return Hit(min(1, 0.4 + len(shared) / len(phrases)), f'changes a line with the message\'s "{shared[0]}"')
    return None


def _name(name: str, footprint: Footprint) -> Hit | None:
    is_there = _has_word(name, footprint.diff.lines) or _has_word(name, footprint.commit.subject)
    return Hit(1, f"touches {name}, which the message names") if is_there else None


def _statement(statement: str, footprint: Footprint) -> Hit | None:
    return (
        Hit(1, f"changes the line that fails, {one_line(statement, 60)}") if statement in footprint.diff.lines else None
    )


def _is_called(name: str, owner: str, text: str) -> bool:
    """Or defined. A function of that name in another class is not."""
    found = re.findall(rf"(?<![\w:])((?:\w+::)*){re.escape(name)} ?\(", text) if name in text else []
    return any(not scope or not owner or scope.split("::")[-2] == owner for scope in found)


def _has_word(word: str, text: str) -> bool:
    return word in text and bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def _named_after(name: str, footprint: Footprint) -> str | None:
    """As pjrt_computation_client.cc is after PjRtComputationClient."""
    wanted = _stem(name)
    return next((path for path in footprint.paths if _stem(path) == wanted), None)


@functools.lru_cache(maxsize=1 << 16)
def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0].replace("_", "").lower()


@functools.lru_cache
def _phrases(message: str) -> list[str]:
    """Short runs of words, since the source has the message in pieces, around the values that it prints."""
    spans = [word.span() for word in re.finditer(r"\w+", message)]
    runs = (message[first[0] : last[1]] for first, last in zip(spans, spans[_PHRASE_WORDS - 1 :], strict=False))
    return [run for run in runs if len(run) >= _PHRASE_LETTERS and not run.startswith("Check failed")]


_MATCHERS: dict[Sort, Callable[[str, Footprint], Hit | None]] = {
    "function": _function,
    "file": _file,
    "operator": _operator,
    "message": _message,
    "name": _name,
    "statement": _statement,
}
