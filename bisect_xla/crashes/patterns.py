"""Applies the user's patterns to every line as it streams past, since the sieve keeps only parts of a long log."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..model.failure import Kind
from .cleaning import clean_lines, visible
from .pastes import without_debris
from .sieve import ANCHORS, LONGEST_LINE, PIECE

_KINDS: tuple[Kind, ...] = ("incompatible", "infrastructure")


class PatternWatch:
    """Remembers, for each kind, the first line that matches. Users know their machines, so any line counts."""

    def __init__(self, patterns: Mapping[str, Sequence[str]], pasted: bool) -> None:
        self._pasted = pasted
        self._patterns = [(kind, pattern) for kind in _KINDS for pattern in patterns.get(kind, ())]
        self._found: dict[Kind, str] = {}

    @property
    def found(self) -> tuple[Kind, str] | None:
        return next(((kind, self._found[kind]) for kind in _KINDS if kind in self._found), None)

    def over(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Yields the blocks unchanged, and searches them as they pass."""
        stub = b""  # the start of a line that the next block ends
        for block in blocks:
            yield block
            if self._patterns:
                data = stub + block
                cut = max(data.rfind(b"\n") + 1, len(data) - LONGEST_LINE)
                stub = data[cut:]
                whole = data if len(stub) == LONGEST_LINE else data[:cut]
                self.search(self._pieces(whole))
        self.search(self._pieces(stub))

    def search(self, lines: Iterable[str]) -> None:
        """Searches lines with and without their prefixes. Removing those is slow, so only likely lines get that."""
        distinct = dict.fromkeys(lines)
        for kind, pattern in self._patterns:
            if kind not in self._found:
                likely = filter(re.compile(ANCHORS.sub("", pattern)).search, distinct)
                forms = (form for text in likely for form in self._forms(text))
                if matched := next(filter(re.compile(pattern).search, forms), None):
                    self._found[kind] = matched

    def _pieces(self, data: bytes) -> list[str]:
        text = visible(data.decode(errors="replace"))
        return PIECE.findall(without_debris(text) if self._pasted else text)

    def _forms(self, text: str) -> list[str]:
        return [*(line.text for line in clean_lines(text, self._pasted)), text]
