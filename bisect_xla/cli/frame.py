"""Defines the commands' common arguments and error handling."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, Protocol, TypeVar

import typer
from typer.core import TyperCommand

from ..model.errors import InfrastructureError, UsageError
from .exits import EXIT_CODES, STOPPED

if TYPE_CHECKING:
    from ..config import Config, End
    from ..driver import Request


ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="The job, in YAML.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="For reports and logs. Default: bisect-runs/NAME beside CONFIG.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on standard output.")]

_END_FORMS = "A release, a date, `latest`, or PYTORCH+XLA."
Good = Annotated[str | None, typer.Option(metavar="END", help=f"The end that passes. {_END_FORMS}")]
Bad = Annotated[str | None, typer.Option(metavar="END", help="The end that fails, in the same forms.")]
Issue = Annotated[
    str | None, typer.Option("--issue", metavar="ISSUE", help="Post here: a URL, OWNER/NAME#NUMBER, or a number.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print what would be posted, and send nothing.")]


class KeepsWordsAfterDashes(TyperCommand):
    """Puts the words after `--` in `context.meta["words"]`. The parser would mix them with the arguments before it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            at = args.index("--")
            args, ctx.meta["words"] = args[:at], args[at + 1 :]
        return super().parse_args(ctx, args)


class _Data(Protocol):
    def to_json(self) -> dict[str, Any]: ...


_Answer = TypeVar("_Answer", bound=_Data)
_Value = TypeVar("_Value")


def print_json(data: dict[str, Any]) -> None:
    # Indenting takes several times as long, so it is done only for a terminal.
    print(json.dumps(data, indent=2 if sys.stdout.isatty() else None))


@contextlib.contextmanager
def reporting_errors(as_json: bool) -> Iterator[None]:
    def leave(message: str, status: str) -> NoReturn:
        from ..redaction import Redactor

        message = Redactor().text(message)
        with contextlib.suppress(OSError):  # the output may go to the disk that is full
            print(f"error: {message}", file=sys.stderr)
            if as_json:
                print_json({"error": message})
        raise typer.Exit(EXIT_CODES[status]) from None

    try:
        yield
    except UsageError as error:
        leave(str(error), "usage")
    except InfrastructureError as error:
        leave(str(error), "infrastructure")
    except BrokenPipeError:
        raise
    except OSError as error:
        leave(f"This machine failed: {error}.", "infrastructure")
    except KeyboardInterrupt:
        leave(STOPPED, "interrupted")


def parse_ends(good: str | None, bad: str | None) -> dict[str, End]:
    from ..config import End

    given = {"good": good, "bad": bad}
    return {name: parse_option(f"--{name}", End.parse, text) for name, text in given.items() if text is not None}


def parse_option(name: str, parse: Callable[[str], _Value], text: str) -> _Value:
    try:
        return parse(text)
    except ValueError as error:
        raise UsageError(f"{name}: {error}.") from None


@contextlib.contextmanager
def watched_request(config: Config | Path, out: Path | None) -> Iterator[Request]:
    """Yields a request whose progress is shown until the block ends."""
    from ..api import load_config
    from ..driver import Request
    from .progress import show_progress

    config = load_config(config) if isinstance(config, Path) else config
    with show_progress() as progress:
        yield Request(config, out, progress)


def ask(
    path: Path, out: Path | None, as_json: bool, question: Callable[[Request], _Answer], show: Callable[[_Answer], None]
) -> _Answer:
    """Calls `question` with the job's request, and prints its answer as JSON or for a person."""
    with reporting_errors(as_json), watched_request(path, out) as request:
        answer = question(request)
    if as_json:
        print_json(answer.to_json())
    else:
        show(answer)
    return answer
