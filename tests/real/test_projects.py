"""Histories that are made from the published source releases of real packages, one commit for each release."""

import io
import json
import shutil
import tarfile

import httpx
import pytest

from bisect_xla.packages import Index

from ..support.world import Repository, cli

pytestmark = pytest.mark.real


def history(folder, name, versions):
    """Returns the commit of each release. Its tag is its version."""
    index, commits = Index(), {}
    files = index._files(f"{index.urls[0].rstrip('/')}/{name}/")
    repository = Repository(folder / name, name, iter(range(1000)))
    for version in versions.split():
        [url] = [file["url"] for file in files if f"{name}-{version}.tar.gz" in file["url"].lower()]
        repository.git("rm", "-rq", ".")
        with tarfile.open(fileobj=io.BytesIO(httpx.get(url, follow_redirects=True, timeout=120).content)) as archive:
            archive.extractall(folder / "unpacked", filter="data")
        [top] = (folder / "unpacked").iterdir()
        generated = shutil.ignore_patterns("PKG-INFO", "*.egg-info")  # A repository has neither.
        shutil.copytree(top, repository.path, ignore=generated, dirs_exist_ok=True)
        shutil.rmtree(top)
        repository.git("add", "--all", "--force")
        commits[version] = repository.commit(f"Release {version}")
        repository.git("tag", version)
    return commits


def culprit(folder, line):
    """Runs the one-line form, with no other setting."""
    done = cli("run", "--json", *line.split(), cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["culprits"][0]["commit"]


@pytest.fixture(autouse=True)
def _no_docker(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")  # The default image would have to be pulled.


def test_werkzeug_removed_url_quote(tmp_path):
    commits = history(tmp_path, "werkzeug", "2.1.2 2.2.0 2.2.3 2.3.0 2.3.4 2.3.7 2.3.8 3.0.0 3.0.1 3.0.3 3.1.0 3.1.3")
    (tmp_path / "repro.py").write_text("from werkzeug.urls import url_quote\n")
    assert culprit(tmp_path, "--repo werkzeug --good 2.1.2 --bad 3.1.3 -- python repro.py") == commits["3.0.0"]


def test_a_test_of_werkzeugs_own_brings_its_files_and_packages(tmp_path):
    commits = history(tmp_path, "werkzeug", "2.3.7 2.3.8 3.0.0 3.0.1 3.0.2 3.0.3 3.0.4")
    line = "--repo werkzeug --good 3.0.4 --bad 2.3.7 -- pytest tests/test_urls.py::test_itms_services"
    assert culprit(tmp_path, line) == commits["3.0.3"]


def test_ujson_learned_to_read_large_integers(tmp_path):
    """Its code is C and C++, and its version comes from setuptools_scm."""
    commits = history(tmp_path, "ujson", "5.2.0 5.3.0 5.4.0 5.5.0 5.6.0 5.7.0 5.8.0 5.9.0 5.10.0")
    (tmp_path / "repro.py").write_text("import ujson\nassert ujson.__version__[:2] == '5.'\nujson.loads('1' * 30)\n")
    assert culprit(tmp_path, "--repo ujson --good 5.10.0 --bad 5.2.0 -- python repro.py") == commits["5.4.0"]
