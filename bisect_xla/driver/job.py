"""Puts the parts of a job together, and freezes whatever could move under it."""

from __future__ import annotations

import contextlib
import functools
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ..builds import Builds, Libraries, NightlyBuilds, NotBuilt, OverWheels, ReleaseBuilds, SourceBuilds, Workshop
from ..config import Config, End
from ..engines import end_strays, open_engine, settle_engine
from ..history import Mirror
from ..journal import Journal
from ..model.errors import UsageError
from ..model.pair import Pair, Repo, Timeline
from ..model.progress import Progress
from ..model.text import count, without_credentials
from ..model.trial import PLAIN, Attempt, Load, Variation
from ..packages import Installer, Python, find_python
from ..reports.digest import labels
from ..storage import Cache, Scratch, digest
from ..trials import Bench, Inputs, LogReader
from ..upstream.pythons import python_for_nightlies, python_for_releases
from ..verdicts import Hunt
from ..workers import Crew
from .conditions import KeptConditions
from .outline import Outline, outline
from .pins import pins_of
from .sources import Sources
from .timelines import Timelines

Mirrors = dict[Repo, Mirror]


@dataclass(frozen=True)
class Job:
    config: Config
    timeline: Timeline
    hunt: Hunt
    builds: Builds
    bench: Bench
    journal: Journal
    progress: Progress
    environment: dict[str, str]  # for the report
    mirrors: Mirrors
    workshop: Workshop
    crew: Crew | None  # where there are several workers, or a cluster
    conditions: KeptConditions
    # Releases are not ancestors of each other, so no one timeline of commits passes through them all. They are
    # searched first, and then the job goes on between two of them.
    finer: Callable[[Pair, Pair], tuple[Timeline, Callable[[], Timeline] | None]] | None = None
    coarser: Timeline | None = None
    whole: Callable[[], Timeline] | None = None  # where the timeline holds torch: the one with pytorch's commits too

    def between(self, good: Pair, bad: Pair) -> Job:
        assert self.finer
        timeline, whole = self.finer(good, bad)
        return replace(self, timeline=timeline, finer=None, coarser=self.timeline, whole=whole)

    def with_pytorch(self) -> Job:
        """Fetches pytorch's history."""
        assert self.whole
        return replace(self, timeline=self.whole(), whole=None)

    def attempt(self, pair: Pair, variation: Variation = PLAIN, in_turn: bool = False, warm_up: bool = True) -> Attempt:
        """One at a time: in this process, unless the job is on a cluster."""
        if self.crew and self.crew.is_remote:
            return self.crew.attempt(pair, variation, in_turn)
        attempt = self.bench.attempt(pair, variation, warm_up)
        return replace(attempt, load=Load(socket.gethostname(), 1, in_turn=True)) if in_turn else attempt

    def check_device(self) -> None:
        """Before any build, which would be wasted. A cluster's nodes check their own."""
        if not self.config.cluster:
            self.bench.device.check()

    def introduce(self) -> None:
        """Say what is about to be tested, and where."""
        timeline, environment = self.timeline, self.environment
        span = count(len(timeline.commits or timeline.pairs), timeline.depth)
        span += " of xla" if timeline.holds_torch else ""
        span += f", {len(timeline.prebuilt):,} of them with wheels" if timeline.prebuilt else ""
        where = f"in Docker ({environment['image']})" if "image" in environment else "on the local engine"
        jobs, cluster = self.config.search.jobs, self.config.cluster
        workers = f", and {count(jobs, 'worker')}{' on Ray' if cluster else ''}" if self.crew else ""
        self.progress.note(
            f"Looking for a {timeline.direction} among {span}, {where} with Python {environment['python']}{workers}"
        )
        if timeline.commits and timeline.prebuilt:
            self.progress.note(labels({r: each.name or r for r, each in self.config.repositories.items()}, True))
        if timeline.holds_torch:
            self.progress.note(
                "torch is held at its wheels. pytorch is cloned only if xla does not explain the failure"
            )
        if limitation := self.bench.capture.limitation:
            self.progress.note(f"Crashes will show Python frames only, since {limitation}")


