"""The jobs that record.py gave to version 0.1.0, and that the tests give to today's code.

This runs on both, so it uses only what both have. A change to a commit or a config here changes the recorded keys.
"""

import contextlib
import functools
import json
import platform
import shutil
import signal
import sqlite3
import subprocess
import sys
import types
import zipfile

from typer.testing import CliRunner

from bisect_xla import api
from bisect_xla.cli.app import app
from bisect_xla.driver import Request
from bisect_xla.engines.local import LocalEngine
from bisect_xla.model.pair import Commit, Pair
from bisect_xla.model.result import Side
from bisect_xla.packages import python as interpreters
from bisect_xla.storage import files
from bisect_xla.watch.memory import Sighting
from bisect_xla.watch.watcher import Watcher

_START = 1_735_689_600  # 2025-01-01 00:00 UTC
_BUILD = {"build.sh": 'cp -r torch* "$BISECT_OUT"\n'}
_PASSES, _FAILS = "def run():\n    pass\n", "def run():\n    raise ValueError('shapes do not match')\n"
# The commits are a day apart.
HISTORY = [
    ("pytorch", "Start", {**_BUILD, "torch/__init__.py": _PASSES}),
    ("xla", "Start", {**_BUILD, "torch_xla/__init__.py": _PASSES, "test/test_it.py": "pass\n"}),
    ("pytorch", "Add a module (#11)", {"torch/more.py": "pass\n"}),
    ("xla", "Check the shapes (#12)", {"torch_xla/__init__.py": _FAILS}),
    ("xla", "Add a kernel (#13)", {"torch_xla/csrc/kernel.cpp": "\n"}),
    ("xla", "Accept any shapes (#14)", {"torch_xla/__init__.py": _PASSES}),
]
HEALTHY, BROKEN, FIXED = 3, 5, 6  # how many of those commits have landed

_USUAL = {
    "good": "start",
    "bad": "latest",
    "reproducer": {"command": "python repro.py", "device": "none"},
    "repos": {repo: {"url": repo, "build": "sh build.sh"} for repo in ("pytorch", "xla")},
    "prebuilt": "pypi",
    "runtime": {"engine": "local"},
    "search": {"min_rate": 0.9, "confidence": 0.9},
}
_FILES = {
    "repro.py": "import torch, torch_xla\ntorch.run()\ntorch_xla.run()\n",
    "crash.txt": "ValueError: shapes do not match\n",
    "data/rows.csv": "1,2\n",
    "fix.patch": "--- /dev/null\n+++ b/NOTES\n@@ -0,0 +1 @@\n+patched\n",
}


class Scene:
    """Two repositories, whose commits have the same hashes everywhere, and a reproducer."""

    def __init__(self, folder, landed=BROKEN):
        self.folder = folder
        for name, text in _FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        for repo in ("pytorch", "xla"):
            subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", folder / repo], check=True)
        self.land(landed)

    def land(self, landed):
        streams = {"pytorch": "", "xla": ""}
        for day, (repo, subject, changes) in enumerate(HISTORY[:landed], 1):
            author = f"Test <test@example.invalid> {_START + 86_400 * (day - 1)} +0000"
            streams[repo] += f"commit refs/heads/main\nmark :{day}\ncommitter {author}\n{_data(subject)}"
            streams[repo] += "".join(f"M 644 inline {path}\n{_data(text)}" for path, text in changes.items())
            streams[repo] += f"reset refs/tags/{'start' if subject == 'Start' else f'day{day}'}\nfrom :{day}\n"
        for repo, stream in streams.items():
            subprocess.run(["git", "fast-import", "--quiet"], cwd=self.folder / repo, input=stream.encode(), check=True)

    def commit(self, repo, ref):
        return subprocess.check_output(["git", "rev-parse", ref], cwd=self.folder / repo, text=True).strip()

    def config(self, name="job", **changes):
        (path := self.folder / f"{name}.yaml").write_text(json.dumps(_merged(_USUAL, changes)))
        return path

    def publish(self, index):
        """Puts three releases on the index, and the wheels of two nights into a folder."""
        for version in ("2.6.0", "2.7.0", "2.8.0"):
            for package in ("torch", "torch_xla"):
                index.add(package, version, {f"{package}/__init__.py": _PASSES})
        if (self.folder / "wheels").exists():
            return
        (self.folder / "wheels").mkdir()
        tag = "cp{0}{1}-cp{0}{1}-linux_{2}".format(*sys.version_info[:2], platform.machine())
        for day, refs in ((2, ("start", "start")), (5, ("day3", "day5"))):
            pytorch, xla = self.commit("pytorch", refs[0]), self.commit("xla", refs[1])
            stamps = {
                "torch": f"git_version = '{pytorch}'\n",
                "torch_xla": f"__xla_gitrev__ = '{xla}'\n__torch_gitrev__ = '{pytorch}'\n",
            }
            for package, stamp in stamps.items():
                with zipfile.ZipFile(self.folder / f"wheels/{package}-2.8.0.dev2025010{day}-{tag}.whl", "w") as wheel:
                    wheel.writestr(zipfile.ZipInfo(f"{package}/version.py"), stamp)


