"""`run` without a config file, through the real command line."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
import yaml

from bisect_xla.config import End, load_config
from bisect_xla.engines.guest.describe_python import shared_library
from bisect_xla.intake.one_line import CommandLine, read_line
from bisect_xla.journal import Journal
from bisect_xla.model.errors import UsageError

from ..support.index import sha
from ..support.world import EXCEPTION, cli, cli_command, culprits, schema

pytestmark = pytest.mark.in_memory

SECRET = "correct-horse-battery"
# It loads each file that it is given as pytest does: with that file's folder on the path, and no other.
PYTEST = """\
import os, runpy, sys
def main():
    path, _, test = sys.argv[1].partition("::")
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    runpy.run_path(path)[test]()
"""


def options(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture
def line(world):
    """Runs a line in the world's folder, or in `cwd`. `changes` replace its settings."""

    def line(*words, changes=(), cwd=world.folder, good=f"{world.pytorch.first}+{world.xla.first}", bad="latest"):
        settings = {"prebuilt": "none", "runtime.engine": "local", "search": "{min_rate: 0.5, explain: false}"}
        for repo in ("pytorch", "xla"):
            settings[f"repos.{repo}.url"] = os.path.relpath(world.folder / repo, cwd)
            settings[f"repos.{repo}.build"] = "sh build.sh"
        words = words if "--" in words else (*words, "--", "python", "repro.py")
        ends = [*(["--good", good] if good else []), *(["--bad", bad] if bad else [])]
        return cli("run", *ends, *options(settings | dict(changes)), *words, cwd=cwd)

    return line


@pytest.fixture
def test_tools(index):
    files = {"pytest/__init__.py": PYTEST, "pytest/__main__.py": "import pytest; pytest.main()"}
    index.add("pytest", "1.0", files, scripts="pytest = pytest:main")
    index.add("absl_py", "1.0", {"absl.py": ""})
    index.add("expecttest", "1.0", {"expecttest.py": ""})


def config_in(folder):
    [path] = folder.glob("bisect-runs/*/config.yaml")
    return path


