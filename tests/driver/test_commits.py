"""Whole jobs on two git repositories."""

import pytest

from bisect_xla.model.errors import UsageError

from ..support.index import write_wheel
from ..support.world import EXCEPTION, OTHER_EXCEPTION, SEGFAULT, cli, culprits, outcomes

pytestmark = pytest.mark.in_memory

HISTORY = ["pytorch", "xla", "xla", "pytorch", "pytorch", "xla"]


@pytest.mark.parametrize("position", range(len(HISTORY)))
@pytest.mark.parametrize("swapped", [False, True])
def test_the_culprit_at_every_position_in_either_repository(world, position, swapped):
    names = [{"pytorch": "xla", "xla": "pytorch"}[name] if swapped else name for name in HISTORY]
    made = [
        getattr(world, name).commit(f"Change {number}", run=SEGFAULT if number == position else None)
        for number, name in enumerate(names)
    ]
    report = world.run()
    (culprit,) = report["culprits"]
    assert (report["status"], report["direction"]) == ("found", "regression")
    assert (culprit["repo"], culprit["commit"], culprit["subject"]) == (
        names[position],
        made[position],
        f"Change {position}",
    )
    assert report["bad"][culprit["repo"]] == made[position]
    assert report["good"]["failures"] == 0 < report["good"]["runs"]
    assert report["failure"]["signal"] == "SIGSEGV"
    assert all((world.out / trial["log"]).exists() for trial in report["trials"])


def test_a_fix(world):
    world.xla.commit(run=EXCEPTION)
    broken = {"pytorch": world.pytorch.commit(), "xla": world.xla.commit()}
    fix = world.xla.commit(run="pass")
    world.pad(2)
    report = world.run(good="latest", bad=broken)
    assert (report["status"], report["direction"], culprits(report)) == ("found", "fix", [fix])
    assert (report["good"]["xla"], report["bad"]["xla"]) == (fix, broken["xla"])


def test_a_fix_that_only_the_release_branch_had_is_a_removal(world):
    world.xla.commit(run=EXCEPTION)
    world.xla.git("checkout", "-qb", "release")
    backport = world.xla.commit(run="pass")
    world.xla.git("checkout", "-q", "main")
    world.pad(2)
    report = world.run(good={"xla": "release"})
    assert (culprits(report), report["culprits"][0]["removed"]) == ([backport], True)
    assert "removal" in report["reason"]


@pytest.fixture
def merged_fix(world):
    """An old bug, fixed on a side branch that main has merged. Returns the fix."""
    world.xla.commit(run=EXCEPTION)
    world.xla.git("checkout", "-qb", "side")
    fix = world.xla.commit(run="pass")
    world.xla.git("checkout", "-q", "main")
    for _ in range(4):
        world.xla.commit()
    return fix


def test_a_good_end_on_a_merged_branch(world, merged_fix):
    world.xla.git("merge", "side", "-m", "Merge")
    culprit = world.xla.commit(run=EXCEPTION)
    assert culprits(world.run(good={"xla": merged_fix})) == [culprit]


def test_a_commit_that_both_ends_have_is_never_blamed_for_its_removal(world, merged_fix):
    world.xla.git("merge", "--strategy=ours", "side", "-m", "Merge, and lose the fix")
    report = world.run(good={"xla": merged_fix})
    assert (report["status"], report["reason_code"], report["culprits"]) == ("range", "contradictory", [])


def test_a_bad_end_on_a_merged_branch_is_the_older_end(world):
    world.xla.git("checkout", "-qb", "side")
    broken = world.xla.commit(run=EXCEPTION)
    world.xla.git("checkout", "-q", "main")
    world.pad(6)
    world.xla.git("merge", "side", "-m", "Merge")
    fix = world.xla.commit(run="pass")
    report = world.run(good="latest", bad={"pytorch": "main", "xla": broken})
    assert (report["direction"], culprits(report)) == ("fix", [fix])


BREAKAGES = {
    "other": ({"run": OTHER_EXCEPTION}, {"run": "pass"}),
    "unbuildable": ({"files": {"build.sh": "exit 2"}}, {"files": {"build.sh": 'cp -r framework "$BISECT_OUT"'}}),
    "incompatible": ({"run": "raise ImportError('_C.so: undefined symbol: _ZN2at3fooEv')"}, {"run": "pass"}),
    "skipped": ({"run": "raise SystemExit(125)"}, {"run": "pass"}),
    "timeout": ({"run": "import time; time.sleep(60)"}, {"run": "pass"}),
}


