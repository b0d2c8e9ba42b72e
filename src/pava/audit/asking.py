"""Which items to label next, so that the open claims can be settled."""

import heapq
from collections.abc import Collection
from functools import partial
from itertools import islice, repeat

import numpy as np

from pava.audit.claims import Claims
from pava.audit.trial import Amount
from pava.audit.withholding import STOPPED
from pava.stats.model import Ints


def wanted(
    claims: Claims, amount: Amount = "fewest", limit: int | None = None
) -> list[tuple[str, int]]:
    """Return the pools and entries to label now. None is left when every claim has stopped.

    Released items keep the order of their lots, and the others fall at random places.
    """
    lines = [(pool, line) for pool in claims.live for line in in_pool(claims, pool, amount)]
    sizes = [len(line) for _, line in lines]
    turns = np.repeat(np.arange(len(lines)), sizes)
    firsts = [int(claims.draws[pool].lots[line[0]]) for pool, line in lines if len(line)]
    np.random.default_rng([sum(firsts), len(turns)]).shuffle(turns)
    entries = [iter(line[:limit].tolist()) for _, line in lines]
    return [(lines[turn][0], next(entries[turn])) for turn in turns[:limit].tolist()]


def by_lot(claims: Claims, pools: Collection[str], limit: int) -> list[tuple[str, int]]:
    """Return the first entries that these pools want, in an order that no answer shuffles."""
    lines = (
        zip(claims.draws[pool].lots[line[:limit]].tolist(), repeat(pool), line[:limit].tolist())
        for pool in pools
        for line in in_pool(claims, pool, "fewest")
    )
    return [(pool, entry) for _, pool, entry in islice(heapq.merge(*lines), limit)]


def in_pool(claims: Claims, pool: str, amount: Amount) -> tuple[Ints, Ints]:
    """Return the accepted and the rejected entries to label in one pool."""
    draw = claims.draws[pool]
    if draw.outdated:
        return draw.order[:0], draw.order[:0]
    shared = claims.memo(None, amount, partial(_for_corpus, claims, amount)).get(pool)

    def find() -> tuple[Ints, Ints]:
        trial, state = claims.of_pool(pool), claims.own_state(pool)
        asked, reach = [], claims.reach(pool)
        if rest := claims.rest(pool):
            asked.append(rest.draw.order[rest.trial.line.open[: rest.trial.asks(amount)]])
        elif trial and not claims.looks(pool) and (number := trial.asks(amount)):
            asked.append(draw.order[trial.line.open[:number]])
            reach = max(reach, int(trial.line.open[number - 1]) + 1)
        if selector := claims.selector(pool):
            asked.append(selector.asks(amount))
        if state in ("open", "pass") or draw.round.goes_on or claims.withholds:
            batches = claims.batch_entries(pool)
            for name, batch in claims.of_batches(pool).items():
                asked.append(batches[name][batch.line.open[: batch.asks(amount)]])
        # Gaps before the point that labelling has come to would count against the ledger.
        asked += [draw.order[:reach], np.arange(draw.cut(reach))]
        end = min(len(draw.rows), draw.accepted + draw.others(reach))
        lines = np.unique(np.concatenate(asked)), np.arange(draw.accepted, end)
        accepted, rejected = (line[draw.line(line).open] for line in lines)
        return accepted, rejected

    key = amount, claims.shared_by(pool), claims.batches_shared_by(pool)
    accepted, rejected = claims.memo(pool, key, find)
    return accepted if shared is None else np.union1d(accepted, shared), rejected


def _for_corpus(claims: Claims, amount: Amount) -> dict[str, Ints]:
    """Return by pool the entries that the claim on the corpus needs.

    It waits while a pool has stopped, since withholding that pool would restart the claim.
    """
    if not (claims.corpus and (trial := claims.of_corpus())):
        return {}
    stopped = any(claims.state(pool) in STOPPED for pool in claims.live)
    return {} if stopped and not claims.withholds else claims.corpus.wanted(trial, amount)
