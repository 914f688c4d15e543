"""Finds what would stop the built-in recipe before anything compiles: in the real engine, as the user who builds."""

from __future__ import annotations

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
            checks += build_problems.numpy(toolchain, of_pytorch, unobtainable)
            checks += build_problems.compiler(toolchain, of_pytorch)
            checks += build_problems.python_headers(toolchain.python, toolchain.tools("pytorch"), of_pytorch)
        if of_xla := sorted((each for each in checkouts if each.repo == "xla"), key=lambda checkout: checkout.time):
            checks += build_problems.hermetic_python(toolchain.python, toolchain.env("xla"), of_xla)
            checks += build_problems.bazel_mode(toolchain.tools("xla"), of_xla)
            checks += self._start_bazel(of_xla)
        # NumPy and CMake have checks of their own.
        checks += build_problems.requirements(unobtainable - {str(NUMPY_1), "cmake"}, checkouts)
        return [*checks, build_problems.programs(toolchain, checkouts, unobtainable)]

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
