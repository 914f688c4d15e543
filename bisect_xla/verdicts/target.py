"""The hunted failure: what the user said of it, completed from what the bad end really does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from ..config import Expect
from ..crashes import compare, function_name
from ..crashes.match import python_type
from ..model.failure import Failure, Kind, Match
from ..model.trial import Trial

# A failure is learned once it has been seen twice more than any other, so that one stray flake never is. Where two
# keep pace with each other, the more frequent is taken after this many failures.
LEAD = 2
ENOUGH_FAILURES = 9


@dataclass(frozen=True)
class Target:
    expect: Expect
    reference: Failure | None  # frozen: drift is measured from here, and never along a chain of near matches

    @property
    def takes_any(self) -> bool:
        return self.expect.any

    def match(self, failure: Failure) -> Match:
        if objection := _objection(self.expect, failure):
            return Match(False, 0.0, objection)
        return _compare(self.reference, failure) if self.reference else Match(True, 1.0, "it fits `expect`")


class Hunt:
    def __init__(self, expect: Expect, pasted: Failure | None) -> None:
        """`pasted` is the failure in `expect.log`."""
        self._expect = expect
        self._pasted = pasted

    @property
    def expected(self) -> Failure | None:
        """What the user described, for showing beside what was seen instead."""
        expect = self._expect
        if self._pasted or expect == Expect() or expect.any:
            return self._pasted
        if expect.hang:
            return Failure("timeout", frames=tuple(expect.frames))
        kind: Kind = "signal" if expect.signal else "exception"
        return Failure(kind, expect.signal, expect.exception, expect.message, tuple(expect.frames))

    def target(self, at_bad_end: Iterable[Trial]) -> Target | None:
        """None until enough is known. More failures never change a target once there is one."""
        pasted, expect = self._pasted, self._expect
        if pasted and (pasted.frames or pasted.message):
            return Target(expect, pasted)
        if expect.any or expect.frames or expect.message:
            return Target(expect, None)
        groups: list[list[Failure]] = []
        for seen, failure in enumerate(self._candidates(at_bad_end), 1):
            if group := next((group for group in groups if _compare(group[0], failure).same), None):
                group.append(failure)
            else:
                groups.append([failure])
            first, second = sorted([*groups, []], key=len, reverse=True)[:2]
            if len(first) - len(second) >= LEAD or (seen >= ENOUGH_FAILURES and len(first) >= LEAD):
                return Target(expect, first[0])
        return None

    def _candidates(self, trials: Iterable[Trial]) -> Iterator[Failure]:
        """At most one from each run: its cause or, if the user described another of its failures, that one."""
        for trial in trials:
            further = trial.attempt.reading.others if self.expected else ()
            failures = [trial.failure, *further] if trial.failure else [f for f in further if f.ended_a_worker]
            if trial.attempt.stage == "run":
                yield from islice(filter(self._could_be_it, failures), 1)

    def _could_be_it(self, failure: Failure) -> bool:
        pasted, expect = self._pasted, self._expect
        if pasted:
            alike = (pasted.kind, pasted.signal, pasted.exception) == (failure.kind, failure.signal, failure.exception)
            return alike and not _objection(expect, failure)
        # Trouble with the machine, the install or the time limit is hunted only by those who ask for it.
        if failure.kind == "timeout":
            return expect.hang
        return failure.kind in ("signal", "exception", "exit") and not _objection(expect, failure)


def _compare(reference: Failure, failure: Failure) -> Match:
    match = compare(reference, failure)
    if match.same is None and reference == failure and reference.last_output == failure.last_output:
        return Match(True, match.score, "it shows little, but all of that is the same")
    return match


def _objection(expect: Expect, failure: Failure) -> str | None:
    """Why `failure` does not fit the explicit fields, if it does not."""
    if expect.hang and failure.kind != "timeout":
        return "it is not a hang"
    if failure.kind == "timeout" and not (expect.hang or expect.log):
        return "it is a hang"
    if expect.signal and failure.signal != expect.signal:
        return f"it is not {expect.signal}"
    if expect.exception and python_type(failure.exception or "") != python_type(expect.exception):
        return f"it is not {expect.exception}"
    if expect.frames and not any(
        _has_frames(stack, expect.frames) for stack in (failure.frames, failure.python_frames)
    ):
        return f"its stack lacks {', '.join(expect.frames)}"
    # A traceback quotes source lines, which may hold the text of a message that was never raised.
    texts = [failure.raw_message, failure.message, *(() if failure.exception else failure.excerpt)]
    if expect.message and not any(re.search(expect.message, text) for text in texts if text):
        return f"its message does not match `{expect.message}`"
    return None


def _has_frames(stack: tuple[str, ...], wanted: list[str]) -> bool:
    """Whether the stack has these functions in this order. A name may leave out its namespaces."""
    remaining = iter(stack)
    names = (function_name(text) or text for text in wanted)
    return all(any(f"::{frame}".endswith(f"::{name}") for frame in remaining) for name in names)
