import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import termios
import uuid

import pytest

from bisect_xla.config import load_config
from bisect_xla.driver.opening import open_job
from bisect_xla.engines.container import JOB_LOCK_LABEL, connect
from bisect_xla.journal import Journal
from bisect_xla.model.errors import UsageError
from bisect_xla.model.progress import Progress

from ..support.processes import eventually, running_with

# A process of its own, since a shell takes over the standard streams.
TOOL = """
import json, os, pathlib, sys
from bisect_xla.config import Runtime
from bisect_xla.engines import Bind, Shell, open_engine, settle_engine
from bisect_xla.model.progress import Progress
from bisect_xla.storage import Cache, Scratch

settings, script = json.loads(sys.argv[1])
runtime, here = Runtime(**settings), pathlib.Path.cwd()
engine = open_engine(settle_engine(runtime, "", Progress()), runtime, Scratch(Cache(here / "cache")))
env = {**engine.base_env, "HOME": str(here), "TERM": "dumb"}
sys.exit(engine.interact(Shell(script, here, env, "2.5.0", [Bind(here, writable=True)])))
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


class Terminal:
    """The user's side of one."""

    def __init__(self):
        self.outside, self.inside = os.openpty()
        self._unread = b""
        self.resize(31, 101)
        self.streams = {"stdin": self.inside, "stdout": self.inside, "stderr": self.inside}
        self.streams |= {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}

    def resize(self, rows, columns):
        fcntl.ioctl(self.outside, termios.TIOCSWINSZ, bytes([rows, 0, columns, 0, 0, 0, 0, 0]))

    def modes(self):
        return termios.tcgetattr(self.inside)

    def type(self, keys, until):
        os.write(self.outside, keys.encode())
        while until.encode() not in self._unread:
            assert select.select([self.outside], [], [], 60)[0], f"no {until!r} in {self._unread!r}"
            self._unread += os.read(self.outside, 4096)
        self._unread = self._unread.partition(until.encode())[2]


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    os.close(opened.outside)
    os.close(opened.inside)


@pytest.fixture
def sleeper():
    """A command that no other process has, in two words so that only `sleep` itself is found by it."""
    return ["sleep", f"600.{uuid.uuid4().int}"]


def is_running(command):
    return bool(running_with("\0".join(command)))


@pytest.fixture
def start(runtime, tmp_path):
    """Starts the tool, and checks afterwards that it left no container."""

    def containers():
        with contextlib.closing(connect()) as client:
            listed = client.api.containers(all=True, filters={"label": JOB_LOCK_LABEL})
        return [one for one in listed if one["Labels"][JOB_LOCK_LABEL].startswith(f"{tmp_path}/")]

    with contextlib.ExitStack() as cleanup:

        def start(script, **streams):
            arguments = [sys.executable, "-c", TOOL, json.dumps([runtime, script])]
            tool = cleanup.enter_context(subprocess.Popen(arguments, cwd=tmp_path, **streams))
            cleanup.callback(tool.kill)
            return tool

        yield start
    if runtime["engine"] == "docker":
        eventually(lambda: not containers())


def test_a_shell_in_a_terminal(start, terminal, sleeper, tmp_path):
    (tmp_path / ".bashrc").write_text("PATH=/nowhere PS1=mine")
    (tmp_path / ".bash_history").write_text("precious\n" * 600)
    before = terminal.modes()
    tool = start(None, **terminal.streams)
    terminal.type("", until="(2.5.0) ")
    terminal.type("stty size\n", until="31 101\r\n")
    terminal.resize(40, 120)
    terminal.type("until stty size | grep '^40 '; do sleep 0.02; done\n", until="40 120\r\n")
    terminal.type("echo $((6 * 7))\n", until="42\r\n(2.5.0) ")
    terminal.type("\x10", until="echo $((6 * 7))")  # Ctrl-P, which Docker's own terminal holds back
    job = "trap 'echo back $((1 + 1))' CONT; echo job $((1 + 1)); while :; do read -t 0.05; done"
    (tmp_path / "job").write_text(job)
    terminal.type("\x15bash job\n", until="job 2")
    terminal.type("\x1a", until="Stopped")
    terminal.type("fg\n", until="back 2")
    terminal.type("\x03", until="(2.5.0) ")
    terminal.type("echo status $?\n", until="status 130")
    terminal.type(f"(setsid {' '.join(sleeper)} &); echo bye $((1 + 2)); exit 7\n", until="bye 3")
    assert tool.wait(60) == 7
    assert terminal.modes() == before
    assert not is_running(sleeper)
    assert (tmp_path / ".bash_history").read_text() == "precious\n" * 600


def test_a_command_in_a_terminal_keeps_its_redirection_and_takes_ctrl_c(start, terminal, sleeper):
    script = f"echo out; test -t 0 -a -t 2 && echo waiting >&2; exec {' '.join(sleeper)}"
    tool = start(script, **terminal.streams | {"stdout": subprocess.PIPE})
    terminal.type("", until="waiting")
    eventually(lambda: is_running(sleeper))
    terminal.type("\x03", until="^C")
    assert (tool.communicate(timeout=60)[0], tool.returncode) == (b"out\n", 128 + signal.SIGINT)


