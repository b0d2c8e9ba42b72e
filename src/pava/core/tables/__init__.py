"""Labels, side tables and sources, as people save them from a spreadsheet."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, islice
from pathlib import PurePath

from pava.core.storage import decode
from pava.core.tables.delimited import open_delimited, unguarded, write_csv
from pava.core.tables.grid import Grid, Row, Table
from pava.core.tables.jsonl import read_jsonl
from pava.core.tables.workbook import open_workbook
from pava.errors import InputError

__all__ = [
    "Grid",
    "Row",
    "Table",
    "open_table",
    "read_table",
    "rewritten",
    "unguarded",
    "write_csv",
]


def read_table(
    data: bytes, name: str, expect: Collection[str] = (), container: str | None = None
) -> Table:
    """Read csv, tsv, xlsx or jsonl, as `container` or else the extension of `name` says.

    The names in `expect` locate the header, ignoring case and stray spaces, and the table then
    spells them as given. One of them must be there: the caller checks for those it cannot lack.
    Cells lose the spaces around them, unless they are quoted or have several lines.
    """
    container = container or PurePath(name).suffix.lower().removeprefix(".")
    if container in ("jsonl", "ndjson"):
        return read_jsonl(decode(data, name), name, expect)
    grid = open_table(data, name, expect, container, trim=True)
    header = tuple(grid.columns.values())
    rows = [
        Row(number, dict(zip(header, cells, strict=True)), problem)
        for number, cells, problem in grid.rows()
    ]
    return Table(header, rows, tuple(line[1] for line in islice(grid.lines(), grid.position)))


def rewritten(
    table: Table, rows: Iterable[Mapping[str, object]], more: Iterable[str] = ()
) -> bytes:
    """Return CSV with the table's title and columns, then any `more`, and these rows."""
    header = list(dict.fromkeys((*table.header, *more)))
    first, *top = (*table.above, header)
    return write_csv(first, chain(top, ([row.get(title, "") for title in header] for row in rows)))


def open_table(
    data: bytes, name: str, expect: Collection[str], container: str, *, trim: bool = False
) -> Grid:
    """Find the table in a file, to read it a row at a time with every character of its cells."""
    match container:
        case "csv":
            return open_delimited(data, name, expect, ",;\t", trim=trim)
        case "tsv" | "tab" | "txt":
            return open_delimited(data, name, expect, "\t,;", trim=trim)
        case "xlsx" | "xlsm":
            return open_workbook(data, name, expect, trim=trim)
    raise InputError(f"{name}: this is no table. Save it as .csv, .tsv, .xlsx or .jsonl.")
