"""Finds where an error's message ends, and the native stack that may be written inside it.

Nothing marks the end of a message, and a program's buffered output often lands right after it. So a further line
counts only when there is a sign that it belongs.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ..cleaning import Line
from ..events import Stack
from ..log import Log
from ..messages import LONGEST_MESSAGE
from . import c10, tsl

_LOOK_AHEAD = 24
_LONGEST_CHECK = 400  # in lines: the status that a check quotes can be a whole memory report
_MOST_LINES = 5
_LEADS_ON = re.compile(r"(?:^|(?<! ):|root error\(s\) found\.|failed in the TorchScript interpreter\.)$")
_FOLLOWS_ON = re.compile(
    r"(?:Status|Status Error|Error|Reason|Details?|Caused by|XLA builder error|nccl\w+): |\(\d\) \w"
    r"|(?i:info|details|reason|last error):$"
)
_ANOTHER_REPORT = re.compile(
    r'Traceback \(most|^File "|^\*\*\* |^[=_~`"-]{3}|^Exception (?:in|ignored)|^Error in atexit|^During handling'
    r"|^The above exception|terminate called|Fatal Python|\(core dumped\)|: line \d+: |^https://symbolize|^Aborted$"
    r"|^\S+\.py:\d+: |F\d{4} \d\d:|^#+ \w"
)
_STACK_ON_SAME_LINE = re.compile(r" ?\*\*\* (?:Begin|Check failure) stack trace.*")
_ANOTHER_ERROR = re.compile(r"[\w.]+(?:Error|Exception): |F \S+:\d+\]")
# These only introduce a traceback of the traced program. The complaint itself comes after it.
_QUOTES_A_TRACEBACK = re.compile(
    r"(?:Graph execution error|in (?:user|converted) code|error: Traceback \(most recent call last\)):$"
    r"|failed in the TorchScript interpreter\.$"
)


class ErrorText(NamedTuple):
    message: str
    stacks: list[Stack]
    end: int


def read_error_text(log: Log, index: int, first: str | None) -> ErrorText:
    """Reads the message that starts with `first` on line `index`. None means no message, unlike an empty line."""
    parts = [_STACK_ON_SAME_LINE.sub("", first or "").strip()]
    if first and tsl.BEGIN in first:
        stack, end = tsl.read_frames(log, index)
        return ErrorText("\n".join(parts + explanation_after_trace(log, end))[:LONGEST_MESSAGE], [stack], end)
    if _QUOTES_A_TRACEBACK.search(parts[0]) and (complaint := _below_quoted_traceback(log, index)):
        return ErrorText(f"{parts[0]}\n{log.lines[complaint].text}"[:LONGEST_MESSAGE], [], complaint)
    stacks: list[Stack] = []
    end, adjoining = index, first is not None
    for position, line in log.after(index, _LONGEST_CHECK if _is_open_check(parts) else _LOOK_AHEAD):
        if c10.OPENING.match(line.text):
            stack, end = c10.read_frames(log, position)
            stacks.append(stack)
            break
        if tsl.BEGIN in line.text and log.previous(position).level in ("", log.lines[index].level):
            stack, end = tsl.read_frames(log, position)
            stacks.append(stack)
            parts += explanation_after_trace(log, end)
            break
        if _ANOTHER_REPORT.search(line.text):
            break
        if not line.text:
            continue
        belongs = _LEADS_ON.search(parts[-1]) or _FOLLOWS_ON.match(line.text) or _is_open_check(parts)
        if adjoining and belongs and len(parts) < _MOST_LINES and _logged_alike(line, log.lines[index]):
            parts.append(line.text)
            end = position
        elif _ANOTHER_ERROR.match(line.text) or (position - index > _LOOK_AHEAD and "Check failed" in line.text):
            break
        else:
            adjoining = False
    return ErrorText("\n".join(filter(None, parts))[:LONGEST_MESSAGE], stacks, end)


def _below_quoted_traceback(log: Log, index: int) -> int | None:
    """Returns the line of the inner exception, or the one above TensorFlow's name for the node that failed."""
    previous = None
    for position, line in log.after(index, _LONGEST_CHECK):
        if line.text.startswith("[["):
            return previous
        if _ANOTHER_ERROR.match(line.text):
            return position
        if line.text.startswith("Traceback (most"):
            break
        previous = position if line.text else previous
    return None


def _is_open_check(parts: list[str]) -> bool:
    """Returns whether a failed check's brackets are still open. The values in them may take many lines."""
    return "Check failed" in parts[0] and sum(part.count("(") - part.count(")") for part in parts) > 0


def explanation_after_trace(log: Log, end: int) -> list[str]:
    """Returns the explanation that torch_xla's checks print after their condition and their stack."""
    if tsl.END not in log.lines[end].text:
        return []
    for position, line in log.after(end, 2):
        if line.text.startswith("Status: ") and line.level:  # XRT logs it below the stack
            parts = [line.text.removeprefix("Status: ")]
            for _, further in log.after(position, _MOST_LINES - 1):
                if not _LEADS_ON.search(parts[-1]):
                    break
                parts.append(further.text)
            return parts
    following = [line.text for _, line in log.after(end, 1) if _logged_alike(line, log.lines[end])]
    return [text for text in following if not (_ANOTHER_REPORT.search(text) or _ANOTHER_ERROR.match(text))]


def _logged_alike(line: Line, other: Line) -> bool:
    return line.level in ("", other.level) and line.flagged == other.flagged
