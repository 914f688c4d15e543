"""Has the helpers that the readers of native stacks share."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import chain

from ..events import Frame, Stack
from ..log import Log

LONGEST_STACK = 400  # in lines, other processes' included

_PATIENCE = 6  # unrelated lines that may interrupt a stack
_NO_SYMBOL = re.compile(r"\?\?|\(unknown\)|\(/|<unknown|___lldb_unnamed")
_HANDLER = re.compile(r"SignalHandler|CurrentStackTrace|_sigtramp|__restore_rt")


def frame(symbol: str | None, module: str | None = None, offset: str | None = None) -> Frame:
    """Makes a frame from the groups of a match. `offset` is in hexadecimal."""
    named = symbol and not _NO_SYMBOL.match(symbol)
    return Frame(symbol if symbol and named else "", module or "", int(offset, 16) if offset else None)


def frames_like(pattern: re.Pattern[str]) -> Callable[[str], Frame | None]:
    """Returns a parser of the lines that hold this pattern, whose groups are named after the arguments of `frame`."""
    return lambda text: frame(**match.groupdict()) if (match := pattern.search(text)) else None


def read_stack(
    log: Log, index: int, parse: Callable[[str], Frame | None], until: re.Pattern[str] | None = None
) -> tuple[Stack, int]:
    """Returns the run of frames that starts at or soon after a line, and the line on which it ends.

    Once the run has begun, a line that matches `until` belongs to the next one.
    """
    frames: list[Frame] = []
    end, misses = index, 0
    for position, line in chain([(index, log.lines[index])], log.after(index, LONGEST_STACK)):
        if misses > _PATIENCE or (frames and until and until.search(line.text)):
            break
        if parsed := parse(line.text):
            frames.append(parsed)
            end, misses = position, 0
        else:
            misses += 1
    return tuple(frames), end


def without_handler(stack: Stack) -> Stack:
    """Drops the signal handler and the kernel's trampoline, often unnamed, from the top of a stack."""
    handlers = [position for position, top in enumerate(stack[:4]) if _HANDLER.search(top.symbol)]
    if handlers:
        stack = stack[handlers[-1] + 1 :]
    for _ in range(2):
        if stack and not stack[0].symbol:
            stack = stack[1:]
    return stack
