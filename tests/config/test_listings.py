"""Files that list an environment, as people have them."""

import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from bisect_xla import api
from bisect_xla.config.listings import read_listing
from bisect_xla.model.errors import UsageError

from ..support.packages import Packages, guilty
from ..support.projects import Projects

pytestmark = pytest.mark.in_memory
FREEZE = "# caf\xe9\nA==1.0\nb_c==2.0\n"


def lines(folder, contents):
    (folder / "r.txt").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return [each.text for each in read_listing("r.txt", folder).wanted]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_any_encoding(tmp_path, encoding, newline):
    assert lines(tmp_path, FREEZE.replace("\n", newline).encode(encoding)) == ["a==1.0", "b-c==2.0"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("a==1 \\\n  --hash=sha256:00 \\\n  --hash=sha256:11\n  # via b", "a==1"),
        ("A[x,y] >= 1 ; python_version > '3'  # why", 'a[x,y]>=1 ; python_version > "3"'),
        ("\x1b[1ma\x1b[0m==1", "a==1"),
        ("torch==2.7.0+cpu", "torch==2.7.0+cpu"),
        ("-e git+https://host/a.git@abc#egg=a", "a @ git+https://host/a.git@abc"),
        ("-e git+https://host/a.git@abc#egg=a&subdirectory=b", "a @ git+https://host/a.git@abc#subdirectory=b"),
        ("-e ./project[x]", "file://{}/project[x]"),
        ("a @ https://host/a.zip", "a @ https://host/a.zip"),
        ("--pre\n--no-binary :all:\na", "a"),
        ("Package Version\n------- -------\na       1.0     /some/where\n", "a==1.0"),
    ],
)
def test_each_kind_of_line(tmp_path, text, wanted):
    assert lines(tmp_path, text) == [wanted.format(tmp_path)]


def test_other_files_and_indexes(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base.txt").write_text("b\n-c limits.txt\n-f wheels")
    (tmp_path / "more/limits.txt").write_text("c<2")
    assert lines(tmp_path, "a\n-r more/base.txt\n-i https://pypi.org/simple\n--extra-index-url https://own/") == [
        "a",
        "b",
    ]
    listing = read_listing("r.txt", tmp_path)
    assert (listing.constraints, listing.indexes) == (("c<2",), ("https://own/",))
    assert listing.links == (f"{tmp_path}/more/wheels",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a==1\nnumpy=1.2", r"r.txt:2: `numpy=1.2` is not a requirement"),
        ("# nothing", "lists no package"),
        ("-r absent.txt", "cannot read .*absent.txt"),
        ("-r r.txt", "include each other"),
        ('lock-version = "1.0"\n[[packages]', "not valid TOML"),
        ('lock-version = "1.0"\n', "not a valid pylock.toml"),
        ('[[package]]\nname = "from-poetry"', "uv cannot read r.txt"),
    ],
)
def test_what_cannot_be_used_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        lines(tmp_path, text)


@pytest.fixture
def job(tmp_path, index):
    job = Packages(tmp_path, index)
    job.publish("a")
    job.publish("b", "1.0", "2.0", "3.0")
    job.fails_if("b >= 3")
    job.ends("a1 b1", "a2 b3")
    return job


def ends(job, **changes):
    pairs = api.plan(job.config(**changes), job.out).timeline.pairs
    return pairs[0].versions, pairs[-1].versions


def test_locks_that_uv_has_written(job):
    dependencies = '["a", "b==1.0", "absent-here; sys_platform == \'win32\'"]'
    job.index.add("absent_here", "1.0")
    job.write("old/pyproject.toml", f'[project]\nname = "app"\nversion = "1"\ndependencies = {dependencies}\n')
    env = {**os.environ, "UV_DEFAULT_INDEX": job.index.url, "UV_PYTHON": sys.executable, "UV_NO_CACHE": "1"}
    subprocess.run([find_uv_bin(), "export", "-q", "-o", "pylock.toml"], cwd=job.folder / "old", env=env, check=True)
    (job.folder / "old/uv.lock").rename(job.folder / "uv.lock")
    for lock in ("uv.lock", "old/pylock.toml"):
        assert ends(job, good={"packages": lock})[0] == {"a": "2.0", "b": "1.0"}
    assert guilty(job.run(good="uv.lock")) == [("b", "2.0", "3.0")]


def test_what_a_file_leaves_open_is_the_same_at_both_ends(job):
    job.write("good.txt", "a\nb==1.0")
    job.write("bad.txt", "a<2\nb")
    assert ends(job) == ({"a": "1.0", "b": "1.0"}, {"a": "1.0", "b": "3.0"})


def test_a_local_version_is_kept_where_an_index_has_it(job):
    job.publish("b", "1.0+cpu", "2.0+cpu", "3.0+cpu")
    job.write("good.txt", "a==1.0+gone\nb==1.0+cpu")
    job.write("bad.txt", "a==1.0+gone\nb==3.0+cpu")
    report = job.run()
    assert (guilty(report), report["workaround"]["bounds"]) == ([("b", "2.0+cpu", "3.0+cpu")], ["b<3.0"])
    assert "No index has a 1.0+gone, so 1.0 stands in" in report["caveats"][0]


@pytest.mark.parametrize("line", ["private==1.0", "a==7.0", "conda @ file:///croot/conda_1/work", "-e /gone/project"])
def test_a_line_that_cannot_be_installed_is_named_and_left_out_only_if_both_ends_have_it(job, line):
    job.write("bad.txt", f"b==3.0\n{line}")
    with pytest.raises(UsageError, match=r"in bad\.txt:2, cannot be installed"):
        job.run()
    job.write("good.txt", f"b==1.0\n{line}")
    report = job.run()
    assert guilty(report) == [("b", "2.0", "3.0")] and "Both ends leave out" in report["caveats"][0]


def test_an_edit_to_a_local_project_is_noticed(job):
    project = Projects(job.folder, "mine", as_wheels=True)["mine"]
    backend = (project.path / "backend.py").read_text()
    whole = """\
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return"""
    backend = backend.replace("    return", whole).replace('f"Name:', '"Metadata-Version: 2.1", f"Name:')
    project.declare(more='version = "1.0"')
    project.commit(files={"backend.py": backend, "mine/__init__.py": "version = 2"})
    job.write("good.txt", "b==1.0\n-e ./mine")
    job.write("bad.txt", "b==3.0\n-e ./mine")
    job.fails_if("b >= mine")
    assert guilty(job.run()) == [("b", "1.0", "2.0")]
    job.write("mine/mine/__init__.py", "version = 3")
    assert guilty(job.run()) == [("b", "2.0", "3.0")]


def test_a_password_in_a_file_is_stored_nowhere(job):
    host = job.index.url.replace("://", "://user:hunter2hunter2@")
    job.write("good.txt", f"--extra-index-url {host}\nb==1.0\na @ {host}/a/a-1.0-py3-none-any.whl")
    assert guilty(job.run()) == [("b", "2.0", "3.0")]
    assert not [file for file in job.out.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"good": "2025-01-15"}, "packages: say which packages to take as of 2025-01-15"),
        ({"good": "main"}, "good: among packages, an end is a date"),
        ({"good": None}, "good: name the end that passes"),
        ({"good": "bad.txt"}, "both ends have the same 2 packages"),
        ({"good": "2024-01-01", "packages": ["b"]}, "good: `b`, in packages, cannot be installed"),
        ({"reproducer": {"requirements": ["a<2"]}}, "the ends choose the version of a"),
    ],
)
def test_mistakes_in_the_config(job, changes, message):
    with pytest.raises(UsageError, match=message):
        job.run(**changes)
