"""Digests of a data file's cells, which no library's version, codec or row group changes."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from blake3 import blake3
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from pava.core import storage
from pava.lineage.inputs import ColumnType
from pava.publishing import arrays, reading

CELL_BYTES = 2
_SHORT = 256
"""A cell below this is copied faster than a view of it is made."""
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Digests(Struct, frozen=True):
    columns: tuple[str, ...]
    rows: int
    content: str
    """BLAKE3 over every column's name, type and values. This is what proves a file unchanged."""
    cells: bytes
    """`CELL_BYTES` for each cell, row after row. They only locate a change, and miss 1 in 2^16."""


def of(batches: Iterable[Any]) -> Digests:
    """Return the digests of a file, from Arrow batches as `reading.batches` gives them."""
    kinds: dict[str, ColumnType] = {}
    hashers: dict[str, tuple[blake3, blake3]] = {}
    marks, rows = [], 0
    for batch in batches:
        if not kinds:
            kinds = reading.kinds(batch.schema)
            hashers = {name: (blake3(), blake3()) for name in kinds}
        columns = [_column(batch[name], kind, *hashers[name]) for name, kind in kinds.items()]
        marks.append(np.column_stack(columns).astype("<u2").tobytes())
        rows += batch.num_rows
    parts = [(name, kinds[name], *(h.hexdigest() for h in pair)) for name, pair in hashers.items()]
    return Digests(tuple(kinds), rows, storage.digest_of(*parts), b"".join(marks))


def grid(cells: bytes, columns: int) -> NDArray[np.uint16]:
    """Return the cells' digests as a matrix, with a row for each row of the file."""
    return np.frombuffer(cells, "<u2").reshape(-1, columns)


def _column(array: Any, kind: ColumnType, shape: blake3, values: blake3) -> NDArray[np.uint64]:
    """Feed the column to its two hashers, and return each cell's short digest."""
    valid = arrays.bits(array, 0).astype(bool)
    if kind in ("str", "json"):
        bounds, data = arrays.texts(array)
        sizes = np.diff(bounds)
        # Arrow lets a null keep its old bytes, which the file does not hold.
        edges, held = arrays.texts(array.drop_null()) if sizes[~valid].any() else (bounds, data)
        values.update(held[edges[0] : edges[-1]].cast("B"))
        words = _checksums(bounds, data)
    else:
        sizes = np.zeros(len(array), np.int64)
        if kind == "bool":
            words = arrays.bits(array, 1).astype(np.uint64)
        else:
            words = np.frombuffer(array.buffers()[1], np.uint64, len(array), 8 * array.offset)
        values.update(words[valid].astype("<u8").tobytes())
    shape.update(np.where(valid, sizes, -1).astype("<i8").tobytes())
    mixed = (words + _MIX) * _MIX
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _MIX
    return np.where(valid, mixed >> np.uint64(48), np.uint64(0))


def _checksums(bounds: NDArray[np.int64], data: memoryview) -> NDArray[np.uint64]:
    texts: bytes | memoryview = data[bounds[0] : bounds[-1]]
    if len(texts) < _SHORT * len(bounds):
        texts = bytes(texts)
    cells = pairwise((bounds - bounds[0]).tolist())
    return np.array([xxh3_64_intdigest(texts[start:end]) for start, end in cells], np.uint64)
