"""Lists the GPU architectures that a CUDA library has machine code for.

The answer is that of `cuobjdump -lelf`, which users do not have and which takes seconds a library.
"""

import mmap
import struct
from collections.abc import Iterator

FATBIN_MAGIC = 0xBA55ED50
MACHINE_CODE = 2


def _fatbin_sections(elf: mmap.mmap) -> Iterator[tuple[int, int]]:
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    entry_size, count, names_index = struct.unpack_from("<HHH", elf, 0x3A)
    sections = [struct.unpack_from("<I20xQQ", elf, table + i * entry_size) for i in range(count)]
    names = sections[names_index][1]
    for name, offset, size in sections:
        if elf[names + name : elf.find(b"\0", names + name)] == b".nv_fatbin":
            yield offset, offset + size


def architectures(path: str) -> list[int]:
    """For example [70, 80, 90], for sm_70, sm_80 and sm_90."""
    found = set()
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as elf:
        for position, end in _fatbin_sections(elf):
            while 0 <= position < end:
                magic, header_size, size = struct.unpack_from("<I2xHQ", elf, position)
                if magic != FATBIN_MAGIC:  # alignment padding between two containers
                    position = elf.find(struct.pack("<I", FATBIN_MAGIC), position, end)
                    continue
                entry = position + header_size
                position = entry + size
                while entry < position:
                    kind, entry_header, payload, arch = struct.unpack_from("<H2xIQ12xI", elf, entry)
                    if kind == MACHINE_CODE:
                        found.add(arch)
                    entry += max(entry_header + payload, 1)
    return sorted(found)


def runs_on(built_for: list[int], gpu: int) -> bool:
    """Machine code runs on its own architecture and on later ones of the same major version."""
    return any(arch // 10 == gpu // 10 and arch <= gpu for arch in built_for)
