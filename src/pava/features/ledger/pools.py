"""The ledger of every pool: gather the evidence, then estimate from it."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from typing import cast

import numpy as np
import polars as pl
from msgspec.structs import replace

from pava.audit import history
from pava.audit import known as known_truth
from pava.audit.claims import Claims
from pava.audit.progress import progress_of
from pava.audit.state import AuditState
from pava.audit.withholding import UNPASSED
from pava.contracts.project import Project
from pava.contracts.truth import FromColumn
from pava.core import expressions, fields
from pava.core.spill import Table
from pava.curate.model import IS_RELEASED, Curation
from pava.features.ledger import gaps
from pava.features.ledger.answers import answers_of, phantoms_of, unselected_of
from pava.features.ledger.audit_table import (
    ITEM_RELEASED,
    ITEM_TRUTH,
    ITEM_WEIGHT,
    table_of,
    with_labels,
)
from pava.features.ledger.estimates import estimate
from pava.features.ledger.model import (
    Evidence,
    Ledger,
    PoolLedger,
    TruthRecord,
    VerifierRecord,
    WeakPart,
)
from pava.features.ledger.parts import ClaimRecord, Part
from pava.features.ledger.selection import SelectionRecord
from pava.features.ledger.withheld import census_of, what_passes
from pava.stats import exact
from pava.stats.looks import ALPHAS, Look
from pava.stats.model import Stratum
from pava.stats.sequential import UNANSWERED


def count(project: Project, curation: Curation) -> tuple[PoolLedger, ...]:
    """The ledger without its estimates, which needs no truth."""
    return _count(project, curation.pools, _members(curation))


def measure(project: Project, curation: Curation) -> Ledger:
    items = _members(curation)
    pools = {pool.name: pool for pool in _count(project, curation.pools, items)}
    items, censuses = _known(project, items, curation.pools)
    batches = _known_batches(project, items, censuses)
    for name, evidence in censuses.items():
        whole = replace(pools[name], evidence=evidence, audited=pools[name].size)
        pools[name] = replace(whole, batches=tuple(batches.get(name, ())))
    audit, sampled = None, []
    if any(pool.truth and pool.evidence is None for pool in pools.values()):
        audit = AuditState(project, items)
        sampled = [pool for pool in audit.draws if pool in pools and audit.truth_for(pool)]
        summaries, samples = history.summaries(audit.plan), {}
        for name in sampled:
            pools[name] = _sampled(audit, replace(pools[name], rounds=summaries[name]))
            evidence = cast(Evidence, pools[name].evidence)
            samples[name] = evidence.accepted, evidence.rejected
        items = with_labels(audit, samples)
    table = table_of(project, items)
    estimated = estimate(list(pools.values()), table)
    if audit and any(pool.target != pools[pool.name].target for pool in estimated):
        # ρ has raised a target. The samples that gave ρ stay, and the claims are judged again.
        audit.retarget({pool.name: pool.target for pool in estimated})
        pools |= {name: _judged(audit, pools[name], audit.claims) for name in sampled}
        estimated = estimate(list(pools.values()), table)
    weak = tuple(_weak_parts(project, items, estimated))
    ledger, claims = Ledger(estimated, table, weak), audit.claims if audit else None
    if project.contract.pools.on_block == "withhold":
        ledger, claims = _on_block(project, ledger, items, audit)
    corpus = _corpus(project, claims, ledger.pools)
    ledger = dataclasses.replace(ledger, corpus=corpus, gaps=gaps.of(ledger.pools))
    if not (audit and claims):
        return ledger
    answers, phantoms = answers_of(audit, claims, sampled), phantoms_of(audit)
    held = {part.pool for part in ledger.withheld}
    return dataclasses.replace(
        ledger,
        notes=audit.notes(),
        phantoms=phantoms,
        answers=answers,
        unselected=tuple(own for own in unselected_of(audit) if own.pool not in held),
    )


def _on_block(
    project: Project, ledger: Ledger, items: Table, audit: AuditState | None
) -> tuple[Ledger, Claims | None]:
    """Withhold what does not pass, unless too little would be left. Return the claims too."""
    claims, pools = None, ledger.pools
    if audit:
        claims = audit.claims_without(UNPASSED)
        judged = [_judged(audit, pool, claims) if pool.progress else pool for pool in pools]
        pools = estimate(judged, ledger.audited)
    rest = what_passes(project, dataclasses.replace(ledger, pools=pools), items, audit, claims)
    ships = sum(pool.released for pool in rest.pools)
    otherwise = ships + sum(part.items for part in rest.withheld)
    if rest.withheld and ships < max(1, project.contract.require.fewest_released(otherwise)):
        whole = audit.claims_without(()) if audit else None
        return dataclasses.replace(ledger, remnant=ships), whole
    return rest, claims


def _members(curation: Curation) -> Table:
    return curation.members(curation.table.compute(IS_RELEASED).alias(ITEM_RELEASED))


def _count(project: Project, names: Sequence[str], items: Table) -> tuple[PoolLedger, ...]:
    contract = project.contract
    flags = (fields.ACCEPTED, ITEM_RELEASED, fields.ERRORED)
    totals = items.frame(fields.POOL, *flags).group_by(fields.POOL).agg(pl.len(), pl.sum(*flags))
    counts = {name: rest for name, *rest in totals.iter_rows()}
    versions = {
        column: dict(
            items.frame(fields.POOL)
            .with_columns(expressions.column(items, column))
            .group_by(fields.POOL)
            .agg(pl.col(column).drop_nulls().unique().cast(pl.String).sort())
            .iter_rows()
        )
        for column in contract.version_columns
    }

    def row(name: str) -> PoolLedger:
        size, accepted, released, errored = counts.get(name, (0, 0, 0, 0))
        truth, verifier, record = contract.truth_for(name), contract.verifier_for(name), None
        if verifier and isinstance(verifier.version, FromColumn):
            seen = versions[verifier.version.column].get(name, ())
            record = VerifierRecord(verifier.name, tuple(seen))
        elif verifier:
            record = VerifierRecord(
                verifier.name, (str(verifier.version),) if verifier.version else ()
            )
        return PoolLedger(
            name=name,
            size=size,
            accepted=accepted,
            released=released,
            audited=0,
            withheld=name in contract.pools.withhold,
            errored=errored,
            target=contract.require_for(name).precision,
            truth=TruthRecord(truth.meaning, truth.instrument, truth.kind) if truth else None,
            verifier=record,
        )

    return tuple(map(row, names))


def _evidence(
    project: Project, pool: str, accepted: Stratum, rejected: Stratum, looks: Sequence[Look]
) -> Evidence:
    require = project.contract.require_for(pool)
    stricter = require.when_rho_above
    whole = all(each.audited == each.size and not each.arrived for each in (accepted, rejected))
    return Evidence(
        design="census" if whole else "sample",
        accepted=accepted,
        rejected=rejected,
        looks=tuple(looks),
        points=project.contract.shape.points,
        required=require.precision,
        when_rho_above=(stricter.rho, stricter.precision) if stricter else None,
    )


def _known(
    project: Project, items: Table, pools: Sequence[str]
) -> tuple[Table, dict[str, Evidence]]:
    """The items with truth and weight where the data holds truth, and those pools' evidence."""
    if not (rules := known_truth.by_rule(project, pools)):
        return items.with_nulls({ITEM_TRUTH: pl.Boolean, ITEM_WEIGHT: pl.Float64}), {}
    known = [name for names in rules.values() for name in names]
    weight = pl.when(pl.col(fields.POOL).is_in(known)).then(1.0)
    items = items.with_columns(known_truth.truth_of(project, items, rules).alias(ITEM_TRUTH))
    items = items.with_columns(items.compute(weight).alias(ITEM_WEIGHT))
    kinds = (fields.POOL, fields.ACCEPTED, ITEM_RELEASED)
    cells = (
        items.frame(*kinds, ITEM_TRUTH)
        .group_by(kinds)
        .agg(pl.len(), true=pl.col(ITEM_TRUTH).sum(), unsure=pl.col(ITEM_TRUTH).null_count())
    )
    counts = {tuple(row[:3]): row[3:] for row in cells.iter_rows()}

    def census(pool: str, *kinds: tuple[bool, bool]) -> Stratum:
        parts = (counts.get((pool, *kind), (0, 0, 0)) for kind in kinds)
        size, true, unsure = map(sum, zip(*parts, strict=True))
        return Stratum(size, size, true, unsure)

    return items, {
        pool: _evidence(
            project,
            pool,
            census(pool, (True, True), (True, False)),
            census(pool, (False, False)),
            [Look(census(pool, (True, True)), 0.0, 0.0)],
        )
        for pool in known
    }


