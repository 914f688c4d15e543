"""Reads a config, and words what is wrong with it."""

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


def validate(document: Document) -> Config:
    path = document.path
    if not isinstance(document.data, dict):
        raise UsageError(f"{path}: this is not a config. It needs the keys good, bad and reproducer.")
    # The other paths start at `base`, so it is needed before they are validated.
    base = next((value for key, value in document.data.items() if usual_spelling(key) == "base"), None)
    folder = from_file(path, base) if isinstance(base, str) else Path(os.path.abspath(path.parent))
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
