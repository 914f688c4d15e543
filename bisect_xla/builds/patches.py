"""Applies the patches that old commits need in order to build today."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import git

from ..config import Config, Patch
from ..history import BuildInputs, Mirror, complaint, fetch_changed, run_git
from ..model.errors import UsageError
from ..model.pair import Repo
from ..storage import digest
from .base import BuildContext

_LENIENTLY = ("--ignore-whitespace", "--recount")  # editors drop blanks at the end of a line or a file


def patch_name(repo: Repo, fix: str) -> str:
    return f"{repo} {fix[:10]}"


@dataclass(frozen=True)
class _Prepared:
    name: str
    file: Path
    identity: str
    since: set[str] | None  # the commits that contain `since`
    until: set[str]


class Patches:
    """The config's patches for one repository."""

    def __init__(self, config: Config, mirror: Mirror, inputs: BuildInputs, context: BuildContext) -> None:
        self._mirror, self._inputs, self._context = mirror, inputs, context
        own = [patch for patch in config.patches if patch.repo in (None, mirror.repo)]
        # Read now, so that an edit during the job cannot make a build differ from its key.
        self._wanted = [(patch, patch.file and self._freeze(patch.file)) for patch in own]
        self.identity = [(p.commit, p.since, p.until, file and digest(file.read_bytes())) for p, file in self._wanted]

    def keys(self, sha: str) -> list[str]:
        """Returns the keys of the commit's patches. Whether one applies depends on files that are in the key anyway."""
        return [patch.identity for patch in self._due(sha)]

    def apply(self, sha: str, checkout: Path) -> tuple[list[str], list[str]]:
        """Applies the commit's patches. Returns the names of those that applied, and why each other one did not."""
        applied, misfits = [], []
        for patch in self._due(sha):
            try:
                run_git(checkout, "apply", *_LENIENTLY, str(patch.file))
                applied.append(patch.name)
            except git.GitCommandError as error:
                misfits.append(f"{patch.name} does not apply to {self._mirror.repo} {sha[:8]} ({complaint(error)})")
                if patch.since or patch.until:
                    self._context.say_once(misfits[-1])
        return applied, misfits

    def _due(self, sha: str) -> list[_Prepared]:
        sha = self._mirror.sources(sha)[0]
        return [p for p in self._prepared if sha not in p.until and (p.since is None or sha in p.since)]

    @cached_property
    def _prepared(self) -> list[_Prepared]:
        return [self._prepare(patch, file) for patch, file in self._wanted]

    def _prepare(self, patch: Patch, file: Path | None) -> _Prepared:
        fix, since, until = (ref and self._resolve(ref) for ref in (patch.commit, patch.since, patch.until))
        file = file or self._diff_of(str(fix))
        return _Prepared(
            patch.file.name if patch.file else patch_name(self._mirror.repo, str(fix)),
            file,
            digest(file.read_bytes()),
            self._mirror.containing(since) if since else None,
            {sha for end in (fix, until) if end for sha in self._mirror.containing(end)},
        )

    def _resolve(self, ref: str) -> str:
        mirror = self._mirror
        sha = str(self._context.journal.freeze(f"patch {mirror.repo} {ref}", lambda: mirror.resolve(ref, "patches")))
        mirror.require(sha)
        return sha

    def _freeze(self, original: Path) -> Path:
        file = self._context.engine.scratch.folder("patch") / "fix.diff"
        text = original.read_bytes().removeprefix(b"\xef\xbb\xbf")
        is_all_crlf = text.count(b"\n") == text.count(b"\r\n")  # an editor's doing, since git's own lines have none
        text = text.replace(b"\r\n", b"\n") if is_all_crlf else text
        file.write_bytes(text if text.endswith(b"\n") else text + b"\n")
        try:
            run_git(file.parent, "apply", *_LENIENTLY, "--stat", file.name)
        except git.GitCommandError as error:
            message = f"{original} is no patch ({complaint(error)}). Make it with `git diff`."
            raise UsageError(message, key="patches") from None
        return file

    def _diff_of(self, fix: str) -> Path:
        """Writes the commit's diff to a file, leaving out tests and docs, which could only stop it from applying."""
        trees = self._inputs.trees
        parent = trees.first_parents([fix])[fix]
        changes = list(filter(self._inputs.matters, trees.changes([(parent, fix)])[0])) if parent else []
        if not changes:
            raise UsageError(f"{fix[:10]} changes nothing that a build reads. Name the fix itself.", key="patches")
        fetch_changed(trees, changes)
        file = self._context.engine.scratch.folder("patch") / "fix.diff"
        paths = (f":(literal){change.path}" for change in changes)
        run_git(self._mirror.path, "diff-tree", "-p", "--binary", f"--output={file}", str(parent), fix, "--", *paths)
        return file
