"""A YAML file as plain text values, with the line of every key.

YAML's own typing would read release 2.10 as 2.1, a SHA of digits as a number and `on` as true. Here every scalar stays
as it was typed, and the schema decides what it means.
"""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import Any

import yaml

from ..model.errors import UsageError
from ..redaction import REDACTED, is_secret_name

MAX_BYTES = 1 << 20
MAX_VALUES = 50_000  # after aliases are expanded

_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the Markdown fence, or quote the value.",
    "": "Check the indentation, and quote values that hold `: ` or `#`.",
}

KeyPath = tuple[str | int, ...]


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[KeyPath, int] = {}
        self._values = 0
        self._secrets: set[tuple[int, int]] = set()  # where their values start and end
        try:
            self.text = self._text().replace("\xa0", " ")  # web pages indent with these
            root = yaml.compose(self.text, yaml.SafeLoader)
            self.data = self._plain(root, ()) if root else None
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            hint = next(hint for character, hint in _HINTS.items() if character in (error.problem or ""))
            raise UsageError(f"{path}:{mark.line + 1 if mark else 1}: not YAML: {error.problem}. {hint}") from None
        except yaml.YAMLError:
            raise UsageError(f"{path}: this is not a text file. Pass a YAML config.") from None
        except RecursionError:
            raise UsageError(f"{path}: an alias refers to itself, or the nesting is too deep.") from None

    @property
    def text_without_secrets(self) -> str:
        """However short they are, and however they are quoted."""
        text = self.text
        for start, end in sorted(self._secrets, reverse=True):
            text = f'{text[:start]}"{REDACTED}"{text[start + len(text[start:end].rstrip()) :]}'
        return text

    def locate(self, key: KeyPath) -> str:
        """`file:line` of the key, or of the nearest enclosing key that the file has."""
        while key and key not in self._lines:
            key = key[:-1]
        return f"{self.path}:{self._lines[key]}" if key else str(self.path)

    def _text(self) -> str:
        try:
            with self.path.open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"Cannot read the config {self.path}: {error.strerror}. Check the path.") from None
        if len(raw) > MAX_BYTES:
            raise UsageError(f"{self.path}: a config may be 1 MiB at most. Is this the right file?")
        try:
            return raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
        except UnicodeDecodeError as error:
            line = raw.count(b"\n", 0, error.start) + 1
            raise UsageError(f"{self.path}:{line}: this line is not UTF-8. Save the file as UTF-8.") from None

    def _plain(self, node: yaml.Node, key: KeyPath) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise UsageError(f"{self.path}: its aliases expand to more than {MAX_VALUES:,} values. Use fewer.")
        self._lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*key, index)) for index, item in enumerate(node.value)]
        if "\0" in node.value:
            raise UsageError(f"{self.locate(key)}: no command or path can hold a NUL character. Remove the `\\0`.")
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, key: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value in node.value:
            name, line = name_node.value, name_node.start_mark.line + 1
            if not isinstance(name, str):
                raise UsageError(f"{self.path}:{line}: a key must be a plain word. Quote values that start with `{{`.")
            if name_node.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise UsageError(f"{self.path}:{line}: `<<` needs a mapping, or a list of them.")
                    merged = self._plain(source, key) | merged
            elif name in own:
                first = self._lines[(*key, name)]
                raise UsageError(f"{self.path}:{line}: `{name}` is already set on line {first}. Keep one of them.")
            else:
                self._lines[(*key, name)] = line
                own[name] = self._plain(value, (*key, name))
                if is_secret_name(name) and own[name] and isinstance(value, yaml.ScalarNode):
                    self._secrets.add((value.start_mark.index, value.end_mark.index))
        return merged | own
