"""Reads a user's file, which may be gzipped and in any common encoding, as blocks of UTF-8."""

from __future__ import annotations

import codecs
import contextlib
import os
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from ..model.errors import UsageError
from ..model.text import encoding_of, size
from .sieve import BLOCK_SIZE

MOST_BYTES = 2 * 10**9  # The limit also applies after unpacking.

_HEAD_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b\x08"
_GZIP_FORMAT = zlib.MAX_WBITS | 16


def raw_blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(BLOCK_SIZE), b"")


def utf8_blocks(stream: BinaryIO) -> Iterator[bytes]:
    """Yields the text in bounded blocks. Invalid bytes are replaced, and the stream need not be seekable."""
    with contextlib.suppress(OSError, AttributeError):  # The stream may not be a file.
        _check_size(os.fstat(stream.fileno()).st_size)
    head, blocks = _peek(_limited(raw_blocks(stream)))
    if head.startswith(_GZIP_MAGIC):
        head, blocks = _peek(_limited(_gunzip(blocks)))
    # Binary output may happen to start like a byte order mark, so only the text after one counts.
    encoding = encoding_of(head[4:] if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else head)
    return (text.encode() for text in codecs.iterdecode(blocks, encoding, errors="replace"))


def _check_size(byte_count: int) -> None:
    if byte_count > MOST_BYTES:
        raise UsageError(
            f"This log is larger than {size(MOST_BYTES)}, which is the limit. Pass its end: tail -c 100M LOG"
        )


def _limited(blocks: Iterator[bytes]) -> Iterator[bytes]:
    so_far = 0
    for block in blocks:
        _check_size(so_far := so_far + len(block))
        yield block


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Returns the first bytes, and the blocks with those bytes put back."""
    head = b""
    while len(head) < _HEAD_BYTES and (block := next(blocks, None)) is not None:
        head += block
    return head, chain([head], blocks)


def _gunzip(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yields the unpacked blocks, and stops quietly at a cut or a damaged spot."""
    member = zlib.decompressobj(_GZIP_FORMAT)
    try:
        for packed in blocks:
            while packed:
                yield member.decompress(packed, BLOCK_SIZE)
                packed = member.unconsumed_tail
                if member.eof:
                    packed, member = member.unused_data, zlib.decompressobj(_GZIP_FORMAT)
        yield member.flush()
    except zlib.error:
        return
