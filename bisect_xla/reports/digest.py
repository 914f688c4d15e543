"""What the terminal summary and the reports all say, before any of them formats it."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterable

from ..model.checks import QUESTIONS, CheckName
from ..model.pair import REPOS, Commit, Pair
from ..model.result import Result, Side, Suspect
from ..model.text import count, duration
from ..model.trial import Trial

_CACHE_FOLDER = re.compile(r"(?<![\w:/.])/(?:[^/\s]+/)*[0-9a-f]{16,24}/(?:tree/|run/)?")

ANSWERS = {"shown": "Yes.", "refuted": "No.", "untested": "Could not be tested."}  # to the checks' questions


def title(result: Result) -> str:
    if result.status == "found":
        step = "pair of commits" if result.culprits[1:] else result.depth
        return f"Found the {step} with the fix" if result.direction == "fix" else f"Found the first bad {step}"
    if result.status == "range" and result.reason_code is None:
        return "Not finished"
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


def question(result: Result, check: CheckName) -> str:
    is_applied = check == "revert" and result.culprits and (result.direction == "fix") != result.culprits[0].removed
    return QUESTIONS[check].replace("undoing", "applying") if is_applied else QUESTIONS[check]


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


def spending(result: Result) -> list[tuple[str, float]]:
    names: dict[str, str] = {repo: f"Building {result.projects[repo].name}" for repo in REPOS}
    names |= {"installs": "Installing wheels", "runs": "Running the reproducer", "rest": "Assembly, warm-up and set-up"}
    return [(names[kind], seconds) for kind, seconds in result.spent.items()]


def named(result: Result) -> tuple[Commit, ...]:
    """The culprits or, short of that, the likely commit."""
    return result.culprits or ((result.likely,) if result.likely else ())


def no_commit(result: Result) -> str:
    """What stands in a commit's place when none is named."""
    if result.status == "found" and result.good and result.bad:
        (_, older), (_, newer) = sides(result)
        return f"not searched for; the change came with {newer.pair.label}, after {older.pair.label}"
    if result.reason_code == "environment_differs" or not (result.suspects or result.suspect_releases):
        return "none is named"
    return f"none is named; {count(len(result.suspects or result.suspect_releases), f'{result.depth}')} under suspicion"


def repositories(result: Result) -> str:
    commits = result.culprits or [suspect.commit for suspect in result.suspects]
    names = [result.projects[repo].name for repo in REPOS if any(commit.repo == repo for commit in commits)]
    is_known = names and result.reason_code != "environment_differs"
    return (" and " if result.culprits else " or ").join(names) if is_known else "not known"


def commands(result: Result) -> list[tuple[str, str]]:
    """For each side that was tried, a command that runs it often enough to show the failure 19 times in 20."""
    rerun, bad = result.rerun, result.bad
    if rerun is None:
        return []
    rate = bad.failures / bad.runs if bad and bad.failures else 1
    times = ["-n", str(math.ceil(math.log(0.05) / math.log(1 - rate)))] if rate < 1 else []
    tried = {trial.pair.key for trial in result.trials}
    start = ["bisect-xla", "try", f"./{rerun.config}" if rerun.config.startswith("-") else rerun.config]
    return [
        (name, shlex.join([*start, _typed(side.pair, rerun.has_wheels), *times, *rerun.options]))
        for name, side in sides(result)
        if side.pair.key in tried
    ]


def _typed(pair: Pair, has_wheels: bool) -> str:
    made = f"@{pair.over or 'source'}" if has_wheels else ""
    return pair.release or pair.nightly or f"{pair.pytorch[:12]}+{pair.xla[:12]}{made}"


def way(pair: Pair) -> str:
    """How it was made, where its label and versions do not say."""
    return f"nightly {pair.nightly}" if pair.nightly else f"Python over {pair.over}" if pair.over else ""


def shortened(lines: Iterable[str]) -> list[str]:
    """Without the folders of the cache, which are long and mean nothing on another machine."""
    return [_CACHE_FOLDER.sub("…/", line[:2000]) for line in lines]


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
