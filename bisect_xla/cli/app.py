"""The commands that bisect. Each imports what it needs when it is called, which keeps `--help` quick."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from ..model.checks import QUESTIONS
from ..model.errors import UsageError
from . import steering, utilities
from .frame import (
    AsJson,
    Bad,
    ConfigPath,
    DryRun,
    Good,
    Issue,
    KeepsWordsAfterDashes,
    Out,
    parse_ends,
    parse_option,
    print_json,
    reporting_errors,
)

_ONE_LINE = "bisect-xla run --good 2.7.0 --bad 2.8.0 -- python repro.py"

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bisect-xla {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Find the pytorch or pytorch/xla change behind a crash."""


@app.command()
def init(
    config: Annotated[Path, typer.Argument(metavar="[CONFIG]", help="The file to write.")] = Path("config.yaml"),
    from_log: Annotated[str | None, typer.Option(metavar="LOG", help="A log, or - for standard input.")] = None,
    from_issue: Annotated[str | None, typer.Option(metavar="URL", help="An issue on GitHub.")] = None,
    good: Good = None,
    bad: Bad = None,
    command: Annotated[str | None, typer.Option("--command", metavar="COMMAND", help="The reproducer.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace CONFIG if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a config, from a log or an issue if you have one. Runs nothing."""
    from .init import print_written, write_config

    with reporting_errors(as_json):
        written = write_config(config, from_log, from_issue, good, bad, command, force)
    if as_json:
        print_json(written.to_json())
    else:
        print_written(written, is_foreign=bool(from_log or from_issue))


@app.command(cls=KeepsWordsAfterDashes, context_settings={"allow_extra_args": True})
def run(
    context: typer.Context,
    config: Annotated[Path | None, typer.Argument(metavar="CONFIG", help="The job, in YAML.")] = None,
    good: Good = None,
    bad: Bad = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any other key of a config, like runtime.engine=local."),
    ] = None,
    out: Out = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over, and keep the old record in earlier/.")] = False,
    issue: Issue = None,
    post: Annotated[bool, typer.Option(help="Post the report, if there is an issue to post it on.")] = True,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Bisect, or continue where it stopped.

    \b
    Give it a config, or the ends and the command that fails:
      bisect-xla run config.yaml
      bisect-xla run --good 2.7.0 --bad 2.8.0 -- python repro.py

    The second form writes its config to the output folder, where the other commands can use it.
    """
    with reporting_errors(as_json):
        from .bisecting import Posting, bisect

        posting, words = Posting(post or dry_run, issue, dry_run), context.meta.get("words", [])
        if good is None and bad is None and not assignments:
            files = [*([config] if config else []), *map(Path, [*context.args, *words])]
            if len(files) != 1:
                raise UsageError(f"Pass one CONFIG, or --bad and a command, like: {_ONE_LINE}")
            raise typer.Exit(bisect(files[0], out, fresh, as_json, posting))
        if config:
            raise UsageError(
                f"--good, --bad and --set stand in for a config. If `{config}` is one, put their values in it. "
                f"If it starts the reproducer, put -- before it, like: {_ONE_LINE}"
            )
        from .one_line import bisect_line

        raise typer.Exit(bisect_line(parse_ends(good, bad), assignments or [], words, out, fresh, as_json, posting))


@app.command()
def explain(
    config: ConfigPath,
    only: Annotated[list[str] | None, typer.Option(metavar="CHECK", help=f"Any of {', '.join(QUESTIONS)}.")] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Test the answer by experiment. It asks: which repository, a revert, which variables, a pin, TPU only."""
    with reporting_errors(as_json):
        from . import bisecting

        raise typer.Exit(bisecting.explain(config, out, only or [], as_json))


@app.command()
def report(
    config: ConfigPath,
    out: Out = None,
    post: Annotated[bool, typer.Option("--post", help="Also post it on the config's issue.")] = False,
    issue: Issue = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Write the reports again, or post them. Builds and runs nothing."""
    from . import bisecting

    with reporting_errors(as_json):
        bisecting.report(config, out, as_json, bisecting.Posting(post or dry_run or bool(issue), issue, dry_run))


@app.command()
def watch(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="One or several.")],
    once: Annotated[bool, typer.Option("--once", help="One tick, for a scheduler.")] = False,
    every: Annotated[str, typer.Option(metavar="TIME", help="From one tick to the next.")] = "24h",
    time_limit: Annotated[str | None, typer.Option(metavar="TIME", help="For a tick. The next continues.")] = None,
    out: Out = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Test the newest pair, and bisect a new failure. It keeps one issue for each."""
    with reporting_errors(as_json):
        from ..config.values import parse_duration
        from . import watching

        period = parse_option("--every", parse_duration, every)
        limit = parse_option("--time-limit", parse_duration, time_limit) if time_limit else None
        raise typer.Exit(
            watching.watch(configs, out, watching.Schedule(None if once else period, limit), dry_run, as_json)
        )


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path("bisect-xla-demo"),
    image: Annotated[str | None, typer.Option(help="Run in Docker, in this image. It needs Python and c++.")] = None,
    as_json: AsJson = False,
) -> None:
    """Bisect a planted segfault in two small repositories."""
    with reporting_errors(as_json):
        from ..demo import write_demo
        from .bisecting import Posting, bisect

        config, planted = write_demo(folder, image)
        print(f"Wrote {config}. The segfault is planted in tinyxla {planted[:10]}.", file=sys.stderr)
        raise typer.Exit(bisect(config, None, fresh=True, as_json=as_json, posting=Posting()))


app.add_typer(steering.app)
app.add_typer(utilities.app)
