"""Reads the reports of AddressSanitizer and the other sanitizers.

==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x602000000a70 at pc 0x559c1406582b
    #0 0x559c1406582a in store::Shard::Peek() /app/store.cpp:25
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..events import Event, Frame
from ..log import Log
from ..signals import signal_named
from .stacks import frame, read_stack

_HEADER = re.compile(
    r"(?:==(?P<process>\d{1,9})== ?)?(?:ERROR|WARNING): (?P<tool>\w+Sanitizer):? (?P<problem>.*)"
    r"|:\d+: runtime error: (?P<undefined>.*)"
)
_SUMMARY = re.compile(r"SUMMARY: (?P<tool>\w+Sanitizer): (?P<problem>[A-Za-z-]+) (?:\S+ in (?P<symbol>.*))?")
_PARTICULARS = re.compile(r":? (?:on (?:unknown )?address|on 0x|\(pid=|\(pc |\(0x).*")
_FRAME = re.compile(r"#\d+ +(?:0x[0-9a-f]+ +)?(?:in )?(?P<rest>.*)")
_MODULE = re.compile(r"\((?P<module>[^()+ ]+(?:\+\+[^()+ ]*)?)\+0x(?P<offset>[0-9a-f]+)\)")
_LOCATION = re.compile(r" (?:\S*/\S+|\S+:\d+|<null>)$")
_NEXT_STACK = re.compile(r"^#0 ")
# These report and let the program run on; the others end it.
_FORGIVING = ("LeakSanitizer", "ThreadSanitizer", "UndefinedBehaviorSanitizer")


def read(log: Log) -> Iterator[Event]:
    headers = list(log.find(_HEADER))
    for index, header in headers:
        problem = _PARTICULARS.sub("", header["problem"] or header["undefined"] or "")
        stack, end = read_stack(log, index, _parse_frame, until=_NEXT_STACK)
        process = int(header["process"]) if header["process"] else None
        event = Event("signal", index, end, source="sanitizer", stacks=[stack], process=process)
        yield _named(event, header["tool"] or "UndefinedBehaviorSanitizer", problem)
    if not headers:  # someone pasted only the end
        for index, summary in log.find(_SUMMARY):
            event = Event("signal", index, index, source="sanitizer", stacks=[(frame(summary["symbol"]),)])
            yield _named(event, summary["tool"], summary["problem"])


def _named(event: Event, tool: str, problem: str) -> Event:
    if signal := signal_named("SEGV" if problem == "stack-overflow" else problem):
        event.signal = signal
    elif tool in _FORGIVING:
        event.kind, event.exception, event.message = "exception", tool, problem
    else:
        event.signal, event.message = "SIGABRT", f"{tool}: {problem}"
    return event


def _parse_frame(text: str) -> Frame | None:
    match = _FRAME.match(text)
    if not match:
        return None
    if located := _MODULE.search(match["rest"]):
        symbol = _LOCATION.sub("", match["rest"][: located.start()].rstrip())
        return frame(symbol, located["module"], located["offset"])
    return frame(_LOCATION.sub("", match["rest"]))
