"""Keeps the file that a run has written for `expect.output`, and reads it. Nothing is ever unpickled."""

from __future__ import annotations

import hashlib
import io
import json
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..journal import Journal
from ..model.quantities import NUMBER, as_float
from ..model.text import encoding_of, one_line, size
from ..model.trial import Attempt
from ..oracles import Part, Unreadable
from ..storage import write_whole

_LARGEST, _LARGEST_TEXT = 256_000_000, 16_000_000  # bytes
_NUMPY = (b"\x93NUMPY", b"PK\x03\x04")
_DAMAGED = (
    *(OSError, EOFError, ValueError, ArithmeticError, MemoryError, RuntimeError, SyntaxError),
    *(tokenize.TokenError, zipfile.error, zlib.error),
)
_IN_TEXT = re.compile(rf"(?<![\w.]){NUMBER}")


def with_output(attempt: Attempt, run_folder: Path, file: Path, journal: Journal) -> Attempt:
    """Returns the attempt with a copy of its file in the output folder, or with why it has none."""
    if not (file.is_file() and file.resolve().is_relative_to(run_folder.resolve())):
        return replace(attempt, lacks=f"it wrote no file {file.name} in its working directory")
    if (length := file.stat().st_size) > _LARGEST:
        return replace(attempt, lacks=f"{file.name} has {size(length)}, and the limit is {size(_LARGEST)}")
    data = file.read_bytes()
    if not data.startswith(_NUMPY):
        data = journal.redactor.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    return replace(attempt, output=keep_output(journal.folder, data, file.suffix))


def keep_output(folder: Path, data: bytes, suffix: str) -> str:
    """Stores the data under its hash, so that equal outputs share a file. Returns its path from `folder`."""
    name = f"outputs/{hashlib.sha256(data).hexdigest()[:16]}{suffix}"
    (folder / name).parent.mkdir(exist_ok=True)
    write_whole(folder / name, data)
    return name


def read_output(file: Path) -> dict[str, Part]:
    """Returns the file's parts by name. Raises Unreadable."""
    try:
        data = file.read_bytes()
        if hashlib.sha256(data).hexdigest()[:16] != file.stem:
            raise Unreadable("its copy in the output folder has been changed")
        if data.startswith(_NUMPY):
            return _arrays(data)
        if len(data) > _LARGEST_TEXT:
            raise Unreadable(f"it has {size(len(data))}, and the limit for text is {size(_LARGEST_TEXT)}")
        if "\0" in (text := data.decode(encoding_of(data))):
            raise Unreadable("it is neither NumPy, JSON nor text")
        return _json(json.loads(text)) if file.suffix.lower() == ".json" else _text(text)
    except UnicodeError:
        raise Unreadable("it is neither NumPy, JSON nor text") from None
    except _DAMAGED as error:
        raise Unreadable(one_line(getattr(error, "strerror", None) or str(error), 200)) from None


def _arrays(data: bytes) -> dict[str, Part]:
    if data.startswith(_NUMPY[0]):
        return dict(_fields("", np.load(io.BytesIO(data), allow_pickle=False)))
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if not all(member.filename.endswith(".npy") for member in members):
        raise Unreadable("it is an archive of more than arrays, as torch.save makes. Use numpy.save")
    if sum(member.file_size for member in members) > _LARGEST:
        raise Unreadable(f"its arrays are above the limit of {size(_LARGEST)}")
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(field for name, array in archive.items() for field in _fields(name, np.asarray(array)))


def _fields(name: str, array: NDArray[Any]) -> Iterator[tuple[str, Part]]:
    if array.dtype.kind != "V":
        yield name, Part(array)
    elif not array.dtype.names:
        raise Unreadable("NumPy has saved it as raw bytes, as it does with bfloat16. Cast it to float32")
    for field in array.dtype.names or ():
        yield from _fields(f"{name}.{field}".removeprefix("."), array[field])


def _json(document: object) -> dict[str, Part]:
    """Returns the numbers, and all else with a mark in each number's place."""
    leaves = list(_leaves(document, "$"))
    numbers = {path: leaf for path, leaf in leaves if isinstance(leaf, int | float) and not isinstance(leaf, bool)}
    whole = [f"{path}: {json.dumps(leaf)}" for path, leaf in leaves]
    rest = [f"{path}: {'a number' if path in numbers else json.dumps(leaf)}" for path, leaf in leaves]
    return {
        "text": Part(np.array(rest, object), whole, is_text=True),
        "": Part(np.array([*numbers.values()], float), [*numbers]),
    }


def _leaves(node: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(node, dict) and node:
        for key in sorted(node):
            yield from _leaves(node[key], f"{path}.{key}" if key.isidentifier() else f"{path}[{json.dumps(key)}]")
    elif isinstance(node, list) and node:
        for number, item in enumerate(node):
            yield from _leaves(item, f"{path}[{number}]")
    else:
        yield path, node


def _text(text: str) -> dict[str, Part]:
    """Returns the numbers, and the words around them. Spaces that pad a number make no difference."""
    lines = list(enumerate(text.rstrip().splitlines(), start=1))
    numbers = [(f"line {at}", as_float(each)) for at, line in lines for each in _IN_TEXT.findall(line)]
    whole = [f"line {at}: {line}" for at, line in lines]
    rest = [" ".join(_IN_TEXT.sub(" \0 ", line).split()) for _, line in lines]
    values = np.array([value for _, value in numbers], float)
    return {
        "text": Part(np.array(rest, object), whole, is_text=True),
        "": Part(values, [place for place, _ in numbers]),
    }
