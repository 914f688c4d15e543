"""Python projects that have no `build` command: their wheels, their dependencies, and the builds that they share."""

import json
import shutil

import pytest

from ..support.projects import Projects, builds, pyproject
from ..support.world import check, cli, culprits, outcomes


@pytest.fixture
def job(tmp_path, index):
    return Projects(tmp_path, "lib", as_wheels=True)


@pytest.fixture
def lib(job):
    return job["lib"]


def pad(lib, commits=2):
    for _ in range(commits):
        lib.add(f"step{lib.git('rev-list', '--count', 'HEAD')}")


def publish(index, name, *versions, text=""):
    for version in versions:
        index.add(name, version, {f"{name}.py": f"version = '{version}'\n{text}"})


def test_commits_that_change_only_python_or_what_is_not_shipped_share_one_build(job, lib, runtime):
    pad(lib)
    lib.commit(files={"docs/index.rst": "", "tools/lint.py": "", ".github/ci.yml": ""})
    culprit = lib.add("bug")
    lib.commit(files={"tools/lint.py": "changed = True", "requirements/dev.txt": "ruff"})
    pad(lib)
    report = job.explain(runtime=runtime)
    assert (culprits(report), check(report, "revert")["result"]) == ([culprit], "shown")
    assert (report["totals"]["builds"], outcomes(report)) == (1, {"pass", "target"})


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_move_to_src_costs_one_more_build(job, lib, side):
    pad(lib)
    before = lib.add("bug" if side == "before" else "one")
    pad(lib)
    (lib.path / "src").mkdir()
    lib.git("mv", "lib", "src/lib")
    lib.commit("Move to src")
    pad(lib)
    after = lib.add("bug" if side == "after" else "two")
    pad(lib)
    report = job.run()
    assert (culprits(report), report["totals"]["builds"]) == ([before if side == "before" else after], 2)


GENERATE = (
    "import runpy\nopen('lib/generated.py', 'w').write(f\"twice = {2 * runpy.run_path('lib/rules.py')['limit']}\")"
)


def test_a_shipped_file_that_the_build_also_reads_blames_no_native_commit(job, lib):
    good = lib.commit(files={"prepare.py": GENERATE, "lib/rules.py": "limit = 1"})
    pad(lib)
    culprit = lib.commit(files={"lib/rules.py": "limit = 2"})
    pad(lib)
    lib.commit(files={"lib/speedups.c": "// a native change"})
    pad(lib)
    job.fails_if("lib.generated.twice == 4", before="import lib.generated")
    assert culprits(job.run(good=good)) == [culprit]


def test_code_that_was_generated_at_a_later_commit_blames_no_earlier_one(job, lib):
    good = lib.commit(files={"prepare.py": GENERATE, "lib/rules.py": "limit = 1"})
    lib.add("user")
    pad(lib)
    culprit = lib.commit(files={"lib/rules.py": "limit = 2"})
    job.fails_if("has('user') and lib.generated.twice == 4", before="import lib.generated")
    assert culprits(job.run(good=good)) == [culprit]


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_ccache_spares_the_files_that_have_not_changed(job, lib):
    prepare = "import os\nos.system('cc -c lib/steady.c && cc -c lib/moving.c && ccache --print-stats')"
    good = lib.commit(files={"prepare.py": prepare, "lib/steady.c": "int steady;", "lib/moving.c": "int before;"})
    culprit = lib.commit(files={"lib/moving.c": "int after;", "lib/bug.py": ""})
    assert culprits(job.run(good=good)) == [culprit]
    last = max((job.out / "logs").glob("*-build-lib-*")).read_text().splitlines()
    assert {"direct_cache_hit\t1", "cache_miss\t3"} <= set(last)


def test_a_new_data_file_that_the_wheel_forgets(job, lib):
    pad(lib)
    culprit = lib.commit(files={"lib/reads.py": "", "lib/table.forgotten": "1"})
    pad(lib)
    job.fails_if("has('reads') and not glob.glob(f'{lib.__path__[0]}/table.*')")
    assert culprits(job.run()) == [culprit]


def test_a_second_copy_of_the_package_is_not_taken_for_it(job, lib):
    good = lib.commit(files={"attic/lib/__init__.py": (lib.path / "lib/__init__.py").read_text()})
    lib.commit(files={"attic/lib/bug.py": ""})
    culprit = lib.add("bug")
    lib.commit(files={"attic/lib/late.py": ""})
    assert culprits(job.run(good=good)) == [culprit]


def test_dependencies_are_the_same_for_the_whole_range_where_it_allows(job, lib, index):
    publish(index, "helper", "1.0", "2.0", "3.0")
    good = lib.declare("helper")
    lib.declare("helper<3")
    culprit = lib.add("bug")
    lib.declare("helper>=1")
    job.fails_if("has('bug')", before="import helper; print('helper', helper.version)")
    report = job.run(good=good)
    printed = {(job.out / trial["log"]).read_text().splitlines()[0] for trial in report["trials"]}
    assert (culprits(report), report["dependencies"], printed) == ([culprit], [], {"helper 2.0"})


