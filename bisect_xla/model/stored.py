"""Converts dataclasses to JSON and back, by their annotations. Fields that were added since take their defaults."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import TypeAdapter

_Value = TypeVar("_Value")
_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def to_stored(value: Any, indent: int | None = None) -> str:
    return json.dumps(dataclasses.asdict(value), indent=indent)


def from_stored(kind: type[_Value], text: str) -> _Value:
    """Returns the value that `to_stored` wrote. Raises ValueError if the text is damaged."""
    # pydantic's own JSON parser refuses lone surrogates, which is how Python holds a file name that is not UTF-8.
    value: _Value = _adapter(kind).validate_python(json.loads(text))
    return value


def fields_of(value: object, *fields: str) -> dict[str, Any]:
    """Returns these fields for JSON that programs read, which must not change when a field is added or renamed."""
    return {name: getattr(value, name) for name in fields}
