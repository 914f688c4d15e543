"""Reads a YAML file as plain text values, and keeps the line of every key.

YAML's own typing would read release 2.10 as 2.1, a SHA of digits as a number and `on` as true. Here every scalar stays
as it was typed, and the schema decides what it means.
"""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Any

import yaml

from ..model.errors import UsageError
from ..redaction import REDACTED, is_secret_name
from .text import read_text, without_tabs

# These limits apply after aliases are expanded.
MOST_VALUES = 50_000
MOST_CHARACTERS = 4 << 20

_HINTS = {
    "'\\t'": "Indent with spaces: here the width of a tab would matter.",
    "'`'": "Remove the Markdown fence, or quote the value.",
    "": "Check the indentation, and quote values that hold `: ` or `#`.",
}
_CURLY_QUOTED = re.compile(r"[\u201c\u2018]([^\u201c\u201d\u2018\u2019]*)[\u201d\u2019]")
_COLON = re.compile(r"\s*:")
_OWN_TAG = re.compile("![^!]")
_ISSUE_NUMBER = re.compile(r" *(#\d+)(?!\S)")

KeyPath = tuple[str | int, ...]


def usual_spelling(key: str) -> str:
    return re.sub("[- ]", "_", key.lower())


def dotted(key: KeyPath) -> str:
    return ".".join(part for part in key if isinstance(part, str))


class Document:
    def __init__(self, path: Path, text: str | None = None) -> None:
        """Reads the file at `path`, unless `text` is given."""
        self.path = path
        self.text = read_text(path) if text is None else text
        self._lines: dict[KeyPath, int] = {}
        self._values = self._characters = 0
        self._secrets: dict[tuple[int, int], str] = {}  # This maps each secret's span to the prefix that stays.
        try:
            root = self._compose()
            self.data = self._plain(root, ()) if root else None
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            hint = next(hint for character, hint in _HINTS.items() if character in (error.problem or ""))
            raise UsageError(f"{path}:{mark.line + 1 if mark else 1}: not YAML: {error.problem}. {hint}") from None
        except yaml.reader.ReaderError as error:
            line = self.text.count("\n", 0, error.position) + 1
            raise UsageError(
                f"{path}:{line}: this is not text. Remove the control character, or pass a config."
            ) from None
        except RecursionError:
            raise UsageError(f"{path}: an alias refers to itself, or the nesting is too deep.") from None

    @property
    def text_without_secrets(self) -> str:
        """Returns the text with the values of secrets redacted, however short they are and however they are quoted."""
        text = self.text
        for (start, end), kept in sorted(self._secrets.items(), reverse=True):
            text = f'{text[:start]}"{kept}{REDACTED}"{text[start + len(text[start:end].rstrip()) :]}'
        return text

    def locate(self, key: KeyPath) -> str:
        """Returns `file:line` of the key, or of the nearest enclosing key that the file has."""
        lines = {_usually_spelt(typed): line for typed, line in self._lines.items()}
        while key and _usually_spelt(key) not in lines:
            key = key[:-1]
        return f"{self.path}:{lines[_usually_spelt(key)]}" if key else str(self.path)

    def label(self, key: KeyPath) -> str:
        """Returns the prefix for a message about the key, which tells the user where it is."""
        return f"{self.locate(key)}: {dotted(key)}"

    def _compose(self) -> yaml.Node | None:
        """Parses the text. Tabs, which YAML forbids, are taken if every width that parses gives the same config."""
        try:
            return self._only_document(self.text)
        except yaml.MarkedYAMLError:
            texts = without_tabs(self.text) if "\t" in self.text else []
            readings: dict[str, tuple[str, yaml.Node | None]] = {}
            for text in texts:
                with contextlib.suppress(yaml.MarkedYAMLError):
                    sense = [(type(each), getattr(each, "value", "")) for each in yaml.parse(text, yaml.SafeLoader)]
                    readings.setdefault(repr(sense), (text, self._only_document(text)))
            if texts and not readings:
                self._only_document(texts[0])  # This raises the error that is not about tabs.
            if len(readings) != 1:
                raise
            [(self.text, root)] = readings.values()
            return root

    def _only_document(self, text: str) -> yaml.Node | None:
        roots: list[yaml.Node] = [root for root in yaml.compose_all(text, yaml.SafeLoader) if root.value]
        if roots[1:]:
            raise UsageError(
                f"{self.path}:{roots[1].start_mark.line + 1}: a second config starts here. Remove the `---`."
            )
        return roots[0] if roots else None

    def _plain(self, node: yaml.Node, key: KeyPath) -> Any:
        self._values += 1
        self._characters += len(node.value)
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            raise UsageError(
                f"{self.locate(key[:1])}: its aliases expand to more than {MOST_VALUES:,} values or 4 MiB. Use fewer."
            )
        self._lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*key, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        return self._scalar(node, key)

    def _scalar(self, node: yaml.ScalarNode, key: KeyPath) -> str | None:
        text: str = node.value
        if "\0" in text:
            raise UsageError(f"{self.locate(key)}: no command or path can hold a NUL character. Remove the `\\0`.")
        if _OWN_TAG.match(self.text, node.start_mark.index):
            raise UsageError(f"{self.locate(key)}: YAML would drop this `!`. Put the value in quotes.")
        name, _, assigned = text.partition("=")
        # A list of variables has such items.
        if key and isinstance(key[-1], int) and assigned and is_secret_name(name):
            self._secrets[node.start_mark.index, node.end_mark.index] = f"{name}="
        if node.tag.endswith(":null"):
            # YAML reads the number in `issue: #123` as a comment.
            number = _usually_spelt(key[-1:]) == ("issue",) and _ISSUE_NUMBER.match(self.text, node.end_mark.index)
            return number[1] if number else None
        quoted = node.style is None and _CURLY_QUOTED.fullmatch(text)
        return quoted[1] if quoted else text

    def _mapping(self, node: yaml.MappingNode, key: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value in node.value:
            name, line = name_node.value, name_node.start_mark.line + 1
            if not isinstance(name, str):
                raise UsageError(f"{self.path}:{line}: a key must be a plain word. Quote values that start with `{{`.")
            if node.flow_style and not _COLON.match(self.text, name_node.end_mark.index):
                raise UsageError(
                    f"{self.path}:{line}: `{name}` has no value. Write KEY: value, and quote one with a comma."
                )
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
                    self._secrets[value.start_mark.index, value.end_mark.index] = ""
        return merged | own


def _usually_spelt(key: KeyPath) -> KeyPath:
    return tuple(usual_spelling(part) if isinstance(part, str) else part for part in key)
