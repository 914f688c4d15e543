"""Checks and leases the device that a job's commands use."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..engines import lease, tpu
from ..model.errors import InfrastructureError
from ..model.progress import Progress
from ..model.trial import Stage


class Device:
    def __init__(self, kind: str, progress: Progress) -> None:
        self._kind, self._progress = kind, progress
        self._chips = tpu.find_chips()

    def check(self) -> None:
        """Raises InfrastructureError if the TPU is unusable. Call it before any build, which would be wasted."""
        if self._kind == "tpu":
            self._chips = tpu.find_chips()
            if problem := self._chips.problem:
                raise InfrastructureError(f"The config asks for a TPU, but {problem}.")

    def env(self, stage: Stage) -> dict[str, str]:
        return tpu.device_env(self._kind_for(stage), self._chips)

    @contextlib.contextmanager
    def leased(self, stage: Stage) -> Iterator[Sequence[Path]]:
        """Yields the device nodes that the stage may open, and keeps others from them meanwhile."""
        if self._kind_for(stage) != "tpu":
            yield ()
            return
        with lease(tpu.lease_file(), self._chips.nodes, self._progress):
            yield self._chips.nodes

    def _kind_for(self, stage: Stage) -> str:
        """Returns the stage's device. A set-up may take long, so it runs on CPU and leaves the chips to others."""
        return "cpu" if (self._kind, stage) == ("tpu", "setup") else self._kind
