"""What would settle a finding on the ledger."""

from typing import NamedTuple

from msgspec.structs import replace

from pava.audit import advice
from pava.audit.labels import how_to_answer
from pava.audit.withholding import STOPPED
from pava.errors import count
from pava.features.facts import Facts
from pava.features.ledger.model import PoolLedger
from pava.features.ledger.parts import Part

SAMPLE = "Run `pava sample`."
NULLS = "Give `truth.known` a value for those items."


class Remedy(NamedTuple):
    """What would settle a finding. Its numbers stand apart, so that pools can share the advice."""

    advice: str = ""
    why: str = ""


def for_batch(facts: Facts, pool: PoolLedger, batch: Part) -> Remedy:
    """Say what would settle the claim of one batch."""
    otherwise = "Mend that batch, or drop it with a filter on the `batch` column."
    if pool.progress:
        otherwise = "Mend that batch or drop it with a filter, and run `pava sample --new-round`."
    if not facts.project.contract.batch:
        otherwise = "Mend or remove the items that arrived then. `batch: COLUMN` gives them a name."
    return for_claim(facts, pool, batch.state, otherwise)


def for_claim(
    facts: Facts, pool: PoolLedger, state: str, otherwise: str = advice.SUGGEST
) -> Remedy:
    """Say what would settle a claim of this pool. `otherwise` is the way out without labels."""
    assert pool.evidence is not None
    withholds = facts.project.contract.pools.on_block == "withhold"
    waits = facts.ledger and facts.ledger.remnant is not None and facts.of(_rest_could_ship)
    if waits and state in STOPPED and how_to_label(facts):
        return Remedy(how_to_label(facts), "What has stopped is withheld once the rest passes.")
    rest = not withholds and facts.of(_rest_could_ship)
    if (progress := pool.progress) is None:
        otherwise = advice.without_labels(otherwise, rest_could_ship=rest)
        why = f"Truth is null for {count(pool.evidence.looks[-1].released.unsure, 'item')}."
        return Remedy(otherwise) if state == "fail" else Remedy(NULLS, why)
    if progress.unextended and state != "fail" and not progress.outdated:
        why = (
            f"{count(progress.unextended, 'item')} arrived or changed, and those that would ship "
            "count as phantoms until they are sampled."
        )
        return Remedy(SAMPLE, why)
    if (state == "open" or progress.continued or withholds) and progress.unanswered:
        return for_labels(facts, pool)
    why, what = advice.stopped(replace(progress, rest_could_ship=rest), otherwise)
    return Remedy(what, why)


def _rest_could_ship(facts: Facts) -> bool:
    """Say whether `pools.on_block` would leave enough, if the claims that are open pass."""
    contract, pools = facts.project.contract, releasing(facts)

    def ships(pool: PoolLedger) -> int:
        if short := sum(batch.released for batch in pool.batches if batch.state in STOPPED):
            return pool.released - short
        state = pool.progress.state if pool.progress else pool.deciding and pool.deciding.decision
        return 0 if state in STOPPED else pool.released

    fewest = max(1, contract.require.fewest_released(sum(pool.released for pool in pools)))
    return sum(map(ships, pools)) >= fewest


def for_labels(facts: Facts, pool: PoolLedger) -> Remedy:
    """Say how a pool gets the labels that it lacks."""
    progress = pool.progress
    if pool.truth is None:
        return Remedy("Say under `truth` how an item is known to be true.")
    if pool.evidence is None:
        return Remedy(SAMPLE)
    if progress is None:
        return Remedy(NULLS, "`truth.known` is null for those items.")
    if progress.outdated:
        return Remedy(*reversed(advice.stopped(progress)))
    if progress.unextended:
        return Remedy(SAMPLE, "The pool has new or changed items.")
    if not progress.unanswered:
        why = "The labels are unsure, or their items have left."
        return Remedy("Settle them, or run `pava sample --new-round`.", why)
    return Remedy(how_to_label(facts), f"It likely needs {count(progress.likely, 'more label')}.")


def how_to_label(facts: Facts) -> str:
    """Say how to get the labels that all pools still need, or nothing if they need none."""
    return facts.of(_asking)


def _asking(facts: Facts) -> str:
    assert facts.ledger is not None
    waiting = [pool for pool in facts.ledger.pools if pool.progress and pool.progress.unanswered]
    if not (waiting and (notes := facts.ledger.notes)):
        return ""
    likely = sum(pool.progress.likely for pool in waiting if pool.progress)
    by_code = all(pool.truth and pool.truth.code for pool in waiting)
    shows = any(truth.show for truth in facts.project.contract.truths)
    how = how_to_answer(notes.sheet, notes.files, by_code=by_code, shows=shows, written=False)
    return f"Run {how}" + (f" All pools likely need {likely:,}." if len(waiting) > 1 else "")


def releasing(facts: Facts) -> list[PoolLedger]:
    """Return the pools that release something."""
    return [pool for pool in facts.ledger.pools if pool.released] if facts.ledger else []
