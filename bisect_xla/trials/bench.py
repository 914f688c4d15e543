"""Gets a pair ready once, and then runs the reproducer on it as often as asked."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..builds import Builds, NotBuilt, Ready, Workshop
from ..capture import Capture
from ..config import Config
from ..engines import Bind, Command, Shell, prepend
from ..history import Mirror, check_out
from ..model.errors import UsageError
from ..model.pair import REPOS, Pair, Repo
from ..model.trial import PLAIN, Attempt, Stage, Variant, Variation
from ..packages import Installer, Python, Venv, installed_version, make_venv
from ..storage import digest
from ..upstream.facts import SYSTEM_LIBRARIES
from ..upstream.tpu import selects_device
from .bytecode import Bytecode
from .device import Device
from .files import ReproducerFiles
from .logs import LogReader
from .requirements import install_requirements

_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")
_PREPARATION: tuple[Stage, ...] = ("warm-up", "setup")
_DESCRIBE_TERMINAL = ("TERM", "COLORTERM")


class _ForeignImport(UsageError):
    """A package under test was imported from somewhere else."""


@dataclass
class _Stand:
    """One pair's environment, which lasts as long as the job."""

    pair: Pair
    variant: Variant
    patches: tuple[str, ...]
    venv: Venv
    folder: Path  # what each run gets a copy of
    device: Device
    own_env: Mapping[str, str]  # the reproducer's
    variables: dict[str, str] = field(default_factory=dict)
    binds: list[Bind] = field(default_factory=list)
    is_warm: bool = False


