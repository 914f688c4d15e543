"""Builds that are shared between commits with the same native files."""

import contextlib
import os
import random
import subprocess
import sys

import pytest

from bisect_xla.builds import BuildContext, NotBuilt, Recipe, SourceBuilds
from bisect_xla.config import load_config
from bisect_xla.crashes import read_log
from bisect_xla.engines import open_engine, settle_engine
from bisect_xla.history import Mirror
from bisect_xla.journal import Journal
from bisect_xla.model.errors import UsageError
from bisect_xla.model.pair import REPOS, Commit, Pair
from bisect_xla.model.progress import Progress
from bisect_xla.packages import find_python
from bisect_xla.storage import Scratch

from ..support.world import EXCEPTION, PACKAGES, culprits, merged

CLASSES = {repo: {"python_paths": [f"{name}/**/*.py"], "inert_paths": ["/docs/"]} for repo, name in PACKAGES.items()}
COPY = 'cp -r plugin "$BISECT_OUT"'
COMPILE = f"python -m compileall -q plugin && {COPY}"


class Shop(Progress):
    """The builds of one job, driven by hand."""

    def __init__(self, world, cache, stack, changes):
        self.world, self.notes = world, []
        config = load_config(world.config(**merged({"repos": CLASSES}, changes)))
        scratch = stack.enter_context(contextlib.closing(Scratch(cache)))
        choice = settle_engine(config.runtime, "", Progress())
        engine = stack.enter_context(contextlib.closing(open_engine(choice, config.runtime, scratch)))
        self.journal = stack.enter_context(contextlib.closing(Journal(scratch.folder("out"))))
        mirrors = {repo: Mirror(repo, config.repositories[repo].url, None, cache, self) for repo in REPOS}
        context, python = BuildContext(engine, cache, self.journal, self), find_python(engine, sys.executable)
        recipes = {each.name: Recipe(each, config, mirrors, python, context) for each in config.components}
        self.builds = SourceBuilds(config, recipes, context)

    def note(self, text):
        self.notes.append(text)

    def pair(self, xla=None, pytorch=None):
        return Pair(pytorch or self.world.pytorch.first, xla or self.world.xla.first)

    def ready(self, xla=None, pytorch=None):
        return self.builds.ready(self.pair(xla, pytorch))

    def plugin(self, xla=None, pytorch=None):
        return self.ready(xla, pytorch).trees["xla"]

    def keys(self, *commits):
        return [needs["xla"] for needs in self.builds.needs([self.pair(xla) for xla in commits])]

    def built(self, repo="xla"):
        return [build.succeeded for build in self.journal.builds() if build.kind == repo]


@pytest.fixture
def shop(world, cache):
    with contextlib.ExitStack() as stack:
        yield lambda xla=None, **changes: Shop(world, cache, stack, merged({"repos": {"xla": xla or {}}}, changes))


def snapshot(tree):
    return {
        str(path.relative_to(tree)): path.is_file() and (path.read_bytes(), path.stat().st_mode & 0o100)
        for path in tree.rglob("*")
    }


def test_a_range_of_python_commits_costs_one_build_for_each_repository(world, runtime):
    for number in range(4):
        world.pytorch.commit(files={"framework/ops.py": f"N = {number}", "docs/index": str(number)})
        if number == 2:
            culprit = world.xla.commit(run=EXCEPTION)
        world.xla.commit(files={f"plugin/new{number}.py": ""})
    report = world.run(repos=CLASSES, runtime=runtime)
    assert (report["status"], culprits(report), report["totals"]["builds"]) == ("found", [culprit], 2)
    assert {trial["variant"] for trial in report["trials"]} == {"exact", "overlay"}
    for trial in report["trials"]:
        with (world.out / trial["log"]).open("rb") as log:
            assert read_log(log).failure.module == ("plugin" if trial["outcome"] == "target" else None)


def test_a_native_change_in_pytorch_rebuilds_xla_against_the_right_tree(world, shop):
    native = world.pytorch.commit(files={"framework/abi": "2", "framework/ops.py": "N = 1"})
    python = world.pytorch.commit(files={"framework/ops.py": "N = 2"})
    other_xla = world.xla.commit(files={"plugin/kernel.c": ""})
    job = shop({"build": f'{COPY} && cp -r "$BISECT_PYTORCH/framework" "$BISECT_OUT/seen"'})
    assert not (job.plugin() / "seen/abi").exists()
    assert (job.plugin(pytorch=native) / "seen/abi").read_text() == "2"
    assert job.ready(pytorch=python).variant == "overlay"
    assert (len(job.built("pytorch")), len(job.built())) == (2, 2)
    assert (job.plugin(other_xla, python) / "seen/ops.py").read_text() == "N = 2"


