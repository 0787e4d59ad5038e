"""The stored form of a preprocessed volume: float16, lz4, with a checksum.

Layout, little-endian: `CGV`, the format version (one byte), the shape (three uint16), the CRC-32
of shape and payload (uint32), then one lz4 block of C-ordered float16 voxels.
"""

import struct

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from cingulum.records.errors import InputError, StorageError
from cingulum.records.keys import content_key

_MAGIC = b"CGV\x01"
_HEADER = struct.Struct("<4s6sI")
_SHAPE = struct.Struct("<3H")
_CODEC = "lz4_raw"  # Arrow unpacks it without a copy, and without holding the interpreter's lock.


def person_folder(person: str) -> str:
    """Return the workspace folder of everything made from one person's scans."""
    return f"volumes/{content_key(person)}"


def encode_volume(volume: np.ndarray) -> bytes:
    with np.errstate(over="ignore"):
        voxels = np.ascontiguousarray(volume, dtype="<f2")
    if not np.isfinite(voxels).all():
        raise InputError("A volume holds values that are not finite in float16.")
    shape = _SHAPE.pack(*voxels.shape)
    payload = pa.compress(voxels.data.cast("B"), _CODEC, asbytes=True)
    return _HEADER.pack(_MAGIC, shape, crc32(payload, crc32(shape))) + payload


def is_whole(data: bytes) -> bool:
    """Say whether stored bytes are of this format, and match their checksum."""
    if len(data) <= _HEADER.size:
        return False
    magic, shape, checksum = _HEADER.unpack_from(data)
    payload = memoryview(data)[_HEADER.size :]
    return magic == _MAGIC and crc32(payload, crc32(shape)) == checksum


def decode_volume(data: bytes, name: str = "A stored volume") -> np.ndarray:
    """Return the float16 volume, or raise `StorageError` naming `name` if it is damaged."""
    if not is_whole(data):
        raise StorageError(
            f"{name} is damaged, or was written by a newer Cingulum. "
            "Delete that file and run the job again to remake it."
        )
    x, y, z = _SHAPE.unpack_from(data, len(_MAGIC))
    voxels = pa.decompress(memoryview(data)[_HEADER.size :], 2 * x * y * z, _CODEC)
    return np.frombuffer(voxels, dtype="<f2").reshape(x, y, z)
