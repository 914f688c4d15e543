"""Makes virtual environments that only link to their trees, and so cost almost nothing.

Unlike PYTHONPATH, the links survive a command that sets its own, and the interpreter's own packages can be left out.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..engines import prepend
from .python import Python
from .wheels import console_scripts

_SCRIPT = """\
#!/usr/bin/env python
import sys
import {module}
if __name__ == "__main__":
    sys.exit({module}.{function}())
"""


@dataclass(frozen=True)
class Venv:
    folder: Path
    trees: Sequence[Path]

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    def activated(self, env: Mapping[str, str]) -> dict[str, str]:
        result = {**env, "VIRTUAL_ENV": str(self.folder)}
        prepend(result, "PATH", self.folder / "bin", *(tree / "bin" for tree in self.trees))
        prepend(result, "LD_LIBRARY_PATH", self.folder / "lib")
        return result

    def run_at_startup(self, script: Path, *arguments: object) -> None:
        """Makes every Python process call `install(*arguments)` from `script` before anything else."""
        module = f"_bisect_xla_{script.stem}"
        shutil.copy(script, self.site_packages / f"{module}.py")
        call = f"import {module}; {module}.install(*{arguments!a})\n"
        (self.site_packages / f"bisect_xla_2_{script.stem}.pth").write_text(call)


def make_venv(folder: Path, python: Python, trees: Sequence[Path], isolated: bool) -> Venv:
    """Makes an environment that imports from `trees` in order, and then from the interpreter unless `isolated`."""
    versioned = "python{}.{}".format(*python.series)
    site_packages = folder / "lib" / versioned / "site-packages"
    site_packages.mkdir(parents=True)
    (folder / "bin").mkdir()
    (folder / "pyvenv.cfg").write_text(
        f"home = {Path(python.executable).parent}\ninclude-system-site-packages = false\nversion = {python.version}\n"
    )
    paths = [*map(str, trees), *([] if isolated else python.site_dirs)]
    links = "".join(f"import site; site.addsitedir({path!a})\n" for path in paths)
    (site_packages / "bisect_xla_1_trees.pth").write_text(links)

    # Scripts such as pytest name the interpreter that installed them, which knows nothing of these trees.
    scripts = {} if isolated else dict(python.scripts)
    for tree in reversed(trees):
        scripts |= console_scripts(tree)
    for name, target in scripts.items():
        if (parts := re.match(r"([\w.]+) *: *([\w.]+)", target)) and re.fullmatch(r"(?!python[\d.]*$)\w[\w.+-]*", name):
            (folder / "bin" / name).write_text(_SCRIPT.format(module=parts[1], function=parts[2]))
            (folder / "bin" / name).chmod(0o755)
    for name in ("python", "python3", versioned):
        (folder / "bin" / name).symlink_to(python.executable)

    # Extensions that link to libpython need it on the loader's path. Its folder would bring conda's libstdc++ too.
    if python.libpython:
        (folder / "lib" / Path(python.libpython).name).symlink_to(python.libpython)
    return Venv(folder, trees)
