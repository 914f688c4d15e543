"""The cache that jobs share, and each job's scratch space in it."""

from .archives import pack_tar, unpack_tar
from .cache import Cache, default_root
from .files import copy_into, digest, digest_files, is_locked, link_tree, remove_tree, write_whole
from .scratch import Scratch
from .store import Damaged, Store

__all__ = [
    "Cache",
    "Damaged",
    "Scratch",
    "Store",
    "copy_into",
    "default_root",
    "digest",
    "digest_files",
    "is_locked",
    "link_tree",
    "pack_tar",
    "remove_tree",
    "unpack_tar",
    "write_whole",
]
