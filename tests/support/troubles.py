"""Histories in which a careless bisection blames a bystander."""

import textwrap

# The plug-in compiles a kernel and keeps it under its version, which does not cover the kernel's source.
_LOADER = """
import os, pathlib, tempfile
def run():
    here = pathlib.Path(__file__).parent
    kept = pathlib.Path({place}) / ("kernel-" + (here / "version.txt").read_text())
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text((here / "kernel.txt").read_text())
    if kept.read_text() == "wrong":
        raise ValueError("the kernel is wrong")
"""
PLACES = {
    "beside the package": "here",
    "beside another package": "os.path.dirname(__import__('framework').__file__)",
    "in the home's cache": "os.path.expanduser('~/.cache/kernels')",
    "in a hidden folder": "os.path.expanduser('~/.kernels')",
    "in the temporary folder": "tempfile.gettempdir()",
}
# Native code keeps the kernel at a fixed path, as XLA's persistent cache does. Python never opens it.
_NATIVE_LOADER = """
import pathlib, subprocess
def run():
    here = pathlib.Path(__file__).parent
    kept = "{folder}/kernel-" + (here / "version.txt").read_text()
    if subprocess.run(["sh", "-c", {script!r}, "sh", here / "kernel.txt", kept]).returncode:
        raise ValueError("the kernel is wrong")
"""
NATIVE_CACHES = {
    "copied and read": 'test -e "$2" || cp "$1" "$2"; grep -q right "$2"',
    "renamed into place": 'test -e "$2" || { cat "$1" > "$2.new" && mv "$2.new" "$2"; }; sed -n /wrong/q1 "$2"',
    "compiled and run": 'test -e "$2" || echo "int right, wrong = 1; int main() { return $(cat "$1"); }" '
    '| c++ -x c++ - -o "$2"; "$2"',
}
# The same, as a program that keeps its kernel with system calls alone.
CACHING_PROGRAM = """
#include <fcntl.h>
#include <unistd.h>
int main(int count, char **paths) {
  char kernel[5];
  if (access(paths[2], F_OK))
    write(open(paths[2], O_WRONLY | O_CREAT, 0644), kernel, read(open(paths[1], O_RDONLY), kernel, 5));
  read(open(paths[2], O_RDONLY), kernel, 5);
  return kernel[0] == 'w';
}
"""
# All kernels are kept in one file at a fixed path.
_ONE_FILE_LOADER = """
import json, pathlib, sqlite3
def run():
    key, source = ((pathlib.Path(__file__).parent / name).read_text() for name in ("version.txt", "kernel.txt"))
    file = pathlib.Path("{folder}/kernels")
{code}
    if kernel == "wrong":
        raise ValueError("the kernel is wrong")
"""
_READ_JSON = "kernels = json.loads(file.read_text()) if file.exists() else {}\n"
ONE_FILE_CACHES = {
    "rewritten by every run": _READ_JSON
    + "kernel = kernels.setdefault(key, source); file.write_text(json.dumps(kernels))",
    "rewritten on a miss": _READ_JSON
    + "if key not in kernels: file.write_text(json.dumps(kernels := {**kernels, key: source}))\nkernel = kernels[key]",
    "touched before it is read": 'file.open("a").close(); kernels = json.loads(file.read_text() or "{}")\n'
    + "kernel = kernels.setdefault(key, source); file.write_text(json.dumps(kernels))",
    "a small file that counts hits": _READ_JSON
    + "entry = kernels.setdefault(key, {'kernel': source, 'hits': 0}); entry['hits'] += 1; kernel = entry['kernel']\n"
    + "file.write_text(json.dumps(kernels))",
    "a tiny file that counts hits": _READ_JSON
    + "entry = kernels.setdefault(key, [source[0], 0]); entry[1] += 1; kernel = 'wrong' * (entry[0] == 'w')\n"
    + "file.write_text(json.dumps(kernels, separators=',:'))",
    "a file that every run appends to": """
lines = file.read_text().splitlines() if file.exists() else []
kernel = dict(map(str.split, lines)).get(key, source)
with file.open("a") as appended: print(key, kernel, file=appended)""",
    "a database that counts hits": """
db = sqlite3.connect(file, isolation_level=None)
db.execute("create table if not exists kernels (key primary key, kernel, hits)")
db.execute("insert or ignore into kernels values (?, ?, 0)", (key, source))
[(kernel,)] = db.execute("update kernels set hits = hits + 1 where key = ? returning kernel", (key,))""",
}


def cached_kernel(world, place, script=None, in_one_file=None):
    """Returns the culprit and the config's good end. A bystander before the culprit changes the kernel's key."""
    loader = _NATIVE_LOADER.format(folder=place, script=script) if script else _LOADER.format(place=place)
    if in_one_file:
        loader = _ONE_FILE_LOADER.format(folder=place, code=textwrap.indent(in_one_file, "    "))
    files = {"__init__.py": loader, "version.txt": "1", "kernel.txt": "right"}
    start = world.xla.commit(files={f"plugin/{name}": text for name, text in files.items()})
    world.xla.commit("A bystander", files={"plugin/version.txt": "2"})
    for number in range(3):
        world.xla.commit(files={"plugin/notes.py": f"# {number}"})
    culprit = world.xla.commit("The culprit", files={"plugin/kernel.txt": "wrong"})
    world.xla.commit(files={"plugin/notes.py": "# last"})
    return culprit, {"pytorch": world.pytorch.first, "xla": start}


def generated_code(world):
    """Returns the culprit and the config. The build generates code from a Python file, beside native commits."""
    build = """
    cp -r plugin "$BISECT_OUT"
    sed s/SPEC/GENERATED/ plugin/spec.py > "$BISECT_OUT/plugin/generated.py"
    """
    run = "from . import generated\nif generated.GENERATED == 2:\n    raise ValueError('shapes do not match')"
    start = world.xla.commit(run=run, files={"build.sh": textwrap.dedent(build), "plugin/spec.py": "SPEC = 1"})
    world.xla.commit(files={"plugin/notes.py": "# first"})
    world.xla.commit("A bystander", files={"native.cpp": "// 1"})
    world.xla.commit(files={"plugin/notes.py": "# second"})
    culprit = world.xla.commit("The culprit", files={"plugin/spec.py": "SPEC = 2"})
    world.xla.commit(files={"plugin/notes.py": "# third"})
    world.xla.commit("A bystander", files={"native.cpp": "// 2"})
    world.xla.commit(files={"plugin/notes.py": "# last"})
    good = {"pytorch": world.pytorch.first, "xla": start}
    return culprit, {"good": good, "repos": {"xla": {"python_paths": ["plugin/*.py"]}}}
