"""An answer is shown only while it is the answer to the config, and a passing fault leaves nothing behind."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from bisect_xla import api
from bisect_xla.commands.report import remake_reports
from bisect_xla.config import load_config
from bisect_xla.driver import Request, run
from bisect_xla.history import Mirror
from bisect_xla.journal import Journal
from bisect_xla.model.errors import InfrastructureError, UsageError

from ..support.world import cli, culprits, schema

pytestmark = pytest.mark.in_memory

REPORTS = ("report.json", "report.md", "report.html")


@pytest.fixture
def found(world):
    world.plant()
    report = world.run()
    assert report["status"] == "found"
    return report


def remade(config, out):
    return remake_reports(Request(load_config(config), out))[0]


def assert_withdrawn(world, found):
    """No report names the commit any more, and the one that did is kept."""
    report, [culprit] = world.report(), culprits(found)
    schema("report").validate(report)
    assert (report["status"], report["reason_code"]) == ("interrupted", "outdated")
    assert not any(culprit[:10] in (world.out / name).read_text() for name in REPORTS)
    [earlier] = world.out.glob("earlier/*")
    assert all(culprit[:10] in (earlier / name).read_text() for name in REPORTS)


@pytest.mark.parametrize(
    "mistake", [{"reproducer": {"command": "python typo.py"}}, {"serach": {}}], ids=["in the job", "in the config"]
)
def test_a_rerun_that_exits_with_2_withdraws_the_answer_until_it_is_mended(world, found, mistake):
    assert cli("run", world.config(**mistake), "--out", world.out).returncode == 2
    assert_withdrawn(world, found)
    assert remade(world.config(), world.out).reason_code == "outdated"
    assert_withdrawn(world, found)
    again = world.run()
    assert (culprits(again), again["trials"]) == (culprits(found), found["trials"])
    assert remade(world.config(), world.out).status == "found"


def test_a_program_that_passes_a_broken_config_withdraws_the_answer(world, found):
    with pytest.raises(UsageError, match="unknown key"):
        api.run(world.config(serach={}), world.out)
    assert_withdrawn(world, found)


def test_a_broken_config_still_leads_to_the_folder_that_it_names(world, found):
    assert cli("run", world.config(out="out", serach={})).returncode == 2
    assert_withdrawn(world, found)


def test_a_mistyped_config_name_is_no_rerun(world, found):
    assert cli("run", world.folder / "jbo.yaml", "--out", world.out).returncode == 2
    assert world.report()["status"] == "found"


def test_an_answer_of_0_1_0_is_held_against_its_configs_text(world, found):
    with contextlib.closing(sqlite3.connect(world.out / "journal.sqlite")) as db, db:
        assert db.execute("DELETE FROM notes WHERE name = 'result was asked with'").rowcount
    assert remade(world.config(search={"jobs": 2}), world.out).status == "found"
    assert "`reproducer` has changed" in remade(world.config(reproducer={"env": {"A": "1"}}), world.out).reason
    assert_withdrawn(world, found)


def test_a_run_that_finds_the_folder_in_use_leaves_it_alone(world, found):
    with contextlib.closing(Journal(world.out)), pytest.raises(UsageError, match="Another job"):
        api.run(world.config(), world.out)
    assert world.report()["status"] == remade(world.config(), world.out).status == "found"


def test_an_edit_to_the_reproducer_is_noticed_and_can_be_taken_back(world, found, github):
    script = (world.folder / "repro.py").read_text()
    world.write("repro.py", "import framework\n")
    status = api.status(world.config(), world.out).result
    assert status.status != "found" and any("reports" in caveat for caveat in status.caveats)
    shown = cli("report", world.config(), "--out", world.out, "--json")
    assert json.loads(shown.stdout) == world.report() and "has changed" in world.report()["reason"]
    refused = cli("report", world.config(), "--out", world.out, "--issue", "acme/xla#1")
    assert refused.returncode == 2 and not github.requests
    assert_withdrawn(world, found)
    world.write("repro.py", script)
    assert [commit.sha for commit in remade(world.config(), world.out).culprits] == culprits(found)


def test_which_edits_make_another_question(world):
    world.plant()
    world.write("crash.txt", "ValueError: shapes do not match\n")
    world.write("lib/helper.py", "")
    usual = {"expect": {"log": "crash.txt"}, "reproducer": {"files": ["repro.py", "lib"]}}
    world.run(**usual)

    def is_current(**changes):
        return remade(world.config(**usual | changes), world.out).status == "found"

    world.write("lib/__pycache__/helper.pyc", "")
    assert is_current(search={"jobs": 4, "budget": "1h", "confidence": 0.99}, github={"repo": "acme/xla"})
    assert not is_current(bad={"xla": "main~1", "pytorch": "main"})
    assert not is_current(search={"confidence": 0.9999})
    assert not is_current(repos={"xla": {"build_env": {"DEBUG": "1"}}})
    for name in ("crash.txt", "lib/helper.py"):
        text = (world.folder / name).read_text()
        world.write(name, "KeyError: 3\n")
        assert not is_current()
        world.write(name, text)
        assert is_current()


def test_a_folder_that_has_moved_keeps_its_answer(world, found, tmp_path_factory):
    moved = shutil.copytree(world.folder, tmp_path_factory.mktemp("elsewhere") / "job")
    assert remade(moved / "job.yaml", moved / "out").status == "found"


def test_the_answer_is_withdrawn_before_the_search_for_another_begins(world, found, monkeypatch):
    def die(_bisection):
        raise SystemExit

    monkeypatch.setattr(run, "search", die)
    with pytest.raises(SystemExit):
        world.run(reproducer={"env": {"MODE": "new"}})
    assert_withdrawn(world, found)


def test_explain_does_not_leave_the_answer_to_another_question(world, found):
    world.write("repro.py", "import plugin\nplugin.run()\n")
    assert api.explain(world.config(), world.out).status != "found"
    [earlier] = world.out.glob("earlier/*/report.json")
    assert (world.report()["culprits"], json.loads(earlier.read_text())["status"]) == ([], "found")


def unreachable(*_arguments):
    raise InfrastructureError("Git cannot fetch. Check the network.")


@pytest.mark.parametrize("failing", ["bisect_xla.suspects.footprints.fetch_changed", "bisect_xla.driver.ranking.rank"])
def test_a_ranking_that_met_a_fault_is_made_again(world, monkeypatch, failing):
    culprit = world.plant()
    world.write("crash.txt", "ValueError: shapes do not match\n")
    changes = {"expect": {"log": "crash.txt"}, "search": {"budget": "0.001s"}}
    with monkeypatch.context() as outage:
        outage.setattr(failing, lambda *arguments, **_options: unreachable())
        world.run(**changes)
        incomplete = api.plan(world.config(**changes), world.out).ranking
    whole = api.plan(world.config(**changes), world.out).ranking
    assert [each.commit.sha for each in whole] == [culprit] and whole != incomplete


def test_notes_on_reverts_that_met_a_fault_are_made_again(world, monkeypatch):
    culprit = world.plant()
    bad = {"pytorch": world.pytorch.git("rev-parse", "HEAD"), "xla": culprit}
    world.xla.commit('Revert "The culprit"', run="pass")
    with monkeypatch.context() as outage:
        outage.setattr(Mirror, "tip", property(unreachable))
        report = world.run(bad=bad)
    assert culprits(report) == [culprit] and "reverted" not in str(report["caveats"])
    assert "was reverted by" in str(world.run(bad=bad)["caveats"])
