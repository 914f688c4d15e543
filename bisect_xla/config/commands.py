"""Finds the files that a shell command names."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def named_files(command: str, folder: Path) -> list[str]:
    """Returns the relative paths in `command` that exist under `folder`."""
    words = (re.sub(r"^\$\{?PWD\}?/", "", word) for word in _candidates(command))
    relative = [word for word in words if word and not word.startswith("/")]
    # A pattern counts only if it names a folder or a suffix: a lone `*` is more often arithmetic.
    patterns = [word for word in relative if "*" in word and re.fullmatch(r"[\w./*-]*[./][\w./*-]*", word)]
    matches = [path for pattern in patterns for path in sorted(glob.glob(pattern, root_dir=folder))]
    paths = map(os.path.normpath, [*relative, *matches])
    # `.` and `..` are the folder itself, which is never meant to be copied whole.
    return [path for path in dict.fromkeys(paths) if path.strip("./") and os.path.exists(folder / path)]


def absolute_scripts(command: str) -> list[Path]:
    """Returns the scripts that `command` runs by absolute path. A result depends on their contents too."""
    words = (word for word in _candidates(command) if word.startswith("/") and word.endswith((".py", ".sh")))
    return [Path(word) for word in dict.fromkeys(words) if os.path.isfile(word)]


def script_of(command: str) -> str | None:
    """Returns the relative path of the script that `command` starts, as in `python -u repro.py` or `./run.sh`."""
    words = [word for word in shell_words(command) if not re.match(r"\w+=", word)]
    if words and re.fullmatch(r"python[\d.]*|(ba)?sh|pytest", words[0]):
        words = [word for word in words[1:] if not re.fullmatch(r"-[uBsqvxe]+", word)]
        words = words[2:] if words[:2] == ["-m", "pytest"] else words
    elif not (words and words[0].startswith("./")):
        return None
    script = words[0].partition("::")[0] if words else ""
    is_plain = re.fullmatch(r"[^-/$~`*?][^$`*?]*", script) and PurePosixPath(script).suffix in (".py", ".sh")
    return script if is_plain else None


def _candidates(command: str) -> Iterator[str]:
    words = shell_words(command)
    for previous, word in zip(["", *words], words, strict=False):
        if previous in (">", ">>"):
            continue
        yield word.partition("::")[0]  # The word may be a pytest node ID.
        yield word.partition("=")[2]
        if previous in ("-m", "unittest"):
            yield from (word.partition(".")[0], f"{word.partition('.')[0]}.py")
        if previous == "-c":
            yield from _candidates(word)


def shell_words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # A here-document may hold a lone quote.
        return command.split()
