"""Makes a pair ready, whether from source, from wheels, or by laying Python files over wheels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from ..config import Config
from ..model.build import Needs
from ..model.errors import UsageError
from ..model.pair import Commit, Pair, Timeline
from .base import BuildContext, Ready
from .over_wheels import OverWheels
from .source import SourceBuilds

_INSTALL_SECONDS = {"release": 90, "nightly": 60}


class Installs(Protocol):
    """Installs one kind of wheels: releases or nightlies."""

    def key(self, pair: Pair) -> str: ...

    def at_hand(self) -> set[str]: ...

    def ready(self, pair: Pair) -> Ready: ...


class Builds(ABC):
    """Makes pairs ready. A preset's subclass adds what is specific to its projects."""

    constraints: Sequence[str] = ()  # version constraints for the packages installed beside a pair
    never_replaced: Collection[str] = ()  # distributions that those packages must not bring
    library_path: Sequence[Path] = ()  # where the engine has libraries that the pairs link to

    def __init__(
        self, config: Config, source: SourceBuilds, installs: Mapping[str, Installs], context: BuildContext
    ) -> None:
        self.config, self._installs = config, installs
        self.source, self.context, self.inputs, self.components = source, context, source.inputs, config.components
        self.mirrors = {repo: inputs.trees.mirror for repo, inputs in source.inputs.items()}
        self._over_wheels = OverWheels(source.inputs, config.with_own_lists, context)
        self._prebuilt: dict[str | None, Pair] = {}
        self.identity = source.identity  # changes when the config would build the same pair differently
        self.assumed_seconds: Mapping[str, float] = {**_INSTALL_SECONDS, **source.assumed_seconds}  # until one is timed
        self.checks = {repo: settings.check for repo, settings in config.repositories.items()}

    @property
    def warm_up(self) -> str | None:
        return " && ".join(f"(\n{check}\n)" for check in self.checks.values() if check) or None

    def offer(self, prebuilt: Iterable[Pair], details: Iterable[Any]) -> None:
        """Registers the wheels that pairs will refer to. `details` are for the preset."""
        self._prebuilt |= {pair.wheels: pair for pair in prebuilt}

    def offered(self, pair: Pair) -> tuple[list[Pair], list[Any]]:
        """Returns the registered wheels and details that this pair needs."""
        return [self._base(pair)] if pair.wheels else [], []

    def needs(self, pairs: Sequence[Pair]) -> list[Needs]:
        """Returns what each pair is made from, without building anything."""
        from_source = iter(self.source.needs([pair for pair in pairs if not pair.wheels]))
        return [self._install_need(self._base(pair)) if pair.wheels else next(from_source) for pair in pairs]

    def at_hand(self) -> set[str]:
        """Returns the keys of the builds that would take no time: the cached ones, and those known to fail."""
        return self.source.at_hand().union(*(installs.at_hand() for installs in self._installs.values()))

    def inert(self, commits: Sequence[Commit]) -> set[str]:
        """Returns the hashes of the commits that cannot change what is installed."""
        return self.source.inert(commits)

    def changing_python(self, commits: Sequence[Commit]) -> set[str]:
        """Returns the hashes of the commits that can show an effect without a compiler."""
        source, found = self.config.reproducer.source, set[str]()
        for repo, inputs in self.inputs.items():
            own = [commit.sha for commit in commits if commit.repo == repo]
            is_followed = source and (source.repo, source.ref) == (repo, "tested")
            found |= set(own) if is_followed else inputs.touching_python(own)
        return found

    def fit(self, pairs: Sequence[Pair], prebuilt: Pair) -> list[bool]:
        return self._over_wheels.fit(pairs, prebuilt)

    def ready(self, pair: Pair) -> Ready:
        """Raises NotBuilt when the pair is at fault, and InfrastructureError when the machine is."""
        base = self._base(pair)
        if not base.wheels:
            return self.source.ready(base)
        ready = replace(self._installs[_kind(base)].ready(base), builds=(base.wheels,))
        return self._over_wheels.lay(pair, ready) if pair.over else ready

    @abstractmethod
    def made_alike(self, one: Pair, other: Pair) -> bool:
        """Returns whether two wheels differ by nothing but their commits."""

    @abstractmethod
    def alone(self, pins: Sequence[str]) -> Path:
        """Returns a tree with only these packages. Raises the same errors as `ready`."""

    @abstractmethod
    def distrusts(self, pair: Pair) -> str | None:
        """Returns why a trial of this pair by version 0.1.0 is no evidence, or None. Installs nothing."""

    @abstractmethod
    def obstacle(self, timeline: Timeline) -> UsageError | None:
        """Returns why the timeline's commits could not be built, as far as their files tell."""

    @abstractmethod
    def preflight(self, timeline: Timeline) -> None:
        """Raises UsageError if the engine could not build the timeline's ends."""

    def _base(self, pair: Pair) -> Pair:
        return self._prebuilt[pair.over] if pair.over else pair

    def _install_need(self, prebuilt: Pair) -> Needs:
        return {_kind(prebuilt): self._installs[_kind(prebuilt)].key(prebuilt)}


def _kind(prebuilt: Pair) -> str:
    return "release" if prebuilt.release else "nightly"
