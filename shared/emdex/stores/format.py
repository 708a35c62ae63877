"""The bytes of a stored value: a format version, a checksum, then JSON or packed arrays."""

import json
import math
import struct
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError
from xxhash import xxh3_64_intdigest

from emdex.errors import Corrupt

FORMAT_VERSION = 2
_MAGIC = b"emdex\0"
_HEADER = struct.Struct("<6sHQ")
_ALIGNMENT, _LINE = 16, 64


def seal(body: bytes) -> bytes:
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, xxh3_64_intdigest(body)) + body


def unseal(value: bytes | memoryview, name: str) -> memoryview:
    body = memoryview(value)[_HEADER.size :]
    magic, version, checksum = _HEADER.unpack(bytes(value[: _HEADER.size]).ljust(_HEADER.size))
    if magic == _MAGIC and version > FORMAT_VERSION:
        raise Corrupt(f"{name} has format {version}, from a later release: upgrade emdex")
    if magic != _MAGIC or checksum != xxh3_64_intdigest(body):
        raise Corrupt(f"{name} fails its checksum: restore the collection or build it anew")
    return body


class Record(BaseModel):
    """A small stored value."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_bytes(self) -> bytes:
        return seal(self.model_dump_json().encode())

    @classmethod
    def from_bytes(cls, value: bytes, name: str) -> Self:
        try:
            return cls.model_validate_json(bytes(unseal(value, name)))
        except ValidationError:
            raise Corrupt(f"{name} is not a valid {cls.__name__}") from None

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """A JSON table of contents, then the arrays, aligned so that reading copies nothing.

    In a mapped file, the first array starts a cache line.
    """
    contents = json.dumps([[name, a.dtype.str, a.shape] for name, a in arrays.items()]).encode()
    contents += b" " * (-(_HEADER.size + 4 + len(contents)) % _LINE)
    pieces = [struct.pack("<I", len(contents)) + contents, *(a.tobytes() for a in arrays.values())]
    return seal(b"".join(p for piece in pieces for p in (piece, bytes(-len(piece) % _ALIGNMENT))))


def unpack_arrays(body: memoryview) -> dict[str, NDArray[Any]]:
    """Of a value that has been unsealed."""
    position = 4 + struct.unpack_from("<I", body)[0]
    arrays = {}
    for label, dtype, shape in json.loads(bytes(body[4:position])):
        position += -position % _ALIGNMENT
        arrays[label] = np.frombuffer(body, dtype, math.prod(shape), position).reshape(shape)
        position += arrays[label].nbytes
    return arrays
