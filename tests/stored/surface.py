"""Describes what programs can see of the API and of --json. It runs on version 0.1.0 and on today's code."""

import dataclasses
import inspect
import json
import subprocess
import sys

from .scenes import command


def attributes(cls):
    """Returns the public names that the project gives a class, with the parameters of those that are methods."""
    names = {*getattr(cls, "model_fields", ())}
    for base in cls.__mro__:
        if base.__module__.startswith("bisect_xla"):
            names |= {*vars(base), *inspect.get_annotations(base)}
    if issubclass(cls, Exception):
        names |= {*vars(cls("a message"))}
    public = sorted(name for name in names if not name.startswith(("_", "model_")))
    return {
        name: parameters(member) if inspect.isroutine(member := getattr(cls, name, None)) else None for name in public
    }


def constructor(cls):
    return (
        parameters(cls) if dataclasses.is_dataclass(cls) or hasattr(cls, "model_fields") else parameters(cls.__init__)
    )


def parameters(function):
    """Returns them in order. A star marks one that has to be named, and an equals sign one that may be left out."""
    if not (inspect.isclass(function) or inspect.isfunction(function) or inspect.ismethod(function)):
        return None
    return " ".join(
        "*" * (each.kind is each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.kind is not each.VAR_KEYWORD
    )


def shape(value, path=""):
    """Returns the path of every key in a JSON document, and the type of each value that is not null."""
    kind = "number" if type(value) in (int, float) else type(value).__name__
    found = {path} if value is None else {path, f"{path}: {kind}"}
    if isinstance(value, dict):
        return found.union(*(shape(each, f"{path}.{key}") for key, each in value.items()))
    return found.union(*(shape(each, f"{path}[]") for each in value)) if isinstance(value, list) else found


def schema_keys(name):
    """Returns the path of every key that a published schema has, whether or not a given job would fill it."""
    root = json.loads(subprocess.check_output([sys.executable, "-m", "bisect_xla", "schema", name]))

    def walk(node, path):
        if not isinstance(node, dict):
            return
        if "$ref" in node:
            target = root
            for part in node["$ref"].split("/")[1:]:
                target = target[part]
            yield from walk(target, path)
        for key, each in node.get("properties", {}).items():
            yield f"{path}.{key}"
            yield from walk(each, f"{path}.{key}")
        for each in (each for word in ("anyOf", "oneOf", "allOf") for each in node.get(word, ())):
            yield from walk(each, path)
        yield from walk(node.get("items"), f"{path}[]")
        yield from walk(node.get("additionalProperties"), f"{path}.*")

    return sorted(set(walk(root, "")))


def documents(scene):
    """Yields what each command prints with --json. `demo` prints what `run` does."""
    folder, config = scene.folder, scene.config()
    job, log = (config, "--out", folder / "out"), folder / "crash.txt"
    yield "init", command("init", folder / "new.yaml", "--from-log", log, "--good", "2.7.0", "--bad", "2.8.0")
    yield "classify", command("classify", log, "--against", log)
    yield "doctor", command("doctor", config)
    yield "an error", command("status", *job)
    yield "try", command("try", *job, "bad", "-n", 2)
    yield "unfinished status", command("status", *job)
    yield "plan", command("plan", *job)
    yield "run", command("run", *job)
    yield "explain", command("explain", *job)
    yield "report", command("report", *job)
    yield "scan", command("scan", *job, "--runs", 1)
    yield "mark", command("mark", *job, "good", "good")
    yield "status", command("status", *job)
    yield "mark --undo", command("mark", *job, "--undo")
    yield "cache", command("cache")
    yield "cache prune", command("cache", "prune", "--max-size", 0, "--dry-run")
