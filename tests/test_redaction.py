import os
import signal
import subprocess
import time

import pytest

from bisect_xla.config import load_config
from bisect_xla.redaction import Redactor

from .support.github import REPO, TOKEN
from .support.world import cli, culprits

FILLER = "aB3" * 12


@pytest.mark.parametrize(
    "text",
    [
        f"ghp_{FILLER}",
        f"github_pat_{FILLER}",
        f"token hf_{FILLER}.",
        f"https://me:{FILLER}@example.com/x",
        f"https://{FILLER}@example.com/x",
        f"'Authorization': 'Bearer {FILLER}'",
        f"x.whl?X-Goog-Signature={FILLER}&a=1",
        f"AUTHORIZATION: basic {FILLER}",
        f"{{'HF_TOKEN': '{FILLER}'}}",
        f"?a=1&sig={FILLER}",
        f"login --token={FILLER}",
        f"password: {FILLER}",
        f"SECRET_KEY={FILLER}",
        f"WANDB_API_KEY={FILLER}",
        f"-----BEGIN PRIVATE KEY-----\n{FILLER}\n{FILLER}\n-----END PRIVATE KEY-----",
    ],
)
def test_what_looks_like_a_secret_is_hidden(text):
    redacted = Redactor().text(text)
    assert FILLER not in redacted and Redactor().text(redacted) == redacted


def test_ordinary_text_is_left_alone(monkeypatch):
    for name, value in {"MAX_TOKENS": "100000000", "SHORT_TOKEN": "1", "APP_CREDENTIALS": __file__}.items():
        monkeypatch.setenv(name, value)
    text = f"100000000 1 {__file__} ssh://git@github.com/a/b http://localhost:80/a@b hf_hub_download EOS_TOKEN=2"
    text += " no kernel for signature=bfloat16_bfloat16_matmul EOS_TOKEN='<|endoftext|>' http://h:80?to=a@b.c"
    assert Redactor().text(text) == text


@pytest.mark.parametrize("typed", ["abc", "'#it''s-long-enough'", "|\n      two\n      lines"])
def test_the_config_is_shown_without_its_secrets_and_still_loads(tmp_path, typed):
    text = "bad: latest\nreproducer:\n  env:\n    PGPASSWORD: {}\n  command: é\n"
    (tmp_path / "c.yaml").write_text(text.format(typed))
    assert load_config(tmp_path / "c.yaml").text == text.format('"[redacted]"')


def test_a_log_keeps_its_other_bytes(tmp_path):
    (tmp_path / "log").write_bytes(b"\xff\r\nopen sesame / open%20sesame\n\x00")
    Redactor([{"db_password": "open sesame"}]).file(tmp_path / "log")
    assert (tmp_path / "log").read_bytes() == b"\xff\r\n[redacted] / [redacted]\n\x00"


def files_with(secret, folder):
    return [file.name for file in folder.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]


def test_nothing_that_is_written_or_posted_holds_a_secret(world, github, monkeypatch):
    secrets = {"passed": "passed-on-value", "own": "in-the-config", "build": "for-the-build", "token": TOKEN}
    monkeypatch.setenv("MINE", secrets["passed"])
    monkeypatch.setenv("HARMLESS", world.pytorch.first)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(world.out / "summary.md"))
    github.add_issue()
    bug = "import os; raise ValueError(os.environ['MINE'] + ' ' + os.environ['DB_PASSWORD'])"
    culprit = world.xla.commit(f"Use {TOKEN}", run=bug)
    config = world.config(
        reproducer={"env": {"DB_PASSWORD": secrets["own"]}},
        repos={"xla": {"build": "echo $PIP_TOKEN; sh build.sh", "build_env": {"PIP_TOKEN": secrets["build"]}}},
        runtime={"pass_env": ["MINE", "HARMLESS"]},
        github={"repo": REPO, "issue": 1},
    )
    ran = cli("run", config, "--out", world.out, "--json")
    [posted] = github.own_comments()
    assert culprits(world.report()) == [culprit] and "ValueError: [redacted] [redacted]" in posted
    assert world.report()["bad"]["pytorch"] == world.pytorch.first
    for secret in secrets.values():
        assert files_with(secret, world.out) == [] and secret not in ran.stdout + ran.stderr + posted


def test_the_log_of_a_killed_job_is_redacted_at_the_next_start(world, monkeypatch):
    monkeypatch.setenv("MINE", "passed-on-value")
    world.plant()
    changes = {"runtime": {"pass_env": ["MINE"]}}
    with subprocess.Popen(world.command(reproducer={"command": "echo $MINE; sleep 60"}, **changes)) as job:
        while not files_with("passed-on-value", world.out / "logs"):
            assert job.poll() is None
            time.sleep(0.1)
        os.kill(job.pid, signal.SIGKILL)
    world.run(**changes)
    assert files_with("passed-on-value", world.out) == []
