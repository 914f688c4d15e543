"""When the checks run, and what stops them."""

import json
import signal
import subprocess
import time

import pytest

from ..support.world import check, cli, culprits

pytestmark = pytest.mark.in_memory

ENV = {"reproducer": {"env": {"NEEDED": 1, "SPARE": 1}}}


@pytest.fixture
def culprit(causes):
    causes.add("pytorch", "early")
    sha = causes.add("xla", "bug")
    causes.add("xla", "late")
    causes.fails_if("has('bug') and env('NEEDED')")
    return sha


def ask(causes, command, *options, **changes):
    done = cli(command, causes.config(**ENV, **changes), "--out", causes.out, "--json", *options)
    return done.returncode, json.loads(done.stdout)


def test_they_follow_run_and_are_made_once(causes, culprit):
    code, report = ask(causes, "run")
    assert (code, report, report["required_env"]) == (0, causes.report(), ["NEEDED"])
    assert [each["check"] for each in report["explain"]] == ["interaction", "revert", "environment"]
    assert ask(causes, "run")[1]["trials"] == report["trials"]
    for command in ("report", "status"):
        later = ask(causes, command)[1]
        assert (later["explain"], later["caveats"]) == (report["explain"], report["caveats"])
    assert not ask(causes, "run", "--fresh", search={"explain": False})[1]["explain"]
    assert not (causes.out / "patches").exists()


def test_they_can_be_left_out_and_made_one_by_one(causes, culprit):
    report = ask(causes, "run", search={"explain": False})[1]
    assert (report["explain"], report["required_env"]) == ([], None)
    code, report = ask(causes, "explain", "--only", "Revert", search={"explain": False})
    assert (code, [each["check"] for each in report["explain"]]) == (0, ["revert"])
    code, error = ask(causes, "explain", "--only", "revrt")
    assert code == 2 and "revrt" in error["error"]


def test_variables_are_reduced_without_a_search(causes, culprit):
    code, report = ask(causes, "explain")
    assert (code, report["required_env"], report["culprits"], report["totals"]["builds"]) == (0, ["NEEDED"], [], 2)


def test_nothing_is_explained_where_nothing_fails(causes, culprit):
    causes.fails_if("False")
    code, report = ask(causes, "explain")
    assert (code, report["status"], report["explain"]) == (4, "not_reproduced", [])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_the_answer_is_written_first_and_outlives_a_stop(causes, culprit, stop):
    gate = causes.folder / "gate"
    wait = (
        f"if not env('NEEDED') and not os.path.exists('{gate}'):\n    open('{gate}', 'w'); import time; time.sleep(60)"
    )
    causes.fails_if("has('bug') and env('NEEDED')", before=wait)
    with subprocess.Popen(causes.command(**ENV), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        while not gate.exists() and job.poll() is None:
            time.sleep(0.05)
        early = causes.report()
        job.send_signal(stop)
    assert (early["status"], culprits(early), early["explain"]) == ("found", [culprit], [])
    if stop == signal.SIGTERM:
        assert (job.returncode, culprits(causes.report())) == (130, [culprit])
        assert {each["result"] for each in causes.report()["explain"]} == {"untested"}
    report = ask(causes, "explain")[1]
    assert report["required_env"] == ["NEEDED"] and report["trials"][: len(early["trials"])] == early["trials"]


def test_a_failing_machine_costs_a_check_and_not_the_answer(causes, culprit):
    full_disk = "if not env('SPARE'): raise OSError(28, 'No space left on device')"
    causes.fails_if("has('bug')", before=full_disk)
    code, report = ask(causes, "run", runtime={"retries": 0})
    assert (code, culprits(report), report["required_env"]) == (0, [culprit], None)
    assert (check(report, "environment")["result"], check(report, "revert")["result"]) == ("untested", "shown")


def test_an_answer_that_stepped_over_pairs_is_not_worked_out_again(causes):
    causes.add("pytorch", "broken")
    culprit = causes.add("xla", "bug")
    causes.add("pytorch", "mended")
    full_disk = "if has('broken') and not has('mended'): raise OSError(28, 'No space left on device')"
    causes.fails_if("has('bug')", before=full_disk)
    code, report = ask(causes, "run", runtime={"retries": 0})
    assert (code, culprits(report), report["required_env"]) == (0, [culprit], [])


def test_the_jobs_budget_covers_them(causes, culprit):
    spent = causes.run(**ENV)["totals"]["seconds"]
    report = ask(causes, "run", search={"budget": f"{spent + 0.002}s"})[1]
    assert report["status"] == "found" and "search.budget" in check(report, "revert")["detail"]
    assert len([trial for trial in report["trials"] if trial["check"]]) == 1
