"""Labels from `truth.run`.

Answers count one at a time, each when its item is the first that the audit wants. Further workers
only answer ahead, so the labels are those that one worker would get.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Set
from contextlib import closing
from functools import cache, partial
from itertools import chain, starmap
from typing import Any, Final, Self

from msgspec import Struct

from pava.audit import labels, spare
from pava.audit.labels import Label
from pava.commands.labelling.names import INSTRUMENT
from pava.commands.labelling.sampled import Sample
from pava.contracts import references
from pava.core import fields, workers
from pava.errors import UsageError
from pava.instruments import blinding, runner
from pava.instruments.call import Outcome

ATTEMPTS: Final = 3
"""Without a limit, an instrument that fails at random could be asked until it said true."""
_AHEAD: Final = 64
"""Items that are read at once, since finding one may take a pass over its file."""
_LEAD: Final = 4
"""Items for each worker by which calls may run ahead of a slow one. A stop leaves them spare."""


class OracleRun(Struct, frozen=True, kw_only=True):
    run: str
    digest: str
    called: int
    """Items that this command ran it on."""
    voided: int
    """Items that now have its answer, and before had labels only from other code."""
    reversed: int
    """Of those, the ones on which the earlier code said the opposite."""
    withheld: tuple[str, ...]
    """The columns that it was not given."""
    failures: dict[str, int]
    """Why calls gave no answer, earlier ones included."""
    retriable: int
    spare: int = 0
    """Answers that came before their turn, and count once the audit asks for their items."""


def execute(sample: Sample, *, retry: bool = False) -> list[OracleRun]:
    """Ask each instrument for labels until its pools have passed, failed or paused."""
    groups: dict[object, list[str]] = {}
    for pool, truth in sample.asked.items():
        if truth.run:
            groups.setdefault((truth.run, truth.limits, truth.labels), []).append(pool)
    if not groups:
        raise UsageError(
            "the contract has no `truth.run` to take labels from. Add one, label by eye with "
            "`pava label --web`, or send the items out with `pava sample --export`."
        )
    oracles = [_Oracle(sample, pools) for pools in groups.values()]
    for oracle in oracles:
        oracle.ask(oracle.owed(retry=retry))
    # One pool's answers can raise what another of its family needs.
    while waiting := [oracle for oracle in oracles if oracle.upcoming()]:
        waiting[0].ask()
    return [oracle.summary() for oracle in oracles]


class _Oracle:
    """One instrument, and the pools that it labels."""

    def __init__(self, sample: Sample, pools: list[str]) -> None:
        self.sample, self.pools, self.truth = sample, pools, sample.asked[pools[0]]
        self.digest = sample.digest(self.truth)
        given = [x for x in sample.given() if x.labeller == INSTRUMENT and self._owns(x.item)]
        # After a merge an item may have a failed call beside an answer, which a retry would erase.
        given.sort(key=lambda label: not _failed(label))
        self.now = {label.item: label for label in given if label.instrument_digest == self.digest}
        self.stale: dict[str, set[bool | None]] = {}
        for label in given:
            if label.item not in self.now:
                self.stale.setdefault(label.item, set()).add(label.truth)
        # After a merge an item may have two spare answers. The one against a pass is used.
        early = sorted(spare.read(sample.project), key=lambda label: label.truth is not True)
        early = [x for x in early if x.instrument_digest == self.digest and x.item not in self.now]
        self.spare = {x.item: x for x in early if sample.has(x.item) and self._owns(x.item)}
        self.started: dict[str, float] = {}
        """When each call of this command began."""
        self._read: dict[str, dict[str, Any]] = {}
        self._unsaved: list[Label] = []
        self._ahead: list[str] = []
        self._lead = _LEAD * workers.current().width

    def _owns(self, token: str) -> bool:
        return self.sample.drawn[token].pool in self.pools

    def owed(self, *, retry: bool) -> set[str]:
        """Return the items that only others have answered, and the failed calls to repeat."""
        answered = {label.item for label in self.sample.counted() if self._owns(label.item)}
        again = [t for t, label in self.now.items() if retry and 0 < _failed(label) < ATTEMPTS]
        return (answered - self.now.keys()).union(filter(self.sample.has, again))

    def upcoming(self) -> list[str]:
        """Return the items whose answers the audit wants, in the order in which they count."""
        ahead = self.sample.upcoming_by_lot(self.pools, _AHEAD + self._lead)
        return [token for token in ahead if token not in self.now]

    def _catch_up(self) -> list[str]:
        """Count each spare answer whose turn has come, and return the items that are then next."""
        while (ahead := self.upcoming()) and ahead[0] in self.spare:
            self._count(ahead[0])
        return ahead

    def _count(self, token: str) -> None:
        self.now[token] = label = self.spare.pop(token)
        self._unsaved.append(label)
        self.sample.take([label])

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[str, dict[str, Any]]:
        """Draw for an idle worker. If there is nothing now, a call under way may change that."""
        ahead = self._ahead = self._catch_up()
        new = [token for token in ahead if token not in self.started and token not in self.spare]
        if not new or new[0] not in ahead[: self._lead]:
            raise StopIteration
        if new[0] not in self._read:
            self._read.update(_items(self.sample, [t for t in new if t not in self._read]))
        return self._begin(new[0], self._read.pop(new[0]))

    def _begin(self, token: str, item: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        self.started[token] = time.monotonic()
        return token, item

    def ask(self, owed: Set[str] = frozenset()) -> None:
        """Settle the owed items, and then draw as the answers come."""
        if not (owed or self.upcoming()):
            return
        assert self.truth.run is not None
        for token in (answered := owed & self.spare.keys()):
            self._count(token)
        owed -= answered
        self._save()  # Find out now, not after an hour, that the labels cannot be written.
        calls = runner.Runner(self.sample.project.root, self.truth.run, self.truth.limits)
        first = calls.run(starmap(self._begin, _items(self.sample, owed))) if owed else ()
        likely = sum(
            own.likely for pool, own in self.sample.progress().items() if pool in self.pools
        )
        at_stake = cost = 0.0
        try:
            with closing(calls), workers.progress("Labelling", len(owed) + likely) as advance:
                for token, outcome in chain(first, calls.run(self)):
                    earlier, others = self.now.get(token), self.stale.get(token, ())
                    self.spare[token] = _label(token, outcome, self.digest, earlier, others)
                    if token in owed or token in self._ahead[:1]:
                        self._count(token)
                    # Only answers that are cheaper to get again than to save are left waiting.
                    at_stake += (now := time.monotonic()) - self.started[token]
                    if at_stake >= 4 * cost:
                        self._save()
                        at_stake, cost = 0.0, time.monotonic() - now
                    advance(1)
        finally:
            self._save()

    def _save(self) -> None:
        project, truth = self.sample.project, self.truth
        # A worker that starts late, and every command, reads the code as it is then.
        if labels.instrument_digest(project, truth) != self.digest:
            raise UsageError(f"the code of {truth.run} changed as it ran. Run `pava label` again.")
        labels.record(project, truth, self._unsaved)
        spare.update(project, self.spare.values(), self.now.values())
        self._unsaved.clear()

    def summary(self) -> OracleRun:
        causes = Counter(label.note for label in self.now.values() if _failed(label))
        voided = self.stale.keys() & self.now.keys()
        return OracleRun(
            run=str(self.truth.run),
            digest=self.digest,
            called=len(self.started),
            voided=len(voided),
            reversed=sum(_reverses(self.now[token].truth, self.stale[token]) for token in voided),
            withheld=tuple(sorted(blinding.verdict_columns(self.sample.project.contract))),
            failures=dict(sorted(causes.items(), key=lambda cause: (-cause[1], cause[0]))),
            retriable=sum(0 < _failed(label) < ATTEMPTS for label in self.now.values()),
            spare=len(self.spare),
        )


def _items(sample: Sample, tokens: Collection[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    contract = sample.project.contract
    columns_for = cache(partial(blinding.given_columns, contract))
    for token, item in sample.read(tokens, references.available(contract)):
        names = columns_for(item.values[fields.POOL])
        given = item.mapping(names)
        for key, parts, value in (
            ("id", contract.id, item.id),
            ("pool", contract.pools.by, item.values[fields.POOL]),
        ):
            if parts and set(parts) <= set(names):
                given.setdefault(key, value)
        if contract.steps_name:
            given[contract.steps_name] = blinding.steps_for_instrument(contract, item)
        yield token, given


def _label(
    token: str,
    outcome: Outcome,
    digest: str,
    earlier: Label | None,
    others: Collection[bool | None],
) -> Label:
    note, failed = outcome.cause, None
    if outcome.cause:
        failed = 1 + (_failed(earlier) if earlier else 0)
    elif earlier:
        note = f"attempt {_failed(earlier) + 1}: answered"
        failed = 0 if outcome.answer is None else None
    elif _reverses(outcome.answer, others):
        note = f"earlier code said {str(not outcome.answer).lower()}"
    return Label(token, outcome.answer, note, INSTRUMENT, None, digest, failed)


def _reverses(answer: bool | None, others: Collection[bool | None]) -> bool:
    return answer is not None and (not answer) in others


def _failed(label: Label) -> int:
    """Count the calls that gave no answer. A failure that was stored uncounted has one try left."""
    if label.truth is not None or not label.note:
        return 0
    return ATTEMPTS - 1 if label.failed_calls is None else label.failed_calls