def _data(text):
    return f"data {len(text)}\n{text}\n"


def _merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def pose(patch, folder):
    """Makes every machine hash as the same one. Only the folder, the engine and the interpreter are replaced."""
    stand_ins = {str(folder): "/job"}
    find, describe, start = interpreters.find_pythons, interpreters.Python, LocalEngine.__init__
    found = []

    def described(**fields):
        python = describe(**fields)
        own = python.executable, python.version, python.series, python.machine
        usual = "/usr/bin/python3.11", "3.11.2", (3, 11), "x86_64"
        stand_ins.update(zip(map(json.dumps, own), map(json.dumps, usual), strict=True))
        return python

    def the_one_python(engine, _commands):
        """The path that a stored journal has frozen need not exist here."""
        if not found:
            found.append(next(find(engine, ["python3"])))
        return iter(found)

    def as_the_one_engine(engine, scratch):
        start(engine, scratch)
        engine.identity = "an engine"

    def dumps(*arguments, **options):
        text = json.dumps(*arguments, **options)
        return functools.reduce(lambda text, change: text.replace(*change), stand_ins.items(), text)

    patch.setattr(interpreters, "Python", described)
    patch.setattr(interpreters, "find_pythons", the_one_python)
    patch.setattr(LocalEngine, "__init__", as_the_one_engine)
    patch.setattr(files, "json", types.SimpleNamespace(dumps=dumps))


