"""Writes a Result as JSON, Markdown and HTML."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path

from ..model.errors import UsageError
from ..model.result import Result
from ..storage import write_whole
from .json_report import SCHEMA, as_json
from .templating import as_html, as_markdown


def check_report_format(folder: Path) -> None:
    """Raises UsageError if a newer release wrote the folder's report, which must not be replaced by a poorer one."""
    path, version = folder / "report.json", SCHEMA
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        version = int(json.loads(path.read_bytes())["schema"])
    if version > SCHEMA:
        raise UsageError(f"{path} has format {version}, from a newer bisect-xla. Upgrade, or pass another --out.")


def write_reports(result: Result, folder: Path) -> None:
    check_report_format(folder)
    write_whole(folder / "report.json", json.dumps(as_json(result), indent=2) + "\n")
    write_whole(folder / "report.md", as_markdown(result))
    write_whole(folder / "report.html", as_html(result))
