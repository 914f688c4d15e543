"""Jobs on a file that the reproducer writes."""

import pytest

from bisect_xla.model.errors import UsageError

from ..support.packages import Packages, guilty
from ..support.wheel_world import WheelWorld
from ..support.world import check, cli, culprits

pytestmark = pytest.mark.in_memory
OUTPUT = {"expect": {"output": {"file": "result.json", "rtol": "1e-4", "atol": 0}}}
WRITER = "import json, {names}\njson.dump({{'loss': [2.5, 1 + {value}]}}, open('result.json', 'w'))"


def wrong_numbers(world):
    world.write("repro.py", WRITER.format(names="plugin", value="(plugin.run() or 0)"))
    world.pad(2)
    world.xla.commit("Within the tolerance", run="return 1e-6")
    return world.plant("return 0.25")


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_first_commit_beyond_the_tolerance_is_found(world, runtime, jobs):
    culprit = wrong_numbers(world)
    report = world.run(**OUTPUT, runtime=runtime, search={"jobs": jobs})
    assert (culprits(report), report["failure"]["kind"]) == ([culprit], "output")
    largest = "1 of 2 values differ, and the largest difference is 0.25, at $.loss[1]: 1.25, against 1.0"
    assert largest in {trial["why"] for trial in report["trials"]}
    assert largest in (world.out / "report.md").read_text()
    assert len([*world.out.glob("outputs/*")]) <= 3


def test_the_revert_check_compares_outputs(world):
    wrong_numbers(world)
    assert check(world.explain(**OUTPUT), "revert")["result"] == "shown"


def test_another_tolerance_judges_the_same_runs_again(world):
    wrong_numbers(world)
    first = world.run(**OUTPUT)
    report = world.run(expect={"output": {"file": "result.json", "rtol": 0.5}})
    assert report["status"] == "not_reproduced" and "wrote the same result.json" in report["reason"]
    assert report["trials"][0]["log"] == first["trials"][0]["log"]


def test_a_good_end_that_differs_from_itself_stops_the_job(world):
    wrong_numbers(world)
    world.write("repro.py", WRITER.format(names="os", value="int.from_bytes(os.urandom(2), 'big') ** 3"))
    report = world.run(expect={"output": {"file": "result.json", "rtol": 0}})
    assert (report["status"], report["totals"]["runs"]) == ("good_end_fails", 2)
    assert "differs from run to run" in report["reason"]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("cat result.json", "wrote no file result.json"),
        ("ln -s /etc/passwd result.json", "wrote no file result.json"),
        ("echo '{' > result.json", "cannot be compared"),
    ],
)
def test_a_file_that_the_run_did_not_write_whole_is_no_evidence(world, command, reason):
    wrong_numbers(world)
    world.write("result.json", "[1]")
    report = world.run(**OUTPUT, reproducer={"command": f"{command}; true"})
    assert (report["status"], report["reason_code"]) == ("good_end_fails", "untestable") and reason in report["reason"]


@pytest.mark.parametrize("trials", [slice(1), slice(None)], ids=["the good end's", "all"])
def test_outputs_that_were_deleted_are_made_again(world, trials):
    culprit = wrong_numbers(world)
    for trial in world.run(**OUTPUT)["trials"][trials]:
        (world.out / trial["output"]).unlink(missing_ok=True)
    assert culprits(world.run(**OUTPUT)) == [culprit]


def test_try_runs_the_good_end_first(world):
    wrong_numbers(world)
    assert "largest difference is 0.25" in cli("try", world.config(**OUTPUT), "bad", "--out", world.out).stdout


def test_nightlies_are_compared_with_the_good_ends_wheels(tmp_path):
    world = WheelWorld(tmp_path)
    world.write("repro.py", WRITER.format(names="torch_xla", value="(torch_xla.run() or 0)"))
    world.night()
    world.native()
    world.night()
    culprit = world.python(run="return 1")
    world.python()
    world.night()
    report = world.run(**OUTPUT)
    assert (culprits(report), report["totals"]["builds"]) == ([culprit], 0)


def test_a_package_that_changes_the_numbers_is_found(tmp_path, index):
    job = Packages(tmp_path, index)
    for name in "ab":
        job.publish(name, "1.0", "2.0", "3.0")
    job.ends("a1 b1", "a3 b3")
    job.write("repro.py", WRITER.format(names="b", value="(b.version >= '2')"))
    assert guilty(job.run(**OUTPUT)) == [("b", "1.0", "2.0")]


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ({"output": "/tmp/result.npy"}, "inside the run's working directory"),
        ({"output": "model.pt"}, "numpy.save"),
        ({"output": {"file": "a.npy", "rtol": -1}}, "expect.output.rtol"),
        ({"output": "a.npy", "metric": "time"}, "Keep one of metric, output"),
        ({"metric": "time", "signal": "SIGSEGV"}, "Keep one of signal, metric"),
        ({"metric": "speed"}, "write time, cpu, memory, compiles"),
        ({"metric": {"worse": "lower"}}, "either `pattern`, or `of`"),
        ({"metric": {"pattern": "time: (["}}, "expect.metric.pattern"),
        ({"metric": {"of": "time", "min_change": "0%"}}, "expect.metric.min_change"),
    ],
)
def test_a_wrong_setting_is_named(world, expect, message):
    with pytest.raises(UsageError, match=message):
        world.run(expect=expect)
