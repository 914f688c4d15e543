"""Other commits' Python files, laid over a release or a nightly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..history import Entry, Inputs
from ..model.pair import REPOS, Pair, Repo
from .base import Ready, Workshop
from .overlay import Base


class OverWheels:
    def __init__(self, inputs: Mapping[Repo, Inputs], workshop: Workshop) -> None:
        self._inputs, self._workshop = inputs, workshop
        self._bases: dict[tuple[Path, Pair], Base] = {}

    def fit(self, pairs: Sequence[Pair], prebuilt: Pair) -> list[bool]:
        """Which of the pairs have the native inputs that those wheels were built from."""
        native = {r: self._inputs[r].native_digests(pair.commit(r) for pair in [*pairs, prebuilt]) for r in REPOS}
        return [all(native[r][pair.commit(r)] == native[r][prebuilt.commit(r)] for r in REPOS) for pair in pairs]

    def lay(self, pair: Pair, installed: Ready) -> Ready:
        """It is a hybrid unless a true build would have given the same files."""
        prebuilt, trees = installed.pair, dict(installed.trees)
        [is_true] = self.fit([pair], prebuilt)
        for tree in dict.fromkeys(installed.trees.values()):
            repos = [repo for repo in REPOS if installed.trees[repo] == tree]  # a release has both in one
            wanted = self._python_files(pair, repos)
            if (tree, prebuilt) not in self._bases:
                self._bases[tree, prebuilt] = Base(tree, self._python_files(prebuilt, repos))
            base = self._bases[tree, prebuilt]
            edits = base.edits_for(wanted)
            is_true = is_true and not base.doubts(edits)
            if edits := base.feasible(edits):
                contents: dict[str, bytes] = {}
                for repo in repos:
                    own = self._inputs[repo].python_files(pair.commit(repo))
                    contents |= self._inputs[repo].trees.contents({own[path].oid for path in edits if path in own})
                target = self._workshop.engine.scratch.folder("overlay") / "tree"
                base.lay_over(edits, contents, target)
                trees |= dict.fromkeys(repos, target)
        return replace(installed, pair=pair, trees=trees, variant="overlay" if is_true else "hybrid")

    def _python_files(self, pair: Pair, repos: Sequence[Repo]) -> dict[str, Entry]:
        return {at: entry for repo in repos for at, entry in self._inputs[repo].python_files(pair.commit(repo)).items()}
