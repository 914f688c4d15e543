"""The loop: ask the search, test the pair, write it down."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from ..model.errors import InfrastructureError
from ..model.failure import Failure
from ..model.pair import Pair
from ..model.result import Implicated
from ..model.trial import Attempt, Outcome, Trial
from ..search import Conclusion, Descent, Knowledge, LastChange, Probe, Rules, Suspicion, confirmed, suspicion_from
from .evidence import Evidence
from .job import Job
from .landings import Found, Landings
from .rechecks import Rechecks
from .retrying import persistently
from .suspicion import ranking
from .turns import with_turns
from .warm_ups import needs_warm_up, with_warm_sides

_MOST_BUILD_FAULTS = 3


class Bisection:
    def __init__(self, job: Job, retry_ends: bool = True) -> None:
        """With `retry_ends`, an end that could not be tested before is taken to have been mended."""
        self.job = job
        self._start_the_search()
        self.rules = self._search.descent.rules
        self._build_faults: list[InfrastructureError] = []
        earlier = [job.bench.logs.reread(attempt) for attempt in job.journal.attempts(job.bench.experiment)]
        bad_ends = self._search.descent.bad_ends
        self.evidence = Evidence(
            job.timeline, job.coarser, bad_ends, job.hunt, earlier, retry_ends, job.builds.distrusts, job.conditions.now
        )
        self.evidence.marks = job.journal.marks(job.bench.experiment)
        self._rechecks = Rechecks(job, self.evidence, self.rules)

    def _start_the_search(self) -> None:
        self._search = LastChange(descent(self.job), self.job.config.search.compile)
        self._followed: tuple[Failure, Attempt | None] | None = None
        self.landings = Landings(self.job)

    @property
    def failure(self) -> Failure | None:
        """As it was first seen here, or else as the user described it."""
        seen = (trial.failure for trial in self.evidence.trials if trial.outcome == "target")
        return next(seen, None) or self.job.hunt.expected

    @property
    def search(self) -> Descent:
        """The search for the first change."""
        return self.last_change.descent

    @property
    def last_change(self) -> LastChange:
        """It follows the trace once there is one, and what the first passing run has printed."""
        job = self.job
        if job.timeline.commits and (failure := self.failure):
            passed = self.first_run("pass")
            if (failure, passed) != self._followed:
                self._followed = failure, passed
                scores = {each.commit.sha: each.score for each in self.ranking()}
                suspicion = suspicion_from(scores, len(job.timeline.commits))
                self._search = LastChange(descent(job, suspicion), job.config.search.compile)
        return self._search

    def ranking(self, sides: Sequence[Pair] = ()) -> list[Implicated]:
        """The timeline's commits that the runs point at. Above commit depth, those between two `sides`."""
        runs = self.first_run("pass", sides), self.first_run("target", sides)
        return ranking(self.job, self.failure, *runs, sides)

    def first_run(self, outcome: Outcome, sides: Sequence[Pair] = ()) -> Attempt | None:
        timeline, keys = self.job.timeline, {side.key for side in sides}
        for trial in (trial for trial in self.evidence.trials if trial.outcome == outcome):
            if timeline.position(trial.pair) is not None if timeline.commits else trial.pair.key in keys:
                return trial.attempt
        return None

    def run(self) -> Conclusion:
        job = self.job
        while True:
            decision = self.decide(self.is_spent())
            if isinstance(decision, Conclusion):
                return self.unless_the_machines_fault(decision)
            if decision.likely:
                job.progress.narrowed(decision.route, self.evidence.trials, *decision.likely)
            self.test_or_shun(decision.pair, decision.in_turn, only_steers=decision.outlook is not None)

    def unless_the_machines_fault(self, conclusion: Conclusion) -> Conclusion:
        if self._build_faults and conclusion.finding != "found":
            raise self._build_faults[-1]  # a range would hold the machine's fault against those commits
        return conclusion

    def finer_job(self) -> Job | None:
        """The job between two releases, once the journal says which."""
        decision = self.decide_on(self.knowledge()) if self.job.finer else None
        if not (isinstance(decision, Conclusion) and decision.finding in ("found", "untestable")):
            return None
        good, bad = (decision.route.pairs[at] for at in (decision.good, decision.bad))
        return self.job.between(good, bad) if self.evidence.side(good).runs else None

    def is_spent(self) -> bool:
        job, budget = self.job, self.job.config.search.budget
        return budget is not None and job.journal.cost(job.bench.experiment) >= budget

    def decide(self, spent: bool = False) -> Probe | Conclusion:
        return self.review(spent)[1]

    def review(self, spent: bool) -> tuple[Knowledge, Probe | Conclusion]:
        """Returns what is known, and what follows from it once the assumptions behind it have been checked."""
        while not (decision := self._rechecks.decide(knowledge := self.knowledge(spent), self.decide_on)):
            self.evidence.judge_again(self.job.conditions.now)
            self._start_the_search()
        return knowledge, decision

    def decide_on(self, knowledge: Knowledge) -> Probe | Conclusion:
        decision = self.last_change.decide(knowledge)
        if isinstance(decision, Conclusion):
            decision = with_warm_sides(decision, self.evidence, knowledge)
        # A step that a patch may explain is not named, so its reverts need no following.
        if isinstance(decision, Conclusion) and (step := decision.named) and not self.evidence.one_sided_patches(step):
            found = Found(step, decision.older_side, is_hint=decision.finding != "found")
            if self.landings.add(found):
                return self.decide_on(replace(knowledge, landings=self.landings.all()))
        return confirmed(decision, knowledge, self.rules, self.job.timeline)

    def knowledge(self, spent: bool = False) -> Knowledge:
        """Marks are read every time, since the user may make one while the job runs."""
        job, evidence = self.job, self.evidence
        evidence.marks = job.journal.marks(job.bench.experiment)
        builds = job.journal.builds()
        outside_builds = job.journal.cost(job.bench.experiment) - sum(build.seconds for build in builds)
        seconds = evidence.run_seconds(), evidence.assembly_seconds(outside_builds)
        ways_round, shortcuts = not job.config.expect.any, job.config.search.shortcuts and evidence.is_distinctive
        tested = (trial for trial in evidence.trials if trial.outcome != "infrastructure")
        hybrids = {trial.pair.key for trial in tested if trial.attempt.variant == "hybrid"}
        at_hand = job.crew.at_hand() if job.crew else job.builds.at_hand()
        known = Knowledge(evidence.tallies(), at_hand, builds, *seconds, spent, ways_round, shortcuts, hybrids)
        return with_turns(replace(known, landings=self.landings.all()), evidence, only_steers=job.finer is not None)

    def test_or_shun(self, pair: Pair, in_turn: bool = False, only_steers: bool = False) -> None:
        """A pair on which the machine keeps failing is given up, if the fault seems to be the pair's."""
        try:
            self.test(pair, in_turn, only_steers)
        except InfrastructureError as fault:
            if not self._can_step_over(pair, fault):
                raise
            self.evidence.shun(pair)

    def test(self, pair: Pair, in_turn: bool = False, only_steers: bool = False) -> Trial:
        self.job.check_device()  # no chip will appear by waiting
        return persistently(self.job, lambda: self._test_once(pair, in_turn, only_steers))

    def _test_once(self, pair: Pair, in_turn: bool = False, only_steers: bool = False) -> Trial:
        started, warm_up = time.monotonic(), needs_warm_up(self.job.config, self.evidence, pair, only_steers)
        attempt = self.job.attempt(pair, in_turn=in_turn, warm_up=warm_up)
        return self.record(attempt, time.monotonic() - started)

    def record(self, attempt: Attempt, cost: float) -> Trial:
        job = self.job
        job.journal.record(job.bench.experiment, attempt, cost)
        was_known = self.evidence.target
        trial = self.evidence.add(attempt)
        job.progress.tested(trial)
        if self.evidence.target != was_known and self.evidence.target and self.evidence.target.reference:
            job.progress.note(f"Hunting {self.evidence.target.reference.headline}")
        return trial

    def _can_step_over(self, pair: Pair, fault: InfrastructureError) -> bool:
        """A commit can look like a broken machine, by needing a new system library, say."""
        trials = self.evidence.of(pair)
        if not trials or self.evidence.is_end(pair):
            return False
        if trials[-1].attempt.stage == "build":  # there is no cheap way to tell, but the answer may lie elsewhere
            self._build_faults.append(fault)
            return len(self._build_faults) <= _MOST_BUILD_FAULTS
        working = next((t.pair for t in reversed(self.evidence.trials) if t.is_evidence and t not in trials), None)
        if working is None or not self._test_once(working).is_evidence:
            return False
        return self._test_once(pair).outcome == "infrastructure"


def descent(job: Job, suspicion: Suspicion | None = None) -> Descent:
    search = job.config.search
    # Older wheels may fail for a reason of their own, so how a commit that the user named fails is learned from itself.
    may_stand_in = job.config.bad.is_dated or job.hunt.expected is not None or not search.compile
    rules = Rules(search.confidence, search.min_rate)
    return Descent(job.timeline, job.builds, rules, search.compile, may_stand_in, suspicion)
