"""Finds the compilers, programs, packages and shared libraries that an engine has."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from ..engines import Bind, Command, Engine
from ..model.errors import InfrastructureError
from .python import Python

_SECONDS = 120


@dataclass(frozen=True)
class Tools:
    """Holds the tools that the building user can find. engines/guest/describe_tools.py supplies the fields."""

    programs: list[str]
    default_gcc: int | None
    gccs: list[int]  # These major versions have commands of their own, like gcc-11.
    forbidden_bazel: str | None
    may_read_bazel: bool
    has_python_headers: bool
    versions: dict[str, str]

    def version(self, package: str) -> str | None:
        name = canonicalize_name(package)
        return next((version for other, version in self.versions.items() if canonicalize_name(other) == name), None)

    def meets(self, requirement: Requirement) -> bool:
        version = self.version(requirement.name)
        try:
            return version is not None and requirement.specifier.contains(version, prereleases=True)
        except InvalidVersion:
            return False


def find_tools(engine: Engine, python: Python, env: Mapping[str, str]) -> Tools:
    with engine.scratch.temporary("tools") as folder:
        answer, log = folder / "tools.json", folder / "log"
        script = shlex.join([python.command, "-B", str(engine.guest / "describe_tools.py"), str(answer)])
        finished = engine.run(Command(script, Path("/"), env, log, _SECONDS, [Bind(folder, writable=True)]))
        if not finished.ending.ok:
            said = " ".join(log.read_text(errors="replace").splitlines()[-1:])
            raise InfrastructureError(f"Cannot list the tools of the {engine.name} engine: {said or finished.ending}.")
        return Tools(**json.loads(answer.read_text()))


def missing_libraries(engine: Engine, env: Mapping[str, str], binaries: Sequence[Path]) -> list[str]:
    """Returns the shared libraries that these files link to, and that the engine's loader does not find."""
    with engine.scratch.temporary("ldd") as folder:
        binds = [Bind(parent) for parent in {binary.parent for binary in binaries}]
        engine.run(Command(shlex.join(["ldd", *map(str, binaries)]), Path("/"), env, folder / "log", _SECONDS, binds))
        return sorted(set(re.findall(r"(\S+) => not found", (folder / "log").read_text(errors="replace"))))
