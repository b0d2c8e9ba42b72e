"""Derived values: whatever needs an item's text is computed in workers, a block at a time."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pava.contracts.project import Project
from pava.core import fields, storage, workers
from pava.core.spill import Rows, Table
from pava.indexing import reread
from pava.indexing.index import Index
from pava.indexing.layout import COPY_AT, STEPS_AT, STEPS_BYTES
from pava.indexing.parse import record_digest
from pava.indexing.reread import LOCATORS, SPOOL, Derive, R, Request

_ROW, _KEY, _VALUE = "_row", "_key", "_value"
_OPTIONAL: dict[str, Any] = {
    SPOOL: pl.String,
    fields.KEPT: pl.List(pl.UInt32),
    fields.EDITS: pl.String,
    STEPS_AT: pl.UInt32,
    STEPS_BYTES: pl.UInt32,
}


def request(project: Project, index: Index, rows: Rows, columns: Sequence[str]) -> Request:
    """Packs rows for a worker. Of `columns`, those that are not in the index are read there."""
    held = [name for name in dict.fromkeys(columns) if name in rows and name not in LOCATORS]
    buffer = io.BytesIO()
    Table.of(rows).with_nulls(_OPTIONAL).frame(*LOCATORS, *held).write_ipc_stream(buffer)
    files = {number: index.files[number] for number in rows[fields.FILE].unique()}
    steps_name = project.contract.steps_name
    root = str(index.root)
    return Request(root, files, index.plan.sources, index.columns, steps_name, buffer.getvalue())


def scan(
    project: Project,
    index: Index,
    rows: Rows,
    derive: Derive[R],
    *,
    label: str,
    columns: Sequence[str] = (),
) -> list[R]:
    """The function's result for each of these rows of the index, in their order."""
    results: list[Any] = [None] * rows.height
    chunks = _chunks(project, _with_copies(index, Table.of(rows)), columns)
    requests = (request(project, index, chunk, columns) for chunk in chunks)
    sizes = [bytes_in(chunk) for chunk in chunks]
    done = workers.run(partial(reread.derived, derive), requests, sizes, label)
    for chunk, values in zip(chunks, done, strict=True):
        for row, value in zip(chunk[_ROW], values, strict=True):
            results[row] = value
    return results


def cached(
    project: Project,
    index: Index,
    rows: Rows,
    derive: Derive[str],
    *,
    rule: object,
    label: str,
    columns: Sequence[str] = (),
) -> pl.Series:
    """Like `scan`, for text results, but an item whose content is unchanged is not read again.

    `rule` must cover everything but the item that the results depend on.
    """
    if not rows.height:
        return pl.Series([], dtype=pl.String)
    layouts = [index.plan.digest_of("source", n) for n in range(len(index.plan.sources))]
    name = storage.digest_of(index.header.reader, layouts, rule, list(columns))[:40]
    keys = _keys(index, rows, columns)
    known = index.scans.read(name)
    values = keys.to_frame().join(known, on=_KEY, how="left", maintain_order="left")[_VALUE]
    if (missing := values.is_null()).any():
        fresh = scan(project, index, rows.filter(missing), derive, label=label, columns=columns)
        values = values.scatter(missing.arg_true(), pl.Series(fresh, dtype=pl.String))
    index.scans.keep(name, pl.DataFrame([keys, values]), changed=missing.any())
    return values


def spooled(project: Project, index: Index, rows: Table, folder: Path) -> Table:
    """The rows, readable in any order: records that cannot be sought are copied into `folder`."""
    rows = _with_copies(index, rows)
    if not (streamed := rows[fields.OFFSET].is_null()).any():
        return rows
    chunks = _chunks(project, rows.filter(streamed), ())
    paths = [str(folder / str(number)) for number in range(len(chunks))]
    tasks = ((request(project, index, s, ()), p) for s, p in zip(chunks, paths, strict=True))
    lengths = [chunk[fields.LENGTH].cast(pl.UInt64) for chunk in chunks]
    folder.mkdir(parents=True, exist_ok=True)
    list(workers.run(reread.spool, tasks, [int(each.sum()) for each in lengths], "Gathering"))
    at = streamed.arg_true().gather(pl.concat([chunk[_ROW] for chunk in chunks]))
    starts = pl.concat([each.cum_sum() - each for each in lengths])
    names = pl.Series(paths)[np.repeat(np.arange(len(paths)), list(map(len, lengths)))]
    return rows.with_columns(
        rows[fields.OFFSET].scatter(at, starts), rows[SPOOL].scatter(at, names)
    )


def bytes_in(rows: Rows) -> int:
    return int(rows[fields.LENGTH].cast(pl.Int64).sum())


def _with_copies(index: Index, rows: Table) -> Table:
    """Points rows at the copies that this run's first pass made, while those last."""
    rows = rows.drop(SPOOL).with_nulls({SPOOL: pl.String})
    if not index.copies or COPY_AT not in rows or not Path(min(index.copies.values())).exists():
        return rows
    paths = {file << 32 | block: path for (file, block), path in index.copies.items()}
    block = pl.col(fields.FILE).cast(pl.Int64) * (1 << 32) + pl.col(fields.BLOCK)
    copy = pl.when(pl.col(COPY_AT).is_not_null()).then(block.replace_strict(paths, default=None))
    rows = rows.with_columns(rows.compute(copy).alias(SPOOL))
    offset = pl.when(pl.col(SPOOL).is_null()).then(fields.OFFSET).otherwise(COPY_AT)
    return rows.with_columns(rows.compute(offset).alias(fields.OFFSET))


def _chunks(project: Project, rows: Table, columns: Sequence[str]) -> list[Table]:
    """The rows in file order, split between workers so that no block is read twice."""
    block = (fields.FILE, fields.BLOCK)
    needed = rows.select(name for name in (*LOCATORS, *columns) if name in rows)
    needed = replace(needed, folder=project.cache_dir)
    numbers = pl.int_range(rows.height, dtype=pl.UInt32, eager=True).alias(_ROW)
    ordered = needed.with_columns(numbers).sort(*block, fields.ORDINAL).settled()
    size = pl.col(fields.LENGTH).cast(pl.Int64)
    before = ordered.frame(*block, fields.LENGTH).select(*block, before=size.cum_sum() - size)
    chunk = before.select(pl.col("before").min().over(block) // workers.current().block_bytes)
    return ordered.runs(chunk.to_series())


def _keys(index: Index, rows: Rows, columns: Sequence[str]) -> pl.Series:
    source = pl.Series([file.number for file in index.files]).gather(rows[fields.FILE])
    varying = [n for n in dict.fromkeys((fields.KEPT, fields.EDITS, *columns)) if n in rows]
    spelled = (
        pl.col(n).cast(pl.String) if rows[n].dtype.is_float() else pl.col(n) for n in varying
    )
    state = pl.struct("_source", *spelled).struct.json_encode()
    values = pl.DataFrame([source.alias("_source"), *(rows[n] for n in varying)])
    states = values.select(state).to_series()
    # The keys are stored, and a column's value may be a hidden answer.
    distinct = states.unique()
    digests = pl.Series([record_digest(text.encode()) for text in distinct], dtype=pl.Binary)
    return (rows[fields.DIGEST] + states.replace_strict(distinct, digests)).alias(_KEY)