def _known_batches(project: Project, items: Table, pools: Collection[str]) -> dict[str, list[Part]]:
    """Return the exact precision of each batch, for those of these pools that have several."""
    if not (project.contract.batch and pools):
        return {}
    counted = items[ITEM_RELEASED] & items[fields.POOL].is_in(list(pools))
    return {
        pool: [Part.of(name, target, None, census) for name, census in own.items()]
        for pool, own in known_truth.by_batch(project, items, items[ITEM_TRUTH], counted).items()
        if len(own) > 1 and (target := project.contract.require_for(pool).batch_target)
    }


def _sampled(audit: AuditState, pool: PoolLedger) -> PoolLedger:
    truth, draw, claims = audit.truth_for(pool.name), audit.draws[pool.name], audit.claims
    assert truth is not None and pool.truth is not None
    accepted, rejected, released = claims.strata(pool.name)
    looks = claims.looks(pool.name) or [Look(released, 0.0, 0.0)]
    evidence = _evidence(audit.project, pool.name, accepted, rejected, looks)
    counted = replace(
        pool,
        released=released.now,
        audited=int(np.count_nonzero(draw.here & (draw.answers != UNANSWERED))),
        truth=replace(pool.truth, code=audit.instrument_digest(truth) or None),
        evidence=replace(evidence, doublings=draw.round.doublings),
    )
    return _judged(audit, counted, claims)


