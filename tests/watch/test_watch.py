import json
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import pytest

from bisect_xla.config import End, Search, load_config
from bisect_xla.driver import Request
from bisect_xla.engines.guest.describe_python import shared_library
from bisect_xla.github import Poster
from bisect_xla.model.progress import Progress
from bisect_xla.model.result import Side
from bisect_xla.watch import tick as tick_once
from bisect_xla.watch.bisect import is_regression
from bisect_xla.watch.ends import newest

from ..support.github import APP, REPO
from ..support.results import FOUND, GOOD
from ..support.wheel_world import WheelWorld
from ..support.world import EXCEPTION, OTHER_EXCEPTION, SEGFAULT, cli, cli_command, culprits

pytestmark = pytest.mark.in_memory

WATCHED = {"github": {"repo": REPO}, "runtime": {"retries": 0}}


@pytest.fixture
def tick(world, github):
    def one(**changes):
        config = load_config(world.config(**{**WATCHED, **changes}))
        return tick_once(Request(config, world.out), Poster(Progress())).to_json()

    return one


def sometimes(world, bug, when):
    """`when` is a condition on `n`, the number of times that this code has been reached."""
    counter = world.folder / "counter"
    return f"file = open({str(counter)!r}, 'a'); file.write('.'); n = file.tell(); file.close()\nif {when}: {bug}"


def test_a_week_of_ticks_gives_exactly_the_right_posts(world, github):
    github.user = APP
    outage = world.folder / "outage"
    command = f"if [ -e {outage} ]; then echo 'TPU is already in use by process 7'; exit 1; fi; python repro.py"
    config = world.config(**WATCHED, reproducer={"command": command})

    def day():
        ran = cli("watch", config, "--once", "--out", world.out, "--json")
        day.report = json.loads(ran.stdout)
        return day.report["status"], ran.returncode, github.take_writes()

    assert day() == ("healthy", 0, [])
    world.pad(3)
    assert day() == ("healthy", 0, []) and not github.requests
    first = world.plant()
    assert day() == ("found", 0, [("POST", "issues")])
    assert culprits(day.report) == culprits(world.report()) == [first] and first[:10] in github.issues[1]["body"]
    world.pad(2)
    assert day() == ("known", 0, [])
    second = world.pytorch.commit("Another culprit", run=SEGFAULT)
    world.pad(2)
    assert day() == ("found", 0, [("POST", "issues")])
    assert culprits(day.report) == [second] and "SIGSEGV" in github.issues[2]["title"]
    outage.touch()
    assert day() == ("infrastructure", 5, [])
    outage.unlink()
    world.xla.commit("A fix", run="pass")
    world.pytorch.commit("The other fix", run="pass")
    assert day() == ("healthy", 0, [("POST", "issues/1/comments"), ("POST", "issues/2/comments")])
    assert [comment.splitlines()[0] for comment in github.own_comments()] == ["## Fixed"] * 2
    assert day() == ("healthy", 0, [])
    assert cli("report", config, "--out", world.out, "--json").stdout.count(second) >= 1


@pytest.mark.parametrize("search", [{"depth": "nightly"}, {"compile": False}], ids=["nightly", "no compiler"])
def test_nightlies_are_watched_with_no_build(tmp_path, github, search):
    world = WheelWorld(tmp_path)
    world.night()

    def next_night(**change):
        world.python(**change)
        world.native()
        world.night()
        return tick_once(Request(load_config(world.config(**WATCHED, search=search)), world.out), Poster(Progress()))

    ticks = [next_night(), next_night(run=EXCEPTION), next_night(), next_night(run="pass")]
    assert [each.status for each in ticks] == ["healthy", "found", "known", "healthy"]
    assert ticks[1].result.totals.builds == 0 and github.own_comments()[0].startswith("## Fixed")
    assert github.take_writes() == [("POST", "issues"), ("POST", "issues/1/comments")]


def test_releases_are_watched_from_the_very_first(world, index, tick):
    if shared_library() is None:
        pytest.skip("releases need a Python with a shared libpython")
    index.add_dependencies()
    world.write("repro.py", "import torch_xla\ntorch_xla.run()")
    for version, code, status in (("2.8.0", "pass", "healthy"), ("2.9.0", EXCEPTION, "found")):
        index.add_torch(version)
        index.add_torch_xla(version, code)
        assert tick(good="2.8.0", repos=None, prebuilt="pypi", search={"depth": "release"})["status"] == status


def test_passes_add_up_while_nothing_changes(world, tick):
    world.pad(2)
    assert [tick()["last_good"]["runs"] for _ in range(3)] == [3, 6, 9]


def test_a_failure_that_returns_reopens_its_issue_and_lost_memory_opens_none(world, github, tick):
    world.plant()
    tick()
    shutil.rmtree(world.out)
    assert tick()["posts"][0]["issue"] == 1
    world.xla.commit(run="pass")
    tick()
    github.issues[1]["state"] = "closed"
    again = world.plant()
    assert culprits(tick()) == [again]
    assert list(github.issues) == [1] and github.issues[1]["state"] == "open"
    assert len(github.own_comments()) == 2 and again[:10] in github.own_comments()[1]


