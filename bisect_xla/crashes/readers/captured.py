"""Reads the blocks that bisect-xla appends to a log: one per crashed process, or per live one at a timeout.

*** bisect-xla: SIGSEGV in process 123 (python) ***
Native frames of thread 130:
  #0 torch_xla::Foo::Bar(int) const (/venv/_XLAC.so+0x1234)
Python frames:
Current thread 0x00007f405c1ffb80 (most recent call first):
  File "/app/repro.py", line 3 in f
*** bisect-xla: end of stacks ***
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..events import Event, Frame, Role
from ..log import Log
from .faulthandler import read_dump
from .stacks import frame

_HEADER = re.compile(r"\*\*\* bisect-xla: (?:(?P<signal>SIG\w+)|timeout) in process (?P<process>\d{1,9})")
_THREAD = re.compile(r"Native frames of thread (\d{1,9})")
_FRAME = re.compile(r"#\d+ (?P<symbol>.*?)(?: \((?P<module>(?:[^()]|\(deleted\))*)\+0x(?P<offset>[0-9a-f]+)\))?$")
_LONGEST_BLOCK = 100_000


def read(log: Log) -> Iterator[Event]:
    for index, header in log.find(_HEADER):
        event = Event("signal" if header["signal"] else "timeout", index, index, Role.CAPTURED, source="captured")
        event.signal, event.process = header["signal"], int(header["process"])
        threads: list[list[Frame]] = []
        for position, line in log.after(index, _LONGEST_BLOCK):
            if line.text.startswith("*** bisect-xla"):
                break
            event.end = position
            if thread := _THREAD.match(line.text):
                event.thread = event.thread or int(thread[1])
                threads.append([])
            elif line.text == "Python frames:":
                dump = read_dump(log, position)
                event.python = tuple(dump.current) if event.signal else dump.hung
                if not event.signal and dump.hung != dump.main:
                    threads.clear()  # nothing tells which native stack is that thread's
            elif len(threads) == 1 and (match := _FRAME.match(line.text)):
                threads[0].append(frame(match["symbol"], match["module"], match["offset"]))
        event.stacks = [tuple(frames) for frames in threads[:1]]
        yield event
