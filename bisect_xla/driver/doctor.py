"""Can this machine run a job? Each check says what it found and, if that will not do, how to mend it."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import git

from ..builds import Preflight, Toolchain, Workshop
from ..config import Config, End, Runtime
from ..engines import Command, Engine, holders, open_engine, settle_engine
from ..history import Mirror, commit_of, complaint, run_git
from ..journal import Journal
from ..model.errors import InfrastructureError, UsageError
from ..model.progress import Progress
from ..model.text import count, size
from ..packages import Python, find_python
from ..storage import Cache, Scratch, Store, default_root
from ..upstream import facts, recipe, tpu
from ..upstream.checkouts import Checkout
from ..upstream.traps import Check, State
from .held_torch import may_hold_torch
from .limits import check_supported
from .outline import Outline, outline
from .sources import Sources

_OLDEST_GIT = (2, 29)  # which fetches the files of a partial clone in bulk
_LEAST_DISK = 10e9  # two releases with torch's CUDA libraries


@dataclass(frozen=True)
class Diagnosis:
    checks: list[Check]

    @property
    def is_healthy(self) -> bool:
        return all(check.state != "problem" for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        return {"healthy": self.is_healthy, "checks": [asdict(check) for check in self.checks]}


def diagnose(config: Config | None, progress: Progress) -> Diagnosis:
    """Without a config it contacts nothing but Docker. It pulls no image, and mirrors only to find an end."""
    checks = [_git(), _chips(config)]
    try:
        cache = Cache(default_root())
    except UsageError as error:
        return Diagnosis([*checks, Check("disk", "problem", "the cache cannot be written", str(error))])
    with contextlib.closing(cache):
        checks += _room(config, cache)
        if config is None:
            return Diagnosis([*checks, *_engine(None, None, cache, lambda *_: ())])
        with contextlib.closing(Sources(config, cache, progress)) as sources:
            checks += _job(config, sources, cache)
    return Diagnosis(checks)


def _job(config: Config, sources: Sources, cache: Cache) -> Iterator[Check]:
    yield from (access := list(_access(config, sources)))
    if config.search.depth == "commit" and not config.has_own_recipe:
        yield from _histories(config, sources)
    if config.store:
        yield _store(config.store)
    image, ends = None, None
    try:
        check_supported(config)
        image = config.runtime.image
        if _compiles_upstream(config) or not image:
            ends = outline(config, sources)
            image = image or ends.image(config)
        _find_the_ends(config, sources)
    except (UsageError, InfrastructureError) as error:
        if all(check.state != "problem" for check in access):  # otherwise those have said why
            key = error.key if isinstance(error, UsageError) else None
            yield Check("config", "problem", str(error), f"See {config.locate(key or 'bad')}.")

    def inside(engine: Engine, python: Python) -> Iterator[Check]:
        if sources.nightlies and not config.has_own_recipe:
            yield from _blas(engine)
        if ends and _compiles_upstream(config):
            journal = Journal(engine.scratch.folder("doctor"), access="snapshot", redactor=config.redactor())
            with contextlib.closing(journal):
                yield from _preflight(config, sources, ends, python, Workshop(engine, cache, journal, sources.progress))

    yield from _engine(config, image, cache, inside)


def _histories(config: Config, sources: Sources) -> Iterator[Check]:
    """Which clones the search will need, and whether the local ones have the releases that the ends name."""
    is_held = may_hold_torch(config)
    pytorch = "pytorch's only if xla does not explain the failure" if is_held else "so is pytorch's"
    yield Check("history", "ok", f"xla's is needed, and {pytorch}")
    versions = [str(end.word) for end in (config.good, config.bad) if end and end.is_version]
    for repo, mirror in sources.mirrors.items():
        lacks = [version for version in versions if mirror.remote.is_local and not _has_release(mirror, version)]
        if lacks:
            outcome = (
                "only xla's commits can be searched"
                if is_held and repo == "pytorch"
                else "the search may end at a release"
            )
            found = f"{mirror.remote} has no tag for {' or '.join(lacks)}, so {outcome}"
            yield Check("history", "warning", found, "Run `git fetch --tags` there.")


def _has_release(mirror: Mirror, version: str) -> bool:
    """By the series, since torch and torch_xla differ in their patch releases. It copies nothing."""
    series = ".".join(version.lower().removeprefix("v").split(".")[:2])
    try:
        return bool(run_git(mirror.remote.url, "tag", "--list", f"v{series}.*", f"{series}.*"))
    except (git.GitError, OSError):
        return True  # the check of access says what is wrong


def _find_the_ends(config: Config, sources: Sources) -> None:
    """As far as they name commits of local clones."""
    for key, end in (("good", config.good), ("bad", config.bad)):
        for repo, mirror in sources.mirrors.items():
            if end and not end.word and mirror.remote.is_local and (ref := end.ref(repo)):
                commit_of(mirror, ref, f"{key}.{repo}")


def _compiles_upstream(config: Config | None) -> bool:
    if config is None or config.search.depth != "commit" or not config.search.compile:
        return False
    return not all(repo.build for repo in config.repositories.values())


def _git() -> Check:
    try:
        version = re.findall(r"\d+", run_git("/", "version"))
    except (git.GitError, OSError):
        version = []
    if tuple(map(int, version[:2])) < _OLDEST_GIT:
        return Check("git", "problem", ".".join(version) or "none", "Install git {}.{} or later.".format(*_OLDEST_GIT))
    return Check("git", "ok", ".".join(version[:3]))


def _chips(config: Config | None) -> Check:
    if config and config.cluster:
        return Check("chips", "ok", "runs are on the cluster, whose nodes this does not check")
    chips, is_needed = tpu.find_chips(), config is not None and config.reproducer.device == "tpu"
    if problem := chips.problem:
        if not (is_needed or chips.types):
            return Check("chips", "ok", "no TPU, so `device: cpu` is what runs here")
        found, _, mend = problem.partition(". ")
        return Check("chips", "problem" if is_needed else "warning", found, f"{mend}.")
    if busy := holders(chips.nodes):
        return Check("chips", "warning", f"{chips}, in use by process {', '.join(busy)}", "Runs will wait for it.")
    return Check("chips", "ok", f"{chips}, free")


def _store(url: str) -> Check:
    try:
        return Check("store", "ok", f"{count(len(Store(url).keys()), 'build')} in {Store(url)}")
    except (UsageError, InfrastructureError) as error:
        return Check("store", "problem", str(error), "Check `store`, and this machine's credentials for it.")


def _room(config: Config | None, cache: Cache) -> Iterator[Check]:
    free = shutil.disk_usage(cache.root).free
    found = f"{size(free)} free in {cache.root.parent}"
    mend = "Run `bisect-xla cache prune --max-size SIZE`, or set BISECT_XLA_CACHE to a folder on a larger disk."
    yield Check("disk", "ok", found) if free >= _LEAST_DISK else Check("disk", "warning", found, mend)
    if _compiles_upstream(config) and (lacks := recipe.shortcomings(cache.root)):
        yield Check("size", "warning", "; ".join(lacks), "Use a larger machine, or set `search: {compile: false}`.")


def _access(config: Config, sources: Sources) -> Iterator[Check]:
    def check(what: object, look: Callable[[], str | None], mend: str) -> Check:
        try:
            return Check("access", "ok", f"{what}{look() or ''}")
        except git.GitCommandError as error:
            return Check("access", "problem", f"{what}: {complaint(error)}", mend)
        except (InfrastructureError, UsageError) as error:
            return Check("access", "problem", str(error), mend)

    for repo, mirror in sources.mirrors.items() if config.search.depth == "commit" else ():
        reached = check(mirror.remote, mirror.remote.check, f"Check repos.{repo}.url and your git credentials.")
        is_optional = repo == "pytorch" and may_hold_torch(config)
        yield replace(reached, state="warning") if is_optional and reached.state == "problem" else reached
    if nightlies := sources.nightlies:
        listed = check(nightlies, lambda: f", with {count(nightlies.size, 'wheel')}", "Check `prebuilt` and any proxy.")
        if listed.state == "ok" and not nightlies.size:
            state: State = "warning" if config.search.compile and config.search.depth == "commit" else "problem"
            listed = Check("access", state, listed.found, "Put wheels of torch and torch_xla there.")
        yield listed
    if sources.has_releases:
        index, package = sources.index, facts.PACKAGES["xla"]
        yield check(
            index, lambda: f", with {count(len(index.wheels(package)), 'wheel')} of {package}", "Check pip's index-url."
        )


def _engine(
    config: Config | None, image: str | None, cache: Cache, inside: Callable[[Engine, Python], Iterable[Check]]
) -> Iterator[Check]:
    """`inside` makes further checks, if the engine and its Python work."""
    runtime = config.runtime if config else Runtime()
    choice = {"engine": "local"}
    if runtime.engine == "local":
        yield Check("engine", "ok", "local, as the config says")
    else:
        from ..engines.container import connect, has_image  # docker is slow to import

        try:
            with contextlib.closing(connect()) as client:
                yield Check("engine", "ok", f"Docker {client.version()['Version']}")
                if image and has_image(client, image):
                    choice = settle_engine(runtime, image, Progress())
                    yield Check("image", "ok", image)
                elif image:
                    yield Check(
                        "image", "warning", f"{image} is not here", f"`run` will pull it, or: docker pull {image}"
                    )
                    return
        except InfrastructureError as error:
            found, _, mend = str(error).partition(". ")
            if runtime.engine == "docker":
                yield Check("engine", "problem", found, mend)
                return
            yield Check("engine", "warning", f"{found}, so jobs run on this machine itself", mend)
    with contextlib.closing(Scratch(cache)) as scratch:
        try:
            with contextlib.closing(open_engine(choice, runtime, scratch)) as engine:
                python = find_python(engine, runtime.python)
                yield _python(config, engine, python)
                yield from inside(engine, python)
        except (InfrastructureError, UsageError) as error:
            yield Check("python", "problem", str(error), "Set runtime.python, or choose an image with Python 3.8+.")


def _python(config: Config | None, engine: Engine, python: Python) -> Check:
    found = f"{python.version} on {python.machine}, in the {engine.name} engine"
    if config and config.has_own_recipe:
        return Check("python", "ok", found)
    if python.machine != "x86_64":
        return Check("python", "warning", found, "Upstream's wheels are for x86-64. Elsewhere, set `prebuilt: none`.")
    if python.libpython is None:
        mend = "torch_xla needs one. On Debian, install libpython{}.{}.".format(*python.series)
        return Check("python", "warning", f"{found}, without a shared libpython", mend)
    return Check("python", "ok", found)


def _preflight(config: Config, sources: Sources, ends: Outline, python: Python, workshop: Workshop) -> list[Check]:
    toolchain = Toolchain(config, sources.mirrors, python, workshop, ends.newest)
    try:
        return Preflight(toolchain).of(
            [
                toolchain.checkout(repo, sha) if (sha := _at_hand(mirror, end, time)) else Checkout.assumed(repo, time)
                for repo, mirror in sources.mirrors.items()
                if repo in toolchain.repos
                for end, time in ((config.good, ends.oldest), (config.bad, ends.newest))
            ]
        )
    except (InfrastructureError, UsageError) as error:
        return [Check("tools", "problem", str(error), "The preflight needs the repositories and pip's index.")]


def _at_hand(mirror: Mirror, end: End | None, time: float) -> str | None:
    """The commit at about that end, unless the repository would have to be downloaded for it."""
    if not mirror.at_hand("HEAD"):
        return None
    named = end and not end.is_dated and (ref := end.ref(mirror.repo)) and mirror.at_hand(ref)
    return named or mirror.last_before(time) or mirror.first_parents(mirror.tip)[-1]


def _blas(engine: Engine) -> Iterator[Check]:
    with engine.scratch.temporary("blas") as folder:
        script = f"/sbin/ldconfig -p; ls {facts.SYSTEM_LIBRARIES} $(echo $LD_LIBRARY_PATH | tr : ' ')"
        engine.run(Command(script, Path("/"), engine.base_env, folder / "log", timeout=60))
        listed = (folder / "log").read_text(errors="replace")
    for name, mend in facts.BLAS.items():
        if name not in listed:
            yield Check("libraries", "warning", f"no {name}, which upstream's nightlies of torch link to", mend)
