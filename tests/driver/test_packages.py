"""Searches among packages, on a loopback index."""

import json

import pytest

from bisect_xla import api
from bisect_xla.config import load_config
from bisect_xla.driver import Request
from bisect_xla.github import Poster
from bisect_xla.model.errors import UsageError
from bisect_xla.model.progress import Progress
from bisect_xla.watch import tick

from ..support.github import REPO
from ..support.index import write_wheel
from ..support.packages import Packages, environments, guilty
from ..support.projects import Projects
from ..support.world import check, cli, culprits, outcomes

pytestmark = pytest.mark.in_memory
FIVE = ("1.0", "2.0", "3.0", "4.0", "5.0")
DATES = {"good": "2025-01-15", "bad": "2025-12-15"}


@pytest.fixture
def job(tmp_path, index):
    return Packages(tmp_path, index)


@pytest.fixture
def four(job):
    """Four packages that each go from 1.0 to 5.0."""
    for name in "abcd":
        job.publish(name, *FIVE)
    job.ends("a1 b1 c1 d1", "a5 b5 c5 d5")
    return job


def test_from_two_dates_to_the_release_and_the_pin(job, runtime):
    job.publish("app", "1.0", requires=["lib", "other"])
    job.publish("lib", *FIVE, more=["Project-URL: Source, https://github.com/some/lib/"])
    job.publish("other")
    job.fails_if("lib >= 3")
    report = job.run(packages=["app"], runtime=runtime, **DATES)
    assert (report["status"], guilty(report)) == ("found", [("lib", "2.0", "3.0")])
    assert report["good"]["versions"] == {"app": "1.0", "lib": "2.0", "other": "1.0"}
    assert report["culprit_packages"][0]["compare"] == "https://github.com/some/lib/compare/2.0...3.0"
    workaround = report["workaround"]
    assert (workaround["pins"], workaround["bounds"], workaround["result"]) == (["lib==2.0"], ["lib<3.0"], "shown")
    assert {"app": "1.0", "lib": "2.0", "other": "2.0"} in [trial["versions"] for trial in report["trials"]]
    prepared = load_config(job.out / report["next_configs"][0]["config"])
    assert prepared.repos.listed["lib"].url == "https://github.com/some/lib"
    assert "pytorch" not in (job.out / "report.md").read_text() + (job.out / "report.html").read_text()


@pytest.mark.parametrize(("one", "other"), ["ab", "ad", "cb"])
def test_two_upgrades_that_fail_only_together(four, one, other):
    four.fails_if(f"{one} >= 2 and {other} >= 4")
    report = four.run()
    assert guilty(report) == sorted([(one, "1.0", "2.0"), (other, "3.0", "4.0")])
    assert report["workaround"]["result"] == "shown" and len(report["workaround"]["pins"]) == 1


@pytest.mark.parametrize(("culprit", "masks"), [("d", "a"), ("a", "d"), ("c", "ab"), ("b", "acd")])
def test_a_failure_that_masks_the_hunted_one_is_reported_and_can_be_searched_next(four, culprit, masks):
    masked = " or ".join(f"{name} >= 4" for name in masks)
    four.fails_if(f"{culprit} >= 3", before=f"if holds('{culprit} < 3 and ({masked})'): raise KeyError('masked')")
    report = four.run()
    assert (guilty(report), report["other_failure"]["exception"]) == ([(culprit, "2.0", "3.0")], "KeyError")
    assert report["workaround"]["result"] == "untested"
    after = api.as_json(api.run(four.out / report["next_configs"][0]["config"]))
    assert guilty(after) == [(name, "3.0", "4.0") for name in masks]


@pytest.mark.parametrize("fails_otherwise", ["0", "a < 2 and b >= 2"])
def test_an_upgrade_that_fails_only_beside_old_packages_is_not_named(four, fails_otherwise):
    four.fails_if("(a >= 2 and b < 2) or d >= 4", before=f"if holds('{fails_otherwise}'): raise KeyError('mismatch')")
    report = four.run()
    assert (guilty(report), report["workaround"]["pins"]) == ([("d", "3.0", "4.0")], ["d==3.0"])


def test_two_upgrades_that_each_bring_the_failure(four):
    four.fails_if("b >= 2 or d >= 4")
    report = four.run()
    assert guilty(report) == [("b", "1.0", "2.0"), ("d", "3.0", "4.0")]
    assert (report["workaround"]["pins"], report["workaround"]["result"]) == (["b==1.0", "d==3.0"], "shown")


