"""Every pool that releases something has a ledger, measured on itself, that meets the target."""

from collections.abc import Callable, Iterator
from math import ceil, floor

from pava.audit.labels import how_to_answer
from pava.checks.facts import Facts
from pava.errors import count, some
from pava.findings import Finding, Status
from pava.ledger.estimates import NO_CURVE
from pava.ledger.model import Gap, PoolLedger
from pava.ledger.schema import MEASURED, QUANTITIES
from pava.stats.looks import Deciding

COMPLETE, ON_SITE, PRECISION = "ledger.complete", "ledger.on_site", "ledger.precision"
KIND = "truth.kind"
NAMES = (COMPLETE, ON_SITE, PRECISION, KIND)

ALMOST_NONE = 0.02
"""A pool with less than this share of rejected items was probably selected upstream."""
_SYMBOLS = {"pi": "π", "tpr": "TPR", "fpr": "FPR", "c": "c", "rho": "ρ"}


def ledger_is_complete(facts: Facts) -> Iterator[Finding]:
    """Each quantity has an interval, or a reason why it is undefined."""
    by_pool: dict[str, list[Gap]] = {}
    for gap in facts.ledger.gaps if facts.ledger else ():
        by_pool.setdefault(gap.pool, []).append(gap)
    for pool in _releasing(facts):
        gaps = by_pool.get(pool.name, [])
        if broken := [gap for gap in gaps if gap.rule != MEASURED]:
            text = f'the ledger breaks its schema: {broken[0].quantity} fails "{broken[0].rule}".'
            yield _finding(facts, COMPLETE, pool, "fail", text, "truth")
        elif gaps:
            names = ", ".join(_SYMBOLS.get(g.quantity, g.quantity.replace("_", " ")) for g in gaps)
            text = f"not measured: {names}. {_get_labels(facts, pool)}"
            yield _finding(facts, COMPLETE, pool, "inconclusive", text, "truth")
        else:
            reasons = [
                f"{_SYMBOLS[name]} is undefined: {reason}."
                for name in QUANTITIES
                if name in _SYMBOLS and (reason := getattr(pool, name).undefined)
            ]
            text = " ".join(["the ledger is complete.", *reasons])
            yield _finding(facts, COMPLETE, pool, "pass", text, "truth")


