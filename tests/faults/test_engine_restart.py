"""A Docker engine of the test's own, which goes away in the middle of a command."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest

from ..support.processes import eventually, is_running, running_with
from ..support.world import culprits

pytestmark = pytest.mark.docker


class Daemon:
    def __init__(self, folder):
        self.folder, self.host = folder, f"unix://{folder}/docker.sock"

    def start(self):
        eventually(self._has_started)  # after a kill, it may first have to give up on its old containerd

    def _has_started(self):
        (self.folder / "pid").unlink(missing_ok=True)
        places = [f"--host={self.host}", *(f"--{name}={self.folder / name}" for name in ("data-root", "exec-root"))]
        no_network = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        with (self.folder / "log").open("ab") as log:
            command = ["dockerd", *places, f"--pidfile={self.folder}/pid", *no_network]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        ask = ["docker", "-H", self.host, "info"]
        eventually(lambda: self._process.poll() is not None or not subprocess.run(ask, capture_output=True).returncode)
        return self._process.poll() is None

    def stop(self, how=signal.SIGTERM):
        self._process.send_signal(how)
        self._process.wait()


@pytest.fixture(scope="module")
def daemon():
    if os.getuid() or not shutil.which("dockerd"):
        pytest.skip("needs root and dockerd")
    folder = Path(tempfile.mkdtemp())  # a socket's path has to be short
    daemon, image = Daemon(folder), os.environ.get("BISECT_XLA_TEST_BARE_IMAGE") or os.environ["BISECT_XLA_TEST_IMAGE"]
    daemon.start()
    try:
        subprocess.run(["sh", "-c", 'docker save "$0" | docker -H "$1" load', image, daemon.host], check=True)
        daemon.image = image
        yield daemon
    finally:
        daemon.stop()
        for shim in running_with(f"{folder}/"):  # an engine that is killed leaves them
            os.kill(shim, signal.SIGKILL)
        mounts = subprocess.check_output(["findmnt", "-rno", "TARGET"], text=True).split()
        for mount in sorted((mount for mount in mounts if mount.startswith(f"{folder}/")), reverse=True):
            subprocess.run(["umount", "--lazy", mount], check=True)
        shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("stage", "how"), [("build", signal.SIGTERM), ("build", signal.SIGKILL), ("run", signal.SIGTERM)], ids=str
)
def test_a_restart_costs_only_the_command_that_it_cut(job, daemon, monkeypatch, stage, how):
    monkeypatch.setenv("DOCKER_HOST", daemon.host)
    job.settings = {"runtime": {"engine": "docker", "image": daemon.image, "retries": 1}}
    with job.start() as driver:
        command = eventually(lambda: catch(job, "touch" if stage == "build" else "repro.py"))
        daemon.stop(how)
        daemon.start()
        printed, said = driver.communicate()
    assert (driver.returncode, "before trying again" in said) == (0, True), said
    assert culprits(json.loads(printed)) == [job.culprit]
    assert not is_running(command)
    job.recovers(said)
    with contextlib.closing(docker.from_env()) as client:
        assert client.containers.list(all=True) == []


def catch(job, word):
    """Freezes the command that has this word, so that it cannot end before the engine does."""
    for pid in set(running_with(job.marker)) & set(running_with(word)):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGSTOP)
            if eventually(lambda pid=pid: not is_running(pid) or ") T " in Path(f"/proc/{pid}/stat").read_text()):
                return is_running(pid) and pid
    return None
