"""Reads a config from YAML or from options, and validates it."""

from .ends import End
from .listings import Listing
from .load import load_config, named_out
from .metrics import Metric, Output
from .repositories import COMPONENTS, Repositories, Repository
from .schema import Config, usual_out
from .sections import (
    Cluster,
    Expect,
    GitHub,
    Mount,
    Patch,
    Reproducer,
    Runtime,
    Search,
    Source,
)
from .settings import Inferred

__all__ = [
    "COMPONENTS",
    "Cluster",
    "Config",
    "End",
    "Expect",
    "GitHub",
    "Inferred",
    "Listing",
    "Metric",
    "Mount",
    "Output",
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
