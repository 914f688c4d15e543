"""Jobs on packages from the loopback index. Each package is one module that has its version."""

import yaml

from .world import World, merged

# The reproducer sees the versions as numbers: `a >= 2` holds from a's version 2.0 on, and an absent package is 0.
REPRODUCER = """
import importlib, importlib.util
class Versions(dict):
    def __missing__(self, name):
        return float(importlib.import_module(name).version) if importlib.util.find_spec(name) else 0
def holds(condition):
    return eval(condition, {{}}, Versions())
{before}
if holds({condition!r}):
    raise ValueError("shapes do not match")
"""


class Packages(World):
    def __init__(self, folder, index):
        self.folder, self.out, self.index = folder, folder / "out", index

    def publish(self, name, *versions, **options):
        """Version N is uploaded in month N of 2025."""
        for version in versions or ("1.0", "2.0"):
            module = f"version = '{version.partition('+')[0]}'\n"
            dated = {"day": f"2025-{int(version.partition('.')[0]):02}-01", **options}
            self.index.add(name, version, {f"{name}/__init__.py": module}, **dated)

    def fails_if(self, condition, before=""):
        self.write("repro.py", REPRODUCER.format(condition=condition, before=before))

    def ends(self, good, bad):
        """Writes both files from words such as a1, which means a==1.0."""
        for side, words in (("good", good), ("bad", bad)):
            self.write(f"{side}.txt", "".join(f"{word[:-1]}=={word[-1]}.0\n" for word in words.split()))

    def config(self, **changes):
        base = {
            "good": {"packages": "good.txt"},
            "bad": {"packages": "bad.txt"},
            "reproducer": {"command": "python repro.py"},
            "prebuilt": "pypi",
            "runtime": {"engine": "local", "retries": 0},
        }
        self.write("job.yaml", yaml.safe_dump(merged(base, changes), sort_keys=False))
        return self.folder / "job.yaml"


def guilty(report):
    return sorted((each["name"], each["good"], each["bad"]) for each in report["culprit_packages"])


def environments(report):
    return len({tuple(trial["versions"].items()) for trial in report["trials"]})
