"""Reads the files that list an environment: `pip freeze` output, requirements.txt, uv.lock and pylock.toml."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.utils import canonicalize_name

from ..model.text import ESCAPE, encoding_of, one_line, without_credentials

if TYPE_CHECKING:
    from packaging.pylock import Package

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_MOST_BYTES, _MOST_FILES = 64 << 20, 100
_TABLE = re.compile(r"\APackage +Version.*\n[- ]+$", re.MULTILINE)  # `pip list` starts like this.
_PYPI = re.compile(r"https://pypi\.org/simple/?")


@dataclass(frozen=True)
class Wanted:
    """One requirement of a listing."""

    name: str | None  # It is normalised. A path or a URL may have none.
    text: str  # in the form of a requirements file
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class Listing:
    """The fields are stored in `watch`'s memory."""

    name: str = field(compare=False)
    wanted: tuple[Wanted, ...] = ()
    constraints: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    is_locked: bool = False  # It lists every dependency too, so nothing is resolved.
    resolved: tuple[tuple[str, str], ...] = ()  # in place of all that: the versions of a mix that `watch` has tested

    def joined(self, other: Listing) -> Listing:
        wanted, constraints = (*self.wanted, *other.wanted), (*self.constraints, *other.constraints)
        return Listing(self.name, wanted, constraints, (*self.indexes, *other.indexes), (*self.links, *other.links))

    @property
    def contents(self) -> str:
        """A digest of what it asks for."""
        lines = [*(each.text for each in self.wanted), "", *self.constraints, str((self.is_locked, self.resolved))]
        return hashlib.sha256(without_credentials("\n".join(lines)).encode(errors="replace")).hexdigest()[:16]


def is_a_listing(text: str) -> bool:
    """Returns whether an end that is one word names a file."""
    return bool(re.search(r"(?i)\.(txt|in|lock|toml|freeze)$", text))


def read_listing(name: str, folder: Path) -> Listing:
    """Raises ValueError, with the file and line of what cannot be used."""
    path = folder / os.path.expanduser(name)
    text = _text(path, name)
    if re.search(r"(?m)^lock-version *=", text):
        listing = _pylock(_toml(text, name), path.parent, name)
    elif re.search(r"(?m)^\[\[package\]\]", text):
        listing = _uv_lock(text, path.parent, name)
    else:
        listing = _requirements(_from_a_table(text), path, name, [])
    if not listing.wanted:
        raise ValueError(f"{name} lists no package. Write it with `pip freeze`")
    return listing


def _text(path: Path, name: str) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > _MOST_BYTES:
        raise ValueError(f"{name} is larger than 64 MiB. Is this the right file")
    text = raw.decode(encoding_of(raw[: 1 << 20], "cp1252"), errors="replace")
    return re.sub(r"\r\n?", "\n", ESCAPE.sub("", text)).translate({0xA0: " ", 0x200B: None, 0xFEFF: None})


def _from_a_table(text: str) -> str:
    return re.sub(r"(?m)^(\S+) +(\S+).*", r"\1==\2", _TABLE.sub("\n", text)) if _TABLE.match(text) else text


def _toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{name} is not valid TOML: {error}") from None


def _requirements(text: str, path: Path, name: str, seen: list[Path]) -> Listing:
    from pip_requirements_parser import RequirementsFile  # Few configs need it, so the import waits.

    with tempfile.NamedTemporaryFile("w", encoding="utf-8-sig") as copy:  # The library reads only files.
        copy.write(text)
        copy.flush()
        parsed = RequirementsFile.from_file(copy.name)
    for bad in parsed.invalid_lines:
        line = one_line(without_credentials(bad.line), 100)
        raise ValueError(f"{name}:{bad.line_number}: `{line}` is not a requirement. Write it like numpy==2.1.0")
    wanted = tuple(_wanted(each, path.parent, f"{name}:{each.line_number}") for each in parsed.requirements)
    listing = Listing(name, wanted)
    for line in parsed.options:
        options = {key: [value] if isinstance(value, str) else value for key, value in line.options.items()}
        indexes = [*options.get("index_url", ()), *options.get("extra_index_urls", ())]
        links = (each if "://" in each else str(path.parent / each) for each in options.get("find_links", ()))
        listing = listing.joined(Listing(name, indexes=_others(indexes), links=tuple(links)))
        for kind in ("requirements", "constraints"):
            for inner in (path.parent / each for each in options.get(kind, ())):
                if len(seen) >= _MOST_FILES:
                    raise ValueError(f"{name}:{line.line_number}: the files include each other, or over 100 others")
                seen.append(inner)
                included = _requirements(_text(inner, inner.name), inner, inner.name, seen)
                if kind == "constraints":
                    texts = tuple(each.text for each in included.wanted)
                    included = replace(included, wanted=(), constraints=(*included.constraints, *texts))
                listing = listing.joined(included)
    return listing


