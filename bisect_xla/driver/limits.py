"""What the config can ask for and cannot have. Nothing is ignored in silence."""

from __future__ import annotations

from ..config import Config
from ..history import Trees
from ..model.errors import UsageError
from ..model.pair import REPOS, Pair
from ..upstream import eras
from .job import Job

_LISTS_A_BUILD = ("setup.py", "pyproject.toml")


def check_supported(config: Config) -> None:
    prebuilt, search = config.prebuilt, config.search
    has_no_wheels = prebuilt == "none" or (prebuilt is None and config.has_own_recipe)
    name_some = "Name a folder or URL of wheels" + ("" if config.has_own_recipe else ", or leave this key out")
    if search.depth == "release" and config.has_own_recipe and prebuilt in (None, "pypi", "none"):
        raise UsageError(
            "`release` is for published wheels, and this config has a `build`. Use commit.", key="search.depth"
        )
    if search.depth == "nightly" and (has_no_wheels or prebuilt == "pypi"):
        raise UsageError(f"`depth: nightly` needs nightly wheels. {name_some}.", key="prebuilt")
    if has_no_wheels and (search.depth == "release" or not search.compile):
        raise UsageError(f"with no wheels and no compiler, nothing can be tested. {name_some}.", key="prebuilt")
    if config.cluster and not config.store and search.depth == "commit" and search.compile:
        raise UsageError(
            "builds reach other nodes through a store. Add `store`: a shared folder or a bucket.", key="cluster"
        )


def require_buildable(job: Job) -> None:
    """Raises UsageError before the search starts, if the job's commits could not be built."""
    if refusal := obstacle(job):
        raise refusal
    if _may_compile_here(job):
        _preflight(job)


def _may_compile_here(job: Job) -> bool:
    """A job that is continued may have nothing left to build. If it has, its first build runs the preflight."""
    config, timeline = job.config, job.timeline
    if config.cluster or not job.builds.source.toolchain.repos:
        return False
    if not (timeline.commits and config.search.compile) or job.journal.attempts(job.bench.experiment):
        return False
    return not {key for needs in job.builds.needs(_ends(job)) for key in needs.values()} <= job.builds.at_hand()


def _ends(job: Job) -> list[Pair]:
    """The far end of an open range is only a limit, which the search seldom reaches."""
    return [job.timeline.pairs[at].from_source for at in ((-1,) if job.timeline.open_ended else (0, -1))]


def _preflight(job: Job) -> None:
    """Wheels may give the answer with no build at all, so a job that has some is only warned."""
    preflight, ends = job.builds.source.preflight, _ends(job)
    checks = preflight.of_pairs(ends) if job.timeline.prebuilt else preflight.require(ends)
    for check in checks:
        if check.mend:
            start = "A build would fail, if it comes to one" if check.state == "problem" else "A build may fail"
            job.progress.note(f"{start}: {check.found}. {check.mend}")
        elif check.name != "tools":
            job.progress.note(f"Preflight: {check.found}")


def obstacle(job: Job) -> UsageError | None:
    """Why this job could not get to a commit. It is known before anything is built."""
    config, timeline = job.config, job.timeline
    if not (timeline.commits and config.search.compile):
        return None
    oldest, newest = (
        timeline.pairs[-1 if timeline.direction == "fix" else 0],
        timeline.pairs[0 if timeline.direction == "fix" else -1],
    )
    for repo in (repo for repo in REPOS if not config.repositories[repo].build):
        job.mirrors[repo].require(newest.commit(repo))
        if not Trees(job.mirrors[repo]).listing(newest.commit(repo), _LISTS_A_BUILD):
            return UsageError(
                "it has no setup.py, so the built-in recipe cannot build it. Add a `build` command, "
                "or set `search: {compile: false}` to use wheels alone.",
                key=f"repos.{repo}",
            )
    if config.repos.xla.build or timeline.open_ended:
        return None
    job.mirrors["xla"].require(oldest.xla)
    if job.mirrors["xla"].time(oldest.xla) < eras.start_of(eras.OLDEST_BUILDABLE):
        return UsageError(
            f"the built-in recipe builds xla from {eras.OLDEST_BUILDABLE} on, and {oldest.xla[:10]} is older. "
            "Choose a later end, or give each repository a `build` command.",
            key="bad" if timeline.direction == "fix" else "good",
        )
    return None
