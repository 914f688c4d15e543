"""Provides the config of a `run` command that has no config file."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement

from ..config import Config
from ..driver import Request, withdrawing_if_refused
from ..intake.one_line import CommandLine, read_line
from ..intake.saving import saved
from ..journal import has_journal
from ..presets.pytorch_xla.reproducer_needs import runs_pytest
from .progress import note


@contextlib.contextmanager
def line_config(line: CommandLine, out: Path | None, fresh: bool) -> Iterator[Config]:
    job = read_line(line, out)
    os.environ.update(job.secrets)
    with withdrawing_if_refused(job.config, None), saved(job, note) as config:
        if job.secrets:
            note(f"The config leaves out the value of {', '.join(job.secrets)}. Export it for the other commands")
        reproducer = config.reproducer
        names = {Requirement(requirement).name.lower() for requirement in reproducer.requirements}
        if runs_pytest(reproducer.command) and "pytest" not in names:
            note("The command runs pytest, which reproducer.requirements does not list")
        if fresh and has_journal(config.default_out):
            _check(config)
        yield config


def _check(config: Config) -> None:
    """Opens the job without its journal, so that a mistyped line fails before `--fresh` puts the record aside."""
    with tempfile.TemporaryDirectory() as empty, Request(config, Path(empty)).open("snapshot", may_install=False):
        pass
