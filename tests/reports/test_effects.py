from dataclasses import replace

import pytest

from bisect_xla.model.metric import Effect, MetricResult, MetricStep
from bisect_xla.reports import as_html, as_markdown, effects

from ..support.results import BAD, CRASH, FOUND, GOOD, HOSTILE, trial

SLOWER = Effect(100, 112, 0.12, (0.1, 0.14))


def measured(runs, name="time"):
    trials = [
        replace(trial(pair, "pass"), value=value + at % 7, unit="ms")
        for at in range(runs)
        for pair, value in ((GOOD, 97), (BAD, 109))
    ]
    steps, levels = (MetricStep(GOOD, BAD, SLOWER, 1),), {GOOD.key: (100, 99, 101), BAD.key: (112, 111, 113)}
    return replace(FOUND, trials=tuple(trials), metric=MetricResult(name, "ms", SLOWER, steps, levels))


@pytest.mark.parametrize(
    ("name", "unit", "effect", "words"),
    [
        ("time", "s", SLOWER, "12% slower, 10 to 14%"),
        ("step time: (.*)", "", Effect(100, 95, -0.05, (-0.061, -0.04)), "5% faster, 4 to 6.1%"),
        ("memory", "B", Effect(1, 1.5, 0.5, (0.5, 0.5)), "50% larger"),
        ("loss", "", Effect(1, 200, 199, (149, 249)), "200 times higher, 150 to 250 times"),
        ("rate", "it/s", Effect(10, 1, -0.9, (-0.95, -0.8)), "10 times lower, 5 to 20 times"),
        ("time", "s", Effect(1, 1.01, 0.01, (-0.02, 0.04)), "2% faster to 4% slower"),
        ("errors", "", Effect(0, 3, None, None), "3 higher"),
    ],
)
def test_an_effect_is_given_in_words(name, unit, effect, words):
    assert effects.said(MetricResult(name, unit, effect, (), {}), effect) == words


def test_the_plot_has_every_run_and_the_step():
    page = as_html(measured(2500))
    assert page.count("h0") >= 5000 and ">12% slower, 10 to 14%</text>" in page


def test_a_page_with_thousands_of_trials_stays_small():
    crashes = replace(
        FOUND, trials=tuple(trial(*each) for _ in range(2500) for each in ((GOOD, "pass"), (BAD, "target", CRASH)))
    )
    assert len(as_html(crashes)) < 40_000 and len(as_html(measured(2500))) < 120_000


def test_a_pattern_stays_text():
    result = measured(3, name=HOSTILE)
    assert "<script" not in as_html(result) and "12% slower" in as_markdown(result)