def test_a_tool_that_is_told_to_stop_restores_the_terminal(start, terminal, sleeper):
    before = terminal.modes()
    tool = start(" ".join(sleeper), **terminal.streams)
    eventually(lambda: is_running(sleeper))
    assert terminal.modes() != before
    tool.terminate()
    assert tool.wait(60) == 128 + signal.SIGTERM
    assert terminal.modes() == before
    assert not is_running(sleeper)


def test_closing_the_window_ends_everything(start, sleeper):
    terminal = Terminal()
    tool = start(f"trap '' HUP; {' '.join(sleeper)}", **terminal.streams)
    os.close(terminal.inside)
    eventually(lambda: is_running(sleeper))
    os.close(terminal.outside)
    assert tool.wait(60) == 128 + signal.SIGHUP
    assert not is_running(sleeper)


def test_a_killed_tool_leaves_nothing_running(start, sleeper):
    tool = start(f"trap '' HUP TERM; {' '.join(sleeper)}", **PIPES)
    eventually(lambda: is_running(sleeper))
    tool.kill()
    eventually(lambda: not is_running(sleeper))


def test_pipes_carry_any_bytes_to_their_end_and_stay_apart(start):
    data = bytes(range(256)) * 8192
    tool = start("cat; echo done > /dev/stderr; kill -ABRT $$", **PIPES)
    assert tool.communicate(data, timeout=60) == (data, b"done\n")
    assert tool.returncode == 128 + signal.SIGABRT


def test_commands_can_be_piped_in_and_need_not_all_be_read(start):
    tool = start(None, **PIPES)
    assert tool.communicate(b"echo one\nexit 3\n" + b"echo unread\n" * 500_000, timeout=60) == (b"one\n", b"")
    assert tool.returncode == 3


def test_a_reader_that_leaves_ends_the_command(start):
    tool = start("yes", **PIPES)
    assert tool.stdout.readline() == b"y\n"
    tool.stdout.close()
    assert (tool.wait(60), tool.stderr.read()) == (128 + signal.SIGPIPE, b"")


class Notes(Progress):
    def __init__(self):
        self.said = []

    def note(self, text):
        self.said.append(text)


@contextlib.contextmanager
def job_in(world, cache, **changes):
    with (
        contextlib.closing(Journal(world.out)) as journal,
        open_job(load_config(world.config(**changes)), cache, journal, Notes()) as job,
    ):
        yield job


def test_the_shell_has_what_the_reproducer_has(world, cache, runtime, capfd, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    monkeypatch.setenv("TERM", "vt220")
    world.xla.commit(run="print('the second commit')")
    world.write("big data/rows.csv", "1,2\n")
    reproducer = {"setup": "cp data/rows.csv prepared", "mounts": ["big data:data"], "env": {"FLAG": "on"}}
    look = 'ls; cat prepared data/rows.csv; echo "$FLAG $PJRT_DEVICE $TERM [$GITHUB_TOKEN]"; eval "$BISECT_REPRODUCER"'
    with job_in(world, cache, reproducer=reproducer, runtime=runtime) as job:
        pair = job.timeline.pairs[-1]
        assert job.runner.shell(pair, f"{look}; touch used; exit 5", on_ready=lambda: print("ready")) == 5
        assert job.journal.attempts(job.key) == []
    assert capfd.readouterr().out == "ready\ndata\nprepared\nrepro.py\n1,2\n1,2\non CPU vt220 []\nthe second commit\n"
    assert not [*world.folder.rglob("used")]


def test_failed_steps_still_give_a_shell_and_a_failed_build_does_not(world, cache):
    world.xla.commit(files={"build.sh": "echo no compiler; exit 1"})
    failing = {"repos": {"xla": {"check": "exit 3"}}, "reproducer": {"setup": "touch half; exit 4"}}
    with job_in(world, cache, **failing) as job:
        builds, broken = job.timeline.pairs
        assert job.runner.shell(builds, "test -e half") == 0
        warm_up, setup = job.progress.said[-2:]
        assert "warm-up exited with 3" in warm_up
        assert "setup exited with 4" in setup
        assert str(next(world.out.glob("logs/*-setup-*"))) in setup
        assert job.runner.attempt(builds).stage == "warm-up"
        with pytest.raises(UsageError, match="cannot be built") as refusal:
            job.runner.shell(broken, "true")
    assert "no compiler" in (world.out / str(refusal.value).partition("See ")[2]).read_text()


def test_a_setup_that_imports_another_copy_still_gives_a_shell(world, cache):
    world.xla.commit()
    with job_in(world, cache, reproducer={"setup": "touch plugin.py; python -c 'import plugin'"}) as job:
        assert job.runner.shell(job.timeline.pairs[0], "test -e plugin.py") == 0
        assert "not the pair under test" in job.progress.said[-1]
