"""What is too large is refused, and what is hostile goes nowhere."""

import gzip
import io
import subprocess
import tarfile
import zipfile
from importlib import import_module

import pytest

from bisect_xla import api
from bisect_xla.crashes import decoding
from bisect_xla.model.errors import UsageError
from bisect_xla.packages import unpack_wheel
from bisect_xla.storage import Unsafe, archives, unpack_tar

from .support.wheel_world import CRASH, WheelWorld, wheel_bytes
from .support.world import cli, culprits, outcomes

NESTED = "\n".join(["x-0: &a0 [x]", *(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12))])
LONG = f"x-0: &a {'x' * 100_000}\nx-1: [{', '.join(['*a'] * 100)}]"


@pytest.mark.parametrize(
    ("text", "cause"),
    [(NESTED, "aliases expand"), (LONG, "aliases expand"), ("#" * (1 << 20) + "\n", "1 MiB"), ("[" * 5000, "too deep")],
    ids=["nested", "long", "large", "deep"],
)
def test_configs(tmp_path, text, cause):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        api.load_config(tmp_path / "job.yaml")


def test_a_huge_log_is_refused_before_it_is_read(tmp_path):
    with (tmp_path / "log").open("wb") as log:
        log.truncate(10**12)
    done = cli("classify", tmp_path / "log", timeout=120)
    assert (done.returncode, "larger than 2.0 GB" in done.stderr) == (2, True)


@pytest.mark.parametrize("packed", [False, True], ids=["endless", "gzipped"])
def test_a_stream_is_refused_at_the_limit(monkeypatch, packed):
    monkeypatch.setattr(decoding, "MOST_BYTES", 10**6)
    with pytest.raises(UsageError, match="larger than 1 MB"):
        api.classify(io.BytesIO(gzip.compress(bytes(2 * 10**6))) if packed else "/dev/zero")


def test_a_range_that_is_too_long(world, monkeypatch):
    culprit = world.plant()
    monkeypatch.setattr(import_module("bisect_xla.history.timeline"), "MOST_COMMITS", 3)
    assert culprits(world.run()) == [culprit]
    world.pad(1)
    with pytest.raises(UsageError, match=r"yaml:1: good: there are 4 commits between these ends, and a job may have 3"):
        world.run(fresh=True)


def bomb(wheel):
    """It claims 3 GB, which is all that `zipfile` would go by."""
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("filler", "")
        archive.getinfo("filler").file_size = 3 * 10**9


@pytest.mark.parametrize("harm", ["expands", "escapes"])
def test_a_hostile_nightly_is_stepped_over(tmp_path, harm):
    world = WheelWorld(tmp_path)
    world.night()
    world.python()
    world.night()
    culprit = world.python(run=CRASH)
    world.python()
    world.night()
    [wheel] = world.wheels.glob("torch_xla*0102*")
    if harm == "expands":
        bomb(wheel)
    else:
        with zipfile.ZipFile(wheel, "a") as archive:
            archive.writestr("../" * 20 + f"{tmp_path}/escaped", "")
    cli("try", world.config(), "2025-01-02", "--out", world.out)
    [log] = world.out.glob("logs/*install*")
    assert ("would unpack to 3.0 GB" if harm == "expands" else "outside its folder") in log.read_text()
    assert (culprits(world.run()), (tmp_path / "escaped").exists()) == ([culprit], False)


@pytest.mark.parametrize("name", ["link/escaped", "link.py", "x.data/purelib/link/escaped", "x.data/scripts/escaped"])
def test_a_wheel_is_not_written_through_a_link_that_its_build_left(tmp_path, name):
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    tree.mkdir()
    outside.mkdir()
    for link, target in {"link": outside, "bin": outside, "link.py": outside / "escaped"}.items():
        (tree / link).symlink_to(target)
    (tmp_path / "a.whl").write_bytes(wheel_bytes({name: "x"}))
    with pytest.raises(Unsafe, match="outside its folder"):
        unpack_wheel(tmp_path / "a.whl", tree)
    assert list(outside.iterdir()) == []


