"""What the terminal summary and the Markdown report both say, before either formats it."""

from __future__ import annotations

from ..model.pair import Pair
from ..model.result import Result, Side, Suspect
from ..model.text import count, duration
from ..model.trial import Trial


def title(result: Result) -> str:
    if result.status == "found":
        step = result.depth
        return f"Found the {step} with the fix" if result.direction == "fix" else f"Found the first bad {step}"
    if result.reason_code == "never_worked":
        return "No pair passes"
    if result.reason_code == "contradictory":
        return "The results do not fit a single change"
    if result.reason_code == "environment_differs":
        return "The wheels differ, and no commit is to blame"
    if result.likely and result.status == "range":
        return "Found a likely commit, not confirmed"
    return {
        "range": "Narrowed to a range",
        "not_reproduced": "Not reproduced",
        "good_end_fails": "The good end does not pass",
        "infrastructure": "Stopped by the machine",
        "interrupted": "Interrupted",
    }[result.status]


def sides(result: Result) -> list[tuple[str, Side]]:
    """Oldest first."""
    named = [(name, side) for name, side in (("good", result.good), ("bad", result.bad)) if side]
    return named[::-1] if result.direction == "fix" else named


def likeliest(result: Result, most: int) -> list[Suspect]:
    return sorted(result.suspects, key=lambda suspect: -suspect.probability)[:most]


def tally(side: Side) -> str:
    return f"failed {side.failures} of {count(side.runs, 'run')}" if side.runs else "no verdict"


def cost(result: Result) -> str:
    totals = result.totals
    work = [count(totals.builds, "build")] if result.depth == "commit" else []
    work += [count(totals.installs, "install")] if totals.installs or not work else []
    return ", ".join([*work, count(totals.runs, "run"), duration(totals.seconds)])


def way(pair: Pair) -> str:
    """How it was made, where its label and versions do not say."""
    return f"nightly {pair.nightly}" if pair.nightly else f"Python over {pair.over}" if pair.over else ""


def untested(result: Result) -> list[Trial]:
    """The last trial of each pair that never gave evidence."""
    tested = {trial.pair.key for trial in result.trials if trial.is_evidence}
    return list({trial.pair.key: trial for trial in result.trials if trial.pair.key not in tested}.values())


def detail(trial: Trial) -> str:
    if trial.outcome == "pass":
        return ""
    if trial.failure is None:
        return trial.why
    if trial.attempt.stage == "build" and trial.failure.kind == "exit" and trial.failure.message:
        return trial.failure.message
    return (
        trial.failure.headline
        if trial.attempt.stage in ("run", "warm-up")
        else f"{trial.why}: {trial.failure.headline}"
    )
