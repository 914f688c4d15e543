"""The `classify` command."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..crashes import compare, read_log
from ..model.ending import Ending
from ..model.errors import UsageError
from ..model.failure import Failure, Match, Reading
from ..model.text import one_line
from .frame import print_json


def classify_logs(
    log: str, exit_code: int | None, against: str | None, config: Path | None, symbols: bool, as_json: bool
) -> None:
    if log == against == "-":
        raise UsageError("Only one of the two logs can be standard input. Save the other to a file.")
    patterns = _patterns(config) if config else {}
    reading = _read(log, None if exit_code is None else Ending.from_status(exit_code), patterns, symbols)
    other = _read(against, None, patterns, symbols).failure if against else None
    match = compare(reading.failure, other) if other else None
    if as_json:
        extra = {"others": [failure.to_json() for failure in reading.others], "no_tests_ran": reading.no_tests_ran}
        print_json({**reading.failure.to_json(), **extra, **({"match": vars(match)} if match else {})})
    else:
        print(_describe(reading, other, match))


def _patterns(config: Path) -> Mapping[str, Sequence[str]]:
    from ..config import load_config

    return load_config(config).patterns.model_dump()


def _symbol_at(module: str, offset: int) -> str | None:
    from ..engines.guest.elf import names_at_addresses

    # One byte back, since a return address may lie past the end of its function.
    names = names_at_addresses(module, {offset - 1, offset}) if Path(module).is_file() else {}
    return names.get(offset - 1) or names.get(offset)


def _read(name: str, ending: Ending | None, patterns: Mapping[str, Sequence[str]], symbols: bool) -> Reading:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as stream:
            return read_log(stream, ending, patterns=patterns, resolve=_symbol_at if symbols else None)
    except OSError as error:
        raise UsageError(f"Cannot read the log {name}: {error.strerror or error}. Check the path.") from None


def _describe(reading: Reading, other: Failure | None, match: Match | None) -> str:
    failure = reading.failure
    rows = [
        ("kind", failure.kind),
        ("signal", failure.signal),
        ("exception", failure.exception),
        ("message", failure.message),
    ]
    rows += [("" if depth else "frames", frame) for depth, frame in enumerate(failure.frames[:12])]
    rows += [("also", further.headline) for further in reading.others]
    rows += [("note", "no test ran" if reading.no_tests_ran else None), ("fingerprint", failure.fingerprint)]
    if other and match:
        verdict = {True: "the same failure", False: "a different failure", None: "cannot tell"}[match.same]
        rows += [("against", other.headline), ("match", f"{verdict}: {match.why}")]
    return "\n".join(f"{name:<12} {one_line(value, 400)}" for name, value in rows if value)
