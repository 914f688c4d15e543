"""Makes the engine fit to run the built-in recipe, and says before the first compile where it cannot.

What it mends depends on the image and the config, and not on the range, so all builds with one key are made alike.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from ..config import Config
from ..engines import Bind, Command
from ..history import Mirror, Trees
from ..model.errors import UsageError
from ..model.pair import REPOS, Pair, Repo
from ..packages import Index, Installer, Python, Tools, declared_requirements, find_tools
from ..storage import digest
from ..upstream import facts, recipe, traps
from ..upstream.checkouts import Checkout, read_checkout
from ..upstream.traps import Check
from .base import NotBuilt, Workshop
from .libraries import Libraries

_NUMPY_1 = Requirement("numpy<2")
_BAZEL_SECONDS = 45


class Toolchain:
    def __init__(
        self, config: Config, mirrors: Mapping[Repo, Mirror], python: Python, workshop: Workshop, era: float
    ) -> None:
        self._config, self._mirrors, self._python, self._workshop, self._era = config, mirrors, python, workshop, era
        self._repos = [repo for repo in REPOS if not config.repositories[repo].build]
        installer = Installer(Index(), python, workshop.cache, workshop.engine.scratch, workshop.progress)
        self._libraries = Libraries(installer, python, workshop, libtpu_pages=())
        self._tools: dict[str, Tools] = {}
        self._has_passed = False
        self.platform = (workshop.engine.identity, python.executable, python.version)
        # Builds get the NumPy that runs get. That is NumPy 1, with which every era compiles, unless the user says so.
        named = [each for each in map(Requirement, config.reproducer.requirements) if each.name.lower() == "numpy"]
        self.keeps_numpy_2 = python.series >= (3, 13) or any("1.26.4" not in each.specifier for each in named)
        self.checkout = functools.cache(self._read_checkout)

    def require(self, pairs: Sequence[Pair]) -> list[Check]:
        """Runs the preflight, unless it has passed already. Raises UsageError with every problem that it finds."""
        checks = [] if self._has_passed else self.preflight(self.checkouts(pairs))
        if problems := [check for check in checks if check.state == "problem"]:
            raise UsageError(
                "the build would fail, so nothing was compiled.\n"
                + "".join(f"- {check.found}.\n  {check.mend}\n" for check in problems)
                + "`search: {compile: false}` goes as far as wheels can.",
                key="runtime.image" if self._workshop.engine.name == "docker" else "runtime.engine",
            )
        self._has_passed = True
        return checks

    def checkouts(self, pairs: Sequence[Pair]) -> list[Checkout]:
        return [self.checkout(repo, pair.commit(repo)) for repo in self._repos for pair in pairs]

    def preflight(self, checkouts: Sequence[Checkout]) -> list[Check]:
        """Looks at the engine as the user who builds, and installs the packages that these builds lack."""
        self._workshop.progress.working("Checking the build tools")
        checks: list[Check] = []
        unobtainable = {name for checkout in checkouts for name in self.packages(checkout)[1]}
        if of_pytorch := [checkout for checkout in checkouts if checkout.repo == "pytorch"]:
            checks += self._check_numpy(of_pytorch, unobtainable)
            checks += self._check_compiler(of_pytorch)
            checks += traps.python_headers(self._python, self.tools("pytorch"), of_pytorch)
        if of_xla := sorted((checkout for checkout in checkouts if checkout.repo == "xla"), key=lambda c: c.time):
            checks += traps.hermetic_python(self._python, self._own_env("xla"), of_xla)
            checks += traps.bazel_mode(self.tools("xla"), of_xla)
            checks += self._start_bazel(of_xla)
        checks += traps.requirements(unobtainable - {str(_NUMPY_1), "cmake"}, checkouts)
        return [*checks, traps.programs(self._missing(checkouts, unobtainable), checkouts, self._workshop.engine.name)]

    def tools(self, repo: Repo) -> Tools:
        env = self._own_env(repo)
        key = digest(env.get("PATH"), env.get("PYTHONPATH"))
        if key not in self._tools:
            self._tools[key] = find_tools(self._workshop.engine, self._python, env)
        return self._tools[key]

    def env(self, repo: Repo) -> dict[str, str]:
        """The variables that tell the recipe's scripts what to mend."""
        tools, env = self.tools(repo), {}
        if "CC" not in self._own_env(repo) and (gcc := self._nearest_gcc(repo)) != tools.default_gcc:
            env["CC"] = f"gcc-{gcc}"
        if tools.forbidden_bazel and tools.may_read_bazel:
            env["BISECT_BAZEL"] = tools.forbidden_bazel
        return env

    def packages(self, checkout: Checkout, against: Path | None = None) -> tuple[Path | None, list[str]]:
        """A tree with the packages that this build requires and the engine lacks, and those that cannot be had."""
        tools, wanted = self.tools(checkout.repo), list(checkout.requirements)
        if against:  # xla's setup.py imports torch
            wanted += declared_requirements(against, facts.PACKAGES["pytorch"])
        if tools.version("numpy") and not self.keeps_numpy_2:
            wanted.append(_NUMPY_1)
        if checkout.backend:  # the recipe calls it through pip
            wanted.append(Requirement("pip"))
        if "cmake" in checkout.needs and "cmake" not in tools.programs:
            wanted.append(Requirement("cmake"))
        unmet = sorted({str(each) for each in wanted if self._python.needs(each) and not tools.meets(each)})
        with contextlib.suppress(NotBuilt):
            return self._install(unmet), []
        obtainable = [each for each in unmet if len(unmet) > 1 and self._is_obtainable(each)]
        return self._install(obtainable), [each for each in unmet if each not in obtainable]

    def _install(self, wanted: list[str]) -> Path | None:
        constraints = [each for each in facts.CONSTRAINTS if not (self.keeps_numpy_2 and each.startswith("numpy"))]
        return self._libraries.for_a_build(wanted, constraints) if wanted else None

    def _is_obtainable(self, requirement: str) -> bool:
        try:
            return bool(self._install([requirement]))
        except NotBuilt:
            return False

    def _read_checkout(self, repo: Repo, sha: str) -> Checkout:
        return read_checkout(Trees(self._mirrors[repo]), sha)

    def _own_env(self, repo: Repo) -> dict[str, str]:
        return {**self._workshop.engine.base_env, **self._config.repositories[repo].build_env}

    def _nearest_gcc(self, repo: Repo) -> int | None:
        wanted = recipe.built_in(repo, self._config.repositories[repo], self._era).build_env["GCC_VERSION"]
        tools = self.tools(repo)
        named = next((major for major in tools.gccs if str(major) == wanted), None)
        return named or traps.nearest_gcc(tools, int(wanted) if wanted.isdigit() else 0)

    def _missing(self, checkouts: Sequence[Checkout], unobtainable: set[str]) -> list[str]:
        env, tools = self._own_env("pytorch") | self.env("pytorch"), self.tools("xla")
        present = {*self.tools("pytorch").programs, *tools.programs}
        present |= {"bazel"} if tools.forbidden_bazel else set()
        present |= {"c++"} if "CC" in env or "CXX" in env else set()
        present |= {"cmake"} - unobtainable if any("cmake" in checkout.needs for checkout in checkouts) else set()
        return [program for program in traps.PROGRAMS if program not in present]

    def _check_numpy(self, checkouts: Sequence[Checkout], unobtainable: set[str]) -> Iterator[Check]:
        tools = self.tools("pytorch")
        if not (version := tools.version("numpy")) or tools.meets(_NUMPY_1):
            return
        if self.keeps_numpy_2:
            yield from traps.numpy(version, "this Python or reproducer.requirements rules out NumPy 1", checkouts)
        elif str(_NUMPY_1) in unobtainable:
            yield from traps.numpy(version, "pip's index has no NumPy 1", checkouts)
        else:
            yield Check("numpy", "ok", f"builds get NumPy 1, as runs do, in place of NumPy {version}")

    def _check_compiler(self, checkouts: Sequence[Checkout]) -> Iterator[Check]:
        chosen = self.env("pytorch")
        env = self._own_env("pytorch") | chosen
        if "CC" in chosen:
            yield Check("compiler", "ok", f"builds use {chosen['CC']}, the nearest to upstream's compiler")
        named = re.search(r"gcc-(\d+)$", env.get("CC", ""))
        default = self.tools("pytorch").default_gcc if env.get("CC", "gcc") in ("gcc", "cc") else None
        yield from traps.compiler(int(named[1]) if named else default, env, checkouts)

    def _start_bazel(self, checkouts: Sequence[Checkout]) -> Iterator[Check]:
        """Starts it as a build would. Bazelisk then downloads the Bazel that the first build needs anyway."""
        engine, tools = self._workshop.engine, self.tools("xla")
        if not ("bazel" in tools.programs or tools.may_read_bazel):
            return
        kept = self._workshop.cache.folder("compilers", digest(self.platform))
        with engine.scratch.temporary("preflight") as folder:
            (workspace := folder / "workspace").mkdir()
            (workspace / "WORKSPACE").touch()
            if version := checkouts[-1].bazel_version:
                (workspace / ".bazelversion").write_text(version)
            env = self._own_env("xla") | self.env("xla") | {"BISECT_TOOLS": str(kept), "BISECT_WORK": str(folder)}
            script, log = f"{recipe.script('toolchain', 'bazel')}\nbazel version", folder / "log"
            binds = [Bind(folder, writable=True), Bind(kept, writable=True)]
            ending = engine.run(Command(script, workspace, env, log, _BAZEL_SECONDS, binds, downloads=True)).ending
            output = self._workshop.journal.redactor.text(log.read_text(errors="replace"))
        yield from traps.bazel_start(ending.exit_code, output, checkouts)
