import re
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest
import yaml

from bisect_xla import api
from bisect_xla.config import End, load_config
from bisect_xla.config.dates import parse_moment
from bisect_xla.config.values import parse_duration
from bisect_xla.model.errors import UsageError

from ..support.world import EXCEPTION, culprits, schema

MINIMAL = "good: 2.4.0\nbad: 2.9.0\nreproducer:\n  command: python repro.py\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "job.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "job.yaml")

    return load


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("configs/*.yaml")), ids=lambda path: path.name)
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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_saved_on_windows(load, encoding):
    assert load(MINIMAL.replace("\n", "\r\n"), encoding).reproducer.command == "python repro.py"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["Zoë", "café", "größe", "5€"])
def test_letters_beyond_ascii(load, encoding, word):
    assert load(f"{MINIMAL}  setup: echo {word}\n", encoding).reproducer.setup == f"echo {word}"


def test_text_pasted_from_a_web_page(load):
    assert load(MINIMAL.replace(" ", "\xa0")).reproducer.command == "python repro.py"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace(": ", ":\t").replace("\n", "\t\n"),
        lambda text: text.replace("  timeout", "\ttimeout"),
        lambda text: text.replace("\n", "\r"),
        lambda text: re.sub(r"(?m)^ *[a-z_]+:", lambda key: key[0].upper(), text),
        lambda text: text.replace("min_rate", "Min-Rate").replace("tpu", "TPU").replace("v2", "V2"),
        lambda text: f"```yaml\n{text}```\n",
        lambda text: f"---\n{text}---\n",
        lambda text: text.replace("python repro.py", "\u201cpython repro.py\u201d").replace("good", "\u200bgood"),
        lambda text: text.replace("python repro.py", "[python repro.py]"),
        lambda text: text.replace("0.999", "99.9%").replace("32g", "32 GB").replace("90s", "1.5 min"),
        lambda text: text.replace("\n    Mixed_Case: on", " [Mixed_Case=on]"),
        lambda text: text.replace("issue: 7", "issue: #7").replace("a/b", "https://github.com/a/b"),
    ],
)
def test_other_ways_to_type_the_same_config(load, change):
    text = (
        "good: v2.6\nbad:\n  xla: Main\nreproducer:\n  command: python repro.py\n  device: tpu\n  timeout: 90s\n"
        "  env:\n    Mixed_Case: on\nsearch:\n  min_rate: 0.1\n  confidence: 0.999\nruntime:\n  memory: 32g\n"
        "github:\n  repo: a/b\n  issue: 7\n"
    )
    assert change(text) != text
    assert vars(load(change(text))) == vars(load(text))


def test_a_tab_inside_a_value_stays(load):
    assert load(MINIMAL + "  setup: |\n    printf 'a:\tb'\n").reproducer.setup == "printf 'a:\tb'\n"


@pytest.mark.parametrize(
    ("typed", "end"),
    [
        ("https://github.com/pytorch/xla/commit/abcdef1#diff-12", End(xla="abcdef1")),
        ("github.com/pytorch/pytorch/commit/abcdef1.patch", End(pytorch="abcdef1")),
        ("https://hud.pytorch.org/pytorch/pytorch/commit/abcdef1", End(pytorch="abcdef1")),
        ("https://github.com/pytorch/xla/pull/7/commits/abcdef1", End(xla="abcdef1")),
        ("https://github.com/pytorch/xla/pull/7/files", End(xla="pull/7/head")),
        ("https://github.com/pytorch/xla/releases/tag/v2.6.0", End("v2.6.0")),
        ("{PyTorch: https://github.com/fork/torch/tree/release/2.6}", End(pytorch="release/2.6")),
        ("https://git.example.org/team/Plugin/-/commit/abcdef1", End(xla="abcdef1")),
        ("pytorch/xla@abcdef1", End(xla="abcdef1")),
        ("abcdef12+1234567a", End(pytorch="abcdef12", xla="1234567a")),
    ],
)
def test_ends_that_are_pasted(load, typed, end):
    repos = "repos: {xla: {url: 'git@git.example.org:team/plugin.git'}}"
    assert load(MINIMAL.replace("2.4.0", typed) + repos).good == end


