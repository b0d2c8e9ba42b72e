"""Excel workbooks."""

import io
import warnings
from collections.abc import Collection, Iterator
from datetime import datetime, time
from typing import Any

from pava.errors import InputError, some
from pava.tables.grid import TOP, Line, Table, find_header, no_header, tabulate


def read_workbook(data: bytes, name: str, expect: Collection[str]) -> Table:
    """The one sheet that holds the table."""
    sheets = _sheets(data, name)
    headers = {title: find_header(lines[:TOP], expect) for title, lines in sheets.items()}
    most = max((header.found for header in headers.values()), default=0)
    if not sheets or (expect and not most):
        tops = (line for lines in sheets.values() for line in lines[:TOP])
        raise no_header(name, expect, (cell for line in tops for cell in line.cells))
    titles = [title for title, header in headers.items() if header.found == most]
    if not expect:
        # A sheet of notes has one cell to a row.
        wide = (t for t in titles if any(sum(map(bool, row.cells)) > 1 for row in sheets[t]))
        titles = list(wide) or titles
    if len(titles) > 1:
        raise InputError(
            f"{name}: the sheets {some(map(repr, titles))} could each be the table. "
            "Keep one, or save each as a file of its own."
        )
    lines, position = sheets[titles[0]], headers[titles[0]].position
    width = max(len(line.cells) for line in lines[position:])
    for line in lines:
        line.cells.extend([""] * (width - len(line.cells)))
    return tabulate(lines, position, name, expect)


def _sheets(data: bytes, name: str) -> dict[str, list[Line]]:
    from openpyxl import load_workbook

    try:
        # openpyxl warns of each style and extension that it does not know.
        with warnings.catch_warnings(action="ignore"):
            values, formulas = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=computed).worksheets
                for computed in (True, False)
            )
            sheets = {a.title: list(_lines(a, b)) for a, b in zip(values, formulas, strict=True)}
    except Exception as error:  # It lets through whatever zipfile or the XML parser raises.
        raise InputError(
            f"{name}: this is not a readable workbook ({error}). "
            "Save it again as .xlsx, without a password."
        ) from None
    return {title: lines for title, lines in sheets.items() if lines}


def _lines(values: Any, formulas: Any) -> Iterator[Line]:
    # Some writers record a size that is too small, and openpyxl would stop there.
    values.reset_dimensions()
    formulas.reset_dimensions()
    for number, (row, written) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        problem = None
        for cell, source in zip(row, written, strict=True):
            # A formula that gave empty text has the type "str".
            if source.data_type == "f" and cell.value is None and cell.data_type != "str":
                problem = (
                    f"the formula in {source.coordinate} has no saved value. "
                    "Open the workbook in a spreadsheet and save it."
                )
        cells = [_spell(cell.value) for cell in row]
        if problem or any(cells):
            yield Line(number, cells, problem)


def _spell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        case datetime():
            return (value.date() if value.time() == time() else value).isoformat()
        case str() if "\n" in value:
            return value.replace("_x000D_", "\r")
    return str(value).strip()
