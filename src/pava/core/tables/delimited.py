"""CSV and TSV.

The `csv` module does not say which cells were quoted or torn. It also limits a cell's length
through a setting that the whole process shares. So it reads only lines that leave no doubt.
"""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice

from pava.core.storage import decode
from pava.core.tables.grid import (
    TOP,
    Dialect,
    Grid,
    Line,
    find_header,
    names_a_total,
    no_header,
    refuse_conflict,
)
from pava.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
_DECLARED = re.compile(r'"?sep=([^\r\n"])"?[,;\t ]*[\r\n]', re.IGNORECASE)
_INSIDE = re.compile(r'(?:[^"]++|"")*+')
_FOLLOWED = 'text follows a closing quote. Write a quote inside one as "".'
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\s|\s\Z')
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}


def open_delimited(
    data: bytes, name: str, expect: Collection[str], separators: str, *, trim: bool
) -> Grid:
    """Find the table under whichever separator fits best. The first wins a tie."""
    if not json.detect_encoding(data).startswith("utf-8"):
        data = decode(data, name).encode()
    _refuse_many_rows(data, name)
    if declared := _DECLARED.match(data[:TOP].decode("utf-8-sig", "replace")):
        separators = declared[1]
    tops = {separator: _top(data, name, Dialect(separator)) for separator in separators}
    separator = max(tops, key=lambda candidate: _fit(tops[candidate], expect))
    dialect = Dialect(separator, quoting=separator != "\t" or not _has_bare_quotes(data, name))
    top = list(islice(_lines(data, name, dialect), TOP))
    header = find_header(top, expect)
    if not top or (expect and not header.found):
        raise no_header(name, expect, (cell for _, cells, _ in top for cell in cells))
    first, *others = top[header.position][1]
    if others and not first.startswith(" ") and all(title.startswith(" ") for title in others):
        dialect = dialect._replace(spaced=True)
    lines = partial(_lines, data, name, dialect, trim=trim)
    commas = _has_decimal_commas(data, separator)
    return Grid(lines, header.position, name, expect, dialect, decimal_commas=commas)


def row_starts(data: bytes, size: int) -> list[int]:
    """Return where the file's top ends, and where rows start about `size` bytes apart after that.

    The top and a run of rows make a table of their own. There are none if that table could be read
    otherwise than the whole file: with loose quotes, decimal commas, or a total.
    """
    separator = max(",;\t", key=data[: data.find(b"\n")].decode("latin-1").count)
    edge = rf"[^{separator}\r\n]"
    quoted = rf'(?:(?<!{edge})|(?<=\A\xef\xbb\xbf))"(?:[^"]++|"")*+"(?!{edge})'
    row = rf'(?:[^"\n]++|{quoted})*+(?:\n|\Z)'
    rows, rest = re.compile(rf'(?:[^"]++|{quoted})*+'.encode()), re.compile(row.encode())
    top = re.match(rf"(?:[\s,;]*+{row}){{{3 * TOP}}}".encode(), data)
    if not top or top.end() > size // 16 or data.count(b"\n") > MAX_ROWS:
        return []
    starts = [top.end()]
    while starts[-1] < len(data):
        run = rows.match(data, starts[-1], data.find(b"\n", starts[-1] + size) % (len(data) + 1))
        if not (end := run and rest.match(data, run.end())):
            return []
        starts.append(end.end())
    last = data[-size:].rstrip(b",;\t\r\n ").rpartition(b"\n")[2].decode(errors="replace")
    if names_a_total(last.replace('"', "").split(separator)):
        return []
    return [] if _has_decimal_commas(data, separator) else starts[:-1]


def _refuse_many_rows(data: bytes, name: str) -> None:
    end = b"\n" if b"\n" in data else b"\r"
    rows = data.count(end)
    if rows > MAX_ROWS + 1:
        quoted = re.finditer(rb'(?<![^,;\t\r\n])"(?:[^"]++|"")*+"', data)
        rows -= sum(data.count(end, *cell.span()) for cell in quoted)
    if rows > MAX_ROWS + 1:
        raise InputError(f"{name}: over the limit of {MAX_ROWS:,} rows for a table. Split it.")


def _top(data: bytes, name: str, dialect: Dialect) -> list[Line]:
    top = []
    # Under the wrong separator, sound quotes look torn. The right one reports them later.
    with suppress(InputError):
        for line in islice(_lines(data, name, dialect), TOP):
            top.append(line)
    return top


def _fit(top: list[Line], expect: Collection[str]) -> tuple[int, int, int]:
    position, found = find_header(top, expect)
    widths = [len(cells) for _, cells, problem in top[position:] if not problem] or [1]
    return found, widths.count(widths[0]) if widths[0] > 1 else 0, widths[0]


