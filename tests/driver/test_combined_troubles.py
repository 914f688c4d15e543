"""Real jobs on seeded histories that combine the ways to a wrong name. BISECT_XLA_TEST_TROUBLES says how many."""

import os
import random

import pytest

from ..support.troubles import PLACES
from ..support.world import culprits

# In the last three, a false overlay or another pair's kernel lies beside a broken stretch.
SEEDS = sorted({*range(int(os.environ.get("BISECT_XLA_TEST_TROUBLES", "4"))), 12, 43, 55})
COMMITS = 10
BUILD = """
cp -r plugin "$BISECT_OUT"
sed s/SPEC/GENERATED/ plugin/spec.py > "$BISECT_OUT/plugin/generated.py"
"""
# Each commit raises a size. The plug-in may keep it under a version, which only some commits change.
PLUGIN = """
import os, pathlib, tempfile
from . import generated, spec, state
def size():
    here, size = pathlib.Path(__file__).parent, {source}
    if (place := {place}) is None:
        return size
    kept = pathlib.Path(place) / f"kernel-{{state.VERSION}}"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(str(size))
    return int(kept.read_text())
"""
# It fails if the size is above a limit, which is one of its inputs. The dice are seeded with the run's number.
REPRODUCER = """
import os, random, sys, threading, time, plugin
sys.stdout.buffer.write({noise!r})
with open({dice!r}, "a") as dice:
    dice.write(".")
    number = dice.tell()
is_busy = not {spells} or number < 20 or random.Random(f"{seed} spell {{number // 25}}").random() < 0.5
def fail(words="shape mismatch"):
    raise ValueError("bad token <code> " + words)
if plugin.state.IS_BROKEN:
    fail("device is not initialised")
if plugin.size() > {limit} and is_busy and random.Random(f"{seed} {{number}}").random() < {rate}:
    {failure}
time.sleep(1.1 * plugin.state.IS_SLOW)
"""
FAILURES = {"exception": "fail()", "in a thread": "threading.Thread(target=fail).start()", "abort": "os.abort()"}
LIMITS = {"a mount": "int(open('data/limit').read())", "a variable": "int(os.environ['LIMIT'])"}


class Troubles:
    def __init__(self, world, seed):
        chance = random.Random(seed)
        self.world, self.seed, self._chance = world, seed, chance
        self.is_generated, self.has_overlays = chance.random() < 0.5, chance.random() < 0.7
        self.place = chance.choice([None, None, "at a fixed path", *PLACES])
        self.hangs = chance.random() < 0.05
        self.failure = chance.choice(list(FAILURES))
        self.is_described = self.hangs or self.failure == "in a thread"
        self.rate = 1 if self.hangs else chance.choice([1, 1, 0.8, 0.5])
        self.spells = not self.hangs and chance.random() < 0.2
        self.input = chance.choice(list(LIMITS))
        self.change = chance.randrange(1, COMMITS)  # the first bad commit
        self.earlier_change = chance.choice([None, self.change, chance.randrange(1, COMMITS)])
        self.breakage = chance.choice([None, "does not build", "fails in another way"])
        start = chance.randrange(1, COMMITS - 2)
        self.broken = range(start, start + 2) if self.breakage else ()
        self.commits = self._write_history()

    def _write_history(self):
        chance, commits, version = self._chance, [], 0
        place = repr(str(self.world.folder / "kernels")) if self.place == "at a fixed path" else PLACES.get(self.place)
        source = "generated.GENERATED" if self.is_generated else "spec.SPEC"
        for at in range(COMMITS):
            version += chance.random() < 0.3
            breakage = self.breakage if at in self.broken else None
            state = {
                "VERSION": version,
                "IS_BROKEN": breakage == "fails in another way",
                "IS_SLOW": self.hangs and at >= self.change - 2 and at > 0,
            }
            files = {
                "plugin/__init__.py": PLUGIN.format(source=source, place=place),
                "plugin/spec.py": f"SPEC = {at}",
                "plugin/state.py": "".join(f"{name} = {value}\n" for name, value in state.items()),
                "build.sh": BUILD + "exit 1" * (breakage == "does not build"),
            }
            commits.append(
                self.world.xla.commit(files=files | ({"native.cpp": str(at)} if chance.random() < 0.3 else {}))
            )
        reproducer = REPRODUCER.format(
            noise=chance.choice([b"", b"\xff\xfe\x00\x00\x01\x00\n"]),
            dice=str(self.world.folder / "dice"),
            seed=self.seed,
            spells=self.spells,
            limit=LIMITS[self.input],
            rate=self.rate,
            failure="time.sleep(1000)" if self.hangs else FAILURES[self.failure],
        )
        self.world.write("repro.py", reproducer)
        return commits

    def run(self, change, monkeypatch):
        """Sets the limit so that `change` is the first bad commit."""
        if self.input == "a variable":
            monkeypatch.setenv("LIMIT", str(change - 1))
        self.world.write("data/limit", str(change - 1) * (self.input == "a mount"))
        return self.world.run(
            good={"pytorch": self.world.pytorch.first, "xla": self.commits[0]},
            reproducer={"mounts": ["data:data"], "timeout": "1s" if self.hangs else "1m"},
            repos={"xla": {"python_paths": ["plugin/*.py"] * self.has_overlays}},
            runtime={"pass_env": ["LIMIT"]},
            search={"min_rate": 0.3, "confidence": 0.999},
            **({"expect": {"hang": True} if self.hangs else {"message": "shape"}} if self.is_described else {}),
        )

    def may_hide(self, change):
        """Whether no evidence might be had for that commit."""
        return self.spells or self.place == "at a fixed path" or change in self.broken or change - 1 in self.broken

    def check(self, report, change):
        culprit = self.commits[change]
        assert culprits(report) == [culprit] or (not culprits(report) and self.may_hide(change)), report["reason"]
        if report["status"] == "range":
            assert culprit in {suspect["commit"] for suspect in report["suspects"]}, report["reason"]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_combination_of_troubles_names_an_innocent_commit(world, monkeypatch, tmp_path_factory, seed):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    troubles = Troubles(world, seed)
    if troubles.earlier_change:
        troubles.check(troubles.run(troubles.earlier_change, monkeypatch), troubles.earlier_change)
        for log in sorted(world.out.glob("logs/*"))[:: seed % 3 + 1]:  # as log rotation does
            log.write_text("")
    report = troubles.run(troubles.change, monkeypatch)
    print(f"\nended as {report['status']} {report['reason_code']}")  # `pytest -rP` shows it
    troubles.check(report, troubles.change)
