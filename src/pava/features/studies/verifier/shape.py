"""The accepted items' mean curve, split by truth, and held against that of false mutants."""

from math import isfinite
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from pava.contracts.project import Project
from pava.core import fields
from pava.curate.model import Curation
from pava.errors import count
from pava.features.ledger.model import CURVE, TRUTH, Ledger, PoolLedger
from pava.features.probes import summary
from pava.features.studies.verifier import labelled
from pava.features.studies.verifier.model import MATCHED, Curve, Likeness, Null, Shape, ShapePool
from pava.features.tasks import tasks_of
from pava.stats import chance, shape
from pava.stats.model import UNMEASURED, Estimate, Floats

_TASK = "task"
_CURVES_AT_ONCE = 4096


class _Group(NamedTuple):
    items: int
    curve: shape.Mean
    level_radius: float


def study(project: Project, curation: Curation, ledger: Ledger) -> Shape:
    table = ledger.labels
    if CURVE not in table:
        table = table.with_columns(pl.lit(None, pl.List(pl.Float64)).alias(CURVE))
    table = table.filter(pl.col(fields.ACCEPTED), pl.col(TRUTH).is_not_null())
    members = curation.members()
    codes, note = tasks_of(project.contract, members)
    known = (
        members.frame(fields.ID)
        .with_columns(pl.Series(_TASK, codes))
        .unique(fields.ID, keep="first")
    )
    table = table.join(known, on=fields.ID, how="left", maintain_order="left")
    mutants = summary.mutants(project, curation, ledger).filter(
        pl.col("verdict"), ~pl.col("truth"), pl.col("step_chars").list.len() > 0
    )
    rows, none = labelled.rows_by_pool(table), np.empty(0, np.int64)
    pools = tuple(
        _pool(project, pool, table[rows.get(pool.name, none)], mutants.filter(pool=pool.name))
        for pool in ledger.pools
    )
    notes = list(labelled.caveats(curation, ledger.pools))
    notes += [f"{p.name}: {p.doubt}." for p in pools if p.doubt and p.accepted_curve]
    if any(pool.null.curve for pool in pools):
        notes.append("A mutant of a column keeps the steps of its parent, which is a true item.")
    return Shape(notes=(*notes, note), pools=pools)


def _pool(
    project: Project, pool: PoolLedger, table: pl.DataFrame, mutants: pl.DataFrame
) -> ShapePool:
    points, blank = project.contract.shape.points, table[CURVE].null_count()
    table = table.filter(pl.col(CURVE).list.len() > 0)
    accepted = pool.evidence.accepted if pool.evidence else None
    true = _group(table.filter(pl.col(TRUTH)), points)
    phantom = _group(table.filter(~pl.col(TRUTH)), points)
    whole = _group(table, points)
    parts = [
        group.curve.value * group.items / table.height if group else np.zeros(points)
        for group in (true, phantom)
    ]
    if whole:
        scale = np.abs(parts).max()
        assert np.abs(parts[0] + parts[1] - whole.curve.value).max() <= 1e-9 * scale
    rho, doubt = pool.rho or UNMEASURED, None
    if accepted and accepted.unsure:
        doubt = f"the curves leave out {count(accepted.unsure, 'unsure accepted item')}"
    elif accepted and (accepted.arrived or accepted.left):
        doubt = labelled.CHANGED
    elif blank and whole:
        doubt = f"the curve is null for {count(blank, 'accepted item')}"
    return ShapePool(
        name=pool.name,
        true=true.items if true else 0,
        phantoms=phantom.items if phantom else 0,
        doubt=doubt,
        accepted_curve=_curve(whole.curve.value) if whole else None,
        true_part=_curve(parts[0]) if whole else None,
        phantom_part=_curve(parts[1]) if whole else None,
        phantom_curve=_curve(phantom.curve.value) if phantom else None,
        likeness=_likeness(phantom, true) if true and phantom else Likeness(rho, rho, rho),
        c=pool.c or UNMEASURED,
        intensity_ratio=pool.intensity_ratio or UNMEASURED,
        phantom_weight=pool.phantom_weight or UNMEASURED,
        null=_null(project, mutants, phantom, rho),
    )


