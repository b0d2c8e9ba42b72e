"""A release of a pipeline's rows: against its recorded match, the corpus, and the raw items."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from pava.commands.verification import plain_cells, plain_records, plain_steps
from pava.commands.verification.data_files import value_digests
from pava.commands.verification.model import Fault, Notes
from pava.commands.verification.plain_records import Record
from pava.commands.verification.replay import Locate
from pava.core import rawjson, storage, workers
from pava.core.paths import split_path
from pava.core.usercode import UserCode
from pava.curate.pipeline import parts, record, sources, work
from pava.curate.pipeline.model import Alignment
from pava.errors import count, some
from pava.history.release import Release
from pava.indexing.layout import Layout
from pava.lineage import manifest, model
from pava.lineage.aliases import is_alias
from pava.lineage.inputs import place

MATCH = f"{manifest.LINEAGE}/{record.NAME}"
_Span = tuple[int, int]


class _Claim(NamedTuple):
    """What the lineage says that a row holds of an item."""

    data: str
    row: int
    item: str
    span: _Span
    """Where the row lies in the scratch file."""
    actions: str
    observations: str
    changes: int | None
    inventions: int | None


class _Realign(NamedTuple):
    described: model.ColumnMap
    file: model.File
    path: Path
    dialect: str | UserCode | None
    layout: Layout
    scratch: Path
    claims: dict[tuple[int | None, str], tuple[int, list[_Claim]]]
    """By the place of each item: its number of steps, and its rows."""


def check(
    release: Release,
    locate: Locate | None,
    raw: Mapping[int, Path],
    dialects: Mapping[str, UserCode],
    notes: Notes,
) -> None:
    """Follow each released row to the pipeline's file, and to the raw item that it came from."""
    rows, files = record.read(release.path(MATCH).parent)
    _fits_the_items(release, rows, notes)
    shipped = rows.drop_nulls("data")
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "rows")
        held = _held(release, shipped, scratch, notes)
        named = {n: file for n, file in enumerate(files) if not is_alias(file.path)}
        paths = {n: path for n, file in named.items() if locate and (path := locate(file))}
        _are_the_pipelines(release, shipped, named, paths, held, notes)
        if raw:
            _realign(release, shipped, raw, dialects, held, scratch, notes)


def _fits_the_items(release: Release, rows: pl.DataFrame, notes: Notes) -> None:
    items = release.rows.filter(pl.col("fate") == "released")
    pools = dict(items.select("id", "pool").iter_rows())
    held: dict[str, tuple[str, str]] = {}
    for row in rows.iter_rows(named=True):
        for item, *letters in zip(row["items"], row["actions"], row["observations"], strict=True):
            held[item] = sources.united(held.get(item), *letters)
        own = {pools[item] for item in row["items"] if item in pools}
        if (name := row["data"]) and release.manifest.data[name].pool not in own:
            text = "comes from no released item of this pool"
            notes.add(Fault("rows", name, text, row["data_row"]))
        elif not name and row["items"] and all(item in pools for item in row["items"]):
            text = "was released, but no data file holds one of its rows"
            notes.add(Fault("rows", MATCH, text, item=row["items"][0]))
    for item, steps, kept in items.select("id", "n_steps", "kept").iter_rows():
        left = [n for n, gone in enumerate(sources.lost(*held.get(item, ("", "")))) if not gone]
        if item not in held or left != (list(range(steps)) if kept is None else kept):
            notes.add(Fault("rows", MATCH, "has other steps than the lineage kept", item=item))
    notes.same("rows", manifest.NAME, "`rows`", release.manifest.rows, rows["data"].count())
    notes.checked.append("Each row comes from a released item, and holds the steps that were kept.")


def _held(
    release: Release, shipped: pl.DataFrame, scratch: Path, notes: Notes
) -> dict[tuple[str, int], tuple[bytes, _Span]]:
    """Copy the data files' rows to the scratch file, and return each one's digest and span."""
    found = {}
    with scratch.open("wb") as file:
        for name, data in release.manifest.data.items():
            path, number = release.path(name), 0
            for number, own in enumerate(_records(path, path.suffix[1:], None), 1):
                text = rawjson.dumps(own.value)
                found[name, number - 1] = (_digest(own), (file.tell(), len(text)))
                file.write(text)
            notes.same("cells", name, "the number of rows", data.rows, number)
            listed = sorted(shipped.filter(pl.col("data") == name)["data_row"])
            if listed != list(range(number)):
                notes.add(Fault("rows", name, f"does not hold the rows that {MATCH} lists"))
    return found


