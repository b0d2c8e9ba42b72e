"""From lines of cells to a table: which line is the header, and which rows fit it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from math import isclose
from typing import NamedTuple

from pava.errors import InputError, count, some

TOP = 50
"""The header is among this many lines that are not empty."""
_TOTALS = {"total", "totals", "grand total", "sum"}
_MARKER = re.compile(r"([<>|])\1{6}(?: |\s*\Z)|={7}\s*\Z")


@dataclass(frozen=True, slots=True)
class Row:
    """A row with a `problem` could not be read with certainty: do not use its cells."""

    line: int
    cells: dict[str, str]
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Table:
    header: tuple[str, ...]
    rows: list[Row]
    above: tuple[list[str], ...] = ()
    """The lines of a title."""


Line = tuple[int, list[str], str | None]
"""A line that is not empty: its number, its cells, and any reason to doubt them."""


class Dialect(NamedTuple):
    """How a text file sets its cells apart."""

    separator: str
    quoting: bool = True
    """Otherwise a quote is a character like any other."""
    spaced: bool = False
    """One space after a separator belongs to the separator."""


class Header(NamedTuple):
    """The line at `position` is the header, and has `found` of the expected names."""

    position: int
    found: int


def _fold(name: str) -> str:
    return " ".join(name.lstrip("\ufeff").split()).casefold()


def match_names(names: Sequence[str], expect: Collection[str]) -> list[str]:
    """Return each name as the caller spells it. An exact match stands."""
    spelling = {_fold(name): name for name in expect}
    return [name if name in expect else spelling.get(_fold(name), name.strip()) for name in names]


def _found(line: Line, expect: Collection[str]) -> int:
    return len(set(match_names(line[1], expect)).intersection(expect))


def _filled(line: Line) -> dict[int, str]:
    return {place: text for place, cell in enumerate(line[1]) if (text := cell.strip())}


def resembles(line: Line, head: Line, body: Iterable[Line]) -> bool:
    """Say whether a line fills the table's columns, and shares a value with one of its rows."""
    cells, titles = _filled(line), _filled(head)
    if len(cells) < 2 or 2 * len(cells.keys() & titles.keys()) <= max(len(cells), len(titles)):
        return False
    return any(not cells.items().isdisjoint(_filled(row).items()) for row in body)


def names_a_total(cells: Iterable[str]) -> bool:
    return not _TOTALS.isdisjoint(map(_fold, cells))


def refuse_conflict(text: str, name: str, number: int) -> None:
    """Raise an error if this line is a marker that git leaves after a failed merge."""
    if marker := _MARKER.match(text):
        raise InputError(
            f"{name}:{number}: this is a merge conflict marker ({marker[0].strip()}). Keep the "
            "rows that you want from each side, and delete the marker lines."
        )


def find_header(top: Sequence[Line], expect: Collection[str]) -> Header:
    """Return the line with most of the expected names, or else the first that is not a title."""
    if not top:
        return Header(0, 0)
    filled = [list(_filled(line)) or [0] for line in top]
    if expect:
        found = [_found(line, expect) for line in top]
        # A title may be the very name of a column, but it stands alone on its line.
        best = max(range(len(top)), key=lambda at: (found[at], len(filled[at]) > 1))
        return Header(best, found[best])
    margin = min(places[0] for places in filled)
    # The first column counts as named, since pandas leaves that of its index blank.
    named = [len({margin, *places}) for places in filled]
    # One ragged row must not make the real header look like a title.
    width = sorted(named)[-2:][0]
    return Header(next(at for at, cells in enumerate(named) if cells * 2 > width), 0)


def no_header(name: str, expect: Collection[str], seen: Iterable[str]) -> InputError:
    """Return the error for a file that is empty, or has none of the expected columns."""
    cells = {_fold(cell): cell for cell in map(str.strip, seen) if 0 < len(cell) <= 80}
    if not expect:
        return InputError(f"{name}: the file is empty. It needs a header that names its columns.")
    wanted = sorted(expect)
    near = {match: None for want in wanted for match in get_close_matches(_fold(want), cells, 1)}
    hint = "The file is empty."
    if cells:
        lead = "Nearest" if near else "It starts with"
        hint = f"{lead}: {some((f'{cells[key]!r}' for key in near or cells), 6)}."
    names = some(map(repr, wanted), 6)
    return InputError(f"{name}: no header has any of the columns {names}. {hint}")


