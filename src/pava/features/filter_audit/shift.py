"""What `select` favours: each pool's length and tasks, before and after it."""

import polars as pl
from msgspec import Struct

from pava.core import fields
from pava.curate.model import IS_RELEASED
from pava.features.facts import Facts
from pava.features.tasks import task_columns as task_columns
from pava.features.tasks import tasks_of

Pair = tuple[float, float]
"""A figure for the items that reached `select`, and for those that are released."""


class Shift(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pool: str
    by: str
    items: Pair
    chars: Pair
    """The median, before any cut of steps."""
    steps: Pair | None = None
    tasks: Pair | None = None
    """The number of different ones."""
    top_task: Pair | None = None
    """The share of the task that has the most items."""


def measure(facts: Facts) -> tuple[Shift, ...]:
    contract, table = facts.project.contract, facts.curation.table
    if fields.SELECT not in facts.curation.funnel.dropped:
        return ()
    rule = pl.col(fields.RULE)
    reached = IS_RELEASED | rule.is_in([fields.SELECT, contract.audit_rule])
    items = table.filter(table.compute(reached.fill_null(False)))
    lengths = (name for name in (fields.N_CHARS, fields.N_STEPS) if name in table)
    frame = items.frame(fields.POOL, fields.FATE, fields.RULE, *lengths)
    figures = {"items": pl.len(), "chars": pl.col(fields.N_CHARS).median()}
    if fields.N_STEPS in table:
        figures["steps"] = pl.col(fields.N_STEPS).median()
    if (task := task_columns(contract)) and task == task_columns(contract, items):
        frame = frame.with_columns(task=tasks_of(contract, items).codes)
        figures["tasks"] = pl.col("task").n_unique()
        figures["top_task"] = pl.col("task").unique_counts().max() / pl.len()
    frame = frame.filter((rule == fields.SELECT).any().over(fields.POOL))
    before, after = (
        own.group_by(fields.POOL).agg(**figures).rows_by_key(fields.POOL, named=True, unique=True)
        for own in (frame, frame.filter(IS_RELEASED))
    )
    return tuple(
        Shift(pool=pool, by=select.by, **{key: (before[pool][key], own[key]) for key in figures})
        for pool, own in sorted(after.items())
        if (select := contract.select_for(pool))
    )
