"""Which items are rollouts of one task, for the studies, the suggestions and the card alike."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from pava.contracts.model import Contract
from pava.core import fields
from pava.core.spill import Table
from pava.errors import count, some
from pava.stats.chance import Codes

_USUAL_NAME = re.compile(r"(?:task|problem|question|instance|prompt)(?:_?(?:id|name))?", re.I)
_ROLLOUT = re.compile(r"(?:trial|sample|rollout|attempt|epoch|seed)(?:_?(?:id|idx|index))?", re.I)


class Tasks(NamedTuple):
    codes: Codes
    """For each item."""
    note: str


def tasks_of(contract: Contract, items: Table) -> Tasks:
    """Number the items' tasks. An item whose task is null is a task of its own."""
    names, codes = task_columns(contract, items), np.arange(items.height)
    # One opening for all items is a greeting, or is empty, and names no task.
    if not names and fields.TASK_HASH in items and items[fields.TASK_HASH].n_unique() > 1:
        names = (fields.TASK_HASH,)
    source = "each item counts as a task of its own"
    if names:
        frame = items.frame(*dict.fromkeys(names))
        known = pl.any_horizontal(pl.all().is_not_null())
        rank = pl.struct(pl.all()).rank("dense").cast(pl.Int64)
        own = items.height + 1 + pl.int_range(pl.len())
        numbers = frame.select(pl.when(known).then(rank).otherwise(own).rank("dense"))
        codes = numbers.to_series().to_numpy().astype(np.int64)
        shared = "opening" if names == (fields.TASK_HASH,) else some(names)
        source = (
            f"items with the same {shared} count as one of {count(codes.max(initial=0), 'task')}"
        )
    advice = "" if contract.metrics and contract.metrics.task else " `metrics.task` changes that."
    return Tasks(codes, f"Conclusions allow for other tasks and seeds: {source}.{advice}")


def task_columns(contract: Contract, items: Table | None = None) -> tuple[str, ...]:
    """Return the first columns that the contract calls a task, or else the likeliest.

    With `items`, a column that is too heavy for the index is passed over.
    """
    repeated = tuple(name for name in contract.id if not _ROLLOUT.fullmatch(name))
    declared = [
        contract.metrics.task if contract.metrics else (),
        contract.runs.task if contract.runs else (),
        contract.release.splits.by if contract.release.splits else (),
        *(rule.cap.per for rule in contract.filters if rule.cap),
        *((name,) for name in (*contract.id, *contract.declared) if _USUAL_NAME.fullmatch(name)),
        repeated if len(repeated) < len(contract.id) else (),
    ]
    held = (names for names in declared if items is None or all(name in items for name in names))
    return tuple(next(filter(None, held), ()))
