"""Finds the releases that still hold something that was taken down."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal

import polars as pl
from msgspec import Struct

from pava import steps
from pava.contracts.project import Project
from pava.core import rawjson, storage, workers
from pava.core.usercode import UserCode
from pava.curate import taken
from pava.errors import InputError, PavaError, RecordError, count
from pava.findings import Decided, Decision, Finding
from pava.history import revision as history_revision
from pava.history.release import COLUMNS, ITEMS, Release
from pava.indexing.containers import Reader
from pava.indexing.layout import Block, Layout
from pava.lineage.aliases import IS_ALIAS
from pava.lineage.inputs import InputFile
from pava.lineage.takedowns import Entry, recogniser
from pava.publishing import build_info, remote

Status = Literal["serves", "names", "unreadable", "clean", "absent", "purged"]
"""`names`: only its lineage holds the id. `absent`: the revision has no release."""
HOLDS: tuple[Status, ...] = ("serves", "names")
SERVED = "takedown.served"
LINEAGE = (COLUMNS, ITEMS)


class Served(Struct, frozen=True):
    release: str
    """A folder, `REVISION:FOLDER`, or the URL of one release's own folder."""
    status: Status
    items: tuple[str, ...] = ()
    """The ids under which it holds them."""
    note: str = ""


class Check(Struct, Decided, frozen=True, kw_only=True):
    format: int = 1
    decision: Decision
    releases: list[Served]

    @classmethod
    def of(cls, releases: Sequence[Served]) -> "Check":
        statuses = {each.status for each in releases}
        decision: Decision = "inconclusive" if "unreadable" in statuses else "pass"
        return cls(decision="fail" if statuses & {*HOLDS} else decision, releases=list(releases))


class Search:
    """A look for these entries. Unless `deep`, it goes by the lineage and reads no data file."""

    def __init__(self, project: Project, entries: Sequence[Entry], *, deep: bool = True) -> None:
        self.project, self.entries, self.deep = project, entries, deep

    def in_folder(self, folder: Path, name: str) -> Served:
        def listed() -> list[str]:
            return [p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()]

        return self._judged(name, lambda: Release(folder, name), listed)

    def at_revision(self, rev: str) -> list[Served]:
        """Look at the release of each contract. An unknown revision raises UsageError."""
        try:
            with history_revision.at(self.project.root, rev) as revision:
                found = []
                for folder, names in _releases_at(revision).items():
                    opened = partial(Release.at, revision, folder)
                    found.append(self._judged(f"{rev}:{folder}", opened, names.copy))
                return found or [Served(rev, "absent")]
        except InputError as error:
            return [Served(rev, "unreadable", note=str(error))]

    def at_url(self, url: str, *, current: bool = True) -> list[Served]:
        """Look at every release under a URL, or only at those that were superseded."""
        try:
            base = storage.locate("", url)
            if (committed := remote.committed(url)) is None:
                return [self.in_remote(base)]
            own = committed.folder
            found = [self.in_remote(base / own)] if current else []
        except InputError as error:
            return [Served(url, "unreadable", note=str(error))]
        try:
            return found + [self.in_remote(base / n) for n in remote.folders(url) if n != own]
        except InputError as error:
            return [*found, Served(url, "unreadable", note=str(error))]

    def in_remote(self, folder: Path) -> Served:
        with TemporaryDirectory(prefix="pava-") as scratch:
            fetch = partial(remote.fetch, folder, Path(scratch))
            opened = partial(Release, Path(scratch), str(folder), fetch)
            return self._judged(str(folder), opened, partial(remote.files, folder))

    def _judged(
        self, name: str, opened: Callable[[], Release], listed: Callable[[], list[str]]
    ) -> Served:
        try:
            release = opened()
            release.require_intact(*LINEAGE)
            rows = self._in_lineage(release)
            if len(shipped := rows.filter(fate="released")["id"]):
                return Served(name, "serves", tuple(shipped))
            if self.deep and (copies := self._in_data(release)):
                return Served(name, "serves", copies)
            if rows.height and release.lineage.map.id:
                return Served(name, "names", tuple(rows["id"].unique(maintain_order=True)))
            if stray := [n for n in listed() if _is_data(n) and n not in release.manifest.files]:
                raise InputError(f"{name}/{min(stray)} is no part of the release, and was not read")
        except (PavaError, OSError) as error:
            return Served(name, "unreadable", note=str(error))
        return Served(name, "clean")

    def _in_lineage(self, release: Release) -> pl.DataFrame:
        rows = release.lineage.select(~IS_ALIAS, columns=["id", "fate", "digest"])
        is_taken = recogniser(release.manifest.contract_path, self.entries)
        found = map(is_taken, rows["id"], rows["digest"].bin.encode("hex"))
        return rows.filter(pl.Series(list(found), dtype=pl.Boolean))

    def _in_data(self, release: Release) -> tuple[str, ...]:
        """Return the copies that have another id and other bytes than any that was taken down."""
        release.require_intact(*filter(_is_data, release.manifest.files))
        found = set()
        for columns in {entry.columns for entry in self.entries if entry.content}:
            known = {entry.content for entry in self.entries if entry.columns == columns}
            own = contents(self.project, release, columns)
            found |= {item for item, key in own if key[1:] in known}
        return tuple(sorted(found))


