"""What a reproducer is given, and what it is kept from."""

import re

import pytest

from bisect_xla.config.commands import named_files, script_of
from bisect_xla.model.errors import UsageError

from ..support.world import EXCEPTION, culprits, outcomes


def test_each_run_has_a_fresh_folder_with_its_files_data_and_setup(world, runtime):
    culprit = world.plant()
    world.write("big data/rows.csv", "1,2")
    world.write("prepare.sh", "cp data/rows.csv prepared")
    checks = "test ! -e used && touch used && grep -q 1,2 prepared data/rows.csv && test $PJRT_DEVICE$FLAG = CPUon"
    reproducer = {
        "command": f"{checks} || exit 125; python repro.py",
        "setup": "sh prepare.sh",
        "mounts": ["big data:data"],
        "env": {"FLAG": "on"},
    }
    report = world.run(reproducer=reproducer, runtime=runtime)
    assert (culprits(report), outcomes(report)) == ([culprit], {"pass", "target"})
    assert len(list(world.out.glob("logs/*-setup-*"))) == len({(t["pytorch"], t["xla"]) for t in report["trials"]})
    assert not (world.folder / "used").exists()


def test_an_absolute_mount_is_read_only_in_docker_and_refused_elsewhere(world, runtime):
    culprit = world.xla.commit(run=EXCEPTION)
    world.write("input/rows.csv", "1,2")
    command = "cat /data/rows.csv && ! touch /data/new 2>&- || exit 125; python repro.py"
    job = {"reproducer": {"command": command, "mounts": ["input:/data"]}, "runtime": runtime}
    if runtime["engine"] == "docker":
        assert culprits(world.run(**job)) == [culprit]
    else:
        with pytest.raises(UsageError, match="the local engine cannot make"):
            world.run(**job)


def test_tokens_reach_neither_builds_nor_reproducers(world, runtime, monkeypatch):
    for name in ("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "UNGUESSABLE"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://me:hunter2@index.invalid/")
    monkeypatch.setenv("WANTED", "asked-for")
    world.xla.commit(run=EXCEPTION)
    show = "env; cat /proc/$PPID/environ;"
    world.run(
        repos={"xla": {"build": f"{show} sh build.sh"}},
        reproducer={"command": f"{show} python repro.py"},
        runtime={**runtime, "pass_env": ["WANTED"]},
    )
    logs = "".join(log.read_text() for log in world.out.glob("logs/*"))
    assert "BISECT_OUT=" in logs and "WANTED=[redacted]" in logs
    assert set(re.findall(r"(\w+)=\S*?\[redacted]", logs.replace("\0", "\n"))) == {"WANTED"} and "hunter2" not in logs


TEST = """\
import unittest, plugin
class Test(unittest.TestCase):
    def test_run(self):
        {}
"""


def test_a_test_from_the_repository_is_frozen_at_one_commit(world):
    culprit = world.plant()
    world.xla.commit("Add a test, too late", files={"test/test_it.py": TEST.format("plugin.run()")})
    reproducer = {"command": "python -m unittest discover -s test", "source": {"repo": "xla", "paths": ["test/"]}}
    assert culprits(world.run(reproducer=reproducer)) == [culprit]
    with pytest.raises(UsageError, match="xla has no `test/`"):
        world.run(reproducer={**reproducer, "source": {"ref": "good", "paths": ["test/"]}})


def test_a_test_that_follows_the_pair_can_be_the_culprit(world):
    start = world.xla.commit(files={"test_it.py": TEST.format("plugin.run()")})
    culprit = world.xla.commit(files={"test_it.py": TEST.format("self.assertEqual(plugin.run(), 1)")})
    world.pad(2)
    reproducer = {"command": "python -m unittest test_it", "source": {"ref": "tested", "paths": ["test_*.py"]}}
    assert culprits(world.run(good={"xla": start}, reproducer=reproducer)) == [culprit]


def test_a_skipped_test_is_no_pass(world):
    world.plant()
    world.write("test_it.py", TEST.format("self.skipTest('needs a TPU')"))
    report = world.run(reproducer={"command": "python -m unittest test_it"})
    assert (report["status"], outcomes(report)) == ("not_reproduced", {"skipped"})


def test_another_copy_of_a_package_under_test_is_refused(world, runtime):
    world.plant()
    world.write("plugin/__init__.py", "def run(): pass")
    with pytest.raises(UsageError, match=r"imported plugin from .*not the pair under test"):
        world.run(reproducer={"command": "python repro.py || true", "files": ["repro.py", "plugin"]}, runtime=runtime)


def test_a_command_may_set_its_own_python_path(world):
    culprit = world.plant()
    assert culprits(world.run(reproducer={"command": "PYTHONPATH=. python repro.py"})) == [culprit]


def test_requirements_are_resolved_once_and_never_replace_the_pair(world, index, runtime):
    index.add(
        "helper",
        "1.0",
        {"helper.py": "import plugin\nmain = plugin.run"},
        requires=["plugin", "libtpu"],
        scripts="helper = helper:main",
    )
    for name in ("plugin", "libtpu"):
        index.add(name, "9.0", {f"{name}/__init__.py": "def run(): pass"})
    culprit = world.plant()
    job = {"reproducer": {"command": "helper", "requirements": ["helper"]}, "runtime": runtime}
    assert culprits(world.run(**job)) == [culprit]
    index.add("helper", "2.0", {"helper.py": "raise SystemExit(125)"})
    job["reproducer"]["env"] = {"ANOTHER": "experiment"}
    assert culprits(world.run(**job)) == [culprit]
    assert not [path for path in index.requests if "9.0" in path or "2.0" in path]