def report_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def tree(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def read(*words, sets=(), **ends):
    return read_line(CommandLine(ends.get("good"), ends.get("bad", "latest"), (), sets, words or ["true"]), None).config


def test_the_line_and_its_config_are_one_job(world, line, tmp_path_factory):
    culprit, elsewhere = world.plant(), tmp_path_factory.mktemp("elsewhere")
    done = line("--json")
    first, config = report_of(done), config_in(world.folder)
    assert culprits(first) == [culprit] and config.parent.name.startswith("repro-")
    assert f"The config is {config.relative_to(world.folder)}" in done.stderr
    schema("config").validate(yaml.safe_load(config.read_text()))

    assert report_of(line("--json"))["trials"] == first["trials"]
    assert report_of(cli("run", config, "--json", cwd=elsewhere))["trials"] == first["trials"]
    assert report_of(cli("report", "config.yaml", "--json", cwd=config.parent))["trials"] == first["trials"]
    for command in ("status", "explain"):
        assert culprit[:10] in cli(command, config, cwd=elsewhere).stdout
    assert "The search has ended" in cli("plan", config, cwd=elsewhere).stdout
    for side, word in (("good", "pass"), ("bad", "fails")):
        tried = cli(*shlex.split(first["reproduce"][side])[1:], cwd=world.folder)
        assert word in tried.stderr and "error" not in tried.stderr
    assert not list(elsewhere.iterdir()) and not (config.parent / "bisect-runs").exists()

    world.write("repro.py", "print('mended')")
    assert json.loads(cli("run", config, "--json", cwd=elsewhere).stdout)["status"] == "not_reproduced"


def test_other_ends_and_settings_keep_the_trials_and_fresh_does_not(world, line):
    culprit = world.plant()
    first = report_of(line("--json", good=None, changes={"search.jobs": "2"}))
    done = line("--json", bad=f"{first['bad']['pytorch']}+{culprit}", changes={"search.confidence": "95%"})
    assert culprits(first) == culprits(report_of(done)) == [culprit] and "Continuing after" in done.stderr
    config = config_in(world.folder)
    assert (load_config(config).bad.xla, load_config(config).search.jobs) == (culprit, 1)
    done = line("--json", "--fresh")
    assert culprits(report_of(done)) == [culprit] and "Continuing after" not in done.stderr
    assert (config.parent / "earlier/1/journal.sqlite").exists()


def test_the_words_reach_the_reproducer_unchanged(world, line):
    world.plant()
    seen = world.folder / "seen"
    words = ["--json", "-k", "a or b", "$HOME", "it's", '"', "", "--", "*", "|", "a: b #c", "“x”\xa0é", "1\n 2", "~"]
    world.write("helper.py", "from plugin import run")
    world.write(
        "my repro.py",
        f"""\
        import json, os, sys, helper
        json.dump([sys.argv[1:], os.environ["A"], os.environ["XLA_FLAGS"]], open({str(seen)!r}, "w"))
        helper.run()
        """,
    )
    done = line("--", "A=$B c", "python", "my repro.py", *words, changes={"reproducer.env.XLA_FLAGS": "--a=1 --b"})
    assert done.returncode == 0 and "Found the first bad commit" in done.stdout
    assert json.loads(seen.read_text()) == [words, "$B c", "--a=1 --b"]
    assert load_config(config_in(world.folder)).reproducer.command == shlex.join(["python", "my repro.py", *words])


def test_a_lone_word_is_a_shell_command_and_out_may_be_anywhere(world, line, tmp_path_factory):
    culprit, out = world.plant(), tmp_path_factory.mktemp("far") / "job"
    report = report_of(line("--json", "--out", out, "--", 'A=repro; python "$A.py" repro.py | cat'))
    assert culprits(report) == [culprit] and str(out / "config.yaml") in report["reproduce"]["bad"]
    assert culprit[:10] in cli("status", out / "config.yaml").stdout


def test_the_runs_folder_may_be_a_link_and_the_users_folder_may_move(tmp_path, monkeypatch):
    for name in ("linked", "plain", "disk"):
        (tmp_path / name).mkdir()
    (tmp_path / "linked/bisect-runs").symlink_to(tmp_path / "disk")
    for name in ("linked", "plain"):
        monkeypatch.chdir(tmp_path / name)
        config = read()
        config.path.parent.mkdir(parents=True)
        config.path.write_text(config.text)
    (tmp_path / "plain").rename(tmp_path / "moved")
    for name in ("linked", "moved"):
        config = load_config(config_in(tmp_path / name))
        assert (config.folder, config.default_out) == (tmp_path / name, config.path.parent.resolve())


def test_each_reproducer_has_a_folder_of_its_own():
    commands = ["python a.py", "python a.py 1", "python x/a.py", "A=1 python a.py", "pytest t/test_a.py::C::test_b"]
    names = [read(*command.split()).path.parent.name for command in commands]
    assert len(set(names)) == 5 and [name[:-7] for name in names] == [*"aaaa", "test_a-test_b"]


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("reproducer.env.a.B=2.10", {"a.B": "2.10"}),
        ("reproducer.env.A=010", {"A": "010"}),
        ("reproducer.env.A=on", {"A": "on"}),
        ("reproducer.env.A=", {"A": ""}),
        ("reproducer.env.A='[1]'", {"A": "[1]"}),
        ("reproducer.env={A: 2.10, B: true}", {"A": "2.10", "B": "true"}),
        ("reproducer.env=[A=1, B=x=y]", {"A": "1", "B": "x=y"}),
        ("reproducer.requirements=[a, b>=2]", ["a", "b>=2"]),
        ("reproducer.requirements=a>=1,<2", ["a>=1,<2"]),
        ("Reproducer.Pass-Pattern=Check failed: x #1", "Check failed: x #1"),
        ("reproducer.timeout=1h", 3600),
    ],
)
def test_values_are_read_as_in_a_config(assignment, value):
    assert (
        getattr(read(sets=[assignment]).reproducer, assignment.split(".")[1].split("=")[0].lower().replace("-", "_"))
        == value
    )


