"""What changed from one release to another, and why."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

import polars as pl
from msgspec import Struct

from pava.commands.comparison.baseline import shown_fall
from pava.commands.comparison.loosening import ContractChange, Terms, changes
from pava.commands.comparison.sides import labels_of, takedowns_of
from pava.commands.verification import data_files
from pava.curate.model import Funnel
from pava.errors import InputError
from pava.features.ledger.model import PoolLedger
from pava.features.ledger.view import classes
from pava.history.release import COLUMNS, ITEMS, Release
from pava.lineage import manifest
from pava.lineage.model import File
from pava.stats.model import Estimate

FORMAT = 1
QUANTITIES = ("released_precision", "precision", "pi", "tpr", "fpr", "c", "rho")
Kind = Literal["added", "removed", "changed"]
_NEW = ":after"
_CAUSES = {
    "digest": "its record changed",
    "kept": "other steps were cut",
    "edits": "other text was redacted",
    "pool": "it is in another pool",
}


class Side(Struct, frozen=True):
    name: str
    version: str | None
    manifest: str
    funnel: Funnel


class ItemChange(Struct, frozen=True):
    id: str
    pool: str
    why: str
    columns: tuple[str, ...] = ()
    """The cells that differ, in a changed item."""


class LabelChange(Struct, frozen=True):
    id: str
    before: str
    """`true`, `false` or `unsure`."""
    after: str | None
    """Null where an item that was false has lost its label, and is released."""
    same_record: bool


class Reason(Struct, frozen=True):
    kind: Kind
    why: str
    items: int


class Movement(Struct, frozen=True):
    quantity: str
    before: Estimate | None
    after: Estimate | None


class PoolChange(Struct, frozen=True):
    name: str
    released: tuple[int | None, int | None]
    """Before and after; null where there is no such pool."""
    size: tuple[int | None, int | None]
    classes: tuple[tuple[int, int], ...]
    """Before and after, how many accepted items were found true, and how many false."""
    moved: tuple[Movement, ...]
    fallen: bool
    """The released precision is shown to be lower."""


class Difference(Struct, frozen=True):
    """`after` is null where the thing is gone, and `before` where it is new."""

    name: str
    before: str | None
    after: str | None


class Diff(Struct, frozen=True):
    format: int
    before: Side
    after: Side
    loosened: bool
    contract: tuple[ContractChange, ...]
    pools: tuple[PoolChange, ...]
    """Those whose counts or estimates moved."""
    reasons: tuple[Reason, ...]
    unchanged: int
    added: tuple[ItemChange, ...]
    removed: tuple[ItemChange, ...]
    changed: tuple[ItemChange, ...]
    labels: tuple[LabelChange, ...]
    """The items whose label or known truth is another."""
    labelled: int
    """The items that have a label or known truth, and had none."""
    columns: tuple[Difference, ...]
    """Columns that came, went or changed type. One that came or went changes no item."""
    inputs: tuple[Difference, ...]
    libraries: tuple[Difference, ...]


def diff(old: Release, new: Release) -> Diff:
    for release in (old, new):
        release.require_intact(manifest.CONTRACT, manifest.LEDGER, ITEMS, COLUMNS)
    a, b = old.manifest, new.manifest
    terms = [Terms(release.project.contract, release.manifest.code) for release in (old, new)]
    contract = changes(
        *(own if a.format == b.format else own.hiding(own.contract) for own in terms)
    )
    both = _items(old).join(_items(new), on="id", how="full", coalesce=True, suffix=_NEW).sort("id")
    was, now = (pl.col(f"fate{side}").eq_missing("released") for side in ("", _NEW))
    came = pl.coalesce(_taken_down(old, f"digest{_NEW}"), "was " + _fate(""))
    went = pl.coalesce(_taken_down(new, "digest"), "is " + _fate(_NEW))
    added = _listed(both.filter(now & ~was), f"pool{_NEW}", came, "is a new record")
    removed = _listed(both.filter(was & ~now), "pool", went, "its record is gone")
    stayed = both.filter(was & now)
    changed = tuple(_changed(old, new, stayed))
    kinds: dict[Kind, tuple[ItemChange, ...]] = {
        "added": added,
        "removed": removed,
        "changed": changed,
    }
    label, later = pl.col("label"), pl.col(f"label{_NEW}")
    relabelled = both.filter(
        (label != later) | ((label == "false") & later.is_null() & now)
    ).select("id", label, later, pl.col("digest") == pl.col(f"digest{_NEW}"))
    return Diff(
        format=FORMAT,
        before=Side(a.name, a.version, old.digest, old.report.funnel),
        after=Side(b.name, b.version, new.digest, new.report.funnel),
        loosened=any(change.loosens for change in contract),
        contract=contract,
        pools=tuple(_pools(old.report.pools, new.report.pools)),
        reasons=tuple(
            Reason(kind, why, number)
            for kind, items in kinds.items()
            for why, number in Counter(item.why for item in items).most_common()
        ),
        unchanged=stayed.height - len(changed),
        added=added,
        removed=removed,
        changed=changed,
        labels=tuple(LabelChange(*row) for row in relabelled.iter_rows()),
        labelled=both.filter(label.is_null(), later.is_not_null()).height,
        columns=_differences(a.columns, b.columns),
        inputs=_differences(_inputs(old), _inputs(new)),
        libraries=_differences(a.libraries, b.libraries),
    )


def _items(release: Release) -> pl.DataFrame:
    """One row for each id: the record that counts, if several have it."""
    rows = release.rows.select("id", "fate", "rule", "pool", "invalid", "kept", "edits", "digest")
    rank = pl.col("fate").replace_strict({"invalid": 1, "superseded": 2}, default=0)
    rows = rows.sort(rank, maintain_order=True).unique("id", keep="first")
    return rows.join(labels_of(release), on="id", how="left")


def _taken_down(release: Release, digest: str) -> pl.Expr:
    """Say so of each record that a release has taken down, and else be null."""
    keys = [key for entry in takedowns_of(release) for key in entry.records]
    return pl.when(pl.col(digest).bin.encode("hex").is_in(keys)).then(pl.lit("was taken down"))


def _fate(side: str) -> pl.Expr:
    fate, rule, invalid = (pl.col(name + side) for name in ("fate", "rule", "invalid"))
    return (
        pl.when(fate == "dropped")
        .then('dropped by "' + rule + '"')
        .when(fate == "invalid")
        .then("invalid: " + invalid)
        .when(fate == "rejected")
        .then(pl.lit("rejected by the verifier"))
        .otherwise(fate)
    )


def _listed(rows: pl.DataFrame, pool: str, why: pl.Expr, absent: str) -> tuple[ItemChange, ...]:
    edited = pl.when(pl.col("digest") != pl.col(f"digest{_NEW}")).then(pl.lit("its record changed"))
    told = pl.concat_str(why.fill_null(absent), edited, separator="; ", ignore_nulls=True)
    return tuple(ItemChange(*row) for row in rows.select("id", pool, _why=told).iter_rows())


def _changed(old: Release, new: Release, stayed: pl.DataFrame) -> Iterator[ItemChange]:
    """Compares values, so that neither a new format nor a new spelling changes an item."""
    if old.project.contract.corpus or new.project.contract.corpus:
        yield from _changed_rows(old, new, stayed)
        return
    names = [n for n in old.manifest.columns if n in new.manifest.columns and n != "id"]
    before, after = _cells(old, new, names), _cells(new, old, names)
    cells = before.join(after.rename(lambda n: n if n == "id" else f"_{n}{_NEW}"), on="id")
    differs = [pl.when(pl.col(n) != pl.col(f"_{n}{_NEW}")).then(pl.lit(n)) for n in names]
    moved = pl.col("_split") != pl.col(f"__split{_NEW}")
    found = cells.select("id", _columns=pl.concat_list(differs).list.drop_nulls(), _moved=moved)
    rows = stayed.join(found, on="id", maintain_order="left")
    rows = rows.filter((pl.col("_columns").list.len() > 0) | pl.col("_moved"))
    told = _told(_CAUSES)
    told.append(pl.when("_moved").then(pl.lit("it is in another split")))
    other = "its record is the same, but a side file, its document or the contract changed"
    why = pl.concat_str(told, separator="; ", ignore_nulls=True).replace("", other)
    for item, pool, cause, columns in rows.select("id", f"pool{_NEW}", why, "_columns").iter_rows():
        yield ItemChange(item, pool, cause, tuple(columns))


def _changed_rows(old: Release, new: Release, stayed: pl.DataFrame) -> Iterator[ItemChange]:
    """An item of a pipeline's corpus has changed if its rows have, or the place where they lie."""
    both = stayed.join(_rows(old), on="id", how="left", maintain_order="left")
    both = both.join(_rows(new), on="id", how="left", maintain_order="left", suffix=_NEW)
    causes = {
        "rows": "the pipeline made other rows of it",
        **_CAUSES,
        "changes": "its rows hold another number of edits",
        "inventions": "its rows hold another number of invented turns",
        "splits": "it is in another split",
    }
    differing = both.filter(_differs("rows") | _differs("pool") | _differs("splits"))
    why = pl.concat_str(_told(causes), separator="; ", ignore_nulls=True)
    yield from (ItemChange(*row) for row in differing.select("id", f"pool{_NEW}", why).iter_rows())


