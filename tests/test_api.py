"""The Python API, and the comforts of the command line."""

import io
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from bisect_xla import __version__, api

from .stored import program, scenes, surface
from .support.world import check, cli, cli_command, culprits

RECORDED = Path(__file__).with_name("stored") / "0.1.0-recorded"
RELEASED, RELEASED_JSON = (json.loads((RECORDED / name).read_text()) for name in ("api.json", "json.json"))


def test_a_job_from_plan_to_status(world):
    culprit, answers, seen = world.plant(), [], []

    class Watcher(api.Progress):
        def tested(self, trial):
            seen.append(trial.outcome)

    config, out = str(world.config()), str(world.out)
    assert len(api.plan(config, out).pairs) == 4
    result = api.run(config, out, progress=Watcher(), before_checks=answers.append)
    report = api.as_json(result)
    assert (culprits(report), check(report, "revert")["result"], len(seen)) == (
        [culprit],
        "shown",
        len(report["trials"]),
    )
    assert [(answer.culprits, answer.checks) for answer in answers] == [(result.culprits, ())]
    assert api.status(api.load_config(config), out).result.culprits == result.culprits
    assert api.explain(config, out, only=["revert"]).checks == result.checks


def test_checks_for_an_edited_config_move_the_earlier_answer_aside(world):
    world.plant()
    answer = world.run()
    api.explain(world.config(reproducer={"env": {"NEW": 1}}), world.out)
    earlier = json.loads((world.out / "earlier/reports-1/report.json").read_text())
    assert earlier["culprits"] == answer["culprits"] != world.report()["culprits"] == []


def test_logs(tmp_path):
    (tmp_path / "log").write_text("ValueError: shapes do not match\n")
    one, other = api.classify(tmp_path / "log").failure, api.classify(io.BytesIO(b""), exit_code=139).failure
    assert (one.exception, other.signal, api.compare(one, other).same) == ("ValueError", "SIGSEGV", False)
    assert api.classify(tmp_path / "log", patterns={"infrastructure": "network down"}).failure == one
    with pytest.raises(api.UsageError, match="not a regular expression"):
        api.classify(tmp_path / "log", patterns={"infrastructure": ["("]})
    with pytest.raises(api.UsageError, match="Cannot read the config"):
        api.load_config("~no-such-user/job.yaml")
    with pytest.raises(api.UsageError, match="Cannot read the log"):
        api.classify(tmp_path / "gone")


def test_the_api_is_typed(tmp_path):
    (tmp_path / "use.py").write_text("from bisect_xla import api\nreveal_type(api.run('x').culprits[0].sha)\n")
    command = [sys.executable, "-m", "mypy", tmp_path / "use.py"]
    assert re.search(r'is "(builtins\.)?str"', subprocess.run(command, capture_output=True, text=True).stdout)


def test_a_program_for_the_first_release_prints_what_it_did(tmp_path, index, capsys):
    program.main(scenes.Scene(tmp_path).config().parent)
    assert capsys.readouterr().out == (RECORDED / "program.txt").read_text()


def takes_the_same_calls(now, then):
    """Old parameters keep their names, places and defaults, and new ones may be left out. None is for no function."""
    if then is None or now is None:
        return then is None
    now, then = now.split(), then.split()
    old = {name.strip("*=") for name in then}
    new_places, old_places = ([name.strip("=") for name in names if name[0] != "*"] for names in (now, then))
    return (
        new_places[: len(old_places)] == old_places
        and old <= {name.strip("*=") for name in now}
        and {name.strip("*") for name in now if name[-1] != "="} <= {name.strip("*") for name in then}
    )


@pytest.mark.parametrize(
    ("now", "expected"),
    [("a b= c= *d=", True), ("a= b= d=", True), ("a b= *d= *e", False), ("a c= b= *d=", False), ("a b *d=", False)],
)
def test_what_counts_as_a_changed_signature(now, expected):
    assert takes_the_same_calls(now, "a b= *d=") == expected


def test_the_released_functions_take_the_same_calls():
    now = {name: surface.parameters(getattr(api, name)) for name in RELEASED["functions"]}
    assert [name for name, then in RELEASED["functions"].items() if not takes_the_same_calls(now[name], then)] == []


@pytest.mark.parametrize("path", RELEASED["types"])
def test_a_released_type_keeps_its_import_paths_constructor_and_attributes(path):
    then, (module, _, name) = RELEASED["types"][path], path.rpartition(".")
    cls = resolve_name(f"{module}:{name}")
    assert [each for each in then["exported by"] if resolve_name(f"{each}:{name}") is not cls] == []
    assert takes_the_same_calls(surface.constructor(cls), then["constructor"]), then["constructor"]
    now = surface.attributes(cls)
    assert [name for name in then["attributes"] if name not in now] == []
    assert [name for name, old in then["attributes"].items() if not takes_the_same_calls(now[name], old)] == []


def test_every_command_prints_the_json_keys_that_it_did(tmp_path, index):
    now = {name: surface.shape(document) for name, document in surface.documents(scenes.Scene(tmp_path))}
    lost = {name: set(then.split(" | ")) - now[name] for name, then in RELEASED_JSON["commands"].items()}
    assert {name: keys for name, keys in lost.items() if keys} == {}


@pytest.mark.parametrize("name", RELEASED_JSON["schemas"])
def test_a_published_schema_has_the_keys_that_it_had(name):
    assert set(RELEASED_JSON["schemas"][name].split()) - set(surface.schema_keys(name)) == set()


def test_the_types_that_it_returns_are_exported():
    exported = {name: getattr(api, name) for name in api.__all__}
    for name in ("Plan", "Standing", "Config", "Pair", "Trial", "Commit", "Timeline"):
        [path] = [path for path in RELEASED["types"] if path.endswith(f".{name}")]
        assert exported[name] is resolve_name(path)


def test_the_api_imports_nothing_heavy():
    code = "import sys, bisect_xla.api; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "bisect_xla.api" in modules
    assert modules.isdisjoint({"pydantic", "numpy", "git", "docker", "httpx", "rich", "yaml", "typer"})


def test_help_imports_nothing_heavy():
    """Which is what keeps it quick. benchmarks/overhead.py has the time."""
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *cli_command("--help")[1:]], capture_output=True
    ).stderr
    modules = set(re.findall(r"\| +(\w+)", imports.decode()))
    assert "typer" in modules
    assert modules.isdisjoint({"pydantic", "numpy", "git", "docker", "httpx", "rich", "yaml"})


def test_the_version():
    assert cli("--version").stdout == f"bisect-xla {__version__}\n"


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(world, no_color):
    world.plant()
    screen, terminal = pty.openpty()
    env, drawn = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}, b""
    with subprocess.Popen(world.command(search={"explain": False}), stdout=terminal, stderr=terminal, env=env):
        os.close(terminal)
        with pytest.raises(OSError):  # how a terminal says that its last writer has gone
            while True:
                drawn += os.read(screen, 4096)
    assert bool(re.search(rb"\x1b\[(\d+;)*[39]\d[;m]", drawn)) == (not no_color)


def test_without_git(world, tmp_path):
    done = cli("run", world.config(), env={**os.environ, "PATH": str(tmp_path / "nothing")})
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, "error: There is no `git` on the PATH. Install it.")
