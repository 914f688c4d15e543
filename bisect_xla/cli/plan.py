"""Prints the output of `plan`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from ..commands import Plan, PlannedPair
from ..history import BY_TIME
from ..model.build import INSTALLS
from ..model.text import count, duration, one_line
from ..presets.pytorch_xla.facts import installed_with
from ..reports import wording
from ..search import Forecast
from .layout import Cell, Page, Row
from .summary import suspect_rows

_MOST_LISTED = 40  # a longer timeline is only summed up; --json has all of it


def print_plan(plan: Plan) -> None:
    page, noun = Page(), "environment" if plan.timeline.mixes_by else "pair"
    page.line(f"A search for a {plan.timeline.direction} among {count(len(plan.pairs), noun)}", "bold")
    page.gap()
    if len(plan.pairs) <= _MOST_LISTED:
        page.columns([_pair_cells(plan, planned) for planned in plan.pairs])
        page.gap()
    page.rows(_facts(plan))
    page.gap()
    if plan.ranking:
        page.rows(suspect_rows(wording.listed(plan.ranking), plan.projects))
        page.gap()
    if not (plan.always.worst.runs or plan.flaky.worst.runs):
        page.line("The search has ended, so nothing is left to do. `bisect-xla status` has its conclusion.")
        return
    heads = ["If it fails", "builds" if plan.timeline.commits else "installs", "runs", "time"]
    always = _forecast_cells("every time", plan.always)
    flaky = _forecast_cells(f"in {plan.flaky.rate:.0%} of runs", plan.flaky)
    page.columns([[Text(head, "dim") for head in heads], always, flaky])
    page.gap()
    page.rows(_notes(plan))


def _pair_cells(plan: Plan, planned: PlannedPair) -> Sequence[Cell]:
    pair, commit = planned.pair, planned.commit
    if not planned.missing:
        state = Text("cached", "green")
    elif pair.over:
        state = Text("over wheels", "green")
    elif planned.shares_builds and not pair.wheels:
        state = Text("same builds", "green")
    else:
        state = Text("to install" if pair.mix else "prebuilt" if pair.wheels else "to build")
    about = planned.why * (planned.why in plan.timeline.reasons.values()) if pair.mix else installed_with(pair)
    if commit:
        remarks = {"removed": commit.removed, "inert": planned.inert, "cancels out": commit.same_patch_as}
        remark = "".join(f"({word}) " for word, applies in remarks.items() if applies)
        about = one_line(f"{plan.names[commit.repo]}: {remark}{commit.subject}", 100)
    why = (
        f"by {planned.why}"
        if plan.timeline.commits and planned.why != BY_TIME and len(pair.commits) > 1 and not pair.wheels
        else ""
    )
    return [pair.label, state, about, Text(why, "dim")]


def _facts(plan: Plan) -> Iterator[Row]:
    timeline = plan.timeline
    first = timeline.pairs[0].label
    yield "good", f"to be found, as far as {first}" if timeline.open_ended else first
    yield "bad", timeline.pairs[-1].label
    if timeline.commits:
        commits = ", ".join(
            f"{number:,} in {plan.names[repo]}" for repo, number in plan.commits.items() if number or not timeline.held
        )
        inert = sum(planned.inert for planned in plan.pairs)
        yield "commits", f"{commits}; {inert:,} cannot change what is installed" if inert else commits
        reasons = Counter(planned.why for planned in plan.pairs)
        yield from (("paired", f"{number:,} by {why}") for why, number in reasons.most_common() if len(plan.names) > 1)
        total = len(plan.pairs)
        shared = f"; {plan.shared:,} more share the builds of the pair before" if plan.shared else ""
        yield "no compile", f"{plan.no_compile:,} of {count(total, 'pair')} ({plan.no_compile / total:.0%}){shared}"
    if timeline.mixes_by:
        yield "then", "the releases of the guilty package, which take a few more installs than this forecast has"
    for kind, stock in sorted(plan.builds.items(), key=lambda item: item[0] not in INSTALLS) if plan.names else ():
        serve = f"{count(stock.distinct, 'build')} of {plan.names.get(kind, kind)} would serve every pair"
        what = ("prebuilt", count(stock.distinct, kind)) if kind in INSTALLS else ("builds", serve)
        yield what[0], f"{what[1]}; {stock.cached:,} in the cache"
    if timeline.commits and not plan.ranking:
        lacks = "none yet; with `expect: {log: FILE}`, this ranks the commits by it"
        yield "trace", lacks if plan.ranking is None else "it names nothing that these commits touch"
    if plan.goes_on:
        yield "then", "the commits between two of these releases, which `plan` shows once they are known"
    if plan.goes_on or timeline.held:
        yield from (("history", f"{plan.names[repo]}: {need}") for repo, need in plan.histories.items())
    if timeline.commits and len(plan.names) > 1:
        yield "labels", Text(wording.labels(plan.names, bool(timeline.prebuilt)), "dim")
    if plan.obstacle:
        yield "refused", Text(f"`run` will not start: {plan.obstacle}", "yellow")
    if plan.trials:
        yield "journal", f"{count(plan.trials, 'trial')}; this plans from there on"


def _forecast_cells(case: str, forecast: Forecast) -> Sequence[Cell]:
    mean, worst = forecast.mean, forecast.worst
    figures = [
        (f"{mean.builds:.0f}", f"{worst.builds:.0f}"),
        (f"{mean.runs:.0f}", f"{worst.runs:.0f}"),
        (duration(mean.seconds), duration(worst.seconds)),
    ]
    return [case, *(Text.assemble((usual, "bold"), (f" (worst {most})", "dim")) for usual, most in figures)]


def _notes(plan: Plan) -> Iterator[Row]:
    for label, measured in (("measured", True), ("assumed", False)):
        times = {kind: timing for kind, timing in plan.times.items() if timing.measured == measured}
        if times:
            yield label, ", ".join(f"{duration(t.seconds)} {_work(plan, kind)}" for kind, t in times.items())
    yield "assumed", "one worker, one change, and no further pair that cannot be tested"
    if plan.budget_left is not None:
        is_short = plan.budget_left < max(plan.always.worst.seconds, plan.flaky.worst.seconds)
        yield "budget", f"{duration(plan.budget_left)} left{', so the answer may be a range' if is_short else ''}"


def _work(plan: Plan, kind: str) -> str:
    without_a_build = {"run": "for a run", "release": "to install a release", "nightly": "to install a nightly"}
    without_a_build |= {"release": "to install an environment"} if plan.timeline.mixes_by else {}
    return without_a_build.get(kind, f"to build {plan.names.get(kind, kind)}")
