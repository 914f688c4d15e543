"""What a failure names: functions, files, operators and the words of its message."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..model.failure import Failure

Sort = Literal["function", "file", "operator", "message", "name", "statement"]

SOURCE_SUFFIXES = ("py", "cpp", "cc", "cxx", "c", "h", "hpp", "cu", "yaml")

_MOST_FRAMES = 12
_MOST_CHARACTERS = 600  # of a message
_SHORTEST_STATEMENT = 16
_SYSTEM = re.compile(r"(?:std|absl|pybind11|google|tsl|c10::impl)::|_?Py|__libc|_start$|main$")
_FILE = re.compile(rf"(?<![\w.+/-])((?:[\w.+-]*/)*[\w+-]+\.(?:{'|'.join(SOURCE_SUFFIXES)}))(?:\", line |:)\d")
_CHATTER = re.compile(r"\[?[IW]\d{4}|\S+ \S+: [IW] |\S+: \w*Warning: ")
_OPERATOR = re.compile(r"\b(?:aten|xla|prims?)(?:::|\.)([a-z_]\w*)")
_OPERATOR_FRAME = re.compile(r"(?:at::_ops|at::native|XLANativeFunctions|tensor_methods)::([a-z_]\w*)")
_OVERLOAD = re.compile(r"_[A-Z].*|_symint$")
_IDENTIFIER = re.compile(r"\b(?:\w*_[A-Za-z]\w*|[A-Z][a-z]+[A-Z]\w+)\b")


@dataclass(frozen=True)
class Clue:
    sort: Sort
    text: str
    weight: float  # 1 for the best sort: a change to the very function that fails. They are assumed, not fitted.


def clues_in(failure: Failure) -> list[Clue]:
    best: dict[tuple[Sort, str], Clue] = {}
    found = [*_functions(failure), *_files(failure), *_operators(failure), *_words(failure)]
    for clue in sorted(found, key=lambda clue: -clue.weight):
        best.setdefault((clue.sort, clue.text), clue)
    return list(best.values())


def _functions(failure: Failure) -> Iterator[Clue]:
    for stack in (failure.frames, failure.python_frames):
        own = [frame for frame in stack if re.search(r"(?:^|::)~?\w+$", frame) and not _SYSTEM.match(frame)]
        for depth, frame in enumerate(own[:_MOST_FRAMES]):
            # Python under a native crash is further from it than any native frame.
            yield Clue("function", frame, (1 if stack == failure.frames else 0.3) / (1 + depth))


def _files(failure: Failure) -> Iterator[Clue]:
    if failure.module:
        path = failure.module.replace(".", "/")
        yield from (Clue("file", f"{path}{end}.py", 0.5) for end in ("", "/__init__"))
    message = (failure.raw_message or "")[:_MOST_CHARACTERS]
    for line in (message, *failure.excerpt):
        states_the_error = message and message[:40] in line
        if not _CHATTER.match(line):
            # Folders further up belong to the machine.
            paths = ("/".join(path.split("/")[-4:]) for path in _FILE.findall(line))
            yield from (Clue("file", path, 0.5 if states_the_error else 0.15) for path in paths)


def _operators(failure: Failure) -> Iterator[Clue]:
    names = _OPERATOR.findall((failure.raw_message or "")[:_MOST_CHARACTERS])
    names += _OPERATOR_FRAME.findall("\n".join(failure.frames))
    yield from (Clue("operator", _OVERLOAD.sub("", name), 0.5) for name in names if _OVERLOAD.sub("", name))


def _words(failure: Failure) -> Iterator[Clue]:
    if message := (failure.raw_message or failure.message or "")[:_MOST_CHARACTERS]:
        yield Clue("message", failure.message or message, 1)
        names = _IDENTIFIER.findall(_FILE.sub("", failure.message or message))
        yield from (Clue("name", name, 0.3) for name in names)
    if failure.statement and len(failure.statement) >= _SHORTEST_STATEMENT:
        yield Clue("statement", failure.statement, 0.7)
