"""YAML in, validated settings out."""

from .load import load_config
from .schema import (
    Cluster,
    Config,
    Expect,
    GitHub,
    Mount,
    Patch,
    Repositories,
    Repository,
    Reproducer,
    Runtime,
    Search,
    Source,
)
from .values import End

__all__ = [
    "Cluster",
    "Config",
    "End",
    "Expect",
    "GitHub",
    "Mount",
    "Patch",
    "Repositories",
    "Repository",
    "Reproducer",
    "Runtime",
    "Search",
    "Source",
    "load_config",
]
