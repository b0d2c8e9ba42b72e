"""From lines of cells to a table: which line is the header, and which rows fit it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from math import isclose
from typing import NamedTuple

from pava.errors import InputError, count, some

TOP = 50
"""The header is among this many lines that are not empty."""
_TOTALS = {"total", "totals", "grand total", "sum"}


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


class Line(NamedTuple):
    """A line that is not empty."""

    number: int
    cells: list[str]
    problem: str | None = None


class Header(NamedTuple):
    """The line at `position` is the header, and has `found` of the expected names."""

    position: int
    found: int


def _fold(name: str) -> str:
    return " ".join(name.lstrip("\ufeff").split()).casefold()


def respell(names: Sequence[str], expect: Collection[str]) -> list[str]:
    """Each name as the caller spells it. An exact match stands."""
    spelling = {_fold(name): name for name in expect}
    return [name if name in expect else spelling.get(_fold(name), name.strip()) for name in names]


def _found(line: Line, expect: Collection[str]) -> int:
    return len(set(respell(line.cells, expect)).intersection(expect))


def find_header(top: Sequence[Line], expect: Collection[str]) -> Header:
    """The line with most of the expected names, or else the first that is not a title."""
    if not top:
        return Header(0, 0)
    filled = [[place for place, cell in enumerate(line.cells) if cell] or [0] for line in top]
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
    """The error for a file that is empty, or has none of the expected columns."""
    cells = {_fold(cell): cell for cell in seen if 0 < len(cell) <= 80}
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


def tabulate(lines: Sequence[Line], position: int, name: str, expect: Collection[str]) -> Table:
    """The table whose header is the line at `position`."""
    head, *body = lines[position:]
    # What stands above the header is dropped as a title, so it must not be a table with rows.
    if any(_found(line, expect) > 1 for line in lines[: max(0, position - 1)]):
        raise _second_header(name, head)
    if head.problem:
        raise InputError(f"{name}:{head.number}: in the header, {head.problem}")
    names = respell(head.cells, expect)
    body = _without_repeated_headers(body, names, name, expect)
    columns = {
        place: title or f"column {place + 1}"
        for place, title in enumerate(names)
        if title or any(place < len(line.cells) and line.cells[place] for line in body)
    }
    for title, times in Counter(columns.values()).items():
        if times > 1:
            raise InputError(
                f"{name}:{head.number}: {times} columns are named {title!r}. Rename all but one."
            )

    width = len(names)
    # A short row may be torn, or may only leave out an empty note.
    least = max((at + 1 for at in columns if columns[at] in expect or not expect), default=0)
    # A surplus empty cell in only some rows is the mark of a separator inside a value.
    padded = len({len(line.cells) for line in body}) == 1
    rows = []
    for number, cells, problem in body:
        size = len(cells)
        if size < least or (size > width and (any(cells[width:]) or not padded)):
            fix = "Quote each value that holds a separator." if size > width else "Is it cut short?"
            problem = problem or f"the row has {count(size, 'cell')} and the header {width}. {fix}"
        values = {title: cells[at] if at < size else "" for at, title in columns.items()}
        rows.append(Row(number, values, problem))
    if _ends_in_a_total(rows):
        rows[-1] = replace(rows[-1], problem="this row is a total of the others. Delete it.")
    return Table(tuple(columns.values()), rows)


def _ends_in_a_total(rows: list[Row]) -> bool:
    if len(rows) < 2 or _TOTALS.isdisjoint(map(_fold, rows[-1].cells.values())):
        return False
    for title in rows[-1].cells:
        with suppress(ValueError):
            *parts, total = (float(row.cells[title] or 0) for row in rows)
            if total and isclose(sum(parts), total):
                return True
    return False


def _without_repeated_headers(
    body: list[Line], names: list[str], name: str, expect: Collection[str]
) -> list[Line]:
    """Files that were joined end to end repeat their header, perhaps with other columns."""
    header = [_fold(title) for title in names]
    titles = set(header) - {""}
    needed = {_fold(title) for title in names if title in expect}
    needed = needed if len(needed) > 1 else titles
    kept = []
    for line in body:
        if _fold(next(filter(None, line.cells), "")) in titles:
            cells = [_fold(cell) for cell in line.cells]
            if cells == header:
                continue
            if needed.issubset(cells):
                raise _second_header(name, line)
        kept.append(line)
    return kept


def _second_header(name: str, line: Line) -> InputError:
    return InputError(
        f"{name}:{line.number}: a second header starts here, with other columns or another "
        "order. Keep one table in the file."
    )
