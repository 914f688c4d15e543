"""A job's attempts and marks, judged and counted for the search."""

from __future__ import annotations

import functools
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

from ..builds import patch_name
from ..model.conditions import Conditions
from ..model.pair import REPOS, Pair, Timeline
from ..model.result import Side
from ..model.trial import RECIPE, Attempt, Marking, Outcome, Trial
from ..search import Tally, Transition
from ..verdicts import Hunt, judge

_OVERRULED = {"good": "target", "bad": "pass"}  # the outcome that a mark sets aside, in the trials before it


class Evidence:
    def __init__(
        self,
        timeline: Timeline,
        coarser: Timeline | None,
        bad_ends: list[Pair],
        hunt: Hunt,
        earlier: list[Attempt],
        retry_ends: bool,
        distrusts: Callable[[Pair], str | None],
        conditions: Conditions,
    ) -> None:
        """`coarser` has the releases that were searched first, and `bad_ends` the ways of making the bad end.

        `distrusts` says why a pair's trials are no evidence, if an earlier release of the tool made them.
        """
        self._distrusts = functools.cache(distrusts)
        self._timeline, self._hunt = timeline, hunt
        self._bad_ends = {pair.key: pair for pair in [*(coarser.pairs[-1:] if coarser else ()), *bad_ends]}
        listed = [
            *(coarser.pairs if coarser else ()),
            *(timeline.prebuilt.values() if timeline.commits else timeline.pairs),
        ]
        self._prebuilt = {pair.key for pair in listed}
        self._wheels = {pair.wheels: pair.pytorch for pair in timeline.prebuilt.values()}
        self._commits = {repo: {pair.commit(repo) for pair in timeline.pairs} for repo in REPOS}
        self._shunned: set[str] = set()
        self.marks: dict[str, Marking] = {}
        self._earlier = len(earlier) if retry_ends else 0
        self._attempts = earlier
        self.judge_again(conditions)

    def judge_again(self, conditions: Conditions) -> None:
        """Starts from the first attempt, since other conditions set other trials aside."""
        attempts, self._attempts, self._conditions = self._attempts, [], conditions
        self._failed_warm_up: set[str] = set()
        self._numbers: list[int] = []  # each trial's place among all of the experiment's attempts
        self.outdated: Counter[str] = Counter()  # how many trials were set aside, by the reason
        self.target = self._hunt.target([])
        self.learned_from_stand_in = False
        self.trials: list[Trial] = []
        for attempt in attempts:
            self.add(attempt)

    def add(self, attempt: Attempt) -> Trial:
        """Attempts beyond the ends, which may have moved since, are judged but not kept."""
        self._attempts.append(attempt)
        trial = judge(attempt, self.target)
        if not self.covers(attempt.pair):
            return trial
        if why := self.why_outdated(attempt):
            self.outdated[why] += 1
            return trial
        self.trials.append(trial)
        self._numbers.append(len(self._attempts) - 1)
        if self._can_teach(attempt) and (target := self._hunt.target(self.of(attempt.pair))):
            is_the_end = attempt.pair.release or self._timeline.position(attempt.pair) == len(self._timeline.pairs) - 1
            self.target, self.learned_from_stand_in = target, not is_the_end
            self.trials = [judge(trial.attempt, target) for trial in self.trials]
        if trial.attempt.stage == "warm-up" and trial.outcome != "infrastructure":
            self._failed_warm_up.add(attempt.pair.key)
        if self._failed_warm_up:
            broken = self._failed_warm_up - self.warm_pairs().keys()
            self.trials = [
                _voided(each) if each.attempt.stage == "run" and each.pair.key in broken else each
                for each in self.trials
            ]
        return self.trials[-1]

    def why_outdated(self, attempt: Attempt) -> str | None:
        """Why it was set aside, in words that follow "3 trials"."""
        if attempt.recipe < RECIPE and (why := self._distrusts(attempt.pair)):
            return f"by an earlier version of this tool, since {why}"
        return self._conditions.why_set_aside(attempt)

    def warm_pairs(self) -> dict[str, Pair]:
        """Those that have passed their warm-up, by key."""
        attempts = (trial.attempt for trial in self.trials)
        return {each.pair.key: each.pair for each in attempts if each.stage == "run" and not each.warm_up_is_due}

    def _can_teach(self, attempt: Attempt) -> bool:
        """What was learned from older wheels gives way to the bad end itself, if that fails only in another way."""
        if attempt.pair.key not in self._bad_ends:
            return False
        if self.learned_from_stand_in and attempt.pair == self._timeline.pairs[-1]:
            return not self.side(attempt.pair).failures
        return self.target is None

    def covers(self, pair: Pair) -> bool:
        """On the timeline, or made of two commits that are."""
        if pair.release or pair.nightly or not self._timeline.commits:
            return pair.key in self._prebuilt
        if pair.over and pair.over not in self._wheels:
            return False
        if self._timeline.holds_torch:  # then it has to have the torch of its wheels
            return pair.xla in self._commits["xla"] and pair.pytorch == self._wheels.get(pair.over, "")
        has_the_wheels_torch = pair.over and not pair.pytorch
        return pair.xla in self._commits["xla"] and bool(
            has_the_wheels_torch or pair.pytorch in self._commits["pytorch"]
        )

    def is_end(self, pair: Pair) -> bool:
        """One that the user named, or that stands in for one."""
        pairs = self._timeline.pairs
        named = [pairs[-1].key, *([] if self._timeline.open_ended else [pairs[0].key])]
        return pair.key in self._bad_ends or pair.key in named or self._timeline.plain(pair).key in named

    def of(self, pair: Pair) -> list[Trial]:
        return [trial for trial in self.trials if trial.pair.key == pair.key]

    def side(self, pair: Pair) -> Side:
        trials = self.of(pair)
        runs, failures = sum(t.is_evidence for t in trials), sum(t.outcome == "target" for t in trials)
        complete = trials[-1].pair if trials and not pair.xla else pair  # a trial knows a release's commits
        return Side(complete, runs, failures)

    def one_sided_patches(self, step: Transition) -> set[str]:
        """The patches that only one side of the step was built with, apart from the step's own commit."""
        good, bad = (set(self.of(pair)[-1].attempt.patches) for pair in (step.good, step.bad))
        return (good ^ bad) - {patch_name(step.commit.repo, step.commit.sha)}

    @property
    def is_distinctive(self) -> bool:
        """Whether another fault is unlikely to pass for the hunted one. A reproducer's own check fails for many."""
        if self.target and self.target.takes_any:
            return False
        failure = next((trial.failure for trial in self.trials if trial.outcome == "target"), None)
        if failure is None:
            return True  # most are, and nothing but a forecast depends on it yet
        has_native_frames = failure.frames != failure.python_frames
        return has_native_frames or bool(failure.module and failure.exception not in (None, "AssertionError"))

    def shun(self, pair: Pair) -> None:
        """Treat a pair as untestable for now, without a word in the journal."""
        self._shunned.add(pair.key)

    def counted(self) -> list[Trial]:
        """Without those that a mark, or a mended end, sets aside."""
        return [trial for number, trial in zip(self._numbers, self.trials, strict=True) if self._counts(trial, number)]

    def tallies(self) -> dict[str, Tally]:
        pairs = {key: marking.pair for key, marking in self.marks.items()}
        outcomes: dict[str, list[Outcome]] = defaultdict(list)
        for trial in self.counted():
            pairs[trial.pair.key] = trial.pair
            outcomes[trial.pair.key].append(trial.outcome)
        marks = {key: marking.mark for key, marking in self.marks.items()}
        for marking in self.marks.values():  # the user speaks of commits, however they are made
            built = self._timeline.plain(marking.pair)
            is_a_broken_wheel = marking.mark == "skipped" and marking.pair.nightly
            if self._timeline.commits and built.xla and built.key not in marks and not is_a_broken_wheel:
                pairs[built.key], marks[built.key] = built, marking.mark
        tallies = {key: Tally.of(outcomes[key], self.is_end(pair), marks.get(key)) for key, pair in pairs.items()}
        return tallies | {key: replace(tallies[key], discouragement=float("inf")) for key in self._shunned}

    def run_seconds(self) -> float:
        runs = [trial.attempt.seconds for trial in self.trials if trial.is_evidence]
        return max(statistics.fmean(runs or [60]), 0.1)

    def assembly_seconds(self, outside_builds: float) -> float:
        """What each pair has cost beyond its builds and runs: overlays, warm-up and setup."""
        runs = sum(trial.attempt.seconds for trial in self.trials if trial.attempt.stage == "run")
        return max(outside_builds - runs, 0) / max(len({trial.pair.key for trial in self.trials}), 1)

    def _counts(self, trial: Trial, number: int) -> bool:
        marking = self.marks.get(trial.pair.key)
        if marking and number < marking.after and trial.outcome == _OVERRULED.get(marking.mark):
            return False
        if not trial.is_evidence and trial.attempt.stage != "build" and trial.attempt.inputs < self._conditions.inputs:
            return False  # the trouble may have been with the inputs, such as a token that had expired
        # Whoever runs a job again after an end could not be tested has usually mended something, so try it afresh.
        mendable = trial.attempt.stage != "run" or trial.outcome in ("skipped", "incompatible")
        return not (mendable and number < self._earlier and self.is_end(trial.pair))


def _voided(trial: Trial) -> Trial:
    return replace(trial, outcome="incompatible", why="its warm-up, which was put off, then failed")