@pytest.mark.parametrize(
    "end", ["2.10", "2025-04-20", "1234567", "12e4567", "+abc1234", "v2.7.0+", "https://github.com/pytorch/xla/pull/7"]
)
def test_ends_take_the_forms_of_init(end):
    assert read(good=end).good == End.parse(end)


def test_a_tpu_is_asked_for_as_upstream_does():
    assert read("PJRT_DEVICE=TPU", "true").reproducer.device == "tpu"


@pytest.mark.parametrize(
    ("sets", "words", "message"),
    [
        (["engine"], [], "--set engine: write KEY=VALUE"),
        (["serach.jobs=2"], [], "--set serach.jobs: unknown key. Did you mean `search`?"),
        (["search.jobs=x", "search.depth=commit"], [], "--set search.jobs: `x` does not fit"),
        (["search={jobs: 0}"], [], "--set search: `0` does not fit"),
        (["github.issue=1", "github.labels=a"], [], "--set github.repo: this key is required"),
        (["expect.message=[0-9]+"], [], "--set expect.message: a value that starts with [ is read as YAML"),
        (["expect=any", "expect.hang=true"], [], "--set expect.hang: expect.hang is already set by --set expect."),
        (["bad.xla=abc"], [], "--set bad.xla: bad.xla is already set by --bad"),
        (["base=x"], [], "--set base: a command line starts in the current folder"),
        (["repos.xla.url=gone"], [], "--set repos.xla.url: "),
        ([], ["A=1"], "The reproducer is missing"),
        ([], ["python a.py", "-v"], "the command after --: its first word holds spaces"),
        ([], ["repro.py"], "the command after --: repro.py is not a program. Write: -- python repro.py"),
    ],
)
def test_a_mistake_is_named_by_its_option(sets, words, message):
    with pytest.raises(UsageError) as refusal:
        read(*words, sets=sets)
    assert str(refusal.value).startswith(message)


@pytest.mark.parametrize(
    ("words", "arguments", "message"),
    [
        ((), {"good": "+nope"}, "error: --good: "),
        ((), {"bad": None}, "error: --bad is missing"),
        ((), {"changes": {"runtime.python": "python0"}}, "error: --set runtime.python: `python0` is no Python"),
        (("--", "python", "typo.py"), {}, "error: the command after --: it runs typo.py"),
        (("--out", ".", "--", "python", "typo.py"), {}, "error: the command after --: it runs typo.py"),
        (("job.yaml",), {}, "If `job.yaml` is one, put their values in it"),
    ],
)
def test_a_bad_line_leaves_nothing_behind(world, line, words, arguments, message):
    world.plant()
    before = tree(world.folder)
    done = line("--json", *words, **arguments)
    assert done.returncode == 2 and message in done.stderr and "config.yaml" not in json.loads(done.stdout)["error"]
    assert tree(world.folder) == before


def test_a_bad_line_or_a_busy_folder_leaves_a_good_job_as_it_was(world, line):
    culprit = world.plant()
    assert line().returncode == 0
    config = config_in(world.folder)
    text = config.read_text()
    assert line(good="+nope").returncode == line("--fresh", good="+nope").returncode == 2
    busy = Journal(config.parent)
    assert "Another job is using" in line(good=None).stderr
    busy.close()
    assert config.read_text() == text and culprit[:10] in cli("status", config).stdout


