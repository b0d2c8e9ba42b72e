"""One side of a comparison, be it a release or a gate, and which items the two sides share."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from pava.audit.content import as_stored
from pava.commands.comparison.loosening import Terms
from pava.contracts import uses
from pava.contracts.model import Contract
from pava.contracts.project import Project
from pava.core import fields
from pava.core.spill import Table
from pava.features.facts import Facts
from pava.features.ledger.model import TRUTH, PoolLedger
from pava.features.release_form import splits_have_keys
from pava.history.release import COLUMNS, ITEMS, Release
from pava.lineage import manifest, takedowns
from pava.lineage.aliases import IS_ALIAS
from pava.publishing import build_info, contents, reading, splits
from pava.publishing.public_contract import public

NOW = "_now"
"""Ends the name of each column that a pair takes from the later side."""
RECORD, CONTENT, ID = "record", "content", "id"
"""What the two items of a pair have in common."""
_KEYS = (
    (RECORD, ["id", "digest"]),
    (RECORD, ["digest"]),
    (CONTENT, ["id", "content"]),
    (CONTENT, ["content"]),
    (ID, ["id"]),
)
_COLUMNS = (
    *("id", "digest", "fate", "rule", "pool", "accepted", "errored", "twin"),
    *("n_steps", "kept", "cut_by", "edits"),
)
_RELEASED = pl.col("fate") == "released"


@dataclass(frozen=True)
class Side:
    terms: Terms
    pools: dict[str, PoolLedger]
    items: pl.DataFrame
    """The valid items: columns of the row map, and `label`, `split` and `content`. The baseline
    may leave out the split of an item that is trained on."""
    content_columns: tuple[str, ...]
    takedowns: tuple[takedowns.Entry, ...]


def terms_of(project: Project) -> Terms:
    """Return the terms as a release of this project would state them, and its own contract."""
    return Terms(public(project).contract, build_info.code(project), project.contract)


def labels_of(release: Release) -> pl.DataFrame:
    """Return the `id` and `label` of each audited item of a release."""
    release.require_intact(manifest.AUDIT, *{manifest.ANSWERS} & release.manifest.files.keys())
    rule = release.project.contract.audit_rule
    dropped = release.lineage.select(pl.col("rule") == rule, columns=["id"])["id"]
    labels = _labels(release.audit, release.answers.rename({"id": fields.ID}), dropped)
    return labels.join(release.lineage.select(IS_ALIAS, columns=["id"]), on="id", how="anti")


def takedowns_of(release: Release) -> tuple[takedowns.Entry, ...]:
    if manifest.TAKEDOWNS not in release.manifest.files:
        return ()
    release.require_intact(manifest.TAKEDOWNS)
    return takedowns.read(release.path(manifest.TAKEDOWNS), release.name)


def of_release(release: Release) -> Side:
    release.require_intact(manifest.CONTRACT, manifest.LEDGER, ITEMS, COLUMNS)
    items = release.lineage.select(
        ~pl.col("fate").is_in(fields.UNCOUNTED), ~IS_ALIAS, columns=_COLUMNS
    )
    known, names = _empty("content"), tuple[str, ...]()
    if contents.NAME in release.manifest.files:
        release.require_intact(contents.NAME)
        known, names = contents.read(release.path(contents.NAME))
    return Side(
        Terms(release.project.contract, release.manifest.code),
        {pool.name: pool for pool in release.report.pools},
        _beside(items, labels_of(release), _held_out(release), known),
        names,
        takedowns_of(release),
    )


def of_gate(facts: Facts, earlier: Side | None = None) -> Side:
    """Return the state that a gate judges: the later side, or without `earlier` the baseline."""
    assert facts.ledger
    project, ledger, table = facts.project, facts.ledger, _counted(facts)
    table = as_stored(table, earlier.items["digest"]) if earlier else table
    own = {name: name if name == fields.N_STEPS else f"_{name}" for name in _COLUMNS}
    items = table.with_nulls({fields.N_STEPS: pl.UInt32, fields.EDITS: pl.String}).select(own)
    labels = _labels(ledger.audited.frame(fields.ID, TRUTH), ledger.answers, ledger.phantoms)
    released, placed = facts.curation.released, _empty("split")
    if released.height and not any(splits_have_keys(facts)):
        split = splits.assign(project, facts.index, released).cast(pl.String)
        placed = pl.DataFrame({"id": released[fields.ID], "split": split})
    known = _empty("content") if earlier else contents.measure(facts)
    return Side(
        terms_of(project),
        {pool.name: pool for pool in ledger.pools},
        _beside(items.frame(), labels, placed, known),
        contents.columns_of(project.contract),
        takedowns.load(project),
    )


def can_read(old: Side, facts: Facts) -> bool:
    """Say whether today's items can be given the digests of content that the baseline has."""
    known = {*facts.index.columns, facts.project.contract.steps_name}
    return facts.index.raw is not None and set(old.content_columns) <= known


