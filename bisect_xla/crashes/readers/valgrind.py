"""Reads Valgrind's report of a fatal signal.

==7== Process terminating with default action of signal 11 (SIGSEGV)
==7==    at 0x10C8FD: store::Shard::Count() (store.cpp:19)
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..events import Event
from ..log import Log
from ..signals import signal_named
from .stacks import frames_like, read_stack

_HEADER = re.compile(r"Process terminating with default action of signal (\d+)")
_FRAME = re.compile(r"(?:at|by) 0x[0-9A-F]+: (?P<symbol>.*?)(?: \((?:in (?P<module>.*)|\S+:\d+)\))?$")
_NEXT_STACK = re.compile(r"\bat 0x")


def read(log: Log) -> Iterator[Event]:
    for index, header in log.find(_HEADER):
        stack, end = read_stack(log, index, frames_like(_FRAME), until=_NEXT_STACK)
        yield Event("signal", index, end, source="valgrind", signal=signal_named(header[1]), stacks=[stack])
