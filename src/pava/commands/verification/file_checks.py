"""A release's files against its manifest and attestation, and its cells against their digests."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from blake3 import blake3

from pava.commands.verification import data_files
from pava.commands.verification.data_files import FILE, POOL, ROW, Wanted
from pava.commands.verification.model import Fault, Notes
from pava.core import storage, workers
from pava.curate.pipeline import record
from pava.errors import count, some
from pava.history.release import Release
from pava.lineage import manifest, store
from pava.publishing import attestation, card, contents, digests
from pava.publishing.data import DataFile

_NOT_OURS = (".git", ".gitattributes", ".cache")
"""What a download from a hub adds at the top."""


class _FileDigests(NamedTuple):
    blake3: str
    sha256: str
    endings: storage.Endings
    """Those that the file was given first, to make it the manifest's."""


def present(release: Release, notes: Notes) -> set[str]:
    """Check each file's digests, and return the paths that are there."""
    folder, stated = release.path(""), release.manifest
    entries = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*")}
    paths = {name for name, path in entries.items() if path.is_file()}
    links = {name for name, path in entries.items() if path.is_symlink()} - paths
    added = (paths | links) - stated.files.keys() - {manifest.NAME}
    ignored = {p for p in added if p.partition("/")[0] in _NOT_OURS or Path(p).name == ".DS_Store"}
    if ignored:
        notes.not_checked.append(f"Files that other tools keep here: {some(sorted(ignored))}.")
    paths -= {*ignored, manifest.NAME}
    files = [(folder / name, stated.files.get(name)) for name in sorted(paths)]
    found = dict(zip(sorted(paths), workers.run_reads(_digests, files), strict=True))
    if converted := [name for name, own in found.items() if own.endings]:
        notes.not_checked.append(
            f"Line endings, which git converts. They differ in {some(converted)}."
        )
    for name in sorted(paths | stated.files.keys()):
        if name not in paths:
            notes.add(Fault("files", name, "is missing"))
        elif name not in stated.files:
            notes.add(Fault("files", name, "was added: the manifest does not list it"))
        elif found[name].blake3 != stated.files[name]:
            notes.add(Fault("files", name, "was changed: its digest is not the manifest's"))
    for name in sorted(links & added - ignored):
        notes.add(Fault("files", name, "was added: it is a link that the manifest does not list"))
    named = {fault.file for fault in notes.faults}
    if storage.digest(storage.to_json(stated.checksummed())) != release.digest:
        notes.add(Fault("files", manifest.NAME, "was changed after it was sealed"))
    with notes.reading("files", attestation.NAME):
        attested, sha256s = _subjects(release), {name: own.sha256 for name, own in found.items()}
        for name in sorted((paths | attested.keys()) - named - {attestation.NAME}):
            if attested.get(name) != sha256s.get(name):
                how = "changed" if name in attested else "added"
                text = f"was {how if name in paths else 'removed'}, as the attestation shows"
                notes.add(Fault("files", name, text))
    notes.checked.append(f"The digests of {count(len(paths), 'file')}; none is added or missing.")
    return paths


def cells(release: Release, paths: set[str], wanted: Wanted, notes: Notes) -> pl.DataFrame:
    """Check the data files, and return their rows as `data_files` reads them."""
    stated = release.manifest
    names = sorted(name for name in paths if name in stated.data or name.startswith("data/"))
    recorded = _recorded(release) if manifest.CELLS in paths else {}
    frames = [data_files.no_rows(wanted)]
    for name, result in zip(names, data_files.read(release, names, wanted), strict=True):
        if isinstance(result, str):
            notes.add(Fault("cells", name, result))
            continue
        found, rows = result
        frames.append(rows)
        if (data := stated.data.get(name)) is None:
            notes.add(Fault("cells", name, "is not among the manifest's data files"))
            continue
        notes.same("cells", name, "the number of rows", data.rows, found.rows)
        notes.same("cells", name, "the list of columns", [*stated.columns], [*found.columns])
        own = recorded.get(name, b"")
        if not _name_cells(name, found, own, rows["id"], notes):
            if found.content != data.content:
                notes.add(Fault("cells", name, "does not hold the values that were released"))
            elif found.cells != own:
                notes.add(Fault("cells", manifest.CELLS, f"does not fit {name}"))
        if strays := set(rows[POOL].unique()) - {data.pool}:
            notes.add(Fault("cells", name, f"holds rows of other pools: {some(sorted(strays))}"))
    rows = pl.concat(frames)
    notes.checked.append(f"The digests of {count(rows.height * len(stated.columns), 'cell')}.")
    return rows


