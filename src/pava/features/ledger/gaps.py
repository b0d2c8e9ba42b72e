"""What the ledger of every releasing pool must hold."""

from collections.abc import Iterator, Sequence

from pava.features.ledger.model import Gap, PoolLedger
from pava.stats.model import NOT_MEASURED, UNMEASURED, Estimate

QUANTITIES = ("pi", "tpr", "fpr", "c", "rho", "precision", "released_precision")
MEASURED = "is measured"
_SOUND = "has an estimate within its interval, or a reason why not"


def of(pools: Sequence[PoolLedger]) -> tuple[Gap, ...]:
    return tuple(
        Gap(pool.name, quantity, rule)
        for pool in pools
        if pool.released
        for quantity in QUANTITIES
        for rule in _broken(getattr(pool, quantity) or UNMEASURED, -1 if quantity == "rho" else 0)
    )


def _broken(value: Estimate, floor: int) -> Iterator[str]:
    estimate, low, high = value.estimate, value.low, value.high
    if value.undefined is not None:
        is_sound = estimate is None
    elif estimate is None or low is None or high is None:
        is_sound = False
    else:
        is_sound = floor <= low <= estimate <= high <= 1
    if not is_sound:
        yield _SOUND
    if value.undefined == NOT_MEASURED:
        yield MEASURED
