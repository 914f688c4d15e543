"""Decides whether two error messages say the same thing."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from enum import Enum, auto

from .messages import HEAP_ERROR, clauses, words

_MOST_WORDS = 120
_MOST_ADDITIONS = 3
_FEWEST_TO_EXTEND = 4  # a shorter message is contained in too many others
_FEWEST_TO_STAND_ALONE = 8  # "'NoneType' object has no attribute 'shape'" has 6, and could come from anywhere
_REWORDED = 0.7  # the share of words in common
_RELATED = 0.5
_NAME = re.compile(r"""['"]|\w*_|[a-z]+[A-Z]|[A-Z][a-z]+[A-Z]|[<>=!]=|not?$""")


class Wording(Enum):
    SAME = auto()  # apart from numbers, shapes and paths, or with words added
    REWORDED = auto()
    RELATED = auto()
    DIFFERENT = auto()


def compare_wording(a: str, b: str) -> Wording:
    short, long = sorted((words(a)[:_MOST_WORDS], words(b)[:_MOST_WORDS]), key=lambda each: (len(each), each))
    matcher = SequenceMatcher(None, _folded(short), _folded(long), autojunk=False)
    edits = [(short[i:j], long[k:m]) for tag, i, j, k, m in matcher.get_opcodes() if tag != "equal"]
    if not edits:
        return Wording.SAME
    if HEAP_ERROR.search(a) and HEAP_ERROR.search(b):
        return Wording.REWORDED  # which check trips over a damaged heap is chance
    if any(added in (["not"], ["no"]) for _, added in edits):
        return Wording.DIFFERENT
    if not any(removed for removed, _ in edits) and len(edits) <= _MOST_ADDITIONS:
        return Wording.SAME if len(short) >= _FEWEST_TO_EXTEND else Wording.RELATED
    likeness = _likeness(*_without_shared_clauses(a, b))
    if likeness < _RELATED or _fills_a_blank_differently(edits):
        return Wording.DIFFERENT
    return Wording.REWORDED if likeness >= _REWORDED else Wording.RELATED


def is_specific(message: str) -> bool:
    return len(words(message)) >= _FEWEST_TO_STAND_ALONE


def resemble(a: str, b: str) -> bool:
    """Returns whether one line of source could be an edit of the other."""
    return _likeness(words(a), words(b)) >= _RELATED


def _without_shared_clauses(a: str, b: str) -> tuple[list[str], list[str]]:
    """Drops the clauses that both messages have, so that a long shared hint cannot make them look alike."""
    ours, theirs = clauses(a), clauses(b)
    only_ours = [word for clause in ours if clause not in theirs for word in clause]
    return only_ours, [word for clause in theirs if clause not in ours for word in clause]


def _likeness(a: list[str], b: list[str]) -> float:
    first, second = sorted((_folded(a[:_MOST_WORDS]), _folded(b[:_MOST_WORDS])))
    return SequenceMatcher(None, first, second, autojunk=False).ratio()


def _folded(message: list[str]) -> list[str]:
    return [word.strip("'\"").lower() for word in message]


def _fills_a_blank_differently(edits: list[tuple[list[str], list[str]]]) -> bool:
    """Returns whether one word or identifier replaces another, which makes it a message about a different thing."""
    swaps = [(removed, added) for removed, added in edits if removed and added]
    if len(edits) == len(swaps) == 1 and len(swaps[0][0]) == len(swaps[0][1]) == 1:
        return True
    return any(any(map(_NAME.match, removed)) and any(map(_NAME.match, added)) for removed, added in swaps)
