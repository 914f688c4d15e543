"""Finds the libtpu that a pair needs, and lists where its nightlies are."""

from __future__ import annotations

from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...packages import declared_requirements
from .facts import PACKAGES

# Stable versions are on PyPI. Nightlies are only here.
LIBTPU_PAGES = [
    "https://storage.googleapis.com/libtpu-wheels/index.html",
    "https://storage.googleapis.com/libtpu-releases/index.html",
    "https://storage.googleapis.com/jax-releases/libtpu_releases.html",
    "https://us-python.pkg.dev/ml-oss-artifacts-published/jax/simple/libtpu/",  # from August 2025
]


def pinned_libtpu(tree: Path) -> str | None:
    """Returns the libtpu requirement, or None if the wheel names none or bundles it, as nightlies did until 2024-04."""
    if (tree / "torch_xla/lib/libtpu.so").exists():
        return None
    requirements = declared_requirements(tree, PACKAGES["xla"])
    declared: dict[str, Requirement] = {canonicalize_name(each.name): each for each in requirements}
    # For a while both were named, the older one only to replace it by an empty package.
    pin = declared.get("libtpu") or declared.get("libtpu-nightly")
    if pin is None:
        return None
    return f"{pin.name} @ {pin.url}" if pin.url else f"{pin.name}{pin.specifier}"
