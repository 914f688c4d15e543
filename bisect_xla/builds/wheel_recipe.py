"""Builds the wheel of a Python project that has no `build` command, in an isolated environment, as pip would."""

from __future__ import annotations

import contextlib
import json
import shlex
import shutil
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from build import BuildBackendException, BuildException, ProjectBuilder
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..config import Config
from ..engines import Bind, Command, Finished
from ..history import InferredClasses, Mirror
from ..model.component import Component
from ..model.ending import Ending
from ..model.pair import Repo, Timeline
from ..packages import PACKAGING_FILES, Python, build_requirements, distribution_names, make_venv
from ..storage import digest, link_tree
from .base import BuildContext
from .dependencies import Dependencies
from .inferred_overlay import InferredBase
from .overlay import Base, Files
from .recipe import Recipe, Site

_TOOLS = "tools.json"  # This lies beside the tree, and has the build's requirements and their versions.
_PURPOSE = "build requirements"
# ccache acts as each compiler that it is linked as, whichever build system calls that.
_WITH_CCACHE = """\
if ccache=$(command -v ccache); then
  mkdir -p "$CCACHE_BASEDIR/.ccache"
  for name in cc c++ gcc g++ clang clang++ "$(uname -m)-linux-gnu-gcc" "$(uname -m)-linux-gnu-g++"; do
    command -v "$name" >/dev/null && ln -sf "$ccache" "$CCACHE_BASEDIR/.ccache/$name"
  done
  PATH="$CCACHE_BASEDIR/.ccache:$PATH"
fi
"""


class _HookFailed(Exception):
    pass


