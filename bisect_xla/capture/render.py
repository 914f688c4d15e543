"""Formats stack dumps as text, for people and for crashes/readers."""

from __future__ import annotations

from typing import Any

from ..crashes import demangle
from ..model.ending import signal_name

Dump = dict[str, Any]  # as engines/guest/stacks.py describes it

_MAX_THREADS = 16  # different stacks shown for one process


def render_stacks(dumps: list[Dump]) -> str:
    """Returns a block for each crash, in order, and then one for each process that was alive at the timeout."""
    crashes = [[dump] for dump in dumps if dump["signal"]]
    waiting: dict[int, list[Dump]] = {}
    for dump in sorted(dumps, key=lambda dump: (dump["pid"], dump["thread"] != dump["pid"], dump["thread"])):
        if not dump["signal"]:
            waiting.setdefault(dump["pid"], []).append(dump)
    return "".join(map(_block, [*crashes, *waiting.values()]))


def _block(threads: list[Dump]) -> str:
    first = threads[0]
    event = signal_name(first["signal"]) or "timeout"
    lines = ["", f"*** bisect-xla: {event} in process {first['pid']} ({first['program']}) ***"]
    distinct: dict[str, Dump] = {}  # a pool's idle threads all wait in the same place
    for thread in threads:
        distinct.setdefault(repr(thread["frames"]), thread)
    for thread in list(distinct.values())[:_MAX_THREADS]:
        lines.append(f"Native frames of thread {thread['thread']}:")
        for depth, (symbol, module, offset) in enumerate(thread["frames"]):
            lines.append(f"  #{depth} {demangle(symbol) if symbol else '??'} ({module or '??'}+{offset:#x})")
    if first["python"].strip():
        lines += ["Python frames:", first["python"].strip()]
    return "\n".join([*lines, "*** bisect-xla: end of stacks ***", ""])
