"""Writes and reads the hidden last line by which a post is found again, without any state on this machine."""

from __future__ import annotations

import re
from dataclasses import dataclass

_LINE = re.compile(r"^<!-- bisect-xla post=(\w+) failure=(\w*) named=([\w,]*) withdrawn=([\w,]*) -->\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Marker:
    post: str
    failure: str = ""  # This is set in an issue that was opened for a failure.
    named: tuple[str, ...] = ()  # These are the commits that the post blames.
    withdrawn: tuple[str, ...] = ()  # These are the commits that it blamed earlier.

    def __str__(self) -> str:
        named, withdrawn = ",".join(self.named), ",".join(self.withdrawn)
        return f"<!-- bisect-xla post={self.post} failure={self.failure} named={named} withdrawn={withdrawn} -->"


def marker_in(body: str | None) -> Marker | None:
    """Returns the last marker in the body, since a quoted log may hold lines that look like one."""
    if not (found := _LINE.findall(body or "")):
        return None
    post, failure, *lists = found[-1]
    named, withdrawn = (tuple(filter(None, text.split(","))) for text in lists)
    return Marker(post, failure, named, withdrawn)
