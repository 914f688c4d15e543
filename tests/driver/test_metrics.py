"""Jobs on a number that the reproducer prints, or that the tool measures."""

import json

import pytest

from bisect_xla import api
from bisect_xla.model.errors import UsageError

from ..support.metrics import METRIC, costing, measuring, steps
from ..support.packages import Packages, guilty
from ..support.release_world import ReleaseWorld
from ..support.troubles import generated_code
from ..support.wheel_world import WheelWorld
from ..support.world import EXCEPTION, check, cli, culprits, outcomes

pytestmark = pytest.mark.in_memory
steady_and_noisy = pytest.mark.parametrize("noise", [0, 2])


def slowed(world, noise=0, by=12):
    measuring(world, noise)
    world.pad(5)
    culprit = world.xla.commit("The culprit", run=costing(by))
    world.pad(6)
    return culprit


@steady_and_noisy
def test_a_step_is_found_with_its_size(world, noise):
    culprit = slowed(world, noise)
    report = world.run(**METRIC)
    metric = report["metric"]
    assert (report["status"], culprits(report), metric["unit"]) == ("found", [culprit], "ms")
    assert metric["interval"][0] - 0.005 <= 0.12 <= metric["interval"][1] + 0.005
    assert (metric["good"], metric["explained"]) == (pytest.approx(100, abs=5), pytest.approx(1, abs=0.3))
    assert [(step["repo"], step["commit"]) for step in metric["steps"]] == [("xla", culprit)]
    assert all(trial["value"] > 90 for trial in report["trials"]) and outcomes(report) == {"pass", "target"}
    assert report["good"]["failures"] == 0 < report["bad"]["failures"]
    assert noise or "12% slower (100 ms → 112 ms)" in (world.out / "report.md").read_text()


def test_a_steady_metric_costs_no_more_runs_than_a_steady_crash(world):
    measuring(world)
    world.pad(13)
    culprit = world.xla.commit(run=costing(12))
    world.pad(18)
    measured = world.run(**METRIC)
    world.write("repro.py", "import plugin\nif plugin.run():\n    raise ValueError('too slow')")
    crashed = world.run(search={"min_rate": 0.05})
    assert culprits(measured) == culprits(crashed) == [culprit]
    assert measured["totals"]["runs"] <= crashed["totals"]["runs"]


@steady_and_noisy
@pytest.mark.parametrize("by", [0, 1, -20])
def test_ends_that_are_not_worse_by_enough_are_not_reproduced(world, noise, by):
    slowed(world, noise, by)
    report = world.run(**METRIC)
    assert (report["status"], culprits(report), report["metric"]["steps"]) == ("not_reproduced", [], [])
    assert len({json.dumps(trial["versions"]) for trial in report["trials"]}) == 2
    assert ("set `worse: lower`" in report["reason"]) == (by < 0)


@pytest.mark.parametrize("worse", ["lower", "either"])
def test_a_fall_is_found_if_that_is_worse(world, worse):
    culprit = slowed(world, by=-20)
    report = world.run(expect={"metric": {**METRIC["expect"]["metric"], "worse": worse}})
    assert steps(report) == [(culprit, -0.2)]


def test_the_commit_that_mends_a_slowdown_is_found(world):
    measuring(world)
    bad = {"pytorch": world.pytorch.first, "xla": world.xla.commit(run=costing(50))}
    fix = world.plant(costing(0))
    report = world.run(**METRIC, good="latest", bad=bad)
    assert (report["direction"], steps(report)) == ("fix", [(fix, 0.5)])


@steady_and_noisy
def test_further_steps_are_found_and_the_largest_is_the_culprit(world, noise):
    smaller = slowed(world, noise, by=15)
    larger = world.pytorch.commit(run=costing(45))
    world.pad(4)
    report = world.run(**METRIC)
    assert (culprits(report), [commit for commit, _ in steps(report)]) == ([larger], [larger, smaller])
    assert report["metric"]["explained"] == pytest.approx(0.75, abs=0.08)


def test_two_commits_that_each_have_half_of_the_change_are_both_named(world):
    measuring(world)
    planted = [world.xla.commit(run=costing(cost)) for cost in (20, 40)]
    assert [commit for commit, _ in steps(world.run(**METRIC))] == planted


@steady_and_noisy
def test_a_gradual_rise_names_no_commit(world, noise):
    measuring(world, noise)
    for number in range(1, 25):
        world.xla.commit(run=costing(1.5 * number))
    report = world.run(**METRIC)
    assert (report["status"], report["reason_code"], culprits(report), steps(report)) == ("range", "gradual", [], [])
    assert report["metric"]["change"] == pytest.approx(0.36, abs=0.06)


