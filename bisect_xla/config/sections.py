"""The keys of each section of the config. docs/config.md describes them for users."""

from __future__ import annotations

import difflib
import os
import re
import signal as signals
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticCustomError

from ..model.component import Component
from ..model.ending import signal_name
from ..model.pair import Depth, Direction
from .document import usual_spelling
from .values import (
    AnyCase,
    Duration,
    ExistingPath,
    Folder,
    Location,
    Memory,
    PathPattern,
    PipRequirement,
    Ref,
    Regex,
    Several,
    Share,
    ShellCommand,
    Variables,
    anchored,
    existing_path,
)

Role = Literal["pytorch", "xla"]
COMPONENTS = (Component("pytorch", build_seconds=1800), Component("xla", against=("pytorch",), build_seconds=1200))


class Section(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known: dict[str, Any] = {}
        for typed, value in data.items():
            key = usual_spelling(typed)
            if key in known:
                raise _wrong_key(typed, f"`{key}` is already set, in another spelling. Keep one of them.")
            if key in cls.model_fields:
                known[key] = value
            elif not typed.lower().startswith("x-"):  # x-keys are a home for YAML anchors
                close = difflib.get_close_matches(key, cls.model_fields, n=1, cutoff=0.65)
                fix = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(cls.model_fields)}."
                raise _wrong_key(typed, f"unknown key. {fix}")
        return {key: value for key, value in known.items() if value is not None}


def _wrong_key(key: str, message: str) -> PydanticCustomError:
    return PydanticCustomError("wrong_key", "{message}", {"key": key, "message": message})


class Source(Section):
    repo: Annotated[Role, AnyCase] = "xla"
    ref: Ref = "bad"
    paths: Annotated[list[str], Several, Field(min_length=1)]

    @field_validator("ref")
    @classmethod
    def _a_word_in_any_case(cls, ref: str) -> str:
        return ref.lower() if ref.lower() in ("good", "bad", "tested") else ref

    @field_validator("paths")
    @classmethod
    def _inside_the_repository(cls, paths: list[str]) -> list[str]:
        for path in paths:
            if path.startswith("/") or ".." in PurePosixPath(path).parts:
                raise ValueError(f"`{path}` leaves the repository. Write paths from its root")
        return paths


class Mount(Section):
    source: ExistingPath
    target: str  # absolute, or relative to the run's folder

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, str):
            return data
        source, _, target = data.removesuffix(":ro").partition(":")
        existing_path(source, info)
        return {"source": source, "target": target or os.path.expanduser(source)}

    @field_validator("target")
    @classmethod
    def _a_place_of_its_own(cls, target: str) -> str:
        target = os.path.normpath(target)
        if target in (".", "/") or target.startswith("..") or ":" in target:
            raise ValueError(f"cannot mount at `{target}`. Write SOURCE:TARGET, like /data/criteo:data")
        return target


class Reproducer(Section):
    command: Annotated[ShellCommand, Field(pattern=r"\S")]
    files: Annotated[list[ExistingPath] | None, Several] = None
    source: Source | None = None
    mounts: Annotated[list[Mount], Several] = []
    share: Annotated[list[Folder], Several] = []
    requirements: Annotated[list[PipRequirement], Several] = []
    setup: ShellCommand | None = None
    pass_pattern: Regex | None = None
    env: Variables = {}
    device: Annotated[Literal["cpu", "tpu", "none"], AnyCase] = "cpu"
    timeout: Duration = 600
    setup_timeout: Duration = 1800  # apart, since the first import of a new install can take minutes


class Expect(Section):
    any: bool = False
    log: ExistingPath | None = None
    signal: str | None = None
    exception: str | None = None
    frames: Annotated[list[str], Several] = []
    message: Regex | None = None
    hang: bool = False

    @field_validator("log")
    @classmethod
    def _a_file(cls, log: Path) -> Path:
        if not (log.is_file() and os.access(log, os.R_OK)):
            raise ValueError(f"{log} is not a readable file. Name the log that shows the failure")
        return log

    @field_validator("signal")
    @classmethod
    def _a_real_signal(cls, text: str) -> str:
        name = signal_name(int(text)) if text.isdigit() else "SIG" + text.upper().removeprefix("SIG")
        if name is None or name not in signals.Signals.__members__:
            raise ValueError(f"`{text}` is not a signal. Write it like SIGSEGV or 11")
        return signals.Signals[name].name


