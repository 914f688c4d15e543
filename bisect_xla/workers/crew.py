"""The driver's side: hands tasks to a pool, and turns what comes back into logs, builds and attempts of its own."""

from __future__ import annotations

import contextlib
import secrets
import socket
import sqlite3
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from .. import __version__
from ..builds import Builds, NotBuilt, Workshop
from ..config import Config
from ..history import Mirror
from ..model.build import INSTALLS, Build
from ..model.ending import Ending
from ..model.errors import InfrastructureError, UsageError
from ..model.pair import REPOS, Pair, Repo
from ..model.trial import PLAIN, Attempt, Load, Variation
from ..search import Capacity, Task
from ..trials import Bench
from . import parcel
from .messages import Brief, Order, Pool, Report
from .processes import LocalPool, label_of

_MOST_REBUILDS = 4  # for one pair, whose tasks keep finding a build missing


@dataclass(frozen=True)
class Done:
    task: Task
    attempt: Attempt | None = None  # for a build, only if it failed
    fault: InfrastructureError | None = None
    seconds: float = 0  # for the caller to journal


@dataclass
class _Flight:
    task: Task
    variation: Variation
    started: float
    beside: int = 0


class Crew:
    """No worker is started, and no cluster contacted, before the first task."""

    def __init__(
        self, config: Config, builds: Builds, bench: Bench, mirrors: Mapping[Repo, Mirror], workshop: Workshop
    ) -> None:
        self._config, self._builds, self._bench = config, builds, bench
        self._mirrors, self._workshop = mirrors, workshop
        self.is_remote = config.cluster is not None
        files = parcel.pack(config, bench.files.originals, bench.files.left_out, workshop.engine.scratch)
        passed, frozen = config.runtime.passed, workshop.journal.frozen()
        self._brief = Brief(secrets.token_hex(8), __version__, config, files, frozen, passed, bench.experiment)
        self._flights: dict[object, _Flight] = {}
        self._at_once: list[Done] = []  # which took no worker
        self._served: set[str] = set()  # keys that no entry has, and that need no more work
        self._rebuilds: list[Pair] = []
        self._host: str | None = None  # of the runs in turn

    @property
    def capacity(self) -> Capacity:
        return self._pool.capacity

    @property
    def flight(self) -> list[Task]:
        return [*(flight.task for flight in self._flights.values()), *(done.task for done in self._at_once)]

    def at_hand(self) -> set[str]:
        """A key that is being made again, or for other Python files, is not at hand meanwhile."""
        return (self._builds.at_hand() | self._served) - {flight.task.key for flight in self._flights.values()}

    def start(self, task: Task, variation: Variation = PLAIN) -> None:
        pair = task.pair
        if not pair.wheels and (failure := self._builds.source.known_failure(pair)):
            self._at_once.append(Done(task, self._bench.not_built(pair, failure)))
        elif self.is_remote and task.kind in INSTALLS:  # each node installs wheels for itself, before its first run
            self._served.add(str(task.key))
            self._at_once.append(Done(task))
        else:
            self._submit(task, variation)

    def cancel(self, tasks: Collection[Task]) -> None:
        if tickets := [ticket for ticket, flight in self._flights.items() if flight.task in tasks]:
            self._pool.cancel(tickets)
        for flight in [self._flights.pop(ticket) for ticket in tickets]:
            task, seconds = flight.task, time.monotonic() - flight.started
            self._workshop.journal.spend(self._bench.experiment, seconds)
            if task.kind and task.key:
                self._workshop.journal.record_build(Build(task.kind, task.key, seconds, succeeded=False))

    def wait(self) -> list[Done]:
        """For something to end. That may be nothing to tell of."""
        if self._at_once:
            done, self._at_once = self._at_once, []
            return done
        self._workshop.progress.busy([self._describe(task) for task in self.flight])
        reports = self._pool.wait(list(self._flights)).items()
        return [replace(self._land(self._flights.pop(ticket), r), seconds=r.seconds) for ticket, r in reports]

    def attempt(self, pair: Pair, variation: Variation = PLAIN, in_turn: bool = False) -> Attempt:
        """Like the bench's. Nothing else may be in flight."""
        while True:
            if not self.flight:
                missing = (need for need in self._builds.needs([pair])[0].items() if need[1] not in self.at_hand())
                self.start(
                    Task(pair, *need) if (need := next(missing, None)) else Task(pair, in_turn=in_turn), variation
                )
            for done in self.wait():
                if done.fault:
                    raise done.fault
                if done.attempt:
                    return done.attempt

    def close(self) -> None:
        if "_pool" in vars(self):
            with contextlib.closing(self._pool), contextlib.suppress(InfrastructureError, sqlite3.OperationalError):
                self.cancel(self.flight)

    @cached_property
    def _pool(self) -> Pool:
        if not self.is_remote:
            return LocalPool(self._brief, self._workshop.engine.scratch)
        try:
            from .cluster import RayPool
        except ModuleNotFoundError as error:
            message = f'this needs {error.name}: pip install ".[ray]" in bisect-xla\'s folder.'
            raise UsageError(message, key="cluster") from None
        return RayPool(self._config, self._brief, self._workshop.progress)

    def _submit(self, task: Task, variation: Variation) -> None:
        pair, journal = task.pair, self._workshop.journal
        undone = {r: how for r in REPOS if (how := self._mirrors[r].undone.get(pair.commit(r)))}
        frozen = {n: value for n, value in journal.frozen(self._brief.frozen).items() if not n.startswith("timeline")}
        order = Order(task, variation, self._builds.offered(pair), undone, frozen, self._workshop.conditions)
        ticket = self._pool.submit(order, self._host if task.in_turn else None)
        self._flights[ticket] = _Flight(task, variation, time.monotonic())
        for flight in self._flights.values():
            flight.beside = max(flight.beside, len(self._flights) - 1)
        self._workshop.progress.working(self._describe(task))

    def _land(self, flight: _Flight, report: Report) -> Done:
        task, journal = flight.task, self._workshop.journal
        logs = self._take_logs(report.logs)
        for build in report.builds:
            journal.record_build(build)
        for note in report.notes:
            self._workshop.say_once(note)
        if task.key or report.needs_build:
            self._builds.source.shelf.refresh()
        if isinstance(report.error, InfrastructureError):
            return Done(task, fault=report.error)
        if report.error:
            raise report.error
        if report.lost:
            return self._lost(flight, report, list(logs.values()))
        if not journal.adopt(report.frozen):  # two workers resolved the same requirements, and differently
            return Done(task)
        if report.needs_build:
            return self._rebuild(task, report.needs_build)
        if report.attempt is None:
            if report.made not in self._builds.at_hand():
                return Done(task, fault=InfrastructureError(f"A build of {task.pair.label} is missing. {self._advice}"))
            self._served |= {str(task.key)} - {str(report.made)}
            return Done(task)
        self._rebuilds = [pair for pair in self._rebuilds if pair != task.pair]
        log = logs.get(Path(report.attempt.log).name)
        assert log, "a worker forgets its failures, so each attempt has a new log"
        attempt = replace(report.attempt, log=str(log.relative_to(journal.folder)), load=self._load(flight, report))
        attempt = self._bench.logs.measured(attempt)  # the driver may have redacted more than the worker
        for build in (build for build in report.builds if not build.succeeded):
            repo = next(repo for repo in REPOS if repo == build.kind)
            self._builds.source.learn_failure(
                repo, build.key, task.pair, NotBuilt(log, attempt.ending, attempt.seconds)
            )
        return Done(task, attempt)

    def _take_logs(self, contents: Mapping[str, bytes]) -> dict[str, Path]:
        journal = self._workshop.journal
        logs = {name: journal.new_log(label_of(name)) for name in contents}
        for name, log in logs.items():
            log.write_bytes(contents[name])
        journal.redact_logs()
        return logs

    def _load(self, flight: _Flight, report: Report) -> Load | None:
        if flight.task.key:
            return None
        if report.host and (flight.task.in_turn or not any(task.in_turn for task in self.flight)):
            self._host = report.host
        return Load(report.host or socket.gethostname(), self.capacity.runs, flight.beside, flight.task.in_turn)

    def _lost(self, flight: _Flight, report: Report, logs: list[Path]) -> Done:
        """A run is journalled with whatever it had printed."""
        task = flight.task
        said = f"A worker was lost while {self._describe(task).lower()} ({report.lost})"
        if task.key or (logs and "-run-" not in logs[-1].name):
            return Done(task, fault=InfrastructureError(f"{said}."))
        self._workshop.progress.note(said)
        log = logs[-1] if logs else self._workshop.journal.new_log(f"run-{task.pair.label}")
        log.touch()
        attempt = self._bench.logs.attempt(task.pair, "run", Ending(), report.seconds, log)
        # Whether it was a hybrid is not known, and as one it can never be a side of the answer.
        variant = "hybrid" if task.pair.over else attempt.variant
        return Done(task, replace(attempt, lost=True, variant=variant, load=self._load(flight, report)))

    def _rebuild(self, task: Task, repo: Repo) -> Done:
        """An entry was damaged or deleted, or the pair's Python files turn out to need a build of their own."""
        pair, key = task.pair, self._builds.needs([task.pair])[0][repo]
        if key not in self.at_hand():
            return Done(task)  # whoever hands out the tasks sees that
        self._rebuilds.append(pair)
        if self._rebuilds.count(pair) > _MOST_REBUILDS:
            self._rebuilds.clear()
            return Done(task, fault=InfrastructureError(f"A build of {pair.label} stays missing. {self._advice}"))
        self._submit(Task(pair, repo, key), PLAIN)
        return Done(task)

    @property
    def _advice(self) -> str:
        return "Every node has to see the same `store`." if self.is_remote else "Is something deleting from the cache?"

    def _describe(self, task: Task) -> str:
        pair = task.pair
        for repo in (repo for repo in REPOS if repo == task.kind):
            against = f" against {pair.pytorch[:8]}" if repo == "xla" else ""
            return f"Building {self._config.repositories[repo].name or repo} {pair.commit(repo)[:8]}{against}"
        return f"Installing {pair.wheels}" if task.key else f"Running {pair.label}"
