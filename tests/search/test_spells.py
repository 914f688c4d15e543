"""Failures that show only while the machine is busy. In a quiet spell, every pair passes."""

import contextlib
import json
import sqlite3
from itertools import groupby

import pytest

from benchmarks.search import measures
from benchmarks.search.journal import Journal
from benchmarks.search.machine import Machine
from benchmarks.search.workers import Team
from benchmarks.search.worlds import Setting, World
from bisect_xla.model.pair import Pair
from bisect_xla.search import Capacity, Conclusion, Knowledge, RouteSearch, Rules, Run, Streaks, Tally, Turns

from ..support.wheel_world import CRASH, WheelWorld
from ..support.world import check, cli, culprits

NO_CHECKS = {"explain": False}


def fails_while_busy(causes, is_quiet, condition="has('bug')"):
    """`is_quiet` may use `run`, which counts the job's runs from 1."""
    causes.fails_if(f"{condition} and not ({is_quiet})", before=f"run = os.path.getsize('{causes.folder}/counter')")


def history(causes):
    causes.pad(1)
    culprit = causes.add("xla", "bug")
    causes.pad(4)
    return culprit


class TestJobs:
    @pytest.mark.parametrize("jobs", [1, 2])
    def test_a_quiet_spell_does_not_put_the_blame_on_a_later_commit(self, causes, jobs):
        culprit = history(causes)
        fails_while_busy(causes, "4 < run <= 30")
        report = causes.run(search={**NO_CHECKS, "jobs": jobs})
        assert culprits(report) == [culprit]
        assert any("from spells in which the failing pairs passed too" in caveat for caveat in report["caveats"])

    def test_a_failure_that_stays_away_names_nothing_until_it_is_back(self, causes):
        culprit, calm = history(causes), causes.folder / "calm"
        fails_while_busy(causes, f"os.path.exists('{calm}')")
        search = {**NO_CHECKS, "min_rate": 0.9}
        cli("try", causes.config(search=search), "bad", "-n", 6, "--out", causes.out)
        calm.touch()
        report = causes.run(search=search)
        assert (report["status"], report["culprits"], report["confidence"]) == ("range", [], None)
        assert report["reason"].startswith("The failure has gone away") and "failed 6 times" in report["reason"]
        assert culprit in [suspect["commit"] for suspect in report["suspects"]]
        assert len({trial["xla"] + trial["pytorch"] for trial in report["trials"][-20:]}) == 1

        calm.unlink()
        cli("try", causes.config(search=search), "bad", "--out", causes.out)
        assert culprits(causes.run(search=search)) == [culprit]

    def test_a_check_does_not_take_a_quiet_spell_for_a_cure(self, causes):
        history(causes)
        quiet_from = causes.folder / "quiet_from"
        quiet_from.write_text("1000")
        fails_while_busy(causes, f"0 < run - int(open('{quiet_from}').read()) <= 20")
        changes = {"reproducer": {"env": {"HARMLESS": "1"}}, "search": NO_CHECKS}
        quiet_from.write_text(str(causes.run(**changes)["totals"]["runs"]))
        assert check(causes.explain("environment", **changes), "environment")["result"] == "refuted"

    def test_a_steady_job_of_the_first_release_stays_finished(self, causes):
        culprit = causes.add("xla", "bug")
        causes.fails_if("has('bug')")
        for end in ("bad", "good"):
            cli("try", causes.config(), end, "-n", 8, "--out", causes.out)

        def status():
            return json.loads(cli("status", causes.config(), "--out", causes.out, "--json").stdout)

        assert status()["next"]["xla"] == culprit, "no pass lies between two failures"
        with contextlib.closing(sqlite3.connect(causes.out / "journal.sqlite")) as db, db:
            db.execute("UPDATE attempts SET attempt = json_remove(attempt, '$.recipe')")
        report = causes.run(search=NO_CHECKS)
        assert (culprits(report), len(report["trials"])) == ([culprit], 16)


def test_a_skipped_bad_end_that_is_python_over_a_wheel(tmp_path):
    world = WheelWorld(tmp_path)
    world.night()
    world.python()
    world.night()
    world.python(run=CRASH)
    assert cli("mark", world.config(), "bad", "skipped", "--out", world.out).returncode == 0
    report = world.run()
    assert (report["status"], report["reason_code"]) == ("not_reproduced", "untestable")
    assert "is marked skipped" in report["reason"]


