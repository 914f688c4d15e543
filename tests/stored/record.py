"""Makes 0.1.0-recorded/ with the code of version 0.1.0. No test runs this.

    mkdir /tmp/released && git archive c447803 | tar -x -C /tmp/released
    cd tests && PYTHONPATH=/tmp/released python -m stored.record keys api folders

Record again only to add a case, and never to make a test pass.
"""

import contextlib
import importlib
import inspect
import io
import json
import os
import pkgutil
import shutil
import sys
import tarfile
import typing
from pathlib import Path

import pytest

import bisect_xla
from bisect_xla import api, config, driver
from bisect_xla.driver import checks, posting  # Only version 0.1.0 has these, so no later code can be recorded.
from tests.support.github import TOKEN, serve_github
from tests.support.index import serve

from . import program, scenes, surface

RECORDED = Path(__file__).with_name("0.1.0-recorded")
FOLDER = Path("/tmp/job")  # Logs and reports quote it.


@contextlib.contextmanager
def fresh_scene(landed=scenes.BROKEN):
    FOLDER.mkdir()
    try:
        with pytest.MonkeyPatch.context() as patch, serve(FOLDER / "index") as index, serve_github() as github:
            for name in [name for name in os.environ if name.startswith(("PIP_", "GITHUB_"))]:
                patch.delenv(name)
            variables = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index.url, "PATH": "/usr/bin:/bin"}
            variables |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN, "BISECT_XLA_CACHE": f"{FOLDER}/cache"}
            for name, value in variables.items():
                patch.setenv(name, value)
            for accounts in ("pwd", "grp"):  # Archives then name no user.
                patch.setattr(tarfile, accounts, None)
            scenes.pose(patch, FOLDER)
            yield scenes.Scene(FOLDER, landed), index, github
    finally:
        shutil.rmtree(FOLDER)


def write(name, data):
    (RECORDED / name).write_text(json.dumps(data, indent=1) + "\n")


def record_keys():
    jobs = {}
    with fresh_scene() as (scene, index, _):
        scene.publish(index)
        for name, changes in scenes.CONFIGS.items():
            jobs[name] = scenes.job_keys(scene, changes, checks._name, posting._key)
        write("keys.json", {"jobs": jobs, "watch": scenes.watch_keys(scene)})


def reachable_types():
    """Returns each of the project's classes that the API exports, takes or returns, however indirectly."""
    found, waiting = set(), [getattr(api, name) for name in api.__all__]
    unimported = {"Config": config.Config, "Plan": driver.Plan, "Standing": driver.Standing}
    while waiting:
        each = waiting.pop()
        if isinstance(each, list) or typing.get_args(each):
            waiting += each if isinstance(each, list) else typing.get_args(each)
        elif not str(getattr(each, "__module__", "")).startswith("bisect_xla"):
            continue
        elif inspect.isfunction(each):
            waiting += typing.get_type_hints(each, localns=unimported).values()
        elif inspect.isclass(each) and each not in found:
            found.add(each)
            fields = {name: field.annotation for name, field in getattr(each, "model_fields", {}).items()}
            waiting += (fields or typing.get_type_hints(each)).values()
            for name in surface.attributes(each):
                member = inspect.getattr_static(each, name, None)
                waiting += [getattr(member, inner, member) for inner in ("fget", "func", "__func__")]
    return sorted(found, key=lambda cls: (cls.__module__, cls.__name__))


def record_api():
    names = (each.name for each in pkgutil.iter_modules(bisect_xla.__path__) if each.ispkg)
    packages = [importlib.import_module(f"bisect_xla.{name}") for name in names]
    types = {
        f"{cls.__module__}.{cls.__name__}": {
            "exported by": [each.__name__ for each in [api, *packages] if exports(each, cls)],
            "constructor": surface.constructor(cls),
            "attributes": surface.attributes(cls),
        }
        for cls in reachable_types()
    }
    functions = {name: surface.parameters(f) for name in api.__all__ if inspect.isfunction(f := getattr(api, name))}
    write("api.json", {"functions": functions, "types": types})
    with fresh_scene() as (scene, _, _):
        shapes = {name: " | ".join(sorted(surface.shape(each))) for name, each in surface.documents(scene)}
    schemas = {name: " ".join(surface.schema_keys(name)) for name in ("config", "report")}
    write("json.json", {"commands": shapes, "schemas": schemas})
    with fresh_scene() as (scene, _, _), contextlib.redirect_stdout(io.StringIO()) as printed:
        program.main(scene.config().parent)
    (RECORDED / "program.txt").write_text(printed.getvalue())


def exports(module, cls):
    return cls.__name__ in getattr(module, "__all__", ()) and getattr(module, cls.__name__) is cls


def record_folders():
    with fresh_scene(scenes.HEALTHY) as (scene, _, github):
        github.add_issue("The shapes do not match.")
        job = scene.config("job", **scenes.POSTED), "--out", FOLDER / "out"
        watched = scene.config("nightly", **scenes.WATCHED), "--out", FOLDER / "watched"
        assert scenes.command("watch", *watched, "--once")["status"] == "healthy"
        scene.land(scenes.BROKEN)
        shutil.rmtree(FOLDER / "cache")  # Only new builds reach the store.
        assert scenes.command("run", *job, "--post")["status"] == "found"
        scenes.command("scan", job[0], "--out", FOLDER / "scan", "--runs", 1)  # Now every pair has been built.
        tick = scenes.command("watch", *watched, "--once")
        assert github.take_writes() == [("POST", "issues/1/comments"), ("POST", "issues")]
        (FOLDER / "github.json").write_text(
            json.dumps({"issues": [*github.issues.values()], "comments": github.comments})
        )
        (FOLDER / "tick.json").write_text(json.dumps(tick))
        kept = "job.yaml nightly.yaml out watched store cache/v1/builds cache/v1/timings github.json tick.json"
        with tarfile.open(RECORDED / "folders.tar.xz", "w:xz") as archive:
            for name in kept.split():
                archive.add(FOLDER / name, name)


if __name__ == "__main__":
    for part in sys.argv[1:]:
        {"keys": record_keys, "api": record_api, "folders": record_folders}[part]()
