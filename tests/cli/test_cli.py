import gzip
import json
import os
import pty
import re
import subprocess

import pytest

from ..support.world import EXCEPTION, cli, culprits


@pytest.mark.parametrize("engine", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_the_demo_names_the_planted_commit(tmp_path, engine):
    options = ["--image", os.environ["BISECT_XLA_TEST_IMAGE"]] if engine == "docker" else []
    done = cli("demo", tmp_path / "demo", "--json", *options)
    report = json.loads(done.stdout)
    planted = ["git", "log", "-1", "--format=%H", "--grep=Release a node's buffer"]
    assert done.returncode == 0
    assert culprits(report) == [subprocess.check_output(planted, cwd=tmp_path / "demo/tinyxla", text=True).strip()]
    assert report["failure"]["frames"][:2] == ["tinyxla::Buffer::Sum", "tinyxla::Materialize"]
    assert report["environment"]["engine"] == engine
    assert report == json.loads((tmp_path / "demo/bisect-runs/config/report.json").read_text())


def test_the_demo_overwrites_nothing_of_the_users(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert cli("demo", tmp_path).returncode == 2
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_plain_output_without_a_terminal(world):
    culprit = world.plant()
    done = cli("run", world.config())
    assert done.returncode == 0
    assert f"xla {culprit[:10]} The culprit" in done.stdout and "failed 0 of" in done.stdout
    assert "Building xla" in done.stderr and "commits left" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    assert (world.folder / "bisect-runs/job/report.md").exists()


def test_a_subject_that_the_locale_cannot_show(world):
    world.xla.commit("Fix naïve ✓", run=EXCEPTION)
    done = cli("run", world.config(), env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (done.returncode, "Fix na" in done.stdout) == (0, True)
    assert "Fix naïve ✓" in (world.folder / "bisect-runs/job/report.md").read_text()


def test_a_live_view_in_a_terminal(world):
    world.plant(f"import time; print('[bold]epoch 1'); time.sleep(0.6); {EXCEPTION}")
    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(world.command(), stdout=terminal, stderr=terminal, env=env):
        os.close(terminal)
        drawn = b""
        with pytest.raises(OSError):  # how a terminal says that its last writer has gone
            while True:
                drawn += os.read(screen, 4096)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", drawn.decode())
    for expected in ("Running ", "[bold]epoch 1", "good ━━━━ bad", "3 of 3 commits left", "Found the first bad commit"):
        assert expected in text


@pytest.mark.parametrize(
    ("changes", "exit_code", "message"),
    [
        ({"serach": {}}, 2, r"job\.yaml:\d+: serach: unknown key\. Did you mean `search`\?"),
        ({"reproducer": {"command": "python typo.py"}}, 2, r"reproducer\.command: it runs typo\.py, but .* no such"),
        ({"reproducer": {"files": []}}, 2, r"it runs repro\.py, which is not among `files`"),
        ({"good": {"xla": "nope"}}, 2, r"job\.yaml:3: good\.xla: .* has no commit, tag or branch `nope`"),
        ({"repos": {"xla": {"branch": "nope"}}}, 2, r"repos\.xla\.branch: .* has no commit, tag or branch `nope`"),
        ({"repos": {"xla": {"url": "gone"}}}, 2, r"repos\.xla\.url: .*gone does not exist"),
        ({"repos": {"xla": {"url": "xla/plugin"}}}, 2, r"repos\.xla\.url: cannot fetch .* top folder"),
        ({"repos": {"xla": {"build": None}}}, 2, r"repos\.xla: it has no setup\.py.* Add a `build`"),
        ({"runtime": {"python": "python0"}}, 2, r"runtime\.python: `python0` is no Python"),
        ({"runtime": {"engine": "docker"}}, 5, r"No Docker engine answers .* set runtime\.engine to local"),
        ({"search": {"budget": "0.01s"}}, 3, "the budget of"),
        ({"reproducer": {"command": "true"}}, 4, "failed 0 of 7 runs"),
    ],
)
def test_exit_codes_and_messages(world, monkeypatch, changes, exit_code, message):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{world.folder}/nobody.sock")
    world.plant()
    done = cli("run", world.config(**changes), "--json")
    assert done.returncode == exit_code
    assert re.search(message, done.stderr) and "Traceback" not in done.stderr
    assert json.loads(done.stdout)


def test_a_repository_that_does_not_answer(world, closed_port):
    done = cli("run", world.config(repos={"xla": {"url": f"http://me:hunter2@127.0.0.1:{closed_port}/xla"}}))
    assert done.returncode == 5
    assert "Check repos.xla.url and the network" in done.stderr and "hunter2" not in done.stderr


@pytest.mark.parametrize("command", ["run", "classify"])
def test_a_missing_file(tmp_path, command):
    done = cli(command, tmp_path / "gone")
    assert (done.returncode, "No such file" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line {}, in step\nValueError: {}\n'


def test_classify_reads_standard_input_and_compares(tmp_path):
    (tmp_path / "old.log.gz").write_bytes(gzip.compress(TRACEBACK.format(3, "size 12 is too big").encode()))
    done = cli(
        "classify", "-", "--against", tmp_path / "old.log.gz", "--json", input=TRACEBACK.format(9, "size 7 is too big")
    )
    read = json.loads(done.stdout)
    assert (read["kind"], read["exception"], read["frames"], read["match"]["same"]) == (
        "exception",
        "ValueError",
        ["step"],
        True,
    )
    done = cli("classify", "-", "--against", tmp_path / "old.log.gz", input=TRACEBACK.format(3, "the mesh is empty"))
    assert (done.returncode, "a different failure" in done.stdout) == (0, True)


@pytest.mark.parametrize("code", ["139", "-11"])
def test_classify_takes_the_signal_from_the_exit_code(code):
    assert json.loads(cli("classify", "-", "--exit-code", code, "--json", input="").stdout)["signal"] == "SIGSEGV"


def test_classify_applies_a_configs_patterns(world):
    config = world.config(patterns={"infrastructure": "quota"})
    done = cli("classify", "-", "--config", config, "--json", input=TRACEBACK.format(1, "over quota"))
    assert json.loads(done.stdout)["kind"] == "infrastructure"


def test_classify_names_frames_from_local_files_when_asked(tmp_path):
    (tmp_path / "crash.cpp").write_text(
        "#include <execinfo.h>\n#include <signal.h>\n#include <unistd.h>\n"
        "static void handler(int) { void* at[16]; backtrace_symbols_fd(at, backtrace(at, 16), 2); _exit(1); }\n"
        "namespace lab { static void Hidden() { *(volatile int*)0 = 1; } }\n"
        "int main() { signal(SIGSEGV, handler); lab::Hidden(); }\n"
    )
    subprocess.run(["c++", "-fPIE", "-pie", "crash.cpp", "-o", "crash"], cwd=tmp_path, check=True)
    log = subprocess.run([tmp_path / "crash"], capture_output=True, text=True).stderr

    def frames(*options):
        return json.loads(cli("classify", "-", "--exit-code", 139, "--json", *options, input=log).stdout)["frames"]

    assert frames("--symbols")[:2] == ["lab::Hidden", "main"]
    assert "lab::Hidden" not in frames()
