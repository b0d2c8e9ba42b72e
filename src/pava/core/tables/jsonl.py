"""A table with one JSON object a line."""

import io
from collections.abc import Collection

from pava.core import rawjson
from pava.core.tables.grid import Row, Table, match_names, no_header, refuse_conflict
from pava.errors import RecordError


def read_jsonl(text: str, name: str, expect: Collection[str]) -> Table:
    """Return a table in which a string is its text, null is empty, and the rest is JSON text."""
    rows = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line := line.lstrip("\ufeff").strip():
            refuse_conflict(line, name, number)
            try:
                rows.append(Row(number, _cells(line, expect)))
            except RecordError as error:
                rows.append(Row(number, {}, str(error)))
    blank = {key: "" for row in rows for key in row.cells}
    if blank and expect and blank.keys().isdisjoint(expect):
        raise no_header(name, expect, blank)
    # Without one readable line there is no header to miss, and the rows carry the real cause.
    blank = blank or dict.fromkeys(sorted(expect), "")
    return Table(tuple(blank), [Row(row.line, blank | row.cells, row.problem) for row in rows])


def _cells(line: str, expect: Collection[str]) -> dict[str, str]:
    members = rawjson.members(line.encode())
    cells = {}
    for key, raw in zip(match_names(list(members), expect), members.values(), strict=True):
        if key in cells:
            raise RecordError(f"two keys are named {key!r}. Rename one.")
        value = rawjson.loads(raw)
        cells[key] = value or "" if isinstance(value, str | None) else str(raw, "utf-8")
    return cells
