"""Finds the first real error in a build's log. Later ones only say that a called tool has failed."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable

from ..model.failure import Failure, Kind

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_CONTEXT_LINES = 6

# An error from a compiler or a linker. It outranks a network fault that the build recovered from.
_OF_THE_CODE = re.compile(
    r"^\S+:\d+(?::\d+)?: (?:fatal )?error: |: undefined reference to |^\S*\bld(?:\.\w+)?: (?:error: |cannot find )"
    r"|^(?:cc1\w*|g?cc|[gc]\+\+|clang\S*): (?:fatal )?error: (?!linker command failed)"
)
_OF_THE_MACHINE = re.compile(
    r"Could not resolve (?:host|proxy)|Temporary failure (?:in name resolution|resolving)|Name or service not known"
    r"|UnknownHostException|Unknown host:|no such host|Network is unreachable|No route to host"
    r"|[Cc]onnection (?:reset|refused|timed out|aborted)|(?:[Rr]ead|[Cc]onnect) timed out|Failed to connect to"
    r"|TLS handshake timeout|i/o timeout|Premature EOF|early EOF|RPC failed"
    r"|(?:GET returned|HTTP [Ee]rror|returned error:) (?:429|5\d\d)\b"
    r"|No space left on device|Disk quota exceeded|Input/output error|Read-only file system"
    r"|Killed signal terminated program|virtual memory exhausted|Cannot allocate memory|Server terminated abruptly"
)
_DISK_FULL = re.compile(r"[:\]] (?:No space left on device|Disk quota exceeded)(?:: .*)?\s*$")
_STATED = re.compile(
    r"^(?:ERROR|[Ee]rror|fatal|FATAL)\b:|^CMake Error|^[\w.]+(?:Error|Exception): |: (?:command )?not found$"
)
_PASSED_ON = re.compile(
    r"returned non-zero exit|failed with exit (?:code|status)|did not run successfully"
    r"|did NOT complete|subprocess-exited"
)
# Bazel tries one mirror after another, and pip tries again.
_GOT_OVER = re.compile(r"^\W*(?:warning|info|debug)\b|\bRetrying\b", re.IGNORECASE)
# After its last try, pip only says that it found no such package.
_GAVE_UP = re.compile(r"\bRetry\(total=0\b")
_FOUND_NONE = "(from versions: none)"
_CANDIDATE = re.compile("|".join(pattern.pattern for pattern in (_OF_THE_CODE, _OF_THE_MACHINE, _STATED)))


def met_a_full_disk(lines: Iterable[str]) -> bool:
    """Returns whether the system reported a full disk. A warning that quotes those words from source does not count."""
    return any(_DISK_FULL.search(line[-2000:]) for line in lines if "space left" in line or "quota" in line)


def first_build_error(lines: Iterable[str]) -> Failure | None:
    first: dict[re.Pattern[str], tuple[str, list[str]]] = {}
    before: deque[str] = deque(maxlen=_CONTEXT_LINES)
    growing: list[tuple[list[str], int]] = []
    last_try = None
    for raw in lines:
        line = _COLOUR.sub("", raw[:2000]).strip()
        if _GAVE_UP.search(line):
            last_try = line
        elif last_try and _FOUND_NONE in line:
            first.setdefault(_OF_THE_MACHINE, (last_try, [*before, line]))
        for excerpt, size in growing:
            if len(excerpt) < size:
                excerpt.append(line)
        if _CANDIDATE.search(line) and not _GOT_OVER.search(line) and not _PASSED_ON.search(line):
            kind = next(kind for kind in (_OF_THE_MACHINE, _OF_THE_CODE, _STATED) if kind.search(line))
            if kind not in first:
                first[kind] = line, [*before, line]
                growing.append((first[kind][1], len(before) + 1 + _CONTEXT_LINES))
        before.append(line)
    for kind in (_OF_THE_CODE, _OF_THE_MACHINE, _STATED):
        if kind in first:
            line, excerpt = first[kind]
            verdict: Kind = "infrastructure" if kind is _OF_THE_MACHINE else "exit"
            return Failure(verdict, message=line, raw_message=line, excerpt=tuple(excerpt))
    return None
