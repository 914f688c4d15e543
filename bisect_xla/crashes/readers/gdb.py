"""Reads sessions of gdb, and of lldb, whose backtraces have the same shape.

Thread 2 "python" received signal SIGSEGV, Segmentation fault.
#0  0x000055555555b8fd in store::Shard::Count (this=0x0) at store.cpp:19
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from ..events import Event, Frame
from ..log import Log
from ..signals import CRASHES, signal_named
from .stacks import frame

_STOP = re.compile(
    r"(?:Thread (?P<thread>[\d.]+) (?:\".{0,40}\" )?|Program )(?:received|terminated with) signal "
    r"(?P<signal>SIG\w+|\d+(?=,))"
    r"|stop reason = (?:signal )?(?P<lldb>SIG(?!STOP)\w+|EXC_BAD_ACCESS)"
)
_LINE = re.compile(
    r"^Thread (?P<thread>[\d.]+) \((?:Thread|LWP|process)"
    r"|^(?:\(gdb\) )*#(?P<depth>\d{1,6}) +"
    r"(?:0x[0-9a-f]+(?: in\b ?|$)|(?=<signal handler|(?!0x)[\w:~(].*(?:[(,]|::)))(?P<rest>.*)"
    r"|^(?:\* )?frame #(?P<lldb_depth>\d{1,6}): 0x[0-9a-f]+ (?:(?P<module>\S+)`(?P<symbol>.*))?"
    r"|^(?P<command>\((?:gdb|lldb)\) \w)",
    re.M,
)
_STOPPED_AT = re.compile(r"(?:0x[0-9a-f]+ in )?(?P<rest>[\w:~?].* \(.*\) (?:at|from) \S+|(?<= in ).*)$")
_CAPTURED_BY_PYTORCH = re.compile(r"C\+\+ CapturedTraceback")
_SWITCH = re.compile(r"\[Switching to .*LWP (\d+)")
_HEADING = re.compile(r"^Thread ([\d.]+) \(.{0,40}LWP (\d+)", re.M)
# The frames of c10, the sanitizers and backward-cpp.
_OTHER_FORMAT = re.compile(r' from \S*:\d+$|\+0x[0-9a-f]+\)|(?<! at) \S*/\S+:\d+$|^(?:Object|Source) "')
_LIBRARY = re.compile(r" from (\S+)$")
_THROW = re.compile(r"(?:__cxxabiv1::)?__cxa_throw\b(?:.*<(?:typeinfo for|vtable for) (?P<type>[\w:]+))?")
_SIGNAL_ARGUMENT = re.compile(r"\b(?:sig|signo|signum)=(?:\w+@entry=)?(\d+)")
_COMPLAINT = re.compile(r'malloc_printerr \([^"]*"([^"]+)"')
_ABORT = re.compile(r"(?:__GI_)?abort\b")
_DYING = re.compile(r"<signal handler|(?:__GI_)?(?:abort|raise)\b|(?:__cxxabiv1::)?__cxa_throw")


@dataclass
class _Backtrace:
    thread: str | None
    start: int
    end: int
    from_the_top: bool  # `up` and `frame` print one frame from the middle
    frames: list[Frame] = field(default_factory=list)


def read(log: Log) -> Iterator[Event]:
    # PyTorch numbers the frames of an error in the same way, and once they are folded nothing else tells them apart.
    captured = any(log.find(_CAPTURED_BY_PYTORCH))
    backtraces = [trace for trace in _backtraces(log) if trace.from_the_top or not captured]
    named = ((index, signal_named(stop["signal"] or stop["lldb"]), stop["thread"]) for index, stop in log.find(_STOP))
    stops = [(index, signal, thread) for index, signal, thread in named if signal]
    if stops:
        # gdb also stops at signals that the program survives. Stops after a crash are what it led to.
        index, signal, thread = max(stops, key=lambda stop: stop[1] in CRASHES)
        thread = thread or _switched_to(log, index)
        top = _stopped_at(log, index)
        later = [trace for trace in backtraces if trace.start > index] or backtraces
        alike = [trace for trace in later if top and trace.frames[0].symbol.split()[:1] == top[0].symbol.split()[:1]]
        trace = _of_stopped_thread(later if thread else alike or later, thread)
        frames = trace.frames if trace else top
        signal = _handled_signal(frames) or signal
        end, message = trace.end if trace else index, _heap_error(frames)
        yield Event("signal", index, end, source="gdb", signal=signal, message=message, stacks=[tuple(frames)])
    elif trace := _of_stopped_thread(backtraces, None):
        yield _from_frames_alone(trace)


def _backtraces(log: Log) -> Iterator[_Backtrace]:
    current: _Backtrace | None = None
    thread, previous_depth = None, 0
    for index, match in log.find(_LINE):
        if match["thread"]:
            thread = match["thread"]
            continue
        if match["command"]:
            current = None
            continue
        if match["rest"] and _OTHER_FORMAT.search(match["rest"]):
            continue
        depth = int(match["depth"] or match["lldb_depth"])
        if current is None or depth <= previous_depth:
            current = _Backtrace(thread, index, index, from_the_top=depth == 0)
            yield current
        if match["depth"]:
            current.frames.append(_parse_frame(_unwrapped(log, index, match["rest"])))
        else:
            current.frames.append(frame(re.split(r" \+ \d| at ", match["symbol"] or "")[0], match["module"]))
        current.end, thread, previous_depth = index, None, depth


def _unwrapped(log: Log, index: int, text: str) -> str:
    """Joins the lines onto which gdb has folded a long frame."""
    following = takewhile(lambda line: line and line[0] != "#", (line.text for _, line in log.after(index, 6)))
    for line in following:
        if _LIBRARY.search(text) or (text.endswith(("called>", ")")) and not line.startswith(("at ", "from "))):
            break
        text = f"{text} {line}".lstrip()
    return text


def _parse_frame(text: str) -> Frame:
    library = _LIBRARY.search(text)
    return frame(text.removeprefix("*"), library[1] if library else None)


def _switched_to(log: Log, stop: int) -> str | None:
    """Returns the stopped thread's number. Older gdbs give only its system id, which a backtrace's heading repeats."""
    switch = log.match_after(stop, 2, _SWITCH)
    return next((match[1] for _, match in log.find(_HEADING) if match[2] == switch[1]), None) if switch else None


def _stopped_at(log: Log, stop: int) -> list[Frame]:
    """Returns the innermost frame, which gdb shows even without a `bt`."""
    match = log.match_after(stop, 3, _STOPPED_AT)
    return [_parse_frame(match["rest"])] if match else []


def _of_stopped_thread(backtraces: list[_Backtrace], thread: str | None) -> _Backtrace | None:
    """Picks the crashed thread's backtrace. `thread apply all bt` lists threads by number, so it is rarely first."""

    def likelihood(trace: _Backtrace) -> tuple[bool, ...]:
        is_dying = any(_DYING.match(each.symbol) for each in trace.frames)
        is_whole = len(trace.frames) > 1  # on opening a core file, gdb prints the top frame alone
        is_stopped = trace.thread in (thread, None)
        return is_stopped and is_whole, is_stopped, trace.from_the_top, is_dying and not thread, trace.thread == "1"

    return max(backtraces, key=likelihood, default=None)


