"""An item's content, for the audit: its record, and what truth reads from outside the record."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Final

import polars as pl
from blake3 import blake3

from pava import fields, storage
from pava.contracts import reviewed, uses
from pava.contracts.model import Contract
from pava.spill import Table

RECORD_BYTES: Final = 16
"""A content's digest starts with the record's own."""


def read_outside(contract: Contract, pool: str) -> tuple[str, ...]:
    """The columns of joined files and enclosing documents that this pool's truth is given."""

    def outside(name: str) -> bool:
        places = (uses.field_of(contract, number, name) for number in range(len(contract.sources)))
        return any(p and (p.owner[0] == "join" or p.keys[:1] == ("$doc",)) for p in places)

    return tuple(sorted(filter(outside, _given(contract, pool))))


def definitions(contract: Contract, pool: str) -> dict[str, str]:
    """Where each source holds the steps, and each column that this pool's truth is given."""
    found = {}
    for source in contract.sources:
        if (steps := source.steps or contract.steps) and steps.source:
            found[f"the steps in {source.path}"] = steps.source
    for name in _given(contract, pool) & contract.declared.keys():
        column = contract.declared[name]
        for source in contract.sources:
            place = column.expr or uses.path_in(contract, source, name) or column.source
            found[f"{name} in {source.path}"] = place or ""
    return found


def redefinition(contract: Contract, pool: str, first: Mapping[str, str]) -> bytes:
    """Empty, unless the contract now gives truth something else under one of the same names."""
    now = definitions(contract, pool) if first else {}
    changed = {key: place for key, place in now.items() if first.get(key, place) != place}
    return storage.digest_of(changed).encode() if changed else b""


def _given(contract: Contract, pool: str) -> set[str]:
    if (truth := contract.truth_for(pool)) is None:
        return set()
    names = uses.behind(contract, truth.show)
    if truth.run:
        verdict = uses.read_by(contract, uses.verifier_uses(contract.verifier_for(pool)))
        names |= contract.declared.keys() - verdict - reviewed.columns(contract)
    return names


def digested(items: Table, reads: Mapping[str, tuple[str, ...]]) -> Table:
    """The items, with digests that also cover the columns named for their pool."""
    pools = defaultdict(list)
    for pool, names in reads.items():
        if names:
            pools[names].append(pool)
    for names, own in pools.items() if items.height else ():
        cells = pl.struct(_spelled(items, name).alias(name) for name in names).struct.json_encode()
        texts = items.compute(cells)
        distinct = texts.unique()
        digests = pl.Series([blake3(t.encode()).digest(8) for t in distinct], dtype=pl.Binary)
        longer = items[fields.DIGEST] + texts.replace_strict(distinct, digests)
        inside = items[fields.POOL].is_in(own)
        items = items.with_columns(longer.zip_with(inside, items[fields.DIGEST]))
    return items


def _spelled(items: Table, name: str) -> pl.Expr:
    if name not in items:
        return pl.lit(None, pl.String)
    text = pl.col(name).cast(pl.String)
    # One new fraction makes floats of a whole column of integers.
    return text.str.strip_suffix(".0") if items[name].dtype.is_float() else text