@dataclass
class Grid:
    """The table whose header is the line at `position`. It holds no row in memory."""

    lines: Callable[[], Iterator[Line]]
    """Reads the file from its start."""
    position: int
    name: str
    expect: Collection[str]
    origin: Dialect | str
    """A text file's dialect, or the title of a workbook's sheet."""
    places: Sequence[int] = ()
    """The sheet's column for each cell of a line, where empty columns are left out."""
    decimal_commas: bool = False
    """Some cell is a number such as 0,5."""

    def __post_init__(self) -> None:
        top = list(islice(self.lines(), self.position + TOP))
        above, head, body = top[: self.position], top[self.position], top[self.position + 1 :]
        self.header_line, titles, problem = head
        # What stands above the header is dropped as a title, so it must not be a table or a row.
        if any(_found(line, self.expect) > 1 for line in above[:-1]):
            raise self._second_header(self.header_line)
        if stray := next((line for line in above if resembles(line, head, body)), None):
            raise InputError(
                f"{self.name}:{stray[0]}: this looks like a row, but the header is below it, on "
                f"line {self.header_line}. Move it under the header, or delete it."
            )
        if problem:
            raise InputError(f"{self.name}:{self.header_line}: in the header, {problem}")
        self._names = match_names(titles, self.expect)
        unnamed = {at for at, title in enumerate(self._names) if not title}
        for _, cells, _ in self._body() if unnamed else ():
            unnamed -= {at for at in unnamed if at < len(cells) and cells[at].strip()}
            if not unnamed:
                break
        self.columns = {
            at: title or f"column {(self.places[at] if self.places else at) + 1}"
            for at, title in enumerate(self._names)
            if at not in unnamed
        }
        for title, times in Counter(self.columns.values()).items():
            if times > 1:
                raise InputError(
                    f"{self.name}:{self.header_line}: {times} columns are named {title!r}. "
                    "Rename all but one."
                )

    def rows(self) -> Iterator[Line]:
        """Yield each row, with one cell for each of `columns`."""
        last = None
        for row in self.fitted():
            if last:
                yield last
            last = row
        if last and self._is_total(last):
            last = (*last[:2], "this row is a total of the others. Delete it.")
        if last:
            yield last

    @property
    def is_regular(self) -> bool:
        """Say whether it is read the same whatever rows follow, but for a total at the end."""
        widths = {len(cells) for _, cells, _ in islice(self._body(), 1)}
        return widths == {len(self._names)} == {len(self.columns)}

    def fitted(self) -> Iterator[Line]:
        """Yield the rows of a table that may go on elsewhere, so that none is a total."""
        columns, expect, width = self.columns, self.expect, len(self._names)
        # A short row may be torn, or may only leave out an empty note.
        least = max((at + 1 for at in columns if columns[at] in expect or not expect), default=0)
        fits = width if len(columns) == width else None
        for line in self._body():
            number, cells, problem = line
            if (size := len(cells)) == fits:
                yield line
                continue
            surplus = size > width and ("".join(cells[width:]).strip() or not self._even)
            if (size < least or surplus) and not problem:
                fix = "Quote each value that holds a separator." if surplus else "Is it cut short?"
                problem = f"the row has {count(size, 'cell')} and the header {width}. {fix}"
            yield number, [cells[at] if at < size else "" for at in columns], problem

    @cached_property
    def _even(self) -> bool:
        """A surplus empty cell in only some rows is the mark of a separator inside a value."""
        return len({len(cells) for _, cells, _ in self._body()}) == 1

    def _is_total(self, last: Line) -> bool:
        if not names_a_total(last[1]):
            return False
        for at, cell in enumerate(last[1]):
            with suppress(ValueError):
                total = float(cell)
                parts = (float(row[at].strip() or 0) for n, row, _ in self.fitted() if n < last[0])
                if total and isclose(sum(parts), total):
                    return True
        return False

    def _body(self) -> Iterator[Line]:
        """Files that were joined end to end repeat their header, perhaps with other columns."""
        header = [_fold(title) for title in self._names]
        titles = set(header) - {""}
        needed = {_fold(title) for title in self._names if title in self.expect}
        needed = needed if len(needed) > 1 else titles
        # Folding a cell of every row would be slow, and its first character rules out most.
        initials = {"", " ", "\xa0", "\ufeff", *(c for t in titles for c in (t[0], t[0].upper()))}
        for line in islice(self.lines(), self.position + 1, None):
            if line[1][0][:1] in initials and _fold(next(filter(str.strip, line[1]), "")) in titles:
                cells = [_fold(cell) for cell in line[1]]
                if cells == header:
                    continue
                filled = set(cells) - {""}
                if needed <= filled or (len(filled) > 1 and filled <= titles):
                    raise self._second_header(line[0])
            yield line

    def _second_header(self, number: int) -> InputError:
        return InputError(
            f"{self.name}:{number}: a second header starts here, with other columns or another "
            "order. Keep one table in the file."
        )
