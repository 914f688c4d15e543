import io
import json
import pickle
import zipfile

import numpy as np
import pytest

from bisect_xla.oracles import Unreadable
from bisect_xla.oracles.differences import difference
from bisect_xla.trials import keep_output, read_output

NAN, INF = float("nan"), float("inf")


def saved(value):
    data = io.BytesIO()
    np.savez_compressed(data, **value) if isinstance(value, dict) else np.save(data, value)
    return data.getvalue()


@pytest.fixture
def compare(tmp_path):
    def two(good, other, suffix=".npy", rtol=1e-4):
        files = (
            keep_output(tmp_path, each if isinstance(each, bytes) else saved(each), suffix) for each in (good, other)
        )
        return difference(*(read_output(tmp_path / file) for file in files), rtol, 0)

    return two


@pytest.mark.parametrize(
    ("good", "other", "said"),
    [
        ([1.0, NAN, INF], [1.00001, NAN, INF], None),
        ([[1.0, 2], [3, 4]], [[1.5, 2], [1, 4]], "2 of 4 values differ, and the largest difference is 2, at [1, 0]"),
        ([1.0, 2], [9, NAN], "one of them is not finite, at [1]: nan, against 2.0"),
        ([INF], [-INF], "not finite"),
        (1.0, 2.0, "the largest difference is 1"),
        ([1.0, 1], [[1.0, 1]], "its shape is (1, 2), against (2,)"),
        (np.ones(2, "f4"), np.ones(2, "f2"), "its type is float16, against float32"),
        (np.ones(2, ">f4"), np.ones(2, "<f4"), None),
        (np.array([3], "u1"), np.array([1], "u1"), "the largest difference is 2,"),
        (np.array([(1.0,)], [("loss", "f8")]), np.array([(1 + 1e-12,)], [("loss", "f8")]), None),
        (np.array([(1.0,)], [("loss", "f8")]), np.array([(2.0,)], [("loss", "f8")]), "in loss, 1 of 1"),
        ([True], [False], "the largest difference is 1,"),
        ([1j], [-1j], "the largest difference is 2,"),
        (["a"], ["bc"], "not all the same"),
        (np.zeros(0), np.zeros(0), None),
        (np.eye(2, 3), np.asfortranarray(np.eye(2, 3)), None),
        ({"w": [1.0], "b": [1.0]}, {"b": [4.0], "w": [2.0]}, "in b, 1 of 1 values differ"),
        ({"w": [1.0]}, {"v": [1.0]}, "it has v, against w"),
    ],
)
def test_arrays(compare, good, other, said):
    found = compare(good, other)
    assert found is None if said is None else said in found


def test_large_integers_are_exact_without_a_tolerance(compare):
    assert compare([2**62], [2**62 + 1], rtol=0)


@pytest.mark.parametrize(
    ("good", "other", "said"),
    [
        ({"a": 1, "b": NAN}, {"b": NAN, "a": 1.00001}, None),
        ({"a b": [1, 2]}, {"a b": [1, 3]}, 'at $["a b"][1]: 3.0, against 2.0'),
        ([1, 2], [1], "nothing more, against `$[1]: 2`"),
        ({"a": 1}, {"a": True}, "`$.a: true`, against `$.a: 1`"),
        ({"a": "1"}, {"a": "1.0"}, '`$.a: "1.0"`'),
        ([], {}, "`$: {}`, against `$: []`"),
    ],
)
def test_json(compare, good, other, said):
    found = compare(json.dumps(good).encode(), json.dumps(other).encode(), ".json")
    assert found is None if said is None else said in found


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ("loss:  1.00001e0\r\nfloat32 [ 2., nan]\r\n\r\n".encode("utf-16"), None),
        (b"loss: 1.0\nfloat32 [-2., nan]", "at line 2: -2.0, against 2.0"),
        (b"loss: 1.0\nfloat16 [2., nan]", "float16"),
        (b"loss: nan\nfloat32 [2., nan]", "not finite, at line 1"),
    ],
)
def test_text(compare, other, said):
    found = compare(b"loss: 1.0\nfloat32 [2., nan]\n", other, ".txt")
    assert found is None if said is None else said in found


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return open, (str(self.file), "w")


def test_nothing_is_unpickled_and_a_damaged_file_is_refused(compare, tmp_path):
    trap, archive = Trap(tmp_path / "sprung"), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as torch_like:
        torch_like.writestr("archive/data.pkl", pickle.dumps(trap))
    objects = np.array([trap], object)
    damaged = [saved(np.ones(100))[:-9], saved({"a": np.ones(9)})[:-30], b"\x93NUMPY\x01\x00\x05\x00{{{{\n"]
    for data in [
        saved(objects),
        saved({"a": objects}),
        pickle.dumps(trap),
        archive.getvalue(),
        saved(np.zeros(2, "V2")),
        *damaged,
    ]:
        with pytest.raises(Unreadable):
            compare(data, data)
    assert not trap.file.exists()
