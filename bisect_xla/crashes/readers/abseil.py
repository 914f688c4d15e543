"""Reads the output of the failure handler of abseil, libtpu and glog.

*** SIGSEGV (@0x50) received by PID 7 (TID 9) on cpu 1; stack trace: ***
PC: @     0x7c292e460d03  (unknown)  store::Shard::Count()
    @     0x7c2c002898ab        176  store::Table::Apply()
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from ..events import Event, Frame, Stack
from ..log import Log
from .stacks import frame, read_stack, without_handler

_BANNER = re.compile(
    r"\*\*\* (?:(?P<signal>SIG[A-Z]+)\b.{0,120}?received"
    r"(?: by PID (?P<process>\d{1,9})(?: \(TID (?P<thread>\d{1,9})\))?)?|Check failure stack trace)"
)
_FRAME = re.compile(  # another process may have left half a line in front of it
    r"(?P<pc>PC: )?@ +(?:0x[0-9a-f]+|\(nil\))(?: +(?:\(unknown\)|\d+)(?= ))? +(?P<symbol>(?!0x)\S.*)"
)
_BARE_FRAME = re.compile(f"^{_FRAME.pattern}", re.M)
_LONGEST_WAIT = 40  # lines from a banner to its frames, when several processes die at once


def read(log: Log) -> Iterator[Event]:
    banners = list(log.find(_BANNER))
    for index, banner in banners:
        signal = banner["signal"] or "SIGABRT"
        start, interleaved = _first_frame(log, index, signal)
        stack, end = read_stack(log, start, _caller, until=_BANNER)
        if banner["signal"]:
            stack = _from_program_counter(log, index, start, stack)
        yield Event(
            "signal",
            index,
            end,
            source="abseil" if banner["signal"] else "check failure",
            signal=signal,
            stacks=[tuple(dict.fromkeys(stack)) if interleaved else stack],
            process=int(banner["process"]) if banner["process"] else None,
            thread=int(banner["thread"]) if banner["thread"] else None,
        )
    if not banners:  # someone pasted only the frames
        for index, _ in islice(log.find(_BARE_FRAME), 1):
            stack, end = read_stack(log, index, _caller, until=_BANNER)
            stack = _from_program_counter(log, index, index, stack)
            yield Event("signal", index, end, source="abseil", stacks=[stack])


def _first_frame(log: Log, banner: int, signal: str) -> tuple[int, bool]:
    """Returns where the frames start, and whether other processes that died alike print theirs in between."""
    interleaved = False
    for position, line in log.after(banner, _LONGEST_WAIT):
        if other := _BANNER.search(line.text):
            if (other["signal"] or "SIGABRT") != signal:
                break
            interleaved = True
        elif _FRAME.search(line.text):
            return position, interleaved
    return banner, False


def _caller(text: str) -> Frame | None:
    match = _FRAME.search(text)
    return frame(match["symbol"]) if match and not match["pc"] else None


def _from_program_counter(log: Log, banner: int, start: int, stack: Stack) -> Stack:
    """Replaces the handler by the interrupted function, which glog prints above the banner and again below."""
    nearby = [log.lines[start], *(line for _, line in log.after(start, 4)), log.previous(banner)]
    counter = next((match for line in nearby if (match := _FRAME.search(line.text)) and match["pc"]), None)
    callers = without_handler(stack)
    if not counter or " 0x0 " in counter[0]:
        return callers
    top = frame(counter["symbol"])
    return callers if top.symbol and callers[:1] == (top,) else (top, *callers)
