"""The first pass: a worker turns blocks of records into one thin part of the index."""

import gc
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, compress, repeat
from operator import attrgetter, contains
from typing import Any

import polars as pl
from blake3 import blake3
from msgspec import Struct
from xxhash import xxh3_64_intdigest as checksum

from pava.contracts.kinds import TABLES
from pava.core import fields, rawjson, storage
from pava.core.secrets import engine
from pava.core.stamps import Stamp, status
from pava.errors import InputError, RecordError
from pava.indexing import linked
from pava.indexing.containers import LF, Reader, Record
from pava.indexing.layout import COPY_AT, MARKS, Block, Layout, value_in
from pava.indexing.slots import Slots, slot
from pava.indexing.step_columns import StepColumns

MEMBER = "_member"
"""Which of the job's blocks a row came from."""
COMMAS = "\x1fcommas"
"""True for the rows of tables with decimal commas. A part without any lacks it."""
_BATCH_BYTES, _BATCH_ROWS = 20 << 20, 8192
_RUN_BYTES, _RECORD_BYTES = 512 << 10, 1000
"""The second is about what the objects of one record take."""
_RAW = attrgetter("raw")
_OWN: dict[str, type[pl.DataType]] = {
    **dict.fromkeys((MEMBER, fields.ORDINAL, fields.LINE, fields.LENGTH), pl.UInt32),
    **dict.fromkeys((fields.OFFSET, fields.CHECKSUM), pl.UInt64),
    **dict.fromkeys((fields.DIGEST, fields.FORMER_DIGEST), pl.Binary),
    **{fields.POINTER: pl.String, COMMAS: pl.Boolean},
}


def record_digest(raw: bytes) -> bytes:
    return blake3(raw).digest(16)


class ParseTask(Struct, frozen=True):
    blocks: tuple[Block, ...]
    stamps: tuple[Stamp, ...]
    layout: Layout
    whole: frozenset[str]
    """Columns whose values are stored however heavy they are."""
    copy: str | None = None
    """A scratch file to get the records that cannot be read back by seeking, end to end."""
    accept: str | None = None
    """The verifier's rule. It only says which records are worth screening and copying now."""


class Part(Struct, frozen=True):
    frame: bytes
    """Arrow IPC."""
    lines: list[int]
    """How many lines each block had."""
    keys: list[str]
    """The records' top-level keys."""
    heavy: list[str]
    """Columns with a `long` or `nested` value."""


def parse(job: ParseTask) -> Part:
    collecting = gc.isenabled()
    gc.disable()  # Records hold no cycles, and the collector would walk each batch many times.
    try:
        lines: list[int] = []
        keys: set[str] = set()
        frames = []
        with open(job.copy or os.devnull, "wb", buffering=1 << 20) as copy:
            for batch in _batches(job, lines, keys):
                frame = batch.frame()
                # Where the index holds every value, no record is likely to be read again.
                wanted = job.layout.steps is not None or bool(_heavy(job.layout, frame))
                streamed = frame[fields.OFFSET].is_null() & ~batch.rejected & wanted
                if job.copy and wanted:
                    copy.writelines(compress(batch.texts, streamed))
                frames.append(frame.hstack([streamed.alias(COPY_AT)]))
    finally:
        if collecting:
            gc.enable()
    for block, before in zip(job.blocks, job.stamps, strict=True):
        if status(block.path).stamp != before:
            raise InputError(f"{block.file.path} changed while it was read. Run the command again.")
    frame, buffer = pl.concat(frames, how="diagonal", rechunk=True), io.BytesIO()
    copied = pl.when(COPY_AT).then(pl.col(fields.LENGTH).cast(pl.UInt64))
    frame = frame.with_columns((copied.cum_sum() - copied).alias(COPY_AT))
    frame.write_ipc_stream(buffer, compression="lz4")
    names = sorted(key.encode("utf-8", "backslashreplace").decode() for key in keys - {linked.KEY})
    return Part(buffer.getvalue(), lines, names[:10_000], _heavy(job.layout, frame))


