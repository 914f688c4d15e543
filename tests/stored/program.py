"""A program that was written against the API of version 0.1.0. It prints the same on every later one. Never edit it."""

import io
import json
import sys
from dataclasses import replace
from pathlib import Path

from bisect_xla import api
from bisect_xla.config import Config, End, Search
from bisect_xla.driver import Plan, PlannedPair, Record, Timing
from bisect_xla.driver.plan import Stock
from bisect_xla.driver.status import Standing
from bisect_xla.model.checks import Check
from bisect_xla.model.ending import Ending
from bisect_xla.model.pair import REPOS, Commit, Pair, Timeline
from bisect_xla.model.result import Project, Side
from bisect_xla.model.trial import Attempt, Trial
from bisect_xla.search import Forecast


class Listener(api.Progress):
    def __init__(self):
        self.heard, self.outcomes = set(), {}

    def note(self, text):
        self.heard.add(f"note {type(text).__name__}")

    def working(self, text, log=None):
        self.heard.add(f"working {type(text).__name__} {isinstance(log, Path)}")

    def busy(self, doing):
        pass

    def downloading(self, done, total):
        pass

    def tested(self, trial):
        self.heard.add(f"tested {isinstance(trial, Trial)} {isinstance(trial.attempt, Attempt)}")
        self.outcomes[trial.pair.label] = trial.attempt.ending.ok

    def narrowed(self, timeline, trials, good, bad):
        self.heard.add(f"narrowed {isinstance(timeline, Timeline)} {type(trials).__name__} {good < bad}")


def values():
    one, other = Pair("a" * 40, "b" * 40), Pair(pytorch="c" * 40, xla="d" * 40)
    release, nightly = Pair("", "", "2.8.0", "2.8.0"), replace(one, nightly="2025-01-02")
    for pair in (one, release, nightly, other.laid_over(nightly), one.laid_over(nightly), one.moved("xla", "e" * 40)):
        print(pair.key, pair.label, pair.wheels, pair.from_source.key, [pair.commit(repo) for repo in REPOS])
    print(Pair.from_key(nightly.key) == one, len({one, Pair("a" * 40, "b" * 40)}))
    commits = Commit("xla", other.xla, "Fix it (#7)", "Test", 0), Commit("pytorch", other.pytorch, "More", "Test", 1)
    line = Timeline((one, one.moved("xla", other.xla), other), commits, "regression", False, {0: nightly}, {})
    print(line.depth, line.positions, line.position(nightly), line.waypoints, commits[0].pull_request)
    print([pair.label for pair in line.one_at_a_time("pytorch", [(0, 2)]).pairs], len(line.part(1, 2).commits))
    print(Timeline.from_json(json.loads(json.dumps(line.to_json()))) == line)
    end = End.parse("main+v2.8.0")
    print(end.typed, end.ref("xla"), end.is_dated, End("2.8.0").is_version, End("latest").moment, Search().confidence)
    print(Project("xla", "https://example.invalid/xla").commit_url("abc"), Side(one, 3, 1).failures, Stock(2, 1).cached)
    print(Ending.from_status(139).signal, Timing(1.5, True).seconds)


def logs(folder):
    reading = api.classify(folder / "crash.txt", 1, patterns={"infrastructure": ["quota"]})
    failure, crash = reading.failure, api.classify(io.BytesIO(b""), exit_code=139).failure
    print(isinstance(reading, api.Reading), reading.others, reading.no_tests_ran, failure.headline, failure.fingerprint)
    print(api.Failure.from_json(failure.to_json()) == failure, crash.kind, crash.signal, crash.fingerprint)
    match = api.compare(failure, crash)
    print(isinstance(match, api.Match), match.same, api.compare(failure, failure).score)
    try:
        api.load_config(folder / "missing.yaml")
    except api.UsageError as error:
        print(type(error).__name__, error.key, isinstance(error, api.InfrastructureError))


def job(folder):
    config, out, listener, answers = api.load_config(folder / "job.yaml"), folder / "out", Listener(), []
    print(isinstance(config, Config), config.path.name, config.folder == config.home == folder, config.has_own_recipe)
    print(list(config.repositories), config.repos.xla.build, config.good.typed, config.reproducer.timeout)
    print(config.locate("bad").endswith("job.yaml:1: bad"), config.redactor().text("plain"), config.expect.any)
    plan = api.plan(config.with_ends(config.good, End("latest")), out)
    print(isinstance(plan, Plan), plan.names, plan.commits, plan.no_compile, plan.shared, plan.trials, plan.obstacle)
    print(plan.builds == {"pytorch": Stock(2, 0), "xla": Stock(4, 0)}, isinstance(plan.always, Forecast))
    for planned in plan.pairs:
        print(isinstance(planned, PlannedPair), planned.pair.label, planned.missing, planned.to_json()["commit"])
    result = api.run(config, out, fresh=False, progress=listener, before_checks=answers.append)
    [culprit] = result.culprits
    print(isinstance(result, api.Result), result.status, result.depth, result.direction, result.failure.headline)
    print(culprit.repo, culprit.sha, culprit.subject, culprit.author, culprit.time, culprit.pull_request)
    print(result.good.pair.key, result.good.failures, result.bad.pair.key, result.bad.failures == result.bad.runs)
    print(sorted(listener.heard), listener.outcomes[result.bad.pair.label], [answer.checks for answer in answers])
    checks = api.explain(str(folder / "job.yaml"), str(out), only=["revert"]).checks
    print([(isinstance(check, Check), check.result) for check in checks if check.name == "revert"])
    standing = api.status(config, out)
    print(isinstance(standing, Standing), standing.next, standing.running, standing.log, standing.to_json()["status"])
    [record] = [record for record in standing.pairs if record.pair == result.bad.pair]
    print(isinstance(record, Record), record.position, record.mark, record.failure.exception, record.trouble)
    report = api.as_json(result)
    print(report["schema"], report["status"], report["culprits"][0]["commit"], report["bad"]["xla"])


def main(folder):
    values()
    logs(folder)
    job(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
