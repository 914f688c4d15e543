"""Bundles the files that a config names, as they were when the job was opened, for later or remote workers."""

from __future__ import annotations

import io
import tarfile
from collections.abc import Collection, Iterable
from pathlib import Path

from ..config import Config
from ..model.errors import UsageError
from ..model.text import size
from ..storage import Scratch, copy_into, pack_tar, remove_tree, unpack_tar

_MOST_BYTES = 500_000_000


def pack(config: Config, reproducers: Iterable[Path], leave_out: Collection[Path], scratch: Scratch) -> bytes:
    """Returns the files as a tar archive. Each keeps its whole path, so that they stay beside each other."""
    builds = [path for repo in config.repositories.values() for path in repo.build_files]
    with scratch.temporary("bundle") as top:
        _under(top, config.folder).mkdir(parents=True, exist_ok=True)
        for path in [*reproducers, *builds, *(patch.file for patch in config.patches if patch.file)]:
            copy_into(path, _under(top, path), leave_out)
        if (total := sum(path.stat().st_size for path in top.rglob("*"))) > _MOST_BYTES:
            raise UsageError(
                f"its files take {size(total)}, and each worker gets a copy. Above {size(_MOST_BYTES)}, use `mounts`.",
                key="reproducer",
            )
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            pack_tar(archive, top)
    return packed.getvalue()


def unpack(config: Config, files: bytes, top: Path) -> Config:
    """Unpacks the files under `top`, and returns the config for them. It lacks `expect.log`: only the driver judges."""
    remove_tree(top)
    with tarfile.open(fileobj=io.BytesIO(files)) as archive:
        unpack_tar(archive, top)

    def moved(paths: list[Path] | None) -> list[Path] | None:
        return paths and [_under(top, path) for path in paths]

    repos = {
        name: repo.model_copy(update={"build_files": moved(repo.build_files)})
        for name, repo in config.repositories.items()
    }
    changes = {
        "reproducer": config.reproducer.model_copy(update={"files": moved(config.reproducer.files)}),
        "repos": config.repos.model_copy(update=repos),
        "patches": [p.model_copy(update={"file": p.file and _under(top, p.file)}) for p in config.patches],
        "expect": config.expect.model_copy(update={"log": None}),
    }
    return config.model_copy(update=changes).in_folder(_under(top, config.folder))


def _under(top: Path, path: Path) -> Path:
    return top / path.relative_to(path.anchor)
