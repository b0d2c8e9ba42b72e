"""The claims of an audit. Nothing here reads a project or a file."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from pava.audit.corpus import Corpus
from pava.audit.draw import Draw
from pava.audit.model import Round, alone_at, threshold
from pava.audit.selector import Selector, selection_of
from pava.audit.trial import Trial
from pava.audit.withholding import Held, rest_at, without
from pava.stats.exact import needed
from pava.stats.looks import Look, decide
from pava.stats.model import Ints, Stratum
from pava.stats.selection import PERCENTS, Selection
from pava.stats.sequential import UNANSWERED, State

T = TypeVar("T")
_LEAST = 30
"""Of a pool's first items, so many always get labels, for the rates of its ledger."""
_GRAVEST: tuple[State, ...] = ("fail", "paused", "open", "pass")


class Terms(Struct, frozen=True, kw_only=True):
    """What the contract asks of one pool today."""

    target: float | None
    expected: float | None = None
    batch_target: float | None = None
    live: bool = True
    """Whether it releases items whose truth comes from labels."""
    labels: int = 0
    """`select.labels`, if it selects."""


class Rest(NamedTuple):
    """A pool less the batches that are withheld, and the claim on it."""

    draw: Draw
    trial: Trial


def expectation(target: float, expected: float | None) -> float:
    """Return the precision to plan for: by default, halfway from the target to 1."""
    return expected if expected is not None and expected > target else round((1 + target) / 2, 12)


