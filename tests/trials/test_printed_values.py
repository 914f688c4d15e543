import pytest

from bisect_xla.config import Metric
from bisect_xla.model.ending import Ending
from bisect_xla.model.failure import Reading
from bisect_xla.model.pair import Pair
from bisect_xla.model.trial import Attempt
from bisect_xla.oracles import MetricOracle
from bisect_xla.trials.metrics import with_printed_value

USUAL = "time: ([0-9.]+)"


@pytest.fixture
def read(tmp_path):
    def one(text, pattern=USUAL, **keys):
        (log := tmp_path / "log").write_bytes(text.encode())
        attempt = Attempt(Pair(), "run", Ending(0), 1, "log", Reading())
        return with_printed_value(attempt, log, Metric(pattern=pattern, **keys))

    return one


@pytest.mark.parametrize(
    ("text", "pattern", "value", "unit"),
    [
        ("time: 12.5", USUAL, 12.5, ""),
        ("time: 12.", USUAL, 12, ""),
        ("time: 1.5e-3 s", USUAL, 0.0015, "s"),
        ("time: 1,234.5ms", USUAL, 1234.5, "ms"),
        ("time: 1_234_567", USUAL, 1234567, ""),
        ("time: 0.123,456", USUAL, 0.123, ""),
        ("time: 12, 345", USUAL, 12, ""),
        ("time: 5,123,ok", "time: ([0-9]+),", 5, ""),
        ("3,100.0", r"^\d+,([0-9.]+)", 100, ""),
        ("3,100,250", r"^\d+,([0-9.]+)", 100, ""),
        ("p50:20.0ms", "p50:([0-9.]+)", 20, "ms"),
        ("p50:20.0ms", "p50:", 20, "ms"),
        ("took 1,234.5 ms", "([0-9.]+) ms", 1234.5, "ms"),
        ("eval time: 4", "(train|eval) time: ([0-9.]+)", 4, ""),
        ("time: 1,5 s", "time: ([0-9,]+)", 1.5, "s"),
        ("loss -0.25", "loss -?([0-9.]+)", -0.25, ""),
        ("loss-0.25", "loss-([0-9.]+)", 0.25, ""),
        ("\x1b[1mtime:\x1b[0m 3 µs\r\n", USUAL, 3, "µs"),
        ("time: 7 samples", USUAL, 7, ""),
        ("time: 7 ms/step", USUAL, 7, "ms/step"),
        ("time: 1.5k tokens", USUAL, 1500, ""),
        ("peak: 1.5 GiB", r"peak: (\S+ \S+)", 1.5, "GiB"),
        ("real\t1m2.5s", r"real\s+(\S+)", 62.5, "s"),
        ("time: 1:02:03.5", USUAL, 3723.5, "s"),
        ("step 3 time: 8 ms", "time:", 8, "ms"),
        ("step 3 time: 8 ms", r"step \d+ time: \d+", 8, "ms"),
        ("12:30:01 step 3: 8", r"step \d+: (\d+)", 8, ""),
        ("time: 900\ntime: 5\rtime: 6 time: 7\ntime: 90", USUAL, 6.5, ""),
        ("time: 2 s\ntime: 1.1 s\ntime: 900 ms", USUAL, 1000, "ms"),
        ("time: 9s/it\ntime: 2s/it\ntime: 1.5it/s", USUAL, 1, "it/s"),
    ],
)
def test_numbers_are_read_as_programs_print_them(read, text, pattern, value, unit):
    attempt = read(text, pattern)
    assert (attempt.value, attempt.unit) == (pytest.approx(value), unit)


@pytest.mark.parametrize(("warm_up", "value"), [(None, 6.5), (0, 5.5), (9, 10), (10, None)])
def test_the_first_values_are_left_out(read, warm_up, value):
    assert read("".join(f"time: {number}\n" for number in range(1, 11)), warm_up=warm_up).value == value


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "It printed no number"),
        ("loading\nepoch 1\nTime = 3\nTime = 4", "Nearest: `Time = 3`"),
        ("time: nan", "printed nan"),
        ("time: 1e999", "printed nan or inf"),
        ("time: 1\ntime: 1 s\ntime: 1 MB", "units that do not compare"),
    ],
)
def test_a_missing_number_is_no_evidence_and_says_why(read, text, why):
    trial = MetricOracle().judge(read(text, r"time: (\S+)"))
    assert trial.outcome == "skipped" and why in trial.why


def test_all_runs_are_converted_to_the_unit_of_the_first(read):
    oracle = MetricOracle().calibrated([MetricOracle().judge(read("time: 950 ms"))])
    assert oracle.judge(read("time: 1.2 s")).value == pytest.approx(1200)
    assert not oracle.judge(read("time: 1.2 MB")).is_evidence