class Bench:
    def __init__(
        self,
        config: Config,
        builds: Builds,
        mirrors: Mapping[Repo, Mirror],
        python: Python,
        installer: Installer,
        workshop: Workshop,
        source_commit: str | None,
    ) -> None:
        self._reproducer = config.reproducer
        self._builds = builds
        self._python = python
        self._installer = installer
        self._workshop = workshop
        self._source_commit = source_commit
        self._scratch = workshop.engine.scratch
        self._mirrors = mirrors
        leave_out = [workshop.journal.folder, config.folder / "bisect-runs", workshop.cache.root.parent]
        self.files = ReproducerFiles(config, workshop.engine, mirrors, leave_out)
        self.device = Device(config.reproducer.device, workshop.progress)
        # A checkout of pytorch takes gigabytes, so upstream's pairs get them only if they may be used.
        wants_checkouts = config.has_own_recipe and config.search.depth == "commit"
        self._checked_out = [r for r in REPOS if wants_checkouts or self.files.mention(f"BISECT_{r.upper()}_SRC")]
        self._in_upstream_image = workshop.engine.name == "docker" and not config.has_own_recipe
        self._secrets = {name: os.environ[name] for name in config.runtime.pass_env if name in os.environ}
        self._bytecode = Bytecode(workshop.cache, self._scratch)
        self._stands: dict[tuple[str, Variation], _Stand] = {}
        self._guarded: set[str] = set()
        self.logs = LogReader(config, workshop.journal.folder)
        self.capture = Capture(workshop.engine, workshop.cache)
        # All that an attempt depends on, besides its pair. Attempts under another name are never reused.
        self.experiment = digest(
            source_commit,
            config.reproducer.model_dump(exclude={"files", "pass_pattern", "setup_timeout"}),
            self.files.identity,
            builds.identity,
            builds.warm_up,
            workshop.engine.identity,
            python.version,
            config.runtime.model_dump(include={"memory", "network", "pass_env"}),
        )

    def attempt(self, pair: Pair, variation: Variation = PLAIN, warm_up: bool = True) -> Attempt:
        """Run the reproducer once. If the pair does not get that far, the attempt says where it stopped."""
        lasting = replace(variation, without=(), undone=None)  # the set-up is shared, and has every variable
        stand = self._stands.get((pair.key, lasting)) or self._prepare(pair, lasting, warm_up)
        if isinstance(stand, Attempt):
            return stand
        self._stands[pair.key, lasting] = stand
        if warm_up and (failed := self._warm_up(stand)):
            return failed
        own_env = {name: value for name, value in stand.own_env.items() if name not in variation.without}
        with self._fresh_folder(stand) as folder:
            attempt = self._execute("run", self._reproducer.command, replace(stand, own_env=own_env), folder)
        # The first import after a restart can take minutes, which must not pass for a hang.
        return self.attempt(pair, variation) if attempt.ending.timed_out and not stand.is_warm else attempt

    def has_set_up(self, pair: Pair) -> bool:
        return any(key == pair.key for key, _ in self._stands)

    def not_built(self, pair: Pair, failure: NotBuilt) -> Attempt:
        self._workshop.journal.redact_logs()
        return self.logs.attempt(pair, "build", failure.ending, failure.seconds, failure.log)

    def installed(self, pair: Pair, package: str) -> str | None:
        """The version that the pair runs with: "" if it has no record of one, and None if it lacks the package."""
        return installed_version(package, self._trees(self._builds.ready(pair)))

    def shell(self, pair: Pair, command: str | None = None, *, on_ready: Callable[[], object] | None = None) -> int:
        """Put the user, or their `command`, where the reproducer would run. Returns its exit code.

        `on_ready` is called after the last report of progress: whatever draws on the terminal has to stop then.
        """
        self.device.check()
        stand = self._stands.get((pair.key, PLAIN)) or self._prepare_leniently(pair)
        with self._fresh_folder(stand) as folder, self.device.leased("run") as nodes:
            terminal = {name: os.environ[name] for name in _DESCRIBE_TERMINAL if name in os.environ}
            env = self._environment("run", stand) | terminal | {"BISECT_REPRODUCER": self._reproducer.command}
            shell = Shell(command, folder / self.files.start, env, pair.label, self._binds("run", stand, folder), nodes)
            if on_ready:
                on_ready()
            return self._workshop.engine.interact(shell)

    def _prepare(self, pair: Pair, variation: Variation, warm_up: bool) -> _Stand | Attempt:
        try:
            stand = self._assemble(self._builds.ready(pair), variation)
        except NotBuilt as failure:
            return self.not_built(pair, failure)
        return (warm_up and self._warm_up(stand)) or self._failure_of("setup", stand) or stand

    def _warm_up(self, stand: _Stand) -> Attempt | None:
        """Returns the attempt if it fails. One that has passed is not repeated."""
        failed = None if stand.is_warm else self._failure_of("warm-up", stand)
        stand.is_warm = failed is None
        return failed

    def _failure_of(self, stage: Stage, stand: _Stand) -> Attempt | None:
        script = {"warm-up": self._builds.warm_up, "setup": self._reproducer.setup}[stage]
        attempt = self._execute(stage, script, stand, stand.folder) if script else None
        return attempt if attempt and not attempt.ending.ok else None

    def _prepare_leniently(self, pair: Pair) -> _Stand:
        """Goes on past a step that fails, which is when a shell is needed most. So the stand is not for attempts."""
        try:
            stand = self._assemble(self._builds.ready(pair))
        except NotBuilt as failure:
            raise UsageError(f"{pair.label} cannot be built or installed. See {failure.log}") from None
        progress, out = self._workshop.progress, self._workshop.journal.folder
        for stage in _PREPARATION:
            try:
                if attempt := self._failure_of(stage, stand):
                    progress.note(f"The {stage} {attempt.ending}, but the shell starts anyway. See {out / attempt.log}")
            except _ForeignImport as error:
                progress.note(f"The shell starts anyway, but {error}")
        return stand

    @contextlib.contextmanager
    def _fresh_folder(self, stand: _Stand) -> Iterator[Path]:
        with self._scratch.temporary("run") as folder:
            shutil.copytree(stand.folder, folder, symlinks=True, dirs_exist_ok=True)
            yield folder

    def _trees(self, ready: Ready) -> list[Path]:
        """In the order in which modules are looked for."""
        order = trees = list(dict.fromkeys(ready.trees.values()))
        if wanted := self._reproducer.requirements:
            extra = install_requirements(
                wanted, ready.distributions, self._builds.constraints, self._installer, self._python, self._workshop
            )
            # They go before a pair's dependencies, whose versions they may choose, but never before its own code.
            order = [extra, *trees] if ready.self_contained else [*trees, extra]
        return [*order, *ready.libraries]

    def _assemble(self, ready: Ready, variation: Variation = PLAIN) -> _Stand:
        pair, swapped = ready.pair, [self._builds.alone(variation.packages)] if variation.packages else []
        venv = make_venv(
            self._scratch.folder("venv"), self._python, [*swapped, *self._trees(ready)], ready.self_contained
        )
        device, own_env = self.device, self._reproducer.env
        if variation.on_cpu:
            device = Device("cpu", self._workshop.progress)
            own_env = {name: value for name, value in own_env.items() if not selects_device(name)}
        stand = _Stand(pair, ready.variant, ready.patches, venv, self._scratch.folder("pair"), device, own_env)
        stand.binds += [*map(Bind, ready.bases.values()), *self._bytecode.share(venv.trees, ready.bases)]
        for repo in REPOS:
            stand.variables[f"BISECT_{repo.upper()}"] = str(ready.trees[repo])
            if pair.commit(repo) and repo in self._checked_out:
                # The pair's own: what a reproducer compiles in a shared one would leak into the next pair.
                checkout = self._scratch.folder(repo)
                check_out(self._mirrors[repo], pair.commit(repo), checkout)
                stand.variables[f"BISECT_{repo.upper()}_SRC"] = str(checkout)
                stand.binds += [Bind(checkout, writable=True), Bind(self._mirrors[repo].path)]
        self._guarded.update(ready.modules)  # a build that lost a package must not fall back on the machine's copy
        trusted = [*stand.variables.values(), *map(str, swapped)]
        venv.run_at_startup(self._workshop.engine.guest / "startup.py", self._guarded, trusted)
        self.files.lay_out(stand.folder, pair, self._source_commit)
        return stand

    def _execute(self, stage: Stage, script: str, stand: _Stand, folder: Path) -> Attempt:
        log = self._workshop.journal.new_log(f"{stage}-{stand.pair.label}")
        doing = {"run": "Running", "warm-up": "Warming up", "setup": "Setting up"}[stage]
        with self._scratch.temporary("notes") as notes, stand.device.leased(stage) as nodes:
            self._workshop.progress.working(f"{doing} {stand.pair.label}", log)
            env = self._environment(stage, stand) | {"BISECT_XLA_NOTES": str(notes)}  # see guest/startup.py
            binds = [*self._binds(stage, stand, folder), Bind(notes, writable=True)]
            timeout = self._reproducer.timeout if stage == "run" else self._reproducer.setup_timeout
            command = Command(script, folder / self.files.start, env, log, timeout, binds, devices=nodes)
            finished = self.capture.run(replace(command, patterns=self.logs.patterns))
            self._workshop.journal.redact_logs()
            if (notes / "foreign").exists():
                raise _ForeignImport(
                    f"the {stage} imported {(notes / 'foreign').read_text()}, which is not the pair under test. "
                    "Keep that copy out of the reproducer's files, its set-up and its Python path.",
                    key="reproducer",
                )
            attempt = self.logs.attempt(stand.pair, stage, finished.ending, finished.seconds, log)
            is_due = stage != "warm-up" and not stand.is_warm and self._builds.warm_up is not None
            attempt = replace(attempt, variant=stand.variant, patches=stand.patches, warm_up_is_due=is_due)
            return replace(
                attempt, uncaught=(notes / "uncaught").exists(), on_tpu=finished.opened_device if nodes else None
            )

    def _binds(self, stage: Stage, stand: _Stand, folder: Path) -> list[Bind]:
        binds = [*stand.binds, *stand.venv.binds(writable=stage == "setup"), *self.files.binds(folder)]
        return [*binds, Bind(folder, writable=True)]

    def _environment(self, stage: Stage, stand: _Stand) -> dict[str, str]:
        own = dict(stand.own_env)
        if stage == "warm-up":  # the reproducer's variables may be what sets the bug off
            own = {name: value for name, value in own.items() if name in _SEARCH_PATHS}
        defaults = {"PYTHONUNBUFFERED": "1", "PYTHONPYCACHEPREFIX": str(self._bytecode.prefix)}
        env = {**self._workshop.engine.base_env, **defaults, **stand.device.env(stage)}
        if self._in_upstream_image:
            prepend(env, "LD_LIBRARY_PATH", Path(SYSTEM_LIBRARIES))
        return stand.venv.activated(env | self._secrets | own | stand.variables)
