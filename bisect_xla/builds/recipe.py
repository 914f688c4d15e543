"""Runs one repository's `build` command."""

from __future__ import annotations

import os
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from ..config import Config
from ..config.commands import absolute_scripts
from ..engines import Bind, Command, Finished
from ..history import Mirror, check_out
from ..model.build import Build
from ..model.pair import REPOS, Pair, Repo
from ..model.text import duration
from ..packages import Python, make_venv, unpack_wheel
from ..storage import copy_into, digest, digest_files
from .base import NotBuilt, Workshop

_WORTH_MENTIONING_SECONDS = 5


class Recipe:
    def __init__(
        self, repo: Repo, config: Config, mirrors: Mapping[Repo, Mirror], python: Python, workshop: Workshop
    ) -> None:
        self._repo = repo
        self._settings = settings = config.repositories[repo]
        self._mirrors = mirrors
        self._python = python
        self._workshop = workshop
        self._files = self._freeze_files(config.folder)
        self._scripts = absolute_scripts(settings.build or "")
        scripts = [path.read_bytes() for path in self._scripts]
        platform = (workshop.engine.identity, python.executable, python.version)
        self.identity = digest(settings.build, settings.build_env, digest_files(self._files), scripts, platform)

    def label(self, pair: Pair) -> str:
        return f"{self._settings.name or self._repo} {pair.commit(self._repo)[:8]}"

    def build(self, pair: Pair, key: str, against: Path | None, tree: Path) -> float:
        """Fill `tree` and return the seconds, or raise NotBuilt. xla is built `against` the pair's pytorch."""
        journal, progress = self._workshop.journal, self._workshop.progress
        log = journal.new_log(f"build-{self._repo}-{pair.commit(self._repo)[:8]}")
        progress.working(f"Building {self.label(pair)}", log)
        with self._workshop.engine.scratch.temporary("build") as folder:
            finished = self._run(pair, against, folder, tree, log)
        problem = _unpack_output(tree) if finished.ending.ok else None
        built = finished.ending.ok and not problem
        journal.record_build(Build(self._repo, key, finished.seconds, built))
        if problem:
            with log.open("a") as file:
                file.write(f"\nError: {problem}\n")
        if not built:
            raise NotBuilt(log, finished.ending, finished.seconds)
        if finished.seconds >= _WORTH_MENTIONING_SECONDS:
            progress.note(f"Built {self.label(pair)} in {duration(finished.seconds)}")
        return finished.seconds

    def _freeze_files(self, config_folder: Path) -> Path:
        """Copy them now, so that an edit during the job cannot make a build differ from its key."""
        folder = self._workshop.engine.scratch.folder("build-files")
        for path in self._settings.build_files:
            inside = path.is_relative_to(config_folder)
            copy_into(path, folder / (path.relative_to(config_folder) if inside else path.name))
        return folder

    def _run(self, pair: Pair, against: Path | None, folder: Path, out: Path, log: Path) -> Finished:
        settings, engine = self._settings, self._workshop.engine
        assert settings.build
        venv = make_venv(folder / "venv", self._python, [against] if against else [], isolated=False)
        env = venv.activated({**engine.base_env, **settings.build_env})
        env.update(BISECT_OUT=str(out), BISECT_FILES=str(shutil.copytree(self._files, folder / "files")))
        binds = [Bind(folder, writable=True), Bind(out, writable=True), *map(Bind, self._scripts)]
        for needed in REPOS if against else (self._repo,):
            (folder / needed).mkdir()
            check_out(self._mirrors[needed], pair.commit(needed), folder / needed)
            binds.append(Bind(self._mirrors[needed].path))
        if against:
            env.update(BISECT_PYTORCH=str(against), BISECT_PYTORCH_SRC=str(folder / "pytorch"))
            env.setdefault("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))  # keeps it out of the cached pytorch
            binds.append(Bind(against))
        return engine.run(Command(settings.build, folder / self._repo, env, log, settings.build_timeout, binds))


def _unpack_output(tree: Path) -> str | None:
    """Turn what the build left into an importable tree, or say what is wrong with it."""
    if not tree.is_dir() or not os.listdir(tree):
        return "the build left nothing in $BISECT_OUT"
    for wheel in sorted([*tree.glob("*.whl"), *tree.glob("dist/*.whl")]):
        try:
            unpack_wheel(wheel, tree)
        except zipfile.BadZipFile:
            return f"{wheel.name} is not a zip file"
        wheel.unlink()
    return None
