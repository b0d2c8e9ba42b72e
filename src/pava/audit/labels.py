"""Labels: what names an item, how the file is read, and how answers are added to it."""

import glob
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final, Literal

from blake3 import blake3
from filelock import FileLock
from msgspec import Struct
from msgspec.structs import replace

from pava.audit import opened, store
from pava.audit.content import RECORD_BYTES
from pava.contracts.project import Project
from pava.contracts.truth import Truth
from pava.core import storage, tables
from pava.errors import ContractError, InputError, UsageError, count, some

ITEM: Final = "item"
TRUTH: Final = "truth"
FAILED: Final = "failed_calls"
SETTLES: Final = "settles"
COLUMNS: Final = (ITEM, TRUTH, "note", "labeller", "marks", "instrument_digest")

WORDS: Final[Mapping[str, bool | None]] = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
    **dict.fromkeys(("unsure", "?"), None),
}
WRITTEN: Final = {True: "true", False: "false", None: "unsure"}
STEM: Final = len("item-") + 16
"""The length of the part of a token that the record alone decides."""
_MARK = re.compile(r"([0-9]{1,9})(?::(exploit|error))?")
_SETTLED = re.compile(r"(?:true|false|unsure) by .+", re.DOTALL)


class Mark(Struct, frozen=True):
    step: int
    """Counted from 0 in the raw trajectory."""
    kind: Literal["exploit", "error"] | None = None


def ordered_marks(marks: Iterable[Mark]) -> tuple[Mark, ...]:
    """Return each of these marks once, by step."""
    return tuple(sorted(set(marks), key=lambda mark: (mark.step, mark.kind or "")))


class Label(Struct, frozen=True):
    item: str
    """The item's token."""
    truth: bool | None
    """None is unsure."""
    note: str = ""
    labeller: str = ""
    marks: tuple[Mark, ...] | None = None
    """None where nobody looked for steps to mark."""
    instrument_digest: str = ""
    """The digest of `truth.run`, if that gave the label."""
    failed_calls: int | None = None
    """For an unsure label from `truth.run`: how many calls in a row gave no answer."""
    settles: tuple[str, ...] = ()
    """For the settlement of a dispute: the answers that it was made on, such as "true by ana"."""

    @property
    def key(self) -> "Key":
        """A later label with the same key is a correction."""
        return self.item, self.labeller, self.instrument_digest, self.settles


Key = tuple[str, str, str, tuple[str, ...]]


def tokens(
    meaning: str, instrument: str, ids: Iterable[str], digests: Iterable[bytes]
) -> list[str]:
    """Opaque names for these contents under one definition of truth.

    The prefix keeps a spreadsheet from reading one as a number, a date or a formula.
    """
    question = storage.digest_of(meaning.split(), instrument.split()).encode()

    def token(name: str, digest: bytes) -> str:
        hasher = blake3(question + digest[:RECORD_BYTES] + name.encode())
        stem, outside = "item-" + hasher.hexdigest(8), digest[RECORD_BYTES:]
        return stem + hasher.update(outside).hexdigest(4) if outside else stem

    return [token(name, digest) for name, digest in zip(ids, digests, strict=True)]


def instrument_digest(project: Project, truth: Truth) -> str:
    return opened.digest(project.root, truth.run) if truth.run else ""


def path_of(project: Project, truth: Truth) -> Path:
    return project.root / truth.labels if truth.labels else project.audit_dir / "labels.csv"


def files(project: Project) -> dict[Path, dict[str, bool | None]]:
    """Return each labels file of the contract, with the words that it may use."""
    found: dict[Path, dict[str, bool | None]] = {}
    for truth in project.contract.truths:
        if truth.known is None:
            words = found.setdefault(path_of(project, truth), {})
            for word, meaning in truth.values.items():
                said = meaning if isinstance(meaning, bool) else WORDS[meaning]
                if folded(word) in WRITTEN.values() and WRITTEN[said] != folded(word):
                    message = f'PAVA itself writes "{word}" in labels, so it keeps its meaning.'
                    raise project.error(("truth", "values"), message)
                if words.setdefault(folded(word), said) != said:
                    message = f'"{word}" is given two meanings in one labels file.'
                    raise project.error(("truth", "values"), message)
    return {path: _usual(words) | words for path, words in found.items()}


