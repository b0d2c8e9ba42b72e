"""`pava label --import`: answers that were given elsewhere."""

import getpass
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from pava.audit import labels, sheet, store
from pava.audit.labels import ITEM, TRUTH, Key, Label
from pava.commands.labelling import label_studio
from pava.commands.labelling.edits import answer_of
from pava.commands.labelling.names import INSTRUMENT, Spellings, labeller_name
from pava.commands.labelling.sampled import Sample
from pava.core import tables
from pava.errors import InputError, UsageError, count, some

_BARE_MARK = re.compile(r"(?<![:\w])(?:exploit|error)\b", re.IGNORECASE)
_ALIASES = {
    **dict.fromkeys(("notes", "comment", "comments"), "note"),
    **dict.fromkeys(("labeler", "annotator"), "labeller"),
    "mark": "marks",
}
_KNOWN = {
    *labels.COLUMNS,
    labels.FAILED,
    labels.SETTLES,
    *(f"shown {title}" for title in labels.COLUMNS),
    "step",
    "part",
    "text",
}
_OWN_FILES = ("sample", "items")
"""PAVA gives everyone files of these names, so they name nobody."""


class Imported(Struct, frozen=True, kw_only=True):
    file: str
    answers: int
    labellers: tuple[str, ...]
    skipped: int
    """Annotations that were cancelled, and annotations or notes that came with no answer."""
    outside: tuple[str, ...]
    """Answered items that are not in the sample. They were not saved."""
    torn: tuple[str, ...]
    """Items to which one labeller gave two answers. They were saved as unsure."""
    unread: tuple[str, ...] = ()
    """Columns that mean nothing to PAVA."""


def take_in(sample: Sample, path: Path, labeller: str | None, *, replace: bool) -> Imported:
    """Save all of a file's answers, or none."""
    project = sample.project
    name = project.shown(path := path.absolute())
    if (data := store.read(project, path)) is None:
        raise InputError(f"{name}: there is no such file.")
    unread = []
    if path.suffix.lower() == ".json":
        rows, skipped = label_studio.rows(data, name)
    else:
        table = labels.read_table(project, path)
        shown = {column for truth in project.contract.truths for column in truth.show}
        titles = [title for title in table.header if title not in shown]
        aliases = {
            title: _ALIASES[title.casefold()] for title in titles if title.casefold() in _ALIASES
        }
        unread = [t for t in titles if t not in aliases and t.casefold() not in _KNOWN]
        rows, skipped = _gathered(_renamed(row, aliases) for row in table.rows)
    maps = labels.files(project).values()
    words = {w: x for own in maps for w, x in own.items() if all(m.get(w, x) == x for m in maps)}
    stem = re.sub(r"[\W_]+", " ", path.stem)[:80].strip() or "file"
    is_sheet = path.resolve() == sheet.path_of(project).resolve()
    shared = not labeller and stem in _OWN_FILES
    default = labeller_name(labeller or (f"{stem} ({_user(project.root)})" if shared else stem))
    given = list(labels.parse(rows, name, words))
    sample.locate({label.item for label in given})
    # Everyone who runs a Label Studio of their own is its first annotator.
    renamed = labeller and len({x.labeller.casefold() for x in given} - {INSTRUMENT}) == 1
    saved: dict[Key, list[Label]] = {}
    for label in (stored := sample.given()):
        saved.setdefault(label.key, []).append(label)
    spellings = Spellings(stored)
    # The sheet comes through git with the answers that others have imported from it.
    theirs = {
        (label.item, label.truth): label
        for (_, who, *_), own in saved.items()
        if (shared or is_sheet) and who != default and who.partition(" (")[0] == stem
        for label in own
    }
    times = Counter(item for item, _ in {(label.item, label.truth) for label in given})
    by_key: dict[Key, list[Label]] = {}
    for label in given:
        if not (label.labeller == INSTRUMENT and label.instrument_digest):
            who = labeller_name(default if renamed else label.labeller or default)
            if is_sheet and labeller and (signed := saved.get(label.key)):
                who = label.labeller if any(x.truth == label.truth for x in signed) else default
            other = None if label.labeller else theirs.get((label.item, label.truth))
            # To agree with another's answer, a person changes every row of the item.
            settles = times[label.item] == 1 and (label.item, default, "", ()) in saved
            if other and not settles and not _adds_to(label, other):
                who = other.labeller
            label = structs.replace(label, labeller=spellings.of(who, label.item))
        by_key.setdefault(label.key, []).append(label)
    found = [
        _merged(own, saved.get(key, ())) for key, own in by_key.items() if key[0] in sample.drawn
    ]
    outside = sorted({key[0] for key in by_key} - sample.drawn.keys())
    if not found:
        raise InputError(
            f"{name}: none of its items is in the sample ({some(outside)}). Was it exported for "
            "another round, or before `truth.meaning` or `truth.instrument` changed?"
            if outside
            else f"{name} holds no answer."
        )
    _check_marks(sample, found, name)
    _check_nothing_is_overwritten(saved, found, name, replace=replace)
    # Several rows under one name may be several people's, so none of them is replaced.
    several = [label for label in found if len(saved.get(label.key, ())) > 1]
    sample.record(
        [label for label in found if len(saved.get(label.key, ())) <= 1],
        beside=[x for x in several if all(_adds_to(x, other) for other in saved[x.key])],
    )
    if is_sheet:
        if labeller:
            sheet.sign(project, (x for x in found if x.labeller.casefold() == default.casefold()))
        sheet.let_merge(project)
    torn = {key[0] for key, own in by_key.items() if len({x.truth for x in own}) > 1}
    return Imported(
        file=name,
        answers=len(found),
        labellers=tuple(sorted({label.labeller for label in found})),
        skipped=skipped,
        outside=tuple(outside),
        torn=tuple(sorted(torn & sample.drawn.keys())),
        unread=tuple(unread),
    )