def test_values_at_and_below_zero_are_compared_too(world):
    measuring(world, costs="-100 + (plugin.run() or 0)")
    culprit = world.plant(costing(3))
    report = world.run(**METRIC)
    assert (culprits(report), report["metric"]["change"], report["metric"]["bad"]) == ([culprit], None, 3)


def test_a_crash_or_a_missing_number_is_no_evidence(world):
    measuring(world)
    world.pad(2)
    suspects = [world.xla.commit(run=run) for run in (EXCEPTION, "raise SystemExit", costing(20))]
    world.pad(2)
    report = world.run(**METRIC)
    assert (report["reason_code"], culprits(report)) == ("untestable", [])
    assert [suspect["commit"] for suspect in report["suspects"]] == suspects and {"other", "skipped"} < outcomes(report)


def test_a_wrong_pattern_shows_the_nearest_lines_and_its_repair_needs_no_rerun(world):
    culprit = slowed(world)
    report = world.run(expect={"metric": "Step-time = ([0-9.]+)"})
    assert (report["status"], report["reason_code"]) == ("not_reproduced", "untestable")
    assert "Nearest: `step time: 112.000 ms`" in report["reason"]
    again = world.run(**METRIC)
    assert culprits(again) == [culprit] and again["trials"][0]["log"] == report["trials"][0]["log"]
    assert again["trials"][0]["value"] == 112


def test_values_outlast_their_logs_but_not_with_another_pattern(world):
    culprit = slowed(world)
    first = world.run(**METRIC)
    for log in world.out.glob("logs/*"):
        log.write_text("")
    assert world.run(**METRIC)["totals"]["runs"] == first["totals"]["runs"]
    report = world.run(expect={"metric": "time: ([0-9]+)"})
    assert culprits(report) == [culprit] and any("whose logs are gone" in caveat for caveat in report["caveats"])


def test_a_metric_needs_a_good_end(world):
    slowed(world)
    with pytest.raises(UsageError, match="name a good end"):
        world.run(**METRIC, good=None)


def test_a_job_that_ran_out_of_budget_names_nothing_and_is_continued(world):
    culprit = slowed(world, noise=2)
    report = world.run(**METRIC, search={"budget": "0.02s"})
    assert (report["reason_code"], culprits(report), report["metric"]["steps"]) == ("budget", [], [])
    assert api.status(world.config(**METRIC), world.out).next
    assert culprits(world.run(**METRIC)) == [culprit]


def test_a_slowdown_that_was_reverted_and_landed_again_is_blamed_where_it_stays(world):
    measuring(world)
    world.pad(6)
    first = world.xla.commit("Slow", run=costing(20))
    world.pad(6)
    world.xla.commit(f"Revert\n\nThis reverts commit {first}.", run="pass")
    again = world.xla.commit("Reland", run=costing(20))
    report = world.run(**METRIC)
    assert culprits(report) == [again], report["reason"]


def history_of(world, *changes):
    """Commits each module's new cost, between harmless commits. A cost of None reverts the change before."""
    costs = " + ".join(f"getattr(plugin, {name!r}, 0)" for name in "abcd")
    measuring(world, costs=costs, packages=["plugin"])
    files, commits = {f"plugin/{name}.py": f"{name} = 0" for name in "abcd"}, []
    start = world.xla.commit(files=files | {"plugin/__init__.py": "\n".join(f"from .{n} import {n}" for n in "abcd")})
    for name, cost in changes:
        world.pad(3)
        subject = f"Revert\n\nThis reverts commit {commits[-1]}." if cost is None else "A change"
        commits.append(world.xla.commit(subject, files={f"plugin/{name}.py": f"{name} = {cost or 0}"}))
    world.pad(1)
    return commits, {**METRIC, "good": {"pytorch": world.pytorch.first, "xla": start}}


@pytest.mark.parametrize(
    ("changes", "lasting"),
    [
        ([("a", 50), ("b", -50), ("c", 10)], [2]),
        ([("a", 50), ("b", -35)], [0]),
        ([("a", 20), ("b", 60), ("b", None)], [0]),
        ([("a", 30), ("b", 60), ("b", None), ("c", 6)], [0, 3]),
        ([("a", 20), ("a", None), ("b", 20), ("c", 60)], [3, 2]),
    ],
    ids=str,
)
def test_only_the_steps_that_last_are_named(world, changes, lasting):
    commits, config = history_of(world, *changes)
    report = world.run(**config)
    assert [commit for commit, _ in steps(report)] == [commits[at] for at in lasting], report["reason"]


@pytest.mark.parametrize(("mark", "at"), [("good", 1), ("bad", 0)])
def test_a_mark_against_the_measurements_is_disputed(world, mark, at):
    commits, config = history_of(world, ("a", 0.1), ("b", 20))
    assert cli("mark", world.config(**config), commits[at], mark, "--out", world.out).returncode == 0
    report = world.run(**config)
    assert (report["reason_code"], culprits(report)) == ("contradictory", [])