class Claims:
    """The claim of each pool, of each of its batches and of the corpus, on the answers so far."""

    def __init__(
        self,
        draws: Mapping[str, Draw],
        terms: Mapping[str, Terms],
        closed: Iterable[Round] = (),
        power: float = 0.8,
        corpus: Corpus | None = None,
        withholds: tuple[State, ...] = (),
        spare: int = 0,
    ) -> None:
        """A pool or batch in a state of `withholds` is withheld.

        `spare` is the number of items that could be withheld, and leave enough to release.
        """
        self.draws, self.terms, self.power, self.withholds = draws, terms, power, withholds
        self.spare, self._corpora = spare, {frozenset[object](): corpus}
        self.live = [pool for pool in draws if terms[pool].live]
        self.families: dict[int, list[str]] = {}
        for pool, draw in draws.items():
            if draw.round.attempt == 1 or draw.round.looks:
                self.families.setdefault(draw.round.family, []).append(pool)
        firsts = (each for each in closed if each.attempt == 1 and each.labelled)
        self._restarted = Counter(each.family for each in firsts if not each.clean)
        self._batches: dict[tuple[str, str, int], tuple[bytes, Trial]] = {}
        self._selections: dict[str, Selection] = {}
        self._memos: dict[str | None, dict[object, Any]] = {pool: {} for pool in (None, *draws)}
        for pool, draw in draws.items():
            draw.memos[:] = self._memos[pool], self._memos[None]

    def of_pool(self, pool: str) -> Trial | None:
        """Return a pool's own claim, if it has a target."""
        return self._trial(pool, self.shared_by(pool))

    def selector(self, pool: str) -> Selector | None:
        """Return a pool's selection, which stands in place of its own claim."""
        draw, terms = self.draws[pool], self.terms[pool]
        if (
            draw.outdated
            or not (draw.round.budget and terms.live)
            or (target := terms.target) is None
        ):
            return None

        def find() -> Selector:
            new = selection_of(draw, target, threshold(draw.round, self.shared_by(pool)))
            known = self._selections.setdefault(pool, new)  # It keeps what it has worked out.
            same = np.array_equal(known.plain.left, new.plain.left)
            return Selector(draw, known if same else new, terms.labels)

        return self.memo(pool, "selector", find)

    def batch_entries(self, pool: str) -> Mapping[str, Ints]:
        """Return the entries of each batch. Under `select`, they are those that it has chosen."""
        draw = self.draws[pool]
        if not (draw.round.budget or draw.outdated):
            return draw.batches
        if (selector := self.selector(pool)) and selector.applies:
            return {name: selector.chosen(entries) for name, entries in draw.batches.items()}
        return {}

    def of_batches(self, pool: str) -> dict[str, Trial]:
        """Return the claim of each batch that still has items to release."""
        return self._batches_at(pool, self.batches_shared_by(pool))

    def batches_shared_by(self, pool: str) -> int:
        """Return one more than the batches that the pool's family withholds: Hochberg's rule."""
        family = self.draws[pool].round.family

        def find() -> int:
            kin, shared_by = [p for p in self.live if self.draws[p].round.family == family], 1
            while True:
                trials = (t for p in kin for t in self._batches_at(p, shared_by).values())
                if (raised := 1 + sum(t.state in self.withholds for t in trials)) <= shared_by:
                    return shared_by
                shared_by = raised

        counts = self.withholds and self.draws[pool].batches
        return self.memo(None, ("batches", family), find) if counts else 1

    def _batches_at(self, pool: str, shared_by: int) -> dict[str, Trial]:
        draw, terms = self.draws[pool], self.terms[pool]
        if not (target := terms.batch_target):
            return {}
        each = draw.round
        pass_at = shared_by * alone_at(each.attempt)
        if selector := self.selector(pool):  # The labels chose the cut, so every cut is paid for.
            pass_at *= len(PERCENTS)
        among, expected = len(self.draws) * len(draw.batches), expectation(target, None)

        def trial(entries: Ints) -> Trial:
            line = draw.line(entries)
            return Trial(
                line, line.claim(target), pass_at, among, expected, self.power, each.goes_on
            )

        def trials() -> dict[str, Trial]:
            found = {}
            for name, entries in self.batch_entries(pool).items():
                # An answer changes one batch, and a pool may have hundreds.
                key, answers = (pool, name, shared_by), draw.answers[entries].tobytes()
                answers += entries.tobytes() if selector else b""
                if self._batches.get(key, (None,))[0] != answers:
                    self._batches[key] = answers, trial(entries)
                if draw.releasing[entries].any():
                    found[name] = self._batches[key][1]
            return found

        return self.memo(pool, ("batches", shared_by), trials)

    def withheld_batches(self, pool: str) -> frozenset[str]:
        batches = self.of_batches(pool).items() if self.withholds else ()
        return frozenset(name for name, trial in batches if trial.state in self.withholds)

    def rest(self, pool: str) -> Rest | None:
        """Return the claim on a pool less its withheld batches, if it has those and others.

        The pool's own bound holds for any removal. Where that does not suffice, the other batches
        are a claim that the labels chose, which must show more.
        """
        draw, held = self.draws[pool], self.withheld_batches(pool)
        if not held or len(held) == len(self.of_batches(pool)) or not (own := self.of_pool(pool)):
            return None
        if sum(map(len, draw.batches.values())) != len(draw.order):  # It is cut in two ways.
            return None

        def less(pass_at: float, *, anew: bool) -> Rest:
            left = without(draw, held, anew=anew)
            line = left.line(left.order, left.arrived)
            claim = line.claim(own.claim.target)
            return Rest(left, replace(own, line=line, claim=claim, pass_at=pass_at))

        def find() -> Rest:
            if (free := less(own.pass_at, anew=False)).trial.state == "pass":
                return free
            each = draw.round
            return less(rest_at(each.attempt, each.among, len(draw.batches), len(held)), anew=True)

        return self.memo(pool, ("rest", held, own.pass_at), find)

    def withheld(self) -> Held:
        """Return the pools and batches that do not ship, so that all the others pass."""
        held: Held = {}
        for pool in self.live if self.withholds else ():
            batches, rest = self.withheld_batches(pool), self.rest(pool)
            state = rest.trial.state if rest else "fail" if batches else self.own_state(pool)
            if state == "pass" and self.draws[pool].arrived and self.terms[pool].batch_target:
                state = "open"  # No batch holds the arrivals yet.
            if state in self.withholds:
                held[pool] = frozenset()
            elif batches:
                held[pool] = batches
        return held

    @property
    def corpus(self) -> Corpus | None:
        """The sampled pools together, less what is withheld."""
        if (whole := self._corpora[frozenset()]) is None:
            return None
        held = self.memo(None, "withheld", self.withheld)
        if (key := frozenset[object](held.items())) not in self._corpora:
            self._corpora = {frozenset(): whole, key: whole.less(held)}
        return self._corpora[key]

    def of_corpus(self) -> Trial | None:
        """Return the claim on all sampled pools that release something, if there is one."""
        return self.memo(None, "corpus", self.corpus.trial) if self.corpus else None

    def looks(self, pool: str) -> list[Look]:
        """Return the looks of a round of format 1, if it passes at one of them."""
        return self.passing_looks(pool, self.shared_by(pool), self.terms[pool].target)

    def shared_by(self, pool: str) -> int:
        """Return one more than the others of the pool's family that missed: Hochberg's rule."""
        each = self.draws[pool].round
        if each.attempt > 1 and not each.looks:
            return 1
        if each.budget:  # A selection climbs until it is refused, so it always takes its chance.
            kin = len(self.families[each.family]) + self._restarted[each.family]
            return each.absent + max(each.among, kin)
        missed = self.memo(None, ("missed", each.family), partial(self._missed, each.family))
        return 1 + each.absent + self._restarted[each.family] + len(missed) - (pool in missed)

    def state(self, pool: str) -> State:
        """Return the gravest state of a pool's own claim and its batches'."""
        states = {self.own_state(pool), *(t.state for t in self.of_batches(pool).values())}
        return next(state for state in _GRAVEST if state in states)

    def passed(self, pool: str, target: float) -> tuple[bool, bool]:
        """Say whether a pool met this target and each batch its own, and if it did as drawn."""
        clean, trial = self._is_clean(pool, self.shared_by(pool), target), self.of_pool(pool)
        now, taken = (trial.claim.now, trial.claim.taken) if trial else (0, 0)
        repaired = bool(
            trial and now and round(trial.standing.low * now) >= needed(now, target, taken)
        )
        batches = all(batch.state == "pass" for batch in self.of_batches(pool).values())
        return batches and (clean or repaired), clean

    def reach(self, pool: str) -> int:
        """Return the released items of a pool that labelling has come to."""
        draw, trial = self.draws[pool], self.of_pool(pool)
        if looks := self.looks(pool):
            return looks[-1].released.audited
        if draw.round.census:
            return len(draw.order)
        if draw.round.budget:
            return draw.round.size
        if trial and self.rest(pool):  # The whole pool's claim no longer decides.
            return max(draw.round.size, draw.line(draw.order).whole, min(trial.reach, _LEAST))
        return max(draw.round.size, trial.reach if trial else draw.line(draw.order).whole)

    def strata(self, pool: str) -> tuple[Stratum, Stratum, Stratum]:
        """Return the samples of a pool's accepted, rejected and released items."""
        draw, selector = self.draws[pool], self.selector(pool)
        accepted, rejected, released = draw.strata(
            self.reach(pool), sequential=not self.looks(pool)
        )
        if selector and selector.applies:
            released = draw.selected(selector.chosen(draw.order))
        return accepted, rejected, released

    def own_state(self, pool: str) -> State:
        """Return the state of a pool's own claim or selection, whatever its batches' are."""
        live = self.terms[pool].live
        if live and self.draws[pool].outdated:
            return "paused"
        trial = (self.selector(pool) or self.of_pool(pool)) if live else None
        return "pass" if self.looks(pool) else trial.state if trial else "open"

    def _trial(self, pool: str, shared_by: int) -> Trial | None:
        """Repair costs the rest of a family, so it counts only once the plain claim has stopped."""
        draw, terms = self.draws[pool], self.terms[pool]
        if (target := terms.target) is None or draw.round.budget or draw.outdated:
            return None
        each = draw.round

        def find() -> Trial:
            line = draw.line(draw.order, draw.arrived)
            trial = Trial(
                line,
                line.claim(target),
                threshold(each, shared_by),
                len(self.draws),
                expectation(target, terms.expected),
                self.power,
                each.goes_on,
                each.answers,
            )
            kin = each.attempt == 1 and len(self.families[each.family]) > 1
            if kin and trial.standing.by_repair and not trial.goes_on and len(line.open):
                plain = replace(trial, claim=replace(trial.claim, removed=0))
                return plain if plain.standing.state == "open" else trial
            return trial

        return self.memo(pool, ("trial", shared_by), find)

    def passing_looks(
        self, pool: str, shared_by: int, target: float | None, *, as_drawn: bool = False
    ) -> list[Look]:
        """Return the looks of a round of format 1, if it would pass at one on these terms."""
        draw = self.draws[pool]
        if draw.round.looks is None or target is None or draw.outdated:
            return []

        def find() -> list[Look]:
            among = len(self.draws)
            looks = draw.looks(
                max(among, shared_by) if shared_by > 1 else 1, among, as_drawn=as_drawn
            )
            passes = looks[-1].released.now and decide(looks, target).decision == "pass"
            return looks if passes else []

        return self.memo(pool, ("looks", shared_by, target, as_drawn), find)

    def _is_clean(self, pool: str, shared_by: int, target: float) -> bool:
        """Say whether the population that was drawn passes, with its known phantoms in it."""
        if self.passing_looks(pool, shared_by, target, as_drawn=True):
            return True
        if (trial := self._trial(pool, shared_by)) is None:
            return False
        claim, found = trial.claim, trial.standing
        whole = claim.target >= target and claim.now and not claim.left
        if whole and found.state == "pass" and not found.by_repair:
            return True
        drawn = trial.line.as_drawn(target)
        key = ("clean", shared_by, target)
        return self.memo(pool, key, lambda: replace(trial, claim=drawn).standing.state == "pass")

    def _missed(self, family: int) -> set[str]:
        """Return the pools that stand in no release's way, though they did not pass as drawn.

        A target that was lowered for some of the family is such a way out too.
        """
        pools, missed = self.families[family], set[str]()
        absent = max(self.draws[pool].round.absent for pool in pools)
        highest = max(self.terms[pool].target or 0 for pool in pools)

        def misses(pool: str, shared_by: int) -> bool:
            draw, terms = self.draws[pool], self.terms[pool]
            if terms.live and draw.round.budget:
                return True
            if terms.live:
                trial = self._trial(pool, shared_by)
                looks = self.passing_looks(pool, shared_by, terms.target)
                decided = trial and trial.state in ("pass", *self.withholds)
                if not (looks or decided or self.withheld_batches(pool)):
                    return False
            elif not (draw.round.labelled or (draw.answers != UNANSWERED).any()):
                return False
            target = max(terms.target or 0, min(draw.round.target or 0, highest))
            return not self._is_clean(pool, shared_by, target)

        while len(pools) > 1:
            shared_by = 1 + absent + self._restarted[family] + len(missed)
            if not (more := {p for p in pools if p not in missed and misses(p, shared_by)}):
                break
            missed |= more
        return missed

    def memo(self, pool: str | None, key: object, find: Callable[[], T]) -> T:
        """Return what `find` gives, which holds until the next answer in that pool, or in any."""
        memo = self._memos[pool]
        if key not in memo:
            memo[key] = find()
        found: T = memo[key]
        return found
