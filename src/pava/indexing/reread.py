"""The second pass: a worker reads chosen records again, checking that each is unchanged."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import polars as pl
from msgspec import Struct
from xxhash import xxh3_64_intdigest as checksum

from pava import steps
from pava.core import fields, rawjson, storage
from pava.errors import InputError, RecordError
from pava.indexing.containers import Reader, Record
from pava.indexing.layout import STEPS_AT, STEPS_BYTES, Block, Layout, value_in
from pava.lineage import edits
from pava.lineage.inputs import IndexedColumn, InputFile

SPOOL = "_spool"
"""A scratch file that holds a copy of the record at `fields.OFFSET`; null to read the source."""
_PLACE = (fields.FILE, fields.BLOCK, fields.ORDINAL, SPOOL, fields.OFFSET, fields.LENGTH)
_CHANGES = (fields.KEPT, fields.EDITS)
LOCATORS = (*_PLACE, fields.ID, fields.CHECKSUM, *_CHANGES, STEPS_AT, STEPS_BYTES)
_MOST_OPEN = 128
_BUFFER = 16 << 10
_BATCH_BYTES = 4 << 20

R = TypeVar("R")
Derive = Callable[[list["Item"]], list[R]]
"""One result for each item. It is pickled, so it must be a module's function or a partial."""


class Request(Struct, frozen=True):
    """Some items, and all that a worker needs to read them."""

    root: str
    files: dict[int, InputFile]
    layouts: tuple[Layout, ...]
    columns: dict[str, IndexedColumn]
    steps_name: str | None
    rows: bytes
    """Arrow IPC: the `LOCATORS`, and the index's columns that were asked for."""

    def frame(self) -> pl.DataFrame:
        return pl.read_ipc_stream(io.BytesIO(self.rows))


class Item:
    """An item as the filters so far have left it."""

    def __init__(self, request: Request, place: "_Row", record: bytes, values: dict[str, Any]):
        self.id = place.id
        self.record = record
        """The raw record."""
        self.values = values
        """The index's columns that were asked for."""
        self.kept = place.kept
        """The raw steps that remain; None if all do."""
        self.edits = edits.decode(place.edits)
        self.layout = request.layouts[request.files[place.file].number]
        self.request = request
        self._place = place

    @cached_property
    def _top(self) -> dict[str, Any]:
        return rawjson.members(self.record) if rawjson.opener(self.record) == b"{" else {}

    def cell(self, name: str) -> rawjson.Json | None:
        """A column's value, or the steps, as JSON. None where the record lacks it."""
        if name == self.request.steps_name:
            whole, dialect = self.all_steps(), self.layout.dialect
            return whole if self.kept is None else steps.cut(whole, self.kept, dialect)
        column = self.request.columns.get(name)
        raw: rawjson.Json | None
        if column and column.carried:
            if (keys := self.layout.columns.get(name)) is None:
                return None
            raw = value_in(self._top, keys) if keys else self.record
        elif (value := self.values[name]) is None:
            return None
        else:
            raw = value.encode() if column and column.type == "json" else rawjson.dumps(value)
        return raw if raw is None else edits.apply(raw, name, self.edits)

    def all_steps(self) -> rawjson.Json:
        """The list of steps before any cut."""
        at, size = self._place.steps_at, self._place.steps_bytes or 0
        raw = (
            self.layout.steps_in(self._top, self.record)
            if at is None
            else self.record[at : at + size]
        )
        return edits.apply(raw, str(self.request.steps_name), self.edits)

    def trajectory(self, *, cut: bool = True) -> steps.Trajectory:
        whole = steps.read(self.all_steps(), self.layout.dialect)
        if self.kept is None or not cut:
            return whole
        kept = tuple(whole.steps[index] for index in self.kept)
        return steps.Trajectory(whole.dialect, whole.opening, kept)

    def mapping(self, names: Iterable[str]) -> dict[str, Any]:
        """These cells as Python values, for a user's function."""
        cells = {name: self.cell(name) for name in names}
        return {name: None if raw is None else rawjson.loads(raw) for name, raw in cells.items()}


class _Row(NamedTuple):
    id: str
    file: int
    kept: list[int] | None
    edits: str | None
    steps_at: int | None
    steps_bytes: int | None


