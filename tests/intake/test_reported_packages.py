"""`init` on reports that name two versions of another package than torch_xla."""

import pytest

from bisect_xla.config import load_config

from ..support.world import cli

pytestmark = pytest.mark.in_memory
TRACE = """
Traceback (most recent call last):
  File "/venv/lib/python3.11/site-packages/transformers/trainer.py", line 5, in train
    step()
ValueError: shapes do not match
"""


def drafted(folder, text, *options):
    (folder / "report.txt").write_text(text + TRACE)
    done = cli("init", "new/job.yaml", "--from-log", "report.txt", *options, cwd=folder)
    assert done.returncode == 0, done.stderr
    config = load_config(folder / "new/job.yaml")
    return config.packages, config.good and config.good.typed, config.bad.typed


@pytest.mark.parametrize(
    ("text", "packages", "good", "bad"),
    [
        ("After upgrading jax from 0.4.31 to 0.4.33 on Python 3.11.2 it crashes.", ["jax"], "0.4.31", "0.4.33"),
        ("It fails with transformers 4.41.0, and\ntransformers 4.40.2 is fine.", ["transformers"], "4.40.2", "4.41.0"),
        ("Uninstalling numpy-1.26.4:\nSuccessfully installed numpy-2.0.0 six-1.16.0", ["numpy"], "1.26.4", "2.0.0"),
        ("torch_xla==2.7.0\nFine with numpy==2.1.0, not numpy==2.2.0", ["numpy", "torch-xla==2.7.0"], "2.1.0", "2.2.0"),
        ("It worked with torch_xla 2.6.0.\ntorch_xla==2.7.0\njax==0.4.1 or jax==0.5.0", [], "2.6.0", "2.7.0"),
        ("torch_xla==2.7.0\ntransformers==4.41.0\nPython 3.10 and 3.11", [], None, "2.7.0"),
    ],
)
def test_the_form_follows_the_versions_that_the_report_names(tmp_path, text, packages, good, bad):
    assert drafted(tmp_path, text) == (packages, good, bad)
    assert ("GUESSED: the report names 2 versions" in (tmp_path / "new/job.yaml").read_text()) == bool(packages)


def test_packages_and_files_from_the_command_line(tmp_path):
    (tmp_path / "old.txt").write_text("jax==0.4.31")
    assert drafted(tmp_path, "", "--package", "jax", "--good", "old.txt") == (["jax"], "../old.txt", "latest")
