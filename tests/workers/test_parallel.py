"""Several workers on one machine, with builds that sleep."""

import json
import shutil
import signal
import subprocess
from collections import Counter
from itertools import groupby

import pytest

from bisect_xla.storage import default_root

from ..support.causes import steady_and_flaky
from ..support.processes import eventually, is_running
from ..support.wheel_world import CRASH, WheelWorld
from ..support.world import cli, culprits, outcomes

TWO = {"jobs": 2, "explain": False}


def noting_builds(world, seconds="1"):
    """Each build writes down when it starts and ends, what it builds, and its share of the cores."""
    what = '$(git rev-parse HEAD)-$(git -C "${BISECT_PYTORCH_SRC:-.}" rev-parse HEAD)'
    start, end = (f"echo {event} {what} $$ $(nproc) >> {world.folder}/builds" for event in ("start", "end"))
    build = f"{start}; sleep {seconds}; sh build.sh; {end}"
    return {repo: {"build": build} for repo in ("pytorch", "xla")}


def noted(world):
    file = world.folder / "builds"
    return [line.split() for line in file.read_text().splitlines()] if file.exists() else []


def history(causes, rate=1, before=""):
    causes.pad(7)
    culprit = causes.add("xla", "bug")
    causes.pad(6)
    causes.fails_if("has('bug')", rate, before)
    return culprit


