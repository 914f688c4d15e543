"""Makes a shell's terminal, which mirrors the user's as engines/terminal.py describes it.

It is made here and not by Docker, whose terminal would swallow Ctrl-P, start without a size, and take in an output
that the user has redirected.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import termios
from typing import Any

CHUNK = 1 << 16


class HungUp(Exception):
    """The user's terminal is gone."""


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # another program has left the user's stream non-blocking
            select.select([], [descriptor], [])


def take_control() -> None:
    """Makes the new process's input its controlling terminal, which is what Ctrl-C and job control act on."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_DFL)  # whoever started the tool may have had them ignored


class Pseudoterminal:
    def __init__(self, users: dict[str, Any], streams: list[int]) -> None:
        self._outside, inside = os.openpty()
        os.set_blocking(self._outside, False)  # a long paste must not hold up the output that makes room for it
        termios.tcsetattr(inside, termios.TCSANOW, users["modes"])
        self._keyboard, self._screen = streams[0], streams[users["outputs"][0]]
        self._typed = b""
        self._size_file, self._size = users["size"], b""
        self._follow_size()
        self.streams = [inside, *(inside if number in users["outputs"] else streams[number] for number in (1, 2))]

    def relay(self, wait: float) -> None:
        """Relays what is typed or printed within `wait` seconds."""
        if self._typed:
            readable, writable, _ = select.select([self._outside], [self._outside], [], wait)
        else:
            readable, writable, _ = select.select([self._outside, self._keyboard], [], [], wait)
        self._follow_size()
        if self._outside in readable:
            self._show()
        with contextlib.suppress(BlockingIOError):
            if writable:
                self._typed = self._typed[os.write(self._outside, self._typed) :]
            elif self._keyboard in readable:
                self._typed = self._read_keys()

    def drain(self) -> None:
        while self._show():
            pass

    def _read_keys(self) -> bytes:
        try:
            keys = os.read(self._keyboard, CHUNK)
        except BlockingIOError:
            raise
        except OSError:
            raise HungUp from None
        if not keys:  # Ctrl-D is a key like any other in raw mode
            raise HungUp
        return keys

    def _show(self) -> bool:
        try:
            write_all(self._screen, os.read(self._outside, CHUNK))
        except BlockingIOError:
            return False
        except OSError:
            raise HungUp from None
        return True

    def _follow_size(self) -> None:
        with contextlib.suppress(FileNotFoundError), open(self._size_file, "rb") as file:
            size = file.read()
            if size != self._size:
                self._size = size
                fcntl.ioctl(self._outside, termios.TIOCSWINSZ, size)
