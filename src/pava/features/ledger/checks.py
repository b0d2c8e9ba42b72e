"""Every pool that releases something has a ledger, measured on itself, that meets the target."""

from collections.abc import Iterator
from math import ceil

import polars as pl
from msgspec.structs import replace

from pava.audit import advice
from pava.audit.withholding import STOPPED
from pava.core import fields
from pava.errors import count, some
from pava.features.facts import Facts
from pava.features.ledger import model, remedies
from pava.features.ledger.estimates import NO_CURVE
from pava.features.ledger.gaps import MEASURED, QUANTITIES
from pava.features.ledger.model import RELEASED, TRUTH, Gap, PoolLedger
from pava.features.ledger.remedies import Remedy, releasing
from pava.features.ledger.wording import basis_of, stated, stated_bound
from pava.findings import Examples, Finding, Status
from pava.stats import formatting
from pava.stats.formatting import beside_target

COMPLETE, ON_SITE, PRECISION = "ledger.complete", "ledger.on_site", "ledger.precision"
BATCH, CORPUS, KIND = "ledger.batch", "ledger.corpus", "truth.kind"
TAKEDOWN = "ledger.takedown"
WITHHELD, ENOUGH = "release.withheld", "release.min_released"

ALMOST_NONE = 0.02
"""A pool with less than this share of rejected items was probably selected upstream."""
_SYMBOLS = {"pi": "π", "tpr": "TPR", "fpr": "FPR", "c": "c", "rho": "ρ"}


def ledger_is_complete(facts: Facts) -> Iterator[Finding]:
    """Each quantity has an interval, or a reason why it is undefined."""
    by_pool: dict[str, list[Gap]] = {}
    for gap in facts.ledger.gaps if facts.ledger else ():
        by_pool.setdefault(gap.pool, []).append(gap)
    for pool in releasing(facts):
        gaps = by_pool.get(pool.name, [])
        if broken := [gap for gap in gaps if gap.rule != MEASURED]:
            text = f'the ledger breaks its schema: {broken[0].quantity} fails "{broken[0].rule}".'
            remedy = Remedy("Report this to PAVA's maintainers, with the output of `--json`.")
            yield _finding(facts, COMPLETE, pool, "fail", text, remedy)
        elif gaps:
            names = ", ".join(_SYMBOLS.get(g.quantity, g.quantity.replace("_", " ")) for g in gaps)
            text = f"not measured: {names}."
            yield _finding(
                facts, COMPLETE, pool, "inconclusive", text, remedies.for_labels(facts, pool)
            )
        else:
            reasons = [
                f"{_SYMBOLS[name]} is undefined: {reason}."
                for name in QUANTITIES
                if name in _SYMBOLS and (reason := getattr(pool, name).undefined)
            ]
            text = " ".join(["the ledger is complete.", *reasons])
            yield _finding(facts, COMPLETE, pool, "pass", text)


def labels_are_on_site(facts: Facts) -> Iterator[Finding]:
    """The labels are a census of the pool, or the sample that was drawn from it."""
    for pool in releasing(facts):
        rejected = pool.size - pool.accepted
        if pool.evidence is None or not pool.evidence.accepted.measured:
            text = "no accepted item has a label that counts."
            yield _finding(
                facts, ON_SITE, pool, "inconclusive", text, remedies.for_labels(facts, pool)
            )
        elif rejected < ALMOST_NONE * pool.size:
            text = (
                f"{rejected:,} of {count(pool.size, 'item')} rejected, so it was probably selected "
                "upstream, and π, TPR and FPR describe only what is left."
            )
            remedy = Remedy("Add the rejected runs.")
            yield _finding(facts, ON_SITE, pool, "warn", text, remedy, ("verifier", "accept"))
        else:
            share = f"{pool.audited:,} of {pool.size:,}"
            text = f"the labels are a {pool.evidence.design} of it ({share})."
            yield _finding(facts, ON_SITE, pool, "pass", text)
    if facts.ledger and (notes := facts.ledger.notes):
        causes = {
            "labelled for other content, or under another truth meaning or instrument, and not "
            "counted": notes.outside,
            "labelled by other code than `truth.run`, and not counted": notes.stale,
            "given labels that conflict, and counted as unsure": notes.conflicts,
        }
        for cause, number in causes.items():
            if number:
                text = f"{some(notes.files)}: {count(number, 'item')} {cause}."
                yield Finding(ON_SITE, None, "warn", text, line=facts.project.line("truth"))


