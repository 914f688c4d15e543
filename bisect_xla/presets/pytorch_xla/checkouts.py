"""Reads what the build of one commit requires. Its files are only read, and never run."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement

from ...history import Trees
from ...model.pair import Repo
from ...packages import build_requirements

_DESCRIBE_THE_BUILD = ("setup.py", "build_util.py", "pyproject.toml", "CMakeLists.txt", "WORKSPACE", ".bazelversion")
_FBGEMM, _NUMPY_BRIDGE = "third_party/fbgemm", "torch/csrc/utils/tensor_numpy.cpp"
_UPSTREAM_NEEDS: dict[Repo, set[str]] = {
    "pytorch": {"git", "cmake", "c++", "Python.h", "numpy", "fbgemm"},
    "xla": {"git", "bazel", "c++"},
}


@dataclass(frozen=True)
class Checkout:
    repo: Repo
    time: float
    needs: Collection[str]  # a fork or a stand-in may have only some of upstream's
    requirements: Sequence[Requirement] = ()  # of its [build-system]
    backend: Requirement | None = None  # the requirement that builds it, unless setup.py does
    has_bazel_workspace: bool = False
    bazel_version: str | None = None
    pythons: Sequence[str] = ()  # the versions that Bazel, which brings its own Python, has a lock file for

    @classmethod
    def assumed(cls, repo: Repo, time: float) -> Checkout:
        """Returns upstream's usual requirements, for a commit whose files are not available locally."""
        return cls(repo, time, _UPSTREAM_NEEDS[repo])


def read_checkout(trees: Trees, sha: str) -> Checkout:
    [contents] = trees.versions([sha], _DESCRIBE_THE_BUILD)
    files = {name: contents.get(name, b"").decode(errors="replace") for name in _DESCRIBE_THE_BUILD}
    paths = trees.listing(sha, [_FBGEMM, _NUMPY_BRIDGE])
    setup = re.sub(r"(?m)^\s*#.*", "", files["setup.py"] + files["build_util.py"])
    is_scikit_build = "scikit_build_core" in files["pyproject.toml"]  # as scripts/pytorch.sh tells
    runs_cmake = "CMakeLists.txt" in contents and (is_scikit_build or "cmake" in setup.lower())

    def calls(program: str) -> bool:
        return bool(re.search(rf"""["']{re.escape(program)}["' ]""", setup))

    needs = {
        "git": calls("git"),
        "bazel": calls("bazel"),
        "cmake": runs_cmake or calls("cmake"),
        "c++": runs_cmake or calls("c++"),
        "Python.h": runs_cmake and _NUMPY_BRIDGE in paths,
        "numpy": _NUMPY_BRIDGE in paths or "import numpy" in setup,
        "fbgemm": any(path.startswith(_FBGEMM) for path in paths),
    }
    requirements = build_requirements(contents)
    return Checkout(
        trees.mirror.repo,
        trees.mirror.time(sha),
        {name for name, is_needed in needs.items() if is_needed},
        requirements,
        next((r for r in requirements if is_scikit_build and re.match("scikit.build.core", r.name)), None),
        "WORKSPACE" in contents or needs["bazel"],
        files[".bazelversion"].strip() or None,
        re.findall(r'(?m)^\s*"(3\.\d+)": "//:requirements_lock', files["WORKSPACE"]),
    )
