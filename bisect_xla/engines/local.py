"""Runs commands as processes on this machine. This is no sandbox: they can read whatever the user can."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from ..model.errors import InfrastructureError
from ..model.text import without_credentials
from ..storage import Scratch, digest
from .base import SUPERVISOR_GRACE, Command, Engine, Shell

_SHAPES_BUILDS = re.compile(r"CC|CXX|(C|CXX|CPP|LD)FLAGS|CPATH|LIBRARY_PATH|PKG_CONFIG_PATH")
# This is an allowlist, since no list of secrets could be complete.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_[A-Z]+|TZ|TMPDIR|XDG_CACHE_HOME|PYENV_(ROOT|VERSION)|CONDA_PREFIX"
    rf"|{_SHAPES_BUILDS.pattern}|LD_LIBRARY_PATH|CCACHE_DIR"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO|(?i:(https?|no)_proxy)"
    r"|PIP_(CERT|CONFIG_FILE|(EXTRA_)?INDEX_URL|FIND_LINKS|NO_INDEX)"
)


class LocalEngine(Engine):
    name = "local"

    def __init__(self, scratch: Scratch) -> None:
        super().__init__(scratch)
        self.base_env = {
            name: value
            for name, value in os.environ.items()
            if _INHERITED.fullmatch(name) and value == without_credentials(value)
        }
        toolchain = {name: value for name, value in self.base_env.items() if _SHAPES_BUILDS.fullmatch(name)}
        self.identity = digest(self.name, platform.machine(), platform.libc_ver(), toolchain)
        pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
        managed = [*pyenv.glob("versions/3*/bin/python"), *Path.home().glob(".local/share/uv/python/*/bin/python")]
        self.pythons = [sys.executable, *sorted(map(str, managed))]

    def _supervise(self, command: Command, control: Path) -> None:
        with (control / "errors").open("wb") as errors:
            # Nothing is written to the pipe. Its closing tells of the end at once, where a timed wait would poll.
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
            self._run_guest("supervisor.py", control, command.timeout + SUPERVISOR_GRACE, **streams)

    def _supervise_shell(self, shell: Shell, control: Path) -> None:
        self._run_guest("shell.py", control, timeout=None)

    def _run_guest(self, script: str, control: Path, timeout: float | None, **streams: Any) -> None:
        supervisor = subprocess.Popen(
            [sys.executable, "-ES", self.guest / script, control],
            env=self.base_env,
            start_new_session=True,  # Ctrl-C is for the driver, and must not look like a crash
            **streams,
        )
        try:
            supervisor.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise InfrastructureError("A command could not be stopped. Is a disk or device hanging?") from None
        finally:
            supervisor.terminate()  # which makes it end the whole tree
            with contextlib.suppress(subprocess.TimeoutExpired):
                supervisor.wait(10)