def labels_are_on_site(facts: Facts) -> Iterator[Finding]:
    """The labels are a census of the pool, or the sample that was drawn from it."""
    for pool in _releasing(facts):
        rejected = pool.size - pool.accepted
        if pool.evidence is None or not pool.evidence.accepted.measured:
            text = f"no accepted item has a label that counts. {_get_labels(facts, pool)}"
            yield _finding(facts, ON_SITE, pool, "inconclusive", text, "truth")
        elif rejected < ALMOST_NONE * pool.size:
            text = (
                f"{rejected:,} of {count(pool.size, 'item')} rejected, so it was probably selected "
                "upstream, and π, TPR and FPR describe only what is left. Add the rejected runs."
            )
            yield _finding(facts, ON_SITE, pool, "warn", text, "verifier", "accept")
        else:
            share = f"{pool.audited:,} of {pool.size:,}"
            text = f"the labels are a {pool.evidence.design} of it ({share})."
            yield _finding(facts, ON_SITE, pool, "pass", text, "truth")
    if facts.ledger and (notes := facts.ledger.notes):
        causes = {
            "in no open sample, or labelled for other content or under another truth meaning or "
            "instrument, and not counted": notes.outside,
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
            yield _finding(facts, PRECISION, pool, *_precision(facts, pool), "require", key)
        curveless = pool.rho is not None and pool.rho.undefined == NO_CURVE
        if pool.released and curveless and pool.evidence and pool.evidence.when_rho_above:
            met = pool.deciding and pool.deciding.low >= pool.evidence.when_rho_above[1]
            status: Status = "warn" if met else "inconclusive"
            text = "`when_rho_above` cannot apply without curves. Name `steps` or `shape.curve`."
            yield _finding(facts, PRECISION, pool, status, text, "require", "when_rho_above")
    pools = {pool.name: pool for pool in facts.ledger.pools}
    for part in facts.ledger.weak_parts:
        pool = pools[part.pool]
        text = (
            f'where {part.capture} is "{part.value}" ({part.released:,} released), precision is at '
            f"most {beside_target(part.high, pool.target or 0, ceil)}, which misses {pool.target}. "
            f"Add {part.capture} to `pools.by`, so that this part is judged alone."
        )
        yield _finding(facts, PRECISION, pool, "warn", text, "pools")


def truth_is_not_a_model(facts: Facts) -> Iterator[Finding]:
    """A model's labels measure its agreement with the verifier, not what is true."""
    by_truth: dict[tuple[str, str], list[PoolLedger]] = {}
    for pool in _releasing(facts):
        if pool.truth:
            by_truth.setdefault((pool.truth.instrument, pool.truth.kind), []).append(pool)
    for (instrument, kind), pools in by_truth.items():
        if kind != "model":
            line = _line(facts, pools[0], "truth", "kind")
            yield Finding(KIND, None, "pass", f"Truth is {kind}: {instrument}.", line=line)
            continue
        text = (
            f"truth comes from a model ({instrument}), which may share the verifier's mistakes. "
            "Use an executable or human instrument, or waive truth.kind with a reason."
        )
        for pool in pools:
            yield _finding(facts, KIND, pool, "fail", text, "truth", "kind")


CHECKS = [ledger_is_complete, labels_are_on_site, precision_meets_target, truth_is_not_a_model]


def _precision(facts: Facts, pool: PoolLedger) -> tuple[Status, str]:
    if not pool.released:
        return "warn", "it releases nothing."
    if (target := pool.target) is None:
        return "inconclusive", "there is no target. Set `require.precision`."
    if (deciding := pool.deciding) is None or (evidence := pool.evidence) is None:
        return "inconclusive", f"precision is not measured. {_get_labels(facts, pool)}"
    required = f"{target:.2f}" if round(target, 2) == target else str(target)
    required += " is required"
    if target != evidence.required and evidence.when_rho_above and pool.rho:
        rho, limit = pool.rho.estimate, evidence.when_rho_above[0]
        if rho is not None and rho > limit:
            required += f" because ρ = {rho:.2f} is above {limit:g}"
        else:
            required += f" because null or flat curves cannot show that ρ is at most {limit:g}"
    text = f"precision is {_bound(pool, deciding, target)}, and {required}."
    if deciding.decision == "fail":
        return "fail", f"{text} Improve the verifier, or withhold the pool (`pools.withhold`)."
    if deciding.decision == "inconclusive":
        return "inconclusive", f"{text} {_settle(facts, pool)}"
    return "pass", text


def _bound(pool: PoolLedger, deciding: Deciding, target: float) -> str:
    assert pool.evidence is not None
    failed = deciding.decision == "fail"
    released = pool.evidence.looks[deciding.look - 1].released
    if released.audited == released.size:
        basis = f"census of {released.size:,}"
    else:
        alpha = deciding.fail_alpha if failed else deciding.alpha
        basis = f"α = {alpha:.3g}, {released.true:,} true of {released.audited:,} sampled"
    if released.unsure:
        basis += f", {released.unsure:,} unsure or unanswered"
    if pool.progress and pool.progress.shared_by > 1 and not failed:
        basis += f"; α is shared by {pool.progress.shared_by} pools, as one is no longer released"
    if released.left or released.arrived:
        basis += f"; since the draw {released.left:,} left and {released.arrived:,} arrived"
    rounding: Callable[[float], int] = floor
    value, side = deciding.low, "at least "
    if deciding.low == deciding.high:
        side, rounding = "", round
    elif failed:
        value, side, rounding = deciding.high, "at most ", ceil
    return f"{side}{beside_target(value, target, rounding)} ({basis})"


def beside_target(value: float, target: float, rounding: Callable[[float], int]) -> str:
    """With the digits that it takes to stay on the right side of the target."""
    for digits in range(3, 13):
        rounded = rounding(round(value * 10**digits, 9)) / 10**digits
        if (rounded < target) == (value < target):
            break
    return f"{rounded:.{digits}f}"


def _settle(facts: Facts, pool: PoolLedger) -> str:
    """What would settle an inconclusive bound."""
    assert pool.evidence is not None
    released = pool.evidence.looks[-1].released
    if (progress := pool.progress) is None:
        return f"Give `truth.known` a value for the {count(released.unsure, 'item')} without one."
    if progress.unextended:
        return (
            f"{count(progress.unextended, 'item')} arrived or changed, and such items count as "
            "phantoms until they are sampled. Run `pava sample`."
        )
    if progress.unanswered:
        return _get_labels(facts, pool)
    if progress.top_up:
        return f"Label {count(progress.top_up, 'more item')}: run `pava sample`."
    if released.audited == released.size:
        return "Settle the unsure labels."
    return (
        "This round has no look left. Run `pava sample --new-round` to draw afresh at a lower α, "
        "or `pava sample --census` to label every accepted item."
    )


def _get_labels(facts: Facts, pool: PoolLedger) -> str:
    assert facts.ledger is not None
    notes, progress = facts.ledger.notes, pool.progress
    if pool.truth is None:
        return "Say under `truth` how an item is known to be true."
    if pool.evidence is None or notes is None or progress is None:
        known = pool.evidence is not None
        return "`truth.known` is null for those items." if known else "Run `pava sample`."
    if progress.unextended:
        return "The pool has new or changed items: run `pava sample`."
    if not progress.unanswered:
        return (
            "The labels are unsure, or their items have left. Settle them, or run "
            "`pava sample --new-round`."
        )
    how = how_to_answer(notes.sheet, notes.files)
    return f"Label {count(progress.unanswered, 'sampled item')}: run {how}"


def _releasing(facts: Facts) -> list[PoolLedger]:
    return [pool for pool in facts.ledger.pools if pool.released] if facts.ledger else []


def _finding(
    facts: Facts, check: str, pool: PoolLedger, status: Status, text: str, *keys: str
) -> Finding:
    line = _line(facts, pool, *keys)
    return Finding(check, pool.name, status, f'pool "{pool.name}": {text}', line=line)


def _line(facts: Facts, pool: PoolLedger, *keys: str) -> int | None:
    own = ("pools", "override", pool.name, *keys)
    return facts.project.lines.get(own) or facts.project.line(*keys)