@pytest.mark.parametrize("scale", ["1e200", "1e-200"])
def test_the_size_of_the_values_does_not_matter(world, scale):
    culprit = world.plant(costing(2))
    world.write("repro.py", f"import plugin; print('step time:', ((plugin.run() or 0) - 1) * {scale})")
    assert culprits(world.run(expect={"metric": "time:"})) == [culprit]


def test_without_a_compiler_a_small_python_step_is_not_blamed_for_a_native_one(tmp_path):
    world = WheelWorld(tmp_path)
    measuring(
        world, costs="(torch_xla.run() or 0) + getattr(torch_xla._native, 'COST', 0)", packages=["torch_xla._native"]
    )
    world.night()
    world.python(run=costing(5))
    world.native(code="COST = 50")
    world.native()
    world.night()
    report = world.run(**METRIC, search={"compile": False})
    assert (report["reason_code"], culprits(report), report["likely"]) == ("needs_compile", [], None)


def test_a_gradual_rise_over_releases_names_none(tmp_path, index):
    job = Packages(tmp_path, index)
    for name in "ab":
        job.publish(name, *(f"{number}.0" for number in range(1, 10)))
    job.ends("a1 b1", "a9 b9")
    measuring(job, costs="2 * float(a.version) + 2 * float(b.version)", packages=["a", "b"])
    report = job.run(**METRIC)
    assert (report["reason_code"], guilty(report)) == ("gradual", [])


@steady_and_noisy
def test_the_revert_check_measures_the_bad_end_without_the_culprit(world, noise):
    slowed(world, noise, by=25)
    revert = check(world.explain(**METRIC, reproducer={"env": {"UNUSED": "1"}}), "revert")
    assert revert["result"] == "shown" and "% faster" in revert["detail"]


def test_the_revert_check_sees_that_a_later_commit_keeps_the_slowdown(world):
    measuring(world, costs="max(framework.run() or 0, plugin.run() or 0)")
    culprit = world.plant(costing(20))
    world.pytorch.commit(run=costing(20))
    report = world.explain(**METRIC)
    assert (culprits(report), check(report, "revert")["result"]) == ([culprit], "refuted")


def test_a_step_inside_a_merge_is_found(world):
    measuring(world)
    world.xla.git("switch", "-c", "side")
    world.xla.commit(files={"a": ""})
    culprit = world.xla.commit(run=costing(20))
    world.xla.commit(files={"b": ""})
    world.xla.git("switch", "main")
    world.xla.commit(files={"c": ""})
    world.xla.git("merge", "--no-ff", "side", when=2_000_000_000)
    assert steps(world.run(**METRIC, search={"descend": True})) == [(culprit, 0.2)]


def test_overlays_are_confirmed_by_true_builds(world):
    culprit, config = generated_code(world)
    measuring(world, costs="10 * plugin.generated.GENERATED", packages=["plugin.generated"])
    assert culprits(world.run(**METRIC, **config)) == [culprit]


@pytest.mark.parametrize("limit", [2, 4], ids=["the step stays", "the step moves"])
def test_the_sides_are_measured_again_after_an_input_has_changed(world, monkeypatch, limit):
    measuring(world, costs="20 * (plugin.run() >= int(os.environ['LIMIT']))", packages=["os", "plugin"])
    commits = [world.xla.commit(run=costing(number)) for number in range(7)]
    config = {**METRIC, "good": {"pytorch": world.pytorch.first, "xla": commits[0]}, "runtime": {"pass_env": ["LIMIT"]}}
    monkeypatch.setenv("LIMIT", "02")
    assert culprits(world.run(**config)) == [commits[2]]
    monkeypatch.setenv("LIMIT", str(limit))
    report = world.run(**config)
    assert culprits(report) == [commits[limit]]
    assert any("earlier trials are kept" in caveat for caveat in report["caveats"]) == (limit == 2)


@pytest.mark.parametrize("kind", ["python", "native"])
def test_nightlies_narrow_the_range_although_builds_have_another_level(tmp_path, kind):
    world = WheelWorld(tmp_path)
    costs = "(torch_xla.run() or 0) + sum(getattr(torch_xla._native, name, 0) for name in ('COST', 'BUILDER'))"
    measuring(world, costs=costs, packages=["torch_xla._native"])
    for night in range(4):
        world.night(builder="BUILDER = -30")
        world.python()
        if night == 1:
            culprit = world.python(run=costing(14)) if kind == "python" else world.native(code="COST = 14")
        world.native()
        world.python()
    world.night(builder="BUILDER = -30")
    report = world.run(**METRIC)
    assert steps(report) == [(culprit, 0.2 if kind == "python" else 0.14)]


