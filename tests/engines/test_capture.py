import shutil
import subprocess
from pathlib import Path

import pytest

from bisect_xla import capture
from bisect_xla.capture import Capture
from bisect_xla.crashes import read_log
from bisect_xla.engines import Bind, Command
from bisect_xla.engines.guest import stacks, startup
from bisect_xla.packages import find_pythons, make_venv

SCRIPT = """\
import ctypes, multiprocessing, sys

def step():
    ctypes.CDLL("./libcrasher.so").die(sys.argv[1].encode())

if __name__ == "__main__" and sys.argv[2:]:
    child = multiprocessing.get_context(sys.argv[2]).Process(target=step)
    child.start()
    child.join()
elif __name__ == "__main__":
    step()
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    compile_ = ["c++", "-w", "-fno-stack-protector", "-pthread", Path(__file__).parents[1] / "support/crasher.cpp"]
    subprocess.run([*compile_, "-shared", "-fPIC", "-o", folder / "libcrasher.so"], check=True)
    subprocess.run([*compile_, "-no-pie", "-o", folder / "crasher"], check=True)
    (folder / "crash.py").write_text(SCRIPT)
    return folder


@pytest.fixture
def crash(engine, cache, lab, tmp_path):
    venv = make_venv(tmp_path / "venv", next(find_pythons(engine, ["python3"])), [], isolated=True)
    venv.run_at_startup(engine.guest / "startup.py", [], [], [], str(engine.scratch.root))

    def crash(script, timeout=60):
        command = Command(
            script, lab, venv.activated(engine.base_env), tmp_path / "log", timeout, [Bind(lab), Bind(venv.folder)]
        )
        ending = Capture(engine, cache).run(command).ending
        with command.log.open("rb") as log:
            return ending, read_log(log, ending).failure, command.log.read_text()

    return crash


@pytest.mark.parametrize(
    ("how", "signal", "innermost"),
    [
        ("segfault", "SIGSEGV", "lab::Dereference"),
        ("thread", "SIGSEGV", "lab::Dereference"),
        ("overflow", "SIGSEGV", "lab::Recurse"),
        ("thread-overflow", "SIGSEGV", "lab::Recurse"),
        ("wild-call", "SIGSEGV", "lab::CallNothing"),
        ("double-free", "SIGABRT", "lab::FreeTwice"),
        ("exit-race", "SIGSEGV", "lab::Dereference"),
        ("no-descriptors", "SIGSEGV", "lab::Dereference"),
        ("smash", "SIGABRT", "lab::SmashStack"),
    ],
)
def test_a_silent_crash_gives_both_stacks_and_keeps_its_signal(crash, how, signal, innermost):
    ending, failure, log = crash(f"ulimit -n 256; exec python crash.py {how}")
    assert ending.signal == failure.signal == signal
    assert next(frame for frame in failure.frames if frame.startswith("lab::")) == innermost
    assert "line 4 in step" in log


@pytest.mark.parametrize(
    "script",
    [
        "python crash.py segfault fork",
        "python crash.py segfault spawn",
        "python crash.py segfault > /dev/null 2>&1 || true",
        "python -X faulthandler crash.py segfault",
        "LD_PRELOAD= python crash.py segfault",
        "PYTHONPATH=/nowhere python -I crash.py segfault",
    ],
)
def test_however_the_process_was_started(crash, script):
    _, failure, _ = crash(script)
    assert (failure.signal, failure.frames[:2]) == ("SIGSEGV", ("lab::Dereference", "die"))
    assert failure.python_frames[0] == "step"


def test_a_program_that_is_not_python(crash):
    assert crash("./crasher segfault")[1].frames[:3] == ("lab::Dereference", "die", "main")


def test_a_librarys_own_handler_is_not_displaced(crash):
    ending, failure, log = crash("python crash.py own-handler")
    assert log.startswith("own handler ran\n")
    assert (ending.signal, failure.frames[0]) == ("SIGSEGV", "lab::Dereference")


def test_a_timeout_records_where_every_thread_waits(crash):
    ending, failure, log = crash("python crash.py hang; echo never", timeout=2)
    assert ending.timed_out and "never" not in log
    assert (failure.kind, failure.python_frames[0]) == ("timeout", "step")
    assert "lab::OnThread" in log and "lab::Wait" in log


def test_all_sides_agree_on_the_signals():
    handler = (Path(capture.__file__).parent / "handler.c").read_text()
    assert f"PYTHON_DUMP_SIGNAL = {startup.PYTHON_DUMP_SIGNAL}," in handler
    assert f"FREEZE_SIGNAL = {stacks.FREEZE_SIGNAL}," in handler


def test_a_passing_run_is_left_alone(crash):
    ending, _, log = crash("python crash.py nothing spawn; python -c 'import signal; print(signal.getsignal(11).name)'")
    assert (ending.ok, log) == (True, "SIG_DFL\n")


def test_without_a_compiler_it_says_so_and_gives_python_frames(crash, engine, cache, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert "no C compiler" in Capture(engine, cache).limitation
    ending, failure, _ = crash("python crash.py segfault")
    assert (ending.signal, failure.frames[0]) == ("SIGSEGV", "step")
    assert crash("python crash.py hang", timeout=2)[1].frames[0] == "step"


def test_a_sanitizer_still_starts_and_reports(crash, engine, lab):
    source = Path(__file__).parents[1] / "support/crasher.cpp"
    built = subprocess.run(["c++", "-w", "-fsanitize=address", "-pthread", source, "-o", lab / "checked"])
    if built.returncode or engine.name == "docker":
        pytest.skip("needs AddressSanitizer's runtime where the program runs")
    assert "AddressSanitizer: attempting double-free" in crash("./checked double-free")[2]


def test_native_code_notes_the_files_that_it_uses_and_works_as_before(crash, lab):
    (lab / "lib").mkdir(exist_ok=True)
    shutil.copy(lab / "libcrasher.so", lab / "lib/libown.so")
    source, runpath = Path(__file__).parents[1] / "support/opener.cpp", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib"
    subprocess.run(["c++", "-O2", "-D_FORTIFY_SOURCE=2", source, "-o", lab / "opener", runpath, "-ldl"], check=True)
    since = (lab / "libcrasher.so").stat().st_ctime_ns
    settings = f'BISECT_XLA_NOTES=$PWD BISECT_XLA_FILE_USE="{since}\n$PWD/own/"'
    ending, _, log = crash(
        f"cd $(mktemp -d); mkdir own; {settings} {lab}/opener {lab}; xargs -0 -n1 < files; rm -r $PWD"
    )
    assert ending.ok, log
    used = [f"{line[0]} {Path(line).name}" for line in log.splitlines()]
    assert used == ["r opener", "w made", "r made", "w renamed", "w stream", "r libcrasher.so"]