def _is_data(name: str) -> bool:
    return name.startswith("data/") and not name.endswith("/.DS_Store")


def _releases_at(revision: history_revision.Revision) -> dict[str, list[str]]:
    """Return the files in each folder that holds a release, or some of one."""
    found: dict[str, list[str]] = {}
    for top, depth in (("release", 1), ("releases", 2)):
        for path in revision.files(top) if revision.exists(top) else ():
            parts = PurePosixPath(path).parts
            if len(parts) > depth:
                found.setdefault("/".join(parts[:depth]), []).append("/".join(parts[depth:]))
    return found


def contents(
    project: Project, release: Release, columns: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    """Yield the id and the `content_key` of each row, once for each dialect that reads it."""
    contract, described = release.project.contract, release.lineage.map
    section = (contract.corpus and contract.corpus.steps) or contract.steps
    keys: tuple[tuple[str, ...], ...] = ((described.steps,),) if described.steps else ()
    dialects = {source.dialect for source in described.sources}
    if contract.corpus and section:
        keys, dialects = section.keys, {section.dialect}
    elif described.conversions:
        keys, dialects = (("messages",),), {None}
    layouts = [
        Layout(None, {}, (), keys[-1], _dialect(project, name), None, keys[:-1])
        for name in (dialects if keys else ())
    ]
    names = list(filter(_is_data, release.manifest.files))
    paths = [release.path(name) for name in names]
    read = partial(_contents, layouts, columns)
    found = workers.run(read, paths, [path.stat().st_size for path in paths], "Recognising")
    for name, rows in zip(names, found, strict=True):
        for number, (item, own) in enumerate(rows):
            if not own:
                raise InputError(f"{release.name}/{name}: the steps of row {number} cannot be read")
            yield from ((f"{name}#/{number}" if contract.corpus else item, key) for key in own)


def _dialect(project: Project, name: str | None) -> steps.Dialect:
    """A release may be a stranger's, so only the code that the project itself names is run."""
    if name is None or ".py:" not in name:
        return name
    if name not in build_info.functions(project.contract.model_dump()):
        raise InputError(f"its steps need the dialect {name}, which the contract does not name")
    return UserCode.find(project.root, name)


def _contents(
    layouts: Sequence[Layout], columns: tuple[str, ...], path: Path
) -> list[tuple[str, list[str]]]:
    file = InputFile(str(path), "", path.stat().st_size, path.suffix[1:], "source", 0)
    found = []
    for row in Reader(Block("", file, 0), Layout(None, {})):
        top: dict[str, rawjson.Json] = {}
        with suppress(RecordError):  # A pipeline's row may be a bare list of messages.
            top = {**rawjson.members(row.raw)}
        cells = [top.get(name) for name in columns]
        keys = [] if layouts else [taken.content_key(None, cells)]
        for layout in layouts:
            with suppress(RecordError):
                trajectory = steps.read(layout.steps_in(top, row.raw), layout.dialect)
                keys.append(taken.content_key(trajectory, cells))
        found.append((str(rawjson.loads(top.get("id", b"null"))), keys))
    return found


def warnings(project: Project, entries: Sequence[Entry], url: str) -> Iterator[Finding]:
    """Name each superseded release at a URL whose lineage has something that was taken down."""
    for each in Search(project, entries, deep=False).at_url(url, current=False):
        if each.status in HOLDS:
            cause = f"{each.release} still holds {count(len(each.items), 'item')} taken down."
            advice = f"Run `pava takedown --purge {url}`."
            yield Finding(SERVED, each.release, "warn", cause, advice=advice)
        elif each.status == "unreadable":
            cause = f"{each.release} may hold what was taken down, and cannot be read: {each.note}"
            yield Finding(SERVED, each.release, "warn", cause, advice="Remove it by hand.")
