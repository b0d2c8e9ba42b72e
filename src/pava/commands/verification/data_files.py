"""Reads a release's data files into a digest of each cell, which a replay or a diff compares."""

import json
import marshal
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from blake3 import blake3

from pava.core import workers
from pava.errors import InputError
from pava.history.release import Release
from pava.publishing import arrays, digests, reading

FILE, ROW, POOL = "_file", "_row", "_pool"
"""The columns that say where a row lies. Beside them stand its `id` and its cells' digests."""
TEXT_DIGEST_BYTES = 16
_VALUE_DIGEST_BYTES = 12
_CELL_BYTES = 256
"""A cell takes about as long to digest as this much text."""


class Wanted(NamedTuple):
    """The columns whose cells are to be digested."""

    names: Sequence[str] = ()
    as_text: str | None = None
    """One of them, whose JSON is digested as it is written and not by its value."""


class DataFile(NamedTuple):
    digests: digests.Digests
    rows: pl.DataFrame


def value_digests(values: Iterable[Any]) -> list[bytes]:
    """Return a digest of each value. One that is no longer than a digest stands for itself."""
    # Version 2 of `marshal` writes equal values alike, and several times faster than `json`.
    written = (marshal.dumps(value if value == value else math.nan, 2) for value in values)
    size = _VALUE_DIGEST_BYTES
    return [data if len(data) <= size else blake3(data).digest(size) for data in written]


def text_digest(text: bytes | memoryview) -> bytes:
    """Digest a cell as it is written. The result's size tells it from a value's digest."""
    return blake3(text).digest(TEXT_DIGEST_BYTES)


def read(release: Release, names: Sequence[str], wanted: Wanted) -> Iterator[DataFile | str]:
    """Yield each of these data files, or why it cannot be read."""
    stated = release.manifest.data
    cells = (stated[name].rows * len(wanted.names) if name in stated else 0 for name in names)
    sizes = [_size(release, name) + _CELL_BYTES * n for name, n in zip(names, cells, strict=True)]
    return workers.run(partial(_read, release.folder, wanted), names, sizes, "Checking")


def no_rows(wanted: Wanted) -> pl.DataFrame:
    """Return the rows of no file, which have every column."""
    places = {FILE: pl.String, ROW: pl.UInt32, "id": pl.String, POOL: pl.String}
    return pl.DataFrame(schema=places | dict.fromkeys(wanted.names, pl.Binary))


def by_value(release: Release, rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Read one column of these rows again, and return the digests of its values by place."""
    tasks = rows.group_by(FILE, maintain_order=True).agg(ROW).rows()
    sizes = [_size(release, name) for name, _ in tasks]
    found = workers.run(partial(_by_value, release.folder, column), tasks, sizes, "Comparing")
    return pl.concat([rows.select(FILE, ROW, column).clear(), *found])


def _size(release: Release, name: str) -> int:
    """Return about how much text a compressed file holds."""
    return 4 * (release.folder / name).stat().st_size


def _read(folder: Path, wanted: Wanted, name: str) -> DataFile | str:
    frames = [empty := no_rows(wanted).drop(FILE, ROW)]

    def batches() -> Iterator[Any]:
        for batch in reading.batches(folder / name):
            kinds = reading.kinds(batch.schema)
            places = [[*map(str, _values(batch, kinds, key))] for key in ("id", "pool")]
            cells = [
                _text_digests(batch[column])
                if column == wanted.as_text and kinds[column] == "json"
                else value_digests(_values(batch, kinds, column))
                for column in wanted.names
            ]
            frames.append(pl.DataFrame(places + cells, empty.schema, orient="col"))
            yield batch

    try:
        found = digests.of(batches())
    except KeyError as error:
        return f"lacks the column {error}"
    except (InputError, ValueError, TypeError) as error:
        return f"cannot be read: {str(error).rpartition(' data: ')[2]}"
    rows = pl.concat(frames, rechunk=True).with_row_index(ROW)
    return DataFile(found, rows.select(pl.lit(name).alias(FILE), pl.all()))


def _by_value(folder: Path, column: str, task: tuple[str, list[int]]) -> pl.DataFrame:
    name, chosen = task[0], set(task[1])
    texts = (
        text
        for batch in reading.batches(folder / name)
        for text in reading.cells(batch[column], reading.kinds(batch.schema)[column])
    )
    found = value_digests(_parsed(text) for row, text in enumerate(texts) if row in chosen)
    rows = pl.Series(sorted(chosen), dtype=pl.UInt32)
    return pl.DataFrame({FILE: name, ROW: rows, column: found})


def _values(batch: Any, kinds: Mapping[str, str], column: str) -> Iterable[Any]:
    if kinds[column] == "json":
        return map(_parsed, reading.cells(batch[column], "json"))
    values: list[Any] = batch[column].to_pylist()
    return values


def _parsed(text: bytes | None) -> Any:
    """Return a cell's value. What is not JSON stays bytes, which equal no value of a record."""
    try:
        return None if text is None else json.loads(text.decode())
    except (ValueError, RecursionError):
        return text


def _text_digests(array: Any) -> list[bytes]:
    bounds, data = arrays.texts(array)
    spans = zip(pairwise(bounds.tolist()), arrays.bits(array, 0).tolist(), strict=True)
    return [text_digest(data[start:end] if valid else b"") for (start, end), valid in spans]
