"""Which failure a job hunts."""

import subprocess
import sys

import pytest

from bisect_xla.model.errors import UsageError

from ..support.world import EXCEPTION, OTHER_EXCEPTION, SEGFAULT, culprits, outcomes

pytestmark = pytest.mark.in_memory


def on_first_runs(world, count, statement):
    """A statement for run() that takes effect only the first `count` times that it is reached in the whole job."""
    counter = str(world.folder / "counter")
    tick = f"print(end='.', file=open({counter!r}, 'a'), flush=True)"
    return f"{tick}\nif len(open({counter!r}).read()) <= {count}: {statement}\n"


@pytest.mark.parametrize("expect", [{}, {"signal": "SIGSEGV"}])
def test_one_stray_flake_is_not_learned(world, expect):
    culprit = world.plant(on_first_runs(world, 1, "import os; os.kill(os.getpid(), 11)") + SEGFAULT)
    report = world.run(expect=expect)
    assert culprits(report) == [culprit]
    assert [trial["outcome"] for trial in report["trials"][:2]] == ["other", "target"]


def test_a_pasted_log(world):
    culprit = world.plant()
    pasted = subprocess.run(
        [sys.executable, "-Bc", "import plugin; plugin.run()"], cwd=world.xla.path, capture_output=True
    )
    world.write("crash.txt", pasted.stderr.decode())
    assert culprits(world.run(expect={"log": "crash.txt"})) == [culprit]


def test_a_pasted_log_without_a_failure(world):
    world.plant()
    world.write("crash.txt", "all is well")
    with pytest.raises(UsageError, match=r"expect\.log: that log shows no failure"):
        world.run(expect={"log": "crash.txt"})


def test_when_the_bad_end_shows_something_else_both_are_shown(world):
    world.plant()
    report = world.run(expect={"signal": "SIGSEGV"})
    assert (report["status"], report["totals"]["builds"]) == ("not_reproduced", 2)
    assert (report["failure"]["signal"], report["other_failure"]["exception"]) == ("SIGSEGV", "ValueError")


def test_a_new_expect_judges_the_stored_logs_again(world):
    first = world.xla.commit(run=OTHER_EXCEPTION)
    world.xla.commit(run=EXCEPTION)
    before = world.run(expect={"message": "shapes do n.t"})
    after = world.run(expect="any")
    assert (before["status"], culprits(after)) == ("range", [first])
    assert after["trials"][0]["log"] == before["trials"][0]["log"]


def test_the_crash_counts_although_the_exit_code_hides_it(world):
    culprit = world.plant(SEGFAULT)
    assert culprits(world.run(reproducer={"command": "python repro.py 2>&1 | tail -1"})) == [culprit]


def test_an_exception_that_is_caught_and_printed_is_a_pass(world):
    world.xla.commit(run=f"import traceback\ntry:\n    {EXCEPTION}\nexcept ValueError:\n    traceback.print_exc()")
    culprit = world.plant()
    assert culprits(world.run()) == [culprit]


def test_exceptions_behind_a_pipe_are_no_passes(world):
    suspects = [world.xla.commit(run=OTHER_EXCEPTION), world.xla.commit(run=EXCEPTION)]
    report = world.run(reproducer={"command": "python repro.py 2>&1 | cat"})
    assert [suspect["commit"] for suspect in report["suspects"]] == suspects


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.get_context('fork').Process"])
def test_the_hunted_exception_deep_in_a_worker_counts(world, worker):
    culprit = world.plant()
    deep = "".join(f"def call{n}(): call{n + 1}()\n" for n in range(20)) + "call20 = plugin.run"
    world.write("repro.py", f"import multiprocessing, threading, plugin\n{deep}\n{worker}(target=call0).start()")
    assert culprits(world.run(expect={"message": "shapes"})) == [culprit]


def test_a_message_that_names_the_runs_folder_is_still_one_failure(world):
    culprit = world.plant("import os; open(os.path.abspath('missing') + __file__)")
    assert culprits(world.run()) == [culprit]


def test_a_plain_exit_code(world):
    culprit = world.plant("import os; print('took', os.getpid(), 'ms'); os._exit(3)")
    report = world.run()
    assert culprits(report) == [culprit]
    assert "no stack or error message" in report["caveats"][0]


def test_a_hang_is_hunted_only_when_asked_for(world):
    culprit = world.xla.commit(run="import time; time.sleep(60)")
    report = world.run(reproducer={"timeout": "2s"})
    assert (report["status"], outcomes(report)) == ("not_reproduced", {"timeout"})
    assert "hang: true" in report["reason"]
    report = world.run(reproducer={"timeout": "2s"}, expect={"hang": True})
    assert (culprits(report), report["failure"]["python_frames"][0]) == ([culprit], "run")


BUSY = "raise RuntimeError('TPU initialization failed: open(/dev/accel0): Device or resource busy')"


def test_a_busy_device_is_waited_for(world):
    culprit = world.plant(on_first_runs(world, 2, BUSY) + EXCEPTION)
    report = world.run()
    assert culprits(report) == [culprit]
    assert [trial["outcome"] for trial in report["trials"][:3]] == ["infrastructure", "infrastructure", "target"]


def test_a_machine_that_keeps_failing_stops_the_job_and_loses_nothing(world):
    culprit = world.plant(on_first_runs(world, 2, "raise OSError('the rack is on fire')") + EXCEPTION)
    job = {"patterns": {"infrastructure": ["rack is on fire"]}, "runtime": {"retries": 1}}
    assert world.run(**job)["status"] == "infrastructure"
    assert culprits(world.run(**job)) == [culprit]


def test_a_full_disk_in_a_build_is_retried_and_not_held_against_the_commit(world):
    culprit = world.plant()
    once = f"mkdir {world.folder}/once 2>&- && {{ echo x > /dev/full; exit 1; }}; sh build.sh"
    report = world.run(repos={"xla": {"build": once}})
    assert (culprits(report), outcomes(report)) == ([culprit], {"infrastructure", "pass", "target"})


def test_a_commit_that_only_looks_like_a_broken_machine_is_stepped_over(world):
    suspects = [
        world.xla.commit(run="import ctypes; ctypes.CDLL('libnotinstalled.so.1')"),
        world.xla.commit(run=EXCEPTION),
    ]
    report = world.run(runtime={"retries": 0})
    assert [suspect["commit"] for suspect in report["suspects"]] == suspects


def test_a_build_that_keeps_failing_like_the_machine_blocks_only_an_answer_that_needs_it(world):
    world.xla.commit(files={"full": ""})
    world.xla.git("rm", "full")
    start = world.xla.commit()
    job = {
        "repos": {"xla": {"build": "test -e full && cp build.sh /dev/full || ! test -e full && sh build.sh"}},
        "runtime": {"retries": 0},
    }
    culprit = world.xla.commit(run=EXCEPTION)
    report = world.run(**job, good={"xla": world.xla.first})
    assert culprits(report) == [culprit]
    world.xla.git("reset", "--hard", start)
    world.xla.commit(files={"full": ""})
    world.xla.git("rm", "full")
    world.xla.commit(run=EXCEPTION)
    assert world.run(**job, good={"xla": start}, fresh=True)["status"] == "infrastructure"


def test_infrastructure_trouble_can_be_what_is_hunted(world):
    culprit = world.plant(BUSY)
    assert culprits(world.run(expect={"message": "resource busy"})) == [culprit]
