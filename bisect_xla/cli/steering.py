"""The commands that look ahead of a job, watch it and overrule it."""

from __future__ import annotations

import contextlib
from typing import Annotated

import typer

from ..model.errors import UsageError
from ..model.trial import Mark
from .frame import (
    EXIT_CODES,
    AsJson,
    Bad,
    ConfigPath,
    Good,
    Out,
    ask,
    parse_ends,
    reporting_errors,
    watched_request,
)

app = typer.Typer()

_PAIR_HELP = "good, bad, a release or nightly, two commits as PYTORCH+XLA, or one commit: a hash, a tag or xla:REF."
_MARKS: dict[str, Mark] = {"good": "good", "bad": "bad", "skipped": "skipped", "skip": "skipped"}

PairName = Annotated[str, typer.Argument(metavar="PAIR", help=_PAIR_HELP)]


@app.command()
def plan(config: ConfigPath, out: Out = None, as_json: AsJson = False) -> None:
    """Show the pairs, and predict the builds and the time. Builds nothing."""
    from .. import api
    from .plan import print_plan

    ask(config, out, as_json, lambda asked: api.plan(asked.config, out, progress=asked.progress), print_plan)


@app.command()
def status(config: ConfigPath, out: Out = None, as_json: AsJson = False) -> None:
    """Show where the job stands, even while it runs."""
    from .. import api
    from .pairs import print_status

    ask(config, out, as_json, lambda asked: api.status(asked.config, out, progress=asked.progress), print_status)


@app.command()
def mark(
    config: ConfigPath,
    pair: Annotated[str | None, typer.Argument(metavar="[PAIR]", help=_PAIR_HELP)] = None,
    word: Annotated[str | None, typer.Argument(metavar="[MARK]", help="good, bad or skipped.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back PAIR's mark, or else the latest.")] = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Call a pair good, bad or skipped, even while the job runs."""
    from ..commands import mark_pair, undo_mark
    from .pairs import print_marked

    if undo and word is None:
        ask(config, out, as_json, lambda request: undo_mark(request, pair), print_marked)
    elif not undo and pair is not None and (given := _MARKS.get((word or "").lower())):
        ask(config, out, as_json, lambda request: mark_pair(request, pair, given), print_marked)
    else:
        with reporting_errors(as_json):
            raise UsageError("Write `mark CONFIG PAIR good|bad|skipped`, or `mark CONFIG [PAIR] --undo`.")


@app.command("try")
def try_(
    config: ConfigPath,
    pair: PairName,
    times: Annotated[int, typer.Option("-n", "--times", min=1, metavar="N", help="How often to run it.")] = 1,
    good: Good = None,
    bad: Bad = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Run the reproducer on one pair. The search will use the results."""
    from ..commands import try_pair
    from .pairs import print_tried

    tried = ask(
        config,
        out,
        as_json,
        lambda request: try_pair(request.between(**parse_ends(good, bad)), pair, times),
        print_tried,
    )
    raise typer.Exit(EXIT_CODES[tried.status])


@app.command()
def shell(
    config: ConfigPath,
    pair: PairName,
    command: Annotated[str | None, typer.Option("-c", "--command", metavar="COMMAND", help="Run only this.")] = None,
    out: Out = None,
) -> None:
    """Open a shell where the reproducer would run on a pair."""
    from ..commands import open_shell

    with reporting_errors(as_json=False), contextlib.ExitStack() as watching:
        request = watching.enter_context(watched_request(config, out))
        exit_code = open_shell(request, pair, command, on_ready=watching.close)
    raise typer.Exit(exit_code)


@app.command()
def scan(
    config: ConfigPath,
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="For each pair. Earlier ones count.")] = 3,
    every: Annotated[int, typer.Option(min=1, metavar="K", help="Test only every Kth pair, and both ends.")] = 1,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Test every pair, for a failure that comes and goes."""
    from ..commands import scan_job
    from .pairs import print_scan

    scanned = ask(config, out, as_json, lambda request: scan_job(request, runs, every), print_scan)
    raise typer.Exit(EXIT_CODES[scanned.status])
