"""Repositories called torch and torch_xla, with a recipe of their own, and wheels of some of their pairs."""

import io
import platform
import subprocess
import sys
import zipfile

from .world import World, merged

PACKAGES = {"pytorch": "torch", "xla": "torch_xla"}
TAG = "cp{0}{1}-cp{0}{1}-linux_{2}".format(*sys.version_info[:2], platform.machine())
CRASH = "raise ValueError('shapes do not match')"


def wheel_bytes(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as wheel:
        for name, contents in files.items():
            wheel.writestr(name, contents)
    return data.getvalue()


def stamps(pytorch, xla):
    return {
        "pytorch": {"torch/version.py": f"from typing import Optional\ngit_version: str = '{pytorch}'\n"},
        "xla": {"torch_xla/version.py": f"__xla_gitrev__ = '{xla}'\n__torch_gitrev__ = '{pytorch}'\n"},
    }


class WheelWorld(World):
    """A package's "binary" is its _native.py, which the build makes from csrc/."""

    packages = PACKAGES

    def __init__(self, folder):
        super().__init__(folder)
        self.wheels = folder / "wheels"
        self.wheels.mkdir()
        self._serial = iter(range(1, 10_000))
        for repo in (self.pytorch, self.xla):
            build = f'cp -r {repo.package} "$BISECT_OUT" && cat csrc/* > "$BISECT_OUT/{repo.package}/_native.py"'
            repo.first = repo.commit(run="pass", files={"build.sh": build, "csrc/0": "\n"})
        self.write("repro.py", "import torch._native, torch_xla._native\ntorch.run()\ntorch_xla.run()\n")

    def native(self, repo="xla", code=""):
        return getattr(self, repo).commit("Native", files={f"csrc/{next(self._serial)}": f"{code}\n"})

    def python(self, repo="xla", run=None):
        files = {f"{PACKAGES[repo]}/module{next(self._serial)}.py": "# harmless\n"}
        return getattr(self, repo).commit("Python", run=run, files=files)

    def night(self, day=None, builder="", name="{package}-2.8.0.dev202501{day:02}-{tag}.whl"):
        """Wheels of the two tips. `builder` is code that the binary of torch_xla has, and no commit."""
        day = day or len(list(self.wheels.iterdir())) // 2 + 1
        heads = {repo: getattr(self, repo).git("rev-parse", "HEAD") for repo in PACKAGES}
        for repo, package in PACKAGES.items():
            top = getattr(self, repo).path
            files = {str(file.relative_to(top)): file.read_text() for file in (top / package).rglob("*.py")}
            native = subprocess.check_output("cat csrc/*", shell=True, cwd=top, text=True)
            files[f"{package}/_native.py"] = native + builder * (repo == "xla")
            wheel = self.wheels / name.format(package=package, day=day, tag=TAG)
            wheel.write_bytes(wheel_bytes(files | stamps(**heads)[repo]))
        return heads

    def config(self, **changes):
        classes = {
            repo: {"python_paths": [f"/{name}/**/*.py"], "inert_paths": ["/docs/"]} for repo, name in PACKAGES.items()
        }
        return super().config(**{"prebuilt": "wheels", **changes, "repos": merged(classes, changes.get("repos", {}))})


def ways(report):
    """How the trials' pairs were made."""
    return {"source" if not (t["nightly"] or t["over"] or t["release"]) else t["variant"] for t in report["trials"]}
