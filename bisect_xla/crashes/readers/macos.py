"""Reads the crash reports of macOS, which list every thread and mark the one that crashed.

Exception Type:  EXC_BAD_ACCESS (SIGSEGV)
Thread 3 Crashed:
0   libstore.dylib    0x10b887c0e store::Shard::Count() + 10
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..events import Event
from ..log import Log
from .stacks import frames_like, read_stack

CRASHED = re.compile(r"^Thread \d+ Crashed:", re.M)

_TYPE = re.compile(r"^Exception Type: +EXC_\w+ \((SIG[A-Z]+)", re.M)
_FRAME = re.compile(r"^\d+ +(?P<module>\S+)\s+0x[0-9a-f]+ (?:0x.*|(?P<symbol>.*?)(?: \+ \d+.*)?)$")
_NEXT_THREAD = re.compile(r"^Thread \d+")


def read(log: Log) -> Iterator[Event]:
    event = next((Event("signal", i, i, source="macos", signal=match[1]) for i, match in log.find(_TYPE)), None)
    for index, _ in log.find(CRASHED):
        event = event or Event("signal", index, index, source="macos")
        stack, event.end = read_stack(log, index, frames_like(_FRAME), until=_NEXT_THREAD)
        event.stacks = [stack]
        break
    if event:
        yield event