@pytest.mark.parametrize(
    "ref",
    [
        "may",
        "march-2025",
        "2025-04-20-fix",
        "release/2025.04.20",
        "12345678",
        "2.10",
        "v2025.4.2",
        "2025.4.0",
        "20250231",
    ],
)
def test_refs_are_not_taken_for_dates(ref):
    assert parse_moment(ref) is None


def test_a_tag_that_looks_like_a_date_and_a_hash_without_its_repository(world):
    world.pad(2)
    for repo in (world.pytorch, world.xla):
        repo.git("tag", "2025.01.02", repo.first)  # on that day, both ends would be the same pair
    culprit = world.xla.commit(run=EXCEPTION)
    assert culprits(world.run(good="2025.01.02", bad=culprit[:9])) == [culprit]


@pytest.mark.parametrize(("tag", "typed"), [("20250420", "20250420"), ("V4.1", "V4.1"), ("3.1.0", "3.1")])
def test_tags_of_other_habits(world, tag, typed):
    world.plant()
    for repo in [world.xla] if tag.isdigit() else [world.pytorch, world.xla]:
        repo.git("tag", tag, repo.first)
    first = api.plan(world.config(good=typed)).pairs[0].pair
    assert (first.pytorch, first.xla) == (world.pytorch.first, world.xla.first)


def test_secrets_in_a_list_of_variables(load):
    config = load(MINIMAL + "  env: [HF_TOKEN=abc12, 'A=abc']")
    assert config.text.endswith("""env: ["HF_TOKEN=[redacted]", 'A=abc']""")
    assert config.reproducer.env == {"HF_TOKEN": "abc12", "A": "abc"}


def test_a_list_of_one_is_a_word_only_if_there_is_such_a_file(load, tmp_path):
    (tmp_path / "my run.sh").touch()
    setups = [load(f"{MINIMAL}  setup: [{word}]").reproducer.setup for word in ("./my run.sh", "./run.sh --fast")]
    assert setups == ["'./my run.sh'", "./run.sh --fast"]


def test_the_home_folder(load, tmp_path, monkeypatch):
    home = tmp_path / "Zoë M"
    home.mkdir()
    (home / "repro.py").touch()
    monkeypatch.setenv("HOME", str(home))
    config = load(MINIMAL.replace("repro.py", "~/repro.py ~/out.py") + "  files: ~/repro.py\nprebuilt: ~/")
    assert config.reproducer.command == f"python '{home}/repro.py' ~/out.py"
    assert (config.reproducer.files, config.prebuilt) == ([home / "repro.py"], str(home))


def test_a_list_of_words_has_our_variables_and_nothing_else_of_the_shells(load):
    command = load(MINIMAL + "  setup: [printf, '%s|', $BISECT_OUT/a b, $HOME, '*', ';', '']").reproducer.setup
    assert subprocess.check_output(["sh", "-c", command], env={"BISECT_OUT": "x y"}) == b"x y/a b|$HOME|*|;||"


