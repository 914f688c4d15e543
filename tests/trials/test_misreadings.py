"""Logs and configs that are easy to misread. Each job ends with the right commit, or with none and the true reason."""

import contextlib
import gzip
import re
import sqlite3
from dataclasses import replace

import pytest

from bisect_xla import api
from bisect_xla.config import load_config
from bisect_xla.config.settings import Settings
from bisect_xla.engines import Bind, Command, Engine
from bisect_xla.model.ending import Ending
from bisect_xla.model.errors import InfrastructureError
from bisect_xla.model.pair import Pair
from bisect_xla.oracles import Target, judge
from bisect_xla.trials import LogReader

from ..crashes.samples import read, traceback
from ..support.world import EXCEPTION, culprits

PASSED, FAILED = Ending(exit_code=0), Ending(exit_code=1)
FILLER = "step 1 of many\n" * 80_000  # more than the reader takes whole
IN_A_THREAD = """\
import threading, framework, plugin
print({before}, end="")
thread = threading.Thread(target=plugin.run)
thread.start()
thread.join()
print({after}, end="")
"""
FLOOD = "('.' * 999 + '\\n') * 1000"


def dead_thread(error, *functions):
    report = traceback(error, *functions or ["work"]).replace("<module>", "_bootstrap_inner")
    return f"Exception in thread Thread-1:\n{report}"


def unlike_words(count):
    return ["".join("ghijklmnop"[int(digit)] for digit in f"{number:03}") for number in range(count)]


def printed_tracebacks(count):
    return "".join(traceback(f"KeyError: '{word}'", word) for word in unlike_words(count))


@pytest.fixture
def logs(world):
    """Writes a trial's log, and returns its attempt with the reader and the target of a config."""

    def logs(text, ending=PASSED, **changes):
        config = load_config(world.config(**changes))
        (world.folder / "log").write_bytes(text.encode() if isinstance(text, str) else text)
        reader = LogReader(config, world.folder)
        attempt = reader.attempt(Pair("a", "b"), "run", ending, 1, world.folder / "log")
        return attempt, reader, Target(config.expect, None)

    return logs


@pytest.fixture
def outcome(logs):
    def outcome(text, ending=PASSED, **changes):
        attempt, _, target = logs(text, ending, **{"expect": {"exception": "ValueError"}, **changes})
        return judge(attempt, target).outcome

    return outcome


@pytest.fixture
def _short_logs(monkeypatch):
    """The supervisor keeps 100 KB at each end, so that a test need not print 290 MB."""
    start = Engine.__init__

    def start_with_limits(engine, scratch):
        start(engine, scratch)
        script = engine.guest / "supervisor.py"
        script.write_text(re.sub(r"(?m)^(LOG_HEAD|LOG_TAIL) = .*", r"\1 = 100_000", script.read_text()))

    monkeypatch.setattr(Engine, "__init__", start_with_limits)


def test_two_messages_that_differ_after_a_tag_are_two_failures(world):
    world.xla.commit(run="raise ValueError('bad token <code> device is not initialised')")
    world.xla.commit(run="raise ValueError('bad token <code> shape mismatch')")
    report = world.run()
    assert (culprits(report), report["reason_code"]) == ([], "untestable")
    assert report["failure"]["message"] == "bad token <code> shape mismatch"


@pytest.mark.parametrize(
    "message",
    [
        "<pre>one</pre> and<br>two",
        "&lt;pad&gt; is not <pad>",
        "see [the guide](https://example.invalid/guide)",
        "\u2018a\xa0b\u2019 is not \u201ca\u200bb\u201d",
        r"no match for \_\_ or \*\*",
        r"an escape \x1b[0m and a shape [3m",
        "a stray `",
        "a stray |",
        "wrapped: `KeyError: 3` twice",
        'File "a.py", line 1 differs from File "b.py", line 2',
    ],
)
def test_a_trials_message_is_read_as_it_was_printed(logs, message):
    attempt, *_ = logs(traceback(f"\x1b[31mValueError\x1b[0m: {message}"), FAILED)
    assert attempt.reading.failure.raw_message == message


def test_a_pasted_tag_is_markup_only_if_it_is_closed_or_starts_its_line():
    assert read(traceback("ValueError: bad token <code> here")).failure.message == "bad token <code> here"
    assert read(f"See <code>{traceback('ValueError: bad').strip()}</code> here").failure.message == "bad"


def test_a_log_that_starts_with_binary_data_keeps_its_exception(world):
    world.write("repro.py", IN_A_THREAD.format(before="'A\\0\\0\\0' * 300", after="''"))
    culprit = world.plant()
    assert culprits(world.run(expect={"exception": "ValueError"})) == [culprit]


def test_a_log_that_starts_like_an_archive_is_not_unpacked(outcome):
    assert outcome(gzip.compress(b"weights") + dead_thread("ValueError: late").encode()) == "target"


