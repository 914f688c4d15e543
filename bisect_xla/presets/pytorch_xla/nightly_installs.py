"""Installs pairs by unpacking wheels that record their commits."""

from __future__ import annotations

import functools
import time
from pathlib import Path

from ...builds.base import BuildContext, NotBuilt, Ready
from ...model.build import Build
from ...model.ending import Ending
from ...model.pair import REPOS, Pair, Repo
from ...packages import BrokenWheel, Fetcher
from ...storage import digest
from .nightlies import Nightly


class NightlyBuilds:
    """Installs nightlies. Each wheel is cached by its contents, so nights that share a torch share its install."""

    def __init__(self, fetcher: Fetcher, context: BuildContext) -> None:
        self._fetcher, self._context = fetcher, context
        self.known: dict[str | None, Nightly] = {}  # by name

    def key(self, pair: Pair) -> str:
        return digest(self.known[pair.nightly].contents)

    def at_hand(self) -> set[str]:
        unpacked = self._context.cache.keys("wheels")
        return {self.key(nightly.pair) for nightly in self.known.values() if unpacked >= {*nightly.contents.values()}}

    def ready(self, pair: Pair) -> Ready:
        nightly, cache, started = self.known[pair.nightly], self._context.cache, time.monotonic()
        is_new = not cache.keys("wheels") >= {*nightly.contents.values()}
        trees: dict[Repo, Path] = {}
        for repo in REPOS[::-1]:  # the small one first, in case the night is broken
            trees[repo] = cache.obtain("wheels", nightly.contents[repo], functools.partial(self._unpack, nightly, repo))
        if is_new:
            self._context.journal.record_build(Build("nightly", self.key(pair), time.monotonic() - started))
        return Ready.of(pair, {repo: trees[repo] for repo in REPOS}, "exact")

    def _unpack(self, nightly: Nightly, repo: Repo, tree: Path) -> None:
        started = time.monotonic()
        self._context.progress.working(f"Installing {nightly.files[repo].name}")
        try:
            self._fetcher.unpack(nightly.files[repo], nightly.contents[repo], tree)
        except BrokenWheel as problem:
            log = self._context.journal.new_log(f"install-{nightly.pair.label}")
            log.write_text(f"Error: {problem}\n")
            raise NotBuilt(log, Ending(exit_code=1), time.monotonic() - started) from None
