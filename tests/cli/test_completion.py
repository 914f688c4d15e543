"""Completion, in real shells: shown or installed by its flags."""

import os
import pty
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

_PATIENCE = 60
_START_OF_LINE, _CLEAR_LINE = "\x01", "\x01\x0b"


def _path():
    return f"{Path(sys.executable).parent}:{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("words", "offered"), [("bisect-xla s", "status shell scan schema"), ("bisect-xla run x --fr", "--fresh")]
)
def test_the_shown_script_offers_every_match(words, offered):
    script = f"""
        eval "$(bisect-xla --show-completion)"
        COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _bisect_xla_completion bisect-xla; echo "${{COMPREPLY[@]}}"
    """
    env = {**os.environ, "PATH": _path()}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).strip() == offered


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_completes_commands_files_and_flags(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    (tmp_path / "nightly.yaml").touch()
    (tmp_path / ".zshrc").touch()  # or zsh would start by asking for settings
    place = {"cwd": tmp_path, "env": {"HOME": str(tmp_path), "PATH": _path(), "TERM": "xterm", "LANG": "C.UTF-8"}}
    subprocess.run([shell, "-c", "bisect-xla --install-completion; exit"], check=True, capture_output=True, **place)

    keys = f"bisect-xla ru\t{_CLEAR_LINE}" if shell == "zsh" else ""  # its first Tab only loads the completion
    keys += f"bisect-xla ru\tnigh\t--fr\t{_START_OF_LINE}echo >line \nexit\n"  # written down, and not run
    screen, terminal = pty.openpty()
    command = ["setsid", "--ctty", shell, "-i"]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, **place) as running:
        os.write(screen, keys.encode())
        deadline = time.monotonic() + _PATIENCE
        while running.poll() is None and time.monotonic() < deadline:
            if select.select([screen], [], [], 0.1)[0]:
                sys.stdout.write(os.read(screen, 4096).decode(errors="replace"))
        running.kill()
    os.close(screen)
    os.close(terminal)
    assert (tmp_path / "line").read_text() == "bisect-xla run nightly.yaml --fresh\n"
