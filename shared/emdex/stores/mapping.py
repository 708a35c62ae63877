"""Files as memory, which the system pages in when it is read and out when it is short."""

import ctypes
import mmap
import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from emdex.stores.format import unseal


@dataclass(frozen=True, eq=False)
class View:
    """What a stored value holds, once it has passed its checksum.

    A mapped one shows any later damage to its file, so ask `intact` before each use.
    """

    body: memoryview
    intact: Callable[[], bool] = lambda: True


def view_file(path: Path, name: str) -> View:
    with path.open("rb", buffering=0) as file:
        seen = os.fstat(file.fileno())
        if os.name != "posix" or not seen.st_size:  # Windows cannot delete a mapped file
            return View(unseal(file.readall(), name))
        body, text = unseal(_mapped(file.fileno(), seen.st_size), name), str(path)

    def intact() -> bool:
        try:
            now = os.stat(text)  # noqa: PTH116 (every search asks for every segment)
        except OSError:  # a deleted file lives on for those who have it mapped
            return True
        return now.st_mtime_ns == seen.st_mtime_ns and now.st_size == seen.st_size

    return View(body, intact)


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc


def _mapped(descriptor: int, size: int) -> memoryview:
    """Before Python 3.13, `mmap` keeps each file open, and a process may have only some 1,000."""
    address = _libc().mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    # ctypes keeps an array type for each length, so the lengths are few.
    memory = (ctypes.c_ubyte * (1 << size.bit_length())).from_address(address)
    weakref.finalize(memory, _libc().munmap, address, size).atexit = False
    return memoryview(memory).cast("B")[:size].toreadonly()
