"""Cut a log of any size down to the parts worth reading, at the speed of a substring search.

The end is always kept, so a short log is read whole. From the rest come windows around markers. A marker followed
by the same words as before earns no second window, so repeated noise cannot crowd out a rare line.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

BLOCK_SIZE = 256 * 1024
TAIL_SIZE = 512 * 1024
CUT = "*** part of the log is left out ***"

# Each marker costs one pass over the log, and longer ones are found faster.
_MARKERS = (
    b"Error: ",
    b"Exception: ",
    b"stack trace",
    b"*** SIG",
    b" signal ",
    b"Segmentation fault",
    b"Aborted",
    b"(core dumped)",
    b"Fatal Python error",
    b"terminate called",
    b"Check failed",
    b"Sanitizer: ",
    b"(exitcode: ",
    b"*** bisect-xla: ",
    b"Current thread 0x",
)
_REACH = 16 * 1024  # how far a window extends on each side of its marker
_WINDOWS_PER_END = 4  # each marker keeps its first few windows and its last few
_WORDING_SIZE = 48
_MOST_HITS_PER_BLOCK = 2048
_LONGEST_STUB = 4096
_MOST_WORDINGS = 10_000
_GAP = "\n".join(["", CUT, *[""] * 64, CUT, ""]).encode()  # wider than any reader looks for the next line of a report


class _Window(NamedTuple):
    offset: int
    data: bytes


class _Marker:
    """One marker, and the windows it has earned so far."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self._wordings: set[bytes] = set()
        self.first: list[_Window] = []
        self.last: deque[_Window] = deque(maxlen=_WINDOWS_PER_END)

    def search(self, view: _Window, start: int, region: bytes) -> None:
        """Look in `region`, which lies at `start` in `view` and has enough of `view` around it to cut windows."""
        if not all(byte in region for byte in self._text):  # one byte is found 20 times faster than a word
            return
        sequels = [piece[:_WORDING_SIZE] for piece in region.split(self._text, _MOST_HITS_PER_BLOCK)[1:]]

        def window(sequel: bytes) -> _Window:
            hit = start + region.find(self._text + sequel)
            begin = max(0, hit - _REACH)
            return _Window(view.offset + begin, view.data[begin : hit + _REACH])

        self.first += map(window, self._novel(sequels, _WINDOWS_PER_END - len(self.first)))
        self.last += map(window, reversed(self._novel(reversed(sequels), _WINDOWS_PER_END)))

    def _novel(self, sequels: Iterable[bytes], most: int) -> list[bytes]:
        """The first few that differ from all before them in more than their numbers."""
        if len(self._wordings) > _MOST_WORDINGS:
            self._wordings.clear()
        novel: list[bytes] = []
        for sequel in sequels:
            if len(novel) == most:
                break
            wording = sequel.partition(b"\n")[0].translate(None, b"0123456789abcdef")
            if wording not in self._wordings:
                self._wordings.add(wording)
                novel.append(sequel)
        return novel


def sift(blocks: Iterable[bytes]) -> str:
    markers = [_Marker(text) for text in _MARKERS]
    recent = bytearray()
    offset = searched = 0  # where `recent` starts in the log, and how much of it has been searched
    for block in blocks:
        recent += block
        while len(recent) - searched >= BLOCK_SIZE + TAIL_SIZE - _REACH:
            end = searched + BLOCK_SIZE
            view = _Window(offset, bytes(recent[: end + _REACH]))
            region = view.data[searched : end + _WORDING_SIZE]  # a marker may straddle the end
            for marker in markers:
                marker.search(view, searched, region)
            del recent[: end - _REACH]
            offset, searched = offset + end - _REACH, _REACH
    windows = [window for marker in markers for window in (*marker.first, *marker.last)]
    return _join([*windows, _Window(offset, bytes(recent))]).decode(errors="replace")


def _join(windows: list[_Window]) -> bytearray:
    joined = bytearray()
    reached = 0
    for offset, data in sorted(windows):
        if offset > reached:
            # Half a line would read as a different message.
            if (last_break := joined.rfind(b"\n", -_LONGEST_STUB)) >= 0:
                del joined[last_break:]
            joined += _GAP
            reached = offset + data.find(b"\n", 0, _LONGEST_STUB) + 1
        joined += data[reached - offset :]
        reached = max(reached, offset + len(data))
    return joined