def _user(root: Path) -> str:
    """Return the name under which this person commits, or else logs in."""
    name = ""
    with suppress(OSError, KeyError):
        if shutil.which("git"):
            asked = subprocess.run(["git", "config", "user.name"], cwd=root, capture_output=True)
            name = asked.stdout.decode(errors="replace").strip()
        name = name or getpass.getuser()
    return "".join(filter(str.isprintable, name))[:60] or "unnamed"


def _renamed(row: tables.Row, aliases: Mapping[str, str]) -> tables.Row:
    """Return the row with what people wrote under other titles in PAVA's own columns."""
    cells = dict(row.cells)
    for title, column in aliases.items():
        texts = dict.fromkeys(filter(None, (cells.get(column), cells[title])))
        cells[column] = ("\n" if column == "note" else " ").join(texts)
    return tables.Row(row.line, cells)


def _adds_to(label: Label, other: Label) -> bool:
    news = label.note not in ("", other.note) or label.marks not in (None, other.marks)
    return news or label.truth != other.truth


def _gathered(rows: Iterable[tables.Row]) -> tuple[list[tables.Row], int]:
    """An item spans rows, and a note or a mark on any of them belongs to its answer."""
    by_item: dict[str, list[tables.Row]] = {}
    for row in rows:
        cells = row.cells
        if cells.get("marks") and (step := _step(cells)) is not None:
            cells = cells | {"marks": _BARE_MARK.sub(rf"{step}:\g<0>", cells["marks"])}
        if any(cells.get(title) for title in (TRUTH, "note", "marks")):
            by_item.setdefault(cells[ITEM].casefold(), []).append(tables.Row(row.line, cells))
    gathered, skipped = [], 0
    for own in by_item.values():
        answered = [row for row in own if row.cells[TRUTH]]
        gathered += answered
        for row in (row for row in own if not row.cells[TRUTH]):
            who = row.cells.get("labeller")
            if theirs := [x for x in answered if not who or x.cells.get("labeller") == who]:
                answer = {title: theirs[0].cells.get(title, "") for title in (TRUTH, "labeller")}
                gathered.append(tables.Row(row.line, row.cells | answer))
            else:
                skipped += 1
    return gathered, skipped


def _step(cells: Mapping[str, str]) -> int | None:
    """Return the row's step, which a spreadsheet or pandas may have saved as 3.0."""
    for title, cell in cells.items():
        with suppress(ValueError):
            if title.casefold() == "step" and float(cell).is_integer():
                return int(float(cell))
    return None


def _merged(own: Sequence[Label], saved: Sequence[Label]) -> Label:
    """A file that repeats a saved answer without its note or marks does not erase them."""
    given = answer_of(own)
    kept = next((label for label in saved if label.truth == given.truth), own[0])
    marks = given.marks if any(label.marks is not None for label in own) else kept.marks
    return structs.replace(own[0], truth=given.truth, note=given.note or kept.note, marks=marks)


def _check_marks(sample: Sample, found: Iterable[Label], name: str) -> None:
    for label in found:
        if label.marks and label.marks[-1].step >= (steps := sample.step_count(label.item)):
            raise InputError(
                f"{name}: a mark names step {label.marks[-1].step} of {label.item}, which has "
                f"{count(steps, 'step')}, counted from 0."
            )


def _check_nothing_is_overwritten(
    saved: Mapping[Key, Sequence[Label]], found: Iterable[Label], name: str, *, replace: bool
) -> None:
    """Two people who return a file of the same name would otherwise become one."""
    changed = [x for x in found if any(own.truth != x.truth for own in saved.get(x.key, ()))]
    if unclear := [label for label in changed if len(saved[label.key]) > 1]:
        raise UsageError(
            f'"{unclear[0].labeller}" has several saved answers for {count(len(unclear), "item")} '
            f"({some(label.item for label in unclear)}), as when the files of two people were "
            f"merged, and {name} would erase some. In the labels file, give each person's rows "
            "their own name, or delete the rows that are wrong."
        )
    if changed and not replace:
        raise UsageError(
            f'{name} would change {count(len(changed), "answer")} by "{changed[0].labeller}" '
            f"({some(label.item for label in changed)}). For another person's answers, give "
            "--labeller NAME. For corrections, give --replace."
        )
