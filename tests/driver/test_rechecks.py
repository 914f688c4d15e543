"""An answer's two sides are run again where it assumes steady inputs, true overlays or a real hang."""

import os
import sqlite3

import pytest

from bisect_xla.commands import job_status
from bisect_xla.config import load_config
from bisect_xla.driver import Request
from bisect_xla.model.errors import UsageError
from bisect_xla.trials import inputs

from ..support.troubles import generated_code
from ..support.world import EXCEPTION, cli, culprits

READ_THE_LIMIT = {
    "a mounted file": "int(open('data/deep/limit').read())",
    "a helper module": "__import__('helper').LIMIT",
    "a variable": "int(os.environ['LIMIT_TOKEN'].removeprefix('secret-value-'))",
}


class Limit:
    """Each commit raises a size, and the reproducer fails when that is above a limit which is one of its inputs."""

    def __init__(self, world, monkeypatch, kind, runtime=None):
        self.world, self._monkeypatch, self._kind = world, monkeypatch, kind
        self.commits = [world.xla.commit(run=f"return {size}") for size in range(8)]
        read = READ_THE_LIMIT.get(kind, f"int(open('{world.folder}/data/deep/limit').read())")
        world.write("repro.py", f"import os, plugin\nif plugin.run() > {read}:\n    raise ValueError('too large')")
        helpers = str(world.folder / "helpers")
        reproducer = {"mounts": ["data:data"]} if kind == "a mounted file" else {}
        if kind == "a helper module":
            reproducer = {"env": {"PYTHONPATH": helpers}, "mounts": [helpers] * (runtime["engine"] == "docker")}
        self.job = {
            "good": {"pytorch": world.pytorch.first, "xla": self.commits[0]},
            "reproducer": reproducer,
            "runtime": {**(runtime or {}), "pass_env": ["LIMIT_TOKEN"]},
        }

    def set(self, limit):
        if self._kind == "a variable":
            self._monkeypatch.setenv("LIMIT_TOKEN", f"secret-value-{limit}")
        elif self._kind == "a helper module":
            self.world.write("helpers/helper.py", f"LIMIT = {limit}")
        else:
            self.world.write("data/deep/limit", str(limit))

    def run(self, limit, **changes):
        self.set(limit)
        return self.world.run(**self.job, **changes)


def said(report):
    return " ".join(report["caveats"])


@pytest.mark.parametrize("kind", READ_THE_LIMIT)
@pytest.mark.parametrize("then", [1, 5], ids=["the good side now fails", "the bad side now passes"])
def test_trials_from_before_an_input_changed_name_no_commit(world, monkeypatch, runtime, kind, then):
    limit = Limit(world, monkeypatch, kind, runtime)
    assert culprits(limit.run(3)) == [limit.commits[4]]
    report = limit.run(then)
    assert culprits(report) == [limit.commits[then + 1]]
    name = {"a mounted file": "data/deep/limit", "a helper module": "helper.py", "a variable": "$LIMIT_TOKEN"}[kind]
    assert name in said(report) and "from before the inputs changed" in said(report)


