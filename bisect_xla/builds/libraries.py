"""What a pair needs beside it in order to run: the dependencies that it declares, and the libtpu that it pins."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from ..model.ending import Ending
from ..model.pair import REPOS
from ..packages import Installer, Python, Unresolvable, declared_requirements
from ..storage import digest
from ..upstream import facts, tpu
from .base import NotBuilt, Ready, Workshop


class Libraries:
    def __init__(self, installer: Installer, python: Python, workshop: Workshop, libtpu_pages: Sequence[str]) -> None:
        self._installer, self._workshop, self._libtpu_pages = installer, workshop, libtpu_pages
        self._platform = (python.series, python.machine, bool(python.glibc))

    def dependencies(self, ready: Ready) -> Path:
        """Resolved once for the job, so pairs that declare the same get the same."""
        left_out = [*facts.NEVER_REPLACED, *facts.UNNEEDED, *facts.ON_REQUEST]
        declared = {
            str(requirement)
            for repo in REPOS
            for requirement in declared_requirements(ready.trees[repo], facts.PACKAGES[repo])
            if "extra" not in str(requirement.marker) and canonicalize_name(requirement.name) not in left_out
        }
        return self._obtain("dependencies", [*sorted(declared), *facts.UNDECLARED], left_out, [self._installer])

    def libtpu(self, ready: Ready) -> Path | None:
        if (pin := tpu.pinned_libtpu(ready.trees["xla"])) is None:
            return None
        return self._obtain("libtpu", [pin], (), self._for_libtpu)

    def alone(self, pins: Sequence[str]) -> Path:
        """These packages, without their dependencies."""
        installers = self._for_libtpu if pins[0].startswith("libtpu") else [self._installer]
        return self._obtain("package", list(pins), None, installers)

    @property
    def _for_libtpu(self) -> list[Installer]:
        return [self._installer, *([self._installer.with_links(self._libtpu_pages)] if self._libtpu_pages else [])]

    def _obtain(
        self, what: str, wanted: list[str], without: Collection[str] | None, installers: list[Installer]
    ) -> Path:
        """From the first of the installers that has them. If `without` is None, they come with nothing else."""
        journal, started = self._workshop.journal, time.monotonic()
        logs: list[Path] = []

        def log() -> Path:
            if not logs:
                self._workshop.progress.working(f"Installing {what if what == 'dependencies' else wanted[0]}")
                logs.append(journal.new_log(f"install-{what}"))
            return logs[0]

        def by(installer: Installer) -> Path:
            name = f"{what} {digest(wanted, self._platform)}"
            lock = wanted
            if without is not None:
                lock = journal.freeze(name, lambda: installer.lock(wanted, facts.CONSTRAINTS, without, log()))
            key = digest(lock, self._platform)
            return self._workshop.cache.obtain("requirements", key, lambda tree: installer.install(lock, tree, log()))

        for installer in installers:
            try:
                return by(installer)
            except Unresolvable as error:
                problem = error
        with log().open("a") as file:
            file.write(f"Error: {problem}\n")
        raise NotBuilt(log(), Ending(exit_code=1), time.monotonic() - started)
