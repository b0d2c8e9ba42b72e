"""Answers of `truth.run` that came before their turn. They count only once the audit asks.

Were they to count at once, the number of workers would decide where a pool stops.
"""

from collections.abc import Iterable
from pathlib import Path

from pava.audit import labels, store
from pava.audit.labels import Label
from pava.contracts.project import Project
from pava.core import tables


def path_of(project: Project) -> Path:
    return project.audit_dir / "spare.csv"


def read(project: Project) -> list[Label]:
    path = path_of(project)
    return list(labels.parse(labels.read_table(project, path).rows, project.shown(path)))


def update(project: Project, added: Iterable[Label], used: Iterable[Label]) -> None:
    """Keep these further answers, and forget those that are now in a labels file."""
    path, header = path_of(project), (*labels.COLUMNS, labels.FAILED)
    with labels.locked(project):
        kept = {*read(project), *added}
        gone = {label.key for label in used} if kept else set()
        rows = (labels.cells_of(label) for label in kept if label.key not in gone)
        if lines := sorted([row[title] for title in header] for row in rows):
            store.write(project, path, tables.write_csv(header, lines))
        else:
            path.unlink(missing_ok=True)
        store.merge_by_lines(project, path, wanted=bool(lines))
