"""Adds the chosen items, and their duplicates, to the record of takedowns."""

import re
from collections.abc import Collection, Sequence

import polars as pl
from msgspec import Struct

from pava.audit import store
from pava.commands.takedowns import served
from pava.contracts.project import Project
from pava.core import fields
from pava.core.expressions import HIDDEN
from pava.core.spill import Table
from pava.curate import taken
from pava.history.release import Release
from pava.indexing.assemble import places
from pava.indexing.index import Index
from pava.lineage import takedowns
from pava.lineage.takedowns import Entry

_TELLING = 3
"""A shorter value would be found in any reason by chance."""


class Reached(Struct, frozen=True):
    id: str
    fate: str
    """After the filters, and before this takedown and the audit."""
    pool: str | None
    source: str
    """Its place in the raw data, or the release if only that still has it."""
    duplicate: bool
    """It was not asked for, but repeats an item that was."""


class Takedown(Struct, frozen=True, kw_only=True):
    format: int = 1
    record: str
    """The file that holds the takedowns."""
    reason: str
    """As it is stored, without the values that were asked for and the ids that were reached."""
    items: list[Reached]
    added: int
    """The entries that the record gained, or with `dry_run` would gain."""
    dry_run: bool
    undecided: list[str]
    """Records for which the predicate is null. They were not taken down."""
    unrecognised: list[str]
    """Items whose content does not tell them from others, so that a new id would hide them."""
    cleared: list[str]
    """The project's files from which their text was cleared, or with `dry_run` would be."""
    notes: list[str]


def without_values(reason: str, values: Collection[str]) -> str:
    """Return a reason that does not repeat what the record leaves out."""
    for value in sorted(values, key=len, reverse=True):
        if len(bare := "".join(value.split())) >= _TELLING and len(bare) <= len(reason):
            pattern = r"\s*".join(map(re.escape, bare))
            reason = re.sub(rf"(?<!\d){pattern}(?!\d)", HIDDEN, reason, flags=re.IGNORECASE)
    return reason


def with_duplicates(
    project: Project, index: Index, items: Table, chosen: pl.Series
) -> tuple[pl.Series, list[Entry]]:
    """Return the chosen records with their copies and twins, and an entry for each.

    A twin is an item that a filter took for a duplicate, or the one that it kept instead.
    """
    ids, twins = items[fields.ID], items[fields.TWIN]
    twins = twins.set(items[fields.FATE] == "superseded", None)
    while True:
        entries = taken.entries_for(project, index, chosen)
        wider = chosen | taken.reasons(project, index, entries).is_not_null()
        wider |= ids.is_in(twins.filter(wider).implode())
        wider |= twins.is_in(ids.filter(wider).implode()).fill_null(False)
        if wider.equals(chosen):
            return chosen, entries
        chosen = wider


def reached(index: Index, items: Table, chosen: pl.Series, asked: pl.Series) -> list[Reached]:
    rows = items.filter(chosen)
    own = rows.frame(fields.ID, fields.FATE, fields.POOL)
    own = own.with_columns(source=places(rows, index.files), duplicate=~asked.filter(chosen))
    return [Reached(*row) for row in own.iter_rows()]


def of_release(project: Project, release: Release, rows: pl.DataFrame) -> list[Entry]:
    """Return an entry for each of these rows of a release's lineage, whose raw records are gone."""
    contents, wanted = dict[str, tuple[str, tuple[str, ...]]](), set(rows["id"])
    types = {name: column.type for name, column in release.lineage.map.columns.items()}
    for columns in taken.columns_to_try(release.project.contract, types)[:2]:
        for item, key in served.contents(project, release, columns):
            if item in wanted and taken.is_long(key):
                contents.setdefault(item, (key, columns))
    entries = []
    for item, digest in rows.select("id", "digest").iter_rows():
        key, columns = contents.get(item, ("", ()))
        named = item if release.lineage.map.id else None
        entries.append(taken.entry(project, named, [digest], key, columns))
    return entries


def add(project: Project, entries: Sequence[Entry], *, dry_run: bool) -> int:
    """Add those entries that the record lacks, and count them."""
    known = takedowns.load(project)
    sums = {entry.checksum for entry in known}
    new = list({e.checksum: e for e in entries if e.checksum not in sums}.values())
    if new and not dry_run:
        store.merge_by_lines(project, project.takedowns)
        store.write(project, project.takedowns, takedowns.encode([*known, *new]))
    return len(new)