def test_an_edited_config_is_used_if_it_agrees_and_is_never_replaced(world, line):
    world.plant()
    assert line(changes={"search.budget": "0.01s"}).returncode == 3
    config = config_in(world.folder)
    config.write_text(text := config.read_text() + "expect: {exception: KeyError}  # mine\n")
    done = line(changes={"search.budget": "0.01s"})
    assert "with your edits, which also set expect.exception" in done.stderr
    done = line("--fresh", changes={"search.budget": "1h"})
    assert done.returncode == 2 and "differs from this line in search.budget." in done.stderr
    assert config.read_text() == text
    config.unlink()
    done = line()
    assert done.returncode == 0 and "Continuing after" in done.stderr


def test_a_config_of_the_users_in_the_output_folder_is_kept(world, line):
    text = world.config().rename(world.folder / "config.yaml").read_text()
    assert line("--out", ".").returncode == 2 and (world.folder / "config.yaml").read_text() == text


def test_a_secret_variable_reaches_the_reproducer_and_no_file(world, line):
    culprit = world.plant()
    world.write("repro.py", "import os, plugin\nprint(os.environ['HF_TOKEN'], os.environ['MY_SECRET'])\nplugin.run()")
    done = line(
        "--json", "--", f"MY_SECRET={SECRET}2", "python", "repro.py", changes={"reproducer.env.HF_TOKEN": SECRET}
    )
    first, config = report_of(done), config_in(world.folder)
    assert culprits(first) == [culprit] and SECRET not in done.stdout + done.stderr
    assert not [name for name, data in tree(config.parent).items() if data and SECRET.encode() in data]
    env = {**os.environ, "HF_TOKEN": SECRET, "MY_SECRET": f"{SECRET}2"}
    assert report_of(cli("run", config, "--json", env=env))["trials"] == first["trials"]


def test_another_secret_is_only_in_a_private_config(world, line):
    world.plant()
    done = line(changes={"repos.xla.build_env.PIP_TOKEN": SECRET})
    config = config_in(world.folder)
    assert done.returncode == 0 and "only you can read it" in done.stderr and config.stat().st_mode & 0o077 == 0
    assert [name for name, data in tree(config.parent).items() if data and SECRET.encode() in data] == ["config.yaml"]


def test_a_config_may_still_follow_two_dashes(world):
    culprit = world.plant()
    world.config().rename(world.folder / "-job.yaml")
    assert culprits(report_of(cli("run", "--json", "--", "-job.yaml", cwd=world.folder))) == [culprit]
    for words in ([], ["--", "python", "repro.py"], ["a.yaml", "b.yaml"]):
        done = subprocess.run(cli_command("run", *words), capture_output=True, text=True, cwd=world.folder)
        assert done.returncode == 2 and "Pass one CONFIG, or --bad and a command" in done.stderr


def xlas_tests(package):
    """Laid out like upstream's, where a test in a subfolder imports both its sibling and the shared helper."""
    test = (
        "import absl, expecttest, test_utils{}\ndef test_x(): test_utils.run()\nif __name__ == '__main__': test_x()\n"
    )
    return {
        "test/test_utils.py": f"from {package} import run\n",
        "test/test_operations.py": test.format(""),
        "test/spmd/base.py": "",
        "test/spmd/test_sharding.py": test.format(", base"),
    }


@pytest.mark.parametrize(
    "command",
    [
        "pytest test/test_operations.py::test_x",
        "python -m pytest test/spmd/test_sharding.py::test_x -k foo",
        "python test/test_operations.py TestFoo.test_x",
    ],
)
def test_a_test_of_xlas_brings_its_files_and_packages(world, line, test_tools, command):
    culprit = world.plant()
    world.xla.commit("Add tests", files=xlas_tests("plugin"))
    assert culprits(report_of(line("--json", "--", *command.split()))) == [culprit]


