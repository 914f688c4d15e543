"""Times bisect-xla beside `git bisect run`, on generated projects that setuptools really builds.

git installs the project at each step, as its users do. Every job of bisect-xla starts with an empty cache, and ends
at the answer, without the checks. It needs a package index, and a C compiler.

Usage: python benchmarks/beside_git.py [--jobs N] [--commits N] [--seconds S] [--installer uv] [python] [c]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uv import find_uv_bin

MODULES, C_FILES, C_FUNCTIONS = 30, 4, 60
# The share of commits that change each kind of file. The culprit changes the first kind.
MIXES = {
    "python": {"python": 0.66, "tests": 0.15, "docs": 0.15, "packaging": 0.04},
    "c": {"c": 0.4, "python": 0.26, "tests": 0.15, "docs": 0.15, "packaging": 0.04},
}
MERGED = 0.2  # the chance that the next few commits are on a branch, which is then merged

PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "sample"
version = "1.{release}"
dependencies = ["packaging"]
"""
SETUP = """\
from glob import glob
from setuptools import Extension, setup

setup(ext_modules=[Extension("sample._native", sorted(glob("csrc/*.c")))])
"""
MODULE_C = """\
#include <Python.h>
{declarations}
static PyObject *total(PyObject *self, PyObject *unused) {{ return PyLong_FromLong({calls}); }}
static PyMethodDef methods[] = {{{{"total", total, METH_NOARGS, NULL}}, {{NULL}}}};
static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "_native", NULL, -1, methods}};
PyMODINIT_FUNC PyInit__native(void) {{ return PyModule_Create(&module); }}
"""
FUNCTION_C = "long f{file}_{n}(long *v, int n) {{ long s = 0; while (n--) s += v[n] * (n ^ {n}); return s; }}\n"


class Project:
    def __init__(self, folder, kind, seed):
        self.folder, self.kind, self.chance, self.count = folder, kind, random.Random(seed), 0
        folder.mkdir()
        self.git("init", "--initial-branch=main")
        self.write(".gitignore", "build/\n*.egg-info/\n")
        self.write("pyproject.toml", PYPROJECT.format(release=0))
        names = [f"module{number}" for number in range(MODULES)]
        for name in names:
            self.write(f"src/sample/{name}.py", "value = 0\n")
        native = " + _native.total()" * (kind == "c")
        imports = f"import packaging\nfrom . import {', '.join(names + ['_native'] * (kind == 'c'))}\n"
        total = " + ".join(f"{name}.value" for name in names)
        self.write(
            "src/sample/__init__.py",
            f"{imports}def check():\n    if {total}{native}:\n        raise ValueError('wrong total')\n",
        )
        if kind == "c":
            self.write_extension()
        self.good = self.commit()

    def write_extension(self):
        self.write("setup.py", SETUP)
        declarations = "\n".join(f"long value{file}(void);" for file in range(C_FILES))
        calls = " + ".join(f"value{file}()" for file in range(C_FILES))
        self.write("csrc/module.c", MODULE_C.format(declarations=declarations, calls=calls))
        for file in range(C_FILES):
            functions = "".join(FUNCTION_C.format(file=file, n=n) for n in range(C_FUNCTIONS))
            self.write(
                f"csrc/part{file}.c", f"#include <Python.h>\nlong value{file}(void) {{ return 0; }}\n{functions}"
            )

    def grow(self, commits):
        """Adds the commits, and returns the culprit among them."""
        guilty, mix, culprit = self.chance.randrange(commits), MIXES[self.kind], None
        while self.count <= commits:
            on_a_branch = self.chance.random() < MERGED
            if on_a_branch:
                self.git("switch", "--force-create", "topic")
            for _ in range(self.chance.randint(1, 4) if on_a_branch else 1):
                is_guilty = culprit is None and self.count > guilty
                self.change(
                    next(iter(mix)) if is_guilty else self.chance.choices(list(mix), mix.values())[0], is_guilty
                )
                sha = self.commit()
                culprit = sha if is_guilty else culprit
            if on_a_branch:
                self.git("switch", "main")
                self.git("merge", "--no-ff", "--no-edit", "topic")
        return culprit

    def change(self, kind, is_guilty):
        number, pick = self.count, self.chance.randrange
        if kind == "packaging":
            return self.write("pyproject.toml", PYPROJECT.format(release=number))
        path, line = {
            "python": (f"src/sample/module{pick(MODULES)}.py", f"def added{number}():\n    return {number}\n"),
            "c": (f"csrc/part{pick(C_FILES)}.c", f"long added{number}(void) {{ return {number}; }}\n"),
            "tests": (f"tests/test_{pick(MODULES)}.py", f"def test_{number}():\n    pass\n"),
            "docs": ("docs/index.rst", f"Paragraph {number}\n"),
        }[kind]
        text = (self.folder / path).read_text() if (self.folder / path).exists() else ""
        broken = text.replace("value = 0", "value = 1").replace("{ return 0; }", "{ return 1; }")
        return self.write(path, broken if is_guilty else text + line)

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def commit(self):
        self.count += 1
        self.git("add", "--all")
        self.git("commit", "-m", f"Change {self.count}")
        return self.git("rev-parse", "HEAD")

    def git(self, *arguments):
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
        return run(["git", *identity, *arguments], self.folder)


