"""YAML in, validated settings out."""

from .ends import End
from .load import load_config, named_out
from .schema import Config, usual_out
from .sections import (
    Cluster,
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
    "named_out",
    "usual_out",
]
