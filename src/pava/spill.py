"""A table that may outgrow memory.

A long column lies in an unnamed temporary file, and is mapped anew for each use. So only what is
being read takes memory, and only until the series or frame that read it is let go. Work on a few
columns or on a slice at a time, and keep the table, never a frame of it.
"""

import mmap
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from weakref import finalize

import numpy as np
import polars as pl

from pava import workers

SLICE_ROWS = 1 << 17
_OPEN_FILES = 10_240
_Rows = pl.Series | range


def _most_rows() -> int:
    """That stay in memory. Polars spends 16 bytes on a text, even a null."""
    return workers.current().block_bytes // 16


def _picked(values: pl.Series, rows: _Rows | None) -> pl.Series:
    if isinstance(rows, range):
        return values.slice(rows.start, len(rows))
    return values if rows is None else values.rechunk().gather(rows)


def _within(own: _Rows | None, wanted: _Rows) -> _Rows:
    if own is None:
        return wanted
    if not isinstance(own, range):
        return _picked(own, wanted)
    return own[wanted.start : wanted.stop] if isinstance(wanted, range) else wanted + own.start


def _allow_open_files() -> None:
    """Each column and each mapping holds a descriptor, and a shell may grant as few as 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft < (wanted := min(hard, _OPEN_FILES)):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _File:
    """One column, as pieces in Arrow's own layout."""

    def __init__(self, folder: Path) -> None:
        _allow_open_files()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.file = folder, TemporaryFile(dir=folder)  # noqa: SIM115
        finalize(self, self.file.raw.close)  # Not its buffer, whose flush a full disk would fail.
        self.ends = [0]

    def append(self, piece: pl.Series) -> "_File":
        import pyarrow as pa

        table = piece.rechunk().to_frame().to_arrow(compat_level=pl.CompatLevel.newest())
        try:
            with pa.ipc.new_stream(self.file, table.schema) as writer:
                writer.write_table(table)
            self.file.write(bytes(-self.file.tell() % 64))
            self.file.flush()
        except OSError as error:  # Not an InputError, for which an unreadable plan is passed over.
            raise OSError(error.errno, error.strerror, str(self.folder)) from None
        self.ends.append(self.file.tell())
        return self

    def read(self, rows: _Rows | None) -> pl.Series:
        import pyarrow as pa

        mapped = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)
        buffer = pa.py_buffer(mapped)
        tables = [pa.ipc.open_stream(buffer.slice(at)).read_all() for at in self.ends[:-1]]
        whole: Any = pl.from_arrow(pa.concat_tables(tables), rechunk=False)
        picked = _picked(whole.to_series(), rows)
        # Gathered text still points into the mapping, and so keeps every page that was read.
        if isinstance(rows, pl.Series) and picked.dtype in (pl.String, pl.Binary):
            if 4 * len(rows) < whole.height or not rows.is_sorted():
                starts = range(0, len(picked) or 1, SLICE_ROWS)
                copies = (pl.Series(picked.slice(at, SLICE_ROWS).to_arrow()) for at in starts)
                picked = pl.concat(copies, rechunk=True)
            if hasattr(mapped, "madvise"):
                mapped.madvise(mmap.MADV_DONTNEED)
        return picked


@dataclass(frozen=True)
class _Column:
    values: pl.Series | _File | None
    """None where all are null."""
    dtype: pl.DataType
    rows: _Rows | None = None
    """Those of `values` that the column holds, if not all."""


