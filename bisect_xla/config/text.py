"""A config's text, without what editors and web pages do to it. Every line keeps its number."""

from __future__ import annotations

import json
import re
from pathlib import Path

from ..model.errors import UsageError

MOST_BYTES = 1 << 20

_LAYS_OUT = re.compile(r"(?m)(?<=[:,-])[ \t]+|(?<![ \t])[ \t]+(?=#|$)")
_FENCED = re.compile(r"\A(\s*)```[\w ]*(\n.*\n) *```\s*\Z", re.DOTALL)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the config {path}: {error.strerror}. Check the path.") from None
    if len(raw) > MOST_BYTES:
        raise UsageError(f"{path}: a config may be 1 MiB at most. Is this the right file?")
    try:
        text = raw.decode(json.detect_encoding(raw))  # YAML allows the same encodings
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this line is not UTF-8. Save the file as UTF-8.") from None
    text = re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")  # web pages indent with these
    return _FENCED.sub(r"\1\2", re.sub("[\u200b\ufeff]", "", text))


def without_tabs(text: str) -> list[str]:
    """For each width that an editor may give them, the likeliest first."""

    def spaced(width: int, gap: str) -> str:
        indented = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(width), text)
        return _LAYS_OUT.sub(lambda blanks: blanks[0].replace("\t", gap), indented)

    return list(dict.fromkeys(spaced(width, gap) for width in (4, 8, 2) for gap in (" ", "  ")))
