"""Runs git on exactly the repository that is named."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

import git

from ..engines import owned
from ..model.errors import UsageError
from ..model.text import without_credentials

# Inside a git hook these name the user's own repository, and would send our writes there.
_REDIRECTING = ("DIR", "COMMON_DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "NAMESPACE", "SHALLOW_FILE")
_UNSET = [f"GIT_{name}" for name in _REDIRECTING]
_GIT = [
    "GIT_TERMINAL_PROMPT=0",  # a prompt would hang an unattended job
    "GIT_NO_LAZY_FETCH=1",  # a look into the user's partial clone would fetch into it
    *("git", "-c", "safe.bareRepository=all", "-c", "core.hooksPath=/dev/null", "-c", "core.autocrlf=false"),
    *("-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"),  # nothing goes on after the command
    *("-c", "fetch.unpackLimit=1"),  # a pack arrives whole, where loose objects could leave a commit without its files
]


def run_git(folder: Path | str, *arguments: str, env: dict[str, str] | None = None) -> str:
    """Raises git.GitCommandError."""
    output = git.Git(folder).execute(owned(*_GIT, *arguments, without=_UNSET), env=env, stdout_as_string=False)
    return output.decode(errors="replace")


def feed_git(folder: Path, *arguments: str, lines: Iterable[str] = ()) -> bytes:
    """For requests in bulk, which go to standard input. Raises git.GitCommandError."""
    request = "".join(f"{line}\n" for line in lines).encode()
    done = subprocess.run(owned(*_GIT, *arguments, without=_UNSET), cwd=folder, input=request, capture_output=True)
    if done.returncode:
        raise git.GitCommandError("git", done.returncode, done.stderr)
    return done.stdout


def require_git() -> None:
    if shutil.which("git") is None:
        raise UsageError("There is no `git` on the PATH. Install it.")


def complaint(error: git.GitCommandError) -> str:
    said = re.search(r"(?:fatal|error): (.*)", error.stderr)
    return without_credentials(said[1].removesuffix("'").strip() if said else error.stderr.strip())
