"""A candidate against an earlier state: it may neither ask less nor be shown to be worse."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from pava.commands.comparison import effects, sides
from pava.commands.comparison.effects import CONTRACT, INPUT, ITEMS, LABELS, SPLITS, Comparison
from pava.commands.comparison.loosening import Terms, changes, hidden_rules
from pava.commands.comparison.sides import Side
from pava.core import fields, storage
from pava.errors import some
from pava.features.facts import Facts
from pava.features.ledger.model import PoolLedger
from pava.findings import Finding
from pava.stats.formatting import estimate
from pava.stats.model import Estimate

PRECISION = "baseline.precision"
SMALL_FALL = 0.01
_LETTERS = str.maketrans("0123456789", "ghkmpqrsvw")  # YAML would read some digits as a number.
_EFFECTS: dict[str, tuple[Callable[[Comparison], Iterator[Finding]], str]] = {
    LABELS: (effects.labels, "No label of {} is reversed."),
    ITEMS: (effects.items, "Nothing that {} removed is back."),
    SPLITS: (effects.splits, "Nothing that {} held out is trained on."),
    INPUT: (effects.inputs, "Most of what {} read is still read."),
}


@dataclass(frozen=True)
class Baseline:
    """Read before the gate runs, which may replace the release's folder."""

    title: str
    terms: Terms | None = None
    side: Side | None = None
    """None where the items are not to be had."""
    caveats: tuple[Finding, ...] = ()
    """What could not be compared."""

    def findings(self, facts: Facts) -> Iterator[Finding]:
        found = [*self._loosenings(facts, self.terms)] if self.terms else []
        found += [*self.caveats, *(self._effects(facts, self.side) if self.side else ())]
        if self.terms and not any(each.check == CONTRACT and each.blocks for each in found):
            found.insert(0, self._asks_as_much(self.terms))
        spent = {waiver.change for waiver in self.terms.contract.waive} if self.terms else set()
        return (_waivable(finding, spent) for finding in found)

    def _loosenings(self, facts: Facts, old: Terms) -> Iterator[Finding]:
        found = changes(old.hiding(facts.project.contract), sides.terms_of(facts.project))
        for change in (change for change in found if change.loosens):
            yield Finding(
                *(CONTRACT, change.place, "fail"),
                f"the contract asks less than that of {self.title}. {change.sentence}.",
                line=facts.project.line(*change.keys),
                advice="Undo the change.",
                change=storage.digest_of(change.sentence),
            )

    def _asks_as_much(self, old: Terms) -> Finding:
        cause = f"The contract asks all that {self.title} did."
        if not old.whole and (hidden := hidden_rules(old.contract, old.contract)):
            places = some(".".join(map(str, keys)) for keys in hidden)
            cause += f" The hidden literals of {places} were judged only by their effect."
        return Finding(CONTRACT, None, "pass", cause)

    def _effects(self, facts: Facts, old: Side) -> Iterator[Finding]:
        new = sides.of_gate(facts, old)
        cut = _selected(old) & _selected(new)
        for name in sorted(old.pools.keys() | new.pools.keys()):
            yield from self._precision(name, old.pools.get(name), new.pools.get(name), name in cut)
        both = Comparison(self.title, facts, old, new, sides.paired(old, new, facts))
        yield from effects.errors(both)
        for check, (compare, passed) in _EFFECTS.items():
            yield from (found := list(compare(both)))
            applies = check != SPLITS or sides.held_out(old.terms)
            if applies and not any(each.check == check for each in (*found, *self.caveats)):
                yield Finding(check, None, "pass", passed.format(self.title))

    def _precision(
        self, name: str, earlier: PoolLedger | None, pool: PoolLedger | None, is_cut: bool
    ) -> Iterator[Finding]:
        judged = partial(Finding, PRECISION, name, pool=name)
        if not (pool and pool.released):
            if earlier and earlier.released:
                state = "it is withheld" if pool and pool.withheld else "none of it ships"
                yield judged("warn", f"{state}, and {self.title} released {earlier.released:,}.")
            return
        before = earlier.released_precision if earlier and earlier.released else None
        after = pool.released_precision
        if not before or before.estimate is None:
            yield judged("warn", f"{self.title} has no precision of it to compare with.")
        elif not after or after.estimate is None:
            yield judged("inconclusive", "it is not measured.", advice="Run `pava sample`.")
        else:
            text = (
                f"precision is {estimate(after, 4)}, and was {estimate(before, 4)} in {self.title}."
            )
            fall = shown_fall(before, after)
            if not fall:
                yield judged("pass", f"{text} No fall is shown.")
            elif fall < SMALL_FALL and pool.deciding and pool.deciding.decision != "fail":
                yield judged("warn", f"{text} The fall that is shown is under {SMALL_FALL}.")
            elif is_cut:
                yield judged("warn", f"{text} In both, `select` cuts it to the target.")
            else:
                yield judged(
                    *("fail", f"{text} It has fallen."),
                    measured=fall,
                    advice="Find the cause with `pava diff`.",
                    change=storage.digest_of(before.estimate, after.estimate),
                )


def _selected(side: Side) -> set[str]:
    """Return the pools from which `select` drops something."""
    dropping = side.items.filter(rule=fields.SELECT)["pool"].unique()
    return {pool for pool in dropping if side.terms.contract.select_for(pool)}


def compare(baselines: Sequence[Baseline], facts: Facts) -> Iterator[Finding]:
    """Yield what the first baseline finds, and each further change that another one blocks."""
    first, *others = ([*baseline.findings(facts)] for baseline in baselines)
    known = {finding.change for finding in first}
    more = [f for found in others for f in found if f.blocks and f.change not in known]
    refuted = {(f.check, subject) for f in more for subject in (None, f.subject)}
    yield from (f for f in first if f.status != "pass" or (f.check, f.subject) not in refuted)
    yield from more


def shown_fall(before: Estimate | None, after: Estimate | None) -> float:
    """Return the gap between the 95% intervals, if the later lies lower, and otherwise 0.

    Those of a census are points. A sequential audit stops once its lower bound clears the target,
    so neither that bound nor the estimate at the stop says how two samples compare.
    """
    low, high = before.low if before else None, after.high if after else None
    return 0.0 if low is None or high is None else max(0.0, round(low - high, 12))


def _waivable(finding: Finding, spent: set[str | None]) -> Finding:
    """Give a change the short name by which a waiver accepts it.

    A name that the baseline has waived is spent, so the same change made again gets another.
    """
    if not (finding.blocks and (name := finding.change)):
        return replace(finding, change=None)
    while name == finding.change or name in spent:
        name = storage.digest_of(finding.check, finding.subject, name)[:10].translate(_LETTERS)
    waiver = f"{{check: {finding.check}, change: {name}, reason: ...}}"
    advice = f"{finding.advice} If it is intended, list `{waiver}` under `waive`."
    return replace(finding, advice=advice, change=name)
