"""Words what a search among packages has found, and the pins that work around it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from ..model.checks import CheckResult
from ..model.mix import changed, is_url, pin
from ..model.pair import by_age
from ..model.result import Result
from ..model.text import some_of
from ..model.upgrade import Upgrade, Workaround
from ..reports import wording
from ..search import Blame, Cause, mix_of
from .facts import Facts, trouble


def with_blame(result: Result, facts: Facts, blame: Blame) -> Result:
    causes = (*blame.causes, *blame.others)
    is_found = result.status == "found"
    upgrades = tuple(upgrade for cause in causes for upgrade in _upgrades(cause, facts))
    revealed = facts.usual_trouble(blame.undone) if blame.stays is None else None
    return replace(
        result,
        reason=f"{_reason(blame, facts)} {'' if is_found else result.reason}".strip(),
        culprit_packages=upgrades if is_found else (),
        suspect_packages=() if is_found else upgrades,
        workaround=_workaround(blame, facts),
        other_failure=revealed.failure if revealed and revealed.outcome == "other" else result.other_failure,
        caveats=(*result.caveats, *_caveats(blame, causes)),
    )


def _upgrades(cause: Cause, facts: Facts) -> Iterator[Upgrade]:
    for name in cause.names:
        good, bad = cause.good.versions.get(name), cause.bad.versions.get(name)
        if name != cause.leader:
            yield Upgrade(name, good, bad, moves_with=cause.leader)
            continue
        tags = [cause.tag_prefix + each.partition("+")[0] for each in (good, bad) if each and not is_url(each)]
        compare = (
            "{}/compare/{}...{}".format(cause.repository, *facts.conclusion.route.by_age(tags)) if tags[1:] else None
        )
        yield Upgrade(name, good, bad, None, cause.repository, cause.repository and compare)


def _reason(blame: Blame, facts: Facts) -> str:
    def said(cause: Cause) -> str:
        direction, name = facts.conclusion.route.direction, cause.leader
        old, new = by_age(direction, [cause.good.versions.get(name), cause.bad.versions.get(name)])
        followers = f" with {some_of(cause.names[1:])}" if cause.names[1:] else ""
        if not (old and new):
            return f"the {'addition' if new else 'removal'} of {name} {old or new}{followers}"
        if cause.conclusion.finding != "found":
            return f"a release of {name} after {old}, up to {new}"
        return f"{name} {new}{followers}, after {old}"

    verb = "is fixed by" if facts.is_fix else "starts with"
    together = f"The {'fix' if facts.is_fix else 'failure'} takes {' together with '.join(map(said, blame.causes))}."
    first = together if blame.causes[1:] else f"The failure {verb} {said(blame.causes[0])}."
    return " ".join([first, *(f"It also {verb} {said(cause)}." for cause in blame.others)])


def _caveats(blame: Blame, causes: tuple[Cause, ...]) -> Iterator[str]:
    for cause in causes:
        for why in dict.fromkeys(cause.passed_over.values()):
            versions = some_of([version for version, own in cause.passed_over.items() if own == why])
            yield f"The change may already be in {cause.leader} {versions}, which {why} and was not tested."
    if not blame.is_enough:
        yield "With no other upgrade this one gives no evidence, so it may take some of the others too."


def _workaround(blame: Blame, facts: Facts) -> Workaround:
    newer, undone = mix_of(facts.snapshot.timeline.newest).versions, mix_of(blame.undone).versions
    moved, side = changed(newer, undone), facts.evidence.side(blame.undone)
    pins = [pin(name, undone[name]) for name in moved if name in undone]
    removals = tuple(name for name in moved if name not in undone)
    instead = facts.usual_trouble(blame.undone)
    did = trouble(instead) if instead and blame.stays is None else wording.outcome(side)
    differences = some_of([*pins, *(f"no {name}" for name in removals)])
    detail = f"With {differences}, the {'good' if facts.is_fix else 'bad'} end {did}."
    results: dict[bool | None, CheckResult] = {False: "shown", True: "refuted", None: "untested"}
    causes = blame.causes if facts.is_fix else (blame.causes[0], *blame.others)
    if facts.is_fix:
        fixed = [(name, cause.good.versions.get(name)) for cause in causes for name in cause.names]
        pins = [pin(name, version) for name, version in fixed if version]
        removals = tuple(name for name, version in fixed if not version)
    return Workaround(tuple(pins), tuple(filter(None, map(_bound, causes))), results[blame.stays], detail, removals)


def _bound(cause: Cause) -> str | None:
    """Returns the requirement that keeps to the good side, and excludes every release that was not cleared."""
    good, bad = (side.versions.get(cause.leader, "@") for side in (cause.good, cause.bad))
    if is_url(good) or is_url(bad) or Version(good).public == Version(bad).public:
        return None
    if Version(good) > Version(bad):
        return f"{cause.leader}>={Version(good).public}"
    is_exact = cause.conclusion.finding == "found" and not cause.passed_over
    return f"{cause.leader}<{Version(bad).public}" if is_exact else f"{cause.leader}<={Version(good).public}"