@steady_and_flaky
def test_builds_overlap_and_the_two_sides_take_turns(causes, rate):
    culprit = history(causes, rate)
    report = causes.run(repos=noting_builds(causes), search={"jobs": 4, "run_jobs": 2})
    assert culprits(report) == [culprit]

    notes = noted(causes)
    finished = {pid for event, _, pid, _ in notes if event == "end"}
    assert "start start" in " ".join(event for event, _, pid, _ in notes if pid in finished)
    assert max(Counter(what for event, what, *_ in notes if event == "end").values()) == 1
    assert {int(cores) for *_, cores in notes} == {max(1, int(subprocess.check_output(["nproc"])) // 4)}

    assert {trial["load"]["run_jobs"] for trial in report["trials"]} == {2}
    in_turn = [trial for trial in report["trials"] if trial["load"]["in_turn"]]
    sides = [report[side]["xla"] for side in ("bad", "good")]
    assert [(xla, len(list(same))) for xla, same in groupby(t["xla"] for t in in_turn)][-4:] in (
        [(xla, 2) for xla in order * 2] for order in (sides, sides[::-1])
    )
    assert {trial["load"]["beside"] for trial in in_turn} == {1}
    assert all((causes.out / trial["log"]).exists() for trial in report["trials"])
    assert causes.run(repos=noting_builds(causes))["trials"] == report["trials"]


def test_a_build_that_cannot_matter_is_stopped(causes):
    endless = causes.pytorch.commit(files={"endless": ""})
    causes.pytorch.git("rm", "endless")
    causes.pytorch.commit()
    causes.add("xla", "early")
    culprit = causes.add("xla", "bug")
    causes.fails_if("has('bug')")
    report = causes.run(repos=noting_builds(causes, "$(test -e endless && echo 600 || echo 0)"), search={"jobs": 4})
    [(event, pid)] = [(event, pid) for event, what, pid, _ in noted(causes) if what.startswith(endless)]
    assert (culprits(report), event, is_running(pid)) == ([culprit], "start", False)


def test_a_difference_that_only_the_load_made_names_nothing(causes):
    """It has stopped failing by the time that the search begins."""
    causes.add("xla", "bug")
    calm = causes.folder / "calm"
    causes.fails_if(f"has('bug') and not os.path.exists('{calm}')")
    cli("try", causes.config(), "bad", "-n", 12, "--out", causes.out)
    calm.touch()
    report = causes.run(search={"jobs": 2})
    assert (report["status"], report["culprits"]) == ("range", [])
    assert report["reason_code"] == "contradictory" and "has gone away" in report["reason"]


def test_python_files_that_the_build_rewrites_get_builds_of_their_own(causes):
    build = 'cp -r framework "$BISECT_OUT" && echo "# stamped" >> "$BISECT_OUT/framework/__init__.py"'
    causes.pytorch.first = causes.pytorch.commit(files={"build.sh": build})
    causes.pytorch.commit(run="return")
    culprit = causes.pytorch.commit(run=CRASH)
    causes.xla.commit()
    causes.write("repro.py", "import framework\nframework.run()")
    done = cli(*causes.command("--json", repos={"pytorch": {"python_paths": ["/framework/"]}}, search=TWO)[3:])
    assert culprits(json.loads(done.stdout)) == [culprit] and "missing" not in done.stderr


def test_builds_that_were_pruned_meanwhile_are_made_again(causes):
    culprit = causes.add("xla", "bug")
    causes.fails_if("has('bug')")
    causes.run(search={**TWO, "confidence": 0.9})
    shutil.rmtree(default_root() / "v1/builds")
    assert culprits(causes.run(search={**TWO, "confidence": 0.9999})) == [culprit]


def test_a_side_that_the_machine_spoils_in_the_end_gives_no_verdict(causes):
    causes.add("xla", "bug")
    is_late = f"os.path.getsize('{causes.folder}/counter') > 4"
    causes.fails_if("has('bug')", before=f"if has('bug') and {is_late}: raise OSError(28, 'No space left on device')")
    assert causes.run(search=TWO, runtime={"retries": 0})["status"] == "infrastructure"


def test_the_budget_counts_builds(causes):
    history(causes)
    short = causes.run(search={**TWO, "budget": "0.1s"})
    assert (short["reason_code"], short["totals"]["runs"]) == ("budget", 0) and short["totals"]["seconds"] > 0.1


def test_pairs_that_do_not_build_leave_a_range(causes):
    causes.pad(2)
    broken = causes.xla.commit(files={"build.sh": "echo 'error: no such header' >&2; false"})
    causes.add("xla", "bug")
    mended = causes.xla.commit(files={"build.sh": 'cp -r plugin "$BISECT_OUT"'})
    causes.fails_if("has('bug')")
    report = causes.run(search={"jobs": 3})
    suspects = [suspect["commit"] for suspect in report["suspects"]]
    assert (report["reason_code"], suspects[0], suspects[-1]) == ("untestable", broken, mended)
    failed = next(trial for trial in report["trials"] if trial["outcome"] == "unbuildable")
    assert "no such header" in (causes.out / failed["log"]).read_text()


def test_a_run_that_kills_its_worker_is_journalled_with_its_log(causes):
    once = causes.folder / "once"
    kill = f"""
if not os.path.exists('{once}'):
    os.mkdir('{once}')
    print('last words')
    os.kill(int(os.popen(f'ps -o ppid= -p {{os.getppid()}}').read()), 9)
    os.system('sleep 60')
"""
    culprit = history(causes, before=kill)
    report = causes.run(search={"jobs": 2, "run_jobs": 1}, reproducer={"command": "exec python repro.py"})
    [lost] = [trial for trial in report["trials"] if trial["outcome"] == "infrastructure"]
    assert culprits(report) == [culprit] and "worker died" in lost["why"]
    assert "last words" in (causes.out / lost["log"]).read_text()


def test_a_machine_that_keeps_failing_gives_no_verdict(causes):
    history(causes, before="raise OSError(28, 'No space left on device')")
    report = causes.run(search={"jobs": 2}, runtime={"retries": 0})
    assert (report["status"], outcomes(report)) == ("infrastructure", {"infrastructure"})


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_driver(causes, stop):
    culprit = history(causes)
    slow = causes.folder / "slow"
    slow.touch()
    changes = {"repos": noting_builds(causes, f"$(test -e {slow} && echo 600 || echo 0)"), "search": {"jobs": 2}}
    with subprocess.Popen(causes.command(**changes), stderr=subprocess.DEVNULL) as driver:
        eventually(lambda: len(noted(causes)) >= 2)
        driver.send_signal(stop)
    eventually(lambda: not any(is_running(pid) for *_, pid, _ in noted(causes)))
    assert driver.returncode == (130 if stop == signal.SIGTERM else -9)
    slow.unlink()
    assert culprits(causes.run(**changes)) == [culprit]


def test_workers_get_the_jobs_files_secrets_and_engine(causes, runtime, monkeypatch, index):
    index.add("helper", "1.0", {"helper.py": ""})
    monkeypatch.setenv("MY_TOKEN", "a-long-secret-value")
    culprit = causes.plant("raise ValueError('shapes do not match')")
    causes.write("data/input.txt", "text")
    causes.write("extra.sh", "true")
    causes.write(
        "repro.py",
        """
        import os, helper, plugin
        print(open("data/input.txt").read(), os.environ["MY_TOKEN"])
        getattr(plugin, "run", int)()
        """,
    )
    report = causes.run(
        search={"jobs": 2},
        reproducer={"files": ["repro.py", "data"], "requirements": ["helper"]},
        repos={"xla": {"build": 'sh "$BISECT_FILES/extra.sh" && sh build.sh', "build_files": ["extra.sh"]}},
        runtime={**runtime, "pass_env": ["MY_TOKEN"]},
    )
    assert culprits(report) == [culprit]
    assert not any("secret-value" in log.read_text() for log in causes.out.glob("logs/*"))


def test_from_wheels_to_a_commit(tmp_path):
    world = WheelWorld(tmp_path)
    for night in range(4):
        world.night()
        world.python()
        if night == 2:
            culprit = world.native(code=CRASH)
        world.native("pytorch")
    world.night()
    done = subprocess.run(world.command("--json", search={"jobs": 3}), capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (done.returncode, culprits(report)) == (0, [culprit])
