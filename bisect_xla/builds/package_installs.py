"""Installs mixes. Each version of a package is cached once, and every mix that has it links to the same files."""

from __future__ import annotations

import contextlib
import functools
import re
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..config import Config
from ..model.build import Build
from ..model.ending import Ending
from ..model.errors import InfrastructureError
from ..model.mix import CONTENTS, Mix, Versions, is_url, meets, pin
from ..model.text import count, without_credentials
from ..packages import Installer, Python, Unresolvable, declared_requirements, module_names, releases_between
from ..storage import digest
from .base import BuildContext, NotBuilt

_NO_FACTS: dict[str, Any] = {"requires": [], "extras": [], "modules": [], "repository": None, "tag_prefix": ""}
_AUTHORITY = re.compile(r"://[^/\s]+@[^/\s]+")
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
        self._installer, self._python, self.context, self.undeclared = installer, python, context, undeclared
        self.platform = (python.series, python.machine, bool(python.glibc))
        found = (each for line in config.places.wanted for each in _AUTHORITY.findall(line.text))
        self._credentials = {without_credentials(each): each for each in found}
        self._facts: dict[tuple[str, str], dict[str, Any]] = {}
        self._ends: list[Versions] = []
        self._extras: dict[str, set[str]] = {}
        self._tolerated: set[tuple[str, str]] = set()  # a package, and one that it needs and an end does not give it
        self._log = functools.cache(lambda: context.journal.new_log("install-packages"))
        self.requirements = functools.cache(self._requirements)

    def add_end(self, end: Mix, may_install: bool) -> None:
        """Installs the end's packages, to read what they require. Raises Unresolvable."""
        journal, versions, frozen = self.context.journal, end.versions, f"facts of {end.key}"
        known = journal.freeze(frozen, lambda: self._read(versions)) if may_install or journal.is_frozen(frozen) else {}
        for name, version in versions.items():
            facts = self._facts[name, version] = known.get(name, _NO_FACTS)
            # No file says which extras were asked for, so an extra counts if an end has all that it brings.
            optional = [each for each in map(Requirement, facts["requires"]) if not self._python.needs(each)]
            brings = {
                extra: [each for each in optional if self._python.needs(each, extra)] for extra in facts["extras"]
            }
            had = {extra for extra, own in brings.items() if own and all(meets(versions, each) for each in own)}
            self._extras[name] = self._extras.get(name, set()) | had
        self._ends.append(versions)
        self.requirements.cache_clear()
        self._tolerated |= {link for each in self._ends for link in self._unmet(each, each)}

    def modules(self, name: str, version: str) -> list[str]:
        return list(self._facts_of(name, version)["modules"])

    def source(self, name: str, version: str) -> tuple[str | None, str]:
        """Returns the repository that the package's metadata names, and what its tags seem to start with."""
        facts = self._facts_of(name, version)
        return facts["repository"], facts["tag_prefix"]

    def releases(self, name: str, one: str, other: str) -> dict[str, str | None]:
        """Maps each release between the two to the reason why it is passed over, or to None."""
        index, frozen = self._installer.index, f"releases {digest(name, one, other, self.platform)}"
        return dict(
            self.context.journal.freeze(frozen, lambda: releases_between(index, self._python, name, one, other))
        )

    def has(self, name: str, version: str) -> bool:
        return Version(version) in {wheel.version for wheel in self._installer.index.wheels(name)}

    def at_hand(self) -> set[str]:
        return (
            {build.key for build in self.context.journal.builds() if build.kind == "release"} if self._ends else set()
        )

    def lock(
        self,
        wanted: Sequence[str],
        constraints: Sequence[str] = (),
        preferred: Mapping[str, str] = {},
        moment: float | None = None,
        overrides: Mapping[str, str] = {},
        alone: bool = False,
    ) -> dict[str, str]:
        """Returns exact versions, or raises Unresolvable."""
        kept = [pin(name, version) for name, version in preferred.items() if not is_url(version)]
        lines, forced = map(self._for_uv, wanted), [self._for_uv(pin(*each)) for each in overrides.items()]
        lock = self._installer.as_of(moment).lock([*lines], constraints, (), self._log(), kept, forced, alone)
        parts = (re.split(r"==| (?=@)", without_credentials(line), maxsplit=1) for line in lock)
        return {canonicalize_name(name): version for name, version in parts}

    def ready(self, mix: Mix) -> tuple[Mix, list[Path]]:
        """Returns the mix with the versions that it really has, and their trees. Raises NotBuilt."""
        journal, started, name = self.context.journal, time.monotonic(), f"mix {mix.key} {digest(self.platform)}"
        is_new = not journal.is_frozen(name)
        try:
            versions = dict(sorted((mix.versions | journal.freeze(name, lambda: self._moves(mix))).items()))
            trees = self.trees(versions)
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

    def trees(self, versions: Versions) -> dict[str, Path]:
        """Returns each package's own tree. Raises Unresolvable, with the package's pin at the start."""
        cache, scratch = self.context.cache, self.context.engine.scratch
        pins = {name: pin(name, version) for name, version in versions.items()}
        keys, cached = {name: digest(name, versions[name], self.platform) for name in pins}, cache.keys("packages")
        if missing := [pins[name] for name in pins if keys[name] not in cached]:
            self.context.progress.working(f"Installing {count(len(missing), 'package') if missing[1:] else missing[0]}")
        if (together := [each for each in missing if "file://" not in each])[
            1:
        ]:  # One call downloads them in parallel.
            with scratch.temporary("downloads") as folder, contextlib.suppress(Unresolvable):
                self._installer.install([*map(self._for_uv, together)], folder, self._log())

        def install(name: str, tree: Path) -> None:
            try:
                again = [name] * (CONTENTS in versions[name])  # uv would notice no change to a local project's code.
                self._installer.install([self._for_uv(pins[name])], tree, self._log(), again)
            except Unresolvable as error:
                raise Unresolvable(f"{pins[name]} cannot be installed. {error}") from None

        return {name: cache.obtain("packages", keys[name], functools.partial(install, name)) for name in pins}

    def _moves(self, mix: Mix) -> dict[str, str]:
        """Returns the new version of each package that has to follow the chosen ones. It stays between the ends'."""
        versions, moved, free = dict(mix.versions), set(mix.chosen), set[str]()
        fixed = [self._with_extras(name, versions[name]) for name in mix.chosen]
        fixed += [str(each) for name in mix.chosen for each in self.undeclared(name, versions[name])]
        while unmet := list(self._unmet(versions, moved)):
            if (needing := {name for name, _ in unmet}) <= free:
                raise Unresolvable(f"{pin(unmet[0][0], versions[unmet[0][0]])} needs another {unmet[0][1]}.")
            free |= needing
            wanted = [*fixed, *(self._with_extras(name, None) for name in sorted(free))]
            lock = self.lock(wanted, list(self._bounds(mix)), mix.versions)
            done_without = {name for _, name in self._tolerated} - versions.keys()
            versions |= {name: version for name, version in lock.items() if name not in done_without}
            moved |= {name for name in versions if versions[name] != mix.versions.get(name)}
        return {name: versions[name] for name in moved}

    def _unmet(self, versions: Versions, moved: Collection[str]) -> Iterable[tuple[str, str]]:
        """Yields each package that lacks what it requires, with that other one, where either of them has moved."""
        for name, version in versions.items() if moved else ():
            for each in self.requirements(name, version):
                link = name, canonicalize_name(each.name)
                if (name in moved or link[1] in moved) and link not in self._tolerated and not meets(versions, each):
                    yield link

    def _bounds(self, mix: Mix) -> Iterable[str]:
        for name, version in mix.versions.items():
            own = [versions.get(name) for versions in self._ends]
            if is_url(version):
                yield self._for_uv(pin(name, version))
            elif name not in mix.chosen and all(each and not is_url(each) for each in own):
                low, *_, high = sorted(Version(Version(str(each)).public) for each in (*own, version))
                yield f"{name}>={low},<={high}"

    def _with_extras(self, name: str, version: str | None) -> str:
        package = f"{name}[{','.join(sorted(self._extras.get(name, ())))}]".removesuffix("[]")
        return pin(package, version) if version else package

    def _requirements(self, name: str, version: str) -> list[Requirement]:
        declared, extras = map(Requirement, self._facts_of(name, version)["requires"]), self._extras.get(name, ())
        needed = [each for each in declared if any(self._python.needs(each, extra) for extra in ("", *extras))]
        return [*needed, *self.undeclared(name, version)]

    def _facts_of(self, name: str, version: str) -> dict[str, Any]:
        if (name, version) not in self._facts:
            frozen = self.context.journal.freeze(f"facts of {name} {version}", lambda: self._read({name: version}))
            self._facts[name, version] = frozen[name]
        return self._facts[name, version]

    def _read(self, versions: Versions) -> dict[str, Any]:
        return {name: _facts_in(tree, name) for name, tree in self.trees(versions).items()}

    def _for_uv(self, line: str) -> str:
        """Puts back the credentials, which no stored version has."""
        return re.sub(r"://[^/\s@]+(?=/)", lambda host: self._credentials.get(host[0], host[0]), line)


def _facts_in(tree: Path, name: str) -> dict[str, Any]:
    distribution = next(iter(metadata.distributions(path=[str(tree)])))
    fields = distribution.metadata
    links = [each.partition(",") for each in fields.get_all("Project-URL", [])]
    links.sort(key=lambda link: not re.search(r"(?i)source|repo|code", link[0]))
    addresses = " ".join([*(link[2] for link in links), *fields.get_all("Home-page", [])])
    page = re.search(r"https?://(?:www\.)?(github\.com/(?!sponsors/)[\w.-]+/[\w.-]*\w)", addresses, re.ASCII)
    linked_tag = page and rf"{re.escape(page[1])}/(?:blob|tree|compare|archive|releases/tag)/([A-Za-z_-]*)\d+\.\d"
    tag = linked_tag and re.search(linked_tag, distribution.read_text("METADATA") or "")
    return {
        "requires": [without_credentials(str(each)) for each in declared_requirements(tree, name)],
        "extras": fields.get_all("Provides-Extra", []),
        "modules": sorted(module_names(tree)),
        "repository": page and f"https://{page[1].removesuffix('.git')}",
        "tag_prefix": tag[1] if tag else "",
    }
