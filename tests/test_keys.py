"""The keys under which users' work is filed. Every expected digest is one that version 0.1.0 computed."""

import dataclasses
import json
from pathlib import Path

import pytest

from bisect_xla import keys
from bisect_xla.config import Listing, Metric, Output, load_config
from bisect_xla.driver import kept_checks
from bisect_xla.engines.guest.describe_python import shared_library
from bisect_xla.github import posting
from bisect_xla.model.mix import Mix
from bisect_xla.model.pair import Pair
from bisect_xla.storage import default_root, digest

from .stored import scenes

RECORDED = json.loads((Path(__file__).with_name("stored") / "0.1.0-recorded/keys.json").read_text())


@pytest.fixture(scope="module")
def _shared_scene(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        scenes.pose(patch, folder := tmp_path_factory.mktemp("job"))
        yield scenes.Scene(folder), {}


@pytest.fixture
def scene(_shared_scene, monkeypatch):
    """Every test takes the cache of the first, so the repositories are mirrored once."""
    scene, first = _shared_scene
    monkeypatch.setenv("BISECT_XLA_CACHE", first.setdefault("cache", str(default_root())))
    return scene


@pytest.mark.parametrize("name", RECORDED["jobs"])
def test_a_job_has_the_keys_that_it_had(name, scene, index):
    if name.startswith("releases") and shared_library() is None:
        pytest.skip("releases need a Python with a shared libpython")
    scene.publish(index)
    now = scenes.job_keys(scene, scenes.CONFIGS[name], kept_checks._name, lambda r: posting._key(r.config, r.folder))
    then = RECORDED["jobs"][name]
    now["frozen"] = [each for each in now["frozen"] if each in then["frozen"]]  # A job may freeze more than it did.
    if name == "built-in recipe":  # The recipe has been mended, so its trials are kept and its builds are not.
        assert set(now["builds"]).isdisjoint(then["builds"])
        now["builds"] = then["builds"]
    assert now == then


def test_watch_has_the_keys_that_it_had(scene):
    assert scenes.watch_keys(scene) == RECORDED["watch"]


# For each value: how to reach it from a config, the key that it joins, and the fields that are no part of that key.
PARTS = {
    "End": ("bad", keys.ends, set()),
    "Reproducer": (
        "reproducer",
        lambda config: (keys.reproducer(config), keys.judging(config)),
        {"setup_timeout", "files", "share"},  # The trial runner hashes the last two itself.
    ),
    "Source": ("reproducer.source", keys.reproducer, set()),
    "Mount": ("reproducer.mounts.0", keys.reproducer, set()),
    "Expect": ("expect", keys.judging, set()),
    "Metric": ("expect.metric", keys.judging, set()),
    "Output": ("expect.output", keys.judging, set()),
    "Patterns": ("patterns", keys.judging, set()),
    # The first three count through the engine and the interpreter that they select.
    "Runtime": ("runtime", keys.runtime, {"engine", "image", "python", "retries"}),
    "Search": ("search", keys.search, {"jobs", "run_jobs", "explain", "check_budget"}),
}
NOT_TEXT = {"packages": Listing("changed"), "mix": Mix.of({"changed": "1.0"})}
NOT_TEXT_IN_A_CONFIG = {"metric": Metric(of="time"), "output": Output(file="changed")}


def with_each_field_changed(value, path=()):
    """Yields each field of the value at `path`, with a copy of the whole in which only that field differs."""
    if isinstance(value, list):
        yield from ((name, [changed]) for name, changed in with_each_field_changed(value[0], path[1:]))
    elif dataclasses.is_dataclass(value):
        for name in (each.name for each in dataclasses.fields(value)):
            yield name, dataclasses.replace(value, **{name: NOT_TEXT.get(name, "changed")})
    elif path:
        for name, changed in with_each_field_changed(getattr(value, path[0]), path[1:]):
            yield name, value.model_copy(update={path[0]: changed})
    else:
        for name in type(value).model_fields:
            yield name, value.model_copy(update={name: NOT_TEXT_IN_A_CONFIG.get(name, "changed")})


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("part", PARTS)
def test_every_field_of_a_config_is_in_its_key_or_is_listed_as_no_part_of_it(part, tmp_path):
    """A new field that changes what a trial shows belongs in keys.py, where its default must add nothing."""
    path, key, left_out = PARTS[part]
    reproducer = {"command": "true", "source": {"paths": "test"}, "mounts": "job.yaml:data"}
    expect = {"Metric": {"metric": "time"}, "Output": {"output": "result.npy"}}.get(part)
    (tmp_path / "job.yaml").write_text(json.dumps({"bad": "latest", "reproducer": reproducer, "expect": expect}))
    config = load_config(tmp_path / "job.yaml")
    changes = dict(with_each_field_changed(config, path.split(".")))
    assert changes and {name for name, changed in changes.items() if key(changed) == key(config)} == left_out


def test_every_field_of_a_pair_is_in_its_key():
    texts = [keys.pair(changed) for _, changed in with_each_field_changed(Pair())]
    assert len({keys.pair(Pair()), *texts}) == len(dataclasses.fields(Pair)) + 1


def test_an_object_that_is_not_spelt_out_makes_no_key():
    with pytest.raises(TypeError, match="a Pair has no stable text"):
        digest([Pair()])