def _heavy(layout: Layout, frame: pl.DataFrame) -> list[str]:
    slots = set(frame.columns)
    return [name for name in layout.columns if {slot(name, "long"), slot(name, "nested")} & slots]


def _batches(job: ParseTask, lines: list[int], keys: set[str]) -> Iterator["_Batch"]:
    batch, size = _Batch(job, keys), 0
    for member, block in enumerate(job.blocks):
        reader, ordinal = Reader(block, job.layout), 0
        for run in _runs(iter(reader)):
            size += batch.add(run, member, ordinal)
            ordinal += len(run)
            if size > _BATCH_BYTES or len(batch.texts) >= _BATCH_ROWS:
                yield batch
                batch, size = _Batch(job, keys), 0
        lines.append(reader.lines)
    yield batch


def _runs(records: Iterator[Record]) -> Iterator[list[Record]]:
    """Yield so few records at a time that they stay in the processor's cache."""
    run, size = [], 0
    for record in records:
        run.append(record)
        if (size := size + len(record.raw) + _RECORD_BYTES) > _RUN_BYTES:
            yield run
            run, size = [], 0
    yield run


class _Batch:
    """The columns of some thousand records, gathered a run at a time."""

    def __init__(self, job: ParseTask, keys: set[str]) -> None:
        self.job, self.keys, self.steps = job, keys, StepColumns(job.layout)
        self.texts: list[bytes] = []
        self.problems: list[str | None] = []
        self.rejected: pl.Series
        """A guess, once `frame` has run. Such records are seldom read again."""
        self.own: dict[str, list[Any]] = {name: [] for name in _OWN}
        self.declared = [
            Slots(name, as_json=name in job.layout.as_json, whole=name in job.whole)
            for name in job.layout.columns
        ]

    def add(self, records: list[Record], member: int, ordinal: int) -> int:
        """Take these records of one block, and return how many bytes they have."""
        first, own, layout = len(self.texts), self.own, self.job.layout
        texts = list(map(bytes, map(_RAW, records)))
        self.texts += texts
        self.problems += [record.problem for record in records]
        own[MEMBER] += [member] * len(records)
        own[fields.ORDINAL] += range(ordinal, ordinal + len(records))
        own[fields.LINE] += [record.line for record in records]
        own[fields.POINTER] += _printable([record.pointer for record in records])
        own[fields.OFFSET] += [record.offset for record in records]
        own[fields.LENGTH] += (lengths := list(map(len, texts)))
        own[fields.CHECKSUM] += map(checksum, texts)
        own[COMMAS] += [record.decimal_commas for record in records]
        if set(map(type, records)) == {Record} and not any(map(contains, texts, repeat(LF))):
            own[fields.DIGEST] += map(record_digest, texts)
            own[fields.FORMER_DIGEST] += [None] * len(records)
        else:  # In JSON, no line ending is part of a value.
            names = (storage.with_endings(record.identity, "\n") for record in records)
            own[fields.DIGEST] += map(record_digest, names)
            own[fields.FORMER_DIGEST] += ((f := r.former) and record_digest(f) for r in records)
        tops = self._tops(texts, first)
        self.keys.update(*tops)
        for mark in sorted(self.keys.intersection(layout.marks)):
            self._refuse_marked(mark, tops, first)
        in_table = self.job.blocks[member].file.container in TABLES
        for column, keys in zip(self.declared, layout.columns.values(), strict=True):
            column.add(_raws(keys, records, tops, self.problems[first:]), in_table)
        return sum(lengths)

    def frame(self) -> pl.DataFrame:
        columns = [series for column in self.declared for series in column.series()]
        found = (column.problems for column in self.declared)
        for row, problem in chain(*found, self.steps.problems.items()):
            self._refuse(row, problem)
        if not any(self.own[COMMAS]):
            del self.own[COMMAS]
        self.rejected = self._rejected(columns)
        return pl.DataFrame(
            [
                *(pl.Series(name, values, _OWN[name]) for name, values in self.own.items()),
                pl.Series(fields.INVALID, _printable(self.problems), pl.String),
                self._suspects(),
                *columns,
                *self.steps.series(),
            ]
        )

    def _tops(self, texts: list[bytes], first: int) -> list[dict[str, Any]]:
        """Return each record's members, and size its steps."""
        if self.job.layout.steps is None and (found := _plain_tops(texts)) is not None:
            return found
        tops, problems, guessed = [], self.problems, self.steps.guessed
        for row, text in enumerate(texts, first):
            if problems[row] or (top := guessed(text)) is None:
                if excess := rawjson.excess(text):
                    problems[row], text = problems[row] or excess, b"{}"
                self.steps.read(text, top := self._top(row, text), skip=bool(problems[row]))
            tops.append(top)
        return tops

    def _rejected(self, columns: list[pl.Series]) -> pl.Series:
        named = {own.name.rpartition("\x1f")[0]: own for own in columns if _is_typed(own)}
        if self.job.accept and named:
            with suppress(pl.exceptions.PolarsError):
                verdicts = pl.DataFrame(named).with_columns(_own=pl.sql_expr(self.job.accept))
                if verdicts["_own"].dtype == pl.Boolean:
                    return verdicts["_own"].eq_missing(False)
        return pl.repeat(False, len(self.texts), eager=True)

    def _suspects(self) -> pl.Series:
        """Screen the records that may be released. The others stay suspect, and so are read."""
        screened = ~self.rejected
        held = engine.each_may_hold(list(compress(self.texts, screened.to_list())))
        return self.rejected.clone().scatter(screened.arg_true(), held).alias(fields.SUSPECT)

    def _refuse(self, row: int, problem: str) -> None:
        self.problems[row] = self.problems[row] or problem

    def _refuse_marked(self, mark: str, tops: list[dict[str, Any]], first: int) -> None:
        opener, writer = MARKS[mark]
        problem = (
            f'"{mark}" is set, by which {writer} marks a sample as not to be used. To count such '
            "samples as rejected, read that field in `verifier.errored`"
        )
        for row, top in enumerate(tops, first):
            if rawjson.opener(top.get(mark, b"")) == opener:
                self._refuse(row, problem)

    def _top(self, row: int, raw: bytes) -> dict[str, Any]:
        try:
            if not raw.isascii():
                raw.decode()  # msgspec does not check the parts that it only carries.
            if self.job.layout.steps == () and rawjson.opener(raw) == b"[":
                return {}
            return rawjson.members(raw)
        except UnicodeDecodeError as error:
            self._refuse(row, f"not UTF-8 (byte {error.start + 1})")
        except RecordError as error:
            self._refuse(row, str(error))
        return {}


