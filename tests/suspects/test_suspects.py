"""Commits that a trace points at, and changes that were reverted."""

import json
from pathlib import Path

import pytest

from bisect_xla.config import Repository
from bisect_xla.crashes import read_log
from bisect_xla.history import BuildInputs, Mirror, PathClasses
from bisect_xla.model.progress import Progress
from bisect_xla.suspects import clues_in, rank, revert_stories

from ..support.release_world import ReleaseWorld
from ..support.world import EXCEPTION, cli, culprits

pytestmark = pytest.mark.in_memory

LOGS = Path(__file__).parents[1] / "crashes/logs/releases"


def ranked(world, cache, log, url=None):
    mirror = Mirror("xla", url or str(world.xla.path), None, cache, Progress())
    inputs = BuildInputs(mirror, PathClasses(Repository(inert_paths=["/test/"])))
    with (LOGS / f"{log}.log").open("rb") as stream:
        clues = clues_in(read_log(stream).failure)
    ranking, _ = rank(clues, mirror.between(world.xla.first, mirror.tip), {"xla": inputs})
    return {each.commit.subject: "; ".join(each.reasons) for each in ranking}


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_python_trace_points_at_its_method_its_names_and_its_file(world, cache, is_remote):
    path = "torch_xla/distributed/parallel_loader.py"
    source = "class Loader:\n  def per_device_samples(self):\n    a = {}\n\n\n  def close(self):\n    b = {}\n"
    world.xla.first = world.xla.commit(files={path: source.format(1, 1)})
    world.xla.commit("Method", files={path: source.format(2, 1)})
    world.xla.commit("File", files={path: source.format(2, 2)})
    world.xla.commit("Name", files={"torch_xla/other.py": "del self._loader"})
    world.xla.commit("Namesake", files={"torch_xla/debug/parallel_loader.py": "x = 1"})
    world.xla.commit("Test of per_device_samples", files={"test/test_loader.py": "per_device_samples()"})
    reasons = ranked(world, cache, "loader_len-2.5.0", world.xla.path.as_uri() if is_remote else None)
    assert next(iter(reasons)) == "Method" and set(reasons) == {"Method", "File", "Name"}
    assert (
        "changes per_device_samples" in reasons["Method"] and path in reasons["File"] and "_loader" in reasons["Name"]
    )


def test_a_native_trace_points_at_its_functions_operator_and_message(world, cache):
    shape = "const Shape& ShapeHelper::ShapeOfXlaOp(XlaOp op) {{\n  return {};\n}}\n"
    world.xla.first = world.xla.commit(files={"csrc/shapes.cpp": shape.format(1)})
    world.xla.commit("Function", files={"csrc/shapes.cpp": shape.format(2)})
    world.xla.commit("Class", files={"csrc/ops/index_get.h": "int x;"})
    world.xla.commit("Operator", files={"codegen/functions.yaml": "supported:\n  - index.Tensor\n"})
    world.xla.commit("Message", files={"csrc/check.cc": 'Fail("in gather op is out of range, must be", n);'})
    world.xla.commit("Another class", files={"csrc/other.cpp": "void Other::ShapeOfXlaOp() {}"})
    world.xla.commit("A file that only logs", files={"csrc/cpu_client.cc": "int y;"})
    reasons = ranked(world, cache, "index_empty-2.3.0")
    assert set(reasons) == {"Function", "Class", "Operator", "Message"}
    assert "ShapeHelper::ShapeOfXlaOp" in reasons["Function"] and "operator index" in reasons["Operator"]


def crash_log(world, statement):
    frame = '  File "/venv/site-packages/plugin/__init__.py", line 2, in run'
    world.write(
        "crash.txt", f"Traceback (most recent call last):\n{frame}\n    {statement}\nValueError: shapes do not match"
    )
    return {"log": "crash.txt"}


def test_plan_shows_the_ranking_and_the_search_follows_it(world):
    world.pad(20)
    culprit = world.xla.commit("The culprit", run=EXCEPTION)
    world.pad(10)
    config = world.config(expect=crash_log(world, EXCEPTION))
    [first] = json.loads(cli("plan", config, "--json").stdout)["ranking"]
    assert first["commit"] == culprit and first["reasons"][0] in cli("plan", config).stdout
    report = world.run()  # which learns the trace from the bad end
    tested = {(trial["pytorch"], trial["xla"]) for trial in report["trials"]}
    assert (culprits(report), report["ranking"], len(tested)) == ([culprit], [], 4)


def test_a_misleading_trace_changes_no_answer(causes):
    causes.pad(4)
    culprit = causes.add("pytorch", "bug")
    causes.pad(4)
    innocent = causes.xla.commit(
        files={"plugin/__init__.py": "def fail():\n    raise ValueError('shapes do not match') # \n"}
    )
    causes.pad(2)
    causes.fails_if("has('bug')", rate=0.5)
    assert culprits(causes.run()) == [culprit]
    plan = json.loads(cli("plan", causes.folder / "job.yaml", "--out", causes.out, "--json").stdout)
    assert plan["ranking"][0]["commit"] == innocent


def test_a_range_has_the_ranking_of_its_suspects(world):
    world.xla.commit("Before the range", run="pass  # shapes do not match")
    world.xla.commit("Break", files={"build.sh": "false"})
    culprit = world.xla.commit("The culprit", run=EXCEPTION)
    world.xla.commit("Mend", files={"build.sh": 'cp -r plugin "$BISECT_OUT"'})
    report = world.run()
    assert (report["status"], [each["commit"] for each in report["ranking"]]) == ("range", [culprit])
    assert max(report["suspects"], key=lambda suspect: suspect["probability"])["commit"] == culprit
    assert all("is on the stack" in (world.out / name).read_text() for name in ("report.md", "report.html"))