def test_a_requirement_that_does_not_exist(world, index):
    world.plant()
    with pytest.raises(UsageError, match=r"reproducer\.requirements: cannot be installed.*nonesuch"):
        world.run(reproducer={"requirements": ["nonesuch"]})


def test_a_failed_setup_is_no_evidence(world):
    world.plant()
    report = world.run(reproducer={"setup": "python repro.py"})
    assert (report["status"], outcomes(report)) == ("not_reproduced", {"skipped"})


def test_a_pass_must_print_the_pattern(world):
    start = world.xla.commit(run="print('\\033[32mOK\\033[0m')")
    culprit = world.xla.commit(run="print('not OK')")
    job = {"good": {"xla": start}, "reproducer": {"pass_pattern": "^OK$"}}
    assert culprits(world.run(**job)) == [culprit]
    world.xla.commit(run="print('the sums differ')")
    assert world.run(**job, fresh=True)["status"] == "range"


def test_what_one_pair_leaves_in_a_checkout_does_not_reach_the_next(world, runtime):
    start = world.pytorch.commit(files={"header": "fine"})
    culprit = world.pytorch.commit(files={"header": "broken"})
    world.xla.commit()
    command = 'cd "$BISECT_XLA_SRC" && { test -e made || cp "$BISECT_PYTORCH_SRC/header" made; } && grep -q fine made'
    assert culprits(world.run(good={"pytorch": start}, reproducer={"command": command}, runtime=runtime)) == [culprit]


def test_scripts_named_by_absolute_path_count_as_inputs(world, runtime):
    culprit = world.xla.commit(run=EXCEPTION)
    world.write("make.sh", "sh build.sh")
    job = {
        "reproducer": {"command": f"python {world.folder}/repro.py"},
        "repos": {"xla": {"build": f"sh {world.folder}/make.sh"}},
        "runtime": runtime,
    }
    assert culprits(world.run(**job)) == [culprit]
    world.write("repro.py", "pass")
    assert outcomes(world.run(**job)) == {"pass"}
    world.write("make.sh", "false")
    assert outcomes(world.run(**job)) == {"unbuildable"}


@pytest.mark.parametrize(("command", "key"), [("python repro.py", "requirements"), ("pythn repro.py", "command")])
def test_a_reproducer_that_lacks_something_is_told_so(world, command, key):
    world.xla.commit()
    world.write("repro.py", "import helper")
    assert world.run(reproducer={"command": command})["setup"]["key"] == f"reproducer.{key}"


def test_a_warm_up_has_a_time_limit_of_its_own(world):
    culprit = world.xla.commit(run=EXCEPTION)
    slow = {"xla": {"check": "sleep 2.5"}}
    assert outcomes(world.run(repos=slow, reproducer={"setup_timeout": "0.2s"})) == {"timeout"}
    assert culprits(world.run(repos=slow, reproducer={"timeout": "2s"})) == [culprit]


def test_a_repository_named_like_its_package_is_not_copied_for_an_import(world):
    culprit = world.plant()
    world.xla.path.rename(world.folder / "plugin")
    command = 'test ! -e plugin && python -c "import framework, plugin; plugin.run()"'
    assert culprits(world.run(repos={"xla": {"url": "plugin"}}, reproducer={"command": command})) == [culprit]


def test_a_script_above_the_configs_folder(world):
    culprit = world.xla.commit(run=EXCEPTION)
    assert culprits(world.run(reproducer={"command": f"python ../{world.folder.name}/repro.py"})) == [culprit]


def test_folders_with_spaces_and_accents(world, runtime, monkeypatch):
    monkeypatch.setenv("BISECT_XLA_CACHE", str(world.folder / "mon café"))
    world.out = world.folder / "les résultats"
    culprit = world.xla.commit(run="import ctypes; ctypes.string_at(0)")
    report = world.run(runtime=runtime)
    assert (culprits(report), report["failure"]["python_frames"][:2]) == ([culprit], ("string_at", "run"))
    assert "Native frames" in (world.out / report["trials"][0]["log"]).read_text()


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("python repro.py --data=in.csv > out.txt", ["repro.py", "in.csv"]),
        ("pytest -q tests/test_a.py::test_b;ls .", ["tests/test_a.py"]),
        ("python $PWD/repro.py tests/*.py; echo $((2 * 3))", ["repro.py", "tests/test_a.py"]),
        ("python -m repro", ["repro.py"]),
        ("bash -c 'python ./repro.py'", ["repro.py"]),
    ],
)
def test_the_files_that_a_command_names(world, command, named):
    for name in ("in.csv", "out.txt", "tests/test_a.py"):
        world.write(name, "")
    assert named_files(command, world.folder) == named


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("A=1 python3 -u repro.py --n 2", "repro.py"),
        ("./run.sh", "./run.sh"),
        ("python $BISECT_XLA_SRC/test.py", None),
        ("cd sub && python repro.py", None),
        ("python -c 'open(\"a.py\")'", None),
    ],
)
def test_the_script_that_a_command_starts_with(command, script):
    assert script_of(command) == script


def test_a_listed_folder_above_the_config_is_where_the_command_looks_for_its_script(world):
    culprit = world.plant()
    world.write("suite/helper.py", "from plugin import run")
    world.write("suite/check.py", "import helper; helper.run()")
    world.write("work/keep", "")
    repos = {repo: {"url": f"../{repo}"} for repo in ("pytorch", "xla")}
    reproducer = {"command": "python ../suite/check.py", "files": ["../suite"]}
    assert culprits(world.run(base="work", repos=repos, reproducer=reproducer)) == [culprit]