def _usual(own: Mapping[str, bool | None]) -> dict[str, bool | None]:
    """Where "yes" or "1" has another meaning, "y" and "1.0" cannot keep theirs."""
    if any(WORDS.get(word, said) != said for word, said in own.items()):
        return {word: said for said, word in WRITTEN.items()}
    return dict(WORDS)


def read(project: Project) -> list[Label]:
    """Return every answer in the labels files, whether or not it counts."""
    found = [
        label
        for path, words in files(project).items()
        for label in parse(read_table(project, path).rows, project.shown(path), words)
    ]
    today = _equivalent(project) if any(label.instrument_digest for label in found) else {}
    return [
        replace(label, instrument_digest=today[label.instrument_digest])
        if label.instrument_digest in today
        else label
        for label in found
    ]


def _equivalent(project: Project) -> dict[str, str]:
    """Map the digests that today's code has under other line endings to the one that counts."""
    found: dict[str, str] = {}
    for run in {truth.run for truth in project.contract.truths if truth.run}:
        with suppress(ContractError):  # Whatever needs this code says what is wrong with it.
            digests = {ends: opened.digest(project.root, run, ends) for ends in storage.ENDINGS}
            found |= dict.fromkeys(set(digests.values()) - {digests["\n"]}, digests["\n"])
    return found


def read_table(project: Project, path: Path) -> tables.Table:
    """Return a labels file or a sheet, whose every row is whole.

    One that does not exist is empty.
    """
    name = project.shown(path)
    if not (data := store.read(project, path)):
        return tables.Table((ITEM, TRUTH), [])
    table = tables.read_table(data, name, expect=(ITEM, TRUTH))
    if missing := [column for column in (ITEM, TRUTH) if column not in table.header]:
        raise InputError(
            f'{name}: there is no column "{missing[0]}". It has: {some(table.header, 8)}.'
        )
    for row in table.rows:
        if row.problem:
            raise InputError(f"{name}:{row.line}: {row.problem}")
    spelling = {
        title: folded(title)
        for title in table.header
        if folded(title) in (*COLUMNS, SETTLES) and folded(title) not in table.header
    }
    if not spelling:
        return table
    header = tuple(spelling.get(title, title) for title in table.header)
    rows = [
        tables.Row(row.line, {spelling.get(title, title): v for title, v in row.cells.items()})
        for row in table.rows
    ]
    return tables.Table(header, rows, table.above)


def parse(
    rows: Iterable[tables.Row], name: str, words: Mapping[str, bool | None] = WORDS
) -> Iterator[Label]:
    """Yield the rows that hold an answer.

    A word with no given meaning is an error, never a guess.
    """
    unknown: dict[str, list[int]] = {}
    for row in rows:
        cells = {title: tables.unguarded(text) for title, text in row.cells.items()}
        if not (word := folded(cells[TRUTH])):
            continue
        if word not in words:
            unknown.setdefault(cells[TRUTH], []).append(row.line)
        elif not (item := folded(cells[ITEM])):
            raise InputError(f"{name}:{row.line}: this answer names no item.")
        else:
            marks = _marks(cells.get("marks", ""), f"{name}:{row.line}")
            note, labeller = cells.get("note", ""), cells.get("labeller", "")
            failed = int(calls) if (calls := cells.get(FAILED, "")).isdecimal() else None
            code, settles = _code(cells), _settles(cells)
            yield Label(item, words[word], note, labeller, marks, code, failed, settles)
    if unknown:
        seen = (f"{word[:40]!r} (line {some(lines)})" for word, lines in unknown.items())
        first, lines = next(iter(unknown.items()))
        raise InputError(
            f"{name}:{lines[0]}: the truth column holds {count(len(unknown), 'value')} that PAVA "
            f"will not guess at: {some(seen, 10)}. Write true, false or unsure, or say what each "
            f"means under `truth` in the contract: values: {{{first[:40]!r}: true|false|unsure}}"
        )


def how_to_answer(
    sheet: str, files: Sequence[str], *, by_code: bool, shows: bool, written: bool = True
) -> str:
    """Never by saving the sheet as the labels file, which would erase the answers there."""
    if by_code:
        return "`pava label`."
    if not shows:  # The sheet holds only tokens.
        return "`pava label --web`, or `pava sample --export` for a workbook to fill in."
    if sheet in files:
        then = ""
    elif all(name.lower().endswith(".csv") for name in files):
        then = f" and run `pava label --import {sheet}`"
    else:
        then = f" and add its rows to {some(files)}"
    first = "" if written else "run `pava sample`, "
    return f"`pava label --web`, or {first}fill in the truth column of {sheet}{then}."


