"""Defines how a command ended."""

from __future__ import annotations

from dataclasses import dataclass
from signal import Signals


def signal_name(number: int) -> str | None:
    try:
        return Signals(number).name
    except ValueError:
        return None


@dataclass(frozen=True)
class Ending:
    """The ending that the operating system reported. A deliberate `exit 139` has an exit code and no signal."""

    exit_code: int | None = None
    signal: str | None = None
    timed_out: bool = False
    out_of_memory: bool = False
    disk_was_full: bool = False  # at some moment, so neither its ending nor its files can be trusted

    @classmethod
    def from_status(cls, status: int) -> Ending:
        """Parses a bare exit status, in which shells write a signal as 128+n and Python writes it as -n."""
        name = signal_name(-status if status < 0 else status - 128)
        return cls(signal=name) if name else cls(exit_code=status)

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not (self.timed_out or self.disk_was_full)

    def __str__(self) -> str:
        if self.disk_was_full:
            return "met a full disk"
        if self.timed_out:
            return "timed out"
        if self.out_of_memory:
            return "ran out of memory"
        return f"died of {self.signal}" if self.signal else f"exited with {self.exit_code}"