def command(*arguments):
    """Runs a command in this process, and returns what it prints with --json."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return json.loads(done.stdout)


def rows(out, table):
    with contextlib.closing(sqlite3.connect(out / "journal.sqlite")) as db:
        return db.execute(f"SELECT * FROM {table} ORDER BY id").fetchall()


# The two jobs whose folders, posts, cache and store are kept.
POSTED = {"github": {"repo": "acme/xla", "issue": 1}, "store": "store"}
WATCHED = {"github": {"repo": "acme/xla", "labels": ["regression"]}}

_BUILT_IN = {"repos": {"pytorch": {"build": None}, "xla": {"build": None}}}
_LISTS = {"python_paths": ["/torch*/**/*.py"], "inert_paths": ["/test/"]}
CONFIGS = {
    "usual": {},
    "dates": {"good": "2025-01-02", "bad": "2025-01-05T12:00"},
    "refs": {"good": {"pytorch": "start", "xla": "start"}, "bad": {"xla": "day4"}},
    "no good end": {"good": None, "prebuilt": "none"},
    "a fix": {"good": "latest", "bad": "start", "search": {"find": "fix"}},
    "releases": {**_BUILT_IN, "good": "2.6.0", "bad": "v2.8.0", "search": {"depth": "release"}},
    "releases with no compiler": {**_BUILT_IN, "good": "2.6.0", "bad": "2.8.0", "search": {"compile": False}},
    "nightlies": {"good": "2025-01-02", "prebuilt": "wheels", "search": {"depth": "nightly"}},
    "commits with wheels": {"prebuilt": "wheels", "repos": {"pytorch": _LISTS, "xla": _LISTS}},
    "built-in recipe": {**_BUILT_IN, "good": "2025-01-02", "reproducer": {"device": "cpu"}},
    "expect anything": {"expect": "any"},
    "expect a log": {"expect": {"log": "crash.txt"}},
    "expect a signal": {"expect": {"signal": 11, "frames": ["torch_xla::Sync", "at::empty"]}},
    "expect an exception": {"expect": {"exception": "ValueError", "message": 'can\'t "fit" \\d+ é'}},
    "expect a hang": {"expect": {"hang": True}, "reproducer": {"timeout": "90s", "setup_timeout": "1h"}},
    "patterns": {
        "patterns": {"infrastructure": ["quota", "no route"], "incompatible": "too old"},
        "reproducer": {"pass_pattern": "^OK$"},
    },
    "mounts": {"reproducer": {"mounts": ["data:rows", {"source": "crash.txt", "target": "in/crash.txt"}]}},
    "source": {"reproducer": {"source": {"paths": ["test"]}}},
    "source that follows": {"reproducer": {"source": {"repo": "pytorch", "ref": "tested", "paths": "torch"}}},
    "set-up": {
        "reproducer": {"files": ["repro.py", "data"], "requirements": ["numpy>=2"], "setup": "true", "env": {"B": 1}}
    },
    "runtime": {"runtime": {"pass_env": ["HF_TOKEN", "A"], "memory": "2GB", "network": "none", "python": "python3"}},
    "recipe": {
        "repos": {"xla": {"branch": "main", "build_env": {"DEBUG": 1}, "build_files": "data", "check": "true"}},
        "patches": [{"repo": "xla", "file": "fix.patch", "since": "day4"}],
    },
}
_ERROR = api.Failure("exception", exception="ValueError", message="shapes do not match", frames=("run",))


def job_keys(scene, changes, checks_name, post_key):
    """Opens a job, and returns the names under which it files things. Versions differ in the last two functions."""
    request = Request(api.load_config(scene.config(**changes)), scene.folder / "out")
    shutil.rmtree(request.folder, ignore_errors=True)
    with request.open("exclusive") as job:
        pairs, commits = job.timeline.pairs, job.timeline.commits
        sides = {"good": Side(pairs[0], 3, 0), "bad": Side(pairs[-1], 3, 3)}
        result = api.Result("found", "", "commit", {}, culprits=commits[-1:], failure=_ERROR, **sides)
        needs = job.builds.needs([*pairs, *job.timeline.prebuilt.values()])
        return {
            "experiment": (request.folder / ".experiment").read_text(),
            "frozen": sorted(job.journal.frozen()),
            "checks": checks_name(job, result),
            "post": post_key(request),
            "builds": sorted({f"{kind} {key}" for each in needs for kind, key in each.items()}),
            "mirrors": [mirror._key for mirror in job.mirrors.values()],
        }


def watch_keys(scene):
    """Returns the keys of the issue, the post and the config, for failures that `watch` learns one after another."""
    watcher = Watcher(Request(api.load_config(scene.config(**WATCHED)), scene.folder / "out"))
    watcher.job.folder.mkdir(parents=True, exist_ok=True)
    good, bad = Side(Pair("a" * 40, "b" * 40), 9, 0), Side(Pair("a" * 40, "c" * 40), 9, 9)
    culprit = Commit("xla", "c" * 40, "A change", "Test", _START)
    crash = api.Failure("signal", signal="SIGSEGV", frames=("torch_xla::Sync", "at::empty"))
    learnt = []
    for failure, culprits in [(_ERROR, (culprit,)), (crash, ()), (api.Failure("exit", exit_code=3), ()), (crash, ())]:
        result = api.Result("found" if culprits else "range", "", "commit", {}, culprits=culprits, good=good, bad=bad)
        known = watcher._learn(Sighting(failure, bad, watcher.config.bad), result)
        learnt.append([known.key, known.post, known.config])
    return learnt
