"""The planner for metrics, in the benchmark's simulated worlds."""

import pytest

from benchmarks.metrics import __main__ as benchmark
from benchmarks.metrics.product import conclude, named
from benchmarks.metrics.worlds import Setting, World
from bisect_xla.search import Levels, Measurement


@pytest.mark.parametrize(
    "setting",
    [
        Setting((2,)),
        Setting((5,), offsets=0.3),
        Setting((5, 5)),
        Setting((5,), slow_mode=5),
        Setting((9, 5, 3), is_noisy=False),
    ],
    ids=str,
)
def test_the_planted_steps_are_named(setting):
    for world in (World(setting, f"test {seed}") for seed in range(4)):
        assert named(world) == set(world.steps)


@pytest.mark.parametrize(
    ("setting", "finding"),
    [(Setting(), "not_reproduced"), (Setting(slow_mode=20), "not_reproduced"), (Setting(rise=5), "gradual")],
    ids=str,
)
def test_without_a_step_nothing_is_named(setting, finding):
    assert {conclude(World(setting, f"test {seed}")).finding for seed in range(4)} == {finding}


def test_a_rise_over_a_few_neighbouring_commits_is_gradual_too():
    world = World(Setting(is_noisy=False), "test")
    world.steps = dict.fromkeys(range(201, 209), 1.25)
    assert conclude(world).finding == "gradual" and world.runs < 60


def test_a_build_whose_offset_puts_it_half_way_is_no_side_of_an_answer():
    world = World(Setting((1,), offsets=0.3, is_noisy=False), "test")
    world.steps, world.offsets[100] = {100: 1}, -0.5
    conclusion = conclude(world)
    assert conclusion.finding == "noisy" and conclusion.good < 100 <= conclusion.bad


def test_a_slow_spell_and_an_outlier_are_not_taken_for_a_difference():
    def runs(count):
        values = [(100 + 40 * (10 <= at < 20) + at % 3) * (9 if at == 4 else 1) for at in range(count)]
        return [Measurement("ab"[at.bit_count() % 2], value) for at, value in enumerate(values)]

    size, error = Levels(runs(32), "higher", 0.03).difference("a", "b")
    assert abs(size) < 2 * error < 0.05


@pytest.mark.parametrize("method", benchmark.METHODS)
def test_every_method_of_the_benchmark_finds_a_clean_step(method):
    assert benchmark.outcome(method, Setting((5,), is_noisy=False), "test")["right"]