def items(
    request: Request, frame: pl.DataFrame | None = None, read: Iterable[bytes] | None = None
) -> Iterator[Item]:
    """The items in the order of their rows. `read` is their `records`, if the caller has them."""
    frame = request.frame() if frame is None else frame
    own = frame.select(fields.ID, fields.FILE, *_CHANGES, STEPS_AT, STEPS_BYTES).iter_rows()
    asked = frame.drop(LOCATORS)
    values = asked.iter_rows(named=True) if asked.width else ({} for _ in range(frame.height))
    read = records(request, frame) if read is None else read
    for row, record, named in zip(own, read, values, strict=True):
        yield Item(request, _Row._make(row), record, named)


def untouched_steps(frame: pl.DataFrame, read: Iterable[bytes]) -> list[rawjson.Json | None] | None:
    """The steps of all these records, where that needs no `Item`: none was cut or edited."""
    if frame[STEPS_AT].has_nulls() or any(frame[name].count() for name in _CHANGES):
        return None
    spans = zip(read, frame[STEPS_AT].to_list(), frame[STEPS_BYTES].to_list(), strict=True)
    return [record[at : at + size] for record, at, size in spans]


def records(request: Request, frame: pl.DataFrame) -> Iterator[bytes]:
    """The raw records in the order of their rows. Those without an offset must be in file order."""
    columns = (frame[name].to_list() for name in (*_PLACE, fields.CHECKSUM))
    # A buffer pays only where most records closely follow the one before.
    follows = frame[fields.OFFSET].cast(pl.Int64).diff().is_between(0, _BUFFER // 4)
    with _Files(request, _BUFFER if follows.sum() > 0.75 * frame.height else 0) as files:
        for row, place in enumerate(zip(*columns, strict=True)):
            number, block, ordinal, spool, offset, length, expected = place
            try:
                if offset is None:
                    record = files.stream(number, block, ordinal)
                else:
                    file = files.opened.get(spool or number) or files.open(spool, number)
                    file.seek(offset)
                    record = file.read(length)
            except OSError as error:
                path = request.files[number].path
                raise InputError(f"{path}: {error.strerror or error}") from None
            if checksum(record) != expected:
                raise InputError(
                    f"{request.files[number].path} changed after it was indexed: item "
                    f'"{frame[fields.ID][row]}" no longer has the bytes that were judged. Run the '
                    "command again."
                )
            yield record


def _batches(read: Iterator[Item]) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in read:
        batch.append(item)
        if (size := size + len(item.record)) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def derived(derive: Derive[R], wanted: Request) -> list[R]:
    try:
        return [result for batch in _batches(items(wanted)) for result in derive(batch)]
    except (RecordError, RecursionError) as error:
        paths = ", ".join(file.path for file in list(wanted.files.values())[:3])
        raise InputError(f"an item in {paths} cannot be read again: {error}") from None


def spool(task: tuple[Request, str]) -> None:
    with open(task[1], "wb") as file:
        file.writelines(records(task[0], task[0].frame()))


def value_digests(names: tuple[str, ...], batch: list[Item]) -> list[str]:
    """Equal for items whose cells have equal values, however they are spelled."""

    def digest(item: Item) -> str:
        cells = (item.cell(name) for name in names)
        return storage.digest(b"\0".join(rawjson.canonical(c) if c else b"" for c in cells))[:32]

    return [digest(item) for item in batch]


class _Files(ExitStack):
    def __init__(self, request: Request, buffer: int) -> None:
        super().__init__()
        self.request, self.buffer = request, buffer
        self.opened: dict[int | str, IO[bytes]] = {}
        self.block: tuple[int, int] | None = None
        self.reader: Iterator[tuple[int, Record]] = iter(())

    def open(self, spool: str | None, number: int) -> IO[bytes]:
        if len(self.opened) >= _MOST_OPEN:
            self.close()
            self.opened.clear()
        path = Path(self.request.root, spool or self.request.files[number].path)
        self.opened[spool or number] = self.enter_context(path.open("rb", self.buffer))
        return self.opened[spool or number]

    def stream(self, number: int, block: int, ordinal: int) -> bytes:
        if self.block != (number, block):
            self.block, file = (number, block), self.request.files[number]
            layout = self.request.layouts[file.number]
            self.reader = enumerate(Reader(Block(self.request.root, file, block), layout))
        return next((bytes(record.raw) for n, record in self.reader if n == ordinal), b"")
