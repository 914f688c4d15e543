"""Ticks of `watch` on a metric and on an output."""

import pytest

from ..support.metrics import METRIC, costing, measuring
from ..support.world import culprits
from .test_watch import tick  # noqa: F401

pytestmark = pytest.mark.in_memory


@pytest.mark.parametrize("noise", [0, 1])
def test_each_slowdown_gets_an_issue_and_its_fix_a_comment(world, github, tick, noise):  # noqa: F811
    def day():
        day.report = tick(**METRIC, good=None)
        return day.report["status"], github.take_writes()

    measuring(world, noise)
    assert day() == ("healthy", [])
    world.pad(2)
    assert day() == ("healthy", [])
    first = world.plant(costing(20))
    assert day() == ("found", [("POST", "issues")])
    assert culprits(day.report) == [first] and "% slower" in github.issues[1]["title"]
    assert day() == ("known", [])
    second = world.pytorch.commit(run=costing(80))
    world.pad(2)
    assert day() == ("found", [("POST", "issues")]) and culprits(day.report) == [second]
    world.xla.commit("A fix", run="pass")
    assert day() == ("known", [("POST", "issues/1/comments")])
    world.pytorch.commit("The other fix", run="pass")
    assert day() == ("healthy", [("POST", "issues/2/comments")])
    assert [comment.splitlines()[0] for comment in github.own_comments()] == ["## Fixed"] * 2


def test_small_rises_add_up_until_they_are_reported(world, tick):  # noqa: F811
    measuring(world)
    endings = []
    for day in range(1, 8):
        world.xla.commit(run=costing(0.45 * day))
        endings.append((report := tick(**METRIC))["status"])
    assert (endings, report["reason_code"]) == (["healthy"] * 6 + ["range"], "gradual")


def test_a_changed_output_gets_an_issue(world, github, tick):  # noqa: F811
    def day():
        day.report = tick(expect={"output": "result.txt"}, good=None)
        return day.report["status"], github.take_writes()

    world.write("repro.py", "import plugin; print(plugin.run(), file=open('result.txt', 'w'))")
    assert day() == ("healthy", [])
    world.pad(2)
    assert day() == ("healthy", [])
    culprit = world.plant("return 1")
    assert day() == ("found", [("POST", "issues")]) and culprits(day.report) == [culprit]
    world.pad(1)
    assert day() == ("known", [])
    world.xla.commit("A fix", run="pass")
    assert day() == ("healthy", [("POST", "issues/1/comments")])
