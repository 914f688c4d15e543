"""Turns a run into evidence. No I/O."""

from .crash import CrashOracle
from .judge import judge
from .oracle import Oracle
from .target import Target