def _heap_error(frames: list[Frame]) -> str:
    """Returns glibc's heap error, which shows as an argument even when its output was not kept."""
    complaints = (_COMPLAINT.match(each.symbol) for each in frames)
    return next((complaint[1] for complaint in complaints if complaint), "")


def _handled_signal(frames: list[Frame]) -> str | None:
    """Returns the original signal, if its handler went on to abort."""
    handler, called, _ = " ".join(each.symbol for each in frames).rpartition("<signal handler called>")
    numbers = _SIGNAL_ARGUMENT.findall(handler)
    return signal_named(numbers[-1]) if called and numbers else None


def _from_frames_alone(trace: _Backtrace) -> Event:
    event = Event("signal", trace.start, trace.end, source="gdb", stacks=[tuple(trace.frames)])
    event.message = _heap_error(trace.frames)
    symbols = [each.symbol for each in trace.frames[:16]]
    thrown = next(filter(None, map(_THROW.match, symbols)), None)
    event.exception = thrown["type"] if thrown else None
    if _THROW.match(symbols[0]):  # stopped by `catch throw`
        event.kind = "exception"
    elif number := _SIGNAL_ARGUMENT.search(" ".join(symbols)):
        event.signal = _handled_signal(trace.frames) or signal_named(number[1])
    elif any(map(_ABORT.match, symbols)):
        event.signal = "SIGABRT"
    return event