@dataclass(frozen=True)
class Table:
    """Columns of one height. Choosing rows copies nothing until a column is read."""

    height: int
    folder: Path | None = None
    """For the temporary files. Without one, all stays in memory."""
    _columns: Mapping[str, _Column] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: "pl.DataFrame | Table", folder: Path | None = None) -> "Table":
        return rows if isinstance(rows, Table) else cls(rows.height, folder).with_columns(rows)

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: column.dtype for name, column in self._columns.items()})

    @property
    def spills(self) -> bool:
        return self.folder is not None and self.height > _most_rows()

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> pl.Series:
        if (column := self._columns[name]).values is None:
            return pl.Series(name, [], column.dtype).clear(self.height)
        if isinstance(column.values, _File):
            return column.values.read(column.rows).alias(name)
        return _picked(column.values, column.rows).alias(name)

    def is_null(self, name: str) -> bool:
        """The column is absent, or has no value."""
        column = self._columns.get(name)
        return column is None or column.values is None or not self[name].count()

    def frame(self, *names: str) -> pl.DataFrame:
        """These columns, or all. Of all, only those that are read cost memory."""
        table = self.select(names) if names else self.settled()
        nulls = {n: pl.lit(None, c.dtype) for n, c in table._columns.items() if c.values is None}
        held = [table[name] for name in table._columns if name not in nulls]
        frame = pl.DataFrame(held or None, height=self.height)
        return frame.with_columns(**nulls).select(table.columns) if nulls else frame

    def compute(self, value: pl.Expr) -> pl.Series:
        """An expression of each row's own values. It may hold no series."""
        read = self.select(value.meta.root_names())
        parts = read.slices(8 * SLICE_ROWS)
        return pl.concat(part.with_columns(_value=value)["_value"] for part in parts).rechunk()

    def with_columns(self, *added: pl.Series | Iterable[pl.Series]) -> "Table":
        """From a generator, no two are in memory at once."""
        columns = dict(self._columns)
        for each in added:
            for series in (each,) if isinstance(each, pl.Series) else each:
                assert len(series) == self.height
                columns[series.name] = self._held(series)
                del series
        return replace(self, _columns=columns)

    def with_nulls(self, types: Mapping[str, Any]) -> "Table":
        """Adds those of these columns that are absent."""
        absent = {n: _Column(None, t) for n, t in pl.Schema(types).items() if n not in self}
        return replace(self, _columns={**self._columns, **absent})

    def beside(self, other: "Table") -> "Table":
        return replace(self, _columns={**self._columns, **other._columns})

    def select(self, names: Iterable[str] | Mapping[str, str]) -> "Table":
        """These columns, or each value of a mapping under its key."""
        sources = names if isinstance(names, Mapping) else {name: name for name in names}
        return replace(self, _columns={new: self._columns[old] for new, old in sources.items()})

    def drop(self, *names: str) -> "Table":
        return self.select(name for name in self._columns if name not in names)

    def filter(self, which: pl.Series) -> "Table":
        return self if which.all(ignore_nulls=False) else self.take(which.arg_true())

    def take(self, rows: Any) -> "Table":
        """The rows with these numbers. A null gives a row of nulls."""
        return self._with_rows(pl.Series(rows).cast(pl.UInt32))

    def sort(self, *keys: str) -> "Table":
        """Rows with equal keys keep their order."""
        order = self.frame(*keys).select(pl.arg_sort_by(keys, maintain_order=True)).to_series()
        return self if order.is_sorted() else self.take(order)

    def slice(self, start: int, length: int) -> "Table":
        return self._with_rows(range(start, min(start + length, self.height)))

    def runs(self, values: pl.Series) -> list["Table"]:
        """Split wherever these values change."""
        lengths = values.rle().struct.field("len")
        return [self.slice(end - n, n) for end, n in zip(lengths.cum_sum(), lengths, strict=True)]

    def slices(self, rows: int = SLICE_ROWS) -> Iterator[pl.DataFrame]:
        """At least one."""
        return (self.slice(start, rows).frame() for start in range(0, self.height or 1, rows))

    def settled(self) -> "Table":
        """With the chosen rows copied, so that reading them again is quick."""
        scattered = (n for n, c in self._columns.items() if isinstance(c.rows, pl.Series))
        return self.with_columns(self[name] for name in scattered)

    def _with_rows(self, wanted: _Rows) -> "Table":
        choices = {id(c.rows): c.rows for c in self._columns.values() if c.values is not None}
        chosen = {key: _within(own, wanted) for key, own in choices.items()}
        columns = {
            name: c if c.values is None else _Column(c.values, c.dtype, chosen[id(c.rows)])
            for name, c in self._columns.items()
        }
        return Table(len(wanted), self.folder, columns)

    def _held(self, series: pl.Series) -> _Column:
        if series.null_count() == self.height:
            return _Column(None, series.dtype)
        if self.folder and self.spills and series.dtype != pl.Boolean:
            return _Column(_File(self.folder).append(series), series.dtype)
        return _Column(series.rechunk(), series.dtype)


