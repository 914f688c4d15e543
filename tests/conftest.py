import contextlib
import gc
import os
import shutil
import socket
import venv

import pytest

from bisect_xla.capture.library import handler_library
from bisect_xla.config import Runtime
from bisect_xla.engines import open_engine, settle_engine
from bisect_xla.model.progress import Progress
from bisect_xla.storage import Cache, Scratch

from .support import in_memory
from .support.causes import Causes
from .support.github import TOKEN, serve_github
from .support.index import serve
from .support.world import World


def pytest_collection_finish():
    gc.freeze()  # The modules and the collected tests are never garbage, and scanning them slows every job down.


def pytest_runtest_setup(item):
    if item.get_closest_marker("real") and not os.environ.get("BISECT_XLA_TEST_REAL"):
        pytest.skip("installs real torch_xla releases, which take tens of GB: run `make test-real`")
    if item.get_closest_marker("install") and not os.environ.get("BISECT_XLA_TEST_INSTALL"):
        pytest.skip("installs the tool and its dependencies several times: set BISECT_XLA_TEST_INSTALL=1")
    if item.get_closest_marker("docker") and not os.environ.get("BISECT_XLA_TEST_IMAGE"):
        stop = pytest.fail if os.environ.get("BISECT_XLA_REQUIRE_DOCKER") else pytest.skip
        stop("needs a Docker engine, and BISECT_XLA_TEST_IMAGE naming an image with Python, c++ and git")
    if item.get_closest_marker("bazel") and not os.environ.get("BISECT_XLA_TEST_UPSTREAM_IMAGE"):
        pytest.skip("needs the image with Bazel that .ci/docker-engine makes where there is micromamba")


@pytest.fixture(autouse=True, scope="session")
def _own_python(tmp_path_factory):
    """A job takes the PATH's Python. This one fits the tests' wheels, and has no packages to slow its start down."""
    venv.create(folder := tmp_path_factory.mktemp("python"), symlinks=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def _compiled_handler(tmp_path_factory):
    """The cache's folder with the preloaded library, which would otherwise be compiled for every test."""
    with contextlib.closing(Cache(tmp_path_factory.mktemp("cache"))) as cache:
        return handler_library(cache).parents[1]


@pytest.fixture(autouse=True)
def _own_cache(request, tmp_path_factory, monkeypatch, _compiled_handler):
    if not request.node.get_closest_marker("real"):
        monkeypatch.setenv("BISECT_XLA_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
        shutil.copytree(_compiled_handler, cache / _compiled_handler.relative_to(_compiled_handler.parents[1]))


@pytest.fixture(autouse=True)
def _in_memory(request, monkeypatch):
    """A test that takes `runtime` is about the engines, so it stays real in a module that is marked `in_memory`."""
    marks = {mark.name for mark in request.node.iter_markers()}
    if "in_memory" in marks and not marks & {"docker", "processes"} and "runtime" not in request.fixturenames:
        in_memory.install(monkeypatch)


@pytest.fixture(autouse=True)
def _no_real_github(monkeypatch):
    """Not even when the tests run in GitHub Actions."""
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def github(_no_real_github, monkeypatch):
    with serve_github() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        yield server


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.docker)])
def runtime(request):
    """The `runtime` section for each engine. The image has no compiler and no gdb, where there is such a one."""
    if request.param == "local":
        return {"engine": "local"}
    image = os.environ.get("BISECT_XLA_TEST_BARE_IMAGE") or os.environ["BISECT_XLA_TEST_IMAGE"]
    return {"engine": "docker", "image": image}


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def engine(runtime, cache):
    settings = Runtime(**runtime)
    choice = settle_engine(settings, "", Progress())
    with (
        contextlib.closing(Scratch(cache)) as scratch,
        contextlib.closing(open_engine(choice, settings, scratch)) as opened,
    ):
        yield opened


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture
def causes(tmp_path):
    return Causes(tmp_path)


@pytest.fixture
def chip(tmp_path, monkeypatch):
    """The device node of a made-up TPU."""
    root = tmp_path / "host"
    for slot, (vendor, device) in enumerate([("0x1ae0", "0x006f"), ("0x1ae0", "0x0042"), ("0x8086", "0x006f")]):
        (root / f"sys/bus/pci/devices/{slot}").mkdir(parents=True)
        (root / f"sys/bus/pci/devices/{slot}/vendor").write_text(f"{vendor}\n")
        (root / f"sys/bus/pci/devices/{slot}/device").write_text(f"{device}\n")
    (root / "tmp").mkdir()
    (root / "dev/vfio").mkdir(parents=True)
    for node in ("0", "vfio"):
        (root / "dev/vfio" / node).touch()
    monkeypatch.setenv("BISECT_XLA_SYSROOT", str(root))
    return root / "dev/vfio/0"


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty package index, and the only one that pip is configured with."""
    with serve(tmp_path / "index") as served:
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", served.url)
        yield served


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]
