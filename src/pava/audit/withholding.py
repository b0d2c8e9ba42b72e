"""What `pools.on_block: withhold` takes out, and what the rest must then show."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import chain
from math import comb
from typing import Final

import numpy as np
import polars as pl
from msgspec import structs

from pava.audit import known, population
from pava.audit.draw import Draw
from pava.audit.model import BATCH, restart_at
from pava.contracts.project import Project
from pava.core import fields
from pava.core.spill import Table
from pava.curate.model import IS_RELEASED
from pava.stats.exact import needed
from pava.stats.sequential import State

Held = dict[str, frozenset[str]]
"""The batches that are withheld from each pool. A pool with none is withheld whole."""
STOPPED: Final[tuple[State, ...]] = ("fail", "paused")
"""Labelling takes these states for withheld, since an open claim may yet pass."""
UNPASSED: Final[tuple[State, ...]] = (*STOPPED, "open")
"""The gate withholds these."""


def rest_at(attempt: int, among: int, parts: int, withheld: int) -> float:
    """Return the evidence that a claim needs once the labels have chosen parts to leave out.

    Any choice could have come up, so they all share the α of the next attempt: half of it goes to
    those that leave out one part, a quarter to those that leave out two, and so on.
    """
    choices: int = min(2**withheld * comb(parts, withheld), 10**250)
    return restart_at(attempt + 1, among) * choices


def without(draw: Draw, batches: Collection[str], *, anew: bool = True) -> Draw:
    """Return a draw less some batches. Unless `anew`, they stay in it as items that left."""
    kept = np.ones(len(draw.rows), np.bool_)
    for name in batches:
        kept[draw.batches[name]] = False
    released = draw.now.released - int(np.count_nonzero(draw.releasing & ~kept))
    return replace(
        draw,
        now=structs.replace(draw.now, released=released),
        bound=draw.bound & kept if anew else draw.bound,
        releasing=draw.releasing & kept,
        taken=None if draw.taken is None else draw.taken & kept,
    )


def of_known(
    project: Project, items: Table, pools: Collection[str], target: Callable[[str], float | None]
) -> Held:
    """Return what is withheld from those of these pools whose truth the data holds."""
    if not (rules := known.by_rule(project, pools)):
        return {}
    counted = items.compute(IS_RELEASED & pl.col(fields.POOL).is_in([*chain(*rules.values())]))
    truth, held = known.truth_of(project, items, rules), {}
    for pool, own in known.by_batch(project, items, truth, counted).items():
        floor = project.contract.require_for(pool).batch_target if len(own) > 1 else None
        short = {name for name, each in own.items() if each.true < needed(each.size, floor or 0)}
        rest = [each for name, each in own.items() if name not in short]
        size, true = sum(each.size for each in rest), sum(each.true for each in rest)
        if not size or true < needed(size, target(pool) or 0):
            held[pool] = frozenset[str]()
        elif short:
            held[pool] = frozenset(short)
    return held


def among(project: Project, items: Table, held: Mapping[str, frozenset[str]]) -> pl.Series:
    """Say for each item whether it is in these pools, or in these batches of the `batch` column."""
    frame = items.frame(fields.POOL)
    inside = [pl.col(fields.POOL).is_in([pool for pool, own in held.items() if not own])]
    if column := project.contract.batch:
        frame = frame.with_columns(population.batch_values(items, column))
        inside += (
            (pl.col(fields.POOL) == pool) & pl.col(BATCH).is_in(own)
            for pool, own in held.items()
            if own
        )
    return frame.select(pl.any_horizontal(inside)).to_series()