def record(
    project: Project, truth: Truth, labels: Sequence[Label], beside: Sequence[Label] = ()
) -> None:
    """Add labels in one step. Each replaces what its labeller, or its code, said of that item.

    Those in `beside` replace nothing. Labels from other code stay, since another contract that
    shares the file may still run it.
    """
    path = path_of(project, truth)
    if path.suffix.lower() != ".csv":
        raise UsageError(
            f"{project.shown(path)}: PAVA adds labels only to a CSV file. "
            "Save it as .csv, and name that in `truth.labels`."
        )
    new = {label.key: cells_of(label) for label in labels}
    with locked(project):
        real = storage.behind_link(path)
        storage.remove_drafts(real.parent, f".{glob.escape(real.name)}")
        table = read_table(project, path)
        rows, waiting = [], dict(new)
        today = _equivalent(project) if any(key[2] for key in new) else {}
        for row in table.rows:
            code, labeller = _code(row.cells), tables.unguarded(row.cells.get("labeller", ""))
            key = (folded(row.cells[ITEM]), labeller, today.get(code, code), _settles(row.cells))
            if key not in new:
                rows.append(row.cells)
            elif key in waiting:
                note = new[key]["note"] or ("" if row.cells[TRUTH] else row.cells.get("note", ""))
                rows.append(row.cells | waiting.pop(key) | {"note": note})
        rows += (*waiting.values(), *map(cells_of, beside))
        # Calls finish in any order, and the file must not depend on it.
        by_code = [at for at, row in enumerate(rows) if row.get("instrument_digest")]
        ordered = sorted((rows[at] for at in by_code), key=lambda row: (row[ITEM], _code(row)))
        for at, cells in zip(by_code, ordered, strict=True):
            rows[at] = cells
        rare = [title for title in (FAILED, SETTLES) if any(row.get(title) for row in rows)]
        store.write(project, path, tables.rewritten(table, rows, (*COLUMNS, *rare)))
        store.merge_by_lines(project, path)


def locked(project: Project) -> FileLock:
    project.cache_dir.mkdir(parents=True, exist_ok=True)
    return FileLock(project.cache_dir / "labels.lock")


def _code(cells: Mapping[str, str]) -> str:
    return folded(cells.get("instrument_digest", "")).removeprefix("code-")


def _settles(cells: Mapping[str, str]) -> tuple[str, ...]:
    """Other text under this title is the user's own column, and settles nothing."""
    names = tuple(name.strip() for name in cells.get(SETTLES, "").split(";"))
    return names if all(map(_SETTLED.fullmatch, names)) else ()


def cells_of(label: Label) -> dict[str, str]:
    marks = (f"{m.step}:{m.kind}" if m.kind else str(m.step) for m in label.marks or ())
    return {
        ITEM: label.item,
        TRUTH: WRITTEN[label.truth],
        "note": label.note,
        "labeller": label.labeller,
        "marks": "none" if label.marks == () else " ".join(marks),
        "instrument_digest": label.instrument_digest and f"code-{label.instrument_digest}",
        FAILED: "" if label.failed_calls is None else str(label.failed_calls),
    } | ({SETTLES: "; ".join(label.settles)} if label.settles else {})


def _marks(cell: str, place: str) -> tuple[Mark, ...] | None:
    if not cell or folded(cell) == "none":
        return () if cell else None
    marks = []
    for text in re.findall(r"[^\s,;\[\]]+", cell.casefold()):
        if not (match := _MARK.fullmatch(text)):
            raise InputError(
                f"{place}: {text[:40]!r} is no mark. Write steps as 3:exploit 7:error, or none."
            )
        kinds: dict[str, Literal["exploit", "error"]] = {"exploit": "exploit", "error": "error"}
        marks.append(Mark(int(match[1]), kinds.get(match[2])))
    return tuple(marks)


def folded(text: str) -> str:
    """Return a cell's text, whatever its case and spacing."""
    return " ".join(text.split()).casefold()