@pytest.mark.parametrize("outcome", BREAKAGES)
def test_a_culprit_hidden_by_the_other_repository_is_found_by_holding_that_one(world, outcome):
    breaking, mending = BREAKAGES[outcome]
    world.pad(1)
    working = world.pytorch.git("rev-parse", "HEAD")
    _, culprit, _ = world.pytorch.commit(**breaking), world.xla.commit(run=EXCEPTION), world.pytorch.commit(**mending)
    world.pad(1)
    report = world.run(reproducer={"timeout": "3s" if outcome == "timeout" else "1m"})
    assert (culprits(report), report["held"]) == ([culprit], {"repo": "pytorch", "commit": working})
    assert outcomes(report) == {"pass", "target", outcome}
    assert f"**Held:** pytorch at `{working[:10]}`" in (world.out / "report.md").read_text()


def test_a_culprit_in_the_broken_repository_gives_a_range_without_the_other_ones_commits(world):
    breaking, mending = BREAKAGES["unbuildable"]
    suspects = [world.pytorch.commit(**breaking), world.pytorch.commit(run=EXCEPTION)]
    cleared = world.xla.commit()
    suspects.append(world.pytorch.commit(**mending))
    report = world.run()
    assert (report["status"], report["reason_code"], report["culprits"]) == ("range", "untestable", [])
    assert [suspect["commit"] for suspect in report["suspects"]] == suspects
    assert sum(suspect["probability"] for suspect in report["suspects"]) == pytest.approx(report["confidence"])
    assert report["held"] == {"repo": "xla", "commit": cleared}
    assert "does not build" in report["reason"]


def test_the_same_signal_elsewhere_is_not_blamed(world):
    world.pytorch.commit(run="import os; os.kill(os.getpid(), 11)")
    world.pad(2)
    culprit = world.xla.commit(run=SEGFAULT)
    world.pytorch.commit(run="pass")
    report = world.run()
    assert culprits(report) == [culprit]
    assert "other" in outcomes(report)


def test_a_crash_that_turns_into_another_is_no_fix(world):
    old = {"pytorch": "main", "xla": world.xla.commit(run=SEGFAULT)}
    world.xla.commit(run=EXCEPTION)
    report = world.run(good="latest", bad=old)
    assert (report["status"], report["reason_code"]) == ("good_end_fails", "became_other_failure")
    world.xla.commit(run="pass")
    report = world.run(good="latest", bad=old, fresh=True)
    assert (report["status"], report["reason_code"]) == ("range", "became_other_failure")
    assert (report["failure"]["signal"], report["other_failure"]["exception"]) == ("SIGSEGV", "ValueError")


def test_a_bad_end_that_passes(world):
    world.pad(4)
    report = world.run()
    assert (report["status"], report["totals"]["builds"]) == ("not_reproduced", 2)
    assert "failed 0 of 7 runs" in report["reason"]


def test_a_good_end_that_fails_too(world):
    start = world.xla.commit(run=EXCEPTION)
    world.pad(4)
    report = world.run(good={"xla": start})
    assert (report["status"], report["culprits"], report["totals"]["builds"]) == ("good_end_fails", [], 4)


def test_a_good_end_that_fails_in_another_way(world):
    start = world.xla.commit(run=OTHER_EXCEPTION)
    world.plant()
    report = world.run(good={"xla": start})
    assert (report["status"], report["other_failure"]["exception"]) == ("good_end_fails", "KeyError")
    assert "fails in another way" in report["reason"]


def test_a_failed_check_is_never_the_bug_even_if_it_looks_like_it(world):
    suspects = [world.xla.commit(run=EXCEPTION, files={"plugin/broken": ""})]
    world.xla.git("rm", "plugin/broken")
    suspects.append(world.xla.commit())
    report = world.run(repos={"xla": {"check": 'test ! -e "$BISECT_XLA/plugin/broken" || python repro.py'}})
    assert [suspect["commit"] for suspect in report["suspects"]] == suspects
    assert "incompatible" in outcomes(report)