def _has_decimal_commas(data: bytes, separator: str) -> bool:
    if separator not in ";\t":
        return re.search(rb'"-?[\d.]*\d,(?:\d{1,2}|\d{4,})"', data) is not None
    return b"," in data and bool(
        re.search(rb'[;\t\r\n][ "-]*+[\d.]++,\d++[ "]*+(?![^;\t\r\n])', data)
    )


def _has_bare_quotes(data: bytes, name: str) -> bool:
    """Say whether a tab-separated file was written without quoting, as databases write it.

    It is if its quotes make no sense as quoting, and its lines are rows of one width without them.
    """
    if b'"' not in data or re.search(
        rb'(?<![^\t\r\n])"[^"\t\r\n]*+""[^\t\r\n]*"(?![^\t\r\n])', data
    ):
        return False
    with suppress(InputError):
        if not any(problem for _, _, problem in _lines(data, name, Dialect("\t"))):
            return False
    widths: set[int] = set()
    last = [""]
    for _, last, _ in _lines(data, name, Dialect("\t", quoting=False)):
        if len(last) > 1 or widths:  # A title stands alone on its line.
            widths.add(len(last))
    cut_short = last[-1].startswith('"') and last[-1].count('"') == 1
    return len(widths) < 2 and not cut_short and not data.startswith((b'"', b'\xef\xbb\xbf"'))


def _lines(data: bytes, name: str, dialect: Dialect, *, trim: bool = False) -> Iterator[Line]:
    separator, quoting, spaced = dialect
    stop = re.escape(separator) + r"\r\n"
    cell = re.compile(rf'([^\S{stop}]*")|[^{stop}]*')
    rest = re.compile(rf"[^{stop}]*")
    blank = separator + " \t\xa0"
    padded_quote = re.compile(rf'"(?<=[^\S{stop}]")').search
    held: list[str] = []  # The reader is given one line, and finds no other to go on with.
    strict = csv.reader(iter(held.pop, None), delimiter=separator, strict=True)
    texts = enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""), 1)
    try:
        for number, text in texts:
            if text[0] in "<=>|" and separator not in text:
                refuse_conflict(text, name, number)
            if len(text) > MAX_COLUMNS and '"' not in text and text.count(separator) > MAX_COLUMNS:
                raise _too_wide(name, number)
            if number == 1 and _DECLARED.match(text):
                continue
            if not quoting or '"' not in text:
                if (text := text.rstrip("\r\n")).lstrip(blank):
                    text = text.replace(separator + " ", separator) if spaced else text
                    cells = text.split(separator)
                    yield number, list(map(str.strip, cells)) if trim else cells, None
                continue
            if not (trim or spaced or len(text) > MAX_COLUMNS or padded_quote(text)):
                try:
                    held.append(text)
                    cells = next(strict)
                except (csv.Error, IndexError):
                    pass
                else:
                    if any(cells):
                        yield number, cells, None
                    continue
            cells, problem, start, at = [], None, 0, number
            while match := cell.match(text, start):
                if not match[1]:
                    value = match[0].removeprefix(" ") if spaced and cells else match[0]
                    cells.append(value.strip() if trim else value)
                else:
                    pieces, start, opened = [], match.end(), at
                    while (inside := _INSIDE.match(text, start)) and inside.end() == len(text):
                        pieces.append(inside[0])
                        start, (at, text) = 0, next(texts, (0, ""))
                        if not text:
                            raise _torn(name, opened)
                    assert inside
                    cells.append("".join((*pieces, inside[0])).replace('""', '"'))
                    match = rest.match(text, inside.end() + 1) or match
                    if match[0].strip():
                        if pieces:  # From here on, nothing tells rows from the inside of a cell.
                            raise _torn(name, opened)
                        problem = _FOLLOWED
                if len(cells) > MAX_COLUMNS:
                    raise _too_wide(name, number)
                if not text.startswith(separator, match.end()):
                    break
                start = match.end() + 1
            if problem or any(cells):
                yield number, cells, problem
    except UnicodeDecodeError:
        decode(data, name)  # Raises, with the line.
        raise


def _torn(name: str, number: int) -> InputError:
    return InputError(
        f"{name}:{number}: a quote opens here and is not closed at the end of a cell. Close it, "
        'and write a quote inside it as "".'
    )


def _too_wide(name: str, number: int) -> InputError:
    return InputError(f"{name}:{number}: over the limit of {MAX_COLUMNS:,} cells in a row.")


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that it would run gets a leading apostrophe."""
    lines = (",".join(map(_format, row)) + "\r\n" for row in chain([header], rows))
    return "".join(lines).encode("utf-8-sig", "backslashreplace")


def unguarded(text: str) -> str:
    """Return a cell's text as it was before `write_csv`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text


def _format(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = "" if value is None else str(value).translate(_PICTURES)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
