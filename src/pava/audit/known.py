"""Truth that the data holds for every item of a pool."""

from collections.abc import Iterable

import polars as pl

from pava.audit import population
from pava.audit.model import BATCH
from pava.contracts.project import Project
from pava.core import fields
from pava.core.spill import Table
from pava.curate.admission import holds
from pava.curate.batches import in_order
from pava.curate.model import IS_RELEASED
from pava.stats.model import Stratum


def by_rule(project: Project, pools: Iterable[str]) -> dict[str, list[str]]:
    """Return those of these pools that have a `truth.known`, by that rule."""
    found: dict[str, list[str]] = {}
    for pool in pools:
        if (truth := project.contract.truth_for(pool)) and truth.known:
            found.setdefault(truth.known, []).append(pool)
    return found


def truth_of(project: Project, items: Table, rules: dict[str, list[str]]) -> pl.Series:
    """Return each item's truth, which is null outside the pools of these rules."""
    true: pl.Expr = pl.lit(None, pl.Boolean)
    for rule, names in rules.items():
        inside = items[fields.POOL].is_in(names)
        # A rule may not be computable on the items of pools that have another.
        shared = project.contract.truth_for(names[0]) == project.contract.truth
        keys = ("truth", "known") if shared else ("pools", "override", names[0], "truth")
        values = holds(project, keys, items.filter(inside), rule)
        if not inside.all():
            blank = pl.repeat(None, items.height, dtype=pl.Boolean, eager=True)
            values = blank.scatter(inside.arg_true(), values)
        true = pl.when(inside).then(values).otherwise(true)
    return pl.select(true).to_series()


def by_batch(
    project: Project, items: Table, true: pl.Series, counted: pl.Series
) -> dict[str, dict[str, Stratum]]:
    """Return the census of the `counted` items in each pool's batches, in the batches' order."""
    column = project.contract.batch
    batch = population.batch_values(items, column) if column else pl.lit("")
    counts = (
        items.frame(fields.POOL)
        .with_columns(batch.alias(BATCH), true=true)
        .filter(counted)
        .group_by(fields.POOL, BATCH)
        .agg(pl.len(), pl.sum("true"), unsure=pl.col("true").null_count())
        .sort(fields.POOL, *in_order(BATCH))
    )
    found: dict[str, dict[str, Stratum]] = {}
    for pool, name, size, right, unsure in counts.iter_rows():
        found.setdefault(pool, {})[name] = Stratum(size, size, right, unsure)
    return found


def census_of_released(project: Project, items: Table, pools: Iterable[str]) -> Stratum | None:
    """Count the released items of those pools whose truth is known, if there are any."""
    if not (rules := by_rule(project, pools)):
        return None
    inside = items[fields.POOL].is_in([name for names in rules.values() for name in names])
    true = truth_of(project, items, rules).filter(inside & items.compute(IS_RELEASED))
    return Stratum(len(true), len(true), int(true.sum()), true.null_count())
