"""`pava takedown`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from pava.api.impact import OPERATOR
from pava.api.stages import ContractPath, Run, opened
from pava.audit.clearing import Clearing, Today
from pava.commands.labelling import clearing as labelling
from pava.commands.takedowns import record
from pava.commands.takedowns.purge import purge as purged
from pava.commands.takedowns.record import Reached, Takedown
from pava.commands.takedowns.served import Check, Search, Served
from pava.commands.tracing import impact_predicate, snippets
from pava.contracts import reviewed
from pava.contracts.load import load
from pava.contracts.project import Project
from pava.core import expressions, fields, storage
from pava.core.spill import Table
from pava.curate import taken
from pava.errors import PavaError, UsageError, count, some, suggest
from pava.features.probes import store as probes
from pava.features.reviews import clearing as reviews
from pava.history import revision
from pava.history.snapshot import of_release
from pava.lineage import manifest, takedowns
from pava.lineage.aliases import IS_ALIAS
from pava.lineage.takedowns import Entry
from pava.publishing import remote

_NAMING = ("sources", "id")


def takedown(
    target: str | Path | Sequence[str | Path] = (),
    contract: ContractPath = None,
    *,
    reason: str | None = None,
    text: str | None = None,
    check: bool = False,
    purge: str | None = None,
    dry_run: bool = False,
) -> Takedown | Check:
    """Keep items out of every later release, or find and remove the releases that hold them.

    Args:
        target: A predicate or ids. With `check`, releases: folders, URLs or git revisions.
        contract: A contract's file or a project's folder. Default: the nearest project.
        reason: Why they are taken down. It is stored in the record, and never published.
        text: Take down the items that hold this text.
        check: Look for what was taken down. Default: in the project's releases and at each git tag.
        purge: A URL at which to remove the superseded releases that hold some of it.
        dry_run: Say what would be recorded or removed.

    Returns:
        The `items` reached. With `check` or `purge`, the `decision` and each of the `releases`.
    """
    names = [str(target)] if isinstance(target, str | Path) else [str(each) for each in target]
    if any(not name.strip() for name in names):  # As from a variable that was never set.
        raise UsageError("an argument is empty")
    if check or purge is not None:
        if (reason, text) != (None, None) or (purge is not None and (check or names)):
            raise UsageError("taking down, --check and --purge are three commands. Run each alone.")
    elif bool(names) == (text is not None):
        raise UsageError("give a predicate, ids or --text")
    elif not (reason or "").strip():
        raise UsageError('give --reason, such as --reason "ticket 4711"')
    with opened(contract) as run:
        if reason is not None:
            return _take(run, names, text, " ".join(reason.split()), dry_run)
        project = run.project
        if not (entries := takedowns.load(project)):
            name = project.shown(project.takedowns)
            raise UsageError(f"{name} holds no takedown, so there is nothing to look for")
        search = Search(project, entries)
        if purge is not None:
            return Check.of(list(purged(search, purge, dry_run=dry_run)))
        found = [each for name in names for each in _named(search, name)] or [*_own(search)]
        if all(each.status == "absent" for each in found):
            raise UsageError("no release was found. Name a folder, a URL or a revision with one.")
        return Check.of(found)


def _named(search: Search, name: str) -> list[Served]:
    if storage.is_remote(name):
        return search.at_url(name)
    if (folder := Path(name)).exists():
        if remote.is_target(folder):
            return search.at_url(f"file://{folder.absolute()}")
        return [search.in_folder(folder, name)]
    try:
        return search.at_revision(name)
    except UsageError as error:
        raise UsageError(f'there is no folder "{name}", and {error}') from None


def _own(search: Search) -> Iterator[Served]:
    project = search.project
    for folder in (project.root / "release", *sorted(project.root.glob("releases/*"))):
        if folder.is_dir() and any(folder.iterdir()):
            yield search.in_folder(folder, project.shown(folder))
    for tag in revision.tags(project.root):
        try:
            yield from search.at_revision(tag)
        except UsageError as error:
            yield Served(tag, "unreadable", note=str(error))


def _take(run: Run, names: list[str], text: str | None, reason: str, dry_run: bool) -> Takedown:
    project, index, items = run.project, run.index, run.curation.table
    ids, notes = items[fields.ID], list[str]()
    known = set(ids.filter(ids.is_in(names)))
    predicates = [n for n in names if n not in known and OPERATOR.search(n)]
    hit = ids.is_in(names)
    for sql in predicates:
        hit |= impact_predicate.on_items(project, index, run.curation, sql)
    if text is not None:
        matches, unsourced = snippets.in_project(project, index, run.curation, text)
        hit = ids.is_in(pl.Series([match.id for match in matches], dtype=pl.String).implode())
        notes += [f"Rows that no item owns hold it too: {some(unsourced)}."] if unsourced else []
    asked, wanted = hit.fill_null(False), [name for name in names if name not in predicates]
    try:
        gone, former = _in_release_only(run, wanted, predicates, text)
    except PavaError as error:
        gone, former = [], []
        notes.append(f"The release was not searched for items whose raw records are gone: {error}")
    for name in sorted(set(wanted) - known - {each.id for each in gone}):
        hint = suggest(name, ids.slice(max(0, ids.search_sorted(name) - 500), 1000))
        raise UsageError(f'there is no item "{name}", so nothing was taken down. {hint}')
    if not (asked.any() or gone):
        raise UsageError("this reaches no item, so nothing was taken down")
    copies = taken.reasons(project, index, former).is_not_null()
    chosen, entries = record.with_duplicates(project, index, items, asked | copies)
    reached = [*record.reached(index, items, chosen, asked), *gone]
    values = [value for sql in predicates for value in expressions.literals_of(sql)]
    stored = record.without_values(reason, [*values, text or "", *(each.id for each in reached)])
    notes += [f"The reason is stored as: {stored}"] if stored != reason else []
    pairs = zip([*entries, *former], reached, strict=True)
    entries = [replace(own, reason=stored, bound=item.fate == "released") for own, item in pairs]
    added = record.add(project, entries, dry_run=dry_run)
    today = Today({each.id for each in reached}, _digests(index.table))
    cleared, left = _clear(project, [*takedowns.load(project), *entries], today, dry_run)
    return Takedown(
        record=project.shown(project.takedowns),
        reason=stored,
        items=reached,
        added=added,
        dry_run=dry_run,
        undecided=ids.filter(hit.is_null() & ~chosen).to_list(),
        unrecognised=[x.id for x, entry in zip(reached, entries, strict=True) if not entry.content],
        cleared=cleared,
        notes=[*notes, *_emptied(project, items[fields.POOL], chosen), *left],
    )


def _clear(
    project: Project, entries: list[Entry], today: Today, dry_run: bool
) -> tuple[list[str], list[str]]:
    """Clear the files of each of the project's contracts. Return them, and notes on what stays."""
    cleared, notes = list[str](), list[str]()
    for path in dict.fromkeys((project.path, *sorted(project.root.glob("contracts/*.y*ml")))):
        try:
            own = project if path == project.path else load(path)
        except PavaError as error:
            notes.append(f"The files of {project.shown(path)} were not cleared: {error}")
            continue
        is_alike = all(getattr(own.contract, k) == getattr(project.contract, k) for k in _NAMING)
        clearing = Clearing(own, entries, today if is_alike else None, dry_run=dry_run)
        for folder, clear in (
            (own.audit_dir, labelling.clear),
            (probes.path(own), probes.clear),
            (reviewed.folder(own), reviews.clear),
        ):
            with clearing.trying(folder):
                clear(clearing)
        cleared, notes = cleared + clearing.cleared, notes + clearing.notes
    return cleared, notes


