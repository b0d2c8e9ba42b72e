"""Clears what was taken down from the sheet and the export. Nothing that was typed is touched."""

from collections.abc import Callable, Collection
from pathlib import Path

from pava.audit import labels, sheet, spare, store
from pava.audit.clearing import Clearing
from pava.audit.content import RECORD_BYTES
from pava.audit.tokens import Tokens
from pava.commands.labelling import export, label_studio, spreadsheet
from pava.core import fields, tables
from pava.core.tables.grid import match_names

_WITHOUT_TEXT = {*labels.COLUMNS, labels.FAILED, labels.SETTLES} - {"note"}
_Taken = Callable[[Path, Collection[str]], set[str]]
"""From a file and its tokens to those that were taken down."""


def clear(clearing: Clearing) -> None:
    project = clearing.project
    if not (plan := store.load(project)).rounds:
        return
    tokens = Tokens(project, plan, {})

    def taken(path: Path, listed: Collection[str]) -> set[str]:
        places = tokens.find(listed := set(listed) - {""})
        if len(places) < len(listed):
            clearing.leave(path, "has items that the audit no longer knows, so they were left.")
        rows = plan.population.take([tokens.row_of(place) for place in places.values()])
        own = zip(places, rows[fields.ID], rows[fields.DIGEST], strict=True)
        return {
            t for t, item, digest in own if clearing.is_taken(item, digest[:RECORD_BYTES].hex())
        }

    folder, own_sheet = export.folder_of(project), sheet.path_of(project)
    files = dict.fromkeys((own_sheet, *labels.files(project), spare.path_of(project)), _table)
    files |= {folder / export.WORKBOOK: _workbook, folder / export.TASKS: _tasks}
    with labels.locked(project):
        for path, clear_file in files.items():
            with clearing.trying(path):
                if path.is_file():
                    clear_file(clearing, path, taken)
    clearing.notes.append(
        f"PAVA does not know of exports outside {project.shown(folder)}, nor of sheets that were "
        "sent out. Delete those yourself."
    )


def _table(clearing: Clearing, path: Path, taken: _Taken) -> None:
    """A labels file may be a filled sheet, and so have its columns."""
    table = labels.read_table(clearing.project, path)
    rows = [dict(row.cells) for row in table.rows]
    telling = [
        row for row in rows if any(row[title] for title in row if title not in _WITHOUT_TEXT)
    ]
    gone = taken(path, [labels.folded(row[labels.ITEM]) for row in telling])
    own = [row for row in telling if labels.folded(row[labels.ITEM]) in gone]
    names = (name for truth in clearing.project.contract.truths for name in truth.show)
    shown = {*match_names(list(map(sheet.title_of, names)), table.header)}
    if path.suffix.lower() == ".csv" and any(row.get(title) for row in own for title in shown):
        for row in own:
            row.update(dict.fromkeys(shown & row.keys(), ""))
        clearing.write(path, tables.rewritten(table, rows))
    for row in own:
        if titles := [title for title in row if row[title] and title not in _WITHOUT_TEXT]:
            where = f"{', '.join(titles)} of {row[labels.ITEM]}"
            clearing.leave(path, f"may quote an item under {where}. Clear that by hand.")


def _workbook(clearing: Clearing, path: Path, taken: _Taken) -> None:
    rows = [row.cells for row in labels.read_table(clearing.project, path).rows]
    gone = taken(path, [labels.folded(row[labels.ITEM]) for row in rows])
    own = [row for row in rows if labels.folded(row[labels.ITEM]) in gone]
    if any(row.get(title) for row in own for title in spreadsheet.SHOWN):
        clearing.write(path, spreadsheet.without_text(path.read_bytes(), gone))
    for token in sorted({row[labels.ITEM] for row in own if row.get("note")}):
        clearing.leave(path, f"may quote an item under note of {token}. Clear that by hand.")


def _tasks(clearing: Clearing, path: Path, taken: _Taken) -> None:
    tasks = label_studio.read(path.read_bytes(), clearing.project.shown(path))
    gone = taken(path, [task.data.item for task in tasks])
    if gone and any(task.annotations for task in tasks):
        clearing.leave(path, "holds answers, so it was left. Import them, and delete it.")
    elif gone:
        clearing.write(path, label_studio.unanswered(t for t in tasks if t.data.item not in gone))
