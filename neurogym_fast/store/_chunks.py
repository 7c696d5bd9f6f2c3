"""Zarr chunks as files.

Zarr's own reader takes a missing chunk for zeros, and its writer skips chunks that are all zeros. So
chunks are written and read here, each one whole, and Zarr writes only the arrays' metadata.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
import zarr
from numcodecs import Blosc, VLenUTF8
from zarr.codecs import BloscCodec, Crc32cCodec

from neurogym_fast.store._folder import Folder, StoreError

CHUNK_BYTES = 2**20
TEXT = "text"  # in place of a dtype, for strings of any length
_FIRST_AXES = {"ob": "step", "gt": "step", "offsets": "boundary", "checksums": "chunk"}
_BLOSC: dict[str, Any] = {"cname": "lz4", "clevel": 5}
_COMPRESSOR = Blosc(**_BLOSC, shuffle=Blosc.NOSHUFFLE)


def checksum(data: Any, start: int = 0) -> int:
    """Return the CRC32C of bytes or of an array, continuing from `start`."""
    flat = data if isinstance(data, bytes) else np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    return google_crc32c.extend(start, flat)


def encode(data: Any) -> bytes:
    """Compress as the codecs of `compressors()` do."""
    packed = _COMPRESSOR.encode(data)
    return packed + checksum(packed).to_bytes(4, "little")


def compressors() -> list[Any]:
    return [BloscCodec(**_BLOSC, shuffle="noshuffle"), Crc32cCodec()]


def decode(stored: bytes) -> bytes:
    return _COMPRESSOR.decode(stored[:-4])


def load(path: Path) -> bytes:
    """Return the content of a file that `encode` filled."""
    try:
        stored = path.read_bytes()
    except FileNotFoundError:
        raise StoreError(f"{path} is missing.") from None
    packed = stored[:-4]
    if not packed or checksum(packed).to_bytes(4, "little") != stored[-4:]:
        raise StoreError(f"{path} is damaged: its checksum is wrong.")
    try:
        return _COMPRESSOR.decode(packed)
    except RuntimeError:
        raise StoreError(f"{path} is damaged: it cannot be decompressed.") from None


class Array(NamedTuple):
    """An array that is cut into chunks of `rows` along its first axis only."""

    path: str
    dtype: str
    row_shape: tuple[int, ...]
    rows: int

    @property
    def row_bytes(self) -> int:
        return math.prod(self.row_shape) * (64 if self.dtype == TEXT else np.dtype(self.dtype).itemsize)

    def chunks_in(self, length: int) -> int:
        return -(-length // self.rows)

    def file(self, index: int) -> str:
        return f"{self.path}/c.{index}{'.0' * len(self.row_shape)}"

    def write(self, folder: Folder, index: int, rows: np.ndarray) -> int:
        """Write one chunk, and return the checksum of its values."""
        is_text = self.dtype == TEXT
        rows = np.ascontiguousarray(rows, object if is_text else self.dtype)
        if len(rows) < self.rows:  # Zarr's last chunk has the full size
            blank = np.full((self.rows - len(rows), *self.row_shape), "" if is_text else 0, rows.dtype)
            rows = np.concatenate([rows, blank])
        raw = bytes(VLenUTF8().encode(rows.reshape(-1))) if is_text else rows
        folder.put(self.file(index), encode(raw))
        return checksum(raw)

    def read(self, root: Path, index: int, expected: int) -> np.ndarray:
        """Read one chunk, whose values must have the `expected` checksum."""
        path = root / self.file(index)
        raw = load(path)
        if checksum(raw) != expected:
            raise StoreError(f"{path} is damaged: it holds other values than were written there.")
        flat = VLenUTF8().decode(raw) if self.dtype == TEXT else np.frombuffer(raw, self.dtype)
        return flat.reshape(self.rows, *self.row_shape)

    @property
    def dimensions(self) -> list[str]:
        """The names of the axes. Arrays share only the first, so the others are named after the path."""
        first = _FIRST_AXES.get(self.path, "trial")
        if self.path == "ob" and len(self.row_shape) == 1:
            return [first, "channel"]
        stem = self.path.replace("/", ".")
        return [first, *(f"{stem}.{axis + 1}" for axis in range(len(self.row_shape)))]

    def metadata(self, length: int, key: str) -> bytes:
        """Return the array's zarr.json. Its fill value makes a lost chunk stand out in other readers."""
        files: dict[str, Any] = {}
        kind = "U" if self.dtype == TEXT else np.dtype(self.dtype).kind
        zarr.create_array(
            files,
            shape=(length, *self.row_shape),
            chunks=(self.rows, *self.row_shape),
            dtype=str if kind == "U" else self.dtype,
            fill_value={"f": np.nan, "i": -1}.get(kind),
            compressors=compressors(),
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=self.dimensions,
            attributes={"long_name": key} if key else None,
            zarr_format=3,
        )
        return files["zarr.json"].to_bytes()


class Piece(NamedTuple):
    """Consecutive rows, of which the whole chunks have been written, and `head` and `tail` have not."""

    head: np.ndarray
    checksums: list[int]
    tail: np.ndarray


def write_inside(array: Array, folder: Folder, offset: int, rows: np.ndarray) -> Piece:
    """Write the chunks that lie wholly inside `rows`, which start at row `offset` of the array."""
    start = min(-offset % array.rows, len(rows))
    stop = len(rows) - (len(rows) - start) % array.rows
    checksums = [
        array.write(folder, (offset + i) // array.rows, rows[i : i + array.rows])
        for i in range(start, stop, array.rows)
    ]
    return Piece(rows[:start].copy(), checksums, rows[stop:].copy())


class Joiner:
    """Takes an array's pieces in order, and is the one writer of the chunks that several of them share.

    Attributes:
        checksums: Of the chunks that are written.
        pending: The rows that follow them.
    """

    def __init__(self, array: Array, folder: Folder) -> None:
        self.array, self.folder = array, folder
        self.checksums: list[int] = []
        self.pending: list[np.ndarray] = []

    def __len__(self) -> int:
        return len(self.checksums) * self.array.rows + sum(map(len, self.pending))

    def join(self, piece: Piece) -> None:
        self.pending.append(piece.head)
        if len(self) % self.array.rows == 0:
            self.flush()
        self.checksums += piece.checksums
        self.pending.append(piece.tail)

    def append(self, rows: np.ndarray) -> None:
        self.join(write_inside(self.array, self.folder, len(self), rows))

    def flush(self) -> None:
        if any(map(len, self.pending)):
            rows = np.concatenate(self.pending)
            self.checksums.append(self.array.write(self.folder, len(self.checksums), rows))
        self.pending = []
