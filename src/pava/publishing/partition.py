"""Divides a release's rows among data files, so that a change to some rows changes few files.

The division depends on today's rows alone, and never on an earlier release.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from pava.audit import population, store
from pava.audit.model import BATCH as DRAWN_BATCH
from pava.audit.model import RELEASED, ROUND
from pava.contracts.project import Project
from pava.core import fields, storage
from pava.core.spill import Table
from pava.curate import batches
from pava.indexing.index import Index
from pava.publishing import shard, splits

JSON_TEXT = "json_text"
"""The config that gives every pool, with its JSON columns as text."""

_FILE_BYTES = 64 << 20
_MANY_BATCHES, _SHARED_BYTES = 2000, 2 << 20
"""With more batches than this over all pools and splits, small ones share files of this size."""
_SPLIT, _BATCH, _SIZE, _ROW = "_split", "_batch", "_size", "_row"
_SHELF = (fields.POOL, _SPLIT)
# The names of the configs with every pool, and those that Windows keeps for devices.
_RESERVED = re.compile(rf"default|{JSON_TEXT}|(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


class File(NamedTuple):
    path: str
    pool: str
    split: str
    start: int
    height: int

    def of(self, rows: Table) -> Table:
        """Return this file's share of the rows that were divided."""
        return rows.slice(self.start, self.height)


def slugs(pools: Sequence[str], blank: str = "pool") -> dict[str, str]:
    """Name each pool's folder and config, distinctly also where a file system ignores case."""
    names = {pool: _slug(pool) for pool in pools}
    users = Counter(names.values())
    return {
        pool: name
        if name and (name == pool or users[name] == 1) and not _RESERVED.fullmatch(name)
        else f"{name.replace('.', '-') or blank}--{storage.digest(pool.encode())[:12]}"
        for pool, name in names.items()
    }


def _slug(pool: str) -> str:
    # Loaders skip a folder whose name starts with a dot or two underscores.
    bare = "".join(c for c in unicodedata.normalize("NFKD", pool) if not unicodedata.combining(c))
    words = re.findall(r"[a-z0-9]+(?:[._][a-z0-9]+)*", bare.lower())
    return "-".join(words)[:60].rstrip("-._")


def divide(
    project: Project, index: Index, items: Table, rows: Table, form: str
) -> tuple[Table, list[File]]:
    """Return the rows in the order of their files, and those files. Each row has its item.

    A pipeline's rows keep their order within a pool and split, so their files bear only numbers.
    """
    own_order = project.contract.corpus is not None
    frame = pl.DataFrame(
        [
            items[fields.POOL],
            splits.assign(project, index, items).alias(_SPLIT),
            _batches(project, items).alias(_BATCH),
            shard.sizes(rows).alias(_SIZE),
        ]
    )
    groups = _grouped(_as_runs(frame) if own_order else frame)
    del frame  # Its columns of text would set the peak of memory below.
    rows = rows.take(groups[_ROW].explode())
    rows = rows.settled() if rows.spills else rows  # A pool's rows may lie all over the file.
    sizes, keys = shard.sizes(rows).to_numpy(), fields.DIGEST if own_order else fields.ID
    folders = slugs(groups[fields.POOL].unique().to_list())
    named = slugs([] if own_order else groups[_BATCH].unique().to_list(), "batch")
    files, numbers, start = [], Counter[str](), 0
    for pool, split, batch, height in groups.with_columns(pl.col(_ROW).list.len()).rows():
        stem = f"data/{folders[pool]}/{split if project.contract.release.splits else 'part'}"
        stem += f"-{named[batch]}" if batch and not own_order else ""
        own, cuts = sizes[start : start + height], [0]
        if own.sum() > _FILE_BYTES:
            cuts = sorted(_cuts(own, rows.slice(start, height)[keys], _FILE_BYTES))
        for first, end in pairwise([*cuts, height]):
            path = f"{stem}-{numbers[stem]:05d}.{form}"
            files.append(File(path, pool, split, start + first, end - first))
            numbers[stem] += 1
        start += height
    return rows, files


