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


class Capture:
    def __init__(self, engine: Engine, cache: Cache) -> None:
        self._engine = engine
        self._library: Path | None = None
        self.limitation: str | None = None  # why there will be Python frames only
        try:
            self._library = handler_library(cache)
            self._try_it()
        except NoNativeCapture as error:
            self._library, self.limitation = None, str(error)

    def run(self, command: Command) -> Finished:
        with self._engine.scratch.temporary("stacks") as stacks:
            env, binds = dict(command.env), [*command.binds, Bind(stacks, writable=True)]
            if self._library:
                binds.append(Bind(self._library))
                env.update(BISECT_XLA_STACKS=str(stacks), BISECT_XLA_HANDLER=str(self._library))
                if _can_preload(self._library):
                    prepend(env, "LD_PRELOAD", self._library)
                    env["ASAN_OPTIONS"] = f"verify_asan_link_order=0:{env.get('ASAN_OPTIONS', '')}"
            finished = self._engine.run(replace(command, env=env, binds=binds, stacks=stacks))
        if finished.stacks:
            with command.log.open("a", encoding="utf-8", errors="replace") as log:
                log.write(render_stacks(finished.stacks))
        return finished

    def _try_it(self) -> None:
        """Crashes a shell to test the handler. An image may have another libc or processor, or lack the unwinder."""
        assert self._library
        with self._engine.scratch.temporary("self-test") as folder:
            env = {**self._engine.base_env, "LD_LIBRARY_PATH": str(self._library.parent)}
            script = f"LD_PRELOAD={self._library.name} exec sh -c 'kill -SEGV $$'"
            finished = self.run(Command(script, Path("/"), env, folder / "log", timeout=60))
        if finished.ending.disk_was_full:
            raise InfrastructureError("The disk of the cache, or that of temporary files, is full. Make room.")
        if not any(dump["frames"] for dump in finished.stacks):
            raise NoNativeCapture(f"the crash handler needs glibc and libgcc_s, in the {self._engine.name} engine")


def _can_preload(library: Path) -> bool:
    """Returns whether LD_PRELOAD, which has no quoting, can name it. If not, Python loads the handler at startup."""
    return not re.search(r"[\s:]", str(library))
