"""The hidden last line of a post, by which it is found again. So no state on this machine is needed for that."""

from __future__ import annotations

import re
from dataclasses import dataclass

_LINE = re.compile(r"^<!-- bisect-xla post=(\w+) failure=(\w*) named=([\w,]*) withdrawn=([\w,]*) -->\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Marker:
    post: str
    failure: str = ""  # in an issue that was opened for one
    named: tuple[str, ...] = ()  # the commits that it blames
    withdrawn: tuple[str, ...] = ()  # those that it once did

    def __str__(self) -> str:
        named, withdrawn = ",".join(self.named), ",".join(self.withdrawn)
        return f"<!-- bisect-xla post={self.post} failure={self.failure} named={named} withdrawn={withdrawn} -->"


def marker_in(body: str | None) -> Marker | None:
    """The last one, since a quoted log may hold lines that look like it."""
    if not (found := _LINE.findall(body or "")):
        return None
    post, failure, *lists = found[-1]
    named, withdrawn = (tuple(filter(None, text.split(","))) for text in lists)
    return Marker(post, failure, named, withdrawn)
