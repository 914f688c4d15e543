"""Dataclasses to JSON and back, by their annotations. Fields that have been added since take their defaults."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, TypeVar

from pydantic import TypeAdapter

_Value = TypeVar("_Value")


def to_stored(value: Any, indent: int | None = None) -> str:
    return json.dumps(dataclasses.asdict(value), indent=indent)


def from_stored(kind: type[_Value], text: str) -> _Value:
    """Raises ValueError for what is damaged."""
    # pydantic takes no lone surrogates, which is how Python holds a file name that is not UTF-8.
    plain = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
    return TypeAdapter(kind).validate_json(plain)
