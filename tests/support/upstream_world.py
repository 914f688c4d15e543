"""Small repositories with upstream's layout, which the built-in recipe builds, and nightlies of them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from bisect_xla.presets.pytorch_xla import facts

from .world import Repository, World, merged

STAND_IN = Path(__file__).parent / "stand_in"
APRIL_20 = 1_745_107_200  # 2025, at 00:00 UTC
JANUARY_2024 = 1_704_067_200
SYNC = "torch_xla/csrc/sync.cpp"


class UpstreamWorld(World):
    """Its commits are two hours apart, from `start` on. The files of stand_in/`era` replace the usual ones."""

    def __init__(self, folder, index, start=APRIL_20, era=None):
        self.folder, self.out, self.now, self._era = folder, folder / "out", start, era
        self._serial = iter(range(10_000))
        fmt = self._repository("fmt", {"fmt.h": "#define FMT_VERSION 1\n"})
        self.pytorch, self.xla = self._repository("pytorch"), self._repository("xla")
        self.pytorch.git(
            "-c", "protocol.file.allow=always", "submodule", "add", f"../{fmt.path.name}", "third_party/fmt"
        )
        self.pytorch.first = self.change("pytorch", {})
        self.write("repro.py", "import torch_xla\ntorch_xla.sync()\n")
        for name in (*facts.UNDECLARED, "filelock", "absl_py"):
            index.add(name, "1.0")

    def _repository(self, name, files=None):
        files = files or {
            str(file.relative_to(STAND_IN / top)): file.read_text()
            for top in ("common", name, f"{self._era}/{name}")
            for file in (STAND_IN / top).rglob("*")
            if file.is_file() and file.suffix != ".pyc"
        }
        return Repository(self.folder / name, name, None, files=files, when=self.now)

    def change(self, repo, files, subject="A change"):
        self.now += 7200
        return getattr(self, repo).commit(subject, files=files, when=self.now)

    def harmless(self, repo, kind):
        package = facts.PACKAGES[repo]
        folder = {"native": "c10" if repo == "pytorch" else "torch_xla/csrc", "python": package, "inert": "docs"}[kind]
        suffix, text = ("h", "// harmless\n") if kind == "native" else ("py", "# harmless\n")
        return self.change(repo, {f"{folder}/file{next(self._serial)}.{suffix}": text})

    def edit(self, path, old, new, subject="The culprit"):
        text = (self.xla.path / path).read_text()
        assert old in text
        return self.change("xla", {path: text.replace(old, new)}, subject)

    def next_day(self):
        self.now += 86_400 - (self.now - APRIL_20) % 86_400

    def nightly(self, **variables):
        """Upstream's own steps on the two tips. Returns each wheel's contents by the name that the bucket gives it."""
        top, home = self.folder / "nightly", self.folder / "builder"
        shutil.rmtree(top, ignore_errors=True)
        shutil.copytree(self.pytorch.path, top)
        shutil.copytree(self.xla.path, top / "xla")
        self.write("builder/.bazelrc", f'build "--disk_cache={home}/disk"')
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "USE_CUDA": "0", "BAZEL_REMOTE_CACHE": "0", **variables}
        build = [sys.executable, "setup.py", "bdist_wheel"]
        subprocess.run(build, cwd=top, env=env, check=True)
        shutil.unpack_archive(next(top.glob("dist/*.whl")), top, "zip")
        subprocess.run(build, cwd=top / "xla", env={**env, "PYTHONPATH": str(top)}, check=True)
        day = f"2.8.0.dev202504{20 + (self.now - APRIL_20) // 86_400}"
        return {wheel.name.replace("2.8.0", day): wheel.read_bytes() for wheel in top.glob("**/dist/*.whl")}

    def publish_nightly(self, **variables):
        """Puts it in the folder `wheels`."""
        (self.folder / "wheels").mkdir(exist_ok=True)
        for name, data in self.nightly(**variables).items():
            (self.folder / "wheels" / name).write_bytes(data)

    def config(self, **changes):
        repos = {repo: {"url": (self.folder / repo).as_uri(), "build": None} for repo in ("pytorch", "xla")}
        return super().config(**merged({"repos": repos}, changes))
