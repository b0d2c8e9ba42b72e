"""Finds the items that hold a piece of text, in the sources or in a release's data."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pava import steps
from pava.commands.tracing import places, raw_records, release_rows, sieve
from pava.commands.tracing.corpus_rows import Recorded
from pava.commands.tracing.model import Match
from pava.contracts.project import Project
from pava.core import fields, rawjson, workers
from pava.curate import cells
from pava.curate.model import Curation
from pava.curate.pipeline.model import CUT
from pava.curate.text import Snippet
from pava.errors import RecordError, UsageError
from pava.history.snapshot import Snapshot
from pava.indexing import scan
from pava.indexing.index import Index
from pava.indexing.reread import Item


class _Hit(NamedTuple):
    column: str | None
    step: int | None = None
    steps: int = 0
    """How many steps the cell has."""


def in_sources(project: Project, index: Index, curation: Curation, text: str) -> list[Match]:
    """Return each place in the raw items that holds the text, whatever their fate or their cuts.

    The steps and every declared column of text or JSON are read, and all of an invalid record.
    """
    texts = [name for name, column in index.columns.items() if column.type in ("str", "json")]
    names = (*filter(None, [project.contract.steps_name]), *texts)
    rows = cells.without(curation.table, fields.KEPT, fields.EDITS)
    derive = partial(_in_items, _snippet(text), names)
    hits = scan.scan(
        project, index, rows, derive, label="Searching", columns=(*texts, fields.INVALID)
    )
    return [
        Match(id=item, fate=fate, column=hit.column, step=hit.step)
        for item, fate, own in zip(rows[fields.ID], rows[fields.FATE], hits, strict=True)
        for hit in own
    ]


def in_project(
    project: Project, index: Index, curation: Curation, text: str
) -> tuple[list[Match], list[str]]:
    """Return the places in the raw items and in the corpus, and the rows that no item owns.

    A row counts for its items where they do not hold the text themselves.
    """
    matches, unsourced = in_sources(project, index, curation, text), list[str]()
    if (match := curation.match) is None:
        return matches, unsourced
    corpus, known = match.corpus, {each.id for each in matches}
    derive = partial(_in_rows, _snippet(text))
    hits = scan.scan(corpus.project, corpus.index, corpus.table, derive, label="Searching")
    holding = [row for row, own in enumerate(hits) if own]
    ids, fates = curation.table[fields.ID], curation.table[fields.FATE]
    for row, place in zip(holding, corpus.places(holding), strict=True):
        owners = [fit.item for fit in match.sources[row].owners]
        unsourced += [] if owners else [place]
        matches += (
            Match(id=ids[item], fate=fates[item], column=column, step=None, row=place)
            for item in owners
            if ids[item] not in known
            for column in hits[row]
        )
    return sorted(matches, key=lambda each: each.id), unsourced


def in_release(snapshot: Snapshot, text: str) -> list[Match]:
    """Return each place in the release's data files that holds the text. No raw data is read."""
    assert snapshot.release is not None
    names = release_rows.data_files(snapshot)
    snapshot.release.require_intact(*names)
    paths = [snapshot.released(name) for name in names]
    sizes = [path.stat().st_size for path in paths]
    found = workers.run(partial(_in_file, _snippet(text)), paths, sizes, "Searching")
    rows = {(n, row): hits for n, own in zip(names, found, strict=True) for row, hits in own}
    owned = _of_corpus if snapshot.map.has_corpus else _of_items
    return sorted(owned(snapshot, rows), key=lambda each: each.id)


_Rows = dict[tuple[str, int], tuple[str | None, list[_Hit]]]
"""By its data file and its number, a row's own `id` and its hits."""


def _of_items(snapshot: Snapshot, rows: _Rows) -> Iterator[Match]:
    wanted = pl.col("id").is_in([item for item, _ in rows.values()]), pl.col("fate") == "released"
    own = snapshot.lineage.select(*wanted, columns=["id", "kept", "n_steps"]).iter_rows()
    kept = {item: range(whole or 0) if left is None else left for item, left, whole in own}
    columns = (snapshot.map.steps, *snapshot.map.conversions)
    for item, hits in rows.values():
        for column, step in _raw_steps(hits, kept[item], columns):
            yield Match(id=str(item), fate="released", column=column, step=step)