def _digests(items: Table) -> pl.Series:
    """Return each record's digest, and any that an earlier PAVA gave it."""
    if items.is_null(fields.FORMER_DIGEST):
        return items[fields.DIGEST]
    return pl.concat([items[fields.DIGEST], items[fields.FORMER_DIGEST]])


def _in_release_only(
    run: Run, ids: list[str], predicates: list[str], text: str | None
) -> tuple[list[Reached], list[Entry]]:
    """Find the items that the project's release still holds, though the raw data does not."""
    project, items = run.project, run.index.table
    if not (project.release_dir / manifest.NAME).is_file():
        return [], []
    snapshot = of_release(project, project.release_dir)
    assert snapshot.release is not None
    rows, today = snapshot.release.rows, _digests(items)
    gone = rows.select(~IS_ALIAS & ~pl.col("digest").is_in(today.implode())).to_series()
    if not gone.any():
        return [], []
    found = [match.id for match in snippets.in_release(snapshot, text)] if text else ids
    hit = rows["id"].is_in(pl.Series(found, dtype=pl.String).implode())
    for sql in predicates:
        if (own := impact_predicate.on_release(snapshot, rows, sql)) is not None:
            hit |= own
    if not (rows := rows.filter(gone & hit)).height:
        return [], []
    listed, source = rows.select("id", "fate", "pool").iter_rows(), f"{snapshot.release.name}/"
    reached = [Reached(item, fate, pool, source, False) for item, fate, pool in listed]
    return reached, record.of_release(project, snapshot.release, rows)


def _emptied(project: Project, pools: pl.Series, chosen: pl.Series) -> Iterator[str]:
    names = sorted(set(pools.filter(chosen).drop_nulls()) - set(pools.filter(~chosen)))
    if names and project.contract.pools.by:
        yield (
            f"This empties {count(len(names), 'pool')}: {some(names)}. A release names a pool "
            "until its records are deleted from the raw data."
        )