def paired(old: Side, new: Side, facts: Facts) -> pl.DataFrame:
    """Return every item of each side, beside the same item of the other if there is one.

    `by` says how the two were matched. `row` is null for a new item, and `row_now` for one that
    is gone. An id that is only a place matches nothing by itself.
    """
    before, after = (side.items.with_row_index("row") for side in (old, new))
    gone, fresh, links = before, after, []
    named = before.filter(pl.col("rule").is_in(_naming_filters(old.terms.contract)))
    for by, keys in _KEYS:
        sought = gone["content"].count() or named["content"].count()
        if keys == ["id", "content"] and sought and can_read(old, facts):
            rows = _counted(facts).take(fresh["row"])
            fresh = fresh.with_columns(contents.digests(facts, rows, old.content_columns))
        if by == ID and not (old.terms.contract.id and new.terms.contract.id):
            continue
        links.append(found := _linked(gone, fresh, keys).with_columns(by=pl.lit(by)))
        gone = gone.join(found, on="row", how="anti")
        fresh = fresh.join(found, left_on="row", right_on=f"row{NOW}", how="anti")
    # A new copy of what was kept out is that item too, though the first is still there.
    out = before.filter(pl.col("digest").is_in(fresh["digest"].implode()))
    out = out.filter(~_RELEASED.any().over("digest"))
    for by, key, own in ((RECORD, "digest", out), (CONTENT, "content", named)):
        copies = own.unique(key, keep="first").join(fresh, on=key, suffix=NOW)
        links.append(copies.select("row", f"row{NOW}", by=pl.lit(by)))
        fresh = fresh.join(copies, left_on="row", right_on=f"row{NOW}", how="anti")
    return (
        before.join(pl.concat(links), on="row", how="left")
        .join(after.select(pl.all().name.suffix(NOW)), on=f"row{NOW}", how="full", coalesce=True)
        .sort(f"row{NOW}", "row")
    )


def held_out(terms: Terms) -> list[str]:
    """Return the splits that are not trained on: all but those named so, or else the largest."""
    shares = own.shares if (own := terms.contract.release.splits) else {}
    trained = [name for name in shares if "train" in name]
    trained = trained or [name for name in shares if shares[name] == max(shares.values())]
    return sorted(shares.keys() - trained)


def _naming_filters(contract: Contract) -> list[str]:
    """Return the filters that drop items by their ids, which a copy under another id escapes."""
    drops = (rule for rule in contract.filters if rule.drop and contract.id)
    return [
        rule.name for rule in drops if {*contract.id} <= uses.read_by(contract, rule.uses(None))
    ]


def _linked(gone: pl.DataFrame, fresh: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Pair equal items one to one, the released ones of each side first."""

    def ranked(items: pl.DataFrame) -> pl.DataFrame:
        own = items.drop_nulls(keys).sort(~_RELEASED, "row").select("row", *keys)
        return own.with_columns(rank=pl.int_range(pl.len()).over(keys), n=pl.len().over(keys))

    found = ranked(gone).join(ranked(fresh), on=[*keys, "rank"], suffix=NOW)
    if keys == ["content"]:  # What more items say than went does not tell items apart.
        found = found.filter(pl.col(f"n{NOW}") <= pl.col("n"))
    return found.select("row", f"row{NOW}")


def _counted(facts: Facts) -> Table:
    table = facts.curation.table
    return table.filter(~table[fields.FATE].is_in(fields.UNCOUNTED))


def _labels(audit: pl.DataFrame, answers: pl.DataFrame, false: Iterable[str]) -> pl.DataFrame:
    dropped = pl.DataFrame({fields.ID: list(false)}, {fields.ID: pl.String})
    parts = (dropped.with_columns(pl.lit(False).alias(TRUTH)), answers, audit)
    every = pl.concat(part.select(id=fields.ID, label=TRUTH) for part in parts)
    said = pl.col("label").cast(pl.String).fill_null("unsure")
    return every.unique("id", keep="first").with_columns(said)


def _held_out(release: Release) -> pl.DataFrame:
    """Return the split of each held-out item. Only their files are read, or fetched."""
    names = held_out(Terms(release.project.contract, {}))
    files = {path: own.split for path, own in release.manifest.data.items() if own.split in names}
    if files and release.project.contract.corpus:
        rows = release.match()[0].filter(pl.col("data").is_in(list(files)))
        return rows.explode("items").select(id="items", split=pl.col("data").replace(files))
    release.require_intact(*files)
    frames = [_empty("split")]
    for path, split in files.items():
        for batch in reading.batches(release.path(path)):
            ids = pl.Series(batch["id"].to_pylist(), dtype=pl.String)
            ids = ids.str.json_decode(pl.String) if path.endswith(".jsonl") else ids
            frames.append(pl.DataFrame({"id": ids, "split": split}))
    return pl.concat(frames)


def _beside(items: pl.DataFrame, *facts: pl.DataFrame) -> pl.DataFrame:
    for own in facts:
        items = items.join(own.unique("id"), on="id", how="left", maintain_order="left")
    return items.with_columns(pl.col("n_steps").cast(pl.Int64), pl.col("twin").cast(pl.String))


def _empty(column: str) -> pl.DataFrame:
    return pl.DataFrame(schema={"id": pl.String, column: pl.String})