def rows_are_the_released(release: Release, rows: pl.DataFrame, notes: Notes) -> None:
    released = release.rows.filter(pl.col("fate") == "released").select("id", "pool")
    rows = rows.select(FILE, ROW, "id", pool=POOL)
    problems = {
        "is not among the released items of this pool in the lineage": rows.join(
            released, on=["id", "pool"], how="anti", maintain_order="left"
        ),
        "repeats an earlier row": rows.filter(~pl.col("id").is_first_distinct()),
        "is out of order": rows.filter((pl.col("id") < pl.col("id").shift()).over(FILE)),
    }
    for message, found in problems.items():
        for file, row, item, _ in found.iter_rows():
            notes.add(Fault("rows", file, message, row, item))
    for item, pool in released.join(rows, on="id", how="anti", maintain_order="left").iter_rows():
        own = [name for name, data in release.manifest.data.items() if data.pool == pool]
        file = own[0] if len(own) == 1 else "data"
        notes.add(Fault("rows", file, "was released, but no data file holds it", item=item))
    notes.same("rows", manifest.NAME, "`rows`", release.manifest.rows, released.height)
    notes.checked.append("The rows are the released items of the lineage, each once.")


def documents(release: Release, notes: Notes) -> None:
    """The card and the attestation say what the ledger says."""
    stated, project, report = release.manifest, release.project, release.report
    subjects, recorded = _subjects(release), _recorded(release)
    data = [
        DataFile(
            *(name, file.pool, file.rows, stated.files[name], file.split, stated.columns),
            content=file.content,
            cells=recorded[name],
            sha256=subjects[name],
            size=file.size,
            beyond_json=file.beyond_json,
        )
        for name, file in stated.data.items()
    ]
    expected = card.render(project, report, data)
    expected[attestation.NAME] = attestation.statement(report, subjects, project.text)
    written = {name: release.read(name) for name in expected if name in stated.files}
    differing = [name for name, content in expected.items() if written.get(name) != content]
    if differing and stated.writer != storage.own_code():
        notes.not_checked.append("The card's wording: another version of PAVA wrote it.")
        return
    for name in differing:
        notes.add(Fault("card", name, "is not what the ledger and the contract give"))
    own = [manifest.AUDIT, manifest.ANSWERS, manifest.CELLS, manifest.CONTRACT, manifest.LEDGER]
    own += [manifest.TAKEDOWNS, contents.NAME]
    matched = [record.NAME] if project.contract.corpus else []
    lineage = (f"{manifest.LINEAGE}/{name}" for name in (store.ITEMS, store.COLUMNS, *matched))
    for name in sorted(stated.files.keys() - {*expected, *stated.data, *own, *lineage}):
        notes.add(Fault("card", name, "is no file that PAVA writes"))
    notes.checked.append("The card and the attestation, written again from the ledger.")


def _digests(listed: tuple[Path, str | None]) -> _FileDigests:
    path, stated = listed
    found = []
    for endings in storage.ENDINGS:
        sha256, own = hashlib.sha256(), blake3()
        for chunk in storage.chunks(path, endings):
            sha256.update(chunk)
            own.update(chunk)
        found.append(_FileDigests(own.hexdigest(), sha256.hexdigest(), endings))
        if found[-1].blake3 == stated:
            return found[-1]
    return found[0]


def _subjects(release: Release) -> dict[str, str]:
    subjects = json.loads(release.read(attestation.NAME))["subject"]
    return {subject["name"]: subject["digest"]["sha256"] for subject in subjects}


def _recorded(release: Release) -> dict[str, bytes]:
    """Each data file's share of the cells' digests."""
    every, stated, start = release.read(manifest.CELLS), release.manifest, 0
    shares = {}
    for name, data in stated.data.items():
        end = start + data.rows * len(stated.columns) * digests.CELL_BYTES
        shares[name], start = every[start:end], end
    return shares


def _name_cells(
    name: str, found: digests.Digests, recorded: bytes, ids: pl.Series, notes: Notes
) -> bool:
    if not recorded or len(recorded) != len(found.cells):
        return False
    now, then = (digests.grid(each, len(found.columns)) for each in (found.cells, recorded))
    differing = np.argwhere(now != then).tolist()
    for row, column in differing:
        text = "is not the value that was released"
        notes.add(Fault("cells", name, text, row, ids[row], found.columns[column]))
    return bool(differing)
