"""Runs commands with the crash handler in them, and adds the stacks to their logs."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from ..engines import Bind, Command, Engine, Finished, prepend
from ..model.errors import InfrastructureError
from ..storage import Cache
from .library import NoNativeCapture, handler_library
from .render import render_stacks

_SEPARATOR = re.compile(r"[\s:]")


class Capture:
    def __init__(self, engine: Engine, cache: Cache) -> None:
        self._engine = engine
        self._library: Bind | None = None
        self.limitation: str | None = None  # why there will be Python frames only
        try:
            self._library = self._at_a_plain_path(handler_library(cache))
            self._try_it()
        except NoNativeCapture as error:
            self._library, self.limitation = None, str(error)

    def run(self, command: Command) -> Finished:
        with self._engine.scratch.temporary("stacks") as stacks:
            env, binds = dict(command.env), [*command.binds, Bind(stacks, writable=True)]
            if self._library:
                binds.append(self._library)
                prepend(env, "LD_PRELOAD", path := self._library.target or self._library.source)
                env.update(BISECT_XLA_STACKS=str(stacks), BISECT_XLA_HANDLER=str(path))
                env["ASAN_OPTIONS"] = f"verify_asan_link_order=0:{env.get('ASAN_OPTIONS', '')}"
            finished = self._engine.run(replace(command, env=env, binds=binds, stacks=stacks))
        if finished.stacks:
            with command.log.open("a", encoding="utf-8", errors="replace") as log:
                log.write(render_stacks(finished.stacks))
        return finished

    def _at_a_plain_path(self, library: Path) -> Bind:
        """Puts the library where LD_PRELOAD, which has no quoting, can name it."""
        if not _SEPARATOR.search(str(library)):
            return Bind(library)
        if self._engine.name != "local":
            return Bind(library, target=Path("/", library.name))
        (link := self._engine.scratch.short_folder() / library.name).symlink_to(library)
        if _SEPARATOR.search(str(link)):
            raise NoNativeCapture("the paths of both the cache and $TMPDIR have a space or a colon")
        return Bind(link)

    def _try_it(self) -> None:
        """Crashes a shell to test the handler. An image may have another libc or processor, or lack the unwinder."""
        with self._engine.scratch.temporary("self-test") as folder:
            script, env = "exec sh -c 'kill -SEGV $$'", self._engine.base_env
            finished = self.run(Command(script, Path("/"), env, folder / "log", timeout=60))
        if finished.ending.disk_was_full:
            raise InfrastructureError("The disk of the cache, or that of temporary files, is full. Make room.")
        if not any(dump["frames"] for dump in finished.stacks):
            raise NoNativeCapture(f"the crash handler needs glibc and libgcc_s, in the {self._engine.name} engine")
