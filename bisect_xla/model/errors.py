"""Defines the errors that are reported to the user as a message, without a traceback."""

from __future__ import annotations

from .pair import Pair, Repo


class UsageError(Exception):
    """The user has to change something. The message names the cause and the fix."""

    def __init__(self, message: str, *, key: str | None = None, is_located: bool = False) -> None:
        super().__init__(message)
        self.is_located = is_located  # the message already begins with the key's file and line
        self.key = key  # the dotted config key at fault, from which the file and line are found


class UnusableEnd(UsageError):
    """The end at `side`, which is `good` or `bad`, names nothing that the job can use."""

    def __init__(self, message: str, side: str = "", repo: Repo | None = None) -> None:
        super().__init__(message, key=f"{side}.{repo}" if repo else side)
        self.side = side


class NoRange(UsageError):
    """There is nothing to search between the two ends."""


class NoOtherPair(NoRange):
    """The histories hold this pair alone."""

    def __init__(self, message: str, pair: Pair) -> None:
        super().__init__(message, key="bad")
        self.pair = pair


class SamePair(NoRange):
    """Both ends have the same commits."""

    def __init__(self, pair: Pair) -> None:
        super().__init__(f"both ends are the same pair, {pair.label}. Move one of them.", key="bad")


class InfrastructureError(Exception):
    """The machine, engine or network failed. It says nothing about any pair."""
