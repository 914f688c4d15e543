"""One tick for one config. The memory is saved before each long step, so a killed tick is continued by the next."""

from __future__ import annotations

from dataclasses import replace

from filelock import FileLock, Timeout

from ..driver import Poster, Request
from ..driver.answer import TO_CONTINUE
from ..driver.opening import blaming_the_machine
from ..journal import has_journal
from ..model.errors import InfrastructureError, UsageError
from ..model.result import Result, Side
from ..model.text import count, percent
from ..model.trial import TROUBLE
from ..reports import digest, write_reports
from ..storage import digest as hashed
from .chase import chase, is_regression
from .check import check_newest
from .ends import end_at
from .memory import Known, Passed, Sighting, forget_quiet_ticks, job_folder, load, save, watch_folder
from .news import announce
from .odds import rate_ruled_out
from .outcome import Tick
from .survey import Survey, is_same

_CONTINUED = "The next tick continues."


def tick(request: Request, poster: Poster) -> Tick:
    """Raises nothing for a fault of the user's or of the machine's, so that other configs still have their turn."""
    try:
        with blaming_the_machine():
            watch_folder(request.folder).mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(watch_folder(request.folder) / ".lock").acquire(blocking=False)
            except Timeout:
                return Tick("busy", f"Another tick is still at work in {request.folder}, so this one does nothing.")
            with lock:
                outcome = _Watcher(request).tick(poster)
    except UsageError as error:
        outcome = Tick("usage", str(error))
    except InfrastructureError as error:
        outcome = Tick("infrastructure", str(error))
    except KeyboardInterrupt:
        outcome = Tick("interrupted", f"It was stopped. {_CONTINUED}")
    return replace(outcome, reason=request.config.redactor().text(outcome.reason))


class _Watcher:
    def __init__(self, request: Request) -> None:
        self.request, self.config, self.memory = request, request.config, load(request.folder)
        self._edition = hashed(self.config.text)
        self.memory.known = [k for k in self.memory.known if k.is_regression or k.config == self._edition]
        self._fixed: list[Known] = []

    def tick(self, poster: Poster) -> Tick:
        memory = self.memory
        try:
            outcome = self._look()
        except (UsageError, InfrastructureError) as error:
            # A check starts afresh, on whichever pair is the newest by then. A bisection is worth keeping.
            is_users = isinstance(error, UsageError)
            memory.is_checking, memory.bisecting = False, None if is_users else memory.bisecting
            outcome = Tick("usage" if is_users else "infrastructure", str(error))
        self._save()
        if outcome.status != "interrupted":
            outcome = self._post(outcome, poster)
            forget_quiet_ticks(self.request.folder, memory)
        outcome = replace(outcome, last_good=next(iter(memory.passed), None), standing=tuple(memory.standing))
        return replace(outcome, folder=self._job.folder, fixed=tuple(self._fixed))

    @property
    def _job(self) -> Request:
        return replace(self.request, out=job_folder(self.request.folder, self.memory.ticks))

    def _save(self) -> None:
        save(self.request.folder, self.memory)

    def _look(self) -> Tick:
        memory = self.memory
        if memory.is_checking:
            self._check()  # its pair may be an old one by now
        if memory.bisecting is None:
            memory.ticks, memory.is_checking = memory.ticks + 1, True
            self._save()
            survey = self._check()
            if memory.bisecting is None:
                return _quiet(survey)
        sighting = memory.bisecting
        result = chase(self._job, memory, sighting)
        if result.status in ("interrupted", "infrastructure"):
            reason = result.reason.replace(TO_CONTINUE, _CONTINUED)
            return Tick(result.status, reason, newest=sighting.seen, result=result)
        self._learn(sighting, result)
        if not has_journal(self.request.folder):  # those would be the reports of a `run`
            write_reports(result, self.request.folder)
        return Tick(result.status, result.reason, newest=sighting.seen, result=result)

    def _check(self) -> Survey:
        memory = self.memory
        survey = check_newest(self._job, memory)
        pair = survey.trials[-1].pair
        for known in survey.fixed:
            known.fixed = survey.side(0)
            self._fixed.append(known)
        for known in memory.standing:
            if failures := survey.known.get(known.key):
                known.seen = Side(pair, known.seen.runs + survey.passes + failures, known.seen.failures + failures)
        if survey.new:
            memory.bisecting = Sighting(*survey.new, end_at(pair, self.config))
        elif survey.passes and not (survey.known or survey.is_untestable):
            memory.remember_passes(Passed(pair, end_at(pair, self.config), survey.passes))
        memory.is_checking = False
        self._save()
        return survey

    def _learn(self, sighting: Sighting, result: Result) -> None:
        memory, failure, name = self.memory, sighting.failure, self.config.path.stem
        memory.bisecting = None
        if result.status == "not_reproduced":
            return
        # Failures that say next to nothing look alike, and are only the same within one config.
        key = hashed(failure.fingerprint, None if failure.frames or failure.message else name)
        if before := next((k for k in memory.known if is_same(self.config, k.failure, failure)), None):
            memory.known.remove(before)
            key = before.key  # it is back, and has its issue
        elif any(known.key == key for known in memory.known):
            key = hashed(key, failure.frames, failure.python_frames, failure.message)
        side = result.bad or sighting.seen
        seen = replace(side if side.runs > sighting.seen.runs else sighting.seen, pair=sighting.seen.pair)
        post = hashed(name, key, [commit.sha for commit in result.culprits] or side.pair.key)
        verdict = (result.status, result.reason, is_regression(result))
        memory.known.append(Known(failure, key, memory.ticks, seen, *verdict, self._edition, post))

    def _post(self, outcome: Tick, poster: Poster) -> Tick:
        try:
            for posted in announce(self.request, self.memory, poster):
                outcome = replace(outcome, posts=(*outcome.posts, posted))
        except (UsageError, InfrastructureError) as error:
            reason = f"{outcome.reason} Posting failed: {error} The next tick tries again."
            return replace(outcome, status="infrastructure", reason=reason)
        return outcome


def _quiet(survey: Survey) -> Tick:
    """For a tick that has nothing to bisect."""
    newest, last = survey.side(survey.runs - survey.passes), survey.trials[-1]
    label, shown = newest.pair.label, [known for known in survey.standing if known.key in survey.known]
    if regressions := [known for known in shown if known.is_regression]:
        return Tick("known", f"{label} still fails with {regressions[0].failure.headline}.", newest=newest)
    if shown:
        reason = f"{label} still fails with {shown[0].failure.headline}, which is not posted. {shown[0].reason}"
        return Tick(shown[0].status, reason, newest=newest)
    if survey.is_untestable:
        trouble = TROUBLE.get(last.outcome, "never fails the same way twice")
        return Tick("untestable", f"{label} {trouble} ({digest.detail(last)}; see {last.attempt.log}).", newest=newest)
    ceiling = percent(rate_ruled_out(survey.passes, survey.rules) + 0.001)
    reason = f"{label} passed {count(survey.passes, 'run')}, so any failure there is rarer than {ceiling}."
    if survey.strays:
        reason = f"{label} passed {survey.passes} of {survey.runs} runs, and no failure came twice."
    return Tick("healthy", reason, newest=newest)
