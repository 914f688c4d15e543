"""Errors that are reported to the user as a message, without a traceback."""

from __future__ import annotations

from .pair import Pair


class UsageError(Exception):
    """The user has to change something. The message names the cause and the fix."""

    def __init__(self, message: str, *, key: str | None = None, is_located: bool = False) -> None:
        super().__init__(message)
        self.is_located = is_located  # the message already begins with the key's file and line
        self.key = key  # the dotted config key at fault, from which the file and line are found


class NoOtherPair(UsageError):
    """The histories hold this pair alone."""

    def __init__(self, message: str, pair: Pair) -> None:
        super().__init__(message, key="bad")
        self.pair = pair


class SamePair(UsageError):
    """Both ends have the same commits."""

    def __init__(self, pair: Pair) -> None:
        super().__init__(f"both ends are the same pair, {pair.label}. Move one of them.", key="bad")


class InfrastructureError(Exception):
    """The machine, engine or network failed. It says nothing about any pair."""
