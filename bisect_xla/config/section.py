"""Defines what all sections of the config have in common."""

from __future__ import annotations

import difflib
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from .document import usual_spelling


class Section(BaseModel):
    model_config = ConfigDict(frozen=True)
    _key_of_text: ClassVar[str] = ""  # Text in place of the whole section sets this key.

    @model_validator(mode="before")
    def _known_keys_only(cls, data: Any) -> Any:
        if isinstance(data, str) and cls._key_of_text:
            return {cls._key_of_text: data}
        if not isinstance(data, dict):
            return data
        known: dict[str, Any] = {}
        for typed, value in data.items():
            key = usual_spelling(typed)
            if key in known:
                raise wrong_key(typed, f"`{key}` is already set, in another spelling. Keep one of them.")
            if key in cls.model_fields:
                known[key] = value
            elif not typed.lower().startswith("x-"):  # Keys that start with `x-` hold YAML anchors.
                close = difflib.get_close_matches(key, cls.model_fields, n=1, cutoff=0.65)
                fix = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(cls.model_fields)}."
                raise wrong_key(typed, f"unknown key. {fix}")
        return {key: value for key, value in known.items() if value is not None}


def wrong_key(key: str, message: str) -> PydanticCustomError:
    return PydanticCustomError("wrong_key", "{message}", {"key": key, "message": message})
