"""The sample as a workbook, in which a labeller reads the items and answers."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from openpyxl import Workbook, load_workbook
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.writer.excel import ExcelWriter

from pava.commands.labelling.blind_items import View, visible
from pava.commands.labelling.parts import Part
from pava.errors import UsageError

_WIDTHS = {"item": 23, "truth": 9, "note": 24, "marks": 10, "step": 6, "part": 22, "text": 110}
SHOWN = ("part", "text")
_MOST_ROWS = 1_048_576
# A cell holds 32,767 characters, but a row can only grow to show about 27 lines of them.
_LINE = re.compile(r"[^\n]{0,100}\n|[^\n]{1,100}\Z|[^\n]{40,99} |[^\n]{1,100}")
_LINES_A_ROW = 24
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def workbook(views: Iterable[View]) -> bytes:
    """Return a row for each message. Long text goes on in the rows below, and none is cut."""
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "items", "A2"
    top, bold = Alignment(vertical="top", wrap_text=True), Font(name="Calibri", size=11, bold=True)
    book.add_named_style(NamedStyle("body", Font(name="Calibri", size=11), alignment=top))
    fill, rule = PatternFill("solid", fgColor="FFF3C4"), Border(top=Side("medium"))
    book.add_named_style(NamedStyle("question", bold, fill, rule, alignment=top))
    number = 0

    def append(cells: Iterable[object], style: str) -> None:
        nonlocal number
        if (number := number + 1) > _MOST_ROWS:
            raise UsageError("the sample needs more rows than a sheet has. Use `pava label --web`.")
        for column, value in enumerate(cells, 1):
            cell = sheet.cell(number, column)
            cell.style = style
            if value not in (None, ""):
                cell.value = _ESCAPE.sub("_x005F_", str(value))
                # Neither now nor after an edit is it a formula.
                cell.data_type, cell.quotePrefix = "s", True

    append(_WIDTHS, "question")
    for view in views:
        append((view.item, "", "", "", "", "Is this true?", visible(view.meaning)), "question")
        numbered = [(None, (*view.context, *view.opening)), *enumerate(view.steps)]
        for step, parts in numbered:
            for heading, text in (row for part in parts for row in _rows(part)):
                append((view.item, "", "", "", step, heading, text), "body")
    for letter, width in zip("ABCDEFG", _WIDTHS.values(), strict=True):
        sheet.column_dimensions[letter].width = width
    for letter, words in (("B", "true,false,unsure"), ("D", "exploit,error")):
        choice = DataValidation(type="list", formula1=f'"{words}"', allow_blank=True)
        choice.add(f"{letter}2:{letter}{max(2, number)}")
        sheet.add_data_validation(choice)
    return _saved(book)


def without_text(data: bytes, tokens: Collection[str]) -> bytes:
    """Return the workbook with nothing shown of these items, and with all that was typed."""
    book = load_workbook(io.BytesIO(data))
    for sheet in book.worksheets:
        shown: list[int] = []
        for row in sheet.iter_rows():
            texts = [str(cell.value).strip().casefold() for cell in row]
            if not shown and {"item", "truth"} <= set(texts):
                shown = [at for at, title in enumerate(texts) if title in SHOWN]
            for at in shown if any(text in tokens for text in texts) else ():
                row[at].value = None
    return _saved(book)


def _rows(part: Part) -> Iterator[tuple[str, str]]:
    lines = _LINE.findall(part.text) or [""]
    heading = part.heading
    if len(heading) > 200:  # A broken call may have anything for a name.
        heading, lines = part.kind, _LINE.findall(f"{part.title}\n{part.text}")
    for start in range(0, len(lines), _LINES_A_ROW):
        yield (
            f"{heading} (continued)" if start else heading,
            "".join(lines[start : start + _LINES_A_ROW]),
        )


def _saved(book: Workbook) -> bytes:
    """Return the same bytes at any time of day."""
    book.properties.created = book.properties.modified = datetime(2000, 1, 1)
    ExcelWriter(book, ZipFile(stamped := io.BytesIO(), "w")).save()
    with ZipFile(stamped) as source, ZipFile(result := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(ZipInfo(name), source.read(name), ZIP_DEFLATED)
    return result.getvalue()