def test_a_release_that_fails_only_beside_old_packages_is_not_named(four):
    four.fails_if("(c in (2, 3) and d < 2) or c >= 5 or (c == 4 and d < 2)")
    report = four.run()
    assert (guilty(report), report["workaround"]["bounds"]) == ([("c", "4.0", "5.0")], ["c<5.0"])


def test_a_second_cause_keeps_its_partner(four):
    four.fails_if("(a >= 2 and b >= 3) or d >= 4")
    assert guilty(four.run()) == [("a", "1.0", "2.0"), ("b", "2.0", "3.0"), ("d", "3.0", "4.0")]


def test_the_pins_for_two_causes_meet_the_requirements(job):
    for version in FIVE:
        job.publish("app", version, requires=[f"lib>={version}"])
    job.publish("lib", *FIVE)
    job.publish("z", *FIVE)
    job.ends("app1 lib1 z1", "app5 lib5 z5")
    job.fails_if("lib >= 3 or z >= 4", before="assert holds('lib >= app')")
    workaround = job.run()["workaround"]
    assert (workaround["pins"], workaround["result"]) == (["app==2.0", "lib==2.0", "z==3.0"], "shown")


@pytest.mark.parametrize(("works_apart", "named"), [(True, ["lib"]), (False, ["app", "lib"])])
def test_an_extra_ties_two_packages_only_if_they_do_not_work_apart(job, works_apart, named):
    for version in FIVE:
        job.publish("app", version, requires=[f"lib=={version}; extra == 'x'"], more=["Provides-Extra: x"])
    job.publish("lib", *FIVE)
    job.ends("app1 lib1", "app5 lib5")
    job.fails_if("lib >= 3", before="" if works_apart else "assert holds('lib == app')")
    assert guilty(job.run()) == [(name, "2.0", "3.0") for name in named]


def test_an_added_package_does_not_lead_its_group(job):
    job.publish("lib", *FIVE[:4])
    job.publish("lib", "5.0", requires=["addon"])
    job.publish("addon", "1.0", requires=["lib>=5"])
    job.ends("lib1", "lib5 addon1")
    job.fails_if("lib >= 3")
    assert guilty(job.run()) == [("lib", "2.0", "3.0")]


def test_a_variant_is_not_taken_for_its_release(job):
    job.publish("a", *FIVE)
    job.index.add("a", "3.0+cu1", {"a/__init__.py": "version = 9"})
    job.ends("a1", "a5")
    job.fails_if("a >= 4")
    assert guilty(job.run()) == [("a", "3.0", "4.0")]


def test_what_the_reproducers_requirements_bring_counts_as_a_version(job):
    job.publish("lib", "1.0", "2.0", "3.0")
    job.publish("a")
    job.publish("runner", "1.0", requires=["lib"])
    job.ends("a1 lib1", "a2")
    job.fails_if("runner and lib >= 2")
    assert guilty(job.run(reproducer={"requirements": ["runner"]})) == [("lib", "1.0", "2.0")]


def test_packages_that_pin_each_other_move_together(job):
    for version in FIVE:
        job.publish("front", version, requires=[f"back=={version}"])
    job.publish("back", *FIVE)
    job.publish("a")
    job.ends("a1 front1 back1", "a2 front5 back5")
    job.fails_if("back >= 3", before="assert holds('front == back')")
    report = job.run()
    assert (guilty(report), outcomes(report)) == ([("back", "2.0", "3.0"), ("front", "2.0", "3.0")], {"pass", "target"})
    assert report["workaround"]["pins"] == ["back==2.0", "front==2.0"]


def test_a_dependency_that_a_release_drags_along_is_told_from_it(job):
    for version, needs in zip(FIVE, ["==1.0", "<3", ">=3", ">=3", "==5.0"], strict=True):
        job.publish("front", version, requires=[f"back{needs}"])
    job.publish("back", *FIVE)
    job.ends("front1 back1", "front5 back5")
    job.fails_if("front >= 4")
    assert guilty(job.run()) == [("front", "3.0", "4.0")]