class Patterns(Section):
    infrastructure: Annotated[list[Regex], Several] = []
    incompatible: Annotated[list[Regex], Several] = []


class Repository(Section):
    url: Location | None = None
    branch: Ref | None = None
    name: str | None = None
    build: ShellCommand | None = None
    build_files: Annotated[list[ExistingPath], Several] = []
    build_env: Variables = {}
    build_timeout: Duration = 6 * 3600
    check: ShellCommand | None = None
    python_paths: Annotated[list[PathPattern], Several] = []
    python_root: str = "."
    inert_paths: Annotated[list[PathPattern], Several] = []

    @field_validator("python_root")
    @classmethod
    def _a_folder_of_the_repository(cls, root: str) -> str:
        if root.startswith("/") or ".." in PurePosixPath(root).parts:
            raise ValueError(f"`{root}` leaves the repository. Write a folder from its root, like src")
        return os.path.normpath(root)


class Repositories(Section):
    pytorch: Repository = Repository()
    xla: Repository = Repository()


class Patch(Section):
    repo: Annotated[Role | None, AnyCase] = None
    file: ExistingPath | None = None
    commit: Ref | None = None
    since: Ref | None = None
    until: Ref | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"file": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _complete(self) -> Patch:
        if (self.file is None) == (self.commit is None) or (self.file and not self.file.is_file()):
            raise ValueError("write either `file`, a diff, or `commit`, the fix to take from the repository")
        if self.repo is None and (self.commit or self.since or self.until):
            raise ValueError("say in which repository these commits are: add `repo: pytorch` or `repo: xla`")
        return self


class Runtime(Section):
    engine: Annotated[Literal["auto", "docker", "local"], AnyCase] = "auto"
    image: str | None = None
    python: str | None = None
    network: str | None = None
    memory: Memory | None = None
    pass_env: Annotated[list[str], Several] = []
    retries: Annotated[int, Field(ge=0, le=20)] = 4

    @field_validator("python")
    @classmethod
    def _a_name_or_a_path(cls, python: str, info: ValidationInfo) -> str:
        return str(anchored(python, info)) if "/" in python else python

    @property
    def passed(self) -> dict[str, str]:
        """The variables of `pass_env` that are set."""
        return {name: os.environ[name] for name in self.pass_env if name in os.environ}


class Search(Section):
    depth: Annotated[Depth, AnyCase] = "commit"
    compile: bool = True
    find: Annotated[Direction | None, AnyCase] = None
    confidence: Annotated[Share, Field(ge=0.5, lt=1)] = 0.99
    min_rate: Annotated[Share, Field(ge=0.001, le=1)] = 0.05
    shortcuts: bool = True
    jobs: Annotated[int, Field(ge=1, le=1024)] = 1
    run_jobs: Annotated[int | None, Field(ge=1)] = None
    budget: Duration | None = None
    explain: bool = True
    check_budget: Duration = 6 * 3600


class Cluster(Section):
    address: str
    build_cpus: Annotated[int | None, Field(ge=1)] = None
    tpus: Annotated[int | None, Field(ge=1)] = None
    patience: Duration = 900

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"address": data} if isinstance(data, str) else data

    @field_validator("address")
    @classmethod
    def _of_the_head(cls, address: str) -> str:
        if address != "auto" and not re.fullmatch(r"[\w.:\[\]-]+:\d{1,5}", address):
            raise ValueError(
                "write `auto`, or the head's HOST:PORT as for `ray start`. Run the job on one of the nodes"
            )
        return address


class GitHub(Section):
    repo: str
    issue: Annotated[int | None, Field(ge=1)] = None
    labels: Annotated[list[str], Several] = []

    @field_validator("issue", mode="before")
    @classmethod
    def _with_or_without_a_hash(cls, issue: Any) -> Any:
        return issue.removeprefix("#") if isinstance(issue, str) else issue

    @field_validator("repo")
    @classmethod
    def _an_owner_and_a_name(cls, repo: str) -> str:
        repo = re.sub(r"^(?:https://)?github\.com/(.*?)(?:\.git)?/?$", r"\1", repo)
        if not re.fullmatch(r"\w[\w.-]*/(?!\.+$)[\w.-]+", repo, re.ASCII):
            raise ValueError(f"`{repo}` is not a repository. Write it like pytorch/xla")
        return repo


class Watch(Section):
    runs: Annotated[int, Field(ge=1)] = 3
