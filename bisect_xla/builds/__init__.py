"""A pair in, importable trees out; and what that would cost, beforehand."""

from .base import NeedsBuild, NotBuilt, Ready, Workshop
from .libraries import Libraries
from .nightlies import NightlyBuilds
from .over_wheels import OverWheels
from .patches import patch_name
from .preflight import Preflight
from .releases import ReleaseBuilds
from .source import SourceBuilds
from .supply import Builds
from .toolchain import Toolchain

__all__ = [
    "Builds",
    "Libraries",
    "NeedsBuild",
    "NightlyBuilds",
    "NotBuilt",
    "OverWheels",
    "Preflight",
    "Ready",
    "ReleaseBuilds",
    "SourceBuilds",
    "Toolchain",
    "Workshop",
    "patch_name",
]
