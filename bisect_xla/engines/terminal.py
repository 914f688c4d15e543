"""Lends the user's terminal to a shell, and takes it back. The other end is guest/pseudoterminal.py."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_OUTPUT_MODES = 1  # their place in what tcgetattr returns


@contextlib.contextmanager
def lend_terminal(control: Path) -> Iterator[dict[str, Any] | None]:
    """Makes every key, even Ctrl-C, plain input. Yields the settings that mirror the terminal, if there is one."""
    sys.stdout.flush()
    sys.stderr.flush()
    outputs = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]
    if not (os.isatty(0) and outputs):
        yield None
        return
    modes, size = termios.tcgetattr(0), control / "size"
    with contextlib.ExitStack() as undo:

        def handle(number: int, handler: Callable[[int, object], object]) -> None:
            undo.callback(signal.signal, number, signal.signal(number, handler))

        for fatal in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(fatal) is signal.SIG_DFL:  # dying on the spot would leave the terminal raw
                handle(fatal, lambda number, _: sys.exit(128 + number))
        _publish_size(size)
        handle(signal.SIGWINCH, lambda *_: _publish_size(size))
        undo.callback(_set_modes, modes)
        tty.setraw(0, termios.TCSADRAIN)  # which keeps what was typed ahead
        if len(outputs) == 1:  # the other may come back to this screen through `tee`, with bare newlines
            raw = termios.tcgetattr(0)
            raw[_OUTPUT_MODES] = modes[_OUTPUT_MODES]
            _set_modes(raw)
        *flags, keys = modes
        plain_modes = [*flags, [key if isinstance(key, int) else ord(key) for key in keys]]
        yield {"modes": plain_modes, "outputs": outputs, "size": str(size)}


def _set_modes(modes: list[Any]) -> None:
    with contextlib.suppress(termios.error):  # its window was closed
        termios.tcsetattr(0, termios.TCSADRAIN, modes)


def _publish_size(file: Path) -> None:
    with contextlib.suppress(OSError):  # the shell keeps the size it has
        file.with_suffix(".new").write_bytes(fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))
        file.with_suffix(".new").replace(file)