def _differs(name: str) -> pl.Expr:
    return pl.col(name).ne_missing(pl.col(name + _NEW))


def _told(causes: Mapping[str, str]) -> list[pl.Expr]:
    return [pl.when(_differs(name)).then(pl.lit(c)).alias(name) for name, c in causes.items()]


def _match(release: Release) -> tuple[pl.DataFrame, tuple[File, ...]] | None:
    return release.match() if release.project.contract.corpus else None


def _inputs(release: Release) -> dict[str, str]:
    files = match[1] if (match := _match(release)) else ()
    return {**release.manifest.inputs, **{file.path: file.digest for file in files}}


def _rows(release: Release) -> pl.DataFrame:
    """Return what the released rows of the user's pipeline hold of each item."""
    if (match := _match(release)) is None:
        no_rows, no_splits = pl.lit(None, pl.List(pl.Binary)), pl.lit([], pl.List(pl.String))
        return _items(release).select("id", rows=no_rows, changes=0, inventions=0, splits=no_splits)
    splits = {name: data.split for name, data in release.manifest.data.items()}
    split = pl.col("data").replace_strict(splits, return_dtype=pl.String)
    rows = match[0].drop_nulls("data").explode("items").with_columns(splits=split)
    return rows.group_by(id="items").agg(
        pl.col("changes", "inventions").sum(),
        pl.col("splits").drop_nulls().unique().sort(),
        rows=pl.col("digest").sort(),
    )


