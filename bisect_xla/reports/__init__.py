"""A Result in, files for people and programs out."""

from __future__ import annotations

import json
from pathlib import Path

from ..model.result import Result
from ..storage import write_whole
from .json_report import as_json
from .markdown import as_markdown
from .page import as_html

__all__ = ["as_html", "as_json", "as_markdown", "write_reports"]


def write_reports(result: Result, folder: Path) -> None:
    write_whole(folder / "report.json", json.dumps(as_json(result), indent=2) + "\n")
    write_whole(folder / "report.md", as_markdown(result))
    write_whole(folder / "report.html", as_html(result))
