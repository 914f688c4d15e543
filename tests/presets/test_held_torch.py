"""Without a compiler: xla is searched with torch held at its wheels, and the report says what was measured."""

import json
import shlex

import pytest

from bisect_xla.storage import default_root

from ..support.release_world import ReleaseWorld, loader
from ..support.wheel_world import WheelWorld
from ..support.world import EXCEPTION, START, check, cli, culprits


@pytest.fixture
def world(tmp_path, index):
    return ReleaseWorld(tmp_path, index)


def plant(world, pad, culprit):
    world.release("2.8.0")
    for _ in range(3):
        pad()
    sha = culprit()
    for _ in range(2):
        pad()
    world.release("2.9.0")
    return sha


def in_python(world):
    return lambda: world.xla.commit("The culprit", files=loader(EXCEPTION))


def ask(world, command, *options):
    return cli(command, world.folder / "job.yaml", *options, "--out", world.out)


def mirrors():
    return len(list(default_root().glob("v1/mirrors/*")))


def test_a_python_commit_is_found_and_checked_without_pytorchs_history(world, runtime):
    culprit = plant(world, world.python, in_python(world))
    report = world.explain(runtime=runtime)
    assert (culprits(report), report["bad"]["over"], mirrors()) == ([culprit], "2.8.0", 1)
    assert (check(report, "revert")["result"], check(report, "interaction")["result"]) == ("shown", "refuted")


def test_a_likely_commit_leads_with_its_evidence_and_commands_for_it(world):
    culprit = plant(world, world.native, in_python(world))
    parent = world.xla.git("rev-parse", f"{culprit}^")
    report = world.run()
    good, bad = report["likely_sides"]["good"], report["likely_sides"]["bad"]
    assert (report["likely"]["commit"], good["xla"], bad["xla"], mirrors()) == (culprit, parent, culprit, 1)
    evidence = f"On the 2.8.0 binary, the parent passed {good['runs']} of {good['runs']} runs and xla commit"
    assert report["reason"].startswith(evidence) and good["runs"] > 2 and bad["failures"] > 0
    pages = [ask(world, "report").stdout, *((world.out / f"report.{kind}").read_text() for kind in ("md", "html"))]
    for page in pages:
        assert page.index(evidence) < page.index(report["reproduce"]["good"]) < page.index("that the change lies")
        assert "none is claimed for the commit" in page and page.count("A pair a+b is") == 1
    for side, failures in (("good", 0), ("bad", 1)):
        tried = cli(*shlex.split(report["reproduce"][side])[1:], "--out", world.out, "--json", cwd=world.folder)
        assert (json.loads(tried.stdout)["runs"], json.loads(tried.stdout)["failures"]) == (1, failures)


def test_a_native_cause_is_called_that_and_python_commits_are_demoted(world):
    world.release("2.8.0")
    world.native()
    decoy = world.xla.commit("Reword", files={"torch_xla/words.py": f"# {EXCEPTION}\n"})
    natives = [world.native(), world.native(f"def run():\n    {EXCEPTION}")]
    world.python()
    world.native()
    world.release("2.9.0")
    report = world.run()
    assert (report["reason_code"], report["cause_is_native"], report["likely"]) == ("needs_compile", True, None)
    assert "The cause is native, or in pytorch: the bad side's Python files of xla passed" in report["reason"]
    chances = {suspect["commit"]: suspect["probability"] for suspect in report["suspects"]}
    assert max(chances, key=chances.get) == report["ranking"][0]["commit"] == natives[1]
    assert sum(chances.values()) <= 0.5  # torch has moved too
    assert any(note.startswith("pytorch's commits were not searched") for note in report["caveats"])
    assert chances[decoy] < chances[natives[0]]


def test_when_torch_is_to_blame_and_its_history_cannot_be_had_no_commit_of_xla_is_named(world):
    world.release("2.8.0")
    world.python()
    world.release("2.9.0", torch=EXCEPTION)
    report = world.run()
    assert (report["status"], report["reason_code"], report["suspects"]) == ("range", "no_history", [])
    assert "torch moves too, from 2.8.0 to 2.9.0" in report["reason"]


