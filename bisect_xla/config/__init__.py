"""YAML in, validated settings out."""

from .load import load_config
from .schema import Config, Expect, GitHub, Mount, Patch, Repository, Reproducer, Runtime, Search, Source
from .values import End

__all__ = [
    "Config",
    "End",
    "Expect",
    "GitHub",
    "Mount",
    "Patch",
    "Repository",
    "Reproducer",
    "Runtime",
    "Search",
    "Source",
    "load_config",
]