@pytest.mark.usefixtures("_short_logs")
def test_a_thread_that_dies_in_the_middle_of_endless_output(world, runtime):
    world.write("repro.py", IN_A_THREAD.format(before=FLOOD, after=FLOOD))
    culprit = world.xla.commit(run="assert False")
    world.xla.commit(files={"plugin/__init__.py": "def run():\n    assert False\nimport sys; sys.stdout = None\n"})
    report = world.run(runtime=runtime, expect={"exception": "AssertionError"})
    assert culprits(report) == [culprit]
    assert max(log.stat().st_size for log in world.out.glob("logs/*")) < 600_000


@pytest.mark.usefixtures("_short_logs")
def test_the_users_patterns_are_seen_in_the_middle_of_endless_output(world, runtime):
    world.write("repro.py", IN_A_THREAD.format(before=FLOOD, after=FLOOD))
    world.xla.commit(run="print('all is well')", subject="Before the range")
    good = {"xla": world.xla.git("rev-parse", "HEAD")}
    world.xla.commit(run="print('the node is gone'); import atexit, os; atexit.register(os._exit, 1)")
    report = world.run(
        good=good,
        runtime=runtime,
        reproducer={"pass_pattern": "^all is well$"},
        patterns={"incompatible": "^the node is gone"},
    )
    assert (culprits(report), report["trials"][0]["outcome"]) == ([], "incompatible")
    world.xla.commit(run=EXCEPTION)
    report = world.run(
        good=good,
        bad={"xla": world.xla.git("rev-parse", "HEAD")},
        runtime=runtime,
        reproducer={"pass_pattern": "^all is well$"},
        patterns={"incompatible": "^the node is gone"},
        expect={"message": "shapes"},
    )
    assert (report["good"]["xla"], report["good"]["runs"] > 0) == (good["xla"], True)


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        ("", "pass"),
        (dead_thread("ValueError"), "target"),
        (dead_thread("ValueError: deep", *["recurse"] * 900), "skipped"),
        (dead_thread("ValueError: late").partition("\n")[2].replace("_bootstrap_inner", "_wrap"), "target"),
        ("=== 1 failed, 2 passed in 0.31s ===\n", "other"),
        ("Ran 2 tests in 0.1s\n\nFAILED (errors=1)\n", "other"),
        ((dead_thread("KeyError: 1") + "." * 40_000 + "\n") * 80, "skipped"),
        ("[bisect-xla: 18000000 bytes of output left out]\n", "skipped"),
    ],
    ids=["nothing", "thread", "endless stack", "process", "pytest", "unittest", "too many", "cut by 0.1.0"],
)
def test_the_middle_of_a_long_log_among_harmless_tracebacks(outcome, middle, expected):
    noise = printed_tracebacks(30) + FILLER
    assert outcome(noise + middle + FILLER + noise) == expected


def test_a_pass_pattern_that_may_have_been_cut_out_is_no_failure(outcome):
    changes = {"reproducer": {"pass_pattern": "done"}, "expect": "any"}
    assert outcome("start\n*** part of the log is left out ***\nend\n", **changes) == "skipped"
    assert outcome("start\nend\n", **changes) == "target"


@pytest.mark.parametrize(
    ("before", "expect"),
    [
        (printed_tracebacks(70), {"exception": "ValueError"}),
        (traceback("ValueError: shard 7 is lost", "work", "run"), {"exception": "ValueError"}),
        (dead_thread("ValueError: shard 3 is lost", "work", "run"), {"message": "shard 7"}),
        (dead_thread("ValueError: shard 7 is lost", "work", "run", "save"), {"frames": ["work", "load"]}),
    ],
    ids=["many others", "printed first", "another number", "another caller"],
)
def test_other_tracebacks_do_not_crowd_out_the_hunted_thread(outcome, before, expect):
    assert outcome(before, expect=expect) == "pass"
    hunted = dead_thread("ValueError: shard 7 is lost", "work", "run", "load")
    assert outcome(before + hunted, expect=expect) == "target"


def test_more_dead_threads_than_a_reading_holds_are_no_pass(outcome):
    assert outcome("".join(dead_thread(f"KeyError: '{word}'") for word in unlike_words(30))) == "skipped"


def test_the_expected_message_is_found_among_the_errors_of_a_long_failed_run(outcome):
    noise = printed_tracebacks(30) + FILLER
    log = noise + traceback("OSError: shard 7 is lost") + FILLER + noise
    assert outcome(log, FAILED, expect={"message": r"shard \d is lost"}) == "target"


@pytest.mark.parametrize(("jobs", "is_of_0_1_0"), [(1, False), (1, True), (2, False)])
def test_emptied_logs_keep_their_crashes(world, jobs, is_of_0_1_0):
    culprit = world.plant()
    changes = {"reproducer": {"command": "python repro.py | cat"}, "search": {"jobs": jobs}}
    first = world.run(**changes)
    if is_of_0_1_0:
        with contextlib.closing(sqlite3.connect(world.out / "journal.sqlite")) as db, db:
            db.execute("UPDATE attempts SET attempt = json_remove(attempt, '$.log_size', '$.log_crc')")
    for log in world.out.glob("logs/*"):
        log.write_bytes(b"")
    again = world.run(**changes)
    assert (culprits(again), again["trials"]) == ([culprit], first["trials"])


