"""The built-in recipe: how upstream builds its nightlies, and which of its paths need a compiler."""

from __future__ import annotations

import os
import shutil
from importlib import resources
from pathlib import Path

from ..config import Repository
from ..model.pair import Repo
from . import eras

NESTED_AT = "xla"  # Bazel takes the folder above xla's checkout for pytorch's

_ENV: dict[Repo, dict[str, str]] = {
    "pytorch": {"USE_CUDA": "0", "BUILD_TEST": "0"},
    "xla": {
        "TPUVM_MODE": "1",  # such a build serves CPU PJRT too
        "BUNDLE_LIBTPU": "0",
        "BUILD_CPP_TESTS": "0",
        # Either would turn on upstream's private cache, which needs Google's credentials.
        "BAZEL_REMOTE_CACHE": "0",
        "GCLOUD_SERVICE_KEY_FILE": "",
    },
}

# Both version.py files are generated.
_PYTHON_PATHS: dict[Repo, list[str]] = {
    "pytorch": [
        "/torch/**/*.py",
        "/functorch/**/*.py",
        *("!/torch/csrc/**", "!/torch/lib/**", "!/torch/headeronly/**", "!/functorch/csrc/**"),
        *("!/functorch/benchmarks/**", "!/functorch/docs/**", "!/functorch/examples/**", "!/functorch/notebooks/**"),
        "!/torch/version.py",
        # The build copies or runs these.
        *("!/torch/_utils_internal.py", "!/torch/utils/data/datapipes/gen_pyi.py"),
    ],
    "xla": ["/torch_xla/**/*.py", "!/torch_xla/csrc/**", "!/torch_xla/version.py"],
}
_INERT_IN_BOTH = ["/docs/", "/test/", "/benchmarks/", "/.github/", "/.circleci/", "/.devcontainer/", "*.md"]
_INERT_PATHS: dict[Repo, list[str]] = {
    "pytorch": [
        *_INERT_IN_BOTH,
        *("/.ci/", "/android/", "/ios/", "/CODEOWNERS", "/.lintrunner.toml", "/torch/version.py"),
        *("/functorch/benchmarks/", "/functorch/docs/", "/functorch/examples/", "/functorch/notebooks/"),
    ],
    "xla": [
        *_INERT_IN_BOTH,
        *("/examples/", "/contrib/", "/experimental/", "/plugins/", "/CODEOWNERS", "/torch_xla/version.py"),
        # These shape upstream's nightlies, but not a build by this recipe.
        *("/infra/", "/docker/", "/.kokoro/", "/.torch_commit", ".torch_pin"),
        *("/torchax/test/", "/torchax/examples/", "/torchax/docs/"),
    ],
}

# Upstream's nightlies get 32 cores and 500 GB. Below these, a cold build takes many hours or does not finish.
_FEWEST_CORES, _LEAST_MEMORY, _LEAST_DISK = 16, 32e9, 100e9
_MEMORY_FOR_A_JOB = 2e9


def built_in(repo: Repo, settings: Repository, moment: float) -> Repository:
    """The user's settings on top of upstream's, as of `moment`."""
    scripts = resources.files(__package__) / "scripts"
    era = {"GCC_VERSION": eras.at(eras.GCC, moment), **eras.at(eras.ABI, moment)}
    recipe = {
        "build": "\n".join((scripts / f"{name}.sh").read_text() for name in ("toolchain", repo)),
        "build_env": {**_ENV[repo], **era, **settings.build_env},
        "python_paths": [*_PYTHON_PATHS[repo], *settings.python_paths],
        "inert_paths": [*_INERT_PATHS[repo], *settings.inert_paths],
    }
    return settings.model_copy(update=recipe)


def parallelism(sharers: float = 1) -> dict[str, str]:
    """One build's share of the cores, and no more compilers than fit in memory. It does not change what is built."""
    cores, memory = _machine()
    names = ["MAX_JOBS", "BAZEL_JOBS"]
    if sharers > 1:
        names += ["CMAKE_BUILD_PARALLEL_LEVEL", "OMP_NUM_THREADS"]  # `nproc` answers with the last
    return dict.fromkeys(names, str(max(1, int(min(cores, memory / _MEMORY_FOR_A_JOB) / sharers))))


def shortcomings(cache: Path) -> list[str]:
    """In which ways this machine is too small for a build."""
    (cores, memory), disk = _machine(), shutil.disk_usage(cache).free
    measures = [
        (cores, _FEWEST_CORES, f"{cores} cores, of {_FEWEST_CORES} advised"),
        (memory, _LEAST_MEMORY, f"{memory / 1e9:.0f} GB of memory, of {_LEAST_MEMORY / 1e9:.0f} advised"),
        (disk, _LEAST_DISK, f"{disk / 1e9:.0f} GB of free disk, of {_LEAST_DISK / 1e9:.0f} advised"),
    ]
    return [text for has, needs, text in measures if has < needs]


def _machine() -> tuple[int, int]:
    return len(os.sched_getaffinity(0)), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