def _wanted(line: Any, folder: Path, where: str) -> Wanted:
    """Turns the parser's requirement into plain text, without its hashes. An editable one becomes an ordinary one."""
    name = canonicalize_name(line.name) if line.name else None
    extras = f"[{','.join(sorted(line.extras))}]" if line.extras else ""
    marker = f" ; {line.marker}" if line.marker else ""
    if not line.link:
        return Wanted(name, f"{name}{extras}{line.specifier or ''}{marker}", where)
    url = line.link.url
    if not re.match(r"[\w+]+://|git\+|\$", url):
        url = Path(os.path.abspath(folder / os.path.expanduser(url.removeprefix("file:")))).as_uri()
    url = re.sub(r"(?<=[#&])egg=[^&]*&?", "", url).rstrip("#&")
    return Wanted(name, f"{name}{extras} @ {url}{marker}" if name else f"{url}{extras}{marker}", where)


def _others(indexes: list[str]) -> tuple[str, ...]:
    """Leaves out PyPI, since pip's own configuration says how this machine reaches it."""
    return tuple(url for url in dict.fromkeys(indexes) if not _PYPI.fullmatch(url))


def _uv_lock(text: str, folder: Path, name: str) -> Listing:
    """Has uv export the lock, with its default groups. A local project is left out unless it is still beside it."""
    from uv import find_uv_bin

    sources = [package.get("source", {}) for package in _toml(text, name)["package"]]
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, "uv.lock").write_text(text, encoding="utf-8")
        options = "--frozen --offline --all-packages --no-config --no-hashes --no-header --no-annotate --color=never"
        command = [find_uv_bin(), "export", *options.split(), "--preview-features=frozen-lockfile"]
        done = subprocess.run(command, cwd=empty, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(
            f"uv cannot read {name}: {one_line(done.stderr, 300)} For another tool's lock, export a pylock.toml"
        )
    lines = done.stdout.splitlines()
    gone = {line for line in lines if line.startswith("-e ") and not (folder / line[3:] / "pyproject.toml").exists()}
    listing = _requirements("\n".join(line for line in lines if line not in gone), folder / name, name, [])
    registries = [source["registry"] for source in sources if "registry" in source]
    return Listing(
        name,
        tuple(replace(each, where=name) for each in listing.wanted),
        indexes=_others([each for each in registries if "://" in each]),
        links=tuple({str(folder / each): None for each in registries if "://" not in each}),
        is_locked=True,
    )


def _pylock(data: dict[str, Any], folder: Path, name: str) -> Listing:
    from packaging.pylock import Pylock, PylockValidationError

    try:
        lock = Pylock.from_dict(data)
    except PylockValidationError as error:
        raise ValueError(f"{name} is not a valid pylock.toml: {error}") from None
    groups = {"extras": frozenset[str](), "dependency_groups": frozenset(lock.default_groups or ())}
    wanted = []
    for package in lock.packages:
        marker = f" ; {package.marker}" if package.marker else ""
        if package.marker and re.search(r"\b(extras|dependency_groups)\b", marker):  # Only lock files have these.
            marker = "" if package.marker.evaluate(groups, "lock_file") else " ; python_version < '0'"
        wanted.append(Wanted(package.name, f"{package.name}{_source(package, folder)}{marker}", name))
    files = [file for package in lock.packages for file in (*(package.wheels or ()), package.sdist) if file]
    links = {str((folder / file.path).parent): None for file in files if file.path}
    indexes = _others([package.index for package in lock.packages if package.index])
    return Listing(name, tuple(wanted), indexes=indexes, links=tuple(links), is_locked=True)


def _source(package: Package, folder: Path) -> str:
    """Returns what follows the package's name in a requirement."""
    direct = package.vcs or package.directory or package.archive
    if not direct and package.version:
        return f"=={package.version}"
    file = direct or package.sdist or (package.wheels or ())[0]
    url = getattr(file, "url", None) or Path(os.path.abspath(folder / (file.path or ""))).as_uri()
    url = f"{package.vcs.type}+{url}@{package.vcs.commit_id}" if package.vcs else url
    return f" @ {url}" + (f"#subdirectory={direct.subdirectory}" if direct and direct.subdirectory else "")
