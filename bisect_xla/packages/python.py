"""Finds the interpreters that an engine has."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement

from ..engines import Bind, Command, Engine
from ..model.errors import UsageError

OLDEST = (3, 8)  # The scripts in engines/guest need this version.


@dataclass(frozen=True)
class Python:
    """Describes an interpreter. Its paths are the engine's, and need not exist on this machine."""

    command: str  # This path starts the interpreter, in its virtual environment if it has one.
    executable: str  # This is the real interpreter behind `command`.
    version: str
    machine: str
    glibc: str
    libpython: str | None
    site_dirs: list[str]
    scripts: dict[str, str]  # This maps each console script's name to "module:function".

    @property
    def series(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)

    @property
    def glibc_minor(self) -> int:
        return int(self.glibc.split(".")[1]) if self.glibc else 0

    def needs(self, requirement: Requirement, extra: str = "") -> bool:
        """Returns whether the requirement's marker holds for this interpreter, and for that extra."""
        facts = {"python_version": "{}.{}".format(*self.series), "python_full_version": self.version, "extra": extra}
        return not requirement.marker or requirement.marker.evaluate({**facts, "platform_machine": self.machine})

    @cached_property
    def wheel_tags(self) -> frozenset[tags.Tag]:
        systems = [f"manylinux_2_{minor}" for minor in range(5, self.glibc_minor + 1)]
        systems += ["manylinux1", "manylinux2010", "manylinux2014"] if self.glibc else []
        platforms = [f"{system}_{self.machine}" for system in [*systems, "linux"]]
        abi = "cp{}{}".format(*self.series)
        return frozenset(
            [*tags.cpython_tags(self.series, [abi], platforms), *tags.compatible_tags(self.series, abi, platforms)]
        )


def find_pythons(engine: Engine, commands: Iterable[str]) -> Iterator[Python]:
    """Yields the interpreters among `commands` that work in the engine, one at a time, since each costs a container."""
    for command in dict.fromkeys(commands):
        with engine.scratch.temporary("python") as folder:
            answer = folder / "python.json"
            script = shlex.join([command, "-B", str(engine.guest / "describe_python.py"), str(answer)])
            engine.run(Command(script, Path("/"), engine.base_env, folder / "log", 120, [Bind(folder, writable=True)]))
            python = Python(**json.loads(answer.read_text())) if answer.exists() else None
        if python and python.series >= OLDEST:
            yield python


def find_python(engine: Engine, wanted: str | None) -> Python:
    """Returns `wanted`, or else the `python` that a command would find by itself."""
    for python in find_pythons(engine, [wanted] if wanted else ["python", "python3", *engine.pythons]):
        return python
    raise UsageError(f"`{wanted or 'python3'}` is no Python 3.8+ in the {engine.name} engine.", key="runtime.python")
