"""Worlds in which each commit is a file, and the reproducer says which files it takes to fail."""

import pytest

from .world import World, merged

REPRODUCER = """
import os, random, framework, plugin

def has(name):
    return any(os.path.exists(f"{{package.__path__[0]}}/{{name}}.py") for package in (framework, plugin))

env = os.environ.get
with open("{counter}", "a") as counter:
    luck = random.Random(counter.tell()).random()
    counter.write(".")
{before}
if luck < {rate} and ({condition}):
    plugin.fail()
"""

steady_and_flaky = pytest.mark.parametrize("rate", [1, 0.5])


class Causes(World):
    def __init__(self, folder):
        super().__init__(folder)
        fail = "def fail():\n    raise ValueError('shapes do not match')\n"
        self.xla.first = self.xla.commit(files={"plugin/__init__.py": fail})

    def add(self, repo, name, text=""):
        repository = getattr(self, repo)
        return repository.commit(f"Add {name}", files={f"{repository.package}/{name}.py": f"# {name}\n{text}"})

    def fails_if(self, condition, rate=1, before=""):
        values = {"condition": condition, "rate": rate, "before": before, "counter": self.folder / "counter"}
        self.write("repro.py", REPRODUCER.format(**values))

    def config(self, **changes):
        return super().config(**merged({"search": {"min_rate": 0.3}}, changes))