@pytest.mark.parametrize(
    ("extra", "is_valid"),
    [
        ("  setup: [sleep, 1]\n  env: {A: 1, B: on, C: }\n  timeout: 90", True),
        ("  mounts: data:/data\n  files: a.py\n  requirements: [numpy]", True),
        ("expect: any\ncluster: auto\npatches: [a.diff, {repo: xla, commit: 1234567}]", True),
        ("search:\nx-build: {a: b}\nrepos: {xla: {x-note: a, python_paths: src/}}", True),
        ("good: {xla: main}", True),
        ("good: {torch: main}", False),
        ("good: {torch: main}\nrepos: {torch: {url: ../torch}}", True),
        ("  timeot: 5m", False),
        ("  timeout: soon", False),
        ("  device: gpu", False),
        ("expect: crash.txt", False),
        ("search: {confidence: 99}", False),
        ("search: {jobs: 0}", False),
        ("github: {issue: 7}", False),
    ],
)
def test_what_the_schema_tells_editors(extra, is_valid):
    schema("config").check_schema(schema("config").schema)
    assert schema("config").is_valid(yaml.safe_load(MINIMAL + extra)) == is_valid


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
        ("colour: red", "job.yaml:5: colour: unknown key. The keys here are repos, good, bad,"),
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
        (
            "  env:\n\tA: 1",
            "job.yaml:6: not YAML: found character '\\t' that cannot start any token. Indent with spaces",
        ),
        ("\tenv: [", "job.yaml:5: not YAML"),
        ("Bad: 2.8.0", "Bad: `bad` is already set, in another spelling"),
        ("  TimeOut: soon", "job.yaml:5: reproducer.timeout: `soon` is not a duration"),
        ("---\ngood: 1", "job.yaml:6: a second config starts here"),
        ("  setup: [cd data, make]", "job.yaml:5: reproducer.setup: a list holds one command's words"),
        ("  setup: [echo, a: b]", "each word of a list has to be text"),
        ("runtime: {memory: lots}", "`lots` is not an amount of memory"),
        ("  setup: ! grep -q x data", "job.yaml:5: YAML would drop this `!`"),
        ("  env: {FLAGS: --a=x,y}", "job.yaml:5: `y` has no value"),
        ("  env: [A=1, A=2]", "`A` is set twice"),
        ('\tsetup: "cut -d,\t-f1"', "the width of a tab would matter"),
        ("search:\n\tx-a: |\n\t\tall:\n\t\t\ttrue", "job.yaml:6: not YAML"),
        (f"  files: {'x' * 300}", "does not exist"),
        ("  pass_pattern: a{99999999999999}", "not a regular expression"),
        ("# \x07", "job.yaml:5: this is not text"),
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
        (MINIMAL.replace("2.4.0", "{torch: abc}"), "`torch` is no repository of this job, which has pytorch and xla"),
        (MINIMAL.replace("2.4.0", "04/05/2025"), "yaml:1: good: .* Write 2025-04-05 or 2025-05-04"),
        (MINIMAL.replace("2.4.0", "20/04/25"), "which number is the year"),
        (MINIMAL.replace("2.4.0", "2025-04-20 10:00 IST"), "`IST` names no one time zone"),
        (MINIMAL.replace("2.4.0", "2025-04-20 25:00"), "not a real date"),
        (MINIMAL.replace("2.4.0", "{xla: a, XLA: b}"), "named twice"),
        (MINIMAL.replace("2.4.0", "https://github.com/a/b/commit/abcdef1"), "which repository is `b`"),
        (MINIMAL.replace("2.4.0", "{xla: pytorch/pytorch@abcdef1}"), "under `xla` leads to pytorch"),
        (MINIMAL.replace("2.4.0", "https://github.com/pytorch/xla/issues/1"), "leads to no commit"),
    ],
)
def test_broken_documents(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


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
        ("2025-04-20T10:00:00.5+0530", "2025-04-20 04:30:00.500"),
        *(
            (day, "2025-04-20 23:59:59")
            for day in (
                *("20250420", "2025.04.20", "20/04/2025", "4/20/2025", "20.4.2025", "20-Apr-2025", "2025-Apr-20"),
                *("April 20, 2025", "apr. 20th 2025", "20 April 2025", "Sunday, 20th of April 2025", "2025-04-20 UTC"),
            )
        ),
        ("04/04/2025", "2025-04-04 23:59:59"),
        ("Sun Apr 20 10:00:00 2025 +0200", "2025-04-20 08:00:00"),  # git log
        ("Sun Apr 20 10:00:00 PDT 2025", "2025-04-20 17:00:00"),  # date
        ("Sun Apr 20 10:00:00 +04 2025", "2025-04-20 06:00:00"),
        ("Sun, 20 Apr 2025 10:00:00 -0700", "2025-04-20 17:00:00"),  # mail
        ("Apr 20, 2025, 3:05 PM GMT+2", "2025-04-20 13:05:00"),  # GitHub
        ("2025-04-20 10:00:00 +0000 UTC", "2025-04-20 10:00:00"),  # Go
        ("2025-04-20 PST", "2025-04-21 07:59:59"),
        ("2025-01-20 9am PT", "2025-01-20 17:00:00"),
        ("2025-04-20 09:00 america/los_angeles", "2025-04-20 16:00:00"),
    ],
)
def test_moments(text, utc):
    assert parse_moment(text) == datetime.fromisoformat(utc).replace(tzinfo=timezone.utc).timestamp()
