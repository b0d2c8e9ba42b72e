"""From a label's token to the entry of the plan that it names, and back."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, repeat

import numpy as np

from pava.audit import (
    content,
    labels,
)
from pava.audit.draw import Draw
from pava.audit.model import (
    ROUND,
    AuditPlan,
    Round,
)
from pava.contracts.project import Project
from pava.contracts.truth import Truth
from pava.core import fields
from pava.core.spill import first_equal
from pava.core.spill.column import SLICE_ROWS
from pava.stats.model import Ints

Place = tuple[int, int]
"""A round's number, and one of its entries."""


class Tokens:
    """The tokens of a plan's entries. Each is worked out only when it is needed."""

    def __init__(self, project: Project, plan: AuditPlan, draws: Mapping[str, Draw]) -> None:
        self.project, self.plan, self.draws = project, plan, draws
        numbers = plan.population[ROUND].to_numpy()
        self._starts = np.searchsorted(numbers, np.arange(len(plan.rounds) + 2))
        self._accepted = plan.population[fields.ACCEPTED].to_numpy()
        self._names: dict[Place, tuple[str, str]] = {}
        self._asked: dict[str, Place] = {}
        self._redefined: dict[str | None, bytes] = {}

    def names(self, places: Sequence[Place]) -> list[tuple[str, str]]:
        """Return the token and the id of the item at each of these places."""
        if rows := [self._starts[n] + at for n, at in places if (n, at) not in self._names]:
            for token, name, place in self._named(np.sort(rows)):
                self._names[place], self._asked[token] = (token, name), place
        return [self._names[place] for place in places]

    def as_last_worded(self, draw: Draw) -> list[str]:
        """Return the tokens of a round's entries, under the wording of truth that it last saw."""
        each = draw.round
        own = self.plan.population.take(self.start_of(draw) + np.arange(len(draw.rows)))
        return self._tokens(each.pool, each, own[fields.ID], own[fields.DIGEST])

    def start_of(self, draw: Draw) -> int:
        """Return the row of the population at which a round's entries begin."""
        return int(self._starts[draw.round.number])

    def row_of(self, place: Place) -> int:
        """Return a place's row in the population."""
        return int(self._starts[place[0]]) + place[1]

    def with_twin(self, place: Place) -> set[Place]:
        """Return this place, and the item's other one if its verdict has changed."""
        return {place, self._twins.get(place, place)}

    def find(self, tokens: Collection[str]) -> dict[str, Place]:
        """Return where these items are in the plan: in an open round if they are in one.

        A token does not tell its item, so entries are hashed from the front until all are found.
        """
        found = {token: self._asked[token] for token in tokens if token in self._asked}
        missing = set(tokens) - found.keys()
        for rows in self._fronts():
            if not missing:
                break
            for token, name, place in self._named(rows):
                if token in missing:
                    missing.remove(token)
                    if place in self._twins and not self.draw_of(place).here[place[1]]:
                        place = self._twins[place]
                    found[token], self._names[place] = place, (token, name)
        return found

    def draw_of(self, place: Place) -> Draw:
        return self.draws[self.plan.rounds[place[0] - 1].pool]

    @cached_property
    def _twins(self) -> dict[Place, Place]:
        """The two entries of each item whose verdict changed, which have one token."""
        spans = [
            self.start_of(draw) + np.arange(len(draw.rows))
            for draw in self.draws.values()
            if draw.round.extensions and not draw.here.all()
        ]
        if not spans:
            return {}
        rows = np.concatenate(spans)
        own = self.plan.population.take(rows)
        firsts = rows[first_equal([own], (ROUND, fields.ID, fields.DIGEST)).to_numpy()]
        twins, later = {}, firsts != rows
        for number, first, second in zip(
            own[ROUND].filter(later), firsts[later], rows[later], strict=True
        ):
            one, other = ((number, int(row - self._starts[number])) for row in (first, second))
            twins[one], twins[other] = other, one
        return twins

    def _fronts(self) -> Iterator[Ints]:
        """Yield rows of the population, those first that are the likeliest to have a label."""
        for closed in (False, True):
            spans = []
            for each in self.plan.rounds:
                if each.closed == closed:
                    start, stop = self._starts[each.number : each.number + 2].tolist()
                    edge = start + int(np.count_nonzero(self._accepted[start:stop]))
                    spans += [range(start, edge), range(edge, stop)]
            depth = 32
            while spans := [span for span in spans if span]:
                rows = np.concatenate([np.arange(s.start, s[:depth].stop) for s in spans])
                yield from np.array_split(rows, len(rows) // SLICE_ROWS + 1)
                spans, depth = [span[depth:] for span in spans], 2 * depth

    def _named(self, rows: Ints) -> Iterator[tuple[str, str, Place]]:
        """Yield the token, id and place of these rows of the population, which are sorted."""
        # One gather for all rounds: each call into Polars costs as much as a pool's estimates.
        chosen = self.plan.population.select((fields.ID, fields.DIGEST)).take(rows)
        ids, digests = iter(chosen[fields.ID].to_list()), iter(chosen[fields.DIGEST].to_list())
        edges = np.searchsorted(rows, self._starts)
        for number in np.flatnonzero(np.diff(edges)).tolist():
            each = self.plan.rounds[number - 1]
            entries = (rows[edges[number] : edges[number + 1]] - self._starts[number]).tolist()
            names, asked = (
                [*islice(ids, len(entries))],
                self.project.contract.sampled_truth_for(each.pool) or each,
            )
            tokens = self._tokens(each.pool, asked, names, islice(digests, len(entries)))
            yield from zip(tokens, names, zip(repeat(number), entries), strict=True)

    def _tokens(
        self, pool: str, asked: Truth | Round, ids: Iterable[str], digests: Iterable[bytes]
    ) -> list[str]:
        if since := self._redefinition(pool):
            digests = (digest + since for digest in digests)
        return labels.tokens(asked.meaning, asked.instrument, ids, digests)

    def _redefinition(self, pool: str) -> bytes:
        contract = self.project.contract
        key = pool if pool in contract.pools.override else None
        if key not in self._redefined:
            self._redefined[key] = content.redefinition(contract, pool, self.plan.definitions)
        return self._redefined[key]
