"""Reads the stacks that pytest-timeout prints before it ends a test run.

~~~~~~~~~~ Stack of MainThread (139871) ~~~~~~~~~~
  File "test_store.py", line 9, in wait
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..events import Event, PythonFrame
from ..log import Log
from .stacks import LONGEST_STACK

_MAIN_THREAD = re.compile(r"~ Stack of MainThread \(")
_FRAME = re.compile(r'File "(?P<file>[^"]*)", line \d+, in (?P<function>\S+)')


def read(log: Log) -> Iterator[Event]:
    for index, _ in log.find(_MAIN_THREAD):
        frames, end = [], index
        for position, line in log.after(index, LONGEST_STACK):
            if line.text.startswith(("~~~", "+++")):
                break
            if match := _FRAME.match(line.text):
                frames.append(PythonFrame(match["function"], match["file"]))
                end = position
        yield Event("timeout", index, end, python=tuple(reversed(frames)))
