from datetime import datetime, timezone
from pathlib import Path

import pytest

from bisect_xla.config import End, load_config
from bisect_xla.config.dates import parse_moment
from bisect_xla.config.values import parse_duration
from bisect_xla.model.errors import UsageError

MINIMAL = "good: 2.4.0\nbad: 2.9.0\nreproducer:\n  command: python repro.py\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "job.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "job.yaml")

    return load


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("configs/*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid_and_their_scripts_exist(path):
    assert (path.parent / load_config(path).reproducer.command.split()[1]).is_file()


def test_values_stay_as_they_were_typed(load):
    config = load(
        "good: 2.10\nbad: {pytorch: 0123456, xla: 12e4567}\n"
        "reproducer: {command: [python, a b.py], env: {A: on, B: 01, C: , D: true}}\n"
    )
    assert (config.good, config.bad) == (End("2.10"), End(pytorch="0123456", xla="12e4567"))
    assert config.reproducer.command == "python 'a b.py'"
    assert config.reproducer.env == {"A": "on", "B": "01", "C": "", "D": "true"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(load, encoding):
    assert load(MINIMAL.replace("\n", "\r\n"), encoding).reproducer.command == "python repro.py"


def test_text_pasted_from_a_web_page(load):
    assert load(MINIMAL.replace(" ", "\xa0")).reproducer.command == "python repro.py"


def test_anchors_and_merges(load):
    config = load(MINIMAL + "x-build: &b {build: make, name: a}\nrepos: {pytorch: *b, xla: {<<: *b, name: b}}")
    assert [(repo.build, repo.name) for repo in config.repositories.values()] == [("make", "a"), ("make", "b")]


def test_paths_start_at_the_configs_folder(load, tmp_path):
    (tmp_path / "data").mkdir()
    config = load(MINIMAL + "  mounts: data:/data\nrepos: {xla: {url: data}, pytorch: {url: 'git@host:a/b.git'}}")
    assert (config.reproducer.mounts[0].source, config.reproducer.mounts[0].target) == (tmp_path / "data", "/data")
    assert (config.repos.xla.url, config.repos.pytorch.url) == (str(tmp_path / "data"), "git@host:a/b.git")


@pytest.mark.parametrize("signal", ["11", "segv", "SIGSEGV"])
def test_signal_spellings(load, signal):
    assert load(MINIMAL + f"expect: {{signal: {signal}}}").expect.signal == "SIGSEGV"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("  timeot: 5m", "job.yaml:5: reproducer.timeot: unknown key. Did you mean `timeout`?"),
        ("colour: red", "job.yaml:5: colour: unknown key. The keys here are good, bad,"),
        ("  timeout: soon", "job.yaml:5: reproducer.timeout: `soon` is not a duration. Write it like 90s"),
        ("  files:\n  - gone.py", "job.yaml:6: reproducer.files: "),
        ("  pass_pattern: '('", "job.yaml:5: reproducer.pass_pattern: not a regular expression"),
        ("  requirements: ['a b']", "`a b` is not a requirement"),
        ("  source: {paths: ../x}", "leaves the repository"),
        ("  device: gpu", "`gpu` does not fit. It should be 'cpu', 'tpu' or 'none'"),
        ("search: {confidence: 99}", "search.confidence: `99` does not fit. It should be less than 1"),
        ("search: release", "job.yaml:5: search: write keys and values here"),
        ("expect: {signal: SIGNOPE}", "`SIGNOPE` is not a signal"),
        ("expect: {log: .}", "is not a readable file"),
        ('  env: {A: "\\0"}', "job.yaml:5: no command or path can hold a NUL"),
        ("expect: crash.txt", "write `any`, or keys such as {log: crash.txt}"),
        ("bad: 2.8.0", "job.yaml:5: `bad` is already set on line 2"),
        ("\tenv: {}", "Indent with spaces, not tabs"),
        ("```", "Remove the Markdown fence"),
        ("x-a: &a [*a]", "an alias refers to itself"),
    ],
)
def test_mistakes_are_named_with_their_line(load, extra, message):
    with pytest.raises(UsageError) as error:
        load(MINIMAL + extra)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "this is not a config"),
        ("bad: 2.9.0", "reproducer: this key is required"),
        (MINIMAL.replace("2.4.0", "2025-02-30"), "not a real date"),
        (MINIMAL.replace("2.4.0", "{torch: abc}"), "unknown key `torch`"),
    ],
)
def test_broken_documents(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


def test_aliases_cannot_explode(load):
    levels = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(UsageError, match="aliases expand"):
        load("\n".join(["x-0: &a0 [x]", *levels]))


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("45", 45), ("0.5 min", 30), ("2d", 172800)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2025-04-20", "2025-04-20 23:59:59"),
        ("2025/4/2", "2025-04-02 23:59:59"),
        ("2025-04-20T10:00:00Z", "2025-04-20 10:00:00"),
        ("2025-04-20 9:30 +02:00", "2025-04-20 07:30:00"),
        ("2025-04-20 10:00:00-07", "2025-04-20 17:00:00"),
    ],
)
def test_moments(text, utc):
    assert parse_moment(text) == datetime.fromisoformat(utc).replace(tzinfo=timezone.utc).timestamp()
