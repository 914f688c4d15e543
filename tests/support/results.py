"""Results made by hand, for the reports."""

from dataclasses import replace

from bisect_xla.model.checks import Check
from bisect_xla.model.ending import Ending
from bisect_xla.model.failure import Failure, Reading
from bisect_xla.model.hunk import Hunk
from bisect_xla.model.pair import Commit, Pair
from bisect_xla.model.result import Course, Implicated, Project, Rerun, Result, Reverted, Side, Suspect, Totals
from bisect_xla.model.trial import Attempt, Marking, Trial, Variation

HOSTILE = (
    "`` @everyone <img src=x onerror=alert(1)></details></pre><script>alert(2)</script> | \\| [a](http://evil.example) "
    "#1 gh-2 a/b#3 www.evil.example x@evil.example ![i](u) ``` \x1b[31m\u202e\n# heading\n<!-- \"' $x$"
)
GOOD, BAD = Pair("a" * 40, "b" * 40), Pair("a" * 40, "c" * 40)
CRASH = Failure(
    "signal", "SIGSEGV", frames=("xla::Free", "xla::Run"), excerpt=("*** SIGSEGV ***", "#0 xla::Free()", "#9 main")
)


def trial(pair, outcome, failure=None, log="logs/0001-run.log"):
    return Trial(Attempt(pair, "run", Ending(exit_code=0), 1.0, log, Reading()), outcome, "why", failure)


FOUND = Result(
    "found",
    "The failure starts with xla commit cccccccccc.",
    "commit",
    {"pytorch": Project("pytorch"), "xla": Project("xla", "https://github.com/pytorch/xla")},
    good=Side(GOOD, runs=7, failures=0),
    bad=Side(BAD, runs=3, failures=3),
    culprits=(Commit("xla", "c" * 40, "Free the buffer (#9012)", "A. Uthor", 0),),
    confidence=0.99999,
    failure=CRASH,
    totals=Totals(2, 10, 100),
    trials=(trial(GOOD, "pass"), trial(BAD, "target", CRASH)),
    course=Course(("pytorch", "xla") * 20_000, {GOOD.key: (9, 9), BAD.key: (10, 10)}, {"c" * 40: 10}),
    rerun=Rerun("job.yaml", "bad: latest"),
    spent={"xla": 90, "runs": 10},
)


def filled_with(text, size=4):
    """A range with `text` wherever foreign text can be, and `size` of everything that there can be many of."""
    failure = Failure("exception", None, text, text, (text,) * size, raw_message=text, excerpt=("```", text) * size)
    pairs = [Pair("a" * 40, f"{number:040x}") for number in range(size)]
    commits = [Commit("xla", pair.xla, text, text, 0) for pair in pairs]
    hunks = (Hunk(text, 1, text, ("```", text) * 3, (text,) * 6),) * 2
    varied = trial(BAD, "pass")
    outcomes = ["other", "unbuildable"]
    places = {pair.key: (3 * at * (at % 2), 3 * at) for at, pair in enumerate([GOOD, *pairs, BAD])}
    return replace(
        FOUND,
        status="range",
        reason_code="untestable",
        reason=text,
        projects={**FOUND.projects, "pytorch": Project(text)},
        culprits=(),
        likely=commits[0],
        suspects=tuple(Suspect(commit, 1 / size) for commit in commits),
        failure=failure,
        other_failure=failure,
        caveats=(text,) * size,
        trials=(*FOUND.trials, *(trial(pair, outcomes[at % 2], failure, text) for at, pair in enumerate(pairs))),
        marks=tuple(Marking(Pair(nightly=text), "good", 0) for _ in pairs),
        environment={"image": text},
        course=Course(("xla",) * 3 * (size + 1), places, {pair.xla: 3 * at + 2 for at, pair in enumerate(pairs)}),
        rerun=Rerun(text, "\n".join([text[:5000]] * size), ("--bad", text)),
        ranking=tuple(Implicated(commit, 1 / size, (text,) * 3, hunks) for commit in commits[:10]),
        likely_sides=(Side(GOOD, 5, 0), Side(BAD, 3, 3)),
        history=tuple(Reverted(commit, commit) for commit in commits),
        checks=(Check("revert", "shown", text, patch="patches/revert-0.patch"),) * size,
        check_trials=(replace(varied, attempt=replace(varied.attempt, check="revert", variation=Variation((text,)))),),
        tails={"logs/0001-run.log": (text,)},
    )
