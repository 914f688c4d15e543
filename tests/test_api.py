"""The Python API, and the comforts of the command line."""

import io
import json
import os
import pty
import re
import subprocess
import sys

import pytest

from bisect_xla import __version__, api

from .support.world import check, cli, cli_command, culprits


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