def test_keys_follow_native_contents_whoever_asks(world, shop):
    python = world.xla.commit(files={"plugin/a b\t\udcff.py": "", "docs/index": ""})
    native = world.xla.commit(files={"kernel.c": ""})
    (world.xla.path / "kernel.c").unlink()
    reverted = world.xla.commit()
    (world.xla.path / "plugin/link.py").symlink_to("__init__.py")
    link = world.xla.commit()
    (world.xla.path / "docs/theme").mkdir()
    world.xla.git("update-index", "--add", "--cacheinfo", f"160000,{link},docs/theme")
    commits = [world.xla.first, python, native, reverted, link, world.xla.commit()]
    keys = shop().keys(*commits)
    assert [keys.index(key) for key in keys] == [0, 0, 2, 0, 4, 5]
    other = shop()
    assert [other.keys(commit)[0] for commit in reversed(commits)] == keys[::-1]
    assert len(set(shop({"python_paths": [], "inert_paths": []}).keys(*commits))) == len(commits)


def test_keys_take_as_many_git_processes_for_any_number_of_pairs(world, shop, monkeypatch):
    commits = [world.xla.commit(files={"kernel.c": str(number)}) for number in range(12)]
    shop().keys(*commits)  # fills the mirrors
    few, many, started, run = shop(), shop(), [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *args, **options: started.append(args) or run(*args, **options))
    few.keys(*commits[:2])
    for_few = len(started)
    many.keys(*commits)
    many.keys(*commits)
    assert len(started) == 2 * for_few > 0


def test_another_job_reuses_the_build_even_for_an_inert_difference(world, shop):
    docs = world.xla.commit(files={"docs/index": ""})
    assert shop().ready().variant == "exact"
    job = shop()
    assert set(job.builds.needs([job.pair(docs)])[0].values()) <= job.builds.at_hand()
    assert (job.ready(docs).variant, job.ready().variant, job.journal.builds()) == ("overlay", "exact", [])


def test_deletions_leave_no_bytecode_and_no_folder(world, shop):
    full = world.xla.commit(files={"plugin/old/gone.py": "A = 1", "plugin/edited.py": "B = 1", "plugin/kept.py": ""})
    world.xla.git("mv", "plugin/old/gone.py", "plugin/moved.py")
    later = world.xla.commit(files={"plugin/edited.py": "B = 2"})
    job = shop({"build": f"python -m compileall -qb plugin && env -u PYTHONPYCACHEPREFIX {COMPILE}"})
    assert list(job.plugin(full).glob("plugin/__pycache__/edited.*.pyc"))
    tree = job.plugin(later)
    assert [path.name for path in tree.rglob("edited*")] == ["edited.py"]
    assert not (tree / "plugin/old").exists()
    assert (tree / "plugin/moved.py").read_text() == "A = 1"
    assert job.built() == [True]


@pytest.mark.parametrize("can_link", [True, False])
def test_an_overlay_equals_a_true_build_and_leaves_the_cache_alone(world, shop, cache, monkeypatch, can_link):
    def refuse(*_):
        raise OSError("this file system has no hard links")

    if not can_link:
        monkeypatch.setattr(os, "link", refuse)
    chance, history = random.Random(can_link), {}
    names = [f"plugin/{folder}{name}.py" for folder in ("", "a/", "a/b/", "ü [c]/") for name in "xy"]
    world.xla.commit(files={"plugin/kernel.so": "binary"})
    for number in range(12):
        for path in (world.xla.path / name for name in chance.sample(names, 3)):
            if path.exists() and chance.random() < 0.6:
                world.xla.git("rm", "-qf", f":(literal){path}")
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(chance.choice(["", f"N = {number}\r\n"]))
                path.chmod(chance.choice([0o644, 0o755]))
        history[world.xla.commit()] = snapshot(world.xla.path / "plugin")  # which is what the build copies
    job = shop()
    built = job.plugin(list(history)[6])
    before = snapshot(cache.root / "builds")
    for commit in chance.sample(list(history), len(history)):
        assert snapshot(job.plugin(commit) / "plugin") == history[commit]
    assert (job.built(), snapshot(cache.root / "builds")) == ([True], before)
    assert (job.plugin(next(iter(history))) / "plugin/kernel.so").samefile(built / "plugin/kernel.so") == can_link


@pytest.fixture
def in_src(world):
    """Two commits of a package in src/, which differ in a Python file."""
    files = {"build.sh": 'cp -r src/pkg "$BISECT_OUT"', "setup.py": ""}
    return [world.xla.commit(files=files | {"src/pkg/a.py": f"N = {number}"}) for number in range(2)]


def test_python_root(world, shop, in_src):
    outside = world.xla.commit(files={"setup.py": "# edited"})
    job = shop({"python_paths": "*.py", "python_root": "./src/", "inert_paths": "setup.py"})
    assert [(job.plugin(commit) / "pkg/a.py").read_text() for commit in in_src] == ["N = 0", "N = 1"]
    assert (job.built(), job.notes) == ([True], [])
    assert job.keys(outside) != job.keys(in_src[1])


@pytest.mark.parametrize("root", [".", "source"])
def test_a_wrong_python_root_is_named_and_costs_only_builds(shop, in_src, root):
    job = shop({"python_paths": "src/**/*.py", "python_root": root})
    assert [(job.plugin(commit) / "pkg/a.py").read_text() for commit in in_src] == ["N = 0", "N = 1"]
    (note,) = job.notes
    assert "job.yaml:" in note and "repos.xla.python_root" in note


