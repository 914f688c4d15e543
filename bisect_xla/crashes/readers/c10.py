"""Reads the frames that PyTorch adds to a `c10::Error`, in both styles, and those of its signal handler.

Exception raised from meta at LinearAlgebra.cpp:201 (most recent call first):
frame #1: at::native::mm(at::Tensor const&) + 0x4d (0x7f14d2427b7d in /venv/libtorch_cpu.so)
#7 at::native::mm(at::Tensor const&) from /venv/libtorch_cpu.so:31087263
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..events import Event, Frame, Stack
from ..log import Log
from . import backtrace
from .stacks import frame, read_stack

OPENING = re.compile(r"^(?:Exception raised from |frame #0: (?!0x)|C\+\+ CapturedTraceback)", re.M)

_NUMBERED = re.compile(r"frame[ _]#_?\d+: (.*)")
_LOCATED = re.compile(r"(?P<symbol>.*) \+ (?:0x(?P<offset>[0-9a-f]+)|\d+) \(0x[0-9a-f]+ in (?P<module>[^)]*)")
_CAPTURED = re.compile(r"#\d+ (?P<symbol>.*) from (?P<module>\S*):\d+$")
# Caffe2 prints its frames like this.
_BRACKETED = re.compile(r"\[\d+\] (?P<symbol>.*?)(?:\+0x[0-9a-f]+)?\(0x[0-9a-f]+\)(?: in ?(?P<module>\S*))?$")
_NEXT_ERROR = re.compile(r"^(?:Exception raised from |frame #0: )")
_SIGNAL = re.compile(r"^(?P<signal>SIG[A-Z]+)\(\d+\), PID: (?P<process>\d{1,9})", re.M)


def read(log: Log) -> Iterator[Event]:
    """Yields each process's signal. Every thread prints a stack, and the signalled one has `fatalSignalHandler`."""
    threads: dict[str, list[Event]] = {}
    for index, match in log.find(_SIGNAL):
        stack, end = read_frames(log, index)
        event = Event("signal", index, end, source="c10", signal=match["signal"], stacks=[stack])
        threads.setdefault(match["process"], []).append(event)
    for events in threads.values():
        yield max(events, key=lambda event: any("::fatalSignalHandler" in each.symbol for each in event.stacks[0]))


def read_frames(log: Log, index: int) -> tuple[Stack, int]:
    return read_stack(log, index, _parse_frame, until=_NEXT_ERROR)


def _parse_frame(text: str) -> Frame | None:
    if numbered := _NUMBERED.match(text):
        if located := _LOCATED.match(numbered[1]):
            return frame(located["symbol"], located["module"], located["offset"])
        return backtrace.parse_frame(numbered[1]) or frame(numbered[1].partition(" + 0x")[0])
    captured = _CAPTURED.match(text) or _BRACKETED.match(text)
    return frame(captured["symbol"], captured["module"]) if captured else None
