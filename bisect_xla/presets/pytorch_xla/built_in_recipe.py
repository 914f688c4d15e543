"""Runs the built-in recipe, always at the same paths, since ccache and Bazel have paths in their keys."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import filelock

from ...builds import Recipe, Site, parallelism
from ...config import Config
from ...engines import Bind
from ...history import Mirror, check_out, keep_submodules
from ...model.component import Component
from ...model.pair import Pair, Repo
from ...storage import digest, remove_tree
from . import recipe
from .toolchain import Toolchain


class BuiltInRecipe(Recipe):
    def __init__(
        self, component: Component, config: Config, mirrors: Mapping[Repo, Mirror], toolchain: Toolchain, era: float
    ) -> None:
        """`era` is the date whose build variables the recipe uses for every commit."""
        own = config.repositories[component.name]
        settings = recipe.built_in(component.name, own, era)
        classes = recipe.UpstreamPaths(settings)
        super().__init__(component, config, mirrors, toolchain.python, toolchain.context, settings, classes)
        self._toolchain = toolchain
        # Trials keep the key of the recipe as it was first released, so that a fix to it loses none of them.
        self.name, self.identity = self._identify(recipe.first_released(component.name, own, era))
        today = settings.build, settings.build_env, classes.identity, toolchain.keeps_numpy_2
        self.build_identity = digest(self.identity, today)

    @contextlib.contextmanager
    def _site(self, pair: Pair, against: dict[Repo, Path]) -> Iterator[Site]:
        context, toolchain, repo = self._context, self._toolchain, self._repo
        packages, _ = toolchain.packages(toolchain.checkout(repo, pair.commit(repo)), against.get("pytorch"))
        with self._persistent_folder() as tools:
            folder = tools / "work"
            context.progress.working(f"Checking out {self.label(pair)}")
            checkout = self._check_out(pair, folder / "pytorch", tools / "submodules")
            env = {**context.engine.base_env, **parallelism(context.sharers), **toolchain.tool_env(repo)}
            env |= {"BISECT_TOOLS": str(tools), "BISECT_WORK": str(folder)}
            binds = [Bind(tools, writable=True), *(Bind(tree) for tree in (*against.values(), packages) if tree)]
            if context.sharers > 1:  # one ccache serves all build folders, with paths relative to each
                ccache = context.cache.folder("compilers", digest(toolchain.platform, "ccache"))
                env = {"CCACHE_DIR": str(ccache), "CCACHE_BASEDIR": str(folder), **env}
                binds.append(Bind(ccache, writable=True))
            # PATH is part of Bazel's keys, so the trees on it are always at the same places.
            against = {name: _link(folder / "installed", tree) for name, tree in against.items()}
            yield Site(folder, checkout, env, binds, against, [_link(folder / "packages", packages)], downloads=True)

    def _check_out(self, pair: Pair, pytorch: Path, submodules: Path) -> Path:
        """Returns the folder in which the build starts."""
        pytorch.mkdir(parents=True)
        check_out(self._mirrors["pytorch"], pair.pytorch, pytorch, self._repo == "pytorch", submodules)
        if self._repo == "pytorch":
            return pytorch
        (xla := pytorch / recipe.NESTED_AT).mkdir(exist_ok=True)
        check_out(self._mirrors["xla"], pair.xla, xla)
        return xla

    @contextlib.contextmanager
    def _persistent_folder(self) -> Iterator[Path]:
        """Yields a persistent build folder that builds take turns in. There is one for each concurrent build."""
        cache, first = self._context.cache, digest(self._toolchain.platform)
        names = [first, *(digest(first, number) for number in range(1, math.ceil(self._context.sharers)))]
        if lacks := recipe.shortcomings(cache.root):
            self._context.say_once(
                f"This machine is small for a build of pytorch and xla, which may take many hours: {'; '.join(lacks)}. "
                "`search: {compile: false}` goes as far as wheels can"
            )
        name, turn = self._first_free(names)
        with turn:
            tools = cache.folder("compilers", name)
            remove_tree(tools / "work")
            try:
                yield tools
            finally:
                keep_submodules(tools / "work/pytorch", tools / "submodules")
                remove_tree(tools / "work")

    def _first_free(self, names: list[str]) -> tuple[str, contextlib.AbstractContextManager[object]]:
        """Locks the first free folder, or else waits for the first one. Returns its name and the held lock."""
        for name in names:
            with contextlib.suppress(filelock.Timeout):
                return name, self._context.cache.lock(f"work-{name}").acquire(blocking=False)
        self._context.progress.working("Waiting for another job's build")
        return names[0], self._context.cache.lock(f"work-{names[0]}").acquire()


def _link(link: Path, target: Path | None) -> Path:
    if target:
        link.symlink_to(target)
    return link
