"""The items of one data file, or of several small ones, and their cells as a worker reads them."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Literal

import polars as pl
from msgspec import Struct

from pava.core import fields, rawjson
from pava.core.spill import Table
from pava.indexing import reread
from pava.indexing.reread import Item, Request
from pava.lineage.inputs import ColumnType
from pava.steps import chat

Cells = pl.Series | list[rawjson.Json | None]
"""Part of a column: scalars straight from the index, or each cell as JSON text."""

GROUP_BYTES = 8 << 20
_LEAST_BYTES = 512


class ReleasedColumn(Struct, frozen=True):
    name: str
    sources: tuple[str, ...]
    """Declared columns, or the steps' name. For `messages`: the steps, then any system prompt."""
    conversion: Literal["messages", "tools"] | None = None
    """The function of `pava.steps.chat` that makes the cell; None for a copy."""


class Shard(Struct, frozen=True):
    request: Request
    columns: tuple[ReleasedColumn, ...]
    kinds: dict[str, ColumnType]
    """Of every column, `id` and `pool` included."""
    style: chat.Style
    files: dict[str, int]
    """Each file's path, and how many of the rows are its own."""
    reads: bool
    """Some column is too heavy for the index, so the raw records are needed."""


def sizes(rows: Table) -> pl.Series:
    """Return what each row counts towards the size of a file or a row group."""
    # A short record may still bring long cells from a join or from its document.
    return rows[fields.LENGTH].cast(pl.Int64).clip(_LEAST_BYTES)


def by_file(shard: Shard) -> Iterator[Iterable[list[Cells]]]:
    """Yield each file's row groups. Files that share a shard make a single group together."""
    if len(shard.files) == 1:
        yield _groups(shard)
        return
    (group,) = _groups(shard)
    for start, end in pairwise(accumulate(shard.files.values(), initial=0)):
        yield [[cells[start:end] for cells in group]]


def _groups(shard: Shard) -> Iterator[list[Cells]]:
    """Yield the columns, some megabytes of rows at a time."""
    request, frame = shard.request, shard.request.frame()
    light = [c.name for c in shard.columns if c.name in frame and shard.kinds[c.name] != "json"]
    plain = ReleasedColumn(str(request.steps_name), (str(request.steps_name),))
    own = sizes(table := Table.of(frame))
    for rows in map(Table.frame, table.runs((own.cum_sum() - own) // GROUP_BYTES)):
        edited = rows[fields.EDITS].is_not_null().any()
        direct = [name for name in light if not edited or shard.kinds[name] != "str"]
        read: Iterable[bytes] = reread.records(request, rows) if shard.reads else [b""] * len(rows)
        if any(column.name not in direct and column != plain for column in shard.columns):
            read = list(read)  # Otherwise each record can go as soon as its steps are taken.
        steps = reread.untouched_steps(rows, read) if plain in shard.columns else None
        items: list[Item] = []
        cells: list[Cells] = [rows[fields.ID], rows[fields.POOL]]
        for column in shard.columns:
            if column.name in direct:
                cells.append(rows[column.name])
            elif steps and column == plain:
                cells.append(steps)
            else:
                items = items or list(reread.items(request, rows.drop(fields.POOL, *direct), read))
                cells.append(_cells(items, column, shard.style))
        yield cells


def _cells(
    items: list[Item], column: ReleasedColumn, style: chat.Style
) -> list[rawjson.Json | None]:
    if column.conversion is None:
        return [item.cell(column.name) for item in items]
    return [_converted(item, column, style) for item in items]


def _converted(item: Item, column: ReleasedColumn, style: chat.Style) -> bytes | None:
    if column.conversion == "tools":
        return chat.tools(item.cell(column.sources[0]))
    system = item.cell(column.sources[1]) if column.sources[1:] else None
    return chat.messages(item.all_steps(), item.layout.dialect, item.kept, system, style)