def _flat(curves: pl.Series) -> tuple[NDArray[np.generic], NDArray[np.int64], NDArray[np.int64]]:
    lengths = curves.list.len().to_numpy().astype(np.int64)
    values = curves.explode(empty_as_null=False, keep_nulls=False).to_numpy()
    return values, np.cumsum(lengths) - lengths, lengths


def _group(items: pl.DataFrame, points: int) -> _Group | None:
    """Return the items' mean curve, with radii from resampling their tasks, in a census too."""
    if items.is_empty():
        return None
    group, size = chance.groups(items[_TASK].to_numpy())
    sums = np.zeros((size, points))
    for at in range(0, items.height, _CURVES_AT_ONCE):
        curves = shape.on_grid(*_flat(items[CURVE].slice(at, _CURVES_AT_ONCE)), points)
        np.add.at(sums, group[at : at + _CURVES_AT_ONCE], curves)
    mean = sums.sum(axis=0) / items.height
    # These rows have the items' mean, and their mean varies as it does when tasks are resampled.
    rows = mean + (sums - np.bincount(group)[:, None] * mean) * size / items.height
    return _sampled(rows)._replace(items=items.height)


def _sampled(curves: Floats) -> _Group:
    levels = curves.mean(axis=1, keepdims=True)
    mean = shape.Mean(curves.mean(axis=0), shape.radius(curves - levels))
    return _Group(len(curves), mean, shape.radius(levels))


def _null(project: Project, mutants: pl.DataFrame, phantom: _Group | None, rho: Estimate) -> Null:
    parents, parent = np.unique(mutants["parent"].to_numpy(), return_inverse=True)
    reason = None
    if project.contract.shape.curve != "chars":
        reason = "mutants have only the curve `chars`"
    elif phantom is None:
        reason = rho.undefined or "no phantom has steps"
    elif mutants.is_empty():
        reason = "`pava probe` has no accepted mutant that truth found false"
    if reason or phantom is None:
        lacking = Estimate(None, undefined=reason)
        likeness = Likeness(lacking, lacking, lacking)
        return Null(
            outcome="undefined", mutants=len(parent), parents=len(parents), likeness=likeness
        )
    # The mutants of one parent are not independent, so each parent counts once.
    grid = shape.on_grid(*_flat(mutants["step_chars"]), project.contract.shape.points)
    sums = np.zeros((len(parents), grid.shape[1]))
    np.add.at(sums, parent, grid)
    null = _sampled(sums / np.bincount(parent)[:, None])
    likeness = _likeness(null, phantom)
    found = Null(
        outcome="undefined",
        mutants=len(parent),
        parents=len(parents),
        likeness=likeness,
        curve=_curve(null.curve.value),
    )
    if likeness.rho.low is None or likeness.rho.high is None:
        return found
    if likeness.rho.low >= MATCHED:
        return replace(found, outcome="matched")
    return replace(found, outcome="different" if likeness.rho.high < 1 else "inconclusive")


def _likeness(one: _Group, other: _Group) -> Likeness:
    gap = float(one.curve.value.mean() - other.curve.value.mean())
    slack = one.level_radius + other.level_radius
    point, low, high = _curve(np.array([gap, gap - slack, gap + slack]))
    top, bottom = (
        shape.Mean(np.array([np.linalg.norm(mean.value - mean.value.mean())]), mean.radius)
        for mean in (one.curve, other.curve)
    )
    flat = bottom.value[0] <= 1e-9 * np.abs(other.curve.value).max()
    rho = shape.rho(other.curve, one.curve)
    return Likeness(
        rho,
        Estimate(point, low, high) if isfinite(slack) else Estimate(point),
        rho if flat else shape.intensity_ratio(bottom, top),
    )


def _curve(values: Floats) -> Curve:
    return tuple(float(f"{value:.12g}") for value in values)
