"""The parts of a Result that explain an answer without being one: where it lies, what it cost, how to repeat it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ..journal import checks_of
from ..model.build import INSTALLS
from ..model.pair import REPOS, Pair, Repo, Timeline
from ..model.result import Course, Rerun, Result, Totals
from .checks import check_trials
from .job import Job
from .loop import Bisection
from .pins import pins_of


def with_details(result: Result, job: Job) -> Result:
    tails = {
        t.attempt.log: job.bench.logs.tail(t.attempt) for t in result.trials if not (t.failure and t.failure.excerpt)
    }
    return replace(result, course=_course(result, job), rerun=_rerun(job), tails=tails)


def with_costs(result: Result, bisection: Bisection) -> Result:
    """Of the search and the checks, whose trials it also gets."""
    job, for_checks = bisection.job, tuple(check_trials(bisection))
    runs = sum(trial.attempt.stage == "run" for trial in (*result.trials, *for_checks))
    installs = sum(build.kind in INSTALLS for build in job.journal.builds())
    builds = len(job.journal.builds()) - (0 if job.config.search.depth == "release" else installs)
    seconds = job.journal.cost(job.bench.experiment) + job.journal.cost(checks_of(job.bench.experiment))
    result = replace(result, totals=Totals(builds, runs, seconds, installs), check_trials=for_checks)
    return replace(result, spent=_spent(result, job))


def _course(result: Result, job: Job) -> Course:
    timeline = job.timeline
    order, last = -1 if timeline.direction == "fix" else 1, len(timeline.pairs) - 1
    pairs, commits = timeline.pairs[::order], timeline.commits[::order]
    arrival: dict[Repo, dict[str, int]] = {
        repo: {pair.commit(repo): at for at, pair in reversed(list(enumerate(pairs)))} for repo in REPOS
    }

    def place(pair: Pair) -> tuple[int, int]:
        position = timeline.position(pair)
        if position is None and job.coarser and pair.release:
            position = _beyond(timeline, job.coarser, pair)
        if position is None:
            xla = arrival["xla"][pair.xla]
            return arrival["pytorch"].get(pair.pytorch, xla), xla  # a torch that was held may have no known commit
        return (position, position) if order == 1 else (last - position, last - position)

    sides = [side.pair for side in (result.good, result.bad) if side]
    tested = {pair.key: pair for pair in [*sides, *(trial.pair for trial in result.trials)]}
    suspects = {suspect.commit.sha for suspect in result.suspects} | set(result.suspect_releases)
    names = [commit.sha for commit in commits] or [pair.label for pair in pairs[1:]]
    return Course(
        steps=tuple(commit.repo for commit in commits) or (None,) * last,
        places={key: place(pair) for key, pair in tested.items()},
        arrivals={name: at for at, name in enumerate(names, start=1) if name in suspects},
    )


def _beyond(timeline: Timeline, releases: Timeline, pair: Pair) -> int:
    """For a release that was searched before the commits: it lies outside them, on its own side."""
    inside = [releases.positions[p.key] for p in timeline.prebuilt.values() if p.key in releases.positions] or [0]
    at, last = releases.positions[pair.key], len(timeline.pairs) - 1
    return at - min(inside) if at <= min(inside) else last + max(at - max(inside), 0)


def _rerun(job: Job) -> Rerun:
    config, timeline = job.config, job.timeline
    good, bad = config.good and config.good.typed, config.bad.typed
    if job.coarser:  # a new job would know only the releases at first
        good, bad = (timeline.prebuilt.get(at, timeline.pairs[at]).label for at in (0, len(timeline.pairs) - 1))
    ends = (*(("--good", good) if good else ()), "--bad", bad) if job.coarser or pins_of(job.journal) else ()
    return Rerun(config.path_from_folder, config.text, ends, has_wheels=bool(timeline.prebuilt))


def _spent(result: Result, job: Job) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)
    for build in job.journal.builds():
        spent["installs" if build.kind in INSTALLS else build.kind] += build.seconds
    attempts = (trial.attempt for trial in (*result.trials, *result.check_trials))
    spent["runs"] = sum(attempt.seconds for attempt in attempts if attempt.stage == "run")
    spent["rest"] = result.totals.seconds - sum(spent.values())
    return {kind: spent[kind] for kind in (*REPOS, "installs", "runs", "rest") if spent[kind] > 0}