Rows = pl.DataFrame | Table


class Stack:
    """Builds a table from frames, one below another. A column that a frame lacks is null there."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.height, self.written = folder, 0, 0
        self.waiting: list[pl.DataFrame] = []
        self.types: dict[str, pl.DataType] = {}
        self.files: dict[str, _File] = {}

    @classmethod
    def of(cls, tables: Iterable[Table], folder: Path | None) -> Table:
        stack = cls(folder)
        for frame in (frame for table in tables for frame in table.slices()):
            stack.add(frame)
        return stack.table()

    def add(self, frame: pl.DataFrame) -> None:
        self.waiting.append(frame)
        self.height += frame.height
        if self.folder and self.height - self.written > _most_rows() // (4 if self.written else 1):
            self._write()

    def table(self) -> Table:
        if not self.written:
            return Table.of(pl.concat(self.waiting, how="diagonal"), self.folder)
        if self.waiting:
            self._write()
        columns = {name: _Column(self.files.get(name), kind) for name, kind in self.types.items()}
        return Table(self.height, self.folder, columns)

    def _write(self) -> None:
        rows, self.waiting = pl.concat(self.waiting, how="diagonal"), []
        assert self.folder
        self.types |= rows.schema
        for name, dtype in self.types.items():
            nulls = pl.Series(name, [], dtype)
            if name not in self.files and name in rows and rows[name].count():
                self.files[name] = _File(self.folder).append(nulls.clear(self.written))
            if name in self.files:
                self.files[name].append(rows[name] if name in rows else nulls.clear(rows.height))
        self.written = self.height


def first_equal(tables: Sequence[Table], keys: Sequence[str]) -> pl.Series:
    """For each row of the tables, counted through, the first row that has the same keys."""
    height = sum(table.height for table in tables)
    count = height // (_most_rows() + 1) + 1 if any(t.spills for t in tables) else 1
    # Equal rows have equal hashes, so each share of the hashes can be settled alone.
    share = (pl.struct(keys).hash() % count if count > 1 else pl.lit(0)).cast(pl.UInt32)
    shares = [table.compute(share) for table in tables]
    firsts = np.empty(height, np.uint32)
    for number in range(count):
        inside = [each == number for each in shares]
        rows = pl.concat(t.filter(own).frame(*keys) for t, own in zip(tables, inside, strict=True))
        at = pl.concat(inside).arg_true()
        found = rows.with_columns(_at=at).select(pl.col("_at").first().over(keys))
        firsts[at.to_numpy()] = found.to_series().to_numpy()
    return pl.Series(firsts)


def read_parquet(path: Path, folder: Path) -> Table:
    stored = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    table = Table(stored.select(pl.len()).collect().item(), folder)
    names = stored.collect_schema().names()
    for group in ([name] for name in names) if table.spills else [names]:
        table = table.with_columns(stored.select(group).collect())
    return table


def write_parquet(
    frames: Iterable[pl.DataFrame],
    file: IO[bytes],
    *,
    searched: Sequence[str] = (),
    metadata: Mapping[str, str] | None = None,
) -> None:
    """A row group for each frame, with statistics for the `searched` columns."""
    import pyarrow.parquet as pq

    frames = iter(frames)
    first = next(frames)
    integers = [name for name, dtype in first.schema.items() if dtype.is_integer()]
    with pq.ParquetWriter(
        file,
        first.clear().to_arrow().schema.with_metadata(metadata or {}),
        compression="zstd",
        compression_level=1,
        use_dictionary=False,
        column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        write_statistics=list(searched),
    ) as writer:
        for frame in chain([first], frames):
            writer.write_table(frame.rechunk().to_arrow())
