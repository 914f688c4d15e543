"""Runs the `explain` command."""

from __future__ import annotations

import sys
from pathlib import Path

from .. import api
from ..watch import or_latest_job
from .exits import EXIT_CODES
from .frame import watched_request
from .run import report_stop, show_result


def explain_answer(path: Path, out: Path | None, only: list[str], as_json: bool) -> int:
    words = {word.strip().lower().replace("-", "_") for given in only for word in given.split(",")}
    with watched_request(path, out) as request:
        request = or_latest_job(request)
        result = api.explain(request.config, request.out, only=words, progress=request.progress)
    show_result(request, result, as_json)
    if result.checks_were_stopped:
        return report_stop()
    if not result.checks:
        why = "no check applies" if result.is_reproduced else "no true pair has shown the failure"
        print(f"Nothing to explain: {why}.", file=sys.stderr)
    return 0 if result.is_reproduced else EXIT_CODES["not_reproduced"]
