"""Finds what would stop the built-in recipe before anything compiles: in the real engine, as the user who builds."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...engines import Bind, Command
from ...model.diagnostic import Diagnostic
from ...model.errors import UsageError
from ...model.pair import Pair
from ...storage import digest
from . import build_problems, recipe
from .checkouts import Checkout
from .toolchain import NUMPY_1, Toolchain

_BAZEL_SECONDS = 45


class Preflight:
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain, self._context = toolchain, toolchain.context
        self._has_passed = not toolchain.repos

    def require(self, pairs: Sequence[Pair]) -> list[Diagnostic]:
        """Runs the preflight, unless it has passed already. Raises UsageError with every problem that it finds."""
        checks = [] if self._has_passed else self.of_pairs(pairs)
        if problems := [check for check in checks if check.state == "problem"]:
            raise UsageError(
                "the build would fail, so nothing was compiled.\n"
                + "".join(f"- {check.found}.\n  {check.fix}\n" for check in problems)
                + "`search: {compile: false}` goes as far as wheels can.",
                key="runtime.image" if self._context.engine.name == "docker" else "runtime.engine",
            )
        self._has_passed = True
        return checks

    def of_pairs(self, pairs: Sequence[Pair]) -> list[Diagnostic]:
        toolchain = self._toolchain
        return self.of([toolchain.checkout(repo, pair.commit(repo)) for repo in toolchain.repos for pair in pairs])

    def of(self, checkouts: Sequence[Checkout]) -> list[Diagnostic]:
        """Checks the checkouts. It installs their missing packages, since only that shows whether they exist."""
        toolchain = self._toolchain
        self._context.progress.working("Checking the build tools")
        unobtainable = {name for checkout in checkouts for name in toolchain.packages(checkout)[1]}
        checks: list[Diagnostic] = []
        if of_pytorch := [checkout for checkout in checkouts if checkout.repo == "pytorch"]:
            checks += self._numpy(of_pytorch, unobtainable)
            checks += self._compiler(of_pytorch)
            checks += build_problems.python_headers(toolchain.python, toolchain.tools("pytorch"), of_pytorch)
        if of_xla := sorted((each for each in checkouts if each.repo == "xla"), key=lambda checkout: checkout.time):
            checks += build_problems.hermetic_python(toolchain.python, toolchain.env("xla"), of_xla)
            checks += build_problems.bazel_mode(toolchain.tools("xla"), of_xla)
            checks += self._start_bazel(of_xla)
        # NumPy and CMake have checks of their own.
        checks += build_problems.requirements(unobtainable - {str(NUMPY_1), "cmake"}, checkouts)
        return [*checks, self._programs(checkouts, unobtainable)]

    def _programs(self, checkouts: Sequence[Checkout], unobtainable: set[str]) -> Diagnostic:
        pytorch, xla = self._toolchain.tools("pytorch"), self._toolchain.tools("xla")
        have_a_substitute = {
            "bazel": xla.forbidden_bazel,
            "c++": {"CC", "CXX"} & self._toolchain.env("pytorch").keys(),
            "cmake": "cmake" not in unobtainable and any("cmake" in checkout.needs for checkout in checkouts),
        }
        present = {*pytorch.programs, *xla.programs, *filter(have_a_substitute.get, have_a_substitute)}
        missing = [program for program in build_problems.PROGRAMS if program not in present]
        return build_problems.programs(missing, checkouts, self._context.engine.name)

    def _numpy(self, checkouts: Sequence[Checkout], unobtainable: set[str]) -> Iterator[Diagnostic]:
        tools = self._toolchain.tools("pytorch")
        if not (version := tools.version("numpy")) or tools.meets(NUMPY_1):
            return
        if self._toolchain.keeps_numpy_2:
            fix = "Use Python 3.12 or older, and if reproducer.requirements names NumPy, write numpy<2 there."
            yield from build_problems.numpy(version, fix, checkouts)
        elif str(NUMPY_1) in unobtainable:
            fix = "Make NumPy 1 available in the image or on pip's index."
            yield from build_problems.numpy(version, fix, checkouts)
        else:
            yield Diagnostic("numpy", "ok", f"builds get NumPy 1, as runs do, in place of NumPy {version}")

    def _compiler(self, checkouts: Sequence[Checkout]) -> Iterator[Diagnostic]:
        toolchain = self._toolchain
        if chosen := toolchain.tool_env("pytorch").get("CC"):
            yield Diagnostic("compiler", "ok", f"builds use {chosen}, the nearest to upstream's compiler")
        env = toolchain.env("pytorch")
        named = re.search(r"gcc-(\d+)$", env.get("CC", ""))
        default = toolchain.tools("pytorch").default_gcc if env.get("CC", "gcc") in ("gcc", "cc") else None
        yield from build_problems.compiler(int(named[1]) if named else default, env, checkouts)

    def _start_bazel(self, checkouts: Sequence[Checkout]) -> Iterator[Diagnostic]:
        """Starts Bazel as a build would. Bazelisk then downloads a version that the builds need anyway."""
        engine, tools = self._context.engine, self._toolchain.tools("xla")
        if not ("bazel" in tools.programs or tools.may_read_bazel):
            return
        kept = self._context.cache.folder("compilers", digest(self._toolchain.platform))
        with engine.scratch.temporary("preflight") as folder:
            (workspace := folder / "workspace").mkdir()
            (workspace / "WORKSPACE").touch()
            if version := checkouts[-1].bazel_version:
                (workspace / ".bazelversion").write_text(version)
            env = self._toolchain.env("xla") | {"BISECT_TOOLS": str(kept), "BISECT_WORK": str(folder)}
            script, log = f"{recipe.script('toolchain', 'bazel')}\nbazel version", folder / "log"
            binds = [Bind(folder, writable=True), Bind(kept, writable=True)]
            ending = engine.run(Command(script, workspace, env, log, _BAZEL_SECONDS, binds, downloads=True)).ending
            output = self._context.journal.redactor.text(log.read_text(errors="replace"))
        yield from build_problems.bazel_start(ending.exit_code, output, checkouts)
