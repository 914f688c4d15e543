"""Notes the files that a command opens, by having the kernel report each call. It sees static programs too.

This uses seccomp's user notifications, which need Linux 5.5. Every open waits for this process, so it is only used
where the preloaded library cannot do the job.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import fcntl
import os
import re
import socket
import struct
import threading

TYPE_CHECKING = False  # importing typing would slow every command down
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

if TYPE_CHECKING or __package__:
    from .file_use import Notes
else:  # as a script
    from file_use import Notes

# For each call: the arguments that hold its folder, its path and its flags. `_FLAGS` has those of the other calls.
_ARGUMENTS = {
    **dict.fromkeys(("creat", "execve"), (None, 0, None)),
    **dict.fromkeys(("rename", "link"), (None, 1, None)),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), (2, 3, None)),
    "open": (None, 0, 1),
    "openat": (0, 1, 2),
    "openat2": (0, 1, 2),
    "execveat": (0, 1, None),
}
_FLAGS = {"execve": os.O_RDONLY, "execveat": os.O_RDONLY}
# For each processor: its code in a filter, the number of `seccomp`, and the numbers of those calls.
_X86 = {2: "open", 59: "execve", 82: "rename", 85: "creat", 86: "link", 257: "openat", 264: "renameat", 265: "linkat"}
_ARM = {37: "linkat", 38: "renameat", 56: "openat", 221: "execve", 276: "renameat2", 281: "execveat", 437: "openat2"}
_PROCESSORS = {
    "x86_64": (0xC000003E, 317, {**_X86, 316: "renameat2", 322: "execveat", 437: "openat2"}),
    "aarch64": (0xC00000B7, 277, _ARM),
}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_PR_SET_NO_NEW_PRIVS, _SET_FILTER = 38, 1
_NEW_LISTENER, _NO_MITIGATIONS = 8, 4  # The mitigations would slow the command down.
_FEWER_INTERRUPTIONS = 32  # Once a call has been received, a signal cannot make it fail.
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_AT_FDCWD = -100


def trace(env: Mapping[str, str]) -> Callable[[], None] | None:
    """Starts listening, and returns what the command's process has to call first. None if this machine cannot."""
    machine = os.uname()
    kernel = [int(part) for part in re.findall(r"\d+", machine.release)[:2]]
    if machine.machine not in _PROCESSORS or kernel < [5, 5]:
        return None
    processor, seccomp, calls = _PROCESSORS[machine.machine]
    (ours, theirs), libc = socket.socketpair(), ctypes.CDLL(None)
    threading.Thread(target=_listen, args=(ours, calls, env), daemon=True).start()

    def install() -> None:
        steps = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, len(calls) + 1, processor), (_LOAD, 0, 0, 0)]
        steps += [(_JUMP_IF_EQUAL, len(calls) - at, 0, number) for at, number in enumerate(calls)]
        steps += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        flags = _NEW_LISTENER | _NO_MITIGATIONS | _FEWER_INTERRUPTIONS * (kernel >= [5, 19])
        if (listener := libc.syscall(seccomp, _SET_FILTER, flags, program)) >= 0:
            theirs.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [listener]))])

    return install


def _listen(channel: socket.socket, calls: Mapping[int, str], env: Mapping[str, str]) -> None:
    listener = array.array("i", channel.recvmsg(1, socket.CMSG_SPACE(4))[1][0][2])[0]
    folder, (since, *ignored) = env["BISECT_XLA_NOTES"], env["BISECT_XLA_FILE_USE"].split("\n")
    notes = Notes(folder, ignored, int(since) / 1e9)
    with contextlib.suppress(OSError):
        open(os.path.join(folder, "traced"), "w").close()
    while True:
        with contextlib.suppress(OSError):  # The caller has been killed.
            received = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
            ticket, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
            with contextlib.suppress(Exception):  # The call is about to fail, and must not be left waiting.
                path, flags = _use(pid, calls[number], arguments)
                if flags & os.O_ACCMODE != os.O_RDONLY or os.path.isfile(path):
                    notes.add(path, flags)
            fcntl.ioctl(listener, _SEND, struct.pack("QqiI", ticket, 0, 0, _CONTINUE))


def _use(pid: int, call: str, arguments: list[int]) -> tuple[str, int]:
    """Returns the path that the call is about, and the flags that `open` would have for that use."""
    at_folder, at_path, at_flags = _ARGUMENTS[call]
    flags = _FLAGS.get(call, os.O_WRONLY | os.O_TRUNC) if at_flags is None else arguments[at_flags]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        path = os.fsdecode(os.pread(memory.fileno(), 4096, arguments[at_path]).partition(b"\0")[0])
        if call == "openat2":
            flags = struct.unpack("Q", os.pread(memory.fileno(), 8, flags))[0]
    if not path.startswith("/"):
        folder = _AT_FDCWD if at_folder is None else ctypes.c_int(arguments[at_folder]).value
        path = os.path.join(os.readlink(f"/proc/{pid}/" + ("cwd" if folder == _AT_FDCWD else f"fd/{folder}")), path)
    if path.startswith(("/proc/self/", "/dev/fd/", "/dev/std")):  # Here these would be the supervisor's own.
        raise FileNotFoundError(path)
    return path, flags
