"""The loop with several workers: whenever one is done, write that down, and ask what to start and what to stop."""

from __future__ import annotations

from collections import Counter

from ..search import Conclusion, Orders, Probe, schedule
from ..workers import Crew
from .loop import Bisection


def run_in_parallel(bisection: Bisection, crew: Crew) -> Conclusion:
    job = bisection.job
    faults: Counter[str] = Counter()  # in a row, by pair
    job.check_device()
    while True:
        knowledge, decision = bisection.review(bisection.is_spent())
        if isinstance(decision, Conclusion) and not crew.flight:
            return bisection.unless_the_machines_fault(decision)
        if isinstance(decision, Probe) and decision.likely:
            job.progress.narrowed(decision.route, bisection.evidence.trials, *decision.likely)
        if isinstance(decision, Probe) and faults[decision.pair.key] > min(job.config.runtime.retries, 1):
            # One at a time, there are pauses, and ways to tell whether the fault is the pair's or the machine's.
            orders = Orders()
            if not crew.flight:
                bisection.test_or_shun(decision.pair, decision.in_turn)
                del faults[decision.pair.key]
        else:
            orders = schedule(decision, knowledge, crew.flight, crew.capacity, job.builds, avoided=+faults)
        crew.cancel(orders.cancel)
        for task in orders.start:
            crew.start(task)
        for done in crew.wait() if crew.flight else ():
            is_spoiled = done.fault is not None
            if done.fault:
                job.progress.note(str(done.fault))
            if done.attempt:
                is_spoiled = bisection.record(done.attempt, done.seconds).outcome == "infrastructure"
            else:
                job.journal.spend(job.bench.experiment, done.seconds)
            if is_spoiled:
                faults[done.task.pair.key] += 1
                job.builds.forget_failures()
            elif done.attempt:
                del faults[done.task.pair.key]
