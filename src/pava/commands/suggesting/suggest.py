"""From the ledger's labels to suggestions, in the contract's spelling."""

import shlex
from collections.abc import Iterator
from itertools import count
from math import ceil, floor

import numpy as np
import polars as pl
from msgspec.structs import replace

from pava.audit.claims import expectation
from pava.audit.model import restart_at
from pava.audit.withholding import STOPPED
from pava.commands.suggesting import search, signals, spelling
from pava.commands.suggesting.model import Outlook, Suggestion, Suggestions
from pava.commands.suggesting.pool import Gain, PoolSearch
from pava.commands.suggesting.signals import Rule
from pava.contracts.project import Project
from pava.core import fields
from pava.core.spill import Table
from pava.curate import fates
from pava.curate.model import Curation
from pava.features.ledger.model import CLAIM, PLACE, RELEASED, TRUTH, Ledger, PoolLedger
from pava.features.tasks import task_columns, tasks_of
from pava.indexing.index import Index
from pava.stats import formatting, sequential

NOTE = (
    "Nothing was changed, and nothing is certified. In a sampled pool, a rule chosen from these "
    "labels is a restart: it must pass on fresh labels, with more evidence than a first attempt."
)
_ENOUGH = 150
"""The labels with which a useful column is likely to be found."""
_CODE = """def keep(item):
    calls = any({tool!r} in step["tools"] for step in item["step_list"])
    return str(item["pool"]) != {pool!r} or {wanted}
"""


def suggest(project: Project, index: Index, curation: Curation, ledger: Ledger) -> Suggestions:
    """Rank what would help each pool that does not pass."""
    if not (blocked := [pool for pool in ledger.pools if _is_blocked(pool)]):
        return Suggestions(suggestions=(), pools=(), note=NOTE)
    released = _as_cut(index, curation)
    searches = list(_searches(project, index, released, ledger, blocked))
    bar = search.bar([each.strengths[1] for each in searches])
    ranked, outlooks, several = [], [], len(ledger.pools) > 1
    for pool, each in zip(blocked, searches, strict=True):
        gains, notes = list(each.gains(bar)), []
        scope = spelling.inside(project.contract, index, released, pool.name) if gains else ""
        for gain in gains:
            tier, value = each.standing(gain)
            place = (-tier, -gain.kept if tier else -value, -gain.precision)
            ranked += [(place, own) for own in _spelled(pool, each, gain, scope, several)]
        if scope is None:
            notes.append(
                "Rules on its columns would help, but no filter can single out this pool: the "
                "pools overlap, or are named by a length that a filter has cut."
            )
        if pool.progress and not gains and len(each.true) < min(_ENOUGH, pool.released):
            notes.append(
                f"So few labels can show only a very strong rule. To look again with more, set "
                f"`sample.size: {_ENOUGH}`, and run `pava sample` and `pava label`."
            )
        outlooks.append(_outlook(project, pool, each, notes))
    ranked.sort(key=lambda entry: entry[0])
    return Suggestions(
        suggestions=tuple(own for _, own in ranked), pools=tuple(outlooks), note=NOTE
    )


def _is_blocked(pool: PoolLedger) -> bool:
    passes = pool.deciding is not None and pool.deciding.decision == "pass"
    passes = passes and all(batch.deciding.decision == "pass" for batch in pool.batches)
    return pool.released > 0 and not pool.withheld and not passes


def _as_cut(index: Index, curation: Curation) -> Table:
    """Return the items bound for release, with the lengths that a last filter would see."""
    items = curation.released
    if items.is_null(fields.KEPT):
        return items
    cut = fates.released(index, curation)
    lengths = (fields.N_STEPS, fields.N_CHARS, fields.N_TOKENS)
    return items.with_columns(cut[name] for name in lengths if name in cut)


def _searches(
    project: Project, index: Index, released: Table, ledger: Ledger, pools: list[PoolLedger]
) -> Iterator[PoolSearch]:
    contract = project.contract
    allowed = signals.of_contract(contract, index, task_columns(contract, released))
    # Batches and the corpus are sampled at rates of their own, so their labels would mislead.
    claims = {p.name: p.evidence.claim.claim for p in pools if p.evidence and p.evidence.claim}
    ends = {name: sequential.whole_prefix(claim.answers) for name, claim in claims.items()}
    end = pl.col(fields.POOL).replace_strict(ends, default=None, return_dtype=pl.Int64)
    drawn = ledger.answers.filter(pl.col(CLAIM) == "pool", (pl.col(PLACE) < end).fill_null(True))
    drawn = drawn.select(fields.ID, fields.POOL, TRUTH)
    known = ledger.audited.filter(ledger.audited[RELEASED])
    known = known.filter(~known[fields.POOL].is_in(drawn[fields.POOL].unique().implode()))
    labels = pl.concat([drawn, known.frame(fields.ID, fields.POOL, TRUTH)])
    labels = labels.filter(pl.col(fields.POOL).is_in([p.name for p in pools if p.evidence]))
    labelled = (
        released.frame(fields.ID, fields.POOL)
        .with_columns(row=pl.int_range(pl.len()).over(fields.POOL), place=pl.int_range(pl.len()))
        .join(labels, on=[fields.ID, fields.POOL], maintain_order="left")
    )
    codes = tasks_of(contract, released).codes
    for seed, pool in enumerate(pools):
        assert pool.target is not None
        own = labelled.filter(pl.col(fields.POOL) == pool.name)
        aim = expectation(pool.target, contract.sample.expected_precision)
        yield PoolSearch(
            project,
            index,
            allowed,
            released.filter(released[fields.POOL] == pool.name),
            own["row"].to_numpy(),
            own[TRUTH].fill_null(False).to_numpy(),
            codes[own["place"].to_numpy()],
            pool.target,
            pool.target if _is_known(project, pool) else aim,
            seed,
        )