def _are_the_pipelines(
    release: Release,
    shipped: pl.DataFrame,
    files: Mapping[int, model.File],
    paths: Mapping[int, Path],
    held: Mapping[tuple[str, int], tuple[bytes, _Span]],
    notes: Notes,
) -> None:
    section = release.project.contract.corpus
    assert section is not None
    keys = None if section.records is None else split_path(section.records)
    for number, path in paths.items():
        file = files[number]
        if not storage.is_copy(path, file.digest):
            text = "is not the file that the release was made from. See --rev and --no-raw"
            notes.add(Fault("inputs", file.path, text))
        made = {(r.line, r.pointer): _digest(r) for r in _records(path, file.container, keys)}
        own = shipped.filter(pl.col("file") == number)
        for name, row, *at in own.select("data", "data_row", "line", "pointer").iter_rows():
            notes.replayed += 1
            if (name, row) in held and held[name, row][0] != made.get(tuple(at)):
                notes.add(Fault("replay", name, f"is not what {place(file.path, *at)} holds", row))
    if paths:
        notes.checked.append(
            f"The rows are those in {count(len(paths), 'file')} of the pipeline's."
        )
    if absent := [file.path for n, file in files.items() if n not in paths]:
        notes.incomplete |= bool(paths)
        notes.not_checked.append(f"That the rows are those of {some(absent)}: not read.")


def _realign(
    release: Release,
    shipped: pl.DataFrame,
    raw: Mapping[int, Path],
    dialects: Mapping[str, UserCode],
    held: Mapping[tuple[str, int], tuple[bytes, _Span]],
    scratch: Path,
    notes: Notes,
) -> None:
    contract, described = release.project.contract, release.lineage.map
    assert contract.corpus is not None
    steps = contract.corpus.steps or contract.steps
    assert steps is not None
    declared = steps.dialect if contract.corpus.steps else None
    names = [declared, *(source.dialect for source in described.sources)]
    if any(".py:" in name and name not in dialects for name in filter(None, names)):
        notes.not_checked.append("What the rows hold of their items: only your own dialect is run.")
        return
    *before, last = steps.keys
    layout = Layout(None, {}, (), last, dialects.get(declared or "", declared), None, (*before,))
    claims = defaultdict(list)
    for row in shipped.iter_rows(named=True):
        at, counts = (row["data"], row["data_row"]), (row["changes"], row["inventions"])
        for item, acted, seen in zip(
            row["items"], row["actions"], row["observations"], strict=True
        ):
            claims[item].append(_Claim(*at, item, held[at][1], acted, seen, *counts))
            counts = (None, None)
    items = release.rows.filter(pl.col("fate") == "released")
    tasks = []
    for (number,), own in items.group_by("file", maintain_order=True):
        if number in raw:
            file = described.files[number]
            name = described.sources[file.number].dialect
            places = own.select("id", "line", "pointer", "n_steps").iter_rows()
            wanted = {(line, at): (n, claims[item]) for item, line, at, n in places}
            bare, dialect = replace(described, files=()), dialects.get(name or "", name)
            tasks.append(_Realign(bare, file, raw[number], dialect, layout, scratch, wanted))
    for faults in workers.run(_faults, tasks, [task.file.size for task in tasks], "Aligning"):
        for fault in faults:
            notes.add(fault)
    notes.checked.append("What each row holds of its item, aligned again from the raw record.")


def _faults(task: _Realign) -> list[Fault]:
    source, faults = task.described.sources[task.file.number], []
    with task.scratch.open("rb") as scratch:
        for own in plain_cells.read(task.described, task.file, task.path):
            if (wanted := task.claims.get((own.line, own.pointer))) is None:
                continue
            whole = rawjson.dumps(plain_steps.steps(own, source, task.described.edition))
            raw = parts.of_json(whole, task.dialect)
            for claim in wanted[1]:
                scratch.seek(claim.span[0])
                row = work.of_row(task.layout, scratch.read(claim.span[1]))
                if not any(_agrees(claim, each) for each in work.placements(raw, row, wanted[0])):
                    at = place(task.file.path, own.line, own.pointer)
                    text = f"does not hold of {at} what the lineage says"
                    faults.append(Fault("replay", claim.data, text, claim.row, claim.item))
    return faults


def _agrees(claim: _Claim, found: Alignment) -> bool:
    return (
        (claim.actions, claim.observations) == (found.actions, found.observations)
        and claim.changes in (None, len(found.changes))
        and claim.inventions in (None, len(found.inventions))
    )


def _records(path: Path, container: str, keys: tuple[str, ...] | None) -> Iterator[Record]:
    return plain_records.records(path, container, keys, (), None, model.EDITION, ())


def _digest(own: Record) -> bytes:
    return value_digests([own.value])[0]
