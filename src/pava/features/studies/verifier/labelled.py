"""Each pool's items beside their labels, for studies that cut a pool along other lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pava.contracts.project import Project
from pava.core import fields
from pava.curate.model import Curation
from pava.errors import count, some
from pava.features.ledger.model import TRUTH, Ledger, PoolLedger
from pava.features.tasks import tasks_of
from pava.stats import chance, melded
from pava.stats.chance import FALSE, TRUE, UNSAMPLED, UNSURE, Codes
from pava.stats.melded import Union
from pava.stats.model import DISPLAY_ALPHA, NOT_MEASURED, Estimate, Floats, Mask, Stratum

CHANGED = "items arrived or left after the sample was drawn"
_UNCOVERED = Estimate(None, undefined="the sample holds none of some items that this depends on")


@dataclass(frozen=True)
class Labelled:
    pool: PoolLedger
    rows: NDArray[np.int64]
    """In the frame of all pools' items."""
    accepted: Mask
    labels: NDArray[np.int8]
    tasks: Codes

    @property
    def flaw(self) -> str | None:
        """Why the labels are no stratified sample of the items that are in the pool now."""
        evidence = self.pool.evidence
        if evidence is None or not (evidence.accepted.measured and evidence.rejected.measured):
            return NOT_MEASURED
        return CHANGED if changed(self.pool) and (self.labels == UNSAMPLED).any() else None

    def stratum(self, where: Mask) -> Stratum:
        """Count some items within one design stratum.

        Those sampled are a simple random sample of them.
        """
        n = np.bincount(self.labels[where], minlength=4).tolist()
        return Stratum(sum(n), sum(n) - n[UNSAMPLED], n[TRUE], n[UNSURE])

    def part(self, where: Mask) -> Union:
        """Count any items that were chosen without a look at their labels."""
        strata = self.stratum(where & self.accepted), self.stratum(where & ~self.accepted)
        return Union(tuple(each for each in strata if each.size))

    @property
    def weights(self) -> Floats:
        """The items that each one stands for: N/n of its stratum, or 0 if it is not sampled."""
        seen, stratum = self.labels != UNSAMPLED, self.accepted.astype(np.int64)
        sampled = np.maximum(1, np.bincount(stratum[seen], minlength=2))
        return np.asarray(seen * (np.bincount(stratum, minlength=2) / sampled)[stratum])

    def measure(
        self, quantity: melded.Quantity, kept: Union, rest: Union, alpha: float = DISPLAY_ALPHA
    ) -> Estimate:
        """Return a fact about the pool as it is, which a census gives exactly."""
        if flaw := self.flaw:
            return Estimate(None, undefined=flaw)
        value = melded.estimate(quantity, kept, rest, alpha)
        return value if value.measured else _UNCOVERED


class Rule:
    """A rule that keeps some of a pool's items, or of those `among` them, chosen without labels.

    By default it is the contract's verifier. What it would do to other items is a claim, whose
    bounds allow for the chance in tasks and seeds as well as for the sample.
    """

    def __init__(self, sample: Labelled, keeps: Mask | None = None, among: Mask | None = None):
        self.sample = sample
        self._keeps = sample.accepted if keeps is None else keeps
        self._among = np.ones_like(sample.accepted) if among is None else among
        self.kept = sample.part(self._among & self._keeps)
        self.rest = sample.part(self._among & ~self._keeps)

    def fact(self, quantity: melded.Quantity) -> Estimate:
        """Return the quantity in the pool as it is."""
        return self.sample.measure(quantity, self.kept, self.rest)

    def claim(self, quantity: melded.Quantity, alpha: float = DISPLAY_ALPHA) -> Estimate:
        """Return the same estimate, with bounds at α a side that hold for new tasks."""
        if (point := self.fact(quantity)).estimate is None:
            return point
        draws, kept = self.redrawn
        low, high = draws.values(quantity, kept, "low"), draws.values(quantity, kept, "high")
        return chance.bounded(point, low, high, alpha)

    @cached_property
    def redrawn(self) -> tuple[chance.Redrawn, Mask]:
        """The design strata split by the rule, and which of them it keeps."""
        sample, among = self.sample, self._among
        cells = (2 * self._keeps + sample.accepted)[among]
        # A rule that rejected nothing here, or kept nothing, might yet do so elsewhere.
        empty = [cell for cell, side in ((0, self.rest), (3, self.kept)) if not side.now]
        used = np.unique(np.append(cells, np.array(empty, dtype=np.int64)))
        stratum = np.searchsorted(used, cells)
        draws = chance.redraw(sample.tasks[among], stratum, sample.labels[among], len(used))
        return draws, used >= 2