def test_torch_moves_with_torch_xla_although_that_does_not_declare_it(job):
    for name in ("torch", "torch_xla"):
        job.publish(name, *FIVE)
    job.ends("torch1 torch_xla1", "torch5 torch_xla5")
    job.fails_if("torch >= 4", before="assert holds('torch == torch_xla')")
    report = job.run(search={"depth": "release"})
    assert guilty(report) == [("torch", "3.0", "4.0"), ("torch-xla", "3.0", "4.0")]
    assert outcomes(report) == {"pass", "target"}


@pytest.mark.parametrize(
    ("condition", "named", "pins", "removals"),
    [("new", ("new", None, "1.0"), [], ["new"]), ("not old", ("old", "1.0", None), ["old==1.0"], [])],
)
def test_added_and_removed_packages_count(job, condition, named, pins, removals):
    for name in ("a", "new", "old"):
        job.publish(name)
    job.ends("a1 old1", "a2 new1")
    job.fails_if(condition)
    report = job.run()
    assert (guilty(report), report["workaround"]["pins"], report["workaround"]["removals"]) == ([named], pins, removals)


@pytest.mark.parametrize(
    ("options", "why"), [({"yanked": True}, "was yanked"), ({"tag": "cp38-cp38-win_amd64"}, "has no wheel for Python")]
)
def test_a_release_that_nobody_would_get_is_passed_over_and_never_cleared(job, options, why):
    job.publish("a", "1.0", "2.0", "4.0", "5.0")
    job.publish("a", "3.0", **options)
    job.ends("a1", "a5")
    job.fails_if("a >= 3")
    report = job.run()
    assert (guilty(report), report["workaround"]["bounds"]) == ([("a", "2.0", "4.0")], ["a<=2.0"])
    assert any(f"a 3.0, which {why}" in caveat for caveat in report["caveats"])


@pytest.mark.parametrize("trouble", ["fails otherwise", "does not resolve"])
def test_a_release_that_gives_no_evidence_leaves_a_range(job, trouble):
    job.publish("a", "1.0", "2.0", "4.0", "5.0")
    job.publish("a", "3.0", requires=["absent"] * (trouble == "does not resolve"))
    job.ends("a1", "a5")
    job.fails_if("a >= 4", before="assert holds('a != 3')")
    report = job.run()
    assert (report["status"], report["culprit_packages"], report["workaround"]["pins"]) == ("range", [], ["a==2.0"])
    assert [each["release"] for each in report["suspect_releases"]] == ["a 3.0", "a 4.0"]
    assert [(each["name"], each["good"], each["bad"]) for each in report["suspect_packages"]] == [("a", "2.0", "4.0")]


def test_a_conflict_that_the_bad_end_has_itself_holds_no_release_back(job):
    job.publish("app", "1.0", requires=["lib<2"])
    job.publish("lib", *FIVE)
    job.ends("app1 lib1", "app1 lib5")
    job.fails_if("lib >= 3")
    assert guilty(job.run()) == [("lib", "2.0", "3.0")]


def test_packages_that_do_not_load_together_may_be_the_bug(four):
    four.fails_if("0", before="if holds('c >= 2'): raise ImportError('c.so: undefined symbol: _ZN3c104implE')")
    assert guilty(four.run()) == [("c", "1.0", "2.0")]


@pytest.mark.parametrize("seed", range(3))
def test_a_flaky_failure(four, seed):
    counter = f"import random\nfile = open({str(four.folder / 'n')!r}, 'a'); file.write('.')\n"
    lucky = f"if random.Random({seed} * 1000 + file.tell()).random() > 0.4: raise SystemExit"
    four.fails_if("c >= 4", before=counter + lucky)
    assert guilty(four.run()) == [("c", "3.0", "4.0")]


def test_a_fix(four):
    four.ends("a5 b5 c5 d5", "a1 b1 c1 d1")
    four.fails_if("b < 4")
    report = four.run()
    assert (report["direction"], guilty(report)) == ("fix", [("b", "4.0", "3.0")])
    workaround = report["workaround"]
    assert (workaround["pins"], workaround["bounds"], workaround["result"]) == (["b==4.0"], ["b>=4.0"], "shown")


def test_a_fix_that_needs_another_upgrade_in_order_to_load_is_not_called_verified(four):
    four.ends("a5 b5", "a1 b1")
    four.fails_if("b < 4", before="if holds('b >= 2 and a < 2'): raise KeyError('mismatch')")
    report = four.run()
    assert (guilty(report), report["workaround"]["result"]) == ([("b", "4.0", "3.0")], "untested")


