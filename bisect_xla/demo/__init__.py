"""Writes a framework and a plug-in that build in a second, with a history as messy as a real one."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from ..history import require_git, run_git
from ..model.errors import UsageError
from ..storage import remove_tree
from .history import CHANGES, PLANTED

_FILES = Path(__file__).with_name("files")
_MARKER = ".bisect-xla-demo"
_FIRST_COMMIT = 1_745_136_000  # 2025-04-20. Fixed dates give the same commits everywhere.
_REPOSITORIES = ("tinytorch", "tinyxla")


def write_demo(folder: Path, image: str | None) -> tuple[Path, str]:
    """Returns the config, and the commit in which the segfault is planted."""
    if image is None and shutil.which("c++") is None:
        raise UsageError("The demo compiles C++, and there is no `c++` on the PATH. Install g++, or pass --image.")
    require_git()
    _claim(folder)
    shutil.copytree(_FILES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    runtime = {"engine": "docker", "image": image} if image else {"engine": "local"}
    with (folder / "config.yaml").open("a") as config:
        config.write(f"\nruntime: {json.dumps(runtime)}\n")

    for name in _REPOSITORIES:
        run_git(folder / name, "init")
        run_git(folder / name, "update-ref", "refs/tags/last-week", _commit(folder / name, "Release 1.0", hour=0))
    commits = {}
    for hour, change in enumerate(CHANGES, 1):
        change.apply(folder / change.repo)
        commits[change] = _commit(folder / change.repo, change.subject, hour)
    return folder / "config.yaml", commits[PLANTED]


def _claim(folder: Path) -> None:
    """Prepares the folder, and raises UsageError if files of the user's could be lost."""
    taken = [entry.name for entry in _FILES.iterdir() if (folder / entry.name).exists()]
    if taken and not (folder / _MARKER).exists():
        raise UsageError(f"{folder} already has a {taken[0]}. Name a new folder for the demo.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).touch()
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
    for name in _REPOSITORIES:
        remove_tree(folder / name)


def _commit(repo: Path, subject: str, hour: int) -> str:
    stamp = {"NAME": "bisect-xla demo", "EMAIL": "demo@example.invalid", "DATE": f"{_FIRST_COMMIT + 3600 * hour} +0000"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in stamp.items()}
    run_git(repo, "add", "--all", "--force")
    run_git(repo, "commit", "--no-gpg-sign", "--message", subject, env=env)
    return run_git(repo, "rev-parse", "HEAD")