def runs(rows: Table, files: Sequence[File]) -> Iterator[list[File]]:
    """Yield the files in runs that one task writes: one file, or as many as fill a row group."""
    sizes = np.add.reduceat(shard.sizes(rows).to_numpy(), [file.start for file in files])
    run, filled = list[File](), 0
    for file, size in zip(files, sizes.tolist(), strict=True):
        if run and filled + size > shard.GROUP_BYTES:
            yield run
            run, filled = [], 0
        run.append(file)
        filled += size
    yield run


def weights(rows: Table, files: Sequence[File]) -> list[int]:
    """Return how many bytes each file's records have. The files must cover the rows."""
    lengths = rows[fields.LENGTH].cast(pl.Int64).to_numpy()
    return list(map(int, np.add.reduceat(lengths, [file.start for file in files])))


def _batches(project: Project, items: Table) -> pl.Series:
    """Return each item's batch: by the contract's column, or else by when the audit took it in."""
    if project.contract.batch:
        return population.batch_values(items, project.contract.batch)
    first = population.arrivals(0)
    drawn = store.load(project).population if project.contract.is_sampled else None
    if drawn is None or (drawn[DRAWN_BATCH] == first).all():
        return pl.repeat("", items.height, eager=True)
    entries = drawn.filter(drawn[RELEASED]).frame(fields.ID, ROUND, DRAWN_BATCH)
    earliest = entries.sort(ROUND, *batches.in_order(DRAWN_BATCH)).unique(fields.ID, keep="first")
    found = items.frame(fields.ID).join(earliest, on=fields.ID, how="left", maintain_order="left")
    return found[DRAWN_BATCH].replace(first, "").fill_null("")


def _as_runs(frame: pl.DataFrame) -> pl.DataFrame:
    """Number the batches as they follow one another. Those that are mixed become one."""
    run = pl.col(_BATCH).rle_id()
    apart = run.max() + 1 == pl.col(_BATCH).n_unique()
    return frame.with_columns((run * apart).over(_SHELF).cast(pl.String))


def _grouped(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of each pool, split and batch. Batches that share take the first's name."""
    keys, order = (*_SHELF, _BATCH), (*_SHELF, *batches.in_order(_BATCH))
    rows = frame.with_row_index(_ROW)
    groups = rows.group_by(keys).agg(_ROW, pl.col(_SIZE).sum()).sort(order)
    if groups.height > _MANY_BATCHES:
        sizes, names = groups[_SIZE].to_numpy(), groups[_BATCH]
        opens, start = np.zeros(groups.height, np.bool_), 0
        for height in groups.select(pl.struct(_SHELF).rle().struct.field("len")).to_series():
            own = slice(start, start := start + height)
            opens[own][list(_cuts(sizes[own], names[own], _SHARED_BYTES))] = True
        shared = groups.with_columns(pl.when(pl.Series(opens)).then(_BATCH).forward_fill())
        groups = shared.explode(_ROW).group_by(keys).agg(pl.col(_ROW).sort()).sort(order)
    return groups.drop(_SIZE, strict=False)


def _cuts(sizes: np.ndarray, keys: pl.Series, limit: int) -> Iterator[int]:
    """Yield where the runs start that each stay within the limit, or have a single member.

    A run that is too large is cut at the key with the least hash. So, unlike cuts after so many
    bytes, these stay where they are when a member comes or goes elsewhere.
    """
    before = np.concatenate([[0], sizes.cumsum()])
    lots = np.fromiter(map(xxh3_64_intdigest, keys.cast(pl.Binary)), np.uint64, len(keys))
    runs = [(0, len(keys))]
    while runs:
        start, end = runs.pop()
        if end - start == 1 or before[end] - before[start] <= limit:
            yield start
            continue
        inner = lots[start + 1 : end]
        least = np.flatnonzero(inner == inner.min())
        cut = start + 1 + int(least[len(least) // 2])
        runs += [(start, cut), (cut, end)]