@pytest.mark.parametrize(("condition", "status"), [("0", "not_reproduced"), ("1", "good_end_fails")])
def test_ends_that_do_not_differ_name_nothing(four, condition, status):
    four.fails_if(condition)
    report = four.run(search={"min_rate": 0.5})
    assert (report["status"], report["culprit_packages"], environments(report)) == (status, [], 1 + int(condition))


def test_the_trace_says_which_package_to_try_first(job):
    names = [f"p{number}x" for number in range(16)]
    for name in names:
        job.publish(name)
    job.ends(*(" ".join(f"{name}{version}" for name in names) for version in "12"))
    job.fails_if("0", before="if holds('p9x >= 2'): from p9x import removed")
    report = job.run()
    assert (guilty(report), environments(report)) == ([("p9x", "1.0", "2.0")], 4)


def test_a_job_that_was_stopped_goes_on_and_the_other_commands_know_its_mixes(four):
    four.fails_if("c >= 3")
    config, out = four.config(), ["--out", four.out, "--json"]
    assert json.loads(cli("plan", config, *out).stdout)["depth"] == "package"
    assert four.run(search={"budget": "0.001s"})["reason_code"] == "budget"
    tried = json.loads(cli("try", four.config(), "bad with c==2.0, no d", *out).stdout)
    assert (tried["versions"], tried["failures"]) == ({"a": "5.0", "b": "5.0", "c": "2.0"}, 0)
    assert json.loads(cli("status", config, *out).stdout)["status"] == "unfinished"
    report = four.run()
    assert guilty(report) == guilty(json.loads(cli("status", config, *out).stdout)) == [("c", "2.0", "3.0")]
    four.index.fails = lambda path: 500
    assert four.run()["trials"] == report["trials"]
    assert "'good.txt with c==3.0'" in report["reproduce"]["bad"]
    four.index.fails = lambda path: None
    for name, error in {
        "c": "names no environment",
        "bad with c==2x": "has no c 2x",
        "bad with no e": "not have e",
    }.items():
        assert error in cli("try", config, name, "--out", four.out).stderr


def test_an_edited_file_withdraws_the_answer(four):
    four.fails_if("c >= 3")
    four.run()
    four.ends("a1 b1 c1 d1", "a5 b5 c2 d5")
    assert json.loads(cli("report", four.config(), "--out", four.out, "--json").stdout)["reason_code"] == "outdated"


def test_the_checks_that_need_no_commit_apply(four):
    four.fails_if("c >= 3", before="import os; os.environ.get('NEEDED') or exit()")
    report = four.explain(reproducer={"env": {"NEEDED": "1", "SPARE": "1"}})
    assert (guilty(report), report["required_env"]) == ([("c", "2.0", "3.0")], ["NEEDED"])


@pytest.mark.processes
def test_workers(four):
    four.fails_if("c >= 3")
    assert guilty(four.run(search={"jobs": 2})) == [("c", "2.0", "3.0")]


@pytest.mark.processes
def test_what_a_run_writes_into_a_package_reaches_no_other_mix(four):
    spoil = "import a\nif holds('c >= 3'): open(a.__file__, 'a').write('spoiled = 1\\n')"
    four.ends("a1 b1 c1", "a1 b5 c5")
    four.fails_if("c >= 3", before=f"{spoil}\nelse: assert not hasattr(a, 'spoiled')")
    report = four.run()
    assert (guilty(report), outcomes(report)) == ([("c", "2.0", "3.0")], {"pass", "target"})


def test_an_index_without_upload_times_stops_the_job(job):
    job.publish("a", day=None)
    job.fails_if("a >= 2")
    with pytest.raises(UsageError, match=r"bad: the index has no upload time for a-\d"):
        job.run(packages=["a"], **DATES)