def test_dependencies_that_have_to_differ_are_reported_and_checked(job, lib, index):
    publish(index, "helper", "1.0", "2.0")
    publish(index, "steady", "1.0")
    good = lib.declare("helper<2", "steady")
    pad(lib)
    culprit = lib.declare("helper>=2", "steady")
    pad(lib)
    job.fails_if("helper.version == '2.0'", before="import helper")
    report = job.explain("pin", good=good)
    assert (culprits(report), report["dependencies"]) == ([culprit], [{"name": "helper", "good": "1.0", "bad": "2.0"}])
    assert any("helper from 1.0 to 2.0" in caveat for caveat in report["caveats"])
    assert check(report, "pin")["result"] == "shown"


def test_the_users_requirements_overrule_and_bring_extras(job, lib, index):
    publish(index, "helper", "1.0", "2.0")
    publish(index, "optional", "1.0")
    good = lib.declare("helper>=2", more='optional-dependencies = {more = ["optional"]}')
    culprit = lib.add("bug")
    job.fails_if("has('bug') and helper.version == '1.0'", before="import helper, optional")
    assert culprits(job.run(good=good, reproducer={"requirements": ["helper==1.0", "lib[more]"]})) == [culprit]


def test_a_repository_under_test_never_comes_from_the_index(tmp_path, index):
    job = Projects(tmp_path, "lib", "app", as_wheels=True)
    publish(index, "lib", "9.0")
    held = job["app"].declare("lib>=9")
    pad(job["lib"])
    culprit = job["lib"].declare(more="# a change to the packaging") and job["lib"].add("bug")
    report = job.run(good={"app": held})
    assert (culprits(report), builds(job.out, "app")) == ([culprit], 1)
    assert not index.requests


def test_a_wheel_is_built_against_another_repository(tmp_path, index, runtime):
    job = Projects(tmp_path, "binder", "app", as_wheels=True)
    binder, app = job["binder"], job["app"]
    prepare = "import binder, os\nif os.path.exists(f'{binder.__path__[0]}/trigger.py'): open('app/bug.py', 'w')"
    held = app.commit(files={"prepare.py": prepare, "pyproject.toml": pyproject("app", build=["binder"])})
    pad(binder)
    culprit = binder.add("trigger")
    pad(binder)
    assert culprits(job.run(good={"app": held}, repos={"app": {"against": "binder"}}, runtime=runtime)) == [culprit]


def test_a_cached_build_with_older_tools_is_not_compared_with_a_new_one(job, lib, index):
    publish(index, "compiler", "1.0")
    prepare = "import compiler\nif compiler.version == '2.0': open('lib/bug.py', 'w')"
    good = lib.commit(files={"prepare.py": prepare, "pyproject.toml": pyproject("lib", build=["compiler"])})
    lib.commit(files={"lib/speedups.c": ""})
    assert cli("try", job.config(good=good), "good", "--out", job.folder / "last-month").returncode == 0
    publish(index, "compiler", "2.0")
    report = job.run(good=good)
    assert (report["status"], report["culprits"]) == ("good_end_fails", [])


def test_a_build_that_lacks_a_package_names_the_key_that_adds_it(job, lib, index):
    publish(index, "compiler", "1.0")
    good = lib.commit(files={"prepare.py": "import compiler"})
    culprit = lib.add("bug")
    setup = job.run(good=good)["setup"]
    assert (setup["key"], setup["error"]) == (
        "repos.lib.build_requirements",
        "ModuleNotFoundError: No module named 'compiler'",
    )
    assert culprits(job.run(good=good, repos={"lib": {"build_requirements": "compiler"}})) == [culprit]


def test_a_dependency_that_does_not_exist_is_a_mistake_in_the_set_up(job, lib):
    lib.declare("absent")
    setup = job.run()["setup"]
    assert setup["key"] == "reproducer.requirements" and "absent" in setup["error"]


def test_workers_build_wheels(job, lib, index):
    publish(index, "helper", "1.0")
    good = lib.declare("helper")
    pad(lib)
    culprit = lib.commit(files={"lib/bug.py": "", "lib/table.json": ""})
    pad(lib)
    assert culprits(job.run(good=good, search={"jobs": 2})) == [culprit]


def test_the_one_line_form_and_init_take_repositories(job, lib):
    lib.git("tag", "1.0")
    culprit = lib.add("bug")
    ends, local = ["--good", "1.0", "--bad", "main"], ["--set", "runtime.engine=local", "--set", "prebuilt=pypi"]
    done = cli("run", "--repo", "lib", *ends, *local, "--json", "--", "python", "repro.py", cwd=job.folder)
    assert culprits(json.loads(done.stdout)) == [culprit]
    inside = ["python", "-c", "import lib, os; assert not os.path.exists(lib.__path__[0] + '/bug.py')"]
    done = cli("run", "--repo", ".", *ends, *local, "--json", "--", *inside, cwd=lib.path)
    assert json.loads(done.stdout)["culprits"][0]["repo"] == "lib"
    assert cli("init", "new/job.yaml", "--repo", "lib", *ends, cwd=job.folder).returncode == 0
    written = (job.folder / "new/job.yaml").read_text() + (job.folder / "new/repro.py").read_text()
    assert "lib: {url: ../lib}" in written and "xla" not in written.replace("bisect-xla", "").lower()
