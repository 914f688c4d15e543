"""Keeps a command line's config in its output folder, without losing a config that is already there."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path

from ..config import Config, load_config
from ..config.document import Document, dotted
from ..config.settings import leaves
from ..config.text import read_text
from ..journal import is_in_use, own_paths
from ..model.errors import UsageError
from ..storage import digest, write_whole
from .one_line import LineJob

_HEADER = """\
# `bisect-xla run` wrote this file from its command line. The other commands take it as their CONFIG.
# Once it is edited, no command line replaces it. Checksum: {checksum}
"""


@contextlib.contextmanager
def saved(job: LineJob, note: Callable[[str], None]) -> Iterator[Config]:
    """Yields the config to run. If the block raises UsageError, the output folder gets back the config that it had."""
    path, text = job.config.path, _with_header(job.settings.as_yaml())
    previous = None if _is_missing(path) else read_text(path)
    if previous is not None and not _is_as_written(previous):
        yield _edited(job, note)
        return
    in_folder = (path, *own_paths(path.parent))
    new = [*filter(_is_missing, in_folder), *takewhile(_is_missing, path.parents)]
    holds_secret = job.config.redactor().text(job.config.text) != job.settings.as_yaml()
    was_private = previous is not None and not path.stat().st_mode & 0o077
    if text != previous:
        _write(path, text, is_private=holds_secret)
    note(f"The config is {path}. The other commands work on it")
    if holds_secret:
        note("The config holds what looks like a secret, so only you can read it. Leave it out if you share its folder")
    try:
        yield job.config
    except UsageError:
        if previous is None:
            _remove_unused(path.parent, new)
        elif text != previous:
            _write(path, previous, is_private=was_private)
        raise


def _with_header(body: str) -> str:
    return _HEADER.format(checksum=digest(body)[:12]) + body


def _is_as_written(text: str) -> bool:
    return text == _with_header(text.split("\n", _HEADER.count("\n"))[-1])


def _edited(job: LineJob, note: Callable[[str], None]) -> Config:
    """Returns the user's edited config, or raises UsageError if it does more than add to the command line."""
    path = job.config.path
    config = load_config(path)
    theirs, ours = (dict(leaves(Document(path, text).data)) for text in (None, job.settings.as_yaml()))
    if differing := [dotted(key) for key, value in ours.items() if theirs.get(key) != value]:
        raise UsageError(
            f"{path} was edited or written by hand, and differs from this line in {', '.join(differing)}. "
            f"Run it with `bisect-xla run {shlex.quote(str(path))}`, or pass another --out. "
            "If you delete it, this line writes a new one and keeps the trials."
        )
    added = ", ".join(dotted(key) for key in theirs if key not in ours)
    note(f"The config is {path}, with your edits{f', which also set {added}' if added else ''}")
    return config


def _write(path: Path, text: str, is_private: bool) -> None:
    usual = os.umask(0o077)
    try:
        os.umask(usual)
        path.parent.mkdir(parents=True, exist_ok=True)
        os.umask(0o077 if is_private else usual)
        write_whole(path, text)
    except OSError as error:
        raise UsageError(f"Cannot write to {path.parent}: {error.strerror}. Pass another --out.") from None
    finally:
        os.umask(usual)


def _is_missing(path: Path) -> bool:
    return not os.path.lexists(path)


def _remove_unused(out: Path, new: list[Path]) -> None:
    """Removes the new files, unless the job has logs, which may be hours of trials or what the error refers to."""
    if is_in_use(out) or (out / "logs" in new and any(out.glob("logs/*"))):
        return
    for path in new:
        with contextlib.suppress(OSError):
            path.rmdir() if path.is_dir() else path.unlink()
