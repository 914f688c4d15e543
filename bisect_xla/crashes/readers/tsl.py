"""Reads the stack traces of TensorFlow, TSL and XLA: one function a line, and a blank line for a nameless one.

*** Begin stack trace ***
    tsl::CurrentStackTrace()
    torch_xla::tensor_methods::trace(torch_xla::XLATensorPtr const&)
*** End stack trace ***
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..events import Event, Frame, Stack
from ..log import Log
from ..signals import signal_named
from .stacks import LONGEST_STACK, without_handler

BEGIN = "Begin stack trace"  # Markdown can eat the stars
END = "End stack trace"
BEGINNING = re.compile(BEGIN)

_SIGNAL = re.compile(r"(?:\* |^)Received signal (\d+)(?: \*|$)", re.M)
_FAULTED = re.compile("Segmentation fault|Bus error|Illegal instruction|Floating point exception")
_FUNCTION = re.compile(r"[A-Za-z_][\w.]*$|(?:[\w:*&]+ ){0,4}(?:\(anonymous namespace\)|[\w~]+)(?:::[\w~(]|[<(\[])")


def read(log: Log) -> Iterator[Event]:
    for index, match in log.find(_SIGNAL):
        # The same frames may come first in mangled form, which the `backtrace` reader takes.
        begin = next((position for position, line in log.after(index, LONGEST_STACK) if BEGIN in line.text), None)
        stack, end = ((), index) if begin is None else read_frames(log, begin)
        yield Event("signal", index, end, source="tsl", signal=signal_named(match[1]), stacks=[without_handler(stack)])
    # The handler's first line is often left out of a report. Its stack still ends right where the process died.
    for index, _ in log.find(BEGINNING):
        stack, end = read_frames(log, index)
        after = next((line.text for _, line in log.after(end, 2) if line.text), "")
        above = (line.text for _, line in log.before(index, LONGEST_STACK))
        if _FAULTED.search(after) and not any(map(_SIGNAL.search, above)):
            yield Event("signal", index, end, source="tsl", stacks=[without_handler(stack)])


def read_frames(log: Log, begin: int) -> tuple[Stack, int]:
    frames: list[Frame] = []
    end = begin
    for position, line in log.after(begin, LONGEST_STACK):
        if END in line.text:
            return tuple(frames), position
        if BEGIN in line.text or line.text.startswith(("Traceback", "*** ")):
            break
        if frames and _is_unfinished(frames[-1].symbol) and not _is_whole(line.text):
            frames[-1] = Frame(frames[-1].symbol + line.text)  # a terminal folded it
        elif not line.text or _FUNCTION.match(line.text):
            frames.append(Frame(line.text))
            end = position if line.text else end
    return tuple(frames), end


def _is_unfinished(text: str) -> bool:
    return text.count("(") > text.count(")") or text.count("<") > text.count(">")


def _is_whole(text: str) -> bool:
    return not text or (text.count("(") == text.count(")") and text.endswith((")", ") const"))) or text.isidentifier()
