"""CSV and TSV.

The `csv` module does not say which cells were quoted, so it cannot strip stray spaces and keep
meant ones. It also limits a cell's length through a setting that the whole process shares.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from pava.errors import InputError
from pava.tables.grid import TOP, Line, Table, find_header, no_header, tabulate

_DECLARED = re.compile(r'"?sep=([^\r\n"])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_BREAK = re.compile(r"\r\n|\r|\n")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\s|\s\Z')
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}


def read_delimited(text: str, name: str, expect: Collection[str], separators: str) -> Table:
    """The table under whichever separator fits best. The first wins a tie."""
    if declared := _DECLARED.match(text):
        separators, text = declared[1], text[declared.end() :]
    tops = {separator: _top(text, separator, name) for separator in separators}
    separator = max(tops, key=lambda candidate: _fit(tops[candidate], expect))
    header = find_header(tops[separator], expect)
    lines = list(_lines(text, separator, name))
    if not lines or (expect and not header.found):
        raise no_header(name, expect, (cell for line in lines[:TOP] for cell in line.cells))
    return tabulate(lines, header.position, name, expect)


def _top(text: str, separator: str, name: str) -> list[Line]:
    top = []
    # Under the wrong separator, sound quotes look torn. The right one reports them later.
    with suppress(InputError):
        for line in islice(_lines(text, separator, name), TOP):
            top.append(line)
    return top


def _fit(top: list[Line], expect: Collection[str]) -> tuple[int, int, int]:
    position, found = find_header(top, expect)
    widths = [len(line.cells) for line in top[position:] if not line.problem] or [1]
    return found, widths.count(widths[0]) if widths[0] > 1 else 0, widths[0]


def _lines(text: str, separator: str, name: str) -> Iterator[Line]:
    stop = re.escape(separator) + r"\r\n"
    cell = re.compile(rf'(?:[^\S{stop}]*"(?P<quoted>(?:[^"]++|"")*+)(?P<closed>"?))?([^{stop}]*)')
    start, number = 0, 1
    while start < len(text) and (line := _LINE.match(text, start)):
        problem, breaks = None, 0
        if '"' not in line[1]:
            cells = [value.strip() for value in line[1].split(separator)]
        else:
            cells = []
            while match := cell.match(text, start):
                quoted, rest = match["quoted"], match[3].strip()
                if quoted is not None:
                    inside = len(_BREAK.findall(quoted))
                    if not match["closed"] or (rest and inside):
                        # From here on, nothing tells the rows from the inside of a cell.
                        raise InputError(
                            f"{name}:{number + breaks}: a quote opens here and is not closed at "
                            'the end of a cell. Close it, and write a quote inside it as "".'
                        )
                    if rest:
                        problem = 'text follows a closing quote. Write a quote inside one as "".'
                    breaks += inside
                cells.append(rest if quoted is None else quoted.replace('""', '"'))
                start = match.end() + 1
                if not text.startswith(separator, match.end()):
                    line = _LINE.match(text, match.end()) or line
                    break
        if problem or any(cells):
            yield Line(number, cells, problem)
        start, number = line.end(), number + 1 + breaks


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that it would run gets a leading apostrophe."""
    lines = (",".join(map(_spell, row)) + "\r\n" for row in chain([header], rows))
    return "".join(lines).encode("utf-8-sig", "backslashreplace")


def _spell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = "" if value is None else str(value).translate(_PICTURES)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
