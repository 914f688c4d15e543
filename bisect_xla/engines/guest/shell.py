"""Supervises a shell. There is no deadline or log, but it reports the true ending and leaves nothing running.

Usage: shell.py CONTROL, as for supervisor.py. Its standard streams are the user's, or carry them.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from . import processes, pseudoterminal, supervisor
else:  # as a script
    import processes
    import pseudoterminal
    import supervisor


def command_line(request: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
    """Returns the shell's command line and variables, without start-up files, which would undo the environment.

    bash reads those even for a script if its input is a socket.
    """
    bash = shutil.which("bash")
    shell = [bash, "--norc"] if bash else ["/bin/sh"]
    if request["script"] is not None:
        return [*shell, "-c", request["script"]], request["env"]
    if not request["terminal"]:
        return shell, request["env"]
    prompt = f"({request['name']}) " + (r"\W \$ " if bash else "$ ")
    env = {name: value for name, value in request["env"].items() if name != "ENV"}  # ENV names sh's start-up file
    # Without the user's settings, bash would cut their history file down to its default 500 lines.
    return [*shell, "-i"], {**env, "PS1": prompt, "HISTFILE": ""}


def supervise(request: dict[str, Any], streams: list[int]) -> dict[str, Any]:
    check_on_driver = supervisor.watch_driver(request)
    terminal = request["terminal"] and pseudoterminal.Pseudoterminal(request["terminal"], streams)
    stdin, stdout, stderr = terminal.streams if terminal else streams
    pause = terminal.relay if terminal else time.sleep
    arguments, env = command_line(request)
    child = subprocess.Popen(
        arguments,
        cwd=request["cwd"],
        env=env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
        preexec_fn=pseudoterminal.take_control if terminal else None,
    )
    try:
        while child.poll() is None:
            pause(supervisor.TICK)
            processes.reap_orphans(spare=child.pid)
            check_on_driver()
        give_up = time.monotonic() + supervisor.LINGER
        while processes.descendants() and time.monotonic() < give_up:
            pause(supervisor.TICK)
            processes.reap_orphans(spare=child.pid)
        processes.kill_descendants()
        if terminal:
            terminal.drain()
    except pseudoterminal.HungUp:
        return {"status": -signal.SIGHUP}
    finally:
        processes.kill_descendants()
    return {"status": child.returncode}


def main(control: str) -> None:
    streams = [0, 1, os.dup(2)]
    os.dup2(os.open(os.path.join(control, "errors"), os.O_WRONLY), 2)  # its own complaints are for the driver
    supervisor.serve(control, lambda request: supervise(request, streams))


if __name__ == "__main__":
    main(sys.argv[1])
