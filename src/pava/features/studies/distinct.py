"""How many distinct items each pool could yield, from how often its fingerprints recur."""

from collections.abc import Iterator, Sequence
from itertools import chain

import msgspec
import polars as pl
from msgspec import Struct

from pava.contracts import references
from pava.contracts.project import Project
from pava.core import fields, storage
from pava.core.display import Block, Table, Text
from pava.curate import dedupe
from pava.curate.escapes import utf8
from pava.errors import UsageError, count, suggest
from pava.features.reviews import subjects
from pava.findings import Decided, Decision, Finding
from pava.indexing import scan
from pava.indexing.index import Index
from pava.indexing.reread import Item
from pava.stats import formatting, richness
from pava.stats.model import Estimate
from pava.stats.richness import Frequencies
from pava.steps.model import Message

FORMAT = 1
_MULTIPLES = (0.5, 1, 2)
"""Of the pool's size. Beyond about twice, the extrapolation cannot be trusted."""


class Forecast(Struct, frozen=True):
    more: int
    new: float


class PoolDistinct(Struct, frozen=True):
    pool: str
    seen: Frequencies
    without_fingerprint: int
    """Items that are left out because their fingerprint has only nulls and no messages."""
    lower_bound: Estimate
    next_is_new: float | None
    """The chance that one more item is new: f1/n."""
    forecasts: tuple[Forecast, ...]


class Distinct(Struct, Decided, frozen=True):
    format: int
    name: str
    of: tuple[str, ...]
    accepted_only: bool
    pools: tuple[PoolDistinct, ...]
    invalid: int
    """Records that are left out."""
    findings: tuple[Finding, ...] = ()
    """The warnings and waivers among the checks that the study rests on."""

    @property
    def decision(self) -> Decision:
        return "pass" if any(pool.seen.draws for pool in self.pools) else "inconclusive"

    def blocks(self) -> Iterator[Block]:
        which = "accepted" if self.accepted_only else "valid"
        title = f"{self.name}: distinct {' + '.join(self.of)} among {which} items, before filters"
        headers = ["pool", "items", "distinct", "once", "twice", "lower bound", "95% interval"]
        headers += ["next is new", "new if doubled"]
        yield from (Text(title, "bold"), "", Table(headers, map(_row, self.pools)), "")
        for pool in self.pools:
            if why := pool.lower_bound.undefined:
                yield Text(f"{pool.pool}: no estimate, since {why}.", "warn")
            if blank := pool.without_fingerprint:
                yield Text(f"{pool.pool}: {count(blank, 'item')} without a fingerprint.", "warn")
        if self.invalid:
            left = count(self.invalid, "record")
            yield Text(f"Left out as invalid: {left}. `pava check` says why.", "warn")
        yield from self.findings
        yield Text(
            "Chao1 is a lower bound: where some items are likelier than others, more exist, "
            "perhaps beyond the interval. It assumes independent draws with replacement.",
            "dim",
        )


def measure(
    project: Project, index: Index, items: pl.DataFrame, of: Sequence[str], *, accepted_only: bool
) -> Distinct:
    """`items` come from before the filters, which would remove the repeats that this counts."""
    contract = project.contract
    names = tuple(dict.fromkeys(of)) or tuple(filter(None, [contract.steps_name]))
    known = [*references.available(contract), *filter(None, [contract.steps_name])]
    if not names:
        raise UsageError("the contract has no steps. Name the fingerprint with --of COLUMN.")
    for name in (name for name in names if name not in known):
        raise UsageError(f'there is no column "{name}". {suggest(name, known)}')
    invalid = int((items[fields.FATE] == "invalid").sum())
    items = subjects.counted(items).drop_nulls(fields.POOL)
    pools = items[fields.POOL].unique().sort()
    items = items.filter(fields.ACCEPTED) if accepted_only else items
    prints = pl.DataFrame(
        {"pool": items[fields.POOL], "mark": _marks(project, index, items, names)}
    )
    times = pl.col("len").filter(pl.col("mark").is_not_null())
    counts = (
        prints.group_by("pool", "mark")
        .len()
        .group_by("pool")
        .agg(
            draws=times.sum(),
            distinct=times.len(),
            once=(times == 1).sum(),
            twice=(times == 2).sum(),
            blank=pl.col("len").sum() - times.sum(),
        )
    )
    rows = pools.to_frame("pool").join(counts, on="pool", how="left", maintain_order="left")
    found = (_pool(row[0], Frequencies(*row[1:5]), row[5]) for row in rows.fill_null(0).rows())
    return Distinct(FORMAT, contract.name, names, accepted_only, tuple(found), invalid)


def _pool(name: str, seen: Frequencies, blank: int) -> PoolDistinct:
    bound = richness.chao1(seen)
    sizes = [round(seen.draws * k) for k in _MULTIPLES] if bound.estimate is not None else []
    forecasts = tuple(Forecast(more, richness.added(seen, more)) for more in sizes)
    chance = seen.once / seen.draws if seen.draws else None
    return PoolDistinct(name, seen, blank, bound, chance, forecasts)


def _marks(project: Project, index: Index, items: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Equal for items with equal fingerprints, and null for those that have none."""
    marks = pl.repeat("", items.height, dtype=pl.String, eager=True)
    steps_name, given = project.contract.steps_name, []
    if columns := [name for name in names if name != steps_name]:
        # Ids may repeat, so each row gets a name of its own.
        numbered = items.with_columns(pl.int_range(pl.len()).cast(pl.String).alias(fields.ID))
        marks = dedupe.twins(project, index, numbered, columns).fill_null(numbered[fields.ID])
        values = (items[n] if n in items else items[fields.held(n)] for n in columns)
        given = [(v.fill_nan(None) if v.dtype.is_float() else v).is_not_null() for v in values]
    if steps_name in names:
        rule = ("distinct", FORMAT)
        steps = scan.cached(project, index, items, _of_steps, rule=rule, label="Comparing")
        marks += steps
        given.append(steps != _digest([]))
    return pl.select(pl.when(pl.any_horizontal(given)).then(marks)).to_series()


def _of_steps(items: list[Item]) -> list[str]:
    return [_digest(item.trajectory().messages) for item in items]


def _digest(messages: Sequence[Message]) -> str:
    """Leave out the ids of calls, timestamps and costs, which differ between any two runs."""
    written = (each.written or each for each in messages)
    said = [(each.role, *each.pieces()) for each in written]
    lengths = msgspec.json.encode([[*map(len, pieces)] for pieces in said])
    return storage.digest(b"".join([lengths, *map(utf8, chain.from_iterable(said))]))[:32]


def _row(pool: PoolDistinct) -> list[str]:
    seen, bound = pool.seen, pool.lower_bound
    doubled = [f"+{each.new:,.0f}" for each in pool.forecasts if each.more == seen.draws]
    return [
        pool.pool,
        *(f"{number:,}" for number in (seen.draws, seen.distinct, seen.once, seen.twice)),
        "–" if bound.estimate is None else f"{bound.estimate:,.0f}",
        " to ".join(formatting.bounds(bound.low, bound.high, 0)) or "–",
        "–" if pool.next_is_new is None else f"{pool.next_is_new:.1%}",
        next(iter(doubled), "–"),
    ]
