"""Chooses one interpreter for the whole job, so that it cannot be what differs between two pairs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...engines import Engine
from ...model.errors import UnusableEnd, UsageError
from ...model.pair import Pair
from ...packages import Python, find_python, find_pythons
from .releases import Releases

_NEARLY_ALL = 0.8


def python_for_releases(engine: Engine, wanted: str | None, releases: Releases, pairs: Sequence[Pair]) -> Python:
    groups = [wheels for pair in pairs for wheels in releases.wheels(pair)]
    served = [
        f"3.{minor}"
        for minor in range(20, 7, -1)
        if all(any(tag.interpreter in (f"cp3{minor}", "py3") for w in wheels for tag in w.tags) for wheels in groups)
    ]
    commands = [wanted] if wanted else ["python3", "python", *(f"python{series}" for series in served), *engine.pythons]
    rejected = []
    for python in find_pythons(engine, commands):
        if not all(all(releases.fitting(pair, python).values()) for pair in pairs):
            rejected.append(f"{python.version} on {python.machine} lacks wheels")
        elif python.libpython is None:
            rejected.append(f"{python.version} has no shared libpython (on Debian, install libpython3.X)")
        else:
            return python
    if not served:
        raise UnusableEnd("no one Python has wheels for every release in this range. Narrow it.", "good")
    is_docker = engine.name == "docker"
    fix = f"Set runtime.image to python:{served[0]}" if is_docker else f"Run `uv python install {served[0]}`"
    raise UsageError(
        f"these releases need Python {' or '.join(served)} with a shared libpython, on x86-64 Linux. "
        f"In the {engine.name} engine, {'; '.join(dict.fromkeys(rejected)) or 'none was found'}. "
        f"{fix}, or name an interpreter here.",
        key="runtime.python",
    )


def python_for_nightlies(engine: Engine, days: Counter[str]) -> Python:
    """Returns the default interpreter, unless another has wheels on many more `days`."""
    enough = _NEARLY_ALL * max(days.values(), default=0)
    named = [f"python{series}" for series, number in days.most_common() if number >= enough]
    for python in find_pythons(engine, ["python", "python3", *named, *engine.pythons] if days else []):
        if days["{}.{}".format(*python.series)] >= enough and python.libpython:
            return python
    return find_python(engine, None)
