"""`pava sample --export`: blind items for labellers elsewhere."""

from pathlib import Path

from pava.audit import labels, store
from pava.commands.labelling import blind_items, label_studio, spreadsheet
from pava.commands.labelling.sampled import Sample
from pava.contracts.project import Project
from pava.core import gitignore
from pava.curate.secrets import matches
from pava.errors import UsageError

WORKBOOK, TASKS = "items.xlsx", "label-studio.json"
_TYPED = ("truth", "note", "marks")


def folder_of(project: Project) -> Path:
    return project.audit_dir / "export"


def export(sample: Sample, folder: Path | None = None) -> tuple[int, tuple[str, ...]]:
    """Write the unanswered items, or all if none is left. Return their number, and the files."""
    project = sample.project
    blind_items.check(sample)
    target = folder.absolute() if folder else folder_of(project)
    sheet = target / WORKBOOK
    typed = (row.cells.get(c) for row in labels.read_table(project, sheet).rows for c in _TYPED)
    if any(typed):
        raise UsageError(
            f"{project.shown(sheet)} holds answers, which an export would overwrite. "
            "Read them with `pava label --import`, then move the file or name another folder."
        )
    answered = {label.item for label in sample.counted()}
    listed = sample.listed()
    tokens = set(listed) - answered
    # A filter redacts only accepted items. Here all are treated alike.
    shown = blind_items.views(sample, tokens or listed, matches.masked)
    ordered = sorted(shown, key=lambda view: view.item)
    files = {
        sheet: spreadsheet.workbook(ordered),
        target / TASKS: label_studio.tasks(ordered),
        target / "label-studio.xml": label_studio.CONFIG.encode(),
    }
    if target.exists():  # These files hold the corpus's text, and others there may be the user's.
        gitignore.add(target, (path.name for path in files))
    else:
        store.write(project, target / ".gitignore", b"*\n")
    for path, data in files.items():
        store.write(project, path, data)
    return len(ordered), tuple(project.shown(path) for path in files)
