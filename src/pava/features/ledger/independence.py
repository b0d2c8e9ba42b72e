"""A verifier cannot be its own truth."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise, product
from math import prod

import polars as pl
from msgspec.structs import replace

from pava.contracts import reviewed, uses
from pava.contracts.instrument import same_code
from pava.contracts.model import Contract
from pava.contracts.truth import Truth, Verifier
from pava.core import expressions, fields
from pava.errors import ContractError, count, some
from pava.features.facts import Facts
from pava.findings import Examples, Finding

CHECK = "truth.independent"
_MOST_TRIED = 1024
"""Of combinations of values in truth's own columns."""
_FAR = 2**31
_READS_NULL = re.compile(
    r"\b(?:is|isnull|notnull|case|coalesce|concat|greatest|least|nullif)\b|<=>", re.I
)


def truth_is_independent(facts: Facts) -> Iterator[Finding]:
    """Truth reads a stored field that the verifier does not, or runs another function."""
    contract = facts.project.contract
    for pool in (None, *contract.pools.override):
        verifier = contract.verifier_for(pool)
        truth = contract.truth_for(pool)
        own = pool is None or (verifier, truth) != (contract.verifier, contract.truth)
        line = facts.project.line(*(("pools", "override", pool) if pool else ("truth",)))
        if own and (scores := _review_scores(contract, truth)):
            cause = (
                f"Truth reads {some(scores)}, from the model-labelled process review. Its scores "
                "can filter or verify, and are never truth."
            )
            yield Finding(CHECK, pool, "fail", cause, line=line, advice="Take them out of `truth`.")
        elif verifier and truth and own:
            if problem := _dependence(facts, verifier, truth):
                cause = f"{problem}, so it cannot find a phantom."
                advice = "Take truth from an instrument that the verifier does not use."
                yield Finding(CHECK, pool, "fail", cause, line=line, advice=advice)
            elif unseen := list(_unseen(facts, pool, verifier, truth)):
                yield from (replace(finding, line=line) for finding in unseen)
            else:
                cause = f"Truth comes from {truth.instrument}, not from the verifier."
                yield Finding(CHECK, pool, "pass", cause, line=line)


def _review_scores(contract: Contract, truth: Truth | None) -> list[str]:
    return sorted(uses.read_by(contract, uses.truth_uses(truth)) & reviewed.columns(contract))


def _dependence(facts: Facts, verifier: Verifier, truth: Truth) -> str | None:
    if truth.run and verifier.run and same_code(facts.project.root, truth.run, verifier.run):
        return f"Truth runs {truth.run}, which is the verifier"
    if truth.known is None:
        return None
    contract = facts.project.contract
    known = uses.behind(contract, expressions.columns_of(truth.known))
    reads = [_fields(contract, number, known) for number in range(len(contract.sources))]
    for source, read, own in zip(
        contract.sources, reads, _own(facts, verifier, known), strict=True
    ):
        # Truth is null, and so unsure, in a source that lacks its columns.
        if (read or not any(reads)) and not own:
            return f'Truth ("{truth.known}") reads no field of {source.path} beyond the verifier\'s'
    return None


def _own(facts: Facts, verifier: Verifier, names: Collection[str]) -> Iterator[set[str]]:
    """Yield by source those of these columns whose stored field the verifier does not read."""
    contract = facts.project.contract
    contents: dict[tuple[str, int], set[str]] = defaultdict(set)
    for file in facts.index.files:
        contents[file.role, file.number].add(file.digest)

    def same(one: uses.SourceField, other: uses.SourceField) -> bool:
        """Also where two globs, or two copies, lead to one file."""
        shared = not contents[one.owner].isdisjoint(contents[other.owner])
        return shared and one.records == other.records and one.overlaps(other.keys)

    for number in range(len(contract.sources)):
        theirs = _fields(contract, number, _seen(contract, verifier))
        ours = {name: uses.field_of(contract, number, name) for name in names}
        yield {name for name, a in ours.items() if a and not any(same(a, b) for b in theirs)}


def _seen(contract: Contract, verifier: Verifier) -> set[str]:
    """Return what the verdict is made from, and the columns that only name the item."""
    read = uses.read_by(contract, uses.verifier_uses(verifier))
    for join in reversed(contract.join):
        if read & join.columns.keys():
            read |= uses.behind(contract, join.key)
    named = (name for sql in contract.pools.named.values() for name in expressions.columns_of(sql))
    return read | {*contract.id, *contract.pools.by, *named, *filter(None, [contract.batch])}