@contextlib.contextmanager
def open_job(
    config: Config, cache: Cache, journal: Journal, progress: Progress, may_install: bool = True
) -> Iterator[Job]:
    """Without `may_install`, the job is only for looking at, and `journal` has to be a snapshot."""
    end_strays()
    pins = pins_of(journal)
    config = pins.over(config, journal.folder) if pins else config
    hunt = Hunt(config.expect, pins.failure) if pins and pins.failure else _hunt(config, journal)
    may_be_one_pair = pins is not None and pins.good is None and pins.failure is None  # it is only to be tested
    runtime, search = config.runtime, config.search
    with contextlib.ExitStack() as stack:
        sources = stack.enter_context(contextlib.closing(Sources(config, cache, progress)))
        name = _name_of_the_range(config)
        ends = Outline.from_json(
            journal.freeze(f"outline {name}", lambda: outline(config, sources, may_be_one_pair).to_json())
        )
        choice = journal.freeze(
            f"engine {digest(runtime.engine, runtime.image or ends.image(config))}",
            lambda: settle_engine(runtime, ends.image(config), progress, may_pull=may_install),
        )
        scratch = stack.enter_context(contextlib.closing(Scratch(cache)))
        engine = stack.enter_context(contextlib.closing(open_engine(choice, runtime, scratch)))
        workshop = Workshop(engine, cache, journal, progress)
        cache.tell = workshop.say_once
        python = _python(config, workshop, sources, ends)
        installer = Installer(sources.index, python, cache, scratch, progress)
        builds = _builds(config, sources, installer, python, workshop, ends)

        timelines = Timelines(config, sources, python, ends, journal, builds, name, may_be_one_pair)

        def finer(good: Pair, bad: Pair) -> tuple[Timeline, Callable[[], Timeline] | None]:
            return timelines.between(End(good.release), End(bad.release))

        releases = ends.releases
        if releases and search.depth != "release" and len(releases.pairs) == 2 and not releases.open_ended:
            timeline, whole = finer(*releases.pairs)
        else:
            timeline, whole = (releases, None) if releases else timelines.between(config.good, config.bad)
        source_commit = _source_commit(config, journal, timeline, builds, sources.mirrors, may_install)
        bench = Bench(config, builds, sources.mirrors, python, installer, workshop, source_commit)
        conditions = KeptConditions(workshop, bench, Inputs(config, python, workshop, bench.files.left_out))
        crew = None
        if journal.access == "exclusive":
            journal.announce(bench.experiment)
            if search.jobs > 1 or config.cluster:
                crew = stack.enter_context(contextlib.closing(Crew(config, builds, bench, sources.mirrors, workshop)))
        environment = {**choice, "python": python.version, "device": config.reproducer.device}
        job = Job(
            config,
            timeline,
            hunt,
            builds,
            bench,
            journal,
            progress,
            environment,
            sources.mirrors,
            workshop,
            crew,
            conditions,
        )
        yield replace(job, finer=finer if timeline is releases and search.depth != "release" else None, whole=whole)


def _hunt(config: Config, journal: Journal) -> Hunt:
    pasted = LogReader(config, journal.folder).read(config.expect.log).failure if config.expect.log else None
    if pasted and pasted.kind == "none":
        raise UsageError("that log shows no failure. Paste more of it, or describe the failure.", key="expect.log")
    return Hunt(config.expect, pasted)


def _name_of_the_range(config: Config) -> str:
    search, prebuilt = config.search, config.prebuilt and without_credentials(config.prebuilt)
    places = [(without_credentials(r.url or ""), r.branch, bool(r.build)) for r in config.repositories.values()]
    only_releases = prebuilt == "pypi" and not search.compile
    return digest(config.good, config.bad, search.depth, search.find, prebuilt, places, only_releases)


def _python(config: Config, workshop: Workshop, sources: Sources, ends: Outline) -> Python:
    """Frozen too: continuing from a shell with another PATH must not start a new experiment."""
    engine, wanted = workshop.engine, config.runtime.python
    served = [pair.release for pair in ends.releases.pairs] if ends.releases else []

    @functools.cache
    def choose() -> Python:
        if ends.releases:
            return python_for_releases(engine, wanted, sources.releases, ends.releases.pairs)
        if sources.nightlies and not (wanted or config.has_own_recipe):
            return python_for_nightlies(engine, sources.nightlies.days_by_python(ends.oldest, ends.newest))
        return find_python(engine, wanted)

    command = workshop.journal.freeze(f"python {digest(engine.identity, wanted, served)}", lambda: choose().command)
    return choose() if choose.cache_info().currsize else find_python(engine, command)


def _builds(
    config: Config, sources: Sources, installer: Installer, python: Python, workshop: Workshop, ends: Outline
) -> Builds:
    source = SourceBuilds(config, sources.mirrors, python, workshop, era=ends.newest)
    return Builds(
        config,
        source,
        ReleaseBuilds(sources.releases, installer, python, workshop),
        NightlyBuilds(sources.fetcher, workshop),
        OverWheels(source.inputs, config.with_own_lists, workshop),
        Libraries(installer, python, workshop, sources.libtpu_pages),
    )


def _source_commit(
    config: Config, journal: Journal, timeline: Timeline, builds: Builds, mirrors: Mirrors, may_install: bool
) -> str | None:
    """The commit at which `reproducer.source` is held, unless it follows the pair."""
    source, key = config.reproducer.source, "reproducer.source.ref"
    if source is None or source.ref == "tested":
        return None
    end = {"good": timeline.pairs[0], "bad": timeline.pairs[-1]}.get(source.ref)

    def resolve() -> str:
        if end is None:
            return mirrors[source.repo].resolve(source.ref, key)
        if end.release and not may_install and not set(builds.needs([end])[0].values()) <= builds.at_hand():
            return "unknown"  # it would be frozen if anything had run, so no trial is missed
        with contextlib.suppress(NotBuilt):
            if sha := end.commit(source.repo) or builds.ready(end).pair.commit(source.repo):  # a release's wheels say
                return sha
        raise UsageError(f"the commit of {end.label} is not known. Name a tag.", key=key)

    return str(journal.freeze(f"source {source.repo} {end.key if end else source.ref}", resolve))
