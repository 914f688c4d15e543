"""Defines one line of the preflight or of `doctor`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

State = Literal["ok", "warning", "problem"]  # only what is sure to fail is a problem


@dataclass(frozen=True)
class Diagnostic:
    name: str
    state: State
    found: str
    fix: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "state": self.state, "found": self.found, "mend": self.fix}
