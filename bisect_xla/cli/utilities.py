"""The commands that need no job."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated

import typer

from ..model.errors import UsageError
from .frame import (
    EXIT_CODES,
    AsJson,
    print_json,
    reporting_errors,
)

app = typer.Typer()


@app.command()
def classify(
    log: Annotated[str, typer.Argument(help="A log file, or - for standard input.")],
    exit_code: Annotated[int | None, typer.Option(help="How the command that wrote LOG exited.")] = None,
    against: Annotated[str | None, typer.Option(metavar="LOG", help="Say whether this shows the same failure.")] = None,
    config: Annotated[Path | None, typer.Option(help="Also apply the `patterns` of this config.")] = None,
    symbols: Annotated[
        bool,
        typer.Option("--symbols", help="Name module(+0x…) frames from this machine's files. Only for its own logs."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Say what went wrong in a log."""
    from .classify import classify_logs

    with reporting_errors(as_json):
        classify_logs(log, exit_code, against, config, symbols, as_json)


@app.command()
def doctor(
    config: Annotated[Path | None, typer.Argument(metavar="[CONFIG]", help="Check what this job needs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that this machine can run a job. It looks at the engine, image, chips, disk, Python and access."""
    from ..commands import diagnose
    from ..config import load_config
    from .machine import print_diagnosis
    from .progress import show_progress

    with reporting_errors(as_json), show_progress() as progress:
        diagnosis = diagnose(load_config(config) if config else None, progress)
    if as_json:
        print_json(diagnosis.to_json())
    else:
        print_diagnosis(diagnosis, has_config=config is not None)
    raise typer.Exit(0 if diagnosis.is_healthy else EXIT_CODES["infrastructure"])


@app.command()
def cache(
    action: Annotated[
        str, typer.Argument(metavar="[list|prune]", help="prune drops what was used longest ago.")
    ] = "list",
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Such as 50GB. Default: the cache's limit.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what prune would do.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the cache, or prune it to a size. What a running job uses is spared."""
    from ..storage import Cache, default_root
    from ..storage.pruning import parse_size, prune, size_limit
    from .machine import inventory_json, print_inventory

    with reporting_errors(as_json):
        if action not in ("list", "prune") or (action == "list" and (max_size or dry_run)):
            raise UsageError("Write `cache`, or `cache prune [--max-size SIZE] [--dry-run]`.")
        limit = size_limit() if max_size is None else parse_size(max_size, "--max-size")
        inventory = prune(Cache(default_root()), limit if action == "prune" else math.inf, dry_run)
    if as_json:
        print_json(inventory_json(inventory, str(default_root()), limit))
    else:
        print_inventory(inventory, str(default_root()), limit, dry_run)


@app.command()
def schema(name: Annotated[str, typer.Argument(metavar="config|report", help="Which one.")]) -> None:
    """Print the JSON Schema of the config, or of report.json."""
    with reporting_errors(as_json=False):
        if name not in ("config", "report"):
            raise UsageError("Write `schema config`, or `schema report`.")
    from ..config.json_schema import schema_text

    print(schema_text(name), end="")
