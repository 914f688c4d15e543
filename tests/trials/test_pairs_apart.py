"""What one pair's run leaves behind must reach no other pair, and no cached build."""

import os
import shutil
import subprocess
import time

import pytest

from bisect_xla.capture import library
from bisect_xla.model.errors import UsageError
from bisect_xla.storage import MANIFEST, default_root

from ..support.troubles import CACHING_PROGRAM, NATIVE_CACHES, ONE_FILE_CACHES, PLACES, cached_kernel
from ..support.world import EXCEPTION, culprits

OVERLAYS = {"xla": {"python_paths": ["plugin/"]}}


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(folder := tmp_path_factory.mktemp("home")))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    return folder


def put(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def cached_files():
    files = default_root().glob("v1/builds/*/tree/**/*")
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.mark.parametrize("place", PLACES)
def test_a_kernel_that_one_pair_keeps_is_not_run_by_another(world, runtime, home, place):
    for folder in (".cache/kernels", ".kernels"):
        put(home / folder / "the user's")
    culprit, good = cached_kernel(world, PLACES[place])
    report = world.run(good=good, repos=OVERLAYS, runtime=runtime)
    assert culprits(report) == [culprit] and not [each for each in report["caveats"] if "wrote" in each]
    assert not [*home.rglob("kernel-*"), *default_root().rglob("kernel-*")]


def test_a_cache_that_a_variable_names_is_each_pairs_own(world, runtime):
    culprit, good = cached_kernel(world, "os.environ['TRITON_CACHE_DIR']")
    reproducer = {"env": {"TRITON_CACHE_DIR": str(world.folder / "triton")}}
    assert culprits(world.run(good=good, reproducer=reproducer, runtime=runtime)) == [culprit]


def test_the_cache_folder_of_the_users_choice_is_each_pairs_own(world, monkeypatch):
    put(world.folder / "caches/kernels/kept", "mine")
    monkeypatch.setenv("XDG_CACHE_HOME", str(world.folder / "caches"))
    culprit, good = cached_kernel(world, "os.environ['XDG_CACHE_HOME'] + '/kernels'")
    command = 'grep mine "$XDG_CACHE_HOME/kernels/kept" && python repro.py'
    assert culprits(world.run(good=good, reproducer={"command": command})) == [culprit]


@pytest.mark.parametrize("is_shared", [False, True], ids=["at a fixed path", "in a shared folder"])
@pytest.mark.parametrize("jobs", [1, 2])
def test_no_commit_is_named_if_a_side_ran_another_pairs_kernel(world, is_shared, jobs):
    folder = world.folder / "kernels"
    culprit, good = cached_kernel(world, repr(str(folder)))
    search = {"jobs": jobs, "run_jobs": 1}
    report = world.run(good=good, reproducer={"share": [str(folder)] * is_shared}, search=search)
    assert (report["status"], report["reason_code"], culprits(report)) == ("range", "shared_state", [])
    assert f"{folder}/kernel-" in report["reason"]
    assert culprit in {suspect["commit"] for suspect in report["suspects"]}


@pytest.mark.parametrize("cache", NATIVE_CACHES)
def test_no_commit_is_named_if_native_code_ran_another_pairs_kernel(world, cache):
    (folder := world.folder / "kernels").mkdir()
    culprit, good = cached_kernel(world, folder, NATIVE_CACHES[cache])
    report = world.run(good=good)
    assert (report["status"], report["reason_code"], culprits(report)) == ("range", "shared_state", [])
    assert f"{folder}/kernel-" in report["reason"]
    assert culprit in {suspect["commit"] for suspect in report["suspects"]}


@pytest.mark.parametrize("trouble", ["the command has its own LD_PRELOAD", "the cache's path has a space"])
def test_native_code_is_still_watched(world, monkeypatch, trouble):
    (folder := world.folder / "kernels").mkdir()
    _, good = cached_kernel(world, folder, NATIVE_CACHES["copied and read"])
    if "space" in trouble:
        monkeypatch.setenv("BISECT_XLA_CACHE", str(world.folder / "my cache"))
    command = "LD_PRELOAD=libm.so.6 " * ("LD_PRELOAD" in trouble) + "python repro.py"
    report = world.run(good=good, reproducer={"command": command})
    assert (report["reason_code"], culprits(report)) == ("shared_state", [])


def static_program(world):
    program = world.folder / "static"
    subprocess.run(["cc", "-w", "-static", "-x", "c", "-", "-o", program], input=CACHING_PROGRAM.encode(), check=True)
    return program


def no_compiler(folder):
    raise library.NoNativeCapture("this machine has no C compiler to build the crash handler with")


@pytest.mark.parametrize("trouble", ["a static program", "an empty environment", "no compiler"])
@pytest.mark.parametrize("is_shared", [False, True], ids=["at a fixed path", "in a shared folder"])
def test_a_program_without_the_preloaded_library_is_traced(world, runtime, monkeypatch, trouble, is_shared):
    if runtime["engine"] == "docker" and not is_shared:
        pytest.skip("a container's files end with it")
    (folder := world.folder / "kernels").mkdir()
    script = NATIVE_CACHES["copied and read"]
    if trouble == "a static program":
        script = f'{static_program(world)} "$1" "$2"'
    elif trouble == "an empty environment":
        script = f"""env -i sh -c '{script}' sh "$1" "$2" """
    else:
        monkeypatch.setattr(library, "_compile", no_compiler)
        monkeypatch.setenv("BISECT_XLA_CACHE", str(world.folder / "no library"))
    _, good = cached_kernel(world, folder, script)
    mounts = [str(world.folder / "static")] * (trouble == "a static program")
    report = world.run(good=good, reproducer={"share": [str(folder)] * is_shared, "mounts": mounts}, runtime=runtime)
    assert (report["reason_code"], culprits(report)) == ("shared_state", [])
    assert f"{folder}/kernel-" in report["reason"]


@pytest.mark.parametrize("can_trace", [True, False])
def test_a_static_program_that_shares_nothing_hides_a_commit_only_if_it_cannot_be_traced(world, monkeypatch, can_trace):
    culprit, command = world.plant(), f"{static_program(world)} repro.py kept; echo sudo; python repro.py"
    monkeypatch.setattr(os, "geteuid", lambda: 0 if can_trace else 1000)
    report = world.run(reproducer={"command": command})
    assert culprits(report) == [culprit] * can_trace
    assert can_trace or "could not be traced" in report["reason"]


def test_ordinary_programs_are_not_traced(world):
    uses = (
        "import ctypes.util, os; ctypes.util.find_library('m'); os.wait4(os.posix_spawnp('ls', ['ls'], os.environ), 0)"
    )
    command = (
        f'grep Seccomp_filters /proc/self/status; no-such-program; ldd /bin/ls; python -c "{uses}"; python repro.py'
    )
    culprit = world.plant()
    assert culprits(world.run(reproducer={"command": command})) == [culprit]
    assert len({log.read_text().splitlines()[0] for log in world.out.glob("logs/*-run-*")}) == 1


@pytest.mark.parametrize("cache", ONE_FILE_CACHES)
def test_no_commit_is_named_if_all_pairs_keep_their_kernels_in_one_file(world, cache):
    culprit, good = cached_kernel(world, world.folder, in_one_file=ONE_FILE_CACHES[cache])
    report = world.run(good=good)
    assert (report["status"], report["reason_code"], culprits(report)) == ("range", "shared_state", [])
    assert f"{world.folder}/kernels" in report["reason"]
    assert culprit in {suspect["commit"] for suspect in report["suspects"]}


@pytest.mark.parametrize("jobs", [1, 2])
def test_files_at_fixed_paths_that_carry_no_code_hide_no_commit(world, jobs):
    culprit, at = world.plant(), world.folder
    uses = [
        f"flock {at}/lock sh -c 'echo $(($(cat {at}/counter) + 1)) > {at}/counter'",
        f"echo $BISECT_XLA > {at}/result; cat {at}/result",
        f"echo the run of $BISECT_XLA >> {at}/log",
        f"echo run >> {at}/tally; wc {at}/tally",
        f"test -e {at}/tool || echo true > {at}/tool; chmod +x {at}/tool; exec 3<>{at}/tool",
        f"cat {at}/download",
    ]
    reproducer = {"setup": f"seq 100 > {at}/download", "command": "; ".join([*uses, "python repro.py"])}
    assert culprits(world.run(reproducer=reproducer, search={"jobs": jobs})) == [culprit]


def test_a_shared_folder_is_filled_once_and_reported(world, runtime, home):
    culprit = world.plant()
    command = "test -e ~/data/sets/mnist || echo digits >> ~/data/sets/mnist; python repro.py"
    report = world.run(reproducer={"command": command, "share": "~/data/sets"}, runtime=runtime)
    assert culprits(report) == [culprit] and (home / "data/sets/mnist").read_text() == "digits\n"
    assert f"Runs wrote 1 file to {home}/data/sets, which all pairs share: mnist." in report["caveats"]


def test_a_model_is_downloaded_once(world, runtime, home):
    culprit = world.plant()
    hub = "~/.cache/huggingface/hub"
    command = f"test -e {hub}/model || {{ mkdir -p {hub}; touch {hub}/model; echo Downloading; }}; python repro.py"
    assert culprits(world.run(reproducer={"command": command}, runtime=runtime)) == [culprit]
    assert sum("Downloading" in log.read_text() for log in world.out.glob("logs/*-run-*")) == 1


def test_the_users_files_are_at_their_usual_paths_and_stay_as_they_are(world, home):
    names = [".netrc", "data/train/0.txt", ".cache/huggingface/token", ".cache/tool/index", ".config/tool/settings"]
    for name in [*names, *(f".cache/large/{number}" for number in range(300)), ".triton/cache/stale"]:
        put(home / name, "mine")
    checks = [f"grep -q mine ~/{name}" for name in [*names[:3], names[4], ".cache/large/299"]]
    checks += ["test ! -e ~/.triton/cache/stale", "find ~/data/ -type f | grep 0.txt", "echo new > ~/.cache/tool/index"]
    culprit = world.plant()
    assert culprits(world.run(reproducer={"command": " && ".join([*checks, "python repro.py"])})) == [culprit]
    assert (home / ".cache/tool/index").read_text() == "mine"


def test_the_tools_cache_may_be_in_the_home(world, home, monkeypatch):
    monkeypatch.delenv("BISECT_XLA_CACHE")
    culprit = world.plant()
    assert culprits(world.run()) == [culprit] and default_root().is_relative_to(home)


def test_a_socket_fits_in_the_temporary_folder_which_ends_with_the_job(world):
    culprit = world.plant()
    listen = "from multiprocessing.connection import Listener; Listener().close()"
    assert culprits(world.run(reproducer={"command": f"echo $TMPDIR; python -c '{listen}' && python repro.py"})) == [
        culprit
    ]
    folders = {log.read_text().splitlines()[0] for log in world.out.glob("logs/*-run-*")}
    assert len(folders) > 1 and not any(os.path.lexists(os.path.dirname(folder)) for folder in folders)


@pytest.mark.parametrize("path", ["tempfile.mktemp()", "os.path.realpath(tempfile.gettempdir())", "os.environ['HOME']"])
def test_a_message_that_names_a_pairs_own_folder_is_the_same_in_all_pairs(world, path):
    culprit = world.plant(f"import os, tempfile; raise ValueError('cannot map ' + {path})")
    report = world.run()
    assert culprits(report) == [culprit] and report["failure"]["module"] == "plugin"
    assert len({trial["fingerprint"] for trial in report["trials"] if trial["outcome"] != "pass"}) == 1


@pytest.mark.parametrize("file", ["__init__.py", "libkernels.so"])
def test_a_run_that_writes_into_a_file_of_a_build_changes_no_other_pair(world, runtime, file):
    start = world.pytorch.commit(files={"framework/libkernels.so": ""})
    spoil = f"open(framework.__path__[0] + '/{file}', 'a').write('# spoiled')"
    check = f"assert '# spoiled' not in open(framework.__path__[0] + '/{file}').read()"
    world.xla.commit()
    culprit = world.xla.commit(run=f"import framework\n{spoil}\nassert False")
    world.xla.commit()
    world.xla.commit(run="pass")
    bad = {"pytorch": start, "xla": world.xla.git("rev-parse", "HEAD~")}
    reproducer = {"setup": f'python -c "import framework; {check}"'}
    report = world.run(good={"pytorch": start, "xla": world.xla.first}, bad=bad, reproducer=reproducer, runtime=runtime)
    assert culprits(report) == [culprit]
    assert not [file for file, contents in cached_files().items() if contents.endswith(b"# spoiled")]


@pytest.mark.parametrize("change", ["edited", "edited unseen", "removed", "added to", "added to by version 0.1.0"])
def test_a_build_that_was_changed_in_the_cache_is_restored(world, change):
    culprit = world.plant()
    world.run()
    before = cached_files()
    time.sleep(0.1)
    for file in [file for file in before if file.parent.name == "plugin"]:
        times = file.stat()
        if change == "removed":
            file.unlink()
        elif change.startswith("edited"):
            file.write_text(file.read_text().replace("pass", "1/0 "))
        else:
            put(file.with_name("kernel"))
        if change == "edited unseen":
            os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
        if "0.1.0" in change:
            (file.parents[2] / MANIFEST).unlink()
    report = world.run(fresh=True)
    assert culprits(report) == [culprit] and cached_files() == before
    assert (report["totals"]["builds"] == 0) == (change == "added to")


@pytest.mark.parametrize("has_manifests", [True, False])
def test_a_cache_that_was_copied_is_not_built_again(world, monkeypatch, has_manifests):
    culprit = world.plant()
    world.run()
    ignore = None if has_manifests else shutil.ignore_patterns(MANIFEST)
    copy = shutil.copy if has_manifests else shutil.copy2
    shutil.copytree(default_root(), world.folder / "copied", symlinks=True, ignore=ignore, copy_function=copy)
    monkeypatch.setenv("BISECT_XLA_CACHE", str(world.folder / "copied"))
    report = world.run(fresh=True)
    assert (culprits(report), report["totals"]["builds"]) == ([culprit], 0)


def with_another_copy(world, runtime):
    put(world.folder / "site/plugin/__init__.py", "def run(): pass")
    site = str(world.folder / "site")
    command = f"""python -c "import sys; sys.path.append('{site}'); exec(open('repro.py').read())" """
    return {"reproducer": {"command": command, "files": "repro.py", "mounts": site}, "runtime": runtime}


def test_a_package_that_no_build_has_is_not_taken_from_the_machine(world, runtime):
    world.plant()
    repos = {"xla": {"build": 'mkdir "$BISECT_OUT/lib" && cp -r plugin "$BISECT_OUT/lib"'}}
    with pytest.raises(UsageError, match=r"repos\.xla\.build: the build of .* has no `plugin`, so the run imported"):
        world.run(repos=repos, **with_another_copy(world, runtime))


def test_a_commit_whose_build_lacks_the_package_is_no_evidence(world, runtime):
    build = (world.xla.path / "build.sh").read_text()
    culprit = world.xla.commit(run=EXCEPTION, files={"build.sh": 'touch "$BISECT_OUT/README"'})
    mended = world.xla.commit(files={"build.sh": build})
    report = world.run(**with_another_copy(world, runtime))
    assert (culprits(report), {suspect["commit"] for suspect in report["suspects"]}) == ([], {culprit, mended})
    assert any(trial["outcome"] == "unbuildable" for trial in report["trials"])


def test_the_reproducer_may_bring_a_module_that_is_named_like_one_of_the_checkout(world):
    world.xla.commit(files={"helper.py": ""})
    culprit = world.plant()
    world.write("helper.py", "import repro")
    reproducer = {"command": "python -c 'import helper'", "files": ["helper.py", "repro.py"]}
    assert culprits(world.run(reproducer=reproducer)) == [culprit]
