"""The blind sheet that a labeller fills in."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pava.audit import labels, store
from pava.audit.labels import COLUMNS, ITEM, TRUTH, Label
from pava.audit.state import AuditState
from pava.contracts.project import Project
from pava.core import tables
from pava.errors import InputError

Shown = Callable[[Collection[str]], Iterable[tuple[str, str, str]]]
"""From tokens to the token, column and blind text of each value in `truth.show`."""


def path_of(project: Project) -> Path:
    return project.audit_dir / store.SHEET


def answered(project: Project) -> set[str]:
    rows = labels.read_table(project, path_of(project)).rows
    return {row.cells[ITEM].casefold() for row in rows if row.cells[TRUTH]}


def write(audit: AuditState, shown: Shown | None) -> None:
    """List the items to label. Answered rows keep their place, and all that was typed stays."""
    wanted = _rows(audit, shown)
    with labels.locked(audit.project):  # The sheet may be the file that answers are saved to.
        _update(audit.project, wanted, audit.counted)
    let_merge(audit.project)


def let_merge(project: Project) -> None:
    """Have git merge the sheet by lines, unless that could tear a row of several lines."""
    rows = labels.read_table(project, path_of(project)).rows
    whole = not any("\n" in cell for row in rows for cell in row.cells.values())
    store.merge_by_lines(project, path_of(project), wanted=whole)


def sign(project: Project, given: Iterable[Label]) -> None:
    """Name who gave these answers, so that the next to import the sheet does not take them."""
    names = {label.item: label.labeller for label in given}
    _amend(project, lambda item, cells: {"labeller": names[item]} if item in names else {})


def follow(project: Project, given: Sequence[Label]) -> None:
    """Before corrections are saved, make them in the sheet, whose next import would undo them."""
    if path_of(project) in (files := labels.files(project)):
        return
    with suppress(InputError):  # Such a sheet cannot be imported, and must not stop a labeller.
        if not answered(project).isdisjoint(label.item for label in given):
            _follow(project, given, files)


def _follow(
    project: Project, given: Sequence[Label], files: Mapping[Path, Mapping[str, bool | None]]
) -> None:
    before = {label.key: label.truth for label in labels.read(project)}
    changed = {x.item: x for x in given if before.get(x.key, x.truth) != x.truth}
    words = {word: said for own in files.values() for word, said in own.items()}

    def corrected(item: str, cells: dict[str, str]) -> dict[str, str]:
        if not (label := changed.get(item)) or cells.get("labeller", "") not in (
            "",
            label.labeller,
        ):
            return {}
        is_stale = words.get(labels.folded(cells[TRUTH]), label.truth) == before[label.key]
        return {TRUTH: labels.WRITTEN[label.truth]} if is_stale else {}

    _amend(project, corrected)


def _amend(project: Project, changes: Callable[[str, dict[str, str]], dict[str, str]]) -> None:
    """Change cells of the answered rows. `changes` gets a row's token and its cells."""
    with labels.locked(project):
        table = labels.read_table(project, path_of(project))
        old = [row.cells for row in table.rows]
        plain = ({title: tables.unguarded(text) for title, text in own.items()} for own in old)
        new = [own | changes(own[ITEM].casefold(), own) if own[TRUTH] else own for own in plain]
        if new != old:
            titles = (title for own in new for title in own)
            store.write(project, path_of(project), tables.rewritten(table, new, titles))


def _update(project: Project, wanted: dict[str, dict[str, object]], done: Collection[str]) -> None:
    old = labels.read_table(project, path_of(project))
    kept = [
        _refilled(row.cells, wanted.get(row.cells[ITEM].casefold(), {}))
        for row in old.rows
        if row.cells[ITEM].casefold() in wanted
        or row.cells[ITEM].casefold() in done
        or any(row.cells.get(title) for title in COLUMNS if title != ITEM)
    ]
    listed = {str(row[ITEM]).casefold() for row in kept}
    rows = kept + [wanted[token] for token in sorted(wanted.keys() - listed)]
    if rows == [row.cells for row in old.rows]:
        return
    titles = (title for row in wanted.values() for title in row)
    store.write(project, path_of(project), tables.rewritten(old, rows, ("note", *titles)))


def _refilled(cells: dict[str, str], shown: dict[str, object]) -> dict[str, object]:
    """A takedown that was since undone has emptied what the row showed."""
    return cells | {title: text for title, text in shown.items() if not cells.get(title)}


def _rows(audit: AuditState, shown: Shown | None) -> dict[str, dict[str, object]]:
    rows: dict[str, dict[str, object]] = {}
    showing: list[str] = []
    for item in audit.asked("sheet"):
        rows[item.token] = {ITEM: item.token}
        if (truth := audit.truth_for(item.pool)) and truth.show:
            showing.append(item.token)
    for token, column, text in shown(showing) if shown and showing else ():
        rows[token][title_of(column)] = text
    return rows


def title_of(column: str) -> str:
    """Return a shown column's title. A filled sheet is read as labels, whose titles are taken."""
    return f"shown {column}" if column.casefold() in COLUMNS else column
