"""Loads a config, and describes what is wrong with it."""

from __future__ import annotations

import os
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..model.errors import UsageError
from .document import Document, usual_spelling
from .schema import Config
from .values import from_file

_PLAIN_WORDS = {
    "missing": "this key is required. Add it",
    "model_type": "write keys and values here, like {key: value}",
    "dict_type": "write keys and values here, like {NAME: value}",
    "string_type": "write a single value here, quoted if it starts with [ or {",
}


def load_config(path: Path) -> Config:
    return validate(Document(path))


def named_out(path: Path) -> Path | None:
    """Returns the `out` of a config that may be wrong in other keys."""
    try:
        out = _text_of(Document(path), "out")
    except UsageError:
        return None
    return None if out is None else from_file(path, out)


def _text_of(document: Document, key: str) -> str | None:
    items = document.data.items() if isinstance(document.data, dict) else ()
    return next((value for typed, value in items if usual_spelling(typed) == key and isinstance(value, str)), None)


def validate(document: Document) -> Config:
    path = document.path
    if not isinstance(document.data, dict):
        raise UsageError(f"{path}: this is not a config. It needs the keys good, bad and reproducer.")
    # The other paths start at `base`, so it is needed before they are validated.
    base = _text_of(document, "base")
    folder = from_file(path, base) if base is not None else Path(os.path.abspath(path.parent))
    context = {"folder": folder, "document": document}
    try:
        return Config.model_validate(document.data, context=context)
    except ValidationError as error:
        raise UsageError("\n".join(_describe(problem, document) for problem in error.errors())) from None


def _describe(problem: ErrorDetails, document: Document) -> str:
    key, kind = problem["loc"], problem["type"]
    if kind == "wrong_key":
        key, message = (*key, problem["ctx"]["key"]), problem["msg"]
    elif kind == "value_error":
        message = f"{problem['ctx']['error']}."
    elif kind in _PLAIN_WORDS:
        message = f"{_PLAIN_WORDS[kind]}."
    else:
        message = f"`{problem['input']}` does not fit. {problem['msg'].replace('Input', 'It')}."
    return f"{document.label(key)}: {message}"
