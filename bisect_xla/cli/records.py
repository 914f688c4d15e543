"""Formats pairs with their counts, for `status`, `try` and `scan`."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from ..commands import Record
from ..model.result import Side
from ..model.text import count, one_line
from ..model.trial import TROUBLE
from ..reports import wording
from .layout import Cell, Row
from .progress import SIGNS, UNSURE


def record_cells(record: Record) -> Sequence[Cell]:
    sign = SIGNS["target" if record.failures else "pass"] if record.runs else UNSURE if record.trials else ("·", "dim")
    remarks = [f"marked {record.mark}"] if record.mark else []
    remarks += ["off the timeline"] if record.position is None and not record.pair.release else []
    remarks += ["hybrid"] if record.is_hybrid else []
    seen = [record.failure.headline] if record.failure else []
    if trouble := record.trouble:
        more = count(len(record.trials) - record.runs, "more trial")
        seen.append(f"{more}, in which it {TROUBLE[trouble.outcome]}" if record.runs else wording.detail(trouble))
    verdict = record_tally(record) if record.runs else TROUBLE[trouble.outcome] if trouble else "not tested"
    return [Text(*sign), record.pair.label, verdict, Text(", ".join(remarks), "cyan"), one_line("; ".join(seen), 200)]


def stopped_rows(reason: str | None) -> list[Row]:
    return [("stopped", Text(one_line(reason, 1000), "yellow"))] if reason else []


def record_tally(record: Record) -> str:
    return wording.tally(Side(record.pair, record.runs, record.failures))