def split(project: Project, curation: Curation, ledger: Ledger) -> tuple[list[Labelled], str]:
    """Return each pool's items, and a note on what was taken for their tasks."""
    members, keys = curation.members(), [fields.ID, fields.POOL, fields.ACCEPTED]
    items, table = members.frame(*keys), ledger.labels
    truth = pl.col(TRUTH)
    label = pl.when(truth).then(TRUE).when(~truth).then(FALSE).otherwise(UNSURE).alias("label")
    if table.height == items.height:
        labels = table.select(label).to_series()
    else:
        known = table.select(*keys, label).unique(keys, keep="none")
        joined = items.select(keys).join(known, on=keys, how="left", maintain_order="left")
        labels = joined["label"].fill_null(UNSAMPLED)
    codes, accepted = labels.to_numpy().astype(np.int8), items[fields.ACCEPTED].to_numpy()
    rows = rows_by_pool(items)
    own = ((pool, rows.get(pool.name, np.empty(0, np.int64))) for pool in ledger.pools)
    task, note = tasks_of(project.contract, members)
    samples = [Labelled(p, at, accepted[at].astype(bool), codes[at], task[at]) for p, at in own]
    return samples, note


def rows_by_pool(frame: pl.DataFrame) -> dict[str, NDArray[np.int64]]:
    groups = frame.select(fields.POOL).with_row_index("row").group_by(fields.POOL).agg("row")
    return {
        name: rows.to_numpy().astype(np.int64)
        for name, rows in zip(*groups.get_columns(), strict=True)
    }


def strata(pool: PoolLedger) -> tuple[Stratum, ...]:
    return (pool.evidence.accepted, pool.evidence.rejected) if pool.evidence else ()


def changed(pool: PoolLedger) -> bool:
    return any(each.arrived or each.left for each in strata(pool))


def spent(pool: PoolLedger, alpha: float) -> float:
    """Return the α for a requirement, so that all tries together stay within the audit's.

    That falls with each restart. A sequential round gives half of it to its first samples, and
    half of the rest to each doubling.
    """
    if (evidence := pool.evidence) is None:
        return alpha
    own = evidence.looks[-1].alpha or alpha
    can_grow = evidence.design == "sample" and (evidence.claim or evidence.selection)
    return min(alpha, own / 2 ** (evidence.doublings + bool(can_grow)))


def certain(pool: PoolLedger) -> bool:
    """Every item has a sure label."""
    own = strata(pool)
    return bool(own) and all(s.audited == s.size and not (s.unsure or s.arrived) for s in own)


def caveats(curation: Curation, pools: Sequence[PoolLedger]) -> Iterator[str]:
    """Yield what every study has to say about its labels."""
    if bare := [p.name for p in pools if p.pi is None or not p.pi.measured]:
        yield f"Not measured: {some(bare)}. Labels come from `pava sample` and `pava label`."
    if unsure := sum(each.unsure for pool in pools for each in strata(pool)):
        yield (
            f"Unsure or unanswered: {count(unsure, 'label')}. Estimates count them as not true, "
            "and intervals allow for either."
        )
    if moved := [pool.name for pool in pools if changed(pool)]:
        yield f"In {some(moved)}, {CHANGED}. `pava sample --new-round` draws afresh."
    if invalid := curation.funnel.invalid:
        yield f"Left out as invalid: {count(invalid, 'record')}. `pava check` says why."
    if len({pool.verifier for pool in pools if pool.size}) > 1:
        yield "The pools do not all have the same verifier, or the same version of it."
    if any(pool.truth and pool.truth.kind == "model" for pool in pools):
        yield "Truth is model-labelled, so these figures measure agreement with that model."
