"""What `doctor` and `cache` print."""

from __future__ import annotations

import time
from collections import defaultdict
from typing import Any

from rich.text import Text

from ..commands import Diagnosis
from ..model.stored import fields_of
from ..model.text import count, duration, one_line, size
from ..storage.pruning import CacheEntry, Inventory
from .layout import Cell, Page

_SIGNS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "problem": ("✗", "red")}
_KINDS = {
    "builds": "builds from source",
    "releases": "installed releases",
    "wheels": "unpacked nightlies",
    "requirements": "other packages",
    "uv": "their downloads",
    "downloads": "unfinished downloads",
    "compilers": "ccache and Bazel",
    "mirrors": "git mirrors",
    "glimpses": "commits of wheels",
    "capture": "crash handlers",
}


def print_diagnosis(diagnosis: Diagnosis, has_config: bool) -> None:
    page = Page()
    table: list[list[Cell]] = []
    for check in diagnosis.checks:
        table.append([Text(*_SIGNS[check.state]), check.name, one_line(check.found, 400)])
        if check.fix:
            table.append(["", "", Text(one_line(check.fix, 400), "cyan")])
    page.columns(table)
    if not has_config:
        page.gap()
        page.line("With a config, it also checks the image, the repositories and the wheels.", "dim")


def print_inventory(inventory: Inventory, folder: str, limit: int, dry_run: bool) -> None:
    page, kinds = Page(), defaultdict(list)
    for entry in inventory.entries:
        kinds[entry.kind].append(entry)
    if inventory.removed:
        page.line(f"{'Would remove' if dry_run else 'Removed'} {count(len(inventory.removed), 'entry')}, which leaves:")
    page.line(f"{size(inventory.size)} in {folder}, with a limit of {size(limit)}", "bold")
    if kinds:
        page.gap()
        heads = [Text(head, "dim") for head in ("", "entries", "size", "last used", "")]
        page.columns([heads, *(_kind_cells(kind, entries) for kind, entries in kinds.items())])
    if sum(entry.size for entry in inventory.entries) > 1.05 * inventory.size:
        page.gap()
        page.line("Entries share files, so their sizes add up to more than the total.", "dim")


def inventory_json(inventory: Inventory, folder: str, limit: int) -> dict[str, Any]:
    def listed(entries: list[CacheEntry]) -> list[dict[str, Any]]:
        return [
            {"path": str(entry.path), **fields_of(entry, "kind", "size", "last_used", "in_use")} for entry in entries
        ]

    totals = {"folder": folder, "size": inventory.size, "limit": limit}
    return {**totals, "entries": listed(inventory.entries), "removed": listed(inventory.removed)}


def _kind_cells(kind: str, entries: list[CacheEntry]) -> list[Cell]:
    idle, in_use = time.time() - entries[0].last_used, sum(entry.in_use for entry in entries)
    ago = count(int(idle // 86_400), "day") if idle >= 86_400 else duration(max(idle, 0))
    total = size(sum(entry.size for entry in entries))
    return [_KINDS.get(kind, kind), f"{len(entries):,}", total, f"{ago} ago", f"{in_use} in use" if in_use else ""]
