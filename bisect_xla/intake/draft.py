"""Defines a draft config, which records where each value came from."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..config import Inferred


@dataclass
class Draft:
    clues: dict[str, Inferred] = field(default_factory=dict)  # by dotted key
    log: str | None = None
    script: tuple[str, str] | None = None  # its name and text
    is_script_a_stand_in: bool = True  # the user has yet to write or fetch the real one
    todo: list[str] = field(default_factory=list)