@pytest.mark.parametrize("torch_moves", [True, False])
def test_the_only_commit_of_xla_between_two_wheels_is_named_only_if_torch_stands_still(world, torch_moves):
    world.release("2.8.0")
    only = world.native("" if torch_moves else f"def run():\n    {EXCEPTION}")
    version = "2.9.0" if torch_moves else "2.8.1"
    world.release(version, torch=EXCEPTION if torch_moves else None)
    assert culprits(world.run(bad=version)) == ([] if torch_moves else [only])


def test_pytorch_is_cloned_when_xla_does_not_explain_the_failure(world):
    world.pytorch.commit(files={"torch/__init__.py": "def run():\n    pass\n"})
    world.pytorch.git("tag", "v2.8.0")
    world.release("2.8.0")
    world.python()
    culprit = world.pytorch.commit(files={"torch/__init__.py": f"def run():\n    {EXCEPTION}\n"})
    world.pytorch.commit(files={"docs/notes.md": ""})
    world.pytorch.git("tag", "v2.9.0")
    world.release("2.9.0", torch=EXCEPTION)
    assert world.run()["reason_code"] == "no_history"
    report = world.run(repos={"pytorch": {"url": "pytorch"}})
    assert culprits(report) == [culprit]
    assert world.run(repos={"pytorch": {"url": "pytorch"}}) == report


def test_dates_and_nightlies_need_no_history_of_pytorch_either(tmp_path, index):
    index.add_dependencies()
    world = WheelWorld(tmp_path)
    world.night()
    world.native("pytorch")
    world.python()
    culprit = world.python(run=EXCEPTION)
    world.night()
    (tmp_path / "empty").mkdir()
    world.xla.git("init", tmp_path / "empty")
    repos = {"pytorch": {"url": "empty", "build": None}, "xla": {"build": None}}
    report = world.run(good="2025-01-01 03:30Z", repos=repos, search={"compile": False})
    assert (culprits(report), mirrors()) == ([culprit], 1)


def test_plan_says_beforehand_which_histories_are_needed(world):
    plant(world, world.python, in_python(world))
    world.config()
    assert "pytorch: only if xla does not explain the failure" in ask(world, "plan").stdout
    assert json.loads(ask(world, "plan", "--json").stdout)["histories"]["xla"] == "needed"
    assert mirrors() == 1


def test_only_the_wheels_and_the_sides_are_warmed_up_and_a_continuation_repeats_none(world):
    world.release("2.8.0")
    for _ in range(15):
        world.python()
    world.xla.commit(
        files={"torch_xla/__init__.py": "import _XLAC\nfrom . import flag\n", "torch_xla/flag.py": "ON = 0"}
    )
    culprit = world.xla.commit(files={"torch_xla/flag.py": "ON = 1"})
    for _ in range(15):
        world.python()
    world.release("2.8.1", torch=None)
    world.write("repro.py", "import torch_xla\nassert not getattr(getattr(torch_xla, 'flag', 0), 'ON', 0)\n")
    report = world.run(bad="2.8.1")
    tested, warmed = {(trial["xla"], trial["over"]) for trial in report["trials"]}, world.logs("warm-up")
    assert culprits(report) == [culprit] and len(warmed) <= len(tested) - 2
    assert all(any(report[side]["xla"][:8] in log for log in warmed) for side in ("good", "bad"))
    assert ask(world, "try", culprit).returncode == 0 and world.logs("warm-up") == warmed


def test_a_pair_that_fails_a_warm_up_that_was_put_off_is_no_side_of_the_answer(world):
    """The reproducer swallows the error of a broken pair, and so seems to pass there."""
    world.release("2.8.0")
    for _ in range(3):
        world.python()
    culprit = world.xla.commit("The culprit", files=loader(EXCEPTION) | {"torch_xla/__init__.py": "1 / 0\n"})
    mended = world.xla.commit("Mend the import", files={"torch_xla/__init__.py": "import _XLAC\n"})
    world.python()
    world.release("2.9.0")
    world.write(
        "repro.py", "try:\n    from torch_xla.loader import load\nexcept ZeroDivisionError:\n    exit()\nload()\n"
    )
    report = world.run()
    assert (report["status"], [suspect["commit"] for suspect in report["suspects"]]) == ("range", [culprit, mended])
    assert "its warm-up, which was put off, then failed" in {trial["why"] for trial in report["trials"]}