def test_passes_in_a_quiet_spell_do_not_confirm_the_earlier_trials(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a variable")
    count = f"with open('{world.folder}/runs', 'a') as runs:\n    runs.write('.')\n    number = runs.tell()\n"
    is_quiet = "os.environ['LIMIT_TOKEN'].endswith('1') and 2 <= number <= 6"
    script = (world.folder / "repro.py").read_text().replace("\nif ", f"\n{count}if not ({is_quiet}) and ")
    world.write("repro.py", script)
    assert culprits(limit.run(3)) == [limit.commits[4]]
    (world.folder / "runs").unlink()
    assert culprits(limit.run(1)) in ([limit.commits[2]], [])


def test_a_rotated_token_keeps_the_trials_and_is_never_stored(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a variable")
    first, second = limit.run("3"), limit.run("03")
    assert culprits(second) == [limit.commits[4]] and "the earlier trials are kept" in said(second)
    assert second["trials"][: len(first["trials"])] == first["trials"]
    assert 2 <= second["totals"]["runs"] - first["totals"]["runs"] <= 8
    assert second["totals"]["builds"] == first["totals"]["builds"]
    assert limit.run("03")["totals"]["runs"] == second["totals"]["runs"]
    assert not [file for file in world.out.rglob("*") if file.is_file() and b"secret-value" in file.read_bytes()]


def test_a_variable_that_was_forgotten_costs_no_trial(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a variable")
    limit.run(3)
    monkeypatch.delenv("LIMIT_TOKEN")
    with pytest.raises(UsageError, match=r"the earlier trials had \$LIMIT_TOKEN"):
        world.run(**limit.job)
    report = limit.run(3)
    assert culprits(report) == [limit.commits[4]] and "the earlier trials are kept" in said(report)


def test_trouble_with_an_old_token_is_forgotten(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a variable")
    assert limit.run("expired")["status"] == "good_end_fails"
    assert culprits(limit.run(3)) == [limit.commits[4]]


def test_a_mount_that_is_written_again_with_the_same_contents_has_not_changed(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a mounted file")
    assert limit.run(3)["trials"] == limit.run(3)["trials"]


def test_a_large_file_is_not_read_and_its_change_is_noticed(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a mounted file")
    limit.set(3)
    with (world.folder / "data/shards").open("wb", buffering=0) as file:
        file.truncate(1 << 26)
        os.utime(file.name, (0, 0))
        limit.run(3)
        assert os.stat(file.name).st_atime == 0
        file.write(b"new")
    assert "data/shards" in said(limit.run(3))


def test_a_mount_with_too_many_files_is_taken_to_have_changed(world, monkeypatch):
    monkeypatch.setattr(inputs, "_MOST_NAMED", 1)
    monkeypatch.setattr(inputs, "_MOST_OTHERS", 1)
    limit = Limit(world, monkeypatch, "a mounted file")
    for name in "ab":
        world.write(f"data/{name}", "")
    limit.run(3)
    report = limit.run(5)
    assert culprits(report) == [limit.commits[6]] and "too many files" in said(report)


def test_a_file_that_the_config_does_not_name_is_an_input_once_a_run_reads_its_new_contents(world, monkeypatch):
    limit = Limit(world, monkeypatch, "any file")
    limit.set(3)
    world.run(**{**limit.job, "bad": {"pytorch": world.pytorch.first, "xla": limit.commits[4]}})
    report = limit.run(5)
    assert culprits(report) == [limit.commits[6]] and "data/deep/limit" in said(report)


def test_status_knows_of_a_change_and_writes_nothing(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a variable")
    limit.run(3)
    request = Request(load_config(world.folder / "job.yaml"), world.out)
    monkeypatch.delenv("LIMIT_TOKEN")
    assert job_status(request).next is None
    limit.set(5)
    assert job_status(request).next is not None and not job_status(request).result.culprits
    assert "Inputs changed" not in said(limit.run(3))


def test_report_gives_no_answer_from_before_a_helper_module_changed(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a helper module", {"engine": "local"})
    limit.run(3)
    for then, named in ((3, [limit.commits[4]]), (5, [])):
        limit.set(then)
        cli("report", world.folder / "job.yaml", "--out", world.out)
        assert culprits(world.report()) == named


def test_a_journal_without_fingerprints_keeps_its_trials(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a mounted file")
    first = limit.run(3)
    with sqlite3.connect(world.out / "journal.sqlite") as journal:
        assert journal.execute("DELETE FROM notes WHERE name LIKE 'inputs %'").rowcount
    assert limit.run(3)["trials"] == first["trials"]


def test_no_name_if_the_budget_ends_before_the_sides_are_run_again(world, monkeypatch):
    limit = Limit(world, monkeypatch, "a mounted file")
    limit.run(3)
    report = limit.run(5, search={"budget": "0.01s"})
    assert (report["reason_code"], culprits(report)) == ("budget", [])
    assert limit.commits[6] in {suspect["commit"] for suspect in report["suspects"]}


@pytest.mark.parametrize("jobs", [1, 2])
def test_code_generated_from_a_python_file_does_not_blame_a_native_commit(world, runtime, jobs):
    culprit, job = generated_code(world)
    report = world.run(**job, runtime=runtime, search={"jobs": jobs})
    assert culprits(report) == [culprit] and "did not confirm their overlays" in said(report)
    assert world.run(**job, runtime=runtime)["totals"]["runs"] == report["totals"]["runs"]


def test_code_generated_from_a_python_file_between_ends_that_share_a_build(world):
    culprit, job = generated_code(world)
    good, bad = ({"pytorch": world.pytorch.first, "xla": f"{culprit}{step}"} for step in ("~", ""))
    assert culprits(world.run(**{**job, "good": good, "bad": bad})) == [culprit]


def test_a_native_culprit_costs_at_most_one_true_build_for_each_side(world):
    world.xla.commit(files={"build.sh": 'cp -r plugin "$BISECT_OUT"; cp native.txt "$BISECT_OUT/plugin"'})
    run = f"if open(__path__[0] + '/native.txt').read() == 'broken':\n    {EXCEPTION}"
    start = world.xla.commit(run=run, files={"native.txt": "whole"})
    world.xla.commit(files={"plugin/notes.py": "# before"})
    culprit = world.xla.commit(files={"native.txt": "broken"})
    world.xla.commit(files={"plugin/notes.py": "# after"})
    good = {"pytorch": world.pytorch.first, "xla": start}
    report = world.run(good=good, repos={"xla": {"python_paths": ["plugin/*.py"]}})
    assert culprits(report) == [culprit] and "Not counted" not in said(report)
    assert report["totals"]["builds"] == 1 + 2 + 2  # pytorch, the two that xla's commits share, and the two sides


def test_two_sides_on_one_build_need_no_other(world):
    culprit = world.plant()
    report = world.run(repos={repo: {"python_paths": ["*.py"]} for repo in ("pytorch", "xla")})
    assert (culprits(report), report["totals"]["builds"]) == ([culprit], 2)


HANG = {"expect": {"hang": True}, "reproducer": {"timeout": "1s"}}


def test_a_commit_that_is_only_slower_is_not_blamed_for_a_hang(world, runtime):
    world.xla.commit("Slower", run="import time; time.sleep(1.2)")
    culprit = world.xla.commit("The culprit", run="import time; time.sleep(1000)")
    report = world.run(**HANG, runtime=runtime)
    assert culprits(report) == [culprit] and "is slower, and does not hang" in said(report)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_end_that_is_only_slower_names_no_commit(world, jobs):
    world.xla.commit("Slower", run="import time; time.sleep(1.2)")
    report = world.run(**HANG, search={"min_rate": 0.9, "jobs": jobs})
    assert (report["status"], culprits(report)) == ("not_reproduced", [])
    assert "is slower, and does not hang" in said(report)