def test_builds_are_shared_between_jobs_until_the_recipe_changes(world):
    world.xla.commit(run=EXCEPTION)
    world.write("patch.sh", "true")
    recipe = {"xla": {"build": 'sh "$BISECT_FILES/patch.sh" && sh build.sh', "build_files": ["patch.sh"]}}
    assert world.run(repos=recipe)["totals"]["builds"] == 3
    assert world.run(repos=recipe, fresh=True)["totals"]["builds"] == 0
    world.write("patch.sh", "true # edited")
    assert world.run(repos=recipe, fresh=True)["totals"]["builds"] == 2


def test_other_compiler_flags_mean_other_builds(world, monkeypatch):
    world.xla.commit(run=EXCEPTION)
    world.run()
    monkeypatch.setenv("CXXFLAGS", "-DSOMETHING_NEW")
    assert world.run(fresh=True)["totals"]["builds"] == 3


def test_the_plugin_is_built_against_each_framework(world, runtime):
    stamp = 'cp -r plugin "$BISECT_OUT" && python -c "import framework" && cmp "$BISECT_PYTORCH_SRC/framework/abi" '
    stamp += '"$BISECT_PYTORCH/framework/abi" && echo "$MODE $(cat $BISECT_PYTORCH/framework/abi)" > $BISECT_OUT/stamp'
    start = world.pytorch.commit(files={"framework/abi": "1"})
    culprit = world.pytorch.commit(files={"framework/abi": "2"})
    report = world.run(
        good={"pytorch": start},
        repos={"xla": {"build": stamp, "build_env": {"MODE": "debug"}}},
        reproducer={"command": 'grep -qx "debug 1" "$BISECT_XLA/stamp" && test -f "$BISECT_XLA_SRC/build.sh"'},
        runtime=runtime,
    )
    assert culprits(report) == [culprit]


def test_a_build_may_leave_wheels(world):
    def commit_wheel(body):
        files = {"plugin-1.0.data/purelib/plugin/__init__.py": f"def run(): {body}"}
        write_wheel(world.xla.path / "dist", "plugin", "1.0", files, scripts="plugin-run = plugin:run")
        return world.xla.commit()

    start, culprit = commit_wheel("pass"), commit_wheel(EXCEPTION)
    report = world.run(
        good={"xla": start}, repos={"xla": {"build": "cp dist/*.whl $BISECT_OUT"}}, reproducer={"command": "plugin-run"}
    )
    assert (culprits(report), report["failure"]["exception"]) == ([culprit], "ValueError")


def test_a_build_that_leaves_nothing(world):
    world.plant()
    report = world.run(repos={"xla": {"build": "true"}})
    assert (report["status"], outcomes(report)) == ("not_reproduced", {"unbuildable"})
    assert "$BISECT_OUT" in report["reason"]


def test_the_budget_gives_the_range_so_far(world):
    culprit = world.plant()
    report = world.run(search={"budget": "0.01s"})
    assert (report["status"], report["reason_code"]) == ("range", "budget")
    assert culprit in [suspect["commit"] for suspect in report["suspects"]]


def test_equal_ends(world):
    with pytest.raises(UsageError, match=r"job\.yaml:\d+: bad: both ends are the same pair"):
        world.run()


def test_a_patch_on_one_side_alone_may_be_the_cause(world):
    build = (world.xla.path / "build.sh").read_text()
    world.pad(2)
    breaker = world.xla.commit(files={"build.sh": "exit 1\n"})
    world.pad(2)
    mender = world.xla.commit(run=EXCEPTION, files={"build.sh": build})
    report = world.run(patches=[{"repo": "xla", "commit": mender}])
    assert (report["reason_code"], report["culprits"]) == ("patched", [])
    assert [suspect["commit"] for suspect in report["suspects"]] == [breaker, mender]


def test_a_failed_build_says_which_patch_did_not_apply(world):
    world.xla.commit(files={"build.sh": "exit 1\n"})
    world.write("fix.diff", "--- a/xla/build.sh\n+++ b/xla/build.sh\n@@ -1 +1 @@\n-exit 1\n+true\n")
    assert "fix.diff does not apply" in cli("run", world.config(patches=["fix.diff"])).stderr
