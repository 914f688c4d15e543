"""Prepares the jobs that an answer among packages leads to: a failure that was hidden, and a package's commits."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

from ..config.document import Document
from ..config.settings import Settings, leaves
from ..model.mix import Mix, pin
from ..model.result import Result
from ..model.text import without_credentials
from ..search import Blame, mix_of
from ..storage import write_whole
from .job import Job

_REPLACED = ("good", "bad", "packages", "base", "out")


def with_next_configs(result: Result, job: Job, blame: Blame, goes_on: bool) -> Result:
    """Writes the configs, unless the job is only being looked at. With `goes_on`, it searches the commits itself."""
    prepared = {}
    if blame.is_mended is None and result.other_failure and result.direction == "regression":
        good, bad = mix_of(job.timeline.pairs[0]), mix_of(blame.mended)
        prepared[_write(job, "next", good, bad, {}, without=["expect"])] = "the failure that this one hid"
    cause = next((each for each in blame.causes if each.repository), None)
    if cause and not goes_on and all(cause.leader in side.versions for side in (cause.good, cause.bad)):
        repos = {"repos": {cause.leader: {"url": cause.repository}}}
        name = _write(job, "commit", cause.good, cause.bad, repos, without=["repos", "search.depth", "search.compile"])
        prepared[name] = f"the commit in {cause.leader}"
    return replace(result, next_configs=prepared)


def _write(job: Job, name: str, good: Mix, bad: Mix, keys: Mapping[str, object], without: list[str]) -> str:
    config, folder = job.config, job.journal.folder / name
    if job.journal.access == "exclusive":
        folder.mkdir(exist_ok=True)
        places = [
            *(f"--extra-index-url {url}" for url in config.places.indexes),
            *(f"-f {url}" for url in config.places.links),
        ]
        settings, is_inside = Settings(), folder.is_relative_to(config.folder)
        for side, mix in (("good", good), ("bad", bad)):
            lines = [*dict.fromkeys(map(without_credentials, places)), *(pin(*each) for each in mix.versions.items())]
            write_whole(file := folder / f"{side}.txt", "\n".join(lines) + "\n")
            settings.add(side, {"packages": str(file.relative_to(config.folder) if is_inside else file)}, side)
        for key, value in leaves(Document(config.path, config.text).data):
            if not any(f"{'.'.join(key)}.".startswith(f"{each}.") for each in (*_REPLACED, *without)):
                settings.values[key] = value
        base = os.path.relpath(config.folder, folder) if is_inside else str(config.folder)
        for top, value in {**keys, "base": base, "out": "."}.items():
            settings.add(top, value, top)
        write_whole(folder / "config.yaml", settings.as_yaml())
    return f"{name}/config.yaml"
