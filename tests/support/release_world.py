"""A repository of xla whose releases are on an index on loopback, beside a repository of pytorch that is empty."""

import subprocess

import pytest

from bisect_xla.engines.guest.describe_python import shared_library

from .index import sha
from .world import World, merged

MODULE = "torch_xla/loader.py"


def loader(body):
    return {MODULE: f"def load():\n    {body}\n"}


class ReleaseWorld(World):
    """The "binary" of a release is its _XLAC.py, which is made from the files in csrc/."""

    def __init__(self, folder, index):
        if shared_library() is None:
            pytest.skip("releases need a Python with a shared libpython")
        super().__init__(folder)
        self._index, self._serial = index, iter(range(1, 10_000))
        index.add_dependencies()
        subprocess.run(["git", "init", "--quiet", folder / "empty"], check=True)
        files = {"torch_xla/__init__.py": "import _XLAC\n", "torch_xla/csrc/0.cpp": "def run(): pass\n"}
        self.xla.first = self.xla.commit(files=files | loader("pass"))
        self.write(
            "repro.py", "import torch, _XLAC\nfrom torch_xla import loader\ntorch.run()\n_XLAC.run()\nloader.load()\n"
        )

    def native(self, code="", subject="Native"):
        return self.xla.commit(subject, files={f"torch_xla/csrc/{next(self._serial):04}.cpp": f"{code}\n"})

    def python(self):
        return self.xla.commit("Python", files={f"torch_xla/module{next(self._serial)}.py": "# harmless\n"})

    def release(self, version, torch="pass", requires=()):
        """Publishes xla's tip, and a torch whose `run` is that statement, unless it is None."""
        top = self.xla.path
        files = {str(file.relative_to(top)): file.read_text() for file in top.glob("torch_xla/**/*.py")}
        files["_XLAC.py"] = "".join(file.read_text() for file in sorted(top.glob("torch_xla/csrc/*")))
        self._index.add("torch_xla", version, files, requires=requires)
        if torch:
            stamp = f"git_version = '{sha(version)}'\n"
            self._index.add(
                "torch", version, {"torch/__init__.py": f"def run():\n    {torch}\n", "torch/version.py": stamp}
            )
        self.xla.git("tag", f"v{version}")

    def config(self, **changes):
        repos = {"pytorch": {"url": "empty", "build": None}, "xla": {"build": None}}
        job = {"good": "2.8.0", "bad": "2.9.0", "prebuilt": "pypi", "repos": repos, "search": {"compile": False}}
        return super().config(**merged(job, changes))

    def logs(self, stage):
        return sorted(log.name for log in self.out.glob(f"logs/*-{stage}-*"))
