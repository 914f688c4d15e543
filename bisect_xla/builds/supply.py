"""Every way of making a pair, behind one door."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..config import Config
from ..model.build import Needs
from ..model.pair import REPOS, Commit, Pair
from ..storage import digest
from ..upstream import facts, jax
from ..upstream.nightlies import Nightly, same_abi
from .base import Ready
from .distrust import distrust
from .libraries import Libraries, required_by_wheels
from .nightlies import NightlyBuilds
from .over_wheels import OverWheels
from .releases import ReleaseBuilds
from .source import SourceBuilds

_INSTALL_SECONDS = {"release": 90, "nightly": 60}


class Builds:
    def __init__(
        self,
        config: Config,
        source: SourceBuilds,
        releases: ReleaseBuilds,
        nightlies: NightlyBuilds,
        over_wheels: OverWheels,
        libraries: Libraries,
    ) -> None:
        self._config = config
        self.source, self._releases, self._nightlies = source, releases, nightlies
        self._over_wheels, self._libraries = over_wheels, libraries
        self.inputs = source.inputs
        self._prebuilt: dict[str | None, Pair] = {}
        self._is_upstream = not config.has_own_recipe
        # Changes when the config would make the same pair come out differently. See also `distrusts`.
        self.identity = digest(source.identity, releases.identity)
        self.constraints: Sequence[str] = facts.CONSTRAINTS if self._is_upstream else ()  # on packages beside a pair
        self.assumed_seconds: Mapping[str, float] = {**_INSTALL_SECONDS, **source.assumed_seconds}  # until one is timed
        checks = {repo: settings.check for repo, settings in config.repositories.items()}
        if self._is_upstream:
            checks["xla"] = checks["xla"] or facts.warm_up(config.reproducer.device)
        self.warm_up = " && ".join(f"(\n{check}\n)" for check in checks.values() if check) or None

    def offer(self, prebuilt: Iterable[Pair], nightlies: Iterable[Nightly]) -> None:
        """The wheels that pairs will name."""
        self._prebuilt |= {pair.wheels: pair for pair in prebuilt}
        self._nightlies.known |= {nightly.pair.nightly: nightly for nightly in nightlies}

    def offered(self, pair: Pair) -> tuple[list[Pair], list[Nightly]]:
        """As much of what was offered as this pair takes."""
        base = self._base(pair)
        return [base] if base.wheels else [], [self._nightlies.known[base.nightly]] if base.nightly else []

    def needs(self, pairs: Sequence[Pair]) -> list[Needs]:
        """What each pair is made from. Builds nothing."""
        from_source = iter(self.source.needs([pair for pair in pairs if not pair.wheels]))
        return [self._install_need(self._base(pair)) if pair.wheels else next(from_source) for pair in pairs]

    def at_hand(self) -> set[str]:
        """The keys that would take no time: those in the cache, and those known to fail."""
        return self.source.at_hand() | self._releases.at_hand() | self._nightlies.at_hand()

    def inert(self, commits: Sequence[Commit]) -> set[str]:
        """The hashes of those commits that cannot change what is installed."""
        return self.source.inert(commits)

    def travelling(self, commits: Sequence[Commit]) -> set[str]:
        """The hashes of those commits that can show an effect without a compiler."""
        source, found = self._config.reproducer.source, set[str]()
        for repo in REPOS:
            own = [commit.sha for commit in commits if commit.repo == repo]
            is_followed = source and (source.repo, source.ref) == (repo, "tested")
            found |= set(own) if is_followed else self.source.inputs[repo].touching_python(own)
        return found

    def fit(self, pairs: Sequence[Pair], prebuilt: Pair) -> list[bool]:
        return self._over_wheels.fit(pairs, prebuilt)

    def made_alike(self, one: Pair, other: Pair) -> bool:
        return same_abi(one, other) or bool(one.release and other.release)

    def ready(self, pair: Pair) -> Ready:
        """Raises NotBuilt when the pair is at fault, and InfrastructureError when the machine is."""
        base = self._base(pair)
        way = self._releases if base.release else self._nightlies if base.nightly else self.source
        ready = way.ready(base)
        ready = replace(ready, builds=(base.wheels,)) if base.wheels else ready
        if self._is_upstream and base.nightly:
            search_path = self._config.reproducer.env.get("LD_LIBRARY_PATH")
            self._libraries.require_system_libraries(ready.trees["pytorch"], search_path)
        if pair.over:
            ready = self._over_wheels.lay(pair, ready)
        if self._is_upstream and (wanted := self._dependencies(ready)):
            ready = replace(ready, libraries=[self._libraries.dependencies(wanted)], self_contained=True)
        if self._config.reproducer.device == "tpu" and (libtpu := self._libraries.libtpu(ready)):
            ready = replace(ready, libraries=[libtpu, *ready.libraries])
        return ready

    def alone(self, pins: Sequence[str]) -> Path:
        """A tree with just these packages. Raises like `ready`."""
        return self._libraries.alone(pins)

    def forget_failures(self) -> None:
        """Really try again next time: a failure turned out to be the machine's."""
        self.source.forget_failures()

    def distrusts(self, pair: Pair) -> str | None:
        """Why a trial of this pair is no evidence if version 0.1.0 made it. It builds and installs nothing."""
        base = self._prebuilt.get(pair.over, pair) if pair.over else pair  # the journal may have other timelines' pairs
        return distrust(self._config, self.source, pair, base, self._nightlies.known.get(base.nightly))

    def _dependencies(self, ready: Ready) -> list[str]:
        """What has to be installed beside the pair. A release has its own already."""
        declared = required_by_wheels(ready.trees)
        wanted = [] if ready.self_contained else [*declared, *facts.UNDECLARED]
        # A commit's Python files may require JAX though the wheel under them does not.
        if ready.pair.over and not any(map(jax.is_jax, declared)):
            wanted += jax.required_by(self.inputs["xla"].trees, ready.pair.xla)
        if any(map(jax.is_jax, self._config.reproducer.requirements)):  # the user has chosen one
            return [each for each in wanted if not jax.is_jax(each)]
        return list(map(jax.by_number, wanted)) if self._config.prebuilt == "pypi" else wanted

    def _base(self, pair: Pair) -> Pair:
        return self._prebuilt[pair.over] if pair.over else pair

    def _install_need(self, prebuilt: Pair) -> Needs:
        return (
            {"release": self._releases.key(prebuilt)}
            if prebuilt.release
            else {"nightly": self._nightlies.key(prebuilt)}
        )