def test_a_failure_behind_a_known_one_is_a_range_and_fixes_nothing(world, github, tick):
    world.plant()
    tick()
    hidden = world.xla.commit(run=OTHER_EXCEPTION)
    second = tick()
    assert second["status"] == "range" and hidden in [suspect["commit"] for suspect in second["suspects"]]
    assert "reported in #1 may have hidden it" in github.issues[2]["body"] and github.own_comments() == []


def test_a_flaky_failure_is_traced_to_before_the_ticks_that_it_passed(world, github, tick):
    world.pad(2)
    culprit = world.plant(sometimes(world, EXCEPTION, "n > 3 and n % 3 == 0"))
    assert tick()["status"] == "healthy"
    world.pad(2)
    assert culprits(tick(watch={"runs": 4}, search={"min_rate": 0.2})) == [culprit]
    world.pad(1)
    assert tick(watch={"runs": 1}, search={"min_rate": 0.2})["status"] == "known" and github.own_comments() == []
    world.xla.commit(run="pass")
    assert tick(search={"min_rate": 0.2})["newest"]["runs"] >= 10 and len(github.own_comments()) == 1


@pytest.mark.parametrize(("when", "status"), [("n == 1", "healthy"), ("n <= 3", "not_reproduced")])
def test_a_passing_fault_is_not_posted(world, github, tick, when, status):
    world.pad(2)
    world.write("repro.py", sometimes(world, OTHER_EXCEPTION, when))
    outcome = tick()
    assert outcome["status"] == status and not outcome.get("culprits") and not github.requests


def test_a_change_of_the_machine_is_not_posted_nor_bisected_twice(world, github, tick):
    world.write("repro.py", f"open({str(world.folder / 'data')!r})")
    world.write("data", "")
    world.pad(2)
    tick(watch={"runs": 10})
    (world.folder / "data").unlink()
    world.pad(2)
    first, second = tick(), tick()
    assert first["status"] == second["status"] == "good_end_fails" and "used to pass" in second["reason"]
    assert "trials" not in second and not github.requests


def test_a_regression_that_looks_like_yesterdays_fault_is_still_found(world, github, tick):
    world.write(
        "repro.py", f"import os, plugin\nplugin.run()\nos._exit(os.path.exists({str(world.folder / 'fault')!r}))"
    )
    world.write("fault", "")
    world.pad(2)
    assert tick()["status"] == "good_end_fails"
    (world.folder / "fault").unlink()
    culprit = world.plant("import os; os._exit(1)")
    assert culprits(tick()) == [culprit] and list(github.issues) == [1]


def test_a_lucky_pass_and_a_spent_budget_make_no_regression():
    config = SimpleNamespace(search=Search())
    lucky = replace(FOUND, status="range", reason_code="budget", good=Side(GOOD, 1, 0), confidence=0.83)
    assert not is_regression(lucky, config) and is_regression(replace(lucky, good=Side(GOOD, 5, 0)), config)


def test_a_budget_that_ends_too_soon_is_no_success(world, github, tick):
    world.plant()
    assert [tick(search={"budget": "0.01s"})["status"] for _ in range(2)] == ["inconclusive"] * 2
    assert not github.requests and tick()["status"] == "found"


def test_an_edited_reproducer_fixes_nothing_and_the_return_is_announced(world, github, tick):
    world.plant()
    tick()
    reproducer = (world.folder / "repro.py").read_text()
    world.write("repro.py", "")
    world.pad(1)
    tick()
    assert github.own_comments()[0].startswith("## No longer reproduces")
    github.issues[1]["state"] = "closed"
    world.write("repro.py", reproducer)
    assert tick()["status"] == "found" and github.issues[1]["state"] == "open" and len(github.own_comments()) == 2


def test_a_fix_between_two_ticks_is_noticed_and_its_refusal_holds_nothing_back(world, github, tick):
    world.plant()
    tick()
    world.xla.commit(run="pass")
    world.plant(SEGFAULT)
    github.faults = [(403, {}, "Unable to create comment because issue is locked.")]
    second = tick()
    assert (second["status"], second["fixed"][0]["issue"], list(github.issues)) == ("found", 1, [1, 2])


def test_an_answer_that_is_changed_by_hand_corrects_its_one_post(world, github, tick):
    github.add_issue()
    culprit = world.plant()
    on_issue = {"github": {"repo": REPO, "issue": 1}}
    job = [world.folder / "job.yaml", "--out", tick(**on_issue)["out"]]
    assert cli("report", job[0], "--out", world.out, "--post").returncode == 0
    assert culprit[:10] in cli("status", job[0], "--out", world.out).stdout
    cli("mark", *job, culprit, "good")  # which its runs will contradict
    cli("run", *job, "--no-post")
    tick(**on_issue)
    [comment] = github.own_comments()
    assert f"named `{culprit[:10]}`. That is withdrawn" in comment


def test_a_resumed_check_is_not_done_twice(world, tick):
    world.pad(1)
    tick()
    memory = json.loads((world.out / "watch/memory.json").read_text())
    world.write("out/watch/memory.json", json.dumps({**memory, "is_checking": True, "passed": []}))
    assert tick()["last_good"]["runs"] == 3 and len(list(world.out.glob("watch/*/logs/*-run-*"))) == 3