ROTATIONS = {
    "emptied": lambda log: log.write_bytes(b""),
    "shortened": lambda log: log.write_bytes(log.read_bytes()[:60]),
    "replaced": lambda log: log.write_bytes(b"." * log.stat().st_size),
    "compressed": lambda log: log.write_bytes(gzip.compress(log.read_bytes())),
    "deleted": lambda log: log.unlink(),
}


@pytest.mark.parametrize("is_of_0_1_0", [False, True])
@pytest.mark.parametrize("rotation", ROTATIONS)
def test_only_a_whole_log_is_judged_again(world, logs, rotation, is_of_0_1_0):
    text = dead_thread("ValueError: late") + "done\n"
    attempt, *_ = logs(text)
    attempt = replace(attempt, log_size=None, log_crc=None) if is_of_0_1_0 else attempt
    _, stricter, _ = logs(text, reproducer={"pass_pattern": "never printed"})
    assert not stricter.reread(attempt).printed_pass
    ROTATIONS[rotation](world.folder / "log")
    assert stricter.reread(attempt) == attempt


def test_a_workers_redacted_log_is_judged_again(world):
    world.plant("raise ValueError('no access with hf_' + 'a' * 34)")
    assert world.run(search={"jobs": 2})["failure"]["message"] == "no access with [redacted]"
    again = world.run(search={"jobs": 2}, patterns={"incompatible": "no access"})
    assert "target" not in {trial["outcome"] for trial in again["trials"]}


def test_a_log_that_is_emptied_during_its_run_is_no_verdict(engine, tmp_path):
    script = "echo crash; until [ -s log ]; do sleep 0.01; done; : > log"
    command = Command(script, tmp_path, engine.base_env, tmp_path / "log", 60, [Bind(tmp_path, writable=True)])
    with pytest.raises(InfrastructureError, match="was changed while"):
        engine.run(command)


ODD = "a\xa0b\u200bc\ufeffd"


@pytest.mark.parametrize("indent", ["  ", "\xa0\xa0", " \xa0", "\t"])
@pytest.mark.parametrize(
    ("typed", "value"),
    [
        (f'"{ODD}"', ODD),
        (f"\u200b'\xa0{ODD}\u200b'\xa0\xa0#\xa0why", f"\xa0{ODD}\u200b"),
        (f"|\xa0\n>>one\n>>{ODD}\xa0\n", f"one\n{ODD}\xa0\n"),
        (f">-\n>>{ODD}\n>>{ODD}", f"{ODD} {ODD}"),
        (f"echo\xa0'{ODD}'\u200b", f"echo '{ODD}'"),
    ],
    ids=["double", "single", "literal", "folded", "shell"],
)
def test_odd_spaces_stay_in_quotes_and_blocks(tmp_path, indent, typed, value):
    text = f"```yaml\nbad:\xa0latest\nreproducer:\n>command:\xa0{typed}\n>\u200btimeout: 5\n```\n"
    (tmp_path / "job.yaml").write_text(re.sub(r"(?m)^>+", lambda depth: indent * len(depth[0]), text))
    reproducer = load_config(tmp_path / "job.yaml").reproducer
    assert (reproducer.command, reproducer.timeout) == (value, 5)


def test_a_block_may_start_with_a_no_break_space(tmp_path):
    (tmp_path / "job.yaml").write_text(f"bad: latest\nreproducer:\n  command: |\n    \xa0one\n    {ODD}\n")
    assert load_config(tmp_path / "job.yaml").reproducer.command == f"\xa0one\n{ODD}\n"


@pytest.mark.parametrize("typed", [ODD, f'"{ODD}"'])
def test_odd_spaces_stay_in_an_option_and_in_the_config_that_it_becomes(tmp_path, typed):
    settings = Settings()
    for assignment in ("bad=latest", "reproducer.command=true", f"reproducer.env.TEXT={typed}"):
        settings.add_typed(assignment)
    (tmp_path / "job.yaml").write_text(settings.as_yaml())
    for config in (settings.as_config(tmp_path / "job.yaml"), load_config(tmp_path / "job.yaml")):
        assert config.reproducer.env == {"TEXT": ODD}


def test_the_reproducer_gets_the_no_break_space_that_sets_the_bug_off(world):
    world.xla.commit(run="import os; assert ' ' not in os.environ['TEXT'], 'a plain space'")
    culprit = world.xla.commit(run="import os; assert os.environ['TEXT'].isalpha(), 'a plain space'")
    path = world.config(reproducer={"env": {"TEXT": "PLACE"}}, search={"explain": False})
    path.write_text(path.read_text().replace("PLACE", '"a\xa0b"'))
    assert [commit.sha for commit in api.run(path, world.out).culprits] == [culprit]


def test_a_dead_thread_that_nobody_asked_about_is_pointed_out(world):
    world.plant("import threading; threading.Thread(target=lambda: 1 / 0).start()")
    report = world.run()
    assert report["status"] == "not_reproduced" and "died of ZeroDivisionError" in report["reason"]
