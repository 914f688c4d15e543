"""Prints the output of `scan`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.text import Text

from ..commands import Record, Scan
from ..model.text import count, one_line
from .layout import Cell, Page, Row
from .records import record_cells, stopped_rows


def print_scan(scan: Scan) -> None:
    page = Page()
    page.gap()
    page.columns(list(_scan_cells(scan.pairs)))
    page.gap()
    rows: list[Row] = []
    for change in scan.changes:
        span = f"between {change.older.label} and {change.newer.label}: {one_line(change.failure.headline, 200)}"
        rows.append(("appears" if change.appears else "disappears", "only among hybrids, " * change.is_hybrid + span))
    if not rows and (tested := [record for record in scan.pairs if record.runs and record.mark != "skipped"]):
        rows.append(("no change", f"{'Every' if tested[0].failures else 'No'} pair that was tested shows a failure."))
    page.rows([*rows, *(("note", caveat) for caveat in scan.caveats), *stopped_rows(scan.reason)])


def _scan_cells(pairs: Sequence[Record]) -> Iterator[Sequence[Cell]]:
    """Yields the table's rows. The untested pairs of a stopped scan, which may be thousands, share one row."""
    left = next((at for at, record in enumerate(pairs) if record.trials or record.mark), len(pairs))
    if left > 1:
        yield [Text("·", "dim"), pairs[0].pair.label, "not tested", "", f"and {count(left - 1, 'pair')} after it"]
    yield from map(record_cells, pairs[left if left > 1 else 0 :])
