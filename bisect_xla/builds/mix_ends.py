"""Resolves the ends of a job on packages, which are dates, versions or files, into exact versions."""

from __future__ import annotations

import contextlib
import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .. import keys
from ..config import Config, End, Listing
from ..config.listings import Wanted
from ..model.errors import UnusableEnd, UsageError
from ..model.mix import CONTENTS, Mix, Versions, is_url, pin
from ..model.text import one_line, some_of, without_credentials
from ..packages import Undated, Unresolvable
from ..storage import digest
from ..storage.files import checksum_of
from .package_installs import PackageInstalls

_LOCAL = re.compile(r"file://([^\s#\[]+)")
_NOT_SOURCE = re.compile(r"\..*|build|dist|.*\.egg-info|__pycache__|bisect-runs|node_modules")
_MOST_READ_BYTES = 1 << 20


class MixEnds:
    """Resolves each end once for the job. `notes` say where one is not quite what its file lists."""

    def __init__(self, config: Config, installs: PackageInstalls) -> None:
        self._config, self._trees, self._context = config, installs.trees, installs.context
        self.notes: list[str] = []
        self.bad = self._frozen("bad", config.bad, config.good, {})
        self.good = self._frozen("good", config.good, config.bad, self.bad.versions) if config.good else None
        if self.good and self.good.label == self.bad.label:
            self.good = replace(self.good, label=f"the good {self.good.label}")

    def _frozen(self, side: str, end: End, other: End | None, preferred: Versions) -> Mix:
        """Whatever a file or a version leaves open is taken from `preferred`, so that it explains no difference."""
        listing = end.packages or Listing(time.strftime("%Y-%m-%d") if end.moment == math.inf else end.typed)
        if listing.resolved:
            return self._remembered(side, listing)
        paths = (path for each in listing.wanted for path in _LOCAL.findall(each.text))
        local = {path: digest(list(self._contents(Path(unquote(path))))) for path in paths}

        def resolve() -> object:
            self._context.progress.working(f"Resolving the packages of {listing.name}")
            notes: list[str] = []
            whole = self._with_packages(listing, end)
            versions = self._resolve(side, end, whole, other, {} if end.is_dated else preferred, notes)
            versions = self._for_the_reproducer(versions, preferred) | versions
            for name, version in versions.items():
                if (path := _LOCAL.search(version)) and path[1] in local:
                    versions[name] = f"{version}{CONTENTS}{local[path[1]]}"
            return os.path.basename(listing.name) if end.packages else listing.name, versions, notes

        asked = self._config.packages, self._config.reproducer.requirements
        name = digest(keys.end(end), asked, preferred, local, self._trees.platform)
        label, versions, notes = self._context.journal.freeze(f"end {name}", resolve)
        self.notes += [note for note in notes if note not in self.notes]
        return Mix.of(versions, label)

    def _remembered(self, side: str, listing: Listing) -> Mix:
        """Returns a mix that an earlier job has tested. Only the cache still has a local project as it was then."""
        for name, version in listing.resolved:
            if (path := _LOCAL.search(version)) and CONTENTS in version and not self._trees.is_cached(name, version):
                now = digest(list(self._contents(Path(unquote(path[1])))))
                if not version.endswith(now):
                    raise UnusableEnd(f"{name} has changed since {listing.name}.", side)
        return Mix.of(dict(listing.resolved), listing.name)

    def _for_the_reproducer(self, versions: Versions, preferred: Versions) -> dict[str, str]:
        """Returns what the reproducer's requirements add to an end, at versions that suit it if there are such."""
        if not (wanted := self._config.reproducer.requirements):
            return {}
        held = [pin(name, version) for name, version in versions.items() if not is_url(version)]
        with contextlib.suppress(Unresolvable):
            return self._trees.lock(wanted, held, preferred)
        try:
            return self._trees.lock(wanted, (), preferred)
        except Unresolvable as error:
            raise UsageError(f"cannot be installed. {error}", key="reproducer.requirements") from None

    def _with_packages(self, listing: Listing, end: End) -> Listing:
        """Adds those of the config's `packages` that the file lacks. An end that is a version is the first one's."""
        asked = list(map(Requirement, self._config.packages))
        if not (end.packages or end.is_dated):
            asked[0].specifier, asked[0].url = Requirement(f"a=={end.typed}").specifier, None
        listed = {each.name for each in listing.wanted}
        own = (Wanted(canonicalize_name(each.name), str(each), "packages") for each in asked)
        return replace(listing, wanted=(*listing.wanted, *(each for each in own if each.name not in listed)))

    def _resolve(
        self, side: str, end: End, listing: Listing, other: End | None, preferred: Versions, notes: list[str]
    ) -> dict[str, str]:
        moment = end.moment if end.is_dated and end.moment != math.inf else None
        wanted = [self._without_a_missing_variant(each, notes) for each in listing.wanted]
        in_both = {each.text for each in other.packages.wanted} if end.packages and other and other.packages else set()

        def lock(overrides: Mapping[str, str] = {}, alone: bool = False) -> dict[str, str]:
            lines = [each.text for each in wanted]
            return self._trees.lock(lines, listing.constraints, preferred, moment, overrides, alone)

        try:
            while True:
                try:
                    listed = lock(alone=True)
                    break
                except Unresolvable as error:
                    if (line := _blamed(wanted, str(error))) is None or line.text not in in_both:
                        raise
                    notes.append(
                        f"Both ends leave out `{_shown(line)}`, which cannot be installed: {one_line(str(error), 300)}"
                    )
                    wanted.remove(line)
            if listing.is_locked:
                return listed
            if not all(re.search(r"==[^*]+$|://", each.text) for each in wanted if end.packages) or not end.packages:
                return lock()
            # pip installs versions that exclude each other, so `pip freeze` lists them too.
            for overrides in ({}, listed):
                with contextlib.suppress(Unresolvable):
                    whole = lock(overrides)
                    if added := sorted(whole.keys() - listed.keys()):
                        notes.append(f"{listing.name} does not list {some_of(added)}, which its packages require.")
                    return whole
            return listed
        except Undated as error:
            raise UnusableEnd(
                f"the index has no upload time for {error}, so it cannot say what there was on {end.typed}. "
                "Use an index that has them, such as PyPI, or give this end as a file: {packages: FILE}.",
                side,
            ) from None
        except Unresolvable as error:
            line = _blamed(wanted, str(error))
            what = f"`{_shown(line)}`, in {line.where}," if line else listing.name
            raise UnusableEnd(f"{what} cannot be installed. {one_line(str(error), 1000)}", side) from None

    def _without_a_missing_variant(self, line: Wanted, notes: list[str]) -> Wanted:
        """Drops a local version, such as +cpu, that no index has. `pip freeze` does not say where it came from."""
        found = re.search(r"==([^\s;+]+)(\+[\w.]+)", line.text)
        if not (found and line.name) or self._trees.has(line.name, found[1] + found[2]):
            return line
        notes.append(
            f"No index has {line.name} {found[1]}{found[2]}, so {found[1]} stands in for it. "
            "An --extra-index-url line in the file can name one."
        )
        return replace(line, text=line.text.replace(found[0], f"=={found[1]}"))

    def _contents(self, path: Path) -> Iterator[tuple[str, object]]:
        """Yields what tells one state of a local project or wheel from another."""
        with contextlib.suppress(OSError):
            if path.is_file():
                size = path.stat().st_size
                yield path.name, checksum_of(path) if size <= _MOST_READ_BYTES or path.suffix == ".whl" else size
            elif path != self._context.journal.folder and not (path / "pyvenv.cfg").exists():
                for child in sorted(path.iterdir()):
                    if not (_NOT_SOURCE.fullmatch(child.name) or child.is_symlink()):
                        yield from self._contents(child)


def _blamed(wanted: list[Wanted], complaint: str) -> Wanted | None:
    """Returns the line that uv's complaint mentions first."""

    def place(line: Wanted) -> int:
        url = re.search(r"\w+://[^\s#\[]+", without_credentials(line.text))
        sought = re.escape(url[0]) if url else rf"(?<![\w./-]){re.escape(line.name or '')}(?![\w./-])"
        return (
            found.start() if (found := re.search(sought, complaint.partition("dependencies")[2] or complaint)) else -1
        )

    return min((line for line in wanted if place(line) >= 0), key=place, default=None)


def _shown(line: Wanted) -> str:
    return one_line(without_credentials(line.text), 100)
