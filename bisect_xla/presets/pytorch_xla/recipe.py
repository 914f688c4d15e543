"""Defines the built-in recipe: how upstream builds its nightlies, and which of its paths need a compiler."""

from __future__ import annotations

import json
import shutil
from importlib import resources
from pathlib import Path

from ...builds import cores_and_memory
from ...config import Repository
from ...history import PathClasses
from ...model.pair import Repo
from . import eras

NESTED_AT = "xla"  # Bazel takes the folder above xla's checkout for pytorch's

_SCRIPTS: dict[Repo, list[str]] = {"pytorch": ["toolchain", "pytorch"], "xla": ["toolchain", "bazel", "xla"]}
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
    "xla": ["/torch_xla/**/*.py", "!/torch_xla/csrc/**", "!/torch_xla/version.py", "/torchax/torchax/**/*.py"],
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
        # The wheel took only torchax's package, and not its own packaging.
        *("/torchax/test/", "/torchax/test_dist/", "/torchax/examples/", "/torchax/docs/", "/torchax/LICENSE"),
        *("/torchax/pyproject.toml", "/torchax/*.txt", "/torchax/*.sh"),
        # Two scripts generated code until the build moved to Bazel.
        *("/scripts/**", "!/scripts/gen_lazy_tensor.py", "!/scripts/generate_code.sh"),
        *("/.gitignore", "/.vscode/", "/.clang-format", "/.clangd", "/.style.yapf", ".DS_Store"),
        "/configuration.yaml",  # which documents the environment variables
    ],
}

# Upstream's nightlies get 32 cores and 500 GB. Below these, a cold build takes many hours or does not finish.
_FEWEST_CORES, _LEAST_MEMORY, _LEAST_DISK = 16, 32e9, 100e9


class UpstreamPaths(PathClasses):
    """Maps xla's paths into its wheel, which for a while also held torchax, from one folder further down."""

    def installed(self, path: str) -> str:
        return path.removeprefix("torchax/") if path.startswith("torchax/torchax/") else super().installed(path)


def script(*names: str) -> str:
    return "\n".join((resources.files(__package__) / "scripts" / f"{name}.sh").read_text() for name in names)


def built_in(repo: Repo, settings: Repository, moment: float) -> Repository:
    """Returns the user's settings on top of upstream's, as of `moment`."""
    recipe = Repository.model_construct(
        build=script(*_SCRIPTS[repo]),
        build_env=_ENV[repo],
        python_paths=_PYTHON_PATHS[repo],
        inert_paths=_INERT_PATHS[repo],
    )
    return _on_top(settings, recipe, moment)


def first_released(repo: Repo, settings: Repository, moment: float) -> Repository:
    """Returns what `built_in` gave in version 0.1.0. That recipe is never run.

    Its digest is part of the key of stored trials, which a fix to the recipe must not lose. So never edit that file.
    """
    recipes = json.loads((resources.files(__package__) / "first_recipe.json").read_text())
    return _on_top(settings, Repository.model_construct(**recipes[repo]), moment)


def _on_top(settings: Repository, recipe: Repository, moment: float) -> Repository:
    era = {"GCC_VERSION": eras.at(eras.GCC, moment), **eras.at(eras.ABI, moment)}
    merged = {
        "build": recipe.build,
        "build_env": {**recipe.build_env, **era, **settings.build_env},
        "python_paths": [*recipe.python_paths, *settings.python_paths],
        "inert_paths": [*recipe.inert_paths, *settings.inert_paths],
    }
    return settings.model_copy(update=merged)


def shortcomings(cache: Path) -> list[str]:
    """Returns each way in which this machine is too small for a build."""
    (cores, memory), disk = cores_and_memory(), shutil.disk_usage(cache).free
    measures = [
        (cores, _FEWEST_CORES, f"{cores} cores, of {_FEWEST_CORES} advised"),
        (memory, _LEAST_MEMORY, f"{memory / 1e9:.0f} GB of memory, of {_LEAST_MEMORY / 1e9:.0f} advised"),
        (disk, _LEAST_DISK, f"{disk / 1e9:.0f} GB of free disk, of {_LEAST_DISK / 1e9:.0f} advised"),
    ]
    return [text for has, needs, text in measures if has < needs]
