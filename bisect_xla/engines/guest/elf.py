"""Reads function names from the symbol tables of 64-bit little-endian ELF files.

No library does this for us: an image may have nothing but Python, and one pass over half a million symbols has to
take well under a second.
"""

from __future__ import annotations

import bisect
import mmap
import struct

_SYMBOL_TABLES = (2, 11)  # SHT_SYMTAB, SHT_DYNSYM
_FUNCTIONS = (2, 10)  # STT_FUNC, STT_GNU_IFUNC
_PT_LOAD = 1


def names_at_file_offsets(path: str, offsets: set[int]) -> dict[int, str]:
    return _look_up(path, offsets, in_file=True)


def names_at_addresses(path: str, addresses: set[int]) -> dict[int, str]:
    """Returns the function at each offset from the load address, as `module(+0x1234)` gives them."""
    return _look_up(path, addresses, in_file=False)


def _look_up(path: str, places: set[int], in_file: bool) -> dict[int, str]:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
            if image[:6] != b"\x7fELF\x02\x01":
                return {}
            addresses = _loaded_addresses(image, places) if in_file else {place: place for place in places}
            names = _names(image, sorted(addresses.values()))
    except (OSError, ValueError, IndexError, struct.error):
        return {}
    return {place: names[address] for place, address in addresses.items() if address in names}


def _loaded_addresses(image: mmap.mmap, offsets: set[int]) -> dict[int, int]:
    table, entry_size, entries = struct.unpack_from("<Q14xHH", image, 32)
    addresses = {}
    for index in range(entries):
        kind, start, address, size = struct.unpack_from("<I4xQQ8xQ", image, table + index * entry_size)
        if kind == _PT_LOAD:
            addresses.update({offset: offset - start + address for offset in offsets if start <= offset < start + size})
    return addresses


def _names(image: mmap.mmap, wanted: list[int]) -> dict[int, str]:
    table, entry_size, entries = struct.unpack_from("<Q10xHH", image, 40)
    sections = [struct.unpack_from("<4xI16xQQI", image, table + index * entry_size) for index in range(entries)]
    names: dict[int, str] = {}
    for kind, start, size, link in sections:
        if kind not in _SYMBOL_TABLES:
            continue
        strings = sections[link][1]
        for name_at, info, first, length in struct.iter_unpack("<IB3xQQ", image[start : start + size]):
            index = bisect.bisect_left(wanted, first)
            # Only a symbol that covers the address counts. In a stripped library, the nearest one is unrelated.
            while index < len(wanted) and wanted[index] < first + length and info & 0xF in _FUNCTIONS:
                name = image[strings + name_at : image.find(b"\0", strings + name_at)].decode(errors="replace")
                # Identical functions share their code. Always take the same one of their names.
                names[wanted[index]] = min(name, names.get(wanted[index], name), key=lambda text: (len(text), text))
                index += 1
    return names
