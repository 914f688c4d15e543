"""Makes checkouts of one commit, which borrow their objects from a mirror."""

from __future__ import annotations

import shutil
from pathlib import Path

import git

from ..storage import remove_tree
from .git_command import failing_with, run_git
from .mirror import Mirror


def check_out(mirror: Mirror, sha: str, folder: Path, submodules: bool = True, kept: Path | None = None) -> None:
    """Fills the empty `folder`. Submodules are reused from `kept`, if it is given, so they are cloned only once."""
    mirror.require(sha)
    with failing_with(f"Cannot check out {mirror.repo} {sha[:10]}"):
        fetch_files(mirror, sha)
        run_git(folder, "init")
        (folder / ".git/objects/info/alternates").write_text(f"{mirror.path / 'objects'}\n")
        if (mirror.path / "shallow").exists():
            shutil.copy(mirror.path / "shallow", folder / ".git")
        if tags := mirror.packed_tags:
            (folder / ".git/packed-refs").write_text(f"{tags}\n")  # `git describe` needs the tags.
        run_git(folder, "checkout", "--detach", sha)
        if submodules and (folder / ".gitmodules").exists():
            _add_submodules(mirror, folder, kept)


def fetch_files(mirror: Mirror, *shas: str) -> None:
    """Fetches the files of these commits that the mirror lacks. Raises git.GitCommandError."""
    if mirror.remote.is_blobless:
        objects = run_git(mirror.path, "rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", *shas)
        if missing := [line[1:] for line in objects.splitlines() if line.startswith("?")]:
            mirror.fetch_blobs(missing)


def keep_submodules(folder: Path, kept: Path) -> None:
    """Moves the submodules' repositories out of a checkout that is about to be deleted."""
    if (folder / ".git/modules").is_dir() and not kept.exists():
        (folder / ".git/modules").rename(kept)


def _add_submodules(mirror: Mirror, folder: Path, kept: Path | None) -> None:
    run_git(folder, "config", "remote.origin.url", str(mirror.remote))  # Relative submodule URLs start here.
    allow = ["-c", "protocol.file.allow=always"] if mirror.remote.url.startswith(("/", "file://")) else []
    update = [*allow, "submodule", "update", "--init", "--recursive", "--force", "--jobs=8"]
    if kept and kept.exists():
        kept.rename(folder / ".git/modules")
        try:
            run_git(folder, *update)
            return
        except git.GitCommandError:  # A submodule has moved to another URL, or a killed job left it locked.
            for path in run_git(folder, "ls-files", "--stage", "-z").split("\0"):
                if path.startswith("160000"):
                    remove_tree(folder / path.partition("\t")[2])
            remove_tree(folder / ".git/modules")
    run_git(folder, *update)
