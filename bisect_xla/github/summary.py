"""Writes the summary page of a workflow run in GitHub Actions."""

from __future__ import annotations

import os

from ..model.progress import Progress


def write_step_summary(markdown: str, progress: Progress) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8", errors="replace") as summary:
                summary.write(f"\n{markdown}\n" if summary.tell() else f"{markdown}\n")
        except OSError as error:
            progress.note(f"Cannot write the step summary to {path}: {error.strerror}")
