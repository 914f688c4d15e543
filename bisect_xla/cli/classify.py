"""Runs the `classify` command."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import BinaryIO

from .. import api
from ..model.errors import UsageError
from ..model.failure import Failure, Match, Reading
from ..model.stored import fields_of
from ..model.text import one_line
from .frame import print_json


def classify_logs(
    log: str, exit_code: int | None, against: str | None, config: Path | None, symbols: bool, as_json: bool
) -> None:
    if log == against == "-":
        raise UsageError("Only one of the two logs can be standard input. Save the other to a file.")
    patterns = api.load_config(config).patterns.model_dump() if config else {}
    reading = api.classify(_source(log), exit_code, patterns=patterns, symbols=symbols)
    other = api.classify(_source(against), patterns=patterns, symbols=symbols).failure if against else None
    match = api.compare(reading.failure, other) if other else None
    if as_json:
        data = {**reading.failure.to_json(), "others": [failure.to_json() for failure in reading.others]}
        data["no_tests_ran"] = reading.no_tests_ran
        print_json({**data, "match": fields_of(match, "same", "score", "why")} if match else data)
    else:
        print(_describe(reading, other, match))


def _source(name: str) -> str | BinaryIO:
    return sys.stdin.buffer if name == "-" else name


def _describe(reading: Reading, other: Failure | None, match: Match | None) -> str:
    failure = reading.failure
    rows = [(name, getattr(failure, name)) for name in ("kind", "signal", "exception", "message")]
    rows += [("" if depth else "frames", frame) for depth, frame in enumerate(failure.stack[:12])]
    rows += [("also", further.headline) for further in reading.others]
    rows += [("note", "no test ran" if reading.no_tests_ran else None), ("fingerprint", failure.fingerprint)]
    if other and match:
        verdict = {True: "the same failure", False: "a different failure", None: "cannot tell"}[match.same]
        rows += [("against", other.headline), ("match", f"{verdict}: {match.why}")]
    return "\n".join(f"{name:<12} {one_line(value, 400)}" for name, value in rows if value)