def _cells(release: Release, other: Release, names: list[str]) -> pl.DataFrame:
    """Reads, and at a revision fetches, only the data files whose content differs."""
    shared = {(data.content, data.split) for data in other.manifest.data.values()}
    own = {
        p: d.split for p, d in release.manifest.data.items() if (d.content, d.split) not in shared
    }
    release.require_intact(*own)
    frames = [data_files.no_rows(wanted := data_files.Wanted(names))]
    for name, file in zip(own, data_files.read(release, list(own), wanted), strict=True):
        if isinstance(file, str):
            raise InputError(f"{release.name}/{name} {file}")
        frames.append(file.rows)
    split = pl.col(data_files.FILE).replace_strict(own, default=None, return_dtype=pl.String)
    return pl.concat(frames).select("id", *names, _split=split)


def _pools(before: tuple[PoolLedger, ...], after: tuple[PoolLedger, ...]) -> Iterator[PoolChange]:
    old, new = ({pool.name: pool for pool in pools} for pools in (before, after))
    for name in sorted(old.keys() | new.keys()):
        a, b = old.get(name), new.get(name)
        every = (Movement(q, getattr(a, q, None), getattr(b, q, None)) for q in QUANTITIES)
        moved = tuple(each for each in every if each.before != each.after)
        released = (a.released if a else None, b.released if b else None)
        size = (a.size if a else None, b.size if b else None)
        if moved or released[0] != released[1] or size[0] != size[1]:
            shipped = a and b and a.released and b.released
            fallen = bool(
                a and b and shipped and shown_fall(a.released_precision, b.released_precision)
            )
            found = tuple(classes(pool) if pool else (0, 0) for pool in (a, b))
            yield PoolChange(name, released, size, found, moved, fallen)


def _differences(before: Mapping[str, str], after: Mapping[str, str]) -> tuple[Difference, ...]:
    every = (Difference(n, before.get(n), after.get(n)) for n in sorted({*before, *after}))
    return tuple(each for each in every if each.before != each.after)
