"""Reads the closing totals of pytest, unittest and GoogleTest."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..log import Log

_OUTCOME = r"\d{1,9} (?:passed|failed|errors?|skipped|deselected|xfailed|xpassed|warnings?|rerun|subtests \w+)"
_PYTEST = re.compile(rf"^(?:=+ )?(?P<counts>no tests ran|{_OUTCOME}(?:, {_OUTCOME})*) in [\d.]+ ?s", re.M)
_UNITTEST = re.compile(r"^Ran (?P<ran>\d{1,9}) tests? in [\d.]+s", re.M)
_UNITTEST_VERDICT = re.compile(r"(?P<verdict>OK|FAILED|NO TESTS RAN)(?: \((?:.*skipped=(?P<skipped>\d{1,9}))?.*\))?$")
_GOOGLE_TEST = re.compile(r"^\[ +(?P<verdict>PASSED|FAILED) +\] (?P<count>\d{1,9}) tests?\b", re.M)


@dataclass
class TestTotals:
    """The totals of every run of a test runner in the log."""

    last_line: int | None = None  # None: no runner finished
    executed: bool = False
    failed: bool = False

    def add(self, line: int, *, executed: bool, failed: bool) -> None:
        self.last_line = max(line, self.last_line or 0)
        self.executed |= executed or failed
        self.failed |= failed

    @property
    def nothing_ran(self) -> bool:
        return self.last_line is not None and not self.executed

    def vouch_for(self, line: int) -> bool:
        """Returns whether every test passed after this line was printed."""
        return self.executed and not self.failed and line < (self.last_line or 0)


def read_totals(log: Log) -> TestTotals:
    totals = TestTotals()
    for index, match in log.find(_PYTEST):
        counts = match["counts"]
        failed = bool(re.search(r"\b(?:failed|error)", counts))
        totals.add(index, executed="passed" in counts or "xfailed" in counts, failed=failed)
    for index, match in log.find(_UNITTEST):
        if verdict := log.match_after(index, 8, _UNITTEST_VERDICT):
            executed = int(match["ran"]) > int(verdict["skipped"] or 0)
            totals.add(index, executed=executed, failed=verdict["verdict"] == "FAILED")
    for index, match in log.find(_GOOGLE_TEST):
        totals.add(index, executed=int(match["count"]) > 0, failed=match["verdict"] == "FAILED")
    return totals
