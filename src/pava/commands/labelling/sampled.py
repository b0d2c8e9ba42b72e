"""The sampled items, for whatever labels them. Once built, this needs no lock on the project."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import polars as pl

from pava.audit import history, labels, sheet
from pava.audit.labels import Label
from pava.audit.progress import Progress, progress_of
from pava.audit.state import AuditState, SampledItem
from pava.contracts.project import Project
from pava.contracts.truth import Truth
from pava.core import fields, lock
from pava.curate.model import Curation
from pava.errors import UsageError
from pava.indexing import reread, scan
from pava.indexing.index import Index
from pava.indexing.reread import Item

_TOKEN = "_token"


class Sample:
    """The items that have an answer or are on the sheet, and any that are drawn from here on."""

    def __init__(
        self,
        project: Project,
        index: Index,
        curation: Curation,
        targets: Mapping[str, float | None] | None = None,
    ) -> None:
        audit = AuditState(project, curation.members(), targets=targets)
        if not audit.live:
            known = project.contract.truths and not project.contract.is_sampled
            raise UsageError(
                "`truth.known` gives every item's truth, so there is nothing to label."
                if known
                else "no sample has been drawn. Run `pava sample` first."
            )
        self.project, self.index, self.pools, self._audit = project, index, curation.pools, audit
        # Only accepted items are cut or edited, so the result of a filter would tell the verdict.
        self._items = audit.items.drop(fields.KEPT, fields.EDITS)
        pools = (draw.round.pool for draw in audit.live)
        self.asked = {pool: truth for pool in pools if (truth := audit.truth_for(pool))}
        """The truth of each pool that needs labels."""
        self.drawn: dict[str, SampledItem] = {}
        """By token."""
        self._digests = {each.run: audit.instrument_digest(each) for each in self.asked.values()}
        self._taken = {label for own in audit.given.values() for label in own}
        self._strangers: set[str] = set()
        reasons = self._items.with_nulls({fields.TAKEN: pl.String})[fields.TAKEN]
        self._barred = set(reasons.is_not_null().arg_true())
        self.has_lost_labels = False
        """Whether it counts an answer that the files no longer held when they were last read."""
        self.listed()

    def truth(self, token: str) -> Truth:
        return self.asked[self.drawn[token].pool]

    def digest(self, truth: Truth) -> str:
        return self._digests[truth.run]

    def listed(self) -> list[str]:
        """Return the answered items and those of the next sheet, in an order that tells nothing."""
        return list(filter(self.has, self._admit(self._audit.sampled())))

    def upcoming(self, limit: int) -> list[str]:
        """Return the next items to ask a person for. None is left at a pass, a fail or a pause."""
        return self._admit(self._audit.next_items(limit))

    def upcoming_by_lot(self, pools: Collection[str], limit: int) -> list[str]:
        """Return the next items of these pools to ask code for."""
        return self._admit(self._audit.next_by_lot(pools, limit))

    def locate(self, tokens: Collection[str]) -> None:
        """Take in these items if a round has them: a sheet may hold some that are not needed."""
        if unknown := [token for token in tokens if token not in self.drawn]:
            self._admit(self._audit.locate(unknown))

    def has(self, token: str) -> bool:
        """Say whether a round has this item, and it was not taken down.

        The slow search for a stranger is made once.
        """
        if token not in self._strangers:
            self.locate([token])
        if token not in self.drawn:
            self._strangers.add(token)
        return token in self.drawn and self.drawn[token].row not in self._barred

    def _admit(self, items: Iterable[SampledItem]) -> list[str]:
        found = {item.token: item for item in items if item.pool in self.asked}
        self.drawn.update(found)
        return list(found)

    def take(self, given: Sequence[Label]) -> None:
        """Let these answers decide what is asked next."""
        if replaced := {label.key for label in given if label not in self._taken}:
            new = [label for label in given if label.key in replaced]
            self._taken = {x for x in self._taken if x.key not in replaced}.union(new)
            self._audit.take(new)

    def progress(self) -> dict[str, Progress]:
        return {pool: progress_of(self._audit.claims, pool) for pool in self.asked}

    def step_count(self, token: str) -> int:
        if fields.N_STEPS not in self._items:
            return 0
        return self._items.slice(self.drawn[token].row, 1)[fields.N_STEPS][0] or 0

    def read(self, tokens: Collection[str], columns: Sequence[str]) -> Iterator[tuple[str, Item]]:
        """Yield these items as they were recorded, one at a time, in the order of their files."""
        names = pl.Series(_TOKEN, list(tokens), pl.String)
        rows = self._items.take([self.drawn[token].row for token in names]).frame()
        rows = rows.with_columns(names).sort(*fields.FILE_ORDER)
        request = scan.request(self.project, self.index, rows, (*columns, fields.POOL, _TOKEN))
        return ((item.values[_TOKEN], item) for item in reread.items(request))

    def given(self) -> list[Label]:
        """Return what the labels files now say of the rounds' items, stale answers included."""
        found = labels.read(self.project)
        self.locate({label.item for label in found} - self._strangers)
        self._strangers |= {label.item for label in found} - self.drawn.keys()
        self.take(found)
        self.has_lost_labels = not self._taken.issubset(found)
        return [label for label in found if label.item in self.drawn]

    def counts(self, label: Label) -> bool:
        return label.instrument_digest in ("", self.digest(self.truth(label.item)))

    def counted(self) -> list[Label]:
        """Return the labels that count, of the items that a labeller may see."""
        return [label for label in self.given() if self.counts(label) and self.has(label.item)]

    def record(self, given: Iterable[Label], beside: Iterable[Label] = ()) -> None:
        by_file: dict[str | None, tuple[Truth, list[Label], list[Label]]] = {}
        for label, replaces in (*((x, True) for x in given), *((x, False) for x in beside)):
            truth = self.truth(label.item)
            _, replacing, added = by_file.setdefault(truth.labels, (truth, [], []))
            (replacing if replaces else added).append(label)
        for truth, replacing, added in by_file.values():
            sheet.follow(self.project, replacing)
            labels.record(self.project, truth, replacing, added)

    def note_labelled(self) -> None:
        """Tell the plan which rounds now have labels. If it is in use, `pava sample` will."""
        answered = {self.drawn[label.item].pool for label in self.given()}
        rounds = (draw.round for draw in self._audit.live if not draw.round.labelled)
        if numbers := [each.number for each in rounds if each.pool in answered]:
            with suppress(UsageError), lock.held(self.project.cache_dir):
                history.note_labelled(self.project, numbers)

    def check_writable(self) -> None:
        """Fail before any work is spent, if the answers could not be saved."""
        for truth in {each.labels: each for each in self.asked.values()}.values():
            labels.record(self.project, truth, [])