UNTRUE = {
    "rewrites it": ('echo "# stamp" >> plugin/a.py', "plugin/a.py"),
    "does not ship it": ("rm plugin/a.py", "plugin/a.py"),
    "copies it to plugin/twin.txt": ("cp plugin/a.py plugin/twin.txt", "plugin/a.py"),
    "puts something else in its place": ("echo generated > plugin/new.py", "plugin/new.py"),
    "is not known to ship new files": ("rm -r plugin/tests", "plugin/tests/new.py"),
}


@pytest.mark.parametrize("reason", UNTRUE)
def test_a_file_that_is_not_shipped_as_it_is_gets_a_true_build(world, shop, reason):
    step, path = UNTRUE[reason]
    start = world.xla.commit(files={"plugin/a.py": "A = 1\n", "plugin/tests/t.py": "T = 1\n"})
    harmless = world.xla.commit(run="return 1")
    doubtful = world.xla.commit(files={path: "A = 2\n"})
    after = world.xla.commit(run="return 2")
    job = shop({"build": f"{step} && {COPY}"})
    variants = [job.ready(commit).variant for commit in (start, harmless, doubtful, after)]
    assert variants == ["exact", "overlay", "exact", "overlay"]
    (note,) = job.notes
    assert path in note and reason in note
    subprocess.run(step, shell=True, cwd=world.xla.path, check=True)
    assert snapshot(job.plugin(after) / "plugin") == snapshot(world.xla.path / "plugin")


def test_a_new_folder_at_the_top_is_not_taken_to_be_shipped(world, shop):
    added = world.xla.commit(files={"tools/new.py": ""})
    job = shop({"python_paths": "*.py"})
    assert snapshot(job.plugin()) == snapshot(job.plugin(added))


def test_nothing_is_written_through_a_symlink_in_the_build(world, shop, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    added = world.xla.commit(files={"plugin/data/new.py": ""})
    job = shop({"build": f"rm -rf plugin/data && ln -s {elsewhere} plugin/data && {COPY}"})
    assert [job.ready().variant, job.ready(added).variant] == ["exact", "exact"]
    assert not list(elsewhere.iterdir())


def test_builds_that_fail_on_a_python_file_do_not_condemn_the_other_commits(world, shop):
    broken = [world.xla.commit(run=f"syntax error {number}") for number in range(4)]
    job = shop({"build": COMPILE})
    for commit in [*broken, broken[0]]:
        with pytest.raises(NotBuilt):
            job.ready(commit)
    assert job.keys(broken[0])[0] not in job.builds.at_hand()
    assert (job.ready().variant, job.built()) == ("exact", [False] * 4 + [True])


def test_broken_native_code_is_given_up_on(world, shop):
    commits = [world.xla.commit(run=f"return {number}") for number in range(5)]
    job = shop({"build": "echo copying plugin/__init__.py; echo kernel.c: error; exit 1"})
    for commit in commits:
        with pytest.raises(NotBuilt):
            job.ready(commit)
    assert job.built() == [False] * 3
    assert job.keys(commits[0])[0] in job.builds.at_hand()
    job.builds.forget_failures()
    assert job.keys(commits[0])[0] not in job.builds.at_hand()


@pytest.mark.parametrize("expect", ["any", {}])
def test_a_commit_that_would_not_build_is_not_blamed_through_an_overlay(world, expect):
    suspects = [world.xla.commit(run="syntax error"), world.xla.commit(run=EXCEPTION)]
    report = world.run(repos=merged(CLASSES, {"xla": {"build": COMPILE}}), expect=expect)
    assert (report["status"], [suspect["commit"] for suspect in report["suspects"]]) == ("range", suspects)


def test_inert_commits(world, shop):
    docs = world.xla.commit(files={"docs/index": ""})
    example = world.xla.commit(files={"docs/examples/deep/run": ""})
    mixed = world.xla.commit(files={"docs/index": "2", "kernel.c": ""})
    both = world.xla.commit(files={"docs/conf.py": ""})
    world.xla.git("checkout", "-qb", "side", docs)
    world.xla.commit(files={"docs/side": ""})
    world.xla.git("checkout", "-q", "main")
    world.xla.git("merge", "-q", "side", "-m", "Merge")
    merge = world.xla.git("rev-parse", "HEAD")
    commits = [Commit("xla", sha, "", "", 0) for sha in (world.xla.first, docs, example, mixed, both, merge)]

    def inert(**source):
        return shop({"python_paths": "*.py"}, reproducer={"source": source}).builds.inert(commits)

    assert inert(ref="bad", paths="docs/examples/") == {docs, example, merge}
    for paths in ("docs/examples/", "./docs/ex*", "docs/**/run"):
        assert inert(ref="tested", paths=paths) == {docs, merge}


@pytest.mark.parametrize("setting", [{"python_root": "../src"}, {"python_paths": "./src"}, {"inert_paths": "!"}])
def test_path_classes_that_cannot_work_are_refused(world, setting):
    with pytest.raises(UsageError, match=rf"job\.yaml:\d+: repos\.xla\.{next(iter(setting))}: "):
        load_config(world.config(repos={"xla": setting}))
