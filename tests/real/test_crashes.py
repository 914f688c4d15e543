"""Real crashes of the published wheels keep their identity, and stay apart from each other."""

import contextlib
import os
import subprocess
from itertools import combinations, product
from pathlib import Path

import pytest
import yaml

from bisect_xla.config import load_config
from bisect_xla.crashes import compare, read_log
from bisect_xla.driver.opening import open_job
from bisect_xla.journal import Journal
from bisect_xla.model.progress import Progress
from bisect_xla.storage import Cache, default_root

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]
TPU_LOG = ROOT.parent / "shared/data/reports/eager-spmd-flake.log"
FOUR_DEVICES = {"CPU_NUM_DEVICES": 4}


@contextlib.contextmanager
def job(folder, script, first, last, env=None):
    config = {
        "good": first,
        "bad": last,
        "reproducer": {
            "command": f"python {script}.py",
            "files": f"{ROOT}/configs/reproducers/{script}.py",
            "env": env,
        },
        "prebuilt": "pypi",
        "runtime": {"engine": "local"},
        "search": {"depth": "release"},
    }
    (folder / f"{script}.yaml").write_text(yaml.safe_dump(config))
    with (
        contextlib.closing(Journal(folder / script)) as journal,
        open_job(load_config(folder / f"{script}.yaml"), Cache(default_root()), journal, Progress()) as opened,
    ):
        yield opened


def on_every_release(*arguments):
    with job(*arguments) as opened:
        return {pair.release: opened.runner.attempt(pair).reading.failure for pair in opened.timeline.pairs}


def unmatched(failures):
    return [(a, b, m.why) for a, b in combinations(failures, 2) if not (m := compare(failures[a], failures[b])).same]


def test_two_silent_segfaults_each_match_themselves_and_never_the_other(tmp_path):
    cleared = on_every_release(tmp_path, "clear_pending_ir", "2.7.0", "2.9.0")
    late = on_every_release(tmp_path, "spmd_late_enable", "2.3.0", "2.9.0", FOUR_DEVICES)
    assert (len(cleared), len(late)) == (4, 10)
    assert {failure.signal for failure in [*cleared.values(), *late.values()]} == {"SIGSEGV"}
    assert (unmatched(cleared), unmatched(late)) == ([], [])
    assert {compare(a, b).same for a, b in product(cleared.values(), late.values())} == {False}


def test_an_abort_matches_itself_across_its_wordings(tmp_path):
    aborts = on_every_release(tmp_path, "index_empty", "2.1.0", "2.3.0")
    assert [failure.signal for failure in aborts.values()] == ["SIGABRT"] * 3
    assert unmatched(aborts) == []


@contextlib.contextmanager
def busy_cores():
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@pytest.mark.skipif(not TPU_LOG.exists(), reason="needs the log of pytorch/xla issue 9046, which is not ours to ship")
def test_a_race_caught_on_cpu_matches_its_report_from_a_tpu(tmp_path):
    with job(tmp_path, "eager_spmd_race", "2.8.0", "2.9.0", FOUR_DEVICES) as opened, busy_cores():
        runs = (opened.runner.attempt(opened.timeline.pairs[-1]).reading.failure for _ in range(80))
        caught = next(failure for failure in runs if failure.kind != "none")
    with TPU_LOG.open("rb") as log:
        assert compare(caught, read_log(log).failure).same
