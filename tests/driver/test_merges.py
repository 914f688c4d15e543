"""Going on inside a merge, in real git histories."""

import json
import os
import random
import re

import pytest

from ..support.projects import Projects, chain
from ..support.world import check, cli, culprits

pytestmark = pytest.mark.in_memory
GRAPHS = int(os.environ.get("BISECT_XLA_TEST_GRAPHS", 12))


@pytest.fixture
def job(tmp_path):
    return Projects(tmp_path, "lib")


def nested_and_octopus(lib, guilty):
    """Returns each commit's hash and the merges around it, by name. The commit called `guilty` adds the bug."""
    made = {}

    def add(name, *within):
        made[name] = lib.add("bug" if name == guilty else name), within

    def merge(name, branches, *within):
        made[name] = lib.merge(*branches, files={"lib/bug.py": ""} if name == guilty else None), within

    add("main1")
    lib.switch("topic", "main")
    add("topic1", "outer")
    lib.switch("part", "topic")
    add("part1", "outer", "inner")
    add("part2", "outer", "inner")
    lib.switch("topic")
    add("topic2", "outer")
    merge("inner", ["part"], "outer")
    add("topic3", "outer")
    lib.switch("main")
    add("main2")
    merge("outer", ["topic"])
    for arm in ("left", "right"):
        lib.switch(arm, "main")
        add(f"{arm}1", "octopus")
        add(f"{arm}2", "octopus")
    lib.switch("main")
    add("main3")
    merge("octopus", ["left", "right"])
    return made


def test_the_report_puts_the_commits_inside_a_merge_in_order(job):
    nested_and_octopus(job["lib"], "part2")
    job.run()
    marks = re.findall(r'class="probe (passes|fails)"', (job.out / "report.html").read_text())
    assert len(marks) > 6 and marks == sorted(marks, reverse=True)


POSITIONS = "main1 topic1 part1 part2 topic2 inner topic3 main2 outer left1 left2 right1 right2 main3 octopus"


@pytest.mark.parametrize("guilty", POSITIONS.split())
def test_the_culprit_at_every_position_of_nested_and_octopus_merges(job, guilty):
    made = nested_and_octopus(job["lib"], guilty)
    report, (sha, within) = job.run(), made[guilty]
    assert chain(report) == [sha, *(("merge", made[name][0]) for name in within)]
    assert (report["good"]["failures"], report["held"]) == (0, None)
    if guilty in ("inner", "outer", "octopus"):
        assert "only the merge fails" in report["reason"]
    else:
        sides = [report[side]["versions"]["lib"] for side in ("good", "bad")]
        assert sides == [job["lib"].git("rev-parse", f"{sha}^"), sha]


