"""Keeps the cache that jobs share, and each job's scratch space in it."""

from .archives import Unsafe, check_expansion, check_inside, pack_tar, unpack_tar
from .cache import Cache, default_root
from .files import copy_into, digest, digest_files, flush, is_locked, link_tree, remove_tree, write_whole
from .manifest import MANIFEST
from .scratch import Scratch
from .store import Damaged, Store