def _judged(audit: AuditState, pool: PoolLedger, claims: Claims) -> PoolLedger:
    """Return a sampled pool with these claims. The labels that it needs follow the audit's own."""
    evidence = pool.evidence
    assert evidence is not None
    if looks := claims.looks(pool.name):
        evidence = replace(evidence, looks=tuple(looks), claim=None)
    elif selector := claims.selector(pool.name):
        released = claims.strata(pool.name)[2]
        record = SelectionRecord.of(selector) if selector.applies else None
        look = Look(released, selector.ladder.rungs.alpha, 0.0)
        evidence = replace(evidence, looks=(look,), selection=record)
        pool = replace(pool, released=released.now)
    elif trial := claims.of_pool(pool.name):
        found = trial.standing
        look = Look(evidence.looks[-1].released, 1 / found.pass_at, 1 / found.fail_at)
        evidence = replace(evidence, looks=(look,), claim=ClaimRecord.of(trial))
    batches = claims.of_batches(pool.name).items()
    return replace(
        pool,
        evidence=evidence,
        progress=replace(
            progress_of(audit.claims, pool.name), shared_by=claims.shared_by(pool.name)
        ),
        batches=tuple(
            Part.of(n, trial.claim.target, trial) for n, trial in batches if trial.claim.now
        ),
    )


def _corpus(project: Project, claims: Claims | None, pools: Sequence[PoolLedger]) -> Part | None:
    if (target := project.contract.require.corpus_precision) is None:
        return None
    if claims and any(p.released and p.truth and (p.progress or not p.evidence) for p in pools):
        whole, trial = claims.corpus, claims.of_corpus()
        return Part.of("corpus", target, trial, whole.known) if whole else None
    parts = [pool.evidence.looks[-1].released for pool in pools if pool.evidence and pool.released]
    return Part.of("corpus", target, None, census_of(parts)) if parts else None


def _weak_parts(project: Project, items: Table, pools: Sequence[PoolLedger]) -> Iterator[WeakPart]:
    targets = {
        pool.name: pool.target
        for pool in pools
        if pool.deciding and not (pool.progress and pool.progress.selects)
    }
    sampled = {pool.name for pool in pools if pool.progress}
    for capture in project.contract.captures:
        parts = (
            items.frame(fields.POOL, capture, ITEM_RELEASED, ITEM_WEIGHT, ITEM_TRUTH)
            .lazy()
            .filter(ITEM_RELEASED)
            .group_by(fields.POOL, pl.col(capture).cast(pl.String).alias("value"))
            .agg(
                size=pl.len(),
                audited=pl.col(ITEM_WEIGHT).count(),
                false=(~pl.col(ITEM_TRUTH)).sum(),
            )
            .with_columns(parts=pl.len().over(fields.POOL))
            .filter(pl.col("parts") > 1, pl.col("false") > 0)
            .sort(fields.POOL, "value")
            .collect()
        )
        for pool, value, size, audited, false, among in parts.iter_rows():
            if (target := targets.get(pool)) is not None:
                high = exact.upper(size, audited, audited - false, ALPHAS[1][0] / among)
                ships = size - false * (pool in sampled)
                if high < exact.needed(ships, target):
                    yield WeakPart(pool, capture, str(value), ships, high / ships)
