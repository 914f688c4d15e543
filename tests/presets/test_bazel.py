"""Whole jobs with real Bazel, as a user who is not root, in an image that has the traps of upstream's."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from ..support.upstream_world import JANUARY_2024, UpstreamWorld
from ..support.world import culprits, outcomes

IMAGE = os.environ.get("BISECT_XLA_TEST_UPSTREAM_IMAGE")
NOBODY = 65534

pytestmark = [pytest.mark.docker, pytest.mark.bazel]


@pytest.fixture(scope="module")
def tool():
    """Root's own Python may be out of another user's reach, so then the tool is installed for the system's."""
    if os.getuid():
        yield [sys.executable, "-m", "bisect_xla"]
        return
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", f"{folder}/bin/python"]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", Path(__file__).parents[2]], check=True)
        yield [f"{folder}/bin/bisect-xla"]


@pytest.fixture
def world(index):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        yield UpstreamWorld(Path(folder), index, JANUARY_2024, era="2024")


def as_a_user(tool, world, *arguments):
    env = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "DOCKER_"))}
    env |= {"HOME": str(world.folder), "PATH": "/usr/bin:/bin", "PYTHONPYCACHEPREFIX": str(world.folder / "bytecode")}
    user = {}
    if not os.getuid():
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", world.folder], check=True)
        socket = env.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": [os.stat(socket).st_gid]}
    return subprocess.run([*tool, *arguments], cwd=world.folder, env=env, capture_output=True, text=True, **user)


def offer_numpy_1(index):
    wheels = subprocess.check_output(["docker", "run", "--rm", IMAGE, "tar", "-C", "/wheels", "-c", "."])
    subprocess.run(["tar", "-C", index.folder / "numpy", "-x"], input=wheels, check=True)


def test_a_change_to_an_undeclared_input_of_the_generator_is_found(tool, world, index):
    offer_numpy_1(index)
    world.harmless("pytorch", "native")
    culprit = world.change("pytorch", {"torchgen/__init__.py": "def buffer():\n    return 'nullptr'\n"}, "The culprit")
    world.harmless("xla", "native")
    config = world.config(runtime={"engine": "docker", "image": IMAGE, "network": "none"}, search={"explain": False})
    done = as_a_user(tool, world, "run", config, "--out", world.out, "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (culprits(report), outcomes(report)) == ([culprit], {"pass", "target"})
    assert all(mended in done.stderr for mended in ("run a copy of it", "builds get NumPy 1", "builds use gcc-11"))
    first, *later = (log.read_text() for log in sorted(world.out.glob("logs/*-build-xla-*")))
    assert "disk cache hit" not in first
    assert later and all("disk cache hit" in log for log in later)


@pytest.fixture
def worse_image():
    name = f"bisect-xla-worse-{uuid.uuid4().hex}"
    steps = f"FROM {IMAGE}\nRUN chmod 700 /usr/local/bin/bazel && rm /usr/bin/g++-11\n"
    subprocess.run(["docker", "build", "--quiet", "--tag", name, "-"], input=steps, text=True, check=True)
    yield name
    subprocess.run(["docker", "rmi", "--force", name], capture_output=True)


def test_each_trap_that_cannot_be_mended_is_named_before_anything_compiles(tool, world, index, worse_image):
    (index.folder / "numpy/numpy-1.0-py3-none-any.whl").unlink()
    world.harmless("xla", "native")
    config = world.config(runtime={"engine": "docker", "image": worse_image})
    done = as_a_user(tool, world, "run", config, "--out", world.out)
    said = " ".join(done.stderr.split())
    assert (done.returncode, list(world.out.glob("logs/*-build-[px]*"))) == (2, [])
    assert all(remedy in said for remedy in ("Make NumPy 1 available", "Install gcc-11", "chmod a+rx /usr/local/bin"))

    done = as_a_user(tool, world, "doctor", config, "--json")
    problems = [check for check in json.loads(done.stdout)["checks"] if check["state"] == "problem"]
    assert (done.returncode, [check["name"] for check in problems]) == (5, ["numpy", "compiler", "bazel"])
    assert all(check["found"] in said for check in problems)