def random_graph(lib, chance):
    """Makes branches that fork from and merge into each other at random. Returns the ends, with `bug` between them."""
    branches, steps = ["main"], chance.randrange(12, 30)
    guilty = chance.randrange(steps // 3, steps)
    for step in range(steps):
        own = chance.choice(branches)
        lib.switch(own)
        files = {f"lib/{'bug' if step == guilty else f'change{step}'}.py": ""}
        unmerged = lib.git("branch", "--no-merged").split()
        if chance.random() < 0.25:
            lib.switch(f"branch{step}", own)
            branches.append(f"branch{step}")
        if unmerged and chance.random() < 0.35:
            lib.merge(*chance.sample(unmerged, min(len(unmerged), chance.choice([1, 1, 2]))), files=files)
        else:
            lib.commit(files=files)
    lib.switch("main")
    for branch in branches[1:]:
        if branch in lib.git("branch", "--no-merged").split():
            lib.merge(branch)
    passing = [sha for sha in lib.git("rev-list", "main").split() if "bug.py" not in lib.git("ls-tree", sha, "lib/")]
    return chance.choice(passing), lib.git("rev-parse", "main")


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_on_a_random_merge_graph_the_answer_is_that_of_git_bisect(job, seed):
    good, bad = random_graph(job["lib"], random.Random(seed))
    assert culprits(job.run(good=good, bad=bad)) == [job["lib"].bisect(good, bad, "bug")]


def merged_topic(lib, *names, on_main=("other",)):
    lib.switch("topic", "main")
    shas = [lib.add(name) for name in names]
    lib.switch("main")
    for name in on_main:
        lib.add(name)
    return *shas, lib.merge("topic")


@pytest.mark.parametrize("at", range(3))
def test_a_branch_that_passes_by_itself_is_applied_to_the_first_parent(job, at):
    *shas, merge = merged_topic(job["lib"], *("bug" if step == at else f"step{step}" for step in range(3)))
    job["lib"].add("late")
    job.fails_if("has('bug') and has('other')")
    report = job.explain()
    assert chain(report) == [shas[at], ("merge", merge)]
    assert "applied to the line that it was merged with" in report["reason"]
    assert check(report, "revert")["result"] == "shown"
    for side, failures in (("good", 0), ("bad", 1)):
        tried = cli(*report["reproduce"][side].split()[1:], "--out", "out", "--json", cwd=job.folder)
        assert json.loads(tried.stdout)["failures"] == failures


def test_a_branch_that_has_merged_the_main_line_back_in(job):
    lib = job["lib"]
    lib.switch("topic", "main")
    _, culprit = lib.add("early"), lib.add("bug")
    lib.switch("main")
    lib.add("other")
    lib.switch("topic")
    back = lib.merge("main")
    lib.add("late")
    lib.switch("main")
    merge = lib.merge("topic")
    job.fails_if("has('bug') and has('other')")
    assert chain(job.run()) == [culprit, ("merge", merge), ("merge", back)]


def test_a_commit_that_follows_a_conflict_is_not_blamed_for_it(job):
    lib = job["lib"]
    lib.switch("topic", "main")
    lib.commit(files={"lib/shared.py": "topic = 1\n", "lib/bug.py": ""})
    lib.commit("Agree with main", files={"lib/shared.py": "main = 1\n"})
    lib.switch("main")
    lib.commit(files={"lib/shared.py": "main = 1\n", "lib/other.py": ""})
    merge = lib.merge("topic")
    job.fails_if("has('bug') and has('other')")
    report = job.run()
    assert chain(report) == [merge] and "only the merge fails" in report["reason"]


def test_a_branch_that_cannot_be_tested_where_it_forked_is_tested_on_the_first_parent(job):
    _, culprit, _, merge = merged_topic(job["lib"], "early", "bug", "late")
    job.fails_if("has('bug')", before="if has('early') and not has('other'): exit(125)")
    assert chain(job.run()) == [culprit, ("merge", merge)]


def test_a_stretch_inside_a_merge_that_cannot_be_tested_is_a_range(job):
    _, *suspects, _, merge = merged_topic(job["lib"], "early", "broken", "bug", "mended", "late")
    job.fails_if("has('bug')", before="if has('broken') and not has('mended'): exit(125)")
    report = job.run()
    assert (report["status"], [each["commit"] for each in report["suspects"]]) == ("range", suspects)
    assert {each["within"][0]["commit"] for each in report["suspects"]} == {merge}


@pytest.mark.parametrize("padding", range(4))
def test_a_reland_inside_a_branch_is_named(job, padding):
    lib = job["lib"]
    lib.switch("topic", "main")
    lib.add("bug")
    for step in range(padding):
        lib.add(f"step{step}")
    lib.git("rm", "--quiet", "lib/bug.py")
    lib.commit("Think again")
    reland = lib.add("bug")
    lib.switch("main")
    lib.add("other")
    lib.merge("topic")
    assert culprits(job.run()) == [reland]


@pytest.mark.parametrize("inside", [False, True])
def test_a_fix_whose_bad_end_is_on_a_maintenance_branch_that_was_merged_later(job, inside):
    lib = job["lib"]
    lib.switch("stable", "main")
    *_, release = (lib.add(f"stable{step}") for step in range(3))
    lib.switch("main")
    for step in range(6):
        lib.add(f"early{step}")
    fix = merged_topic(lib, "before", "fix", "after")[1] if inside else lib.add("fix")
    for step in range(6):
        lib.add(f"middle{step}")
    lib.merge("stable")
    for step in range(6):
        lib.add(f"late{step}")
    job.fails_if("not has('fix')")
    report = job.run(good="main", bad=release)
    assert (report["direction"], culprits(report)) == ("fix", [fix])
    assert report["totals"]["runs"] < 30


def test_a_merge_that_only_the_good_end_has_is_searched_backwards(job):
    lib = job["lib"]
    lib.switch("stable", "main")
    lib.switch("topic", "main")
    _, cure, _ = lib.add("early"), lib.add("cure"), lib.add("late")
    lib.switch("stable")
    lib.add("other")
    merge = lib.merge("topic")
    lib.switch("main")
    lib.add("newer")
    job.fails_if("not has('cure')")
    report = job.run(good="stable")
    assert chain(report) == [cure, ("merge", merge)] and report["culprits"][0]["removed"]


def test_without_descend_the_answer_says_that_it_is_a_merge(job):
    *_, culprit, merge = merged_topic(job["lib"], "early", "bug")
    report = job.run(search={"descend": False})
    assert culprits(report) == [merge] and any("is a merge" in caveat for caveat in report["caveats"])
    continued = job.run()
    assert culprits(continued) == [culprit] and continued["trials"][: len(report["trials"])] == report["trials"]


def test_pytorch_with_xla_goes_inside_when_it_is_asked_to(causes):
    causes.xla.git("switch", "--create", "topic")
    culprit, _ = causes.add("xla", "bug"), causes.add("xla", "late")
    causes.xla.git("switch", "main")
    causes.add("pytorch", "other")
    causes.xla.git("merge", "--no-ff", "--no-commit", "topic")
    merge = causes.xla.commit("Merge the topic")
    causes.fails_if("has('bug')")
    assert culprits(causes.run()) == [merge]
    report = causes.explain(search={"descend": True})
    assert chain(report) == [culprit, ("merge", merge)]
    assert [each["result"] for each in report["explain"]] == ["refuted", "shown"]


def test_the_other_commands_follow_the_search_inside(job):
    early, culprit, _, merge = merged_topic(job["lib"], "early", "bug", "late")
    report, arguments = job.run(), ["job.yaml", "--out", "out", "--json"]
    assert job.run()["trials"] == report["trials"], "a finished job runs nothing"
    standing = json.loads(cli("status", *arguments, cwd=job.folder).stdout)
    assert (standing["status"], chain(standing)) == ("found", [culprit, ("merge", merge)])
    tried = json.loads(cli("try", *arguments[:1], early[:9], "--out", "elsewhere", "--json", cwd=job.folder).stdout)
    assert (tried["versions"], tried["runs"], tried["failures"]) == ({"lib": early}, 1, 0)
    assert f"the merge `{merge[:10]}`" in (job.out / "report.md").read_text()
    assert f"the merge lib {merge[:10]}" in cli("report", *arguments[:3], cwd=job.folder).stdout


@pytest.mark.processes
def test_workers_go_inside_too(job):
    _, culprit, _, merge = merged_topic(job["lib"], "early", "bug", "late")
    job.fails_if("has('bug') and has('other')")
    assert chain(job.run(search={"jobs": 2})) == [culprit, ("merge", merge)]


def test_a_commit_is_not_blamed_for_the_ancestors_that_it_brings_along(job):
    lib = job["lib"]
    lib.switch("stable", "main")
    good = lib.add("bug")
    lib.commit("Only the README", files={"README": ""})
    lib.switch("main")
    lib.add("other")
    merge = lib.merge("stable")
    job.fails_if("has('bug') and has('other')")
    assert chain(job.run(good=good)) == [merge]


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_a_failure_that_takes_two_commits_of_a_random_graph_blames_no_third(job, seed):
    lib, chance = job["lib"], random.Random(seed)
    _, bad = random_graph(lib, chance)
    other = chance.choice([file.stem for file in sorted((lib.path / "lib").glob("change*.py"))])
    job.fails_if(f"has('bug') and has('{other}')")
    [named] = culprits(job.run(good=lib.first, bad=bad))
    brings = lib.git("show", "--format=", "--name-only", "-m", named).split()
    assert {"lib/bug.py", f"lib/{other}.py"} & set(brings)


def test_a_commit_that_fails_only_for_a_while_in_its_branch_is_not_named(job):
    lib = job["lib"]
    lib.switch("topic", "main")
    for name in ("early", "wip", "more", "still", "mended"):
        lib.add(name)
    lib.switch("main")
    merge = lib.merge("topic", files={"lib/bug.py": ""})
    job.fails_if("has('bug') or has('wip') and not has('mended')")
    assert culprits(job.run()) == [merge]


def test_a_revert_is_made_inside_the_branch_if_a_later_commit_there_conflicts(job):
    lib = job["lib"]
    lib.switch("topic", "main")
    culprit, _, newest, _ = lib.add("bug"), lib.add("one"), lib.add("two"), lib.add("bug", "tidy = True\n")
    lib.switch("main")
    lib.merge("topic")
    report = job.explain()
    assert (culprits(report), check(report, "revert")["result"], check(report, "revert")["at"]) == (
        [culprit],
        "shown",
        newest,
    )


def test_no_job_is_prepared_for_a_second_cause_in_the_same_merge(job):
    merged_topic(job["lib"], "bug", "second")
    job.fails_if("has('bug') or has('second')")
    revert = check(job.explain(), "revert")
    assert (revert["result"], revert["next_job"]) == ("refuted", None) and "second cause" in revert["detail"]