def test_a_mistyped_test_of_xlas_is_refused(world, line, test_tools):
    world.xla.commit("Add tests", files=xlas_tests("plugin"))
    done = line("--", "python", "-m", "pytest", "test/test_typo.py")
    assert done.returncode == 2 and "the command after --: it runs test/test_typo.py, which is neither" in done.stderr


@pytest.fixture
def releases(world, index, test_tools):
    """Two releases, whose second fails, and a line for them that has no history of pytorch to go by."""
    if shared_library() is None:
        pytest.skip("releases need a Python with a shared libpython")
    world.xla.commit("Add tests", files={**xlas_tests("torch_xla"), "torch_xla/__init__.py": "def run(): pass"})
    index.add_dependencies()
    for version, run in (("2.9.0", "pass"), ("2.10.0", EXCEPTION)):
        index.add_torch(version)
        stamp = f"__xla_gitrev__ = '{world.xla.commit()}'\n__torch_gitrev__ = '{sha('x')}'\n"
        index.add("torch_xla", version, {"torch_xla/__init__.py": f"def run(): {run}", "torch_xla/version.py": stamp})
    shutil.rmtree(world.pytorch.path)
    subprocess.run(["git", "init", "-q", world.pytorch.path], check=True)
    settings = {"prebuilt": "pypi", "runtime.engine": "local", "search": "{depth: release, min_rate: 0.5}"}
    settings |= {f"repos.{repo}.url": world.folder / repo for repo in ("pytorch", "xla")}

    def line(command, cwd):
        words = ["--good", "2.9", "--bad", "2.10", *options(settings), "--json", "--", *command.split()]
        return report_of(cli("run", *words, cwd=cwd))

    return line


def test_a_test_of_xlas_on_releases_needs_no_pytorch(world, releases):
    report = releases("pytest test/spmd/test_sharding.py::test_x", world.folder)
    assert (report["bad"]["release"], report["failure"]["exception"]) == ("2.10.0", "ValueError")


@pytest.mark.parametrize(
    ("folder", "path"),
    [("xla", "test/spmd/"), ("xla/test", "spmd/"), ("xla/test/spmd", ""), ("pytorch", "../xla/test/spmd/")],
)
def test_in_a_clone_the_users_tests_run_on_the_pair(world, releases, folder, path):
    world.write("xla/test/spmd/test_new.py", "import base, expecttest, test_utils\ndef test_x(): test_utils.run()")
    report = releases(f"python -m pytest {path}test_new.py::test_x -k torch_xla", world.folder / folder)
    assert (report["bad"]["release"], report["failure"]["exception"]) == ("2.10.0", "ValueError")


def test_a_users_own_test_gets_pytest_its_conftest_and_its_helpers(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    files = {"conftest.py": "import fixtures", "fixtures.py": "from models import net", "models/net.py": "import xla"}
    for name, text in {
        **files,
        "xla/setup.py": "",
        "test_a.py": "",
        "tests/unit/test_b.py": "",
        "other.py": "",
    }.items():
        world.write(name, text)
    for test, brought in (("test_a.py", "test_a.py"), ("tests/unit/test_b.py", "tests")):
        reproducer = read("pytest", f"{test}::test_x", "-k", "test").reproducer
        assert (reproducer.requirements, reproducer.source, reproducer.env) == (["pytest"], None, {})
        assert {file.name for file in reproducer.files} == {brought, "conftest.py", "fixtures.py", "models"}


def test_what_is_set_wins_over_what_a_test_needs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sets = ["reproducer.source.ref=tested", "reproducer.requirements=pytest==8", "reproducer.env=[PYTHONPATH=x]"]
    reproducer = read("pytest", "test/spmd/test_a.py", sets=sets).reproducer
    assert (reproducer.source.ref, reproducer.source.paths) == ("tested", ["test/"])
    assert (reproducer.requirements, reproducer.env) == (["pytest==8"], {"PYTHONPATH": "x"})
    assert read("pytest", "test/test_a.py", sets=["reproducer.source=null"]).reproducer.source is None