def test_a_wheels_data_goes_where_pip_would_put_it(tmp_path):
    files = {"a.data/platlib/p/c.so": "", "a.data/scripts/tool": "", "a.data/headers/h.h": "", "p/x.data/y": ""}
    (tmp_path / "a.whl").write_bytes(wheel_bytes(files))
    unpack_wheel(tmp_path / "a.whl", tmp_path / "tree")
    unpacked = {str(path.relative_to(tmp_path / "tree")) for path in tmp_path.glob("tree/**/*") if path.is_file()}
    assert unpacked == {"p/c.so", "bin/tool", "p/x.data/y"}


@pytest.mark.parametrize(("limit", "most"), [("MOST_BYTES", 250), ("MOST_FILES", 2)])
def test_hard_links_count_towards_a_tars_limits(tmp_path, monkeypatch, limit, most):
    monkeypatch.setattr(archives, limit, most)
    data, file = io.BytesIO(), tarfile.TarInfo("0")
    file.size = 100
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(file, io.BytesIO(bytes(100)))
        for name in "123":
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.LNKTYPE, "0"
            archive.addfile(link)
    with tarfile.open(fileobj=io.BytesIO(data.getvalue())) as archive, pytest.raises(Unsafe):
        unpack_tar(archive, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1"]


def test_an_overlay_ignores_a_path_that_leaves_the_tree(tmp_path):
    """No git command makes such a commit, but a server can hold one."""
    world = WheelWorld(tmp_path)
    world.night()

    def tree(*rows):
        listing = "".join(f"{row}\n" for row in rows)
        return subprocess.check_output(["git", "mktree"], cwd=world.xla.path, input=listing, text=True).strip()

    world.python(run=CRASH)
    inner = tree(f"100644 blob {world.xla.git('rev-parse', 'HEAD:build.sh')}\tescaped.py")
    for _ in range(6):  # up to the cache's own folder
        inner = tree(f"040000 tree {inner}\t..")
    package = tree(*world.xla.git("ls-tree", "HEAD:torch_xla").splitlines(), f"040000 tree {inner}\t..")
    others = [row for row in world.xla.git("ls-tree", "HEAD").splitlines() if not row.endswith("torch_xla")]
    hostile = world.xla.git("commit-tree", "-p", "HEAD", "-m", "x", tree(*others, f"040000 tree {package}\ttorch_xla"))
    world.xla.git("update-ref", "refs/heads/main", hostile)
    tried = cli("try", world.config(search={"compile": False}), "bad", "--out", world.out)
    assert "invalid path" in tried.stdout  # from the checkout, which comes after the overlay
    assert [path for folder in tmp_path.parent.glob("cache*") for path in folder.rglob("escaped.py")] == []


def test_a_link_in_a_repository_brings_no_file_of_this_machine(world):
    world.write("private", "")
    (world.xla.path / "test").mkdir()
    (world.xla.path / "test/outside").symlink_to(world.folder / "private")
    (world.xla.path / "test/inside").symlink_to("../build.sh")
    world.plant()
    command = "test -e test/inside && test ! -e test/outside || exit 125; python repro.py"
    assert outcomes(world.run(reproducer={"command": command, "source": {"paths": "test"}})) == {"pass", "target"}


@pytest.mark.parametrize("key", ["good", "good.xla", "repos.xla.url", "repos.xla.branch", "source", "patches", "pair"])
def test_no_ref_or_url_becomes_an_option_of_gits(world, key):
    world.plant()
    option = f"--output={world.folder}/harm"
    changes = {
        "good": {"good": option},
        "good.xla": {"good": {"xla": option}},
        "repos.xla.url": {"repos": {"xla": {"url": "-u@host:x"}}},
        "repos.xla.branch": {"repos": {"xla": {"branch": option}}},
        "source": {"reproducer": {"source": {"ref": option, "paths": "x"}}},
        "patches": {"patches": [{"repo": "xla", "commit": option}]},
        "pair": {},
    }[key]
    done = cli("try", world.config(**changes), "--out", world.out, "--", f"xla:{option}" if key == "pair" else "bad")
    assert (done.returncode, (world.folder / "harm").exists()) == (2, False)
    assert ("names no commit" if key == "pair" else "looks like an option") in done.stderr
