"""Runs workers on this machine. Each is a process, so that it can be stopped, and can die, by itself."""

from __future__ import annotations

import contextlib
import socket
import subprocess
import sys
import time
from collections.abc import Collection
from dataclasses import replace
from multiprocessing import Pipe, connection
from pathlib import Path

from ..model.ending import Ending
from ..search import Capacity
from ..storage import Scratch, remove_tree
from .messages import JobSpec, Order, Report

_PROGRAM = "from bisect_xla.driver.worker import main; main()"
_SECONDS_TO_STOP = 15


class WorkerProcess:
    """A worker's process. It ends when its standard input closes, and so with whichever process made it."""

    def __init__(self, spec: JobSpec, scratch: Scratch) -> None:
        self.pairs: set[str] = set()  # the keys of the pairs that it has set up
        self._spec: JobSpec | None = spec
        self._folder = scratch.folder("worker")
        self.connection, theirs = Pipe()
        # It has to be this very copy of the tool, and nothing in the working folder may pass for a module.
        start = f"import sys; sys.path[:] = {[path for path in sys.path if path]!a}; {_PROGRAM}"
        with theirs, (self._folder / "errors").open("wb") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-c", start, str(theirs.fileno()), self._folder],
                stdin=subprocess.PIPE,
                stdout=errors,
                stderr=errors,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the driver
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, order: Order) -> None:
        self._sent = time.monotonic()
        self.pairs |= set() if order.task.key else {order.task.pair.key}
        with contextlib.suppress(OSError):  # `receive` will tell that it is dead
            self.connection.send((self._spec, order))
        self._spec = None

    def receive(self) -> Report:
        """Returns the worker's report with its logs, even if it has died."""
        try:
            report: Report = self.connection.recv()
        except (EOFError, OSError):
            said = (self._folder / "errors").read_text(errors="replace").strip().splitlines()[-1:]
            report = Report(lost=": ".join([f"it {Ending.from_status(self._process.wait())}", *said]))
        logs = sorted(self._folder.glob("logs/*.log"), key=_number)
        contents = {log.name: log.read_bytes() for log in logs}
        remove_tree(self._folder / "logs")
        return replace(report, host=socket.gethostname(), seconds=time.monotonic() - self._sent, logs=contents)

    def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self.connection.close()

    def join(self) -> None:
        try:
            self._process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()  # its commands notice, and end too
            self._process.wait()
        remove_tree(self._folder)


class LocalBackend:
    """Runs orders in local processes. A ticket is the worker itself."""

    def __init__(self, spec: JobSpec, scratch: Scratch) -> None:
        self._spec, self._scratch = spec, scratch
        self._idle: list[WorkerProcess] = []
        self._busy: list[WorkerProcess] = []

    @property
    def capacity(self) -> Capacity:
        search, on_tpu = self._spec.config.search, self._spec.config.reproducer.device == "tpu"
        runs = 1 if on_tpu else min(search.run_jobs or search.jobs, search.jobs)
        return Capacity(search.jobs, runs, runs)

    def submit(self, order: Order, host: str | None) -> object:
        self._idle = [worker for worker in self._idle if worker.is_alive]
        if not self._idle:
            self._idle.append(WorkerProcess(self._spec, self._scratch))
        # A run goes where its pair is set up, and a build, which may be cancelled, where the least would be lost.
        worker = min(self._idle, key=lambda idle: (order.task.pair.key not in idle.pairs, len(idle.pairs)))
        self._idle.remove(worker)
        self._busy.append(worker)
        worker.send(replace(order, sharers=self.capacity.jobs))
        return worker

    def wait(self, tickets: Collection[object]) -> dict[object, Report]:
        answering = connection.wait([worker.connection for worker in self._busy if worker in tickets])
        done = [worker for worker in self._busy if worker.connection in answering]
        self._busy = [worker for worker in self._busy if worker not in done]
        self._idle += done
        return {worker: worker.receive() for worker in done}

    def cancel(self, tickets: Collection[object]) -> None:
        _end([worker for worker in self._busy if worker in tickets])
        self._busy = [worker for worker in self._busy if worker not in tickets]

    def close(self) -> None:
        _end([*self._busy, *self._idle])
        self._busy, self._idle = [], []


def _end(workers: list[WorkerProcess]) -> None:
    for worker in workers:
        worker.stop()
    for worker in workers:
        worker.join()


def _number(log: Path) -> int:
    return int(log.name.split("-")[2])


def label_of(log_name: str) -> str:
    """Returns the label of a worker's log, without the prefix `aside-PID-NUMBER`."""
    return log_name.split("-", 3)[3].removesuffix(".log")
