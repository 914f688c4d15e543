"""Makes mixes ready, and tells the search what their packages require."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..config import Config
from ..model.build import Build
from ..model.ending import Ending
from ..model.errors import InfrastructureError
from ..model.mix import Mix, Versions, is_url, meets, pin
from ..packages import Description, Installer, Python, Unresolvable, describe, releases_between
from ..storage import digest
from .base import BuildContext, NotBuilt
from .package_trees import PackageTrees, exactly

_INDEX_FAULT = re.compile(r"not found in the (package registry|provided)|there is no version of|\b40[13]\b")


class PackageInstalls:
    def __init__(
        self,
        config: Config,
        installer: Installer,
        python: Python,
        context: BuildContext,
        undeclared: Callable[[str, str], Sequence[Requirement]],
    ) -> None:
        """`undeclared` gives what a version of a package needs without saying so."""
        self._python, self.context, self._undeclared = python, context, undeclared
        self.trees = PackageTrees(config.places, installer, python, context)
        self._descriptions: dict[tuple[str, str], Description] = {}
        self._ends: list[Versions] = []
        self._extras: dict[str, set[str]] = {}
        self._tolerated: set[tuple[str, str]] = set()  # a package, and one that it needs and an end does not give it
        self._declared = functools.cache(self._read_declared)

    def add_end(self, end: Mix, may_install: bool) -> None:
        """Installs the end's packages, to read what they require. Raises Unresolvable."""
        journal, versions, frozen = self.context.journal, end.versions, f"packages of {end.key}"
        known = journal.freeze(frozen, lambda: self._read(versions)) if may_install or journal.is_frozen(frozen) else {}
        for name, version in versions.items():
            self._descriptions[name, version] = Description(**known.get(name, {}))
            # No file says which extras were asked for, so an extra counts if an end has all that it brings.
            for extra in self._descriptions[name, version].extras:
                brings = self._declared(name, version, extra)
                if brings and all(meets(versions, each) for each in brings):
                    self._extras.setdefault(name, set()).add(extra)
        self._ends.append(versions)
        self._tolerated |= {link for each in self._ends for link in self._unmet(each, each, each)}

    def requirements(self, name: str, version: str, with_extras: bool) -> list[Requirement]:
        extras = self._extras.get(name, ()) if with_extras else ()
        declared = (each for extra in ("", *extras) for each in self._declared(name, version, extra))
        return [*declared, *self._undeclared(name, version)]

    def has_undeclared_needs(self, name: str, version: str) -> bool:
        return bool(self._undeclared(name, version))

    def modules(self, name: str, version: str) -> list[str]:
        return self._description(name, version).modules

    def source(self, name: str, version: str) -> tuple[str | None, str]:
        """Returns the repository that the package's metadata names, and what its tags seem to start with."""
        description = self._description(name, version)
        return description.repository, description.tag_prefix

    def releases(self, name: str, one: str, other: str) -> dict[str, str | None]:
        """Maps each release between the two to the reason why it is passed over, or to None."""
        listing = functools.partial(releases_between, self.trees.installer.index, self._python, name, one, other)
        return dict(self.context.journal.freeze(f"releases {digest(name, one, other, self.trees.platform)}", listing))

    def at_hand(self) -> set[str]:
        builds = self.context.journal.builds() if self._ends else ()
        return {build.key for build in builds if build.kind == "release"}

    def ready(self, mix: Mix) -> tuple[Mix, list[Path]]:
        """Returns the mix with the versions that it really has, and their trees. Raises NotBuilt."""
        journal, started, name = self.context.journal, time.monotonic(), f"mix {mix.key} {digest(self.trees.platform)}"
        is_new = not journal.is_frozen(name)
        try:
            versions = dict(sorted((mix.versions | journal.freeze(name, lambda: self._moves(mix))).items()))
            trees = self.trees.install(versions)
        except Unresolvable as error:
            is_listed = str(error).startswith(tuple(pin(each, mix.versions[each]) + " cannot" for each in mix.chosen))
            if is_listed and _INDEX_FAULT.search(str(error)):
                raise InfrastructureError(f"The index listed a release that it does not serve ({error}).") from None
            log = journal.new_log("install-mix")
            log.write_text(f"Error: {error}\n")
            raise NotBuilt(log, Ending(exit_code=1), time.monotonic() - started) from None
        if is_new:
            journal.record_build(Build("release", mix.key, time.monotonic() - started))
        return replace(mix, versions=versions), list(trees.values())

    def _moves(self, mix: Mix) -> dict[str, str]:
        """Returns the new version of each package that has to follow the chosen ones, and their extras if it can."""
        try:
            return self._following(mix, with_extras=mix.chosen)
        except Unresolvable:
            if self._extras.keys().isdisjoint(mix.chosen):
                raise
            return self._following(mix, with_extras=())

    def _following(self, mix: Mix, with_extras: Collection[str]) -> dict[str, str]:
        versions, moved, free = dict(mix.versions), set(mix.chosen), set[str]()
        extras = {name: f"[{','.join(sorted(self._extras[name]))}]" for name in with_extras if name in self._extras}
        fixed = [exactly(name + extras.get(name, ""), versions[name]) for name in mix.chosen]
        fixed += [str(each) for name in mix.chosen for each in self._undeclared(name, versions[name])]
        done_without = {name for _, name in self._tolerated} - versions.keys()
        while unmet := list(self._unmet(versions, moved, with_extras)):
            if (needing := {name for name, _ in unmet}) <= free:
                raise Unresolvable(f"{pin(unmet[0][0], versions[unmet[0][0]])} needs another {unmet[0][1]}.")
            free |= needing
            lock = self.trees.lock([*fixed, *sorted(free)], list(self._bounds(mix)), mix.versions)
            kept = {*done_without, *mix.chosen, *(name for name in mix.versions if is_url(mix.versions[name]))}
            versions |= {name: version for name, version in lock.items() if name not in kept}
            moved |= {name for name in versions if versions[name] != mix.versions.get(name)}
        return {name: versions[name] for name in moved}

    def _unmet(
        self, versions: Versions, moved: Collection[str], with_extras: Collection[str]
    ) -> Iterable[tuple[str, str]]:
        """Yields each package that lacks what it requires, with that other one, where either of them has moved."""
        for name, version in versions.items() if moved else ():
            for each in self.requirements(name, version, name in with_extras):
                link = name, canonicalize_name(each.name)
                if (name in moved or link[1] in moved) and link not in self._tolerated and not meets(versions, each):
                    yield link

    def _bounds(self, mix: Mix) -> Iterable[str]:
        """Yields constraints that keep each package between its versions at the ends."""
        for name, version in mix.versions.items():
            own = [versions.get(name) for versions in self._ends]
            if is_url(version):
                yield pin(name, version)
            elif name not in mix.chosen and all(each and not is_url(each) for each in own):
                low, *_, high = sorted(Version(Version(str(each)).public) for each in (*own, version))
                yield f"{name}>={low},<={high}"

    def _read_declared(self, name: str, version: str, extra: str) -> list[Requirement]:
        """Returns what the extra adds or, without one, what the package always needs."""
        needs, declared = self._python.needs, map(_parsed, self._description(name, version).requires)
        return [each for each in declared if needs(each, extra) and not (extra and needs(each))]

    def _description(self, name: str, version: str) -> Description:
        if (name, version) not in self._descriptions:
            frozen = self.context.journal.freeze(f"package {name} {version}", lambda: self._read({name: version}))
            self._descriptions[name, version] = Description(**frozen[name])
        return self._descriptions[name, version]

    def _read(self, versions: Versions) -> dict[str, Any]:
        return {name: asdict(describe(tree, name)) for name, tree in self.trees.install(versions).items()}


_parsed = functools.cache(Requirement)
