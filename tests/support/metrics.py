"""Histories in which commits add to a number that the reproducer prints."""

METRIC = {"expect": {"metric": {"pattern": "step time: ([0-9.]+)"}}}
# The noise is seeded with the run's number. A noisy machine also drifts, and has outliers.
REPRODUCER = """
import math, random, {packages}
with open({counter!r}, "a") as counter:
    counter.write(".")
    number = counter.tell()
chance = random.Random(number)
value = 100 + {costs}
value += {noise} * (chance.gauss(0, 1) + 2 * math.sin(number / 15) + 20 * (chance.random() < 0.04))
print(f"step time: {{value:.3f}} ms")
"""


def measuring(world, noise=0, costs=None, packages=None):
    """Writes a reproducer that prints 100 ms, plus what each package's `run` returns."""
    names = list(world.packages.values()) if packages is None else packages
    costs = costs or " + ".join(f"({name}.run() or 0)" for name in names)
    settings = {"packages": ", ".join(names), "counter": str(world.folder / "counter"), "costs": costs, "noise": noise}
    world.write("repro.py", REPRODUCER.format(**settings))


def costing(milliseconds):
    return f"return {milliseconds}"


def steps(report):
    return [(step["commit"], round(step["change"], 2)) for step in report["metric"]["steps"]]
