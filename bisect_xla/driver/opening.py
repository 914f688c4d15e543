"""How each command gets at its job, and what becomes of the errors on the way."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import git

from ..config import Config, End, load_config, named_out, usual_out
from ..engines import require_room
from ..history import complaint
from ..journal import Access, Journal
from ..model.errors import InfrastructureError, UsageError
from ..model.progress import Progress
from ..storage import Cache, default_root
from .answer import TO_CONTINUE
from .job import Job, open_job
from .limits import check_supported
from .loop import Bisection

Stop = Literal["complete", "budget", "infrastructure", "interrupted"]


def default_out(config: Path) -> Path:
    """Also for a config that is not valid at the moment."""
    try:
        return load_config(config).default_out
    except UsageError:
        return named_out(config) or usual_out(config)


def out_folder(config: Config, out: Path | None) -> Path:
    return Path(os.path.expanduser(out or config.default_out)).resolve()


@dataclass(frozen=True)
class Request:
    """Which job a command is about, and who is watching."""

    config: Config
    out: Path | None = None
    progress: Progress = field(default_factory=Progress)

    @property
    def folder(self) -> Path:
        return out_folder(self.config, self.out)

    def between(self, good: End | None = None, bad: End | None = None) -> Request:
        """With other ends than the config's."""
        return replace(self, config=self.config.with_ends(good or self.config.good, bad or self.config.bad))

    @contextlib.contextmanager
    def open(self, access: Access, may_install: bool = True) -> Iterator[Job]:
        """Raises UsageError for what the user has to change, and InfrastructureError when the machine fails."""
        with locating_keys(self.config), blaming_the_machine(self.folder):
            check_supported(self.config)
            with (
                contextlib.closing(Journal(self.folder, access=access, redactor=self.config.redactor())) as journal,
                contextlib.closing(Cache(default_root())) as cache,
                open_job(self.config, cache, journal, self.progress, may_install) as job,
            ):
                yield _finest(job)


def _finest(job: Job) -> Job:
    try:
        return (job.finer and Bisection(job).finer_job()) or job
    except UsageError as error:
        job.progress.note(f"Keeping to releases, since the commits between them cannot be searched: {error}")
        return job


def follow_running_job(job: Job) -> None:
    """A job goes on with the files that it started with, so an edit since then must not hide it."""
    running = job.journal.running_experiment()
    if running and running != job.bench.experiment:
        job.bench.experiment = running
        job.conditions.load()
        job.progress.note("The reproducer, a recipe or the runtime has changed. This is about the job that is running")


def until_stopped(work: Callable[[], Stop]) -> tuple[Stop, str | None]:
    """How the work ended, and why if that was Ctrl-C or the machine. The caller then shows what there is."""
    try:
        with blaming_the_machine():
            return work(), None
    except KeyboardInterrupt:
        return "interrupted", f"It was stopped, and the trials so far are in the journal. {TO_CONTINUE}"
    except InfrastructureError as error:
        return "infrastructure", f"{error} {TO_CONTINUE}"


@contextlib.contextmanager
def locating_keys(config: Config) -> Iterator[None]:
    """Puts the config's file and line before a message about one of its keys."""
    try:
        yield
    except UsageError as error:
        if error.key is None or error.is_located:
            raise
        raise UsageError(f"{config.locate(error.key)}: {error}", key=error.key, is_located=True) from None


@contextlib.contextmanager
def blaming_the_machine(*written_to: Path) -> Iterator[None]:
    """On a full disk, even what looks like the user's mistake, such as a missing commit, is the disk's."""
    try:
        yield
    except (UsageError, InfrastructureError, OSError, sqlite3.OperationalError, git.GitCommandError) as error:
        require_room(default_root(), *written_to)
        if isinstance(error, UsageError | InfrastructureError):
            raise
        cause = f"git says {complaint(error)}" if isinstance(error, git.GitCommandError) else error
        raise InfrastructureError(f"This machine failed: {cause}.") from None
    except sqlite3.DatabaseError as error:
        raise UsageError(f"The journal is damaged ({error}). `run --fresh` puts it aside and starts over.") from None
