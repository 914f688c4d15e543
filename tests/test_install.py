"""Each way of installing it, outside the checkout, runs the demo. These download the dependencies."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]
NOBODY = 65534


def call(*command, **options):
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(command, capture_output=True, text=True, **{"env": env, **options})
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def finds_the_planted_commit(demo):
    [culprit] = json.loads(demo.stdout)["culprits"]
    assert f"planted in tinyxla {culprit['commit'][:10]}" in demo.stderr
    assert json.loads(demo.stdout)["failure"]["frames"][0] == "tinyxla::Buffer::Sum"
    return json.loads(demo.stdout)


def interpreter(series):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in filter(None, [*pyenv.glob(f"versions/{series}.*/bin/python"), shutil.which(f"python{series}")]):
        if not subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode:
            return python
    pytest.skip(f"needs Python {series}")


def install(python, what, folder):
    call(python, "-m", "venv", folder / "venv")
    call(folder / "venv/bin/pip", "install", what, cwd=folder)
    return folder / "venv/bin/bisect-xla"


@pytest.fixture
def folder():
    """Unlike pytest's own, another user may enter it."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def wheel(folder):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_a_wheel_on_the_oldest_python(wheel, folder):
    tool = install(interpreter("3.10"), wheel, folder)
    finds_the_planted_commit(call(tool, "demo", "--json", cwd=folder))


def test_a_git_url_on_a_new_python(folder):
    tool = install(interpreter("3.13"), f"git+{ROOT.as_uri()}", folder)
    finds_the_planted_commit(call(tool, "demo", "--json", cwd=folder))


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run as a user who is not root")
def test_a_user_who_is_not_root(wheel, folder):
    call("/usr/bin/python3", "-m", "venv", "--without-pip", folder / "venv")  # root's own may be out of reach
    call(sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", wheel)
    home = folder / "Zoë's home"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    as_nobody = {
        "user": NOBODY,
        "group": NOBODY,
        "extra_groups": [],
        "env": {"HOME": str(home), "PATH": "/usr/bin:/bin"},
    }
    finds_the_planted_commit(call(folder / "venv/bin/bisect-xla", "demo", "--json", cwd=home, **as_nobody))
    assert (home / ".cache/bisect-xla").is_dir()


@pytest.mark.docker
def test_the_image_drives_the_hosts_engine(folder):
    """By the commands of the docs. The base is the tests' own image, with this machine's certificates for pip."""
    image, base = os.environ["BISECT_XLA_TEST_IMAGE"], f"bisect-xla-base-{uuid.uuid4().hex}"
    tool = base.replace("base", "tool")
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", folder)
    settings = "".join(f"ENV {name}={os.environ[name]}\n" for name in ["PIP_INDEX_URL"] if name in os.environ)
    (folder / "Dockerfile").write_text(f"FROM {image}\nCOPY *.crt /ca.crt\nENV PIP_CERT=/ca.crt\n{settings}")
    script = re.search(r"```sh\n(docker build .*?)```", (ROOT / "docs/guide/install.md").read_text(), re.S)[1]
    build, run = (
        script.replace("-t bisect-xla", f"-t {tool}").replace("  bisect-xla demo", f"{tool} demo").split("\n", 1)
    )
    run = run.replace("python:3.11", image).rstrip() + " --json"
    if socket := os.environ.get("DOCKER_HOST", "").removeprefix("unix://"):
        run = re.sub(r"(-v |%g )/var/run/docker.sock", rf"\1{socket}", run)
    if not os.getuid():
        run = run.replace("$(id -u)", str(NOBODY))
        os.chown(folder, NOBODY, NOBODY)
    try:
        call("docker", "build", "-t", base, folder)
        call("sh", "-c", f"{build} --network host --build-arg BASE={base}", cwd=ROOT)
        report = finds_the_planted_commit(call("sh", "-c", f'cd "{folder}" && {run}'))
    finally:
        subprocess.run(["docker", "rmi", "--force", tool, base], capture_output=True)
    assert report["environment"]["engine"] == "docker"
    assert {path.lstat().st_uid for path in (folder / "bisect-xla-demo").rglob("*")} == {os.getuid() or NOBODY}