def test_each_step_between_nightlies_is_followed_to_its_commit(tmp_path):
    world = WheelWorld(tmp_path)
    measuring(world)
    planted = []
    for repo, cost in (("xla", 0), ("xla", 10), ("xla", 10), ("pytorch", 33)):
        world.night()
        planted.append(world.python(repo, run=costing(cost)))
        world.python()
    world.night()
    assert steps(world.run(**METRIC)) == [(planted[3], 0.3), (planted[1], 0.1)]


def test_releases_lead_to_the_commit_of_the_largest_step(tmp_path, index):
    world = ReleaseWorld(tmp_path, index)
    measuring(world, costs="getattr(_XLAC, 'COST', 0)", packages=["_XLAC"])
    for version, cost in (("2.1.0", 0), ("2.2.0", 10), ("2.3.0", 10), ("2.4.0", 65)):
        world.native(f"COST = {cost}")
        world.release(version)
    report = world.run(**METRIC, good="2.1.0", bad="2.4.0", search={"depth": "release", "compile": False})
    found = [(step["between"], round(step["change"], 2)) for step in report["metric"]["steps"]]
    assert (report["status"], found) == ("found", [(["2.3.0", "2.4.0"], 0.5), (["2.1.0", "2.2.0"], 0.1)])


@steady_and_noisy
def test_the_guilty_packages_are_found_with_their_pins(tmp_path, index, noise):
    job = Packages(tmp_path, index)
    for name in "abcd":
        job.publish(name, "1.0", "2.0", "3.0", "4.0")
    job.ends("a1 b1 c1 d1", "a4 b4 c4 d4")
    measuring(job, noise, "15 * (a.version >= '4') + 45 * (c.version >= '2')", packages=["a", "c"])
    report = job.run(**METRIC)
    assert guilty(report) == [("a", "3.0", "4.0"), ("c", "1.0", "2.0")]
    assert [step["package"] for step in report["metric"]["steps"]] == ["c", "a"]
    assert (sorted(report["workaround"]["pins"]), report["workaround"]["result"]) == (["a==3.0", "c==1.0"], "shown")


def test_workers_build_together_and_no_build_runs_beside_a_measurement(world, runtime, tmp_path_factory):
    culprit, busy, seen = slowed(world), tmp_path_factory.mktemp("busy"), tmp_path_factory.mktemp("seen")
    build = "touch $BUSY/$$; touch $SEEN/$(ls $BUSY | wc -l); sleep 0.7; sh build.sh; rm $BUSY/$$"
    is_local = runtime["engine"] == "local"
    repos = {"xla": {"build": build, "build_env": {"BUSY": str(busy), "SEEN": str(seen)}}} if is_local else {}
    command = f'test -z "$(ls {busy})" && ' * is_local + "python repro.py"
    world.write("repro.py", "import plugin; print('step time:', 100 + (plugin.run() or 0))")
    report = world.run(**METRIC, repos=repos, reproducer={"command": command}, search={"jobs": 3}, runtime=runtime)
    assert culprits(report) == [culprit] and outcomes(report) == {"pass", "target"}
    assert not is_local or max(int(file.name) for file in seen.iterdir()) > 1


BUILT_IN = {
    "time": ("import time; time.sleep(1)", 1),
    "cpu": ("import time\nwhile time.process_time() < 0.6: pass", 0.5),
    "memory": (
        "import subprocess, sys; hold = 'import time; held = b\"x\" * 60_000_000; time.sleep(1)'\n"
        "[each.wait() for each in [subprocess.Popen([sys.executable, '-c', hold]) for _ in range(2)]]",
        115e6,
    ),
}


@pytest.mark.parametrize("metric", BUILT_IN)
def test_the_tool_measures_time_and_memory_of_the_whole_process_tree(world, runtime, metric):
    code, least = BUILT_IN[metric]
    culprit = world.xla.commit(run=code)
    report = world.run(expect={"metric": metric}, runtime=runtime)
    assert culprits(report) == [culprit], report["reason"]
    assert 0.8 * least <= report["metric"]["bad"] - report["metric"]["good"]


def test_the_commands_show_values(world):
    culprit = slowed(world)
    config = world.config(**METRIC)

    def shown(*arguments):
        return cli(*arguments[:1], config, *arguments[1:], "--out", world.out).stdout

    assert "forecast" in json.loads(shown("plan", "--json"))
    assert "measured 112 ms in 2 runs" in shown("try", "bad", "-n", "2")
    summary = shown("run")
    assert culprit[:10] in summary and "12% slower (100 ms → 112 ms)" in summary
    assert "measured 100 ms" in shown("status") and "forecast" in json.loads(shown("plan", "--json"))
    assert {pair["value"] for pair in json.loads(shown("scan", "--json", "--runs", "1"))["pairs"]} == {100, 112}