@pytest.mark.parametrize(("status", "path"), [(500, "/c/"), (404, "/c/"), (403, "/c/"), (500, "c-3.0"), (404, "c-3.0")])
def test_an_index_that_fails_in_mid_search_is_no_verdict(four, status, path, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    four.fails_if("c >= 3")
    assert cli("try", four.config(), "bad", "--out", four.out).returncode == 0
    four.index.fails = lambda asked: status if path in asked else None
    report = four.run()
    assert (report["status"], report["culprit_packages"]) == ("infrastructure", [])
    four.index.fails = lambda asked: None
    assert guilty(four.run()) == [("c", "2.0", "3.0")]


@pytest.fixture
def with_a_repository(four):
    """`lib` has a release at every second commit, and its culprit lies between 2.0 and 3.0."""
    lib = Projects(four.folder, "lib", as_wheels=True)["lib"]
    for release in range(1, 5):
        four.culprit = lib.add("bug") if release == 3 else getattr(four, "culprit", None)
        lib.add(f"step{release}")
        lib.git("tag", f"v{release}.0")
        files = {str(file.relative_to(lib.path)): file.read_text() for file in lib.path.glob("lib/*.py")}
        four.index.add("lib", f"{release}.0", files)
    four.write("repro.py", "import a, lib, os\nif os.path.exists(lib.__path__[0] + '/bug.py'):\n    lib.fail()\n")
    four.ends("a1 lib1", "a5 lib4")
    four.lib = lib
    return four


def test_the_search_goes_on_to_the_commit_of_a_package_that_repos_names(with_a_repository):
    job, repos = with_a_repository, {"repos": {"lib": {"url": "lib"}}}
    report = job.explain(**repos)
    assert (culprits(report), guilty(report)) == ([job.culprit], [("lib", "2.0", "3.0")])
    assert (check(report, "revert")["result"], report["workaround"]["pins"]) == ("shown", ["lib==2.0"])
    assert report["totals"]["runs"] == len(report["trials"])
    config, out = job.config(**repos), ["--out", job.out, "--json"]
    assert culprits(json.loads(cli("status", config, *out).stdout)) == [job.culprit]
    assert job.explain(**repos)["trials"] == report["trials"]
    assert json.loads(cli("try", config, job.culprit, *out).stdout)["failures"] == 1
    assert json.loads(cli("try", config, "good", *out).stdout)["versions"] == {"a": "1.0", "lib": "1.0"}


@pytest.mark.parametrize("trouble", ["no tag", "the commits pass"])
def test_the_release_stays_the_answer_if_its_commits_give_none(with_a_repository, trouble):
    job = with_a_repository
    job.lib.git("tag", "--delete", "v3.0")
    if trouble == "the commits pass":
        job.lib.switch("other", "v2.0")
        job.lib.git("tag", "v3.0", job.lib.add("harmless"))
    report = job.explain(repos={"lib": {"url": "lib"}})
    assert (report["status"], culprits(report), guilty(report)) == ("found", [], [("lib", "2.0", "3.0")])
    assert "among its commits gave no answer" in report["caveats"][-1]


def test_watch_opens_one_issue_that_names_the_guilty_release(job, github):
    job.publish("a", "1.0")
    job.publish("b", "1.0")
    job.fails_if("b == 3")
    config = load_config(job.config(good=None, bad="latest", packages=["a", "b"], github={"repo": REPO}))

    def night():
        return tick(Request(config, job.out), Poster(Progress())).status, github.take_writes()

    assert night() == night() == ("healthy", [])
    job.publish("a", "2.0")
    job.publish("b", "2.0", "3.0")
    assert night() == ("found", [("POST", "issues")])
    assert "since b 3.0" in github.issues[1]["title"] and "b==2.0" in github.issues[1]["body"]
    assert night() == ("known", [])
    job.publish("b", "4.0")
    assert night() == ("healthy", [("POST", "issues/1/comments")])
    assert "## Fixed" in str(github.comments)


def test_watch_notices_a_local_wheel_that_has_changed(job, github):
    job.publish("a", "1.0")
    job.fails_if("mine >= 2")
    for version, status in ((1, "healthy"), (2, "found")):
        wheel = write_wheel(job.folder / "dist", "mine", "1.0", {"mine/__init__.py": f"version = {version}"})
        job.write("bad.txt", f"a\n{wheel}")
        done = tick(Request(load_config(job.config(good=None, github={"repo": REPO})), job.out), Poster(Progress()))
        assert done.status == status
    assert [each.name for each in done.result.culprit_packages] == ["mine"]


def test_the_one_line_form_takes_packages_versions_and_files(four):
    four.fails_if("c >= 3")
    for ends in (
        "--package c --good 1.0 --bad 5.0",
        "--good good.txt --bad bad.txt",
        "--package c --good good.txt --bad latest",
    ):
        local = "--set runtime.engine=local --set prebuilt=pypi --json -- python repro.py"
        done = cli("run", *ends.split(), *local.split(), cwd=four.folder)
        assert guilty(json.loads(done.stdout)) == [("c", "2.0", "3.0")], done.stderr
