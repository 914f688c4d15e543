"""The config as a whole: its top keys, and where it came from."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import PrivateAttr, ValidationInfo, field_validator

from ..model.pair import REPOS, Repo
from ..redaction import Redactor
from .document import Document
from .ends import End, EndValue
from .sections import (
    Cluster,
    Expect,
    GitHub,
    Patch,
    Patterns,
    Repositories,
    Repository,
    Reproducer,
    Runtime,
    Search,
    Section,
    Watch,
)
from .values import (
    Several,
    anchored,
    existing_path,
)


class Config(Section):
    repos: Repositories = Repositories()  # first, since they say which repository a link in an end leads to
    good: EndValue | None = None
    bad: EndValue
    reproducer: Reproducer
    expect: Expect = Expect()
    patterns: Patterns = Patterns()
    patches: Annotated[list[Patch], Several] = []
    prebuilt: str | None = None
    runtime: Runtime = Runtime()
    search: Search = Search()
    store: str | None = None
    cluster: Cluster | None = None
    github: GitHub | None = None
    watch: Watch = Watch()

    _document: Document = PrivateAttr()
    _folder: Path = PrivateAttr()
    _home: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._document, self._folder = context["document"], context["folder"]
        self._home = self._folder

    @field_validator("expect", mode="before")
    @classmethod
    def _the_word_any(cls, value: Any) -> Any:
        if isinstance(value, str) and value.lower() != "any":
            raise ValueError("write `any`, or keys such as {log: crash.txt} or {signal: SIGSEGV}")
        return {"any": True} if isinstance(value, str) else value

    @field_validator("prebuilt")
    @classmethod
    def _a_word_or_a_place(cls, value: str, info: ValidationInfo) -> str:
        if value.lower() in ("pypi", "none"):
            return value.lower()
        if re.match(r"(https?|gs)://.", value):
            _ = urlsplit(value).port  # raises ValueError for what no client could read
            return value
        if "://" in value and not value.startswith("file://"):
            raise ValueError("write pypi, none, a folder, or a URL that starts with https://, http:// or gs://")
        folder = existing_path(unquote(value.removeprefix("file://")) if "://" in value else value, info)
        if not folder.is_dir():
            raise ValueError(f"{folder} is a file. Name the folder that holds the wheels")
        return str(folder)

    @field_validator("store")
    @classmethod
    def _a_folder_or_a_bucket(cls, value: str, info: ValidationInfo) -> str:
        if re.match(r"(gs|s3)://\w", value):
            return value
        if not value.strip() or ("://" in value and not value.startswith("file://")):
            raise ValueError("write a folder, or a bucket like gs://NAME/builds or s3://NAME/builds")
        folder = anchored(unquote(value.removeprefix("file://")) if "://" in value else value, info)
        if os.path.isfile(folder):
            raise ValueError(f"{folder} is a file. Name a folder")
        return str(folder)

    @property
    def path(self) -> Path:
        return self._document.path

    @property
    def text(self) -> str:
        """As it was typed, but for the values of secrets."""
        return self._document.text_without_secrets

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def home(self) -> Path:
        """The same as `folder`, except on a worker, which has a copy of the files."""
        return self._home

    @property
    def repositories(self) -> dict[Repo, Repository]:
        return {repo: getattr(self.repos, repo) for repo in REPOS}

    @property
    def has_own_recipe(self) -> bool:
        return any(repo.build for repo in self.repositories.values())

    def with_ends(self, good: End | None, bad: End) -> Config:
        return self.model_copy(update={"good": good, "bad": bad})

    def in_folder(self, folder: Path) -> Config:
        """Where the files that its commands name are looked for."""
        moved = self.model_copy()
        moved._folder = folder
        return moved

    def redactor(self) -> Redactor:
        variables = [self.reproducer.env, *(repo.build_env for repo in self.repositories.values())]
        return Redactor(variables, self.runtime.pass_env)

    def locate(self, key: str) -> str:
        """`file:line: key`, to put before a message about a dotted key."""
        return f"{self._document.locate(tuple(key.split('.')))}: {key}"
