"""The commands in the docs are run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from bisect_xla.cli.app import app

from .support.github import REPO
from .support.world import EXCEPTION

ROOT = Path(__file__).parents[1]
PAGES = {str(page.relative_to(ROOT)): page.read_text() for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
# How each other command is covered.
ELSEWHERE = {
    "pip install": "tests/test_install.py",
    "docker ": "tests/test_install.py",
    "make ": "CI",
    "ray ": "needs several machines; tests/test_cluster.py starts its nodes in the same way",
    "bisect-xla run --repo": "needs the real project; tests/real/test_projects.py has such lines",
    "bisect-xla run --package": "needs the real index; tests/real/test_upgrades.py has this line",
    "python -m benchmarks": "takes hours; tests/test_search_benchmark.py runs a cut",
}


def steps(page):
    """Each shell block's commands, with the lines that the page says it prints."""
    for script, printed in re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page, re.S):
        commands = script.replace("\\\n", "").splitlines()
        if commands := [command for command in commands if not command.startswith(tuple(ELSEWHERE))]:
            yield "\n".join(commands), printed.splitlines()


def shell(script, folder):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", f"{script}\npwd"], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout.splitlines()


@pytest.fixture
def folder(world, github, monkeypatch):
    """With the files that the pages speak of. Their configs are for repositories that are at hand."""
    world.plant()
    for name in ("config.yaml", "nightly.yaml", "other.yaml"):
        world.write(name, world.config().read_text())
    for name in ("crash.log", "crash.txt", "today.log", "last-week.log"):
        world.write(
            name, f'Traceback (most recent call last):\n  File "r.py", line 1, in run\n    {EXCEPTION}\nValueError: x'
        )
    github.add_issue("It crashes with torch_xla 2.7.0.")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{world.folder}/none.sock")
    return world.folder


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(steps(page))])
def test_the_shell_blocks(name, folder):
    for script, expected in steps(PAGES[name]):
        if name == "docs/guide/init.md":  # its lines are alternatives, which each write config.yaml
            script = "\n".join(f"rm -f config.yaml; {command}" for command in script.splitlines())
            script = script.replace("github.com/pytorch/xla/issues/9046", f"github.example/{REPO}/issues/1")
        *printed, folder = shell(script, folder)
        assert [line for line in expected if line not in printed] == [], "\n".join(printed)


def test_the_apis_example(folder):
    (folder / "example.py").write_text(re.search(r"```python\n(.*?)```", PAGES["docs/reference/api.md"], re.S)[1])
    assert any(line.startswith("found ['") for line in shell("python example.py", folder))


def test_commands_in_running_text_have_the_options_that_they_are_given():
    commands = typer.main.get_command(app).commands
    spans = [
        span for page in PAGES.values() for span in re.findall(r"`(?:bisect-xla )?([a-z]+ [^`\n]*--[^`\n]*)`", page)
    ]
    ours = [(span, commands[span.split()[0]]) for span in spans if span.split()[0] in commands]
    assert ours
    for span, command in ours:
        known = {option for parameter in command.params for option in (*parameter.opts, *parameter.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", span)) <= known, span
