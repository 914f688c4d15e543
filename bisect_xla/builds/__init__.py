"""Turns a pair into importable trees, and predicts what that will cost."""

from .base import BuildContext, NeedsBuild, NotBuilt, Ready
from .builds import Builds
from .machine import cores_and_memory, parallelism
from .patches import patch_name
from .recipe import Recipe, Site
from .source import SourceBuilds

__all__ = [
    "BuildContext",
    "Builds",
    "NeedsBuild",
    "NotBuilt",
    "Ready",
    "Recipe",
    "Site",
    "SourceBuilds",
    "cores_and_memory",
    "parallelism",
    "patch_name",
]