def _of_corpus(snapshot: Snapshot, rows: _Rows) -> Iterator[Match]:
    counted = snapshot.lineage.select(pl.col("fate") != "superseded", columns=["id", "fate"])
    fates = dict(counted.iter_rows())
    for row in Recorded.of(snapshot).entries.drop_nulls("data").iter_rows(named=True):
        _, hits = rows.get((row["data"], row["data_row"]), (None, []))
        for item, actions in zip(row["items"], row["actions"], strict=True) if hits else ():
            held = [
                n for n, letter in enumerate(actions) if letter != CUT and not row["inventions"]
            ]
            place = places.in_release(snapshot.state.folder, row["data"], row["data_row"])
            for column, step in _raw_steps(hits, held, [hit.column for hit in hits]):
                yield Match(id=item, fate=fates[item], column=column, step=step, row=place)


def _raw_steps(
    hits: list[_Hit], kept: Sequence[int], columns: Sequence[str | None]
) -> Iterable[tuple[str | None, int | None]]:
    """A released step stands for a raw one only if the row has just the steps that were kept."""
    return dict.fromkeys(
        (column, kept[step] if step is not None and n == len(kept) and column in columns else None)
        for column, step, n in hits
    )


def _snippet(text: str) -> Snippet:
    if not (snippet := Snippet(text)):
        raise UsageError("the text to find is empty, or only white space")
    return snippet


def _in_items(snippet: Snippet, names: tuple[str, ...], items: list[Item]) -> list[list[_Hit]]:
    return [list(_in_item(snippet, names, item)) for item in items]


def _in_item(snippet: Snippet, names: tuple[str, ...], item: Item) -> Iterator[_Hit]:
    if item.values[fields.INVALID] is not None:
        if sieve.may_hold(snippet, item.record) and snippet.is_in_json(item.record):
            yield _Hit(None)
        return
    cells = {name: raw for name in names if (raw := item.cell(name)) is not None}
    if not sieve.may_hold(snippet, b"[%b]" % b",".join(cells.values())):
        return
    for name, raw in cells.items():
        if _holds(snippet, raw):
            is_steps = name == item.request.steps_name
            yield from _steps(snippet, name, raw, item.layout.dialect) if is_steps else [_Hit(name)]


def _in_rows(snippet: Snippet, rows: list[Item]) -> list[list[str | None]]:
    return [list(_fields(snippet, row.record)) for row in rows]


def _in_file(snippet: Snippet, path: Path) -> list[tuple[int, tuple[str | None, list[_Hit]]]]:
    found = []
    for number, row in enumerate(raw_records.of_data_file(path)):
        if holding := _fields(snippet, row.raw):
            item = rawjson.members(row.raw).get("id") if None not in holding else None
            hits = [hit for name, raw in holding.items() for hit in _steps(snippet, name, raw)]
            found.append((number, (None if item is None else rawjson.loads(item), hits)))
    return found


def _fields(snippet: Snippet, raw: rawjson.Json) -> dict[str | None, rawjson.Json]:
    """Return the fields of a row that hold the snippet, or the row itself if it has no fields."""
    if not sieve.may_hold(snippet, raw):
        return {}
    own: dict[str | None, rawjson.Json] = {None: raw}
    with suppress(RecordError):
        own = dict(rawjson.members(raw).items())
    return {name: value for name, value in own.items() if _holds(snippet, value)}


def _holds(snippet: Snippet, raw: rawjson.Json) -> bool:
    if rawjson.opener(raw) == b'"':
        return snippet.is_in(rawjson.loads(raw))
    return rawjson.opener(raw) in (b"[", b"{") and snippet.is_in_json(raw)


def _steps(
    snippet: Snippet, column: str | None, raw: rawjson.Json, dialect: steps.Dialect = None
) -> list[_Hit]:
    """Place a snippet that the cell holds: by what was said, or else by the entries as written."""
    if rawjson.opener(raw) == b'"':
        raw = rawjson.loads(raw).encode("utf-8", "backslashreplace")
    try:
        whole, entries = steps.read(raw, dialect), rawjson.elements(raw)
    except RecordError:
        return [_Hit(column)]
    own = list(enumerate(whole.steps))
    texts = [(None, whole.opening_text), *((number, step.text) for number, step in own)]
    found = [number for number, text in texts if snippet.is_in(text)] or [
        n for n, step in own if any(snippet.is_in_json(entries[at]) for at in step.entries)
    ]
    return [_Hit(column, step, len(own)) for step in found or [None]]
