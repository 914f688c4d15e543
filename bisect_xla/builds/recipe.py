"""Runs one repository's `build` command: the config's own, or the built-in one."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import filelock

from ..config import Config
from ..config.commands import absolute_scripts
from ..crashes import met_a_full_disk
from ..engines import Bind, Command, Finished
from ..history import Inputs, Mirror, PathClasses, check_out, keep_submodules
from ..model.build import Build
from ..model.pair import Pair, Repo
from ..model.text import duration
from ..packages import Python, make_venv, unpack_wheel
from ..storage import Unsafe, copy_into, digest, digest_files, remove_tree
from ..upstream import recipe as upstream
from .base import NotBuilt, Workshop
from .patches import Patches
from .toolchain import Toolchain

_WORTH_MENTIONING_SECONDS = 5


@dataclass(frozen=True)
class _Site:
    """Where one build happens."""

    folder: Path  # empty
    checkout: Path
    tools: Path | None = None  # what outlives it


class Recipe:
    def __init__(
        self,
        repo: Repo,
        config: Config,
        mirrors: Mapping[Repo, Mirror],
        python: Python,
        workshop: Workshop,
        toolchain: Toolchain,
        era: float,
    ) -> None:
        """`era` is the moment whose variables the built-in recipe takes, for every commit alike."""
        own = config.repositories[repo]
        self._repo = repo
        self._is_built_in = not own.build
        self.settings = settings = upstream.built_in(repo, own, era) if self._is_built_in else own
        self._mirrors = mirrors
        self._python = python
        self._workshop = workshop
        self._toolchain = toolchain
        self._files = self._freeze_files(config.folder)
        self._scripts = absolute_scripts(own.build or "")
        scripts = [path.read_bytes() for path in self._scripts]
        self._platform = toolchain.platform
        self.inputs = Inputs(mirrors[repo], (upstream.UpstreamPaths if self._is_built_in else PathClasses)(settings))
        # `name` is what trials and timings are filed under. It stays the same when the built-in recipe is mended.
        named = upstream.first_released(repo, own, era) if self._is_built_in else own
        self.name = digest(named.build, named.build_env, digest_files(self._files), scripts, self._platform)
        # The classes count too: a build that one config may share among commits, another may not.
        self.identity = self.build_identity = digest(self.name, PathClasses(named).identity)
        if self._is_built_in:
            today = (settings.build, settings.build_env, self.inputs.classes.identity, toolchain.keeps_numpy_2)
            self.build_identity = digest(self.identity, today)
        self.patches = Patches(config, mirrors[repo], self.inputs, workshop)

    def label(self, pair: Pair) -> str:
        return f"{self.settings.name or self._repo} {pair.commit(self._repo)[:8]}"

    def build(self, pair: Pair, key: str, against: Path | None, tree: Path) -> tuple[float, list[str]]:
        """Fill `tree`, or raise NotBuilt. Returns the seconds and the patches. xla is built `against` its pytorch."""
        journal, progress = self._workshop.journal, self._workshop.progress
        checkout = self._toolchain.checkout(self._repo, pair.commit(self._repo)) if self._is_built_in else None
        packages, _ = self._toolchain.packages(checkout, against) if checkout else (None, [])
        with self._lasting_site() if self._is_built_in else self._passing_site() as site:
            progress.working(f"Checking out {self.label(pair)}")
            self._check_out(pair, site)
            patches, misfits = self.patches.apply(pair.commit(self._repo), site.checkout)
            log = journal.new_log(f"build-{self._repo}-{pair.commit(self._repo)[:8]}")
            progress.working(f"Building {self.label(pair)}{' with ' * bool(patches)}{', '.join(patches)}", log)
            finished = self._run(site, against, packages, tree, log)
        with log.open(encoding="utf-8", errors="replace") as lines:
            if finished.ending.ok and met_a_full_disk(lines):  # for too short a moment for the supervisor to see
                finished = replace(finished, ending=replace(finished.ending, disk_was_full=True))
        problem = _unpack_output(tree) if finished.ending.ok else None
        built = finished.ending.ok and not problem
        journal.record_build(Build(self._repo, key, finished.seconds, built))
        if problem:
            with log.open("a") as file:
                file.write(f"\nError: {problem}\n")
        if not built:
            for misfit in misfits:
                self._workshop.say_once(misfit)
            raise NotBuilt(log, finished.ending, finished.seconds)
        if finished.seconds >= _WORTH_MENTIONING_SECONDS:
            progress.note(f"Built {self.label(pair)} in {duration(finished.seconds)}")
        return finished.seconds, patches

    def _freeze_files(self, config_folder: Path) -> Path:
        """Copy them now, so that an edit during the job cannot make a build differ from its key."""
        folder = self._workshop.engine.scratch.folder("build-files")
        for path in self.settings.build_files:
            inside = path.is_relative_to(config_folder)
            copy_into(path, folder / (path.relative_to(config_folder) if inside else path.name))
        return folder

    @contextlib.contextmanager
    def _passing_site(self) -> Iterator[_Site]:
        with self._workshop.engine.scratch.temporary("build") as folder:
            yield _Site(folder, folder / self._repo)

    @contextlib.contextmanager
    def _lasting_site(self) -> Iterator[_Site]:
        """Always at the same path, since ccache and Bazel have paths in their keys. So builds there take turns.

        Where they are meant to share the machine, there are that many such places.
        """
        cache, first = self._workshop.cache, digest(self._platform)
        names = [first, *(digest(first, number) for number in range(1, math.ceil(self._workshop.sharers)))]
        if lacks := upstream.shortcomings(cache.root):
            self._workshop.say_once(
                f"This machine is small for a build of pytorch and xla, which may take many hours: {'; '.join(lacks)}. "
                "`search: {compile: false}` goes as far as wheels can"
            )
        with self._first_free(names) as name:
            tools = cache.folder("compilers", name)
            folder, nested = tools / "work", upstream.NESTED_AT if self._repo == "xla" else ""
            remove_tree(folder)
            try:
                yield _Site(folder, folder / "pytorch" / nested, tools)
            finally:
                keep_submodules(folder / "pytorch", tools / "submodules")
                remove_tree(folder)

    @contextlib.contextmanager
    def _first_free(self, names: list[str]) -> Iterator[str]:
        for name in names:
            try:
                turn = self._workshop.cache.lock(f"work-{name}").acquire(blocking=False)
            except filelock.Timeout:
                continue
            with turn:
                yield name
            return
        self._workshop.progress.working("Waiting for another job's build")
        with self._workshop.cache.lock(f"work-{names[0]}"):
            yield names[0]

    def _check_out(self, pair: Pair, site: _Site) -> None:
        pytorch = site.folder / "pytorch"
        pytorch.mkdir(parents=True)
        needs_submodules = self._repo == "pytorch" or not self._is_built_in
        check_out(
            self._mirrors["pytorch"], pair.pytorch, pytorch, needs_submodules, site.tools and site.tools / "submodules"
        )
        if self._repo == "xla":
            site.checkout.mkdir(exist_ok=True)
            check_out(self._mirrors["xla"], pair.xla, site.checkout)

    def _run(self, site: _Site, against: Path | None, packages: Path | None, out: Path, log: Path) -> Finished:
        settings, engine, folder = self.settings, self._workshop.engine, site.folder
        assert settings.build
        binds = [Bind(site.tools or folder, writable=True), Bind(out, writable=True), *map(Bind, self._scripts)]
        binds += [Bind(self._mirrors[repo].path) for repo in ("pytorch", self._repo)]
        env = dict(engine.base_env)
        sharers = self._workshop.sharers
        if site.tools or sharers > 1:
            env |= upstream.parallelism(sharers)
        if site.tools:
            env |= {"BISECT_TOOLS": str(site.tools), "BISECT_WORK": str(folder), **self._toolchain.mends(self._repo)}
        if site.tools and sharers > 1:  # one ccache for all the places, with paths taken from the top of each
            ccache = self._workshop.cache.folder("compilers", digest(self._platform, "ccache"))
            env = {"CCACHE_DIR": str(ccache), "CCACHE_BASEDIR": str(folder), **env}
            binds.append(Bind(ccache, writable=True))
        env |= settings.build_env
        binds += [Bind(tree) for tree in (against, packages) if tree]
        if site.tools:  # PATH is part of Bazel's keys, so the trees on it are always at the same places
            packages = _link(folder / "packages", packages)
            against = against and _link(folder / "installed", against)
        if against:
            env.update(BISECT_PYTORCH=str(against), BISECT_PYTORCH_SRC=str(folder / "pytorch"))
        if trees := [tree for tree in (against, packages) if tree]:
            env.setdefault("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))  # keeps it out of the cached trees
        env = make_venv(folder / "venv", self._python, trees, isolated=False).activated(env)
        env.update(BISECT_OUT=str(out), BISECT_FILES=str(shutil.copytree(self._files, folder / "files")))
        command = Command(settings.build, site.checkout, env, log, settings.build_timeout, binds)
        return engine.run(replace(command, downloads=self._is_built_in))


def _link(link: Path, target: Path | None) -> Path:
    if target:
        link.symlink_to(target)
    return link


def _unpack_output(tree: Path) -> str | None:
    """Turn what the build left into an importable tree, or say what is wrong with it."""
    if not tree.is_dir() or not os.listdir(tree):
        return "the build left nothing in $BISECT_OUT"
    for wheel in sorted([*tree.glob("*.whl"), *tree.glob("dist/*.whl")]):
        try:
            unpack_wheel(wheel, tree)
        except (zipfile.BadZipFile, zlib.error, EOFError):
            return f"{wheel.name} is not a whole zip file"
        except Unsafe as refusal:
            return f"{wheel.name} {refusal}"
        wheel.unlink()
    return None