def test_the_bytecode_of_wheels_outlives_the_job_and_an_overlays_does_not(world):
    plant(world, world.python, in_python(world))
    world.run()
    kept = {file.name.partition(".")[0] for file in default_root().glob("v1/bytecode/*/torch_xla/*.pyc")}
    assert "loader" in kept and len(list(default_root().glob("v1/bytecode/*/torch/__init__.*.pyc"))) == 2
    before = {file: file.stat().st_mtime_ns for file in default_root().glob("v1/bytecode/**/*.pyc")}
    world.run(fresh=True)
    assert {file: file.stat().st_mtime_ns for file in default_root().glob("v1/bytecode/**/*.pyc")} == before


def test_a_new_folder_without_an_init_file_is_left_out_as_the_wheel_leaves_it_out(world, index):
    world.release("2.8.0")
    world.python()
    culprit = world.xla.commit(files={"torch_xla/new/part.py": ""} | loader("import torch_xla.new.part"))
    world.xla.git("tag", "v2.9.0")
    index.add_torch("2.9.0")
    files = {
        name: (world.xla.path / name).read_text() for name in world.xla.git("ls-files", ":(glob)torch_xla/*.py").split()
    }
    index.add("torch_xla", "2.9.0", files | {"_XLAC.py": "def run(): pass\n"})
    world.write("repro.py", "from torch_xla import loader\nloader.load()\n")
    world.python()
    report = world.run(expect={"exception": "ModuleNotFoundError"})
    assert report["likely"]["commit"] == culprit


def test_a_fix_that_another_failure_hides(world):
    for version, body in (("2.8.0", "import os; os.abort()"), ("2.8.1", EXCEPTION), ("2.9.0", "pass")):
        world.xla.commit(files=loader(body))
        world.release(version)
    report = world.run(good="2.9.0", bad="2.8.0", search={"depth": "release"})
    assert report["reason"].startswith(
        "The abort is gone in 2.8.1, which fails in another way; 2.9.0 is the first to pass."
    )


@pytest.mark.parametrize("may_compile", [False, True])
def test_doctor_says_beforehand_which_histories_are_needed(world, may_compile):
    plant(world, world.python, in_python(world))
    checks = json.loads(cli("doctor", world.config(search={"compile": may_compile}), "--json").stdout)["checks"]
    needs, lacks = (each for each in checks if each["name"] == "history")
    assert ("only if xla does not explain" in needs["found"]) != may_compile
    assert lacks["state"] == "warning" and "empty has no tag for 2.8.0 or 2.9.0" in lacks["found"]
    assert ("the search may end at a release" in lacks["found"]) == may_compile


@pytest.mark.parametrize("expect", [None, "any"])
def test_a_commit_that_only_needs_the_newer_torch_is_not_named(world, expect):
    """Over the older torch it fails the reproducer's assertion, just as the real culprit does."""
    torch = "def run():\n    return {}\n"
    world.pytorch.commit(files={"torch/__init__.py": torch.format(1)})
    world.pytorch.git("tag", "v2.8.0")
    world.xla.commit(files=loader("return 1"))
    world.release("2.8.0", torch="return 1")
    world.pytorch.commit(files={"torch/__init__.py": torch.format(2)}, when=START + 86_400)
    world.pytorch.git("tag", "v2.9.0")
    world.xla.commit("Follow torch", files=loader("return 2"), when=START + 86_401)
    culprit = world.xla.commit("The culprit", files=loader("return 3"), when=START + 86_402)
    world.release("2.9.0", torch="return 2")
    world.write("repro.py", "import torch\nfrom torch_xla import loader\nassert loader.load() <= torch.run()\n")
    assert culprits(world.run(expect=expect)) == []
    report = world.run(expect=expect, repos={"pytorch": {"url": "pytorch"}})
    assert culprits(report) == [culprit]