def run(command, folder, **env):
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **env}
    return subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, text=True).stdout.strip()


def by_the_tool(project, folder):
    ends = ["--repo", "sample", "--good", project.good, "--bad", "main"]
    settings = ["--set", "runtime.engine=local", "--set", "prebuilt=pypi", "--set", "search.explain=false"]
    command = [sys.executable, "-m", "bisect_xla", "run", *ends, *settings, "--json", "--", "python", "repro.py"]
    started = time.monotonic()
    report = json.loads(run(command, folder, BISECT_XLA_CACHE=str(folder / "cache")))
    return time.monotonic() - started, report["culprits"][0]["commit"], report["totals"]


def by_git(project, folder, installer):
    """The environment is made beforehand, and is not timed."""
    python = folder / "venv/bin/python"
    run([sys.executable, "-m", "venv", "venv"], folder)
    install = {"pip": f"{python} -m pip install", "uv": f"{find_uv_bin()} pip install --python {python}"}[installer]
    started = time.monotonic()
    project.git("bisect", "start", "main", project.good)
    project.git("bisect", "run", "sh", "-c", f"{install} --quiet . || exit 125; cd .. && {python} repro.py")
    return time.monotonic() - started, project.git("rev-parse", "refs/bisect/bad")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=list(MIXES))
    parser.add_argument("--jobs", type=int, default=5)
    parser.add_argument("--commits", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=0, help="how long the reproducer takes, besides its imports")
    parser.add_argument("--installer", choices=["pip", "uv"], default="pip")
    options = parser.parse_args()
    for kind in options.kinds:
        times = []
        for seed in range(options.jobs):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                project = Project(folder / "sample", kind, seed)
                culprit = project.grow(options.commits)
                (folder / "repro.py").write_text(
                    f"import sample, time\ntime.sleep({options.seconds})\nsample.check()\n"
                )
                ours, named, totals = by_the_tool(project, folder)
                theirs, named_by_git = by_git(project, folder, options.installer)
            assert named == named_by_git == culprit, (named, named_by_git, culprit)
            times.append((ours, theirs))
            work = f"{totals['builds']} builds, {totals['runs']} runs"
            print(f"{kind} {seed}: {ours:.1f} s ({work}), git {theirs:.1f} s", flush=True)
        ours, theirs = map(statistics.geometric_mean, zip(*times, strict=True))
        print(f"{kind}: {ours:.1f} s against {theirs:.1f} s, which is {ours / theirs:.2f} times git's")


if __name__ == "__main__":
    main()