def precision_meets_target(facts: Facts) -> Iterator[Finding]:
    """The exact lower bound on the precision of what each pool releases meets its target."""
    if facts.ledger is None:
        return
    for pool in facts.ledger.pools:
        if not pool.withheld:
            raised = pool.evidence is not None and pool.target != pool.evidence.required
            key = "when_rho_above" if raised else "precision"
            finding = _finding(facts, PRECISION, pool, *_precision(facts, pool), ("require", key))
            stopped = finding.status == "fail" or (pool.progress and pool.progress.state in STOPPED)
            yield _with_phantoms(facts, finding) if finding.blocks and stopped else finding
        curveless = pool.rho is not None and pool.rho.undefined == NO_CURVE
        if pool.released and curveless and pool.evidence and pool.evidence.when_rho_above:
            met = pool.deciding and pool.deciding.low >= pool.evidence.when_rho_above[1]
            status: Status = "warn" if met else "inconclusive"
            text = "`when_rho_above` cannot apply without curves."
            remedy, keys = Remedy("Name `steps` or `shape.curve`."), ("require", "when_rho_above")
            yield _finding(facts, PRECISION, pool, status, text, remedy, keys)
    pools = {pool.name: pool for pool in facts.ledger.pools}
    for part in facts.ledger.weak_parts:
        pool = pools[part.pool]
        text = (
            f'where {part.capture} is "{part.value}" ({part.released:,} released), precision is at '
            f"most {beside_target(part.high, pool.target or 0, ceil)}, which misses {pool.target}."
        )
        remedy = Remedy(f"Add {part.capture} to `pools.by`, so that this part is judged alone.")
        yield _finding(facts, PRECISION, pool, "warn", text, remedy, ("pools",))


def takedowns_are_stated(facts: Facts) -> Iterator[Finding]:
    """Where a pass rests on items that were taken down, the bound on the rest is stated."""
    corpus = facts.ledger and facts.ledger.corpus
    claims = [("the corpus", corpus.deciding, corpus.target)] if corpus else []
    for pool in releasing(facts):
        name = f'pool "{pool.name}"'
        claims += [(name, pool.deciding, pool.target)] if pool.deciding and pool.target else []
        claims += [(f'{name}, batch "{b.name}"', b.deciding, b.target) for b in pool.batches]
    for name, deciding, target in claims:
        if deciding.decision == "pass" and deciding.low < target:
            cause = (
                f"{name} meets its target of {target:g} with the items that were taken down. "
                f"Without them its precision is {stated_bound(deciding, target)}."
            )
            advice = "To show the target for the rest alone, label on: `pava sample --continue`."
            yield Finding(TAKEDOWN, name, "warn", cause, advice=advice)


def batches_meet_target(facts: Facts) -> Iterator[Finding]:
    """Each batch of a pool meets its own floor, so that a bad one cannot hide among good ones."""
    for pool in releasing(facts):
        keys, evidence = ("require", "batch_precision"), pool.evidence
        short = [batch for batch in pool.batches if batch.deciding.decision != "pass"]
        for batch in short:
            text = f'in the batch "{batch.name}", {stated(batch)}'
            remedy = remedies.for_batch(facts, pool, batch)
            finding = _finding(facts, BATCH, pool, batch.deciding.decision, text, remedy, keys)
            yield _with_phantoms(facts, finding, batch.name) if batch.state in STOPPED else finding
        arrived = evidence.looks[-1].released.arrived if evidence else 0
        if arrived and facts.project.contract.require_for(pool.name).batch_target:
            text = f"{count(arrived, 'item')} arrived or changed, and no batch holds them yet."
            yield _finding(facts, BATCH, pool, "inconclusive", text, Remedy(remedies.SAMPLE), keys)
        elif pool.batches and not short:
            target = formatting.target(pool.batches[0].target)
            text = f"each of its {len(pool.batches):,} batches meets {target}."
            yield _finding(facts, BATCH, pool, "pass", text, keys=keys)


