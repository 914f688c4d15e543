import json
import re
import shlex
import shutil
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from bisect_xla.github import Post
from bisect_xla.model.pair import Commit
from bisect_xla.model.result import Result, Side
from bisect_xla.model.stored import from_stored, to_stored
from bisect_xla.reports import as_json, as_markdown

from ..support.results import BAD, FOUND, HOSTILE, filled_with
from ..support.world import cli, schema

REPORTS = ("report.json", "report.md", "report.html")


def test_the_first_five_lines_are_the_answer():
    verdict, commit, repository, confidence, crash = as_markdown(FOUND).splitlines()[:5]
    assert verdict == "## Found the first bad commit"
    assert f"/commit/{'c' * 40}" in commit and "(https://github.com/pytorch/xla/pull/9012)" in commit
    assert repository.endswith("xla") and "99.9%" in confidence and "SIGSEGV in xla::Free" in crash


def test_a_range_names_no_commit_and_links_no_pull_request():
    text = as_markdown(replace(filled_with("A change (#77)"), likely=None))
    assert text.splitlines()[1] == "- **Commit:** none is named; 4 commits under suspicion" and "/pull/" not in text


def test_the_report_gives_counts_and_links():
    text = as_markdown(FOUND)
    assert "failed 0 of 7 runs" in text and f"https://github.com/pytorch/xla/compare/{'b' * 40}...{'c' * 40}" in text


def test_a_qualified_name_in_prose_can_be_copied():
    assert "in xla::runtime::Free." in as_markdown(replace(FOUND, reason="It fails in xla::runtime::Free."))


def test_a_fix_is_compared_from_old_to_new():
    assert as_json(replace(FOUND, direction="fix"))["compare"]["xla"].endswith(f"{'c' * 40}...{'b' * 40}")


@pytest.mark.parametrize(
    ("subject", "number"),
    [("Fix (#12)", 12), ("Merge pull request #3 from a/b", 3), ('Revert "Fix (#12)"', None), ("Fixes #5", None)],
)
def test_the_pull_request_is_the_commits_own(subject, number):
    assert Commit("xla", "", subject, "", 0).pull_request == number


def test_a_flaky_side_is_reproduced_with_enough_runs():
    assert as_json(replace(FOUND, bad=Side(BAD, 20, 4)))["reproduce"]["bad"].endswith("-n 14")  # 0.8^14 < 0.05


@pytest.mark.parametrize("text", [HOSTILE, HOSTILE[3:], HOSTILE[::-1], "`", "\\", "~~~", "    x", "\ud800"])
def test_subjects_and_logs_stay_text(text):
    def shape(result):
        blocks = MarkdownIt("gfm-like").parse(as_markdown(result))
        tokens = [token for block in blocks for token in [block, *(block.children or [])]]
        prose = "".join(token.content for token in tokens if token.type == "text")
        assert not re.search(r"[@#]\w|(?i:gh-\d)|[\x1b\u202e]", prose)
        html = [token.content for token in tokens if token.type.startswith("html")]
        links = [token.attrs["href"] for token in tokens if token.type == "link_open"]
        return html, links, [token.type for token in tokens if token.type not in ("text", "code_inline")]

    assert shape(filled_with(f"x{text}")) == shape(filled_with("harmless"))


@pytest.mark.parametrize("text", ["`" * 10_000, "😀" * 10_000, "@|<" * 10_000], ids=["ticks", "emoji", "markup"])
def test_it_always_fits_in_a_comment(text):
    body = Post("key", as_markdown(filled_with(text, size=300)), preface="x" * 1000).body()
    assert len(body.encode()) < 65_536 and body.count("<details") == body.count("</details>") == 6


@pytest.mark.parametrize("result", [FOUND, filled_with(HOSTILE)], ids=["found", "range"])
def test_a_result_is_stored_whole(result):
    again = from_stored(Result, to_stored(result))
    assert again == result and as_markdown(again) == as_markdown(result)


def test_the_schema_describes_every_field_and_no_other():
    report, published = json.loads(json.dumps(as_json(FOUND))), json.loads(cli("schema", "report").stdout)
    assert set(report) == set(published["properties"])
    assert schema("report").is_valid(report) and not schema("report").is_valid({**report, "culprits": [{}]})


def test_report_remakes_all_three_without_the_repositories_and_its_commands_work(world):
    world.xla.git("remote", "add", "origin", "git@github.com:acme/xla.git")
    culprit = world.plant()
    report = world.run()
    assert report["culprits"][0]["url"] == f"https://github.com/acme/xla/commit/{culprit}"
    for side, failures in (("good", 0), ("bad", 1)):
        tried = cli(*shlex.split(report["reproduce"][side])[1:], "--json", cwd=world.folder)
        assert json.loads(tried.stdout)["failures"] == failures
    written = {name: (world.out / name).read_text() for name in REPORTS}
    for name in REPORTS:
        (world.out / name).unlink()
    shutil.rmtree(world.xla.path / ".git")
    assert cli("report", world.folder / "job.yaml", "--out", world.out).returncode == 0
    assert {name: (world.out / name).read_text() for name in REPORTS} == written


def test_an_unfinished_job_is_reported_as_it_stands_and_not_posted(world, github):
    world.plant()
    arguments = [world.config(), "--out", world.out]
    assert "no job" in cli("report", *arguments).stderr
    cli("try", *arguments, "bad", "-n", 2)
    assert cli("report", *arguments).returncode == 0
    assert world.report()["culprits"] == [] and "Not finished" in (world.out / "report.html").read_text()
    refused = cli("report", *arguments, "--issue", "acme/xla#1")
    assert refused.returncode == 2 and "not finished" in refused.stderr and not github.requests


def test_a_python_frame_is_shown_with_its_file(world):
    world.plant("import ctypes; ctypes.string_at(0)")
    failure = world.run()["failure"]
    assert dict(zip(failure["python_frames"], failure["python_files"], strict=True))["run"] == "plugin/__init__.py"
    assert "SIGSEGV in string_at (ctypes/__init__.py)" in (world.out / "report.md").read_text()
    assert "run (plugin/__init__.py)" in (world.out / "report.md").read_text()
    assert " (plugin/__init__.py)" in (world.out / "report.html").read_text()  # the name itself is highlighted
