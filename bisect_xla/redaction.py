"""Keeps secrets out of logs, reports and posts: those whose values are known, and those that have a known shape."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

REDACTED = "[redacted]"
_SHORTEST = 8  # a shorter value, such as `1` or `cpu`, would be found all over a log
_BLOCK = 8 << 20
_WORDS = "TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|(?:API|ACCESS|PRIVATE|SECRET)_KEY"
_SECRET_NAME = re.compile(rf"\w*(?:{_WORDS})", re.IGNORECASE)
_IS = r"""["']?(?:=|: )["']?"""
# Logs are judged after this, so a shape must not swallow words such as `PAD_TOKEN=tokenizer.pad_token_id`.
_RANDOM = r"(?:(?=[\w.~+/=%-]{0,200}\d)[\w+%][\w.~+/=%-]{11,}|[A-Za-z]{16,}(?![\w.(]))"

# Each begins with a literal, which is what makes a regex quick on a large log. The first group is kept.
_SHAPES = [
    re.compile(shape)
    for shape in (
        r"(://)[^/\s:@?]{0,200}:[^/\s?]{1,500}(?=@[\w\[])",
        r"(https://)[^/\s:@?\[]{1,500}(?=@[\w\[])",
        r"()gh[pousr]_[A-Za-z0-9]{30,}",
        r"()github_pat_\w{30,}",
        r"()hf_[A-Za-z0-9]{30,}",
        r"()AKIA[A-Z0-9]{16}\b",
        r"()ASIA[A-Z0-9]{16}\b",
        r"()AIza[\w-]{35}",
        r"()ya29\.[\w.-]{30,}",
        r"()xox[abprs]-[\w-]{20,}",
        r"(PRIVATE KEY-----(?:\s|\\n)+)(?:[A-Za-z0-9+/=]{4,}(?:\s|\\n)+)+",
        rf"(PASSWORD{_IS})(?![/$\[]|os\.)[^\s\"']{{{_SHORTEST},}}",
        *(rf"({word}{_IS}(?i:bearer|basic|token) )[\w.~+/=-]{{8,}}" for word in ("uthorization", "UTHORIZATION")),
        *(rf"({mark}(?i:[\w-]{{0,30}}(?:signature|token)|sig)=)[\w.~+/=%-]{{16,}}" for mark in (r"\?", "&")),
        *(
            rf"({word}{_IS}){_RANDOM}"
            for word in ("TOKEN", "SECRET", "SECRET_KEY", "API_KEY", "ACCESS_KEY", "password", "--token")
        ),
    )
]

_Data = TypeVar("_Data")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name))


class Redactor:
    def __init__(self, variables: Iterable[Mapping[str, str]] = (), names: Iterable[str] = ()) -> None:
        """Hides the values of secret-looking variables, in `variables` or in this process, and those of `names`."""
        values = {os.environ.get(name, "") for name in names}
        values |= {text for env in (os.environ, *variables) for name, text in env.items() if is_secret_name(name)}
        forms = {form for value in values if not _is_a_path(value) for form in _forms(value) if len(form) >= _SHORTEST}
        self._values = sorted(forms, key=len, reverse=True)

    def text(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, REDACTED)
        for shape in _SHAPES:
            text = shape.sub(rf"\1{REDACTED}", text)
        return text

    def data(self, data: _Data, spare: Collection[str] = ()) -> _Data:
        """Returns a copy of dataclasses, tuples and dicts with every string redacted, except in `spare` fields."""
        known: dict[str, str] = {}

        def visit(value: Any) -> Any:
            if isinstance(value, str):
                return known[value] if value in known else known.setdefault(value, self.text(value))
            if isinstance(value, tuple | list):
                return type(value)(map(visit, value))
            if isinstance(value, dict):
                return {key: visit(item) for key, item in value.items()}
            if dataclasses.is_dataclass(value) and not isinstance(value, type):
                return dataclasses.replace(value, **{k: visit(v) for k, v in vars(value).items() if k not in spare})
            return value

        redacted: _Data = visit(data)
        return redacted

    def file(self, path: Path) -> None:
        """Redacts a file in place, and leaves every other byte as it is."""
        if not path.exists() or all(self.text(block) == block for block in _blocks(path)):
            return
        partial = path.with_name(f".{path.name}.partial")
        with partial.open("wb") as file:
            file.writelines(self.text(block).encode(errors="surrogateescape") for block in _blocks(path))
        partial.replace(path)


def _blocks(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            yield block.decode(errors="surrogateescape")


def _forms(value: str) -> list[str]:
    """Returns the value as it is, line by line, and as a URL or a Python message would quote it."""
    return [value, *map(str.strip, value.splitlines()), quote(value, safe="", errors="replace"), repr(value)[1:-1]]


def _is_a_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)
