"""Reads trials' logs from disk, as the config says."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from ..config import Config
from ..crashes import first_build_error, read_log
from ..model.ending import Ending
from ..model.failure import Reading
from ..model.pair import Pair
from ..model.trial import RECIPE, Attempt, Stage

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_BLOCK = 8 << 20
_LINE_BYTES = 170  # on average, in a tail


class LogReader:
    def __init__(self, config: Config, out: Path) -> None:
        self._out = out
        self._patterns = config.patterns.model_dump()
        self._pass_pattern = config.reproducer.pass_pattern

    def read(self, log: Path) -> Reading:
        """Reads a log that the user supplied, which may have been pasted."""
        with log.open("rb") as stream:
            return read_log(stream, patterns=self._patterns)

    def attempt(self, pair: Pair, stage: Stage, ending: Ending, seconds: float, log: Path) -> Attempt:
        printed_pass = stage != "run" or self._printed_pass(log)
        with log.open("rb") as stream:
            reading = read_log(stream, ending, patterns=self._patterns, pasted=False)
        if stage == "build" and reading.failure.kind != "infrastructure" and not ending.timed_out:
            with log.open(encoding="utf-8", errors="replace") as lines:
                reading = Reading(first_build_error(lines) or reading.failure)
        name = str(log.relative_to(self._out))
        return Attempt(pair, stage, ending, seconds, name, reading, printed_pass, recipe=RECIPE)

    def reread(self, old: Attempt) -> Attempt:
        """The log is the record, and today's patterns apply to it. The stored reading is for when it is gone."""
        log = self._out / old.log
        if not log.exists():
            return old
        new = self.attempt(old.pair, old.stage, old.ending, old.seconds, log)
        return replace(old, reading=new.reading, printed_pass=new.printed_pass)

    def tail(self, attempt: Attempt, most_lines: int = 6) -> tuple[str, ...]:
        try:
            with (self._out / attempt.log).open("rb") as file:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - most_lines * _LINE_BYTES))
                lines = file.read().decode(errors="replace").strip().splitlines()
        except OSError:
            return ()
        return tuple(lines[bool(start and lines[1:]) :][-most_lines:])  # the first may have been cut

    def _printed_pass(self, log: Path) -> bool:
        if self._pass_pattern is None:
            return True
        with log.open(encoding="utf-8", errors="replace") as file:
            while block := file.read(_BLOCK) + file.readline(_BLOCK):
                if re.search(self._pass_pattern, _COLOUR.sub("", block), re.MULTILINE):
                    return True
        return False
