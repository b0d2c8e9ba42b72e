"""Each open round, set against today's items and labels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from msgspec import Struct

from pava.audit import (
    asking,
    content,
    corpus,
    disputes,
    external_rounds,
    labels,
    matching,
    store,
    withholding,
)
from pava.audit.claims import Claims, Terms, expectation
from pava.audit.draw import Draw, Sizes
from pava.audit.known import census_of_released
from pava.audit.labels import Label
from pava.audit.model import (
    BATCH,
    RELEASED,
    AuditPlan,
    LabelNotes,
    Shipping,
)
from pava.audit.tokens import Place, Tokens
from pava.audit.trial import Amount
from pava.contracts.project import Project
from pava.contracts.truth import Truth
from pava.core import fields
from pava.core.spill import Table
from pava.curate.model import IS_RELEASED
from pava.stats.model import Ints, Stratum
from pava.stats.sequential import UNSURE, State


class SampledItem(Struct, frozen=True):
    token: str
    id: str
    pool: str
    row: int
    """In `AuditState.items`."""


class AuditState:
    """The audit of a project as it stands. It reads the audit folder and writes nothing."""

    def __init__(
        self,
        project: Project,
        items: Table,
        plan: AuditPlan | None = None,
        given: Mapping[str, Sequence[Label]] | None = None,
        *,
        targets: Mapping[str, float | None] | None = None,
    ) -> None:
        """`items` are the `members` of a curation. The plan and labels default to the stored.

        `targets` are those that the ledger has raised above `require.precision`.
        """
        self.project, self.targets = project, targets or {}
        self.plan = store.load(project) if plan is None else plan
        self.items = content.as_stored(items, self.plan.population[fields.DIGEST])
        self.given = dict(_by_item(labels.read(project)) if given is None else given)
        """Every label in the files, by token."""
        self.counted: dict[str, list[Label]] = {}
        """The labels that count, by token. `disputes` says what those of one item come to."""
        self._digests: dict[object, str] = {}
        flags = items.frame(fields.POOL, fields.ACCEPTED)
        totals = (
            flags.with_columns(items.compute(IS_RELEASED).alias(RELEASED))
            .group_by(fields.POOL)
            .agg(
                pl.col(fields.ACCEPTED).sum(),
                rejected=(~pl.col(fields.ACCEPTED)).sum(),
                released=pl.col(RELEASED).sum(),
            )
        )
        self.sizes = {name: Sizes(*rest) for name, *rest in totals.iter_rows()}
        if plan is None and not self.plan.rounds:
            external_rounds.check_not_lost(project, self.to_sample)
        self.draws = dict(matching.draws(project, self.plan, self.items, self.sizes))
        self.tokens = Tokens(project, self.plan, self.draws)
        self.places = self.tokens.find(self.given)
        """Where each labelled item is in the plan, by token."""
        self._answer(self.places)

    def truth_for(self, pool: str) -> Truth | None:
        """Return the pool's truth, if a sample is what gives it."""
        return self.project.contract.sampled_truth_for(pool)

    @cached_property
    def to_sample(self) -> list[str]:
        """The pools that need labels."""
        return sorted(p for p, now in self.sizes.items() if now.released and self.truth_for(p))

    def instrument_digest(self, truth: Truth) -> str:
        if truth.run not in self._digests:
            self._digests[truth.run] = labels.instrument_digest(self.project, truth)
        return self._digests[truth.run]

    def target(self, pool: str) -> float | None:
        return self.targets.get(pool, self.project.contract.require_for(pool).precision)

    @cached_property
    def live(self) -> list[Draw]:
        """The draws whose pools need labels."""
        draws = self.draws.items()
        return [draw for pool, draw in draws if draw.now.released and self.truth_for(pool)]

    @cached_property
    def claims(self) -> Claims:
        """The claims that labelling follows."""
        withholds = self.project.contract.pools.on_block == "withhold"
        return self.claims_without(withholding.STOPPED if withholds else ())

    def claims_without(self, withholds: tuple[State, ...]) -> Claims:
        """Return the claims, with each pool and batch withheld that is in one of these states."""
        contract, live = self.project.contract, {draw.round.pool: draw for draw in self.live}
        expected, power = contract.sample.expected_precision, contract.sample.power
        terms = {
            pool: Terms(
                target=self.target(pool),
                expected=expected,
                batch_target=contract.require_for(pool).batch_target,
                live=pool in live,
                labels=select.labels if (select := contract.select_for(pool)) else 0,
            )
            for pool in self.draws
        }
        whole, shipping = None, self.plan.shipping
        target = contract.require.corpus_precision
        if target is not None and live and self.shipping().restarts == shipping.restarts:
            undrawn = sum(self.sizes[pool].released for pool in self.to_sample if pool not in live)
            hoped = expectation(target, expected)
            known, undrawn = self._known(bool(withholds)), 0 if withholds else undrawn
            whole = corpus.Corpus(live, target, hoped, shipping, power, known, undrawn)
        closed = (each for each in self.plan.rounds if each.closed)
        total = sum(now.released for now in self.sizes.values())
        spare = total - max(1, contract.require.fewest_released(total))
        spare = spare if contract.pools.on_block == "block" else -1
        return Claims(self.draws, terms, closed, power, whole, withholds, spare)

    def rows_of(self, pool: str, batches: Collection[str]) -> Ints:
        """Return the rows of a pool's batches. Arrivals count even if a filter dropped them."""
        draw = self.draws[pool]
        entries = np.concatenate([draw.batches[name] for name in batches])
        if not self.project.contract.batch:
            start = self.tokens.start_of(draw)
            names = self.plan.population[BATCH].slice(start, draw.accepted)
            entries = names.is_in(list(batches)).arg_true().to_numpy()
        return np.compress(draw.here[entries], draw.rows[entries])

    def retarget(self, targets: Mapping[str, float | None]) -> None:
        self.targets = targets
        vars(self).pop("claims", None)

    def shipping(self, live: Collection[int] | None = None) -> Shipping:
        """Return the state of the corpus's claim, if these rounds ship. Default: today's."""
        live = [draw.round.number for draw in self.live] if live is None else live
        labelled = bool(self.places) or any(each.labelled for each in self.plan.rounds)
        return corpus.following(self.plan, live, labelled)

    def _known(self, withholds: bool) -> Stratum | None:
        """Return the items that ship and whose truth the data holds, as a census."""
        pools = [pool for pool, now in self.sizes.items() if now.released]
        items = self.items
        if withholds and (held := withholding.of_known(self.project, items, pools, self.target)):
            items = items.filter(~withholding.among(self.project, items, held))
            pools = [pool for pool in pools if held.get(pool) != frozenset()]
        return census_of_released(self.project, items, pools)

    def next_items(self, limit: int | None = None) -> list[SampledItem]:
        """Return the items to label now, in order. There are none once every claim has stopped."""
        return self.asked("fewest", limit)

    def asked(self, amount: Amount, limit: int | None = None) -> list[SampledItem]:
        return self._wanted(asking.wanted(self.claims, amount, limit))

    def next_by_lot(self, pools: Collection[str], limit: int) -> list[SampledItem]:
        """Return the next items of these pools for code, which can tell nothing from an order."""
        return self._wanted(asking.by_lot(self.claims, pools, limit))

    def _wanted(self, wanted: Iterable[tuple[str, int]]) -> list[SampledItem]:
        return self._items([(self.draws[pool].round.number, entry) for pool, entry in wanted])

    def take(self, new: Iterable[Label]) -> None:
        """Count these labels too. Each replaces what its labeller, or its code, said before."""
        by_item = _by_item(list(new))
        for token, own in by_item.items():
            replaced = {label.key for label in own}
            self.given[token] = [
                x for x in self.given.get(token, ()) if x.key not in replaced
            ] + own
        tokens = set(by_item)
        self.places |= self.tokens.find(tokens - self.places.keys())
        self._answer(tokens & self.places.keys())

    def sampled(self) -> list[SampledItem]:
        """Return the answered items and those of the sheet, in an order that says nothing."""
        return sorted((*self.locate(self.counted), *self.asked("sheet")), key=lambda i: i.token)

    def locate(self, tokens: Collection[str]) -> list[SampledItem]:
        """Return those of these items that are in the pool of a round that needs labels."""
        places = {token: self.places[token] for token in tokens if token in self.places}
        places |= self.tokens.find({token for token in tokens if token not in places})
        live = {draw.round.number: draw for draw in self.live}
        return self._items([(n, at) for n, at in places.values() if n in live and live[n].here[at]])

    def has_labels(self, draw: Draw) -> bool:
        """Say whether a round has a label, be it under the wording of truth that it last saw."""
        each = draw.round
        if each.number in self._labelled:
            return True
        asked = self.truth_for(each.pool) or each
        if (asked.meaning, asked.instrument) == (each.meaning, each.instrument):
            return False
        return not self.given.keys().isdisjoint(self.tokens.as_last_worded(draw))

    @cached_property
    def _labelled(self) -> set[int]:
        return {number for number, _ in self.places.values()}

    def notes(self) -> LabelNotes:
        drawn = [t for t, (n, _) in self.places.items() if not self.plan.rounds[n - 1].closed]
        return LabelNotes(
            sheet=self.project.shown(self.project.audit_dir / store.SHEET),
            files=tuple(self.project.shown(path) for path in labels.files(self.project)),
            outside=len(self.given) - len(self.places),
            stale=len(drawn) - len(self.counted),
            conflicts=sum(len(x) > 1 and disputes.is_disputed(x) for x in self.counted.values()),
        )

    def _items(self, places: Sequence[Place]) -> list[SampledItem]:
        items = []
        for (number, at), names in zip(places, self.tokens.names(places), strict=True):
            draw = self.tokens.draw_of((number, at))
            items.append(SampledItem(*names, draw.round.pool, int(draw.rows[at])))
        return items

    def _answer(self, tokens: Iterable[str]) -> None:
        valid: dict[str, tuple[str, str]] = {}
        for token in tokens:
            number, entry = self.places[token]
            if (each := self.plan.rounds[number - 1]).closed:
                continue
            if each.pool not in valid:
                truth = self.truth_for(each.pool)
                valid[each.pool] = ("", self.instrument_digest(truth) if truth else "")
            if found := [x for x in self.given[token] if x.instrument_digest in valid[each.pool]]:
                self.counted[token] = found
                said = disputes.truth_of(found)
                for _, at in self.tokens.with_twin((number, entry)):
                    self.draws[each.pool].answer(at, UNSURE if said is None else int(said))


def _by_item(found: Sequence[Label]) -> dict[str, list[Label]]:
    by_item: dict[str, list[Label]] = {}
    for label in found:
        by_item.setdefault(label.item, []).append(label)
    return by_item