def runs(text, in_turn=False, share=1):
    """Each letter is a run of the pair of that name, and a capital one has failed."""
    return [Run(Pair(), letter.lower(), letter.isupper(), in_turn, share) for letter in text.replace(" ", "")]


class TestOrder:
    @pytest.mark.parametrize(
        ("text", "quiet"),
        [
            ("BBBBBB gggggggggggg B", 0),  # a pair that has never failed may just be good
            ("BBBBBB gg bbbbbb B", 8),
            ("BBBBBB gggggggggggg G", 12),
            ("bbB bbbbbB bB bbbbbbbbB", 0),  # a rare failure
            ("BBBB" + "b" * 20 + "BB" + "b" * 30, 50),
        ],
    )
    def test_the_passes_of_quiet_spells(self, text, quiet):
        assert len(Streaks(runs(text)).quiet_passes) == quiet

    def test_crashes_that_end_before_the_passes_of_their_batch_make_no_spell(self):
        assert not Streaks(runs(("B" * 8 + "b" * 8) * 3, share=1 / 16)).quiet_passes

    def test_a_quiet_spell_does_not_make_a_pair_untestable(self):
        tally = Tally.of(["target"] * 6 + ["pass", "other"] * 60)
        left = Knowledge({"b": tally}).in_order(runs("B" * 6 + "b" * 60)).tallies["b"]
        assert (left.passes, left.failures, left.untestable) == (0, 6, False)

    @pytest.mark.parametrize(
        ("before", "in_turn", "is_confirmed"),
        [
            ("BBB gggggg", "", False),
            ("BBB gggggg B", "", False),  # a build may have come before the first of those passes
            ("BBB gggggg", "B g B", True),
            ("BbB gggggg", "B g B", False),  # a flaky failure needs more
            ("BbB gggggg", "B gg B gg B g B", True),
            ("BbB", "B xx B xx B xx B x gggggggg B", False),  # those turns were with another pair
        ],
    )
    def test_what_confirms_an_answer(self, before, in_turn, is_confirmed):
        streaks = Streaks(runs(before) + runs(in_turn, in_turn=True))
        assert Turns(streaks, "g", "b").confirm(0.99) == is_confirmed


class TestSimulated:
    @pytest.mark.parametrize("minutes", [10, 60, 240])
    def test_no_name_is_wrong(self, minutes):
        seen = measures.verdicts(Setting(rate=0.5, spell_minutes=minutes, days=2), 15)
        assert seen["right"] + seen["not_reproduced"] + seen["went_away"] == 15 and seen["right"] >= 6

    def test_no_name_is_wrong_with_workers(self):
        for seed in range(6):
            world = World(Setting(spell_minutes=10, days=2), seed)
            conclusion = Team(Machine(world, reuse=True), Capacity(4, 4, 4)).conclude()
            assert conclusion.named.commit == world.culprit

    def test_nothing_is_built_while_the_failure_is_known_to_be_absent(self):
        waits = 0
        for seed in range(6):
            machine = Machine(World(Setting(spell_minutes=30, days=2), seed), reuse=True)
            journal = Journal(machine, RouteSearch(machine.world.timeline, machine, Rules()), Rules())
            while not isinstance(probe := journal.decide(), Conclusion):
                if journal.knowledge.streaks.is_quiet:
                    waits += 1
                    assert journal.knowledge.of(probe.pair).failures
                journal.record(probe.pair, machine.test(probe.pair), probe.in_turn)
        assert waits

    def test_the_sides_of_a_flaky_answer_alternate_with_one_worker(self):
        machine = Machine(World(Setting(rate=0.5, days=2), "any"), reuse=True)
        journal = Journal(machine, RouteSearch(machine.world.timeline, machine, Rules()), Rules())
        step = journal.conclude().named
        turns = [run.pair for run in journal.knowledge.streaks.runs if run.in_turn][-10:]
        assert set(turns) == {step.good, step.bad} and max(len(list(same)) for _, same in groupby(turns)) <= 2

    def test_a_steady_failure_costs_at_most_two_runs_more(self, monkeypatch):
        def counts():
            return [measures.verdict(Setting(days=2), None, (seed, seed))["runs"] for seed in range(30)]

        with_turns = counts()
        monkeypatch.setattr("benchmarks.search.journal.confirmed", lambda decision, *_: decision)
        assert max(more - fewer for more, fewer in zip(with_turns, counts(), strict=True)) <= 2
