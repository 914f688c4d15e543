"""Sets up the process around a command, and stops it on a signal."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
import threading

from .exits import EXIT_CODES, STOPPED


def main() -> None:
    stops = _stop_on_signals()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the search's matrices are small, and threads are slow to start
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # or importing GitPython would fail without git
    gc.set_threshold(100_000)  # imports and long timelines make many objects, and hardly any garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # commit subjects and logs may not fit the locale
    try:
        from .app import app

        app(prog_name="bisect-xla")
    except SystemExit as leaving:
        if isinstance(leaving.code, int) and (stops or leaving.code == EXIT_CODES["infrastructure"]):
            _leave_now(leaving.code)
        raise
    except BaseException:
        if not stops:  # a library that is interrupted may raise anything, such as an ImportError
            raise
        print(f"error: {STOPPED}", file=sys.stderr)
        _leave_now(EXIT_CODES["interrupted"])


def _stop_on_signals() -> list[int]:
    """Makes SIGINT, SIGTERM and SIGHUP act like Ctrl-C. Returns a list that collects the signals received."""
    stops: list[int] = []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        raise KeyboardInterrupt

    def stop_again(lost: sys.UnraisableHookArgs) -> None:
        """Sends the signal again if Python dropped its exception in a finaliser, since the job would go on."""
        if stops and lost.exc_type is KeyboardInterrupt:
            again = threading.Timer(0.05, os.kill, [os.getpid(), stops[-1]])
            again.daemon = True
            again.start()
        else:
            sys.__unraisablehook__(lost)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(number, stop)
    sys.unraisablehook = stop_again
    return stops


def _leave_now(exit_code: int) -> None:
    """Exits at once. Python would wait for threads that are blocked on a server, and change the code if flush fails."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(exit_code)