def corpus_meets_target(facts: Facts) -> Iterator[Finding]:
    """The lower bound on the precision of all released pools together meets its target."""
    if not (facts.ledger and releasing(facts) and facts.project.contract.require.corpus_precision):
        return
    line = facts.project.line("require", "corpus_precision")
    if (corpus := facts.ledger.corpus) is None:
        text = "The corpus has no sample yet, or the pools that it holds have changed."
        yield Finding(CORPUS, None, "inconclusive", text, line=line, advice=remedies.SAMPLE)
        return
    decision, asking, several = (
        corpus.deciding.decision,
        remedies.how_to_label(facts),
        len(releasing(facts)) > 1,
    )
    if decision == "pass":
        remedy = ""
    elif corpus.claim is None:
        ways = advice.corpus(several=several, sampled=False)
        remedy = remedies.NULLS if decision == "inconclusive" else ways
    elif corpus.claim.arrived:
        remedy = remedies.SAMPLE
    else:
        remedy = asking if corpus.state == "open" and asking else advice.corpus(several=several)
    yield Finding(
        CORPUS, None, decision, f"In the corpus, {stated(corpus)}", line=line, advice=remedy
    )


def withheld_parts_are_named(facts: Facts) -> Iterator[Finding]:
    """Each pool and batch that `pools.on_block` keeps out is named, with its way back."""
    pools = {pool.name: pool for pool in facts.ledger.pools} if facts.ledger else {}
    for part in facts.ledger.withheld if facts.ledger else ():
        pool = pools[part.pool]
        what = "it" if part.batch is None else f'its batch "{part.batch}"'
        text = f"{what} is withheld, since {part.reason}"
        remedy = (
            remedies.for_claim(facts, pool, part.state)
            if pool.evidence
            else remedies.for_labels(facts, pool)
        )
        finding = _finding(facts, WITHHELD, pool, "warn", text, remedy, ("pools", "on_block"))
        yield _with_phantoms(facts, finding, part.batch)


def enough_is_released(facts: Facts) -> Iterator[Finding]:
    """What ships is no remnant of the corpus."""
    if not (ledger := facts.ledger):
        return
    require = facts.project.contract.require
    if not (ledger.withheld or ledger.remnant is not None or require.min_released > 1):
        return
    ships = sum(pool.released for pool in ledger.pools)
    otherwise = ships + sum(part.items for part in ledger.withheld)
    fewest = max(1, require.fewest_released(otherwise))
    status: Status = "pass" if ships >= fewest else "fail"
    asks = f"`require.min_released` asks for {fewest:,}"
    text = f"{ships:,} of {count(otherwise, 'item')} ship, and {asks}."
    remedy = "" if status == "pass" else "Add items, or lower `require.min_released`."
    if ledger.remnant is not None and status == "pass":  # The findings on precision block.
        status, remedy = "warn", "To ship so few all the same, lower `require.min_released`."
        text = f"Nothing is withheld: only {ledger.remnant:,} of {otherwise:,} pass, and {asks}."
    line = facts.project.line("require", "min_released")
    yield Finding(ENOUGH, None, status, text, line=line, advice=remedy)


def truth_is_not_a_model(facts: Facts) -> Iterator[Finding]:
    """A model's labels measure its agreement with the verifier, not what is true."""
    by_truth: dict[tuple[str, str], list[PoolLedger]] = {}
    for pool in releasing(facts):
        if pool.truth:
            by_truth.setdefault((pool.truth.instrument, pool.truth.kind), []).append(pool)
    for (instrument, kind), pools in by_truth.items():
        if kind != "model":
            line = _line(facts, pools[0], "truth", "kind")
            yield Finding(KIND, None, "pass", f"Truth is {kind}: {instrument}.", line=line)
            continue
        text = f"truth comes from a model ({instrument}), which may share the verifier's mistakes."
        remedy = Remedy("Use an executable or human instrument, or waive truth.kind with a reason.")
        for pool in pools:
            yield _finding(facts, KIND, pool, "fail", text, remedy, ("truth", "kind"))