class WheelRecipe(Recipe):
    def __init__(
        self,
        component: Component,
        config: Config,
        mirrors: Mapping[Repo, Mirror],
        python: Python,
        context: BuildContext,
        dependencies: Dependencies,
    ) -> None:
        own = config.repositories[component.name]
        self._infers = not own.python_paths
        super().__init__(
            component, config, mirrors, python, context, classes=InferredClasses(own) if self._infers else None
        )
        self._dependencies, self._checked_out = dependencies, [component.name]
        self.name = digest(self.name, "wheel", own.build_requirements)
        self.identity = self.build_identity = digest(self.name, self.inputs.classes.identity)
        self.timeline: Timeline | None = None
        self._further: dict[str, set[str]] = {}  # what the backend asks for, by a digest of the packaging files
        self._linked: dict[Path, Path] = {}

    def base(self, tree: Path, files: Files) -> Base:
        return InferredBase(tree, files) if self._infers else Base(tree, files)

    def other_tools(self, entry: Path) -> list[str] | None:
        """Returns this job's build requirements, if the cached build had other versions, such as an older Cython."""
        wanted, under_test, used = json.loads((entry / _TOOLS).read_text())
        lock = self._lock(map(Requirement, wanted), under_test)
        return None if lock == used else lock

    def packaging_files(self) -> list[dict[str, bytes]]:
        """Returns each version of the packaging files in the range. An open range has only those of its bad end."""
        if self.timeline is None:
            return []
        pairs = self.timeline.pairs[-1:] if self.timeline.open_ended else self.timeline.pairs
        shas = list(dict.fromkeys(pair.commit(self._repo) for pair in pairs))
        return list({id(files): files for files in self.inputs.trees.versions(shas, PACKAGING_FILES)}.values())

    def _run(self, site: Site, out: Path, log: Path) -> Finished:
        started, hooks = time.monotonic(), _Hooks(site, out, log, self._context, self.settings.build_timeout)
        under_test = sorted(name for tree in site.against.values() for name in distribution_names(tree))
        try:
            builder = ProjectBuilder(site.checkout, "python", hooks.run)
            wanted = {*builder.build_system_requires, *map(str, self._dependencies.declared(site.against.values()))}
            name = digest(
                [(site.checkout / each).read_bytes() for each in PACKAGING_FILES if (site.checkout / each).is_file()]
            )
            if name not in self._further:
                with self._environment(site, wanted, under_test, hooks):
                    self._further[name] = builder.get_requires_for_build("wheel")
            with self._environment(site, wanted := wanted | self._further[name], under_test, hooks) as lock:
                builder.build("wheel", out)
            (out.parent / _TOOLS).write_text(json.dumps([sorted(wanted), under_test, lock]))
        except (BuildException, BuildBackendException, InvalidRequirement) as error:
            if hooks.last.ending.ok:  # Otherwise the backend has said why.
                with log.open("a") as file:
                    file.write(f"Error: {str(error).replace(str(site.checkout), self._repo)}\n")
                hooks.last = replace(hooks.last, ending=Ending(exit_code=1))
        return replace(hooks.last, seconds=time.monotonic() - started)

    def _lock(self, declared: Iterable[Requirement], under_test: Sequence[str]) -> list[str]:
        def elsewhere() -> list[Requirement]:
            return [each for files in self.packaging_files() for each in build_requirements(files)]

        needed, asked = filter(self._python.needs, declared), self.settings.build_requirements
        return self._dependencies.lock(f"{_PURPOSE} of {self._repo}", needed, asked, under_test, elsewhere)

    @contextlib.contextmanager
    def _environment(self, site: Site, wanted: set[str], under_test: list[str], hooks: _Hooks) -> Iterator[list[str]]:
        """Gives the hooks an environment with only these requirements and the repositories that it is built against."""
        lock, context = self._lock(map(Requirement, wanted), under_test), self._context
        self._warn_of_a_missing_against(lock)
        tools = [self._writable(self._dependencies.install(f"{_PURPOSE} of {self._repo}", lock))] if lock else []
        ccache = context.cache.folder("compilers", digest(context.platform(self._python), "ccache"))
        env = {"CCACHE_DIR": str(ccache), "CCACHE_NOHASHDIR": "1", **self._variables(site)}
        venv = make_venv(site.folder / ".venv", self._python, [*site.against.values(), *tools], isolated=True)
        hooks.env = venv.activated(env) | {"CCACHE_BASEDIR": str(site.folder)}
        hooks.binds = [*self._binds(site), *(Bind(each, writable=True) for each in [ccache, *tools])]
        with warnings.catch_warnings():  # `build` would repeat the backend's warnings on the terminal.
            warnings.simplefilter("ignore")
            yield lock
        shutil.rmtree(venv.folder)

    def _writable(self, tree: Path) -> Path:
        """Returns a copy of the tree for this job, in which Python can keep bytecode from one build to the next."""
        if tree not in self._linked:
            link_tree(tree, copy := self._context.engine.scratch.folder("tools") / "tree")
            self._linked[tree] = copy
        return self._linked[tree]

    def _warn_of_a_missing_against(self, lock: Sequence[str]) -> None:
        from_the_index = {canonicalize_name(Requirement(line).name) for line in lock}
        for other in (
            name for name in self._mirrors if name != self._repo and canonicalize_name(name) in from_the_index
        ):
            self._context.say_once(
                f"{self._repo} is built with the index's {other}. To use the one under test, add `against: [{other}]`"
            )


class _Hooks:
    """Runs the hooks of a build backend in the engine."""

    def __init__(self, site: Site, out: Path, log: Path, context: BuildContext, timeout: float) -> None:
        self._site, self._out, self.log, self._engine, self._timeout = site, out, log, context.engine, timeout
        self.env: dict[str, str] = {}
        self.binds: list[Bind] = []
        self.last = Finished(Ending(exit_code=0), 0)

    def run(self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
        """Copies the hook's script, and the folder with its arguments and answer, to where a container can see them."""
        python, script, hook, exchange = cmd
        with self._engine.scratch.temporary("hook") as folder:
            words = [python, shutil.copy(script, folder), hook, shutil.copytree(exchange, folder / "exchange")]
            binds = [*self.binds, Bind(folder, writable=True), Bind(self._out, writable=True)]
            script, env = _WITH_CCACHE + shlex.join(map(str, words)), {**self.env, **(extra_environ or {})}
            self.last = self._engine.run(Command(script, self._site.checkout, env, self.log, self._timeout, binds))
            if not self.last.ending.ok:
                raise _HookFailed
            shutil.copytree(folder / "exchange", exchange, dirs_exist_ok=True)
