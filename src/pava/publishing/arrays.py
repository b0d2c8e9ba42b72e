"""Arrow columns of text, to and from their bytes."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pava.core import rawjson
from pava.errors import InputError


def from_cells(cells: Sequence[rawjson.Json | None]) -> Any:
    """`pyarrow.array` would import pandas, and check the UTF-8 once more."""
    import pyarrow as pa

    valid = np.array([cell is not None for cell in cells], np.bool_)
    present: Any = cells if valid.all() else list(compress(cells, valid))
    sizes = np.zeros(len(cells) + 1, np.int64)
    sizes[1:][valid] = list(map(len, present))
    if (offsets := sizes.cumsum())[-1] >= 1 << 31:
        raise InputError(f"{len(cells):,} cells of one column hold over 2 GB: too much to publish.")
    parts = (np.packbits(valid, bitorder="little"), offsets.astype(np.int32), b"".join(present))
    buffers = [pa.py_buffer(part) for part in parts]
    return pa.Array.from_buffers(pa.string(), len(cells), buffers)


def texts(array: Any) -> tuple[NDArray[np.int64], memoryview]:
    """Return where each cell starts and the last one ends, and the bytes that these point into."""
    import pyarrow as pa

    array = getattr(array, "storage", array)
    _, offsets, data = array.buffers()
    width = np.int64 if pa.types.is_large_string(array.type) else np.int32
    bounds = np.frombuffer(offsets, width)[array.offset : array.offset + len(array) + 1]
    return bounds.astype(np.int64), memoryview(data or b"")


def bits(array: Any, buffer: int) -> NDArray[np.uint8]:
    """Return one of an array's bitmaps, a byte for each cell. Number 0 says which are not null."""
    if (packed := array.buffers()[buffer]) is None:
        return np.ones(len(array), np.uint8)
    unpacked = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
    return unpacked[array.offset : array.offset + len(array)]