def _unseen(facts: Facts, pool: str | None, verifier: Verifier, truth: Truth) -> Iterator[Finding]:
    """Find the pools in which truth calls items true without its own columns having said so.

    So does `coalesce(hidden, visible)`, or `failure IS NULL`, where the instrument never ran, and
    `visible OR hidden` wherever the verifier accepted.
    """
    if (known := truth.known) is None:
        return
    contract = facts.project.contract
    read = uses.behind(contract, expressions.columns_of(known))
    own = sorted(set().union(*_own(facts, verifier, read)))
    pools = [
        name
        for name in (facts.curation.pools if pool is None else (pool,))
        if name not in contract.pools.withhold
        and (contract.verifier_for(name), contract.truth_for(name)) == (verifier, truth)
    ]
    items, wanted = facts.curation.members(), {*read, *map(fields.json_null, read)}
    wanted |= set(map(fields.padded, read))
    items = items.select(n for n in items.columns if n in wanted or n in (fields.ID, fields.POOL))
    parts = items.filter(items[fields.POOL].is_in(pools)).slices()
    rows = pl.concat(_true_given(contract, part, known, dict.fromkeys(own)) for part in parts)
    if rows.is_empty():
        return
    plain = (rows[n].fill_nan(None) if rows[n].dtype.is_float() else rows[n] for n in own)
    blank = pl.all_horizontal(values.is_null() for values in plain)
    lacking, rest = rows.filter(blank), rows.filter(~blank)
    rules = (known, *(c.expr for name, c in contract.declared.items() if c.expr and name in read))
    if any(map(_READS_NULL.search, rules)):  # Otherwise, what is true of null is true of any value.
        rest = _always_true(contract, rest, own, rules)
    faults = (
        (
            lacking,
            f"with no value for {some(own)}.",
            "Supply the values, or let truth be null there, which counts as unsure. If null is the "
            "instrument's answer, declare `type: json`, which tells a null from a missing key.",
        ),
        (
            rest,
            f"whatever the value of {some(own)}, so it cannot find a phantom among them.",
            "Make `truth.known` depend on the instrument's answer.",
        ),
    )
    for found, how, advice in faults:
        ids = found.group_by(fields.POOL).agg(pl.len(), pl.col(fields.ID).sort())
        for name, number, own in ids.sort(fields.POOL).rows():
            cause = f'truth ("{known}") calls {count(number, "item")} true {how}'
            yield Finding(
                CHECK,
                name,
                "inconclusive",
                cause,
                Examples.of(tuple(own)),
                advice=advice,
                pool=name,
            )


def _always_true(
    contract: Contract, rows: pl.DataFrame, own: Sequence[str], rules: Sequence[str]
) -> pl.DataFrame:
    """Return the rows for which the first rule holds under each trial of its own columns."""
    literals = sorted({text for rule in rules for text in expressions.literals_of(rule)})
    others = rows.drop(*own, fields.ID, fields.POOL).schema
    trials = [_trials(rows[name].dtype, literals, others) for name in own]
    texts = [name for name in own if rows[name].dtype == pl.String]
    has_regex = "regexp" in "".join(rules).lower()
    # No trial would find what a regex matches, or reach past the mark of a JSON null.
    is_opaque = any(has_regex or fields.json_null(name) in rows for name in texts)
    if not is_opaque and prod(map(len, trials)) <= _MOST_TRIED:
        with suppress(ContractError):  # A trial that the rule cannot convert was read by it.
            for values in product(*trials):
                rows = _true_given(contract, rows, rules[0], dict(zip(own, values, strict=True)))
                if rows.is_empty():
                    break
            return rows
    return rows.clear()


def _trials(kind: pl.DataType, literals: list[str], others: pl.Schema) -> list[object]:
    """Return values on each side of whatever a rule could compare a column with."""
    if kind.is_numeric():
        numbers = pl.Series(literals, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        edges = sorted({0, 1, *numbers, *-numbers})
        between = ((low + high) / 2 for low, high in pairwise(edges))
        columns = (pl.col(name) for name, own in others.items() if own.is_numeric())
        return [edges[0] - _FAR, edges[-1] + _FAR, *edges, *between, *columns, None]
    if kind == pl.String:
        columns = (pl.col(name) for name, own in others.items() if own == kind)
        return ["", "\U0010ffff" * 10_000, *literals, *columns, None]
    return [False, True, None]


def _true_given(
    contract: Contract, rows: pl.DataFrame, known: str, values: Mapping[str, object]
) -> pl.DataFrame:
    """Return the rows that truth would call true if these columns held these values."""
    if rows.is_empty():
        return rows
    given = {n: v if isinstance(v, pl.Expr) else pl.lit(v) for n, v in values.items()}
    frame = rows.with_columns(
        v.cast(rows[n].dtype, strict=False).alias(n) for n, v in given.items()
    )
    computed = {n: c.expr for n, c in contract.declared.items() if c.expr and n in rows}
    # A column is computed from fewer columns than any that is computed from it.
    for name in sorted(computed, key=lambda name: len(uses.behind(contract, [name]))):
        frame = frame.with_columns(expressions.evaluate(frame, computed[name]).alias(name))
    return rows.filter(expressions.predicate(frame, known))


def _fields(contract: Contract, source: int, names: Iterable[str]) -> list[uses.SourceField]:
    return [field for name in names if (field := uses.field_of(contract, source, name))]