def _is_known(project: Project, pool: PoolLedger) -> bool:
    truth = project.contract.truth_for(pool.name)
    return truth is not None and truth.known is not None


def _spelled(
    pool: PoolLedger, found: PoolSearch, gain: Gain, scope: str | None, several: bool
) -> Iterator[Suggestion]:
    project, rule = found.project, gain.rule
    known, reaches = _is_known(project, pool), (gain.exact or gain.precision) >= found.target
    labels = (0 if known else _labels(pool, found, gain)) if reaches else None
    name, code = _free_name(project, pool, rule), None
    if not rule.drop:
        entry = {"name": name, "run": f"checks/{name}.py:keep"}
        wanted = "calls" if rule.form == "lacks" else "not calls"
        if "pool" in project.contract.declared and project.contract.pools.by != ("pool",):
            return  # The function would be shown that column in place of the item's pool.
        code = _CODE.format(tool=rule.signals[0].name, pool=pool.name, wanted=wanted)
    elif scope is None:
        return
    else:
        entry = {"name": name, "drop": f"{scope} AND {rule.drop}" if scope else rule.drop}
    suggestion = Suggestion(
        pool=pool.name,
        reads=tuple(signal.name for signal in rule.signals),
        filter=entry,
        code=code,
        split=_split(found, rule),
        kept=gain.kept,
        share_kept=gain.kept / found.items.height,
        precision=gain.precision,
        exact_precision=gain.exact,
        reaches_target=reaches,
        labels=labels,
        flawless=gain.flawless,
        restart=None if known else _command(project, "--new-round", pool),
    )
    yield suggestion
    signal = rule.signals[0]
    ranks = rule.form == "low" and signal.kind == "column" and suggestion.share_kept >= 0.2
    if labels and ranks and not project.contract.select_for(pool.name):
        # The smaller cuts must pass first, which takes labels of their own.
        budget = 100 * ceil(2 * labels / 100)
        select: dict[str, str | int] = {"by": signal.name, "labels": budget}
        yield replace(suggestion, filter=None, select=select, override=several, labels=budget)


def _free_name(project: Project, pool: PoolLedger, rule: Rule) -> str:
    """Name a filter after its pool and signals, as no filter or file of the project is named."""
    pools = project.contract.pools
    words = [pool.name] if pools.by or pools.named else []
    stem = spelling.slug("by", *(signal.name for signal in rule.signals), *words)
    taken = {own.name for own in project.contract.filters}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(
        name
        for name in names
        if name not in taken and not (project.root / "checks" / f"{name}.py").exists()
    )


def _split(found: PoolSearch, rule: Rule) -> dict[str, list[str]] | None:
    """Return the pools that set a column's values apart, if no key of the contract names a pool."""
    pools, signal = found.project.contract.pools, rule.signals[0]
    if rule.form != "value" or signal.kind != "column":
        return None
    values = found.index.table[signal.name]
    named = pools.named or pools.override or pools.withhold
    if named or values.dtype != pl.String or values.has_nulls() or (values == "").any():
        return None
    return {"by": [*pools.by, signal.name]} if values.n_unique() <= signals.MOST_VALUES else None


def _labels(pool: PoolLedger, found: PoolSearch, gain: Gain) -> int:
    """Forecast the labels of the next attempt, at a precision that allows for few labels."""
    last = pool.rounds[-1]
    pass_at = restart_at(max(each.attempt for each in pool.rounds) + 1, last.among)
    fresh = max(1, gain.kept - gain.held_out)
    claim = sequential.Claim(fresh, found.target, np.zeros(0, np.int8))
    return sequential.likely_labels(claim, pass_at, (gain.true + 0.5) / (gain.held_out + 1))


def _command(project: Project, option: str, pool: PoolLedger) -> str:
    words = ["pava", "sample", option, f"--pool={pool.name}"]
    if project.variant:
        words += ["-c", project.shown_path]
    return shlex.join(words)


def _outlook(project: Project, pool: PoolLedger, found: PoolSearch, notes: list[str]) -> Outlook:
    repair_labels, repair = None, None
    if progress := pool.progress:
        stopped = progress.state in STOPPED
        repair_labels = progress.to_repair if stopped else progress.likely
        repair = _command(project, "--continue", pool) if stopped else "pava label"
    elif not _is_known(project, pool):
        notes.append("It has no audit yet. Run `pava sample`, then `pava label`.")
    else:
        notes.append(
            f"Truth is known, so a filter on truth itself would keep the {found.true.sum():,} true "
            "items, and take no labels."
        )
    if pool.evidence and pool.evidence.selection:
        notes.append("Its labels were drawn for `select`, so they may flatter the rest of it.")
    return Outlook(
        name=pool.name,
        truth="known" if _is_known(project, pool) else "sampled",
        target=found.target,
        items=found.items.height,
        labelled=len(found.true),
        precision=float(found.true.mean()) if len(found.true) else None,
        rules_tried=len(found.rules),
        highest_target=_highest_target(project, pool),
        repair_labels=repair_labels,
        repair=repair,
        notes=tuple(notes),
    )


def _highest_target(project: Project, pool: PoolLedger) -> float | None:
    """Return the pool's lower bound, or less where a batch's floor would not hold at that."""
    if pool.deciding is None:
        return None
    limits, floor_set = [pool.deciding.low], project.contract.require_for(pool.name).batch_precision
    for batch in pool.batches:
        if floor_set is None:
            limits.append((1 + batch.deciding.low) / 2)
        elif batch.deciding.decision != "pass":
            return None
    return formatting.rounded(min(limits), 3, floor) or None
