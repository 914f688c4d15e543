"""Defines the types of a config's values, which are parsed from the text that the user typed."""

from __future__ import annotations

import os
import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from packaging.requirements import InvalidRequirement, Requirement
from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WithJsonSchema

from .ends import plain_ref

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d+(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
# Editors are told that these forms are valid. Their YAML parsers read `2.10` as a number and `on` as a boolean.
TEXT = {"type": ["string", "number", "boolean", "null"]}
_COMMAND = {"anyOf": [TEXT, {"type": "array", "items": TEXT}]}
_DURATION = {"type": ["string", "number"], "pattern": r"^\s*[0-9]", "examples": ["90s", "10m", "1h30m"]}


def parse_duration(value: Any) -> float:
    text = str(value).strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        text += "s"
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise ValueError(f"`{value}` is not a duration. Write it like 90s, 10m or 1h30m")
    seconds = sum(float(amount) * _UNITS[unit[0]] for amount, unit in re.findall(_AMOUNT, text))
    if seconds == 0:
        raise ValueError("a duration must be longer than zero")
    return seconds


def anchored(path: str | Path, info: ValidationInfo) -> Path:
    """Returns the absolute path. A relative one starts at the config's folder, or at its `base`."""
    assert info.context is not None
    return Path(os.path.normpath(info.context["folder"] / os.path.expanduser(path)))


def from_file(config: Path, path: str) -> Path:
    """Returns `path` relative to the real config file, after following any links to that file."""
    return Path(os.path.normpath(Path(os.path.realpath(config)).parent / os.path.expanduser(path)))


def existing_path(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str) or not value:
        raise ValueError("write a path")
    path = anchored(value, info)
    if not os.path.exists(path):
        raise ValueError(f"{path} does not exist. Relative paths start at {anchored('.', info)}")
    return path


def _folder(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str) or not value:
        raise ValueError("write the path of a folder")
    path = anchored(value, info)
    if path == path.parent or (os.path.exists(path) and not os.path.isdir(path)):
        raise ValueError(f"{path} cannot be shared. Name a folder, such as ~/.cache/my-models")
    return path


def _location(value: str, info: ValidationInfo) -> str:
    if value.startswith("-"):
        raise ValueError(f"`{value}` looks like an option. For a folder of that name, write ./{value}")
    is_url = re.match(r"[a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+:", value)
    return value if is_url else str(existing_path(value, info))


def _command(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, list):
        value = _joined(value, info)
    if not isinstance(value, str):
        return value
    # A container has another home, and a result depends on the script wherever it is.
    return re.sub(r"(?<!\S)~/[\w./-]+\.(?:py|sh)(?!\S)", lambda path: _at_home(path[0]), value)


def _joined(words: list[Any], info: ValidationInfo) -> str:
    if not all(isinstance(word, str) for word in words):
        raise ValueError("each word of a list has to be text. Quote those that are empty, or hold `: `")
    if words and " " in words[0] and not os.path.isfile(anchored(words[0], info)):
        if words[1:]:
            raise ValueError(f"a list holds one command's words, and `{words[0]}` is several. Join commands with &&")
        return str(words[0])
    # Only the BISECT_ variables are expanded, since a word has no other way to name those paths.
    parts = (re.split(r"(\$BISECT_[A-Z_]+|\$\{BISECT_[A-Z_]+\})", os.path.expanduser(word)) for word in words)
    quoted = ("".join(f'"{p}"' if at % 2 else p and shlex.quote(p) for at, p in enumerate(each)) for each in parts)
    return " ".join(word or "''" for word in quoted)


def _at_home(path: str) -> str:
    return shlex.quote(os.path.expanduser(path)) if os.path.isfile(os.path.expanduser(path)) else path


def _from_percent(value: Any) -> Any:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *%", value) if isinstance(value, str) else None
    return f"{found[1]}e-2" if found else value


def _memory(value: Any) -> Any:
    found = re.fullmatch(r"(\d+) *([kmg])(?:i?b?)", value.lower()) if isinstance(value, str) else None
    if not found:
        raise ValueError(f"`{value}` is not an amount of memory. Write it like 32g or 512m")
    return found[1] + found[2]


def _regex(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression ({error}). Put a backslash before literal brackets") from None
    return value


def _path_pattern(value: str) -> str:
    if re.match(r"!?\.\.?(/|$)", value):
        raise ValueError(f"`{value}` can match nothing. Write it as in .gitignore, like /docs/ or src/**/*.py")
    try:
        GitIgnoreSpec.from_lines([value])
    except (ValueError, re.error):
        raise ValueError(f"`{value}` is not a gitignore pattern. Write it like /docs/ or src/**/*.py") from None
    return value


def _requirement(value: str) -> str:
    try:
        Requirement(value)
    except InvalidRequirement:
        raise ValueError(f"`{value}` is not a requirement. Write it like numpy or numpy==1.26.4") from None
    return value


def variables(value: Any) -> Any:
    # Docker Compose has this form.
    if isinstance(value, list) and all(isinstance(item, str) and "=" in item for item in value):
        names = [item.partition("=")[0] for item in value]
        if twice := [name for name, times in Counter(names).items() if times > 1]:
            raise ValueError(f"`{twice[0]}` is set twice. Keep one of them")
        value = dict(item.split("=", 1) for item in value)
    if not isinstance(value, dict):
        return value
    for name in value:
        if not re.fullmatch(r"[A-Za-z_][\w.]*", name):
            raise ValueError(f"`{name}` is not a variable name. Write NAME: value")
    return {name: "" if text is None else text for name, text in value.items()}


Duration = Annotated[float, BeforeValidator(parse_duration), WithJsonSchema(_DURATION)]
Ref = Annotated[str, AfterValidator(plain_ref)]
Memory = Annotated[str, BeforeValidator(_memory)]
ExistingPath = Annotated[Path, BeforeValidator(existing_path)]
Folder = Annotated[Path, BeforeValidator(_folder)]  # The folder need not exist yet.
Location = Annotated[str, AfterValidator(_location)]  # The value is a URL, or an absolute path that exists.
ShellCommand = Annotated[str, BeforeValidator(_command), WithJsonSchema(_COMMAND)]
Regex = Annotated[str, AfterValidator(_regex)]
PipRequirement = Annotated[str, AfterValidator(_requirement)]
Variables = Annotated[dict[str, str], BeforeValidator(variables)]

# A single item may stand for a list of one, and a choice may be typed in any case.
Several = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Percent = BeforeValidator(_from_percent)
Texts = Annotated[list[str], Several]
PathPatterns = Annotated[list[Annotated[str, AfterValidator(_path_pattern)]], Several]
