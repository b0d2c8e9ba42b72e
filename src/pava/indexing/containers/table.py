"""A table's rows as JSON records, whose cells are text or null."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice, starmap
from pathlib import Path

import msgspec

from pava.core.tables import open_table
from pava.core.tables.delimited import row_starts
from pava.core.tables.grid import Grid, Line
from pava.errors import InputError
from pava.indexing import containers
from pava.indexing.containers import Reader, Record, opened
from pava.indexing.layout import PACKED

_UTF8 = ("utf-8", "utf-8-sig")
_UNTIDY = re.compile(rb'"(?: |\\t|\xc2\xa0|(?<= ")|(?<=\\t"|\xc2\xa0"))')
_RUN = 128


class _Cells(Record, gc=False):
    @property
    def former(self) -> bytes | None:
        """Return the row without stray spaces, and with LF for CRLF inside its cells."""
        if not _UNTIDY.search(raw := bytes(self.raw)) and rb"\r\n" not in raw:
            return None
        cells = {
            title: cell and (cell.replace("\r\n", "\n") if "\n" in cell else cell.strip() or None)
            for title, cell in msgspec.json.decode(raw).items()
        }
        return msgspec.json.encode(cells)


def records(reader: Reader) -> Iterator[Record]:
    if not reader.block.file.starts:
        yield from _whole(reader)
        return
    try:
        yield from _block(reader)
    except InputError:
        deque(_whole(reader), 0)  # This names the fault by its line in the file.
        raise


def starts(path: Path, container: str, block_bytes: int) -> tuple[int, ...]:
    large = block_bytes < path.stat().st_size <= containers.MAX_DOCUMENT
    if not large or container == "xlsx" or path.suffix.lower() in PACKED:
        return ()
    data = path.read_bytes()
    return tuple(row_starts(data, block_bytes)) if json.detect_encoding(data) in _UTF8 else ()


def _whole(reader: Reader) -> Iterator[Record]:
    with opened(reader.block.path) as file:
        grid = _open(reader, reader.whole(file))
    return _encoded(grid, grid.rows())


def _block(reader: Reader) -> Iterator[Record]:
    """Read a run of rows under the file's top, which is the first block and has the header."""
    start, end = reader.block.span
    with opened(reader.block.path) as file:
        top = file.read(reader.block.file.starts[0])
        file.seek(start)
        own = file.read(-1 if end is None else end - start)
    if not _open(reader, top).is_regular:
        return iter(()) if start else _whole(reader)
    above = top if start else b""
    grid, skipped = _open(reader, above + own), len(above.splitlines())
    reader.lines = len(own.splitlines())
    rows = ((n - skipped, cells, problem) for n, cells, problem in grid.fitted() if n > skipped)
    return _encoded(grid, rows)


def _open(reader: Reader, data: bytes) -> Grid:
    return open_table(data, reader.name, reader.layout.headers, reader.block.file.container)


def _encoded(grid: Grid, rows: Iterator[Line]) -> Iterator[Record]:
    titles = {f"cell{at}": title for at, title in grid.columns.items()}
    # A struct is built and encoded twice as fast as a dict, but its names cannot need escapes.
    struct = msgspec.defstruct("Row", titles, rename=titles, gc=False) if _plain(titles) else None
    record = struct or (lambda *cells: dict(zip(titles.values(), cells, strict=True)))
    encode, commas = msgspec.json.Encoder().encode_lines, grid.decimal_commas
    while run := list(islice(rows, _RUN)):
        lines, cells, problems = zip(*run, strict=True)
        texts = list(chain.from_iterable(cells))
        is_tidy = list(map(str.strip, texts)) == texts and "\r" not in "".join(texts)
        filled = cells if all(texts) else ([text or None for text in own] for own in cells)
        raws, kind = encode(starmap(record, filled)).splitlines(), Record if is_tidy else _Cells
        for raw, line, problem in zip(raws, lines, problems, strict=True):
            yield kind(raw, line, "", None, None, None, problem, commas)


def _plain(titles: dict[str, str]) -> bool:
    return all(title.isprintable() and not {'"', "\\"} & set(title) for title in titles.values())