def test_a_culprit_that_was_reverted_and_relanded_after_the_bad_end(world):
    culprit = world.xla.commit("Be strict (#5)", run=EXCEPTION)
    revert = world.xla.commit('Revert "Be strict (#5)" (#6)', run="pass")
    reland = world.xla.commit("[Reland] Be strict (#7)", run=EXCEPTION)
    [note] = world.run(bad={"pytorch": "main", "xla": culprit})["caveats"]
    assert f"landed as {culprit[:10]}, was reverted by {revert[:10]} and relanded as {reland[:10]}" in note


LONG = "Lower the cumulative sum to a scan"


@pytest.mark.parametrize(
    ("subjects", "length"),
    [
        ([f"{LONG} (#1)", f'Revert "{LONG} (#1)"', f"{LONG} (#1)"], 3),
        ([f"{LONG} (#1)", f'Revert "{LONG}" (#2)', f'Revert "Revert "{LONG}" (#2)" (#3)'], 3),
        ([f"{LONG} (#1)", f'Revert "{LONG[:25]}… (#2)', f'Reapply "{LONG}" (#3)', f'Back out "{LONG}"'], 4),
        ([f"{LONG} (#1)", "revert: #1 since it hangs (#2)", f"Re-land: {LONG} (#3)"], 3),
        ([LONG, "Revert the scan\n\nThis reverts commit {}."], 2),
        ([LONG, "Add a flag\n\n* Revert a try\nThis reverts commit {}."], 0),
        (["Update the pin", "Update the pin"], 0),
        ([f"{LONG} (#1)", 'Revert "Something else (#11)"'], 0),
    ],
)
def test_the_wordings_of_reverts(world, cache, subjects, length):
    shas = [world.xla.commit(subjects[0])]
    shas += [world.xla.commit(subject.format(shas[0])) for subject in subjects[1:]]
    mirror = Mirror("xla", str(world.xla.path), None, cache, Progress())
    story = revert_stories(mirror, mirror.commits(mirror.resolve(shas[0], ""), 1), mirror.tip).get(shas[0], "")
    assert [sha for sha in shas if sha[:10] in story] == shas[:length]


def test_a_method_that_every_class_has_counts_only_in_its_own_file(world, cache):
    path, source = "torch_xla/distributed/parallel_loader.py", "class A:\n  def __len__(self):\n    return {}\n"
    world.xla.first = world.xla.commit(files={path: source.format(1), "torch_xla/other.py": source.format(1)})
    world.xla.commit("Its own", files={path: source.format(2)})
    world.xla.commit("Another class", files={"torch_xla/other.py": source.format(2)})
    world.xla.commit("A call", files={"torch_xla/third.py": "x.__len__()"})
    reasons = ranked(world, cache, "loader_len-2.5.0")
    assert set(reasons) == {"Its own"} and f"changes __len__ in {path}" in reasons["Its own"]


def test_the_check_that_a_passing_run_reports_points_at_the_commit_that_removes_it(world):
    header = "plugin/csrc/runtime/client.h"
    source = "Handle GetHandle() {{\n{}  return handle;\n}}\n\n\nvoid Other() {{\n{}}}\n"
    world.xla.first = world.xla.commit(
        run=f"print('refused cleanly: ./{header}:2 : Check failed: HasValue() ')",
        files={header: source.format("  XLA_CHECK(HasValue());\n", "")},
    )
    world.xla.commit("Break", files={"build.sh": "false"})
    world.xla.commit("The same file", files={header: source.format("  XLA_CHECK(HasValue());\n", "  Log();\n")})
    culprit = world.xla.commit("Speed up handles", files={header: source.format("", "  Log();\n")})
    world.xla.commit("Another check", files={"plugin/csrc/other.h": "XLA_CHECK(x.HasValue());\n"})
    world.xla.commit(
        "Mend",
        files={"build.sh": 'cp -r plugin "$BISECT_OUT"; echo "def run(): exit(3)" >"$BISECT_OUT/plugin/__init__.py"'},
    )
    report = world.run()
    first = report["ranking"][0]
    assert (first["commit"], first["reasons"][0]) == (
        culprit,
        "changes the check of HasValue(), which a passing run reports",
    )
    assert first["hunks"] == [f"@@ {header}:1 @@ Handle GetHandle() {{\n-  XLA_CHECK(HasValue());"]
    shown = cli("report", world.folder / "job.yaml", "--out", world.out).stdout
    for page in (shown, *((world.out / name).read_text() for name in ("report.md", "report.html"))):
        assert "-  XLA_CHECK(HasValue());" in page and page.count("Speed up handles") <= 1 + ("<svg" in page)


@pytest.mark.parametrize("depth", ["commit", "release"])
def test_a_backport_and_its_original_cancel_out(tmp_path, index, depth):
    world = ReleaseWorld(tmp_path, index)
    world.xla.git("checkout", "-b", "r2.8")
    words = {"torch_xla/csrc/words.cpp": f"# {EXCEPTION}\n"}
    backport = world.xla.commit("Backport", files=words)
    own = world.xla.commit("Only on the branch", files={"torch_xla/csrc/branch.cpp": f"# Only here: {EXCEPTION}\n"})
    world.release("2.8.0")
    world.xla.git("checkout", "main")
    original = world.xla.commit("Original", files=words)
    culprit = world.native(f"def run():\n    {EXCEPTION}")
    world.release("2.9.0")
    report = world.run(search={"depth": depth})
    assert {each["commit"] for each in report["ranking"]} == {culprit, own}
    chances = {suspect["commit"]: suspect["probability"] for suspect in report["suspects"]}
    assert all(chances[twin] < chances[own] / 20 for twin in (backport, original) if depth == "commit")
