"""Escapes untrusted text for GitHub's Markdown, so that none of it is markup, a mention or a link to an issue."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..model.text import one_line

WIDTH = 300
_JOINER = "\u2060"  # it cannot be seen, and nothing is linked across it


def code(content: str, width: int = WIDTH) -> str:
    content = one_line(content, width)
    padding = " " if "`" in content else ""
    return content and f"{_ticks(content, 1)}{padding}{content}{padding}{_ticks(content, 1)}"


def cell(content: str, width: int = WIDTH) -> str:
    return code(content, width).replace("|", "\\|")


def prose(content: str, width: int = 1000) -> str:
    """Escapes one of our own sentences, which may quote a message."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", one_line(content, width))
    return unlinked(escaped)


def unlinked(content: str) -> str:
    """Defuses mentions, issues, URLs and :emoji:. A C++ name is left alone, so that it can be copied and searched."""
    return re.sub(r"(?i)[@#]|GH-|:(?=//)|(?<!:):(?=\w+:(?!:))|www(?=\.)", rf"\g<0>{_JOINER}", content)


def fenced(lines: Sequence[str], language: str = "text", most: int = 40, width: int = WIDTH) -> str:
    shown = [one_line(line, width, keep_indent=True) for line in lines[:most]]
    content = "\n".join([*shown, f"… and {len(lines) - most:,} more lines"] if lines[most:] else shown)
    return f"{_ticks(content, 3)}{language}\n{content}\n{_ticks(content, 3)}"


def _ticks(content: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", content))])
