"""Copies the survivors to data files: a folder for each pool, and files for each batch."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import polars as pl
from msgspec import Struct, structs

from pava.contracts.project import Project
from pava.core import fields, workers
from pava.core.spill import Table
from pava.indexing import reread, scan
from pava.indexing.index import Index
from pava.indexing.layout import COPY_AT
from pava.lineage.inputs import ColumnType
from pava.publishing import columns, partition, reuse, writing
from pava.publishing.partition import File
from pava.publishing.shard import Shard
from pava.steps import chat

_OF_ITEM = (fields.ID, fields.DIGEST, fields.CHECKSUM, fields.KEPT, fields.EDITS)
"""With the index's values and its source's layout, these settle every cell of an item."""


class DataFile(Struct, frozen=True):
    path: str
    pool: str
    rows: int
    digest: str
    """BLAKE3 of the file's bytes."""
    split: str
    columns: dict[str, ColumnType]
    """In the file's order, from `id` and `pool` on."""
    content: str
    """See `digests.Digests`."""
    cells: bytes
    """See `digests.Digests`."""
    sha256: str
    size: int
    beyond_json: int = 0
    """The lines of a JSONL file that hold NaN or Infinity."""

    @classmethod
    def of(cls, file: File, kinds: dict[str, ColumnType], written: writing.Written) -> "DataFile":
        own = structs.asdict(written)
        return cls(file.path, file.pool, file.height, split=file.split, columns=kinds, **own)


def write(
    project: Project, index: Index, items: Table, folder: Path, scratch: Path
) -> list[DataFile]:
    columns.check(project)
    release, planned = project.contract.release, columns.of(project.contract)
    kinds: dict[str, ColumnType] = {"id": "str", "pool": "str"}
    for column in planned:
        indexed = None if column.conversion else index.columns.get(column.name)
        kinds[column.name] = indexed.type if indexed else "json"
    read = (fields.POOL, *(source for column in planned for source in column.sources))
    wanted = {*reread.LOCATORS, COPY_AT, fields.DIGEST, *read}
    kept = items.select(name for name in items.columns if name in wanted)
    rows, files = partition.divide(project, index, items, kept, release.format)
    style = chat.Style(release.reasoning, release.arguments)

    def write_files(rows: Table, files: list[File]) -> Iterable[writing.Written]:
        reads = any(name not in rows for name in read)
        rows = scan.spooled(project, index, rows, scratch) if reads else rows
        runs = list(partition.runs(rows, files))
        spans = [run[0]._replace(height=sum(file.height for file in run)) for run in runs]
        requests = (scan.request(project, index, span.of(rows), read) for span in spans)
        paths = ({str(folder / file.path): file.height for file in run} for run in runs)
        shards = (
            Shard(request, planned, kinds, style, own, reads)
            for request, own in zip(requests, paths, strict=True)
        )
        sizes = partition.weights(rows, spans)
        threads = 0 if index.plan.runs_user_code else workers.current().width
        done = workers.run(writing.write, shards, sizes, "Writing", threads=threads)
        return chain.from_iterable(done)

    keys = []
    if not index.plan.runs_user_code:
        held = {name: index.columns[name] for name in read if name in index.columns}
        recipe = (release.format, planned, list(kinds.items()), style, held)
        keys = reuse.keys(project, recipe, _facts(index, rows, read), files)
    done = reuse.or_write(project, folder, rows, files, keys, write_files)
    return [DataFile.of(file, kinds, written) for file, written in zip(files, done, strict=True)]


def _facts(index: Index, rows: Table, read: tuple[str, ...]) -> Table:
    """Return all that settles these rows' cells, and nothing of where their records lie."""
    layouts = [index.plan.digest_of("source", n)[:32] for n in range(len(index.plan.sources))]
    sources = [layouts[file.number] if file.role == "source" else None for file in index.files]
    layout = pl.Series("_layout", sources, pl.String)[rows[fields.FILE]]
    rows = rows.with_nulls(dict.fromkeys((fields.KEPT, fields.EDITS), pl.String))
    return rows.select(name for name in (*_OF_ITEM, *read) if name in rows).with_columns(layout)
