"""Lists what upstream has changed over the years. Each row of a table holds from its date on."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timezone
from typing import TypeVar

from packaging.version import Version

_Value = TypeVar("_Value")

# Before this, xla's extension was only partly built by Bazel.
OLDEST_BUILDABLE = "2023-04-25"

_IMAGES = "us-central1-docker.pkg.dev/tpu-pytorch-releases/docker/development"
# Nightlies for Python 3.10 exist from mid-2023 to the end, so the older image serves any range that starts earlier.
IMAGE = {"2000-01-01": f"{_IMAGES}:3.10_tpuvm", "2025-07-01": f"{_IMAGES}:3.12_tpuvm"}

# The version of GCC that upstream built with.
GCC = {"2000-01-01": "10", "2025-09-10": "11"}

# pytorch's commits before these days do not compile with those tools.
PYTORCH_TAKES_NUMPY_2 = "2024-03-14"
FBGEMM_TAKES_GCC_12 = "2025-04-08"

# The C++ ABI follows the nightlies. At first neither variable was set, and pytorch took the compiler's default.
ABI: dict[str, Mapping[str, str]] = {
    "2000-01-01": {},
    "2023-09-26": {"_GLIBCXX_USE_CXX11_ABI": "0", "CXX_ABI": "0"},
    "2025-03-17": {"_GLIBCXX_USE_CXX11_ABI": "1", "CXX_ABI": "1"},
}

# Each release's branch left xla's master on these days.
_FORKED = {
    "2023-02-13": "2.0",
    "2023-08-28": "2.1",
    "2023-12-05": "2.2",
    "2024-03-12": "2.3",
    "2024-06-10": "2.4",
    "2024-09-09": "2.5",
    "2024-12-11": "2.6",
    "2025-03-12": "2.7",
    "2025-06-29": "2.8",
    "2025-10-07": "2.9",
}


def start_of(day: str) -> float:
    return datetime.fromisoformat(day).replace(tzinfo=timezone.utc).timestamp()


def at(table: Mapping[str, _Value], moment: float) -> _Value:
    rows = list(table.items())
    return next((value for day, value in reversed(rows) if start_of(day) <= moment), rows[0][1])


def fork_time(release: str) -> float:
    """Returns when the release's branch was cut. A release beyond the table gets the nearest one's date."""
    days = [day for day, series in _FORKED.items() if Version(series) <= Version(release)]
    return start_of(days[-1] if days else min(_FORKED))
