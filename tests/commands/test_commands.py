"""plan, status, mark, try, shell and scan, on real git repositories."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from bisect_xla.commands import job_status, plan_job
from bisect_xla.commands.mark import mark_pair, undo_mark
from bisect_xla.commands.scan import scan_job
from bisect_xla.commands.try_ import try_pair
from bisect_xla.config import load_config
from bisect_xla.driver import Request
from bisect_xla.model.errors import UsageError

from ..support.processes import eventually
from ..support.world import EXCEPTION, OTHER_EXCEPTION, cli, cli_command, culprits

pytestmark = pytest.mark.in_memory


def request(world, **changes):
    return Request(load_config(world.config(**changes)), world.out)


def command(world, name, *arguments):
    """On the config as it was last written."""
    return cli(name, world.folder / "job.yaml", *arguments, "--out", world.out)


def data(world, name, *arguments):
    done = command(world, name, *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def counts(records):
    return [(record.failures, record.runs) for record in records]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def gate(world):
    """Makes the reproducer wait, on pairs that pass, until the second of the returned files exists."""
    waiting, opened = world.folder / "waiting", world.folder / "opened"
    wait = f"""
        import os, time, framework, plugin
        while "raise" not in open(plugin.__file__).read() and not os.path.exists({str(opened)!r}):
            open({str(waiting)!r}, "w").close()
            time.sleep(0.02)
        plugin.run()
    """
    world.write("repro.py", wait)
    return waiting, opened


def test_a_plan_builds_nothing_and_pins_nothing(world):
    world.plant()
    world.config(repos={"xla": {"build": f"touch {world.folder}/built"}})
    plan = data(world, "plan")
    assert (len(plan["pairs"]), plan["commits"]) == (4, {"pytorch": 2, "xla": 1})
    assert plan["builds"]["pytorch"] == {"distinct": 3, "cached": 0}
    assert not any(timing["measured"] for timing in plan["times"].values())
    always, flaky = plan["forecast"]["always"], plan["forecast"]["flaky"]
    assert 0 < always["mean"]["builds"] <= always["worst"]["builds"] <= 7
    assert always["mean"]["runs"] < flaky["mean"]["runs"]
    assert not world.out.exists() and not (world.folder / "built").exists()
    world.xla.commit("[bold]Later")
    assert "xla: [bold]Later" in command(world, "plan").stdout


def test_a_plan_goes_on_from_the_journal_and_knows_what_is_shared(world):
    world.xla.commit(files={"docs/a.md": "a"})
    world.plant()
    changes = {"repos": {"xla": {"inert_paths": ["docs/"], "python_paths": ["plugin/*.py"]}}}
    before = plan_job(request(world, **changes))
    assert [(pair.shares_builds, pair.inert) for pair in before.pairs[1:4]] == [
        (True, True),
        (False, False),
        (True, False),
    ]
    try_pair(request(world, **changes), "bad", 2)
    kept = contents(world.out)
    after = plan_job(request(world, **changes))
    assert contents(world.out) == kept
    assert (after.trials, after.pairs[-1].missing, after.pairs[0].missing) == (2, (), ("pytorch", "xla"))
    assert all(timing.measured for timing in after.times.values())
    more_runs = world.run(**changes)["totals"]["runs"] - 2
    assert after.always.mean.runs == pytest.approx(more_runs, abs=5)
    assert plan_job(request(world, **changes)).flaky.worst.runs == 0


@pytest.mark.processes
def test_status_and_mark_beside_a_running_job(world):
    older = world.xla.commit()
    culprit = world.xla.commit("The culprit", run=EXCEPTION)
    waiting, opened = gate(world)
    with subprocess.Popen(world.command(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running:
        try:
            eventually(waiting.exists)
            world.write("repro.py", "print('edited meanwhile')")
            status = data(world, "status")
            marked = data(world, "mark", older[:8], "skip")
            shown = command(world, "status").stdout
            refused = command(world, "try", "bad")
            looked = command(world, "shell", "bad", "-c", "python -c 'import plugin; plugin.run()' || exit 7")
        finally:
            opened.touch()
    assert (status["running"], status["status"], status["pairs"][-1]["failures"]) == (True, "unfinished", 2)
    assert status["next"]["label"] in status["log"]
    assert (marked["mark"], marked["running"]) == ("skipped", True)
    assert shown.startswith("Running") and "failed 2 of 2 runs" in shown and "marked skipped" in shown
    assert (refused.returncode, "Another job is using" in refused.stderr) == (2, True)
    assert (looked.returncode, "shapes do not match" in looked.stderr) == (7, True)
    assert running.returncode == 3
    assert [suspect["commit"] for suspect in world.report()["suspects"]] == [older, culprit]
    afterwards = job_status(request(world))
    assert (afterwards.running, afterwards.pairs) == (False, [])
    assert "with another reproducer" in " ".join(afterwards.result.caveats)


def test_status_agrees_with_a_finished_run_and_changes_nothing(world):
    world.xla.first = world.xla.commit(files={"build.sh": "exit 1"})
    world.xla.commit(files={"build.sh": 'cp -r plugin "$BISECT_OUT"'}, run=EXCEPTION)
    report = world.run()
    kept = contents(world.out)
    status = job_status(request(world)).to_json()
    assert report["status"] == "good_end_fails" and {key: status[key] for key in report} == report
    assert (status["running"], status["next"]) == (False, None)
    assert [pair["position"] for pair in status["pairs"]] == [0, 1]
    shown = command(world, "status").stdout
    assert "The good end does not pass" in shown and "does not build" in shown and "failed 2 of 2 runs" in shown
    assert contents(world.out) == kept


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        (["status"], {}, "There is no job in"),
        (["mark", "--undo"], {}, "no mark to take back"),
        (["mark", "bad", "awful"], {}, "good|bad|skipped"),
        (["plan"], {"good": {"xla": "nope"}}, "job.yaml:3: good.xla: "),
    ],
)
def test_usage_errors(world, arguments, changes, message):
    world.config(**changes)
    done = command(world, *arguments, "--json")
    assert (done.returncode, message in json.loads(done.stdout)["error"], world.out.exists()) == (2, True, False)


def test_a_mark_changes_the_next_run_until_it_is_taken_back(world):
    before = world.xla.commit()
    culprit = world.xla.commit(run=EXCEPTION)
    mark_pair(request(world), before, "skipped")
    report = world.run()
    assert (report["status"], "is marked skipped" in report["reason"]) == ("range", True)
    assert before not in {trial["xla"] for trial in report["trials"]}
    with pytest.raises(UsageError, match=r"has no mark\. The marks are: .* skipped"):
        undo_mark(request(world), "bad")
    assert "is no longer marked skipped" in command(world, "mark", "--undo").stdout
    assert culprits(world.run()) == culprits(job_status(request(world)).to_json()) == [culprit]


def test_runs_can_refute_a_mark(world):
    culprit = world.plant()
    mark_pair(request(world), culprit, "good")
    report = world.run()
    assert (report["reason_code"], report["culprits"]) == ("contradictory", [])
    assert "is marked good and failed" in report["reason"]


@pytest.mark.parametrize(("end", "status"), [("bad", "not_reproduced"), ("good", "good_end_fails")])
def test_a_skipped_end(world, end, status):
    world.xla.commit(run=EXCEPTION)
    mark_pair(request(world), end, "skipped")
    report = world.run()
    assert (report["status"], "is marked skipped" in report["reason"]) == (status, True)


def test_tried_runs_are_failures_at_once_and_evidence_later(world):
    culprit = world.plant()
    world.config()
    shown = command(world, "try", culprit[:7], "-n", "2").stdout
    assert "failed 2 of 2 runs" in shown and "other" not in shown
    logs = [word for word in shown.split() if word.endswith(".log")]
    assert ["shapes do not match" in Path(log).read_text() for log in logs] == [True, True]
    again = data(world, "try", culprit)
    assert (again["trials"][0]["outcome"], again["runs"], again["in_all"]["runs"]) == ("provisional", 1, 3)
    report = world.run()
    assert culprits(report) == [culprit]
    assert [(trial["xla"], trial["outcome"]) for trial in report["trials"][:3]] == [(culprit, "target")] * 3


def test_a_pair_that_does_not_build_is_tried_once(world):
    world.xla.commit(files={"build.sh": "exit 1"})
    assert [trial.outcome for trial in try_pair(request(world), "bad", 5).now.trials] == ["unbuildable"]


def test_a_failure_that_comes_and_goes(world):
    steps = [world.xla.commit(run=run) for run in (EXCEPTION, "pass", OTHER_EXCEPTION, EXCEPTION)]
    world.config()
    scan = data(world, "scan")
    assert [(pair["failures"], pair["runs"]) for pair in scan["pairs"]] == [
        (0, 3),
        (3, 3),
        (0, 3),
        (0, 0),
        (3, 3),
    ]
    assert scan["pairs"][3]["outcomes"] == {"other": 3}
    changes = [(change["change"], change["newer"]["xla"]) for change in scan["changes"]]
    assert changes == [("appears", steps[0]), ("disappears", steps[1]), ("appears", steps[3])]
    assert "failed 3 of 3 runs    ValueError" in command(world, "scan").stdout
    report = world.run()
    assert (report["status"], report["reason_code"]) == ("range", "contradictory")


def test_a_scan_goes_on_when_the_bad_end_passes(world):
    for run in (EXCEPTION, OTHER_EXCEPTION, "pass"):
        world.xla.commit(run=run)
    scan = scan_job(request(world), runs=4)
    assert counts(scan.pairs) == [(0, 4), (4, 4), (4, 4), (0, 4)]
    changes = [(change.appears, change.failure.exception) for change in scan.changes]
    assert changes == [(True, "ValueError"), (False, "ValueError"), (True, "KeyError"), (False, "KeyError")]
    assert "every failure counts" in scan.caveats[0]


def test_a_thinned_scan_within_a_budget(world):
    world.plant()
    world.config(search={"budget": "0.001s"})
    done = command(world, "scan", "--every", "2")
    assert (done.returncode, "ran out" in done.stdout, "and 1 pair after it" in done.stdout) == (3, True, True)
    scan = scan_job(request(world), runs=1, every=2)
    assert [record.position for record in scan.pairs] == [0, 2, 3]
    assert counts(scan.pairs) == [(0, 1), (1, 1), (2, 2)]  # it takes two failures to learn one


def test_an_interrupted_scan_prints_what_it_has(world):
    world.xla.commit(run=EXCEPTION)
    waiting, _ = gate(world)
    arguments = cli_command("scan", world.config(), "--json")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as scanning:
        try:
            eventually(waiting.exists)
        finally:
            scanning.send_signal(signal.SIGTERM)
        scan = json.load(scanning.stdout)
    assert (scanning.returncode, scan["status"], [pair["runs"] for pair in scan["pairs"]]) == (
        130,
        "interrupted",
        [0, 3],
    )