def _with_phantoms(facts: Facts, finding: Finding, batch: str | None = None) -> Finding:
    """Give a finding the audited phantoms of its pool, or of one batch of that."""
    assert facts.ledger is not None
    if (rows := facts.of(_phantoms).get((finding.pool,))) is None:
        return finding
    if batch is None:
        rows = rows.filter(RELEASED)
    else:
        asked = facts.ledger.answers.filter(pl.col(model.BATCH) == batch)
        known = pl.col(model.BATCH).eq_missing(batch) if model.BATCH in rows else pl.lit(False)
        rows = rows.filter(known | pl.col(fields.ID).is_in(asked[fields.ID].implode()))
    return replace(finding, items=Examples.of(rows[fields.ID]))


def _phantoms(facts: Facts) -> dict[tuple[object, ...], pl.DataFrame]:
    """Return each pool's audited phantoms among the items that the filters kept."""
    assert facts.ledger is not None
    table = facts.ledger.audited
    names = (name for name in (fields.POOL, fields.ID, RELEASED, model.BATCH) if name in table)
    kept = table[RELEASED]
    if facts.ledger.withheld:  # The table does not have a withheld batch as released.
        items = facts.curation.table
        held = items[fields.ID].filter(items[fields.FATE] == "withheld")
        kept = kept | table[fields.ID].is_in(held.implode())
    rows = table.filter(kept & ~table[TRUTH]).frame(*names)
    return rows.partition_by(fields.POOL, as_dict=True)


def _precision(facts: Facts, pool: PoolLedger) -> tuple[Status, str, Remedy]:
    if not pool.released:
        return "warn", "it releases nothing.", Remedy()
    if (target := pool.target) is None:
        return "inconclusive", "there is no target.", Remedy("Set `require.precision`.")
    if (deciding := pool.deciding) is None or (evidence := pool.evidence) is None:
        return "inconclusive", "precision is not measured.", remedies.for_labels(facts, pool)
    required = f"{formatting.target(target)} is required"
    if target != evidence.required and evidence.when_rho_above and pool.rho:
        rho, limit = pool.rho.estimate, evidence.when_rho_above[0]
        if rho is not None and rho > limit:
            required += f" because ρ = {rho:.2f} is above {limit:g}"
        else:
            required += f" because null or flat curves cannot show that ρ is at most {limit:g}"
    if record := evidence.selection:
        kept = f"the top {record.top.size:,} of {record.size:,}, at α = {deciding.alpha:.3g}"
        basis = f"{kept}, and " if record.cuts else ""
        basis += f"{count(record.spared, 'item')} labelled true"
        text = f"precision is {stated_bound(deciding, target)} in what is selected ({basis})"
        status: Status = "pass" if deciding.decision == "pass" else "inconclusive"
        return status, f"{text}, and {required}.", Remedy()
    if (progress := pool.progress) and (progress.selects or progress.outdated):
        remedy = remedies.for_claim(facts, pool, progress.own_state)
        return "inconclusive", f"no selection is certified, and {required}.", remedy
    basis = basis_of(deciding, evidence.claim, evidence.looks[deciding.look - 1].released)
    if pool.progress and (others := pool.progress.shared_by - 1) and deciding.decision != "fail":
        basis += f"; {count(others, 'other pool')} of its family did not pass as drawn"
    text = f"precision is {stated_bound(deciding, target)} ({basis}), and {required}."
    if deciding.decision == "pass":
        return "pass", text, Remedy()
    if bad := [batch for batch in pool.batches if batch.state in STOPPED]:
        why = f'Its batch "{bad[0].name}" is the likely cause.'
        return deciding.decision, text, Remedy(remedies.for_batch(facts, pool, bad[0]).advice, why)
    state = pool.progress.own_state if pool.progress else deciding.decision
    return deciding.decision, text, remedies.for_claim(facts, pool, state)


def _finding(
    facts: Facts,
    check: str,
    pool: PoolLedger,
    status: Status,
    text: str,
    remedy: Remedy | None = None,
    keys: tuple[str, ...] = ("truth",),
) -> Finding:
    what, why = remedy or Remedy()
    cause, line = f"{text} {why}".rstrip(), _line(facts, pool, *keys)
    return Finding(check, pool.name, status, cause, line=line, advice=what, pool=pool.name)


def _line(facts: Facts, pool: PoolLedger, *keys: str) -> int | None:
    own = ("pools", "override", pool.name, *keys)
    return facts.project.lines.get(own) or facts.project.line(*keys)
