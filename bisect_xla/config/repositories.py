"""Defines the `repos` section, and the components that it stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from ..model.component import Component, variable_of
from ..model.pair import REPOS, Repo
from .document import usual_spelling
from .ends import named, names_in
from .section import Section, wrong_key
from .values import (
    Duration,
    ExistingPath,
    Location,
    PathPatterns,
    PipRequirement,
    Ref,
    Several,
    ShellCommand,
    Variables,
)

COMPONENTS = (Component("pytorch", build_seconds=1800), Component("xla", against=("pytorch",), build_seconds=1200))
# Reports have these words beside the repositories' names, and commands have these variables beside theirs.
_KINDS_OF_WORK = ("release", "nightly", "installs", "run", "runs", "rest", "packages")
_OWN_VARIABLES = ("BISECT_OUT", "BISECT_FILES", "BISECT_TOOLS", "BISECT_WORK", "BISECT_REPRODUCER")

RepoName = Annotated[str, AfterValidator(lambda typed, info: named(typed, names_in(info)))]


class Repository(Section):
    url: Location | None = Field(None, description="A URL or a local clone. pytorch and xla default to upstream's.")
    branch: Ref | None = None
    name: str | None = Field(None, description="What reports call the repository.")
    build: ShellCommand | None = Field(
        None, description="Leaves wheels or an importable tree in $BISECT_OUT. Default: a wheel is built."
    )
    against: Annotated[list[RepoName] | None, Several] = Field(
        None, description="The repositories that it needs to build."
    )
    build_requirements: Annotated[list[PipRequirement], Several] = Field([], description="For building its wheel.")
    build_files: Annotated[list[ExistingPath], Several] = Field([], description="Copied to $BISECT_FILES.")
    build_env: Variables = {}
    build_timeout: Duration = 6 * 3600
    check: ShellCommand | None = Field(None, description="The warm-up.")
    python_paths: PathPatterns = Field([], description="Gitignore patterns for files that are shipped as they are.")
    python_root: str = Field(".", description="The folder that becomes the top of the install.")
    inert_paths: PathPatterns = Field([], description="Gitignore patterns for files that cannot change the install.")
    pins: Annotated[list[str] | None, Several] = Field(
        None, description="Files that name a commit of another repository. Default: they are looked for."
    )

    @field_validator("python_root")
    def _a_folder_of_the_repository(cls, root: str) -> str:
        if root.startswith("/") or ".." in PurePosixPath(root).parts:
            raise ValueError(f"`{root}` leaves the repository. Write a folder from its root, like src")
        return os.path.normpath(root)


class Repositories(Section):
    """pytorch and xla, unless there is any other key. Then the job has exactly those that are named, in that order."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Repository] = Field(init=False)

    pytorch: Repository = Repository()
    xla: Repository = Repository()
    _names: tuple[Repo, ...] = PrivateAttr(REPOS)
    _listed: tuple[Repo, ...] = PrivateAttr(REPOS)

    @model_validator(mode="wrap")
    def _known_keys_only(cls, data: Any, validate: Callable[[Any], Repositories], info: ValidationInfo) -> Any:
        if not (isinstance(data, dict) and data):
            return validate(data)
        typed = [key for key in data if not key.lower().startswith("x-")]  # Those keys hold YAML anchors.
        names = repository_names(typed)
        if info.context is not None:
            info.context["names"] = names
        _check_names(typed)
        repos = validate({_name(key): {} if data[key] is None else data[key] for key in typed})
        repos._names = repos._listed = names
        repos._check()
        return repos

    @property
    def are_own(self) -> bool:
        """Whether these are the user's own choice of repositories, and not the pair of pytorch and xla."""
        return self._names != REPOS

    @property
    def by_name(self) -> dict[Repo, Repository]:
        listed = self.listed
        return {name: listed[name] for name in self._names}

    @property
    def listed(self) -> dict[Repo, Repository]:
        """All that the config has. A job on packages tests none of them until it goes on to one's commits."""
        known = {"pytorch": self.pytorch, "xla": self.xla, **self.__pydantic_extra__}
        return {name: known[name] for name in (*self._listed, *REPOS)}

    def only(self, *names: Repo) -> Repositories:
        """Returns the section for a job on these alone. Whatever else they are built against comes from the index."""
        alone = {name: each.model_copy(update={"against": None}) for name, each in self.listed.items() if name in names}
        chosen = self.model_copy(update=alone)
        chosen._names = names
        return chosen

    @property
    def built_in(self) -> list[Repo]:
        """The repositories that the built-in recipe builds."""
        return [name for name, repo in self.by_name.items() if name in REPOS and not repo.build]

    @property
    def as_wheels(self) -> list[Repo]:
        """The repositories that are built as any Python project is."""
        return [name for name, repo in self.by_name.items() if name not in REPOS and not repo.build]

    @property
    def components(self) -> Sequence[Component]:
        usual, made = {each.name: each for each in COMPONENTS}, dict[Repo, Component]()
        for name in self._names:
            needed = {each for direct in self._against(name) for each in made[direct].built_from}
            seconds = usual.get(name, Component(name)).build_seconds
            made[name] = Component(name, tuple(each for each in made if each in needed), seconds)
        return tuple(made.values())

    def _against(self, name: Repo) -> Sequence[Repo]:
        if (against := self.by_name[name].against) is not None:
            return against
        return ["pytorch"] if name == "xla" and (name in self.built_in or not self.are_own) else []

    def _check(self) -> None:
        for at, (name, repo) in enumerate(self.by_name.items()):
            if name not in REPOS and not repo.url:
                raise wrong_key(name, "it needs a `url`: a local clone, or a URL.")
            if late := [each for each in self._against(name) if each not in self._names[:at]]:
                raise wrong_key(name, f"it is built against {late[0]}, which has to be listed before it.")
            if name in self.built_in and list(self._against(name)) != ["pytorch"] * (name == "xla"):
                raise wrong_key(name, "the built-in recipe cannot follow `against`. Remove that key, or add a `build`.")
            if repo.build_requirements and name not in self.as_wheels:
                raise wrong_key(name, "`build_requirements` are only for a wheel that is built without a recipe.")


def repository_names(keys: Sequence[str]) -> tuple[Repo, ...]:
    """Returns the repositories of a job whose `repos` has these keys."""
    names = tuple(map(_name, keys))
    return REPOS if set(names) <= set(REPOS) else names


def is_reserved(name: str) -> bool:
    return name in _KINDS_OF_WORK or variable_of(name) in _OWN_VARIABLES


def _name(key: str) -> Repo:
    return usual_spelling(key) if usual_spelling(key) in REPOS else key


def _check_names(keys: Sequence[str]) -> None:
    taken: dict[str, str] = {}
    for key in keys:
        if not re.fullmatch(r"\w[\w.-]{0,63}", key):
            raise wrong_key(key, "a repository's name is up to 64 letters, digits, `_`, `.` and `-`. Rename it.")
        if is_reserved(key):
            raise wrong_key(key, "the tool uses this word itself. Choose another key, and put this one in its `name`.")
        for variable in (variable_of(key), f"{variable_of(key)}_SRC"):
            if (other := taken.setdefault(variable, key)) != key:
                raise wrong_key(key, f"`{other}` is already set, and both would be ${variable}. Keep one of them.")