def _plain_tops(texts: list[bytes]) -> list[dict[str, Any]] | None:
    """Return the members of these records, if all are objects that are too short for a limit."""
    with suppress(RecordError, UnicodeDecodeError):
        if max(map(len, texts), default=0) <= rawjson.MAX_DEPTH:
            b"\n".join(texts).decode()
            return list(map(rawjson.members, texts))
    return None


def _raws(
    keys: tuple[str, ...],
    records: list[Record],
    tops: list[dict[str, Any]],
    problems: list[str | None],
) -> list[rawjson.Json | None]:
    match keys:
        case ():
            pairs = zip(records, problems, strict=True)
            return [None if problem else record.raw for record, problem in pairs]
        case ("$key",):
            return [None if r.key is None else rawjson.dumps(r.key) for r in records]
        case ("$doc", *rest) if rest:
            documents: dict[int, Any] = {id(r.document): r.document for r in records}
            found = {key: value_in(doc or {}, tuple(rest)) for key, doc in documents.items()}
            return [found[id(record.document)] for record in records]
        case (key,):
            return [top.get(key) for top in tops]
    return [value_in(top, keys) for top in tops]


def _is_typed(column: pl.Series) -> bool:
    return column.name.rpartition("\x1f")[2] in ("bool", "int", "float", "str")


def _printable(texts: list[Any]) -> list[str | None]:
    if "".join(filter(None, texts)).isascii():
        return texts
    return [text and text.encode("utf-8", "backslashreplace").decode() for text in texts]