def test_a_newest_pair_that_does_not_build_is_no_regression(world, github, tick):
    world.xla.commit(files={"build.sh": "exit 1"})
    assert tick()["status"] == "untestable" and not github.requests


def test_with_expect_only_that_failure_counts(world, github, tick):
    world.plant()
    assert tick(expect={"signal": "SIGSEGV"})["status"] == "untestable" and not github.requests


def test_a_post_that_failed_is_made_by_the_next_tick(world, github, tick):
    github.add_issue()
    culprit = world.plant()
    github.faults = [(403, {}, "Locked")]
    on_issue = {"github": {"repo": REPO, "issue": 1}}
    assert tick(**on_issue)["status"] == "infrastructure" and github.own_comments() == []
    dry = cli("watch", world.folder / "job.yaml", "--once", "--out", world.out, "--dry-run")
    assert [tick(**on_issue)["status"] for _ in range(2)] == ["known", "known"]
    assert github.take_writes() == [("POST", "issues/1/comments")]
    assert culprit[:10] in github.own_comments()[0] and github.own_comments()[0] in dry.stdout


def test_a_force_push_that_loses_the_last_good_pair_is_survived(world, tick, monkeypatch):
    world.xla.commit("To be lost")
    tick()
    world.xla.git("reset", "--hard", world.xla.first)
    world.xla.git("reflog", "expire", "--expire=now", "--all")
    world.xla.git("gc", "--quiet", "--prune=now")
    monkeypatch.setenv("BISECT_XLA_CACHE", str(world.folder / "another cache"))
    culprit = world.plant()
    assert culprits(tick()) == [culprit]


@pytest.mark.parametrize("ending", ["limit", "kill"])
def test_a_long_job_is_not_overlapped_and_goes_on_in_the_next_tick(world, github, ending):
    gate, waiting = world.folder / "gate", world.folder / "waiting"
    stall = f"import os, time\nwhile not os.path.exists({str(gate)!r}): open({str(waiting)!r}, 'w'); time.sleep(0.1)"
    world.xla.commit(run=stall)
    culprit = world.plant()
    arguments = ["watch", world.config(**WATCHED), "--once", "--out", world.out, "--json"]
    with subprocess.Popen(cli_command(*arguments, "--time-limit", "1h"), stdout=subprocess.PIPE) as first:
        while not waiting.exists():
            assert first.poll() is None
            time.sleep(0.1)
        assert json.loads(cli(*arguments).stdout)["status"] == "busy"
        first.send_signal(signal.SIGALRM if ending == "limit" else signal.SIGKILL)
        printed, _ = first.communicate()
    if ending == "limit":
        assert (json.loads(printed)["status"], first.returncode) == ("unfinished", 0)
    gate.touch()
    later = world.xla.commit()
    report = json.loads(cli(*arguments).stdout)
    assert culprits(report) == [culprit] and report["trials"][0]["log"].startswith("logs/0003")
    assert later not in json.dumps(report) and github.take_writes() == [("POST", "issues")]


def test_the_time_limit_ends_a_tick(world):
    world.pad(1)
    config = world.config(reproducer={"command": "sleep 600"})
    ran = cli("watch", config, "--once", "--time-limit", "2s", "--json", timeout=120)
    assert (json.loads(ran.stdout)["status"], ran.returncode) == ("unfinished", 0)


def test_several_configs_share_one_issue_and_a_broken_one_stops_no_other(world, github):
    world.plant()
    configs = [shutil.copy(world.config(**WATCHED), world.folder / name) for name in ("a.yaml", "b.yaml")]
    ran = cli("watch", world.folder / "missing.yaml", *configs, "--once", "--out", world.out, "--json")
    assert [each["status"] for each in json.loads(ran.stdout)["configs"]] == ["usage", "found", "found"]
    assert ran.returncode == 2 and github.take_writes() == [("POST", "issues"), ("POST", "issues/1/comments")]


def test_without_once_it_ticks_until_it_is_stopped(world):
    command = cli_command("watch", world.config(), "--every", "0.1s")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watching:
        assert len(list(islice((line for line in watching.stdout if "job: healthy" in line), 2))) == 2
        watching.terminate()
        watching.communicate()
    assert watching.returncode == 130


@pytest.mark.parametrize(
    ("bad", "watched"),
    [
        ("2025-04-26", End("latest")),
        ("2.6.0", End("latest")),
        ({"pytorch": "v2.6.0", "xla": "next"}, End(None, "v2.6.0", "next")),
    ],
)
def test_only_a_bad_end_that_moves_is_watched(world, bad, watched):
    assert newest(load_config(world.config(bad=bad))) == watched


@pytest.mark.parametrize(("text", "said"), [("{", "is damaged"), ('{"format": 99}', "newer bisect-xla")])
def test_memory_that_cannot_be_read_is_left_alone(world, tick, text, said):
    world.write("out/watch/memory.json", text)
    assert said in tick()["reason"] and (world.out / "watch/memory.json").read_text() == text
