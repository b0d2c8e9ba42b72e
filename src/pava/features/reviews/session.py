"""One review: what each item needs, the calls, and the rows of the side file."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

import polars as pl

from pava.contracts import references, reviewed
from pava.contracts.review import RUBRIC
from pava.core import fields, storage, workers
from pava.curate import taken
from pava.errors import RecordError
from pava.features.reviews import calls, reviewers, rubric, scores
from pava.features.reviews.rubric import Judgement, NoReply
from pava.features.reviews.scores import Row, Scores, Status
from pava.features.reviews.subjects import Subjects
from pava.features.reviews.transcript import Transcriber, Transcript
from pava.indexing import reread, scan
from pava.indexing.reread import Item
from pava.indexing.values import as_text
from pava.lineage import takedowns

_READ_AT_ONCE = 50_000
_KEPT_CHARS = 1 << 26
"""Transcripts of up to this length in all are kept for their calls, and not made again."""
_FAILURES = ("failed", "malformed", "too long")


class Need(NamedTuple):
    request: str
    """A digest of the reviewer and of all that it is sent."""
    chars: int
    steps: int


class Session:
    def __init__(self, subjects: Subjects) -> None:
        self.subjects, self.project = subjects, subjects.project
        review, contract = subjects.review, self.project.contract
        if not (review.endpoint or review.run):
            message = "name the reviewer: `endpoint` and `model`, or `run`."
            raise self.project.error(("review",), message)
        if not contract.steps_name:
            raise self.project.error(("review",), "a review reads trajectories. Give `steps`.")
        self.review, self.path = review, scores.path(self.project)
        self.last_time = {
            row.request: row.status
            for row in scores.read(self.path, self.project.shown(self.path))
            if row.status in _FAILURES
        }
        folder = self.path.parent
        self.journal = calls.Journal(folder, self.project.shown(folder / calls.NAME))
        self.transcribe = Transcriber(contract, subjects.pools)
        self.failures: dict[str, NoReply] = {}
        self.reviewer = reviewed.reviewer_digest(self.project, review)
        chosen = subjects.items
        if review.where:
            chosen = chosen.filter(subjects.holds(("review", "where"), review.where))
            if chosen.is_empty():
                raise self.project.error(("review", "where"), f'"{review.where}" picks no item.')
        reasons = taken.reasons(subjects.bare, subjects.index, takedowns.load(self.project))
        self.taken_down = set(subjects.index.table[fields.ID].filter(reasons.is_not_null()))
        self._kept: dict[str, Transcript] = {}
        self._room = _KEPT_CHARS
        self.needs = {item.id: self._need(item) for item in self.read(chosen[fields.ID].to_list())}
        """None where there is no step to show."""
        for name in self.taken_down & self.needs.keys():  # Its scores stay, if it has any.
            if not (need := self.needs[name]) or need.request not in self.journal.replies:
                del self.needs[name]

    def read(self, ids: Collection[str]) -> Iterator[Item]:
        """Yield these items as they were recorded, in the order of their files."""
        bare, index = self.subjects.bare, self.subjects.index
        rows = self.subjects.items.filter(pl.col(fields.ID).is_in(list(ids)))
        rows = rows.sort(*fields.FILE_ORDER)
        for part in rows.iter_slices(_READ_AT_ONCE):
            columns = references.available(bare.contract)
            yield from reread.items(scan.request(bare, index, part, columns))

    def _need(self, item: Item) -> Need | None:
        try:
            transcript = self.transcribe(item)
        except RecordError:
            return None
        request = storage.digest_of(self.reviewer, transcript.messages, rubric.SCHEMA)[:32]
        if request not in self.journal.replies and transcript.chars <= self._room:
            self._kept[request] = transcript
            self._room -= transcript.chars
        return Need(request, transcript.chars, len(transcript.tools)) if transcript.tools else None

    def waiting(self, limit: int | None = None) -> dict[str, Need]:
        """Return, by id, one item for each request that has no reply.

        A limit takes them by digest.
        """
        first: dict[str, tuple[str, Need]] = {}
        for name, need in self.needs.items():
            if need and self._fits(need) and need.request not in self.journal.replies:
                first.setdefault(need.request, (name, need))
        order = sorted(first, key=lambda request: (request in self.last_time, request))
        return dict(first[request] for request in order[:limit])

    def _fits(self, need: Need) -> bool:
        return need.chars <= self.review.max_chars

    def call(self, waiting: dict[str, Need]) -> calls.Made:
        if not waiting:
            return calls.Made(0, {}, None)
        # Calls that failed before go last, so that they cannot stop the others from being made.
        again = {name for name, need in waiting.items() if need.request in self.last_time}
        items = chain(self.read(waiting.keys() - again), self.read(again))
        needed = ((waiting[item.id].request, item) for item in items)
        requests = (
            (key, self._kept.pop(key) if key in self._kept else self.transcribe(item))
            for key, item in needed
        )
        width = self.review.concurrency or (1 if self.review.run else 4)
        with (
            reviewers.connected(self.project, self.review) as ask,
            workers.progress("Reviewing", len(waiting), shown=True) as advance,
        ):
            self.journal.rewrite()  # Fails before anything is spent, if replies cannot be kept.
            made = calls.make(ask, requests, self.journal, width, advance)
        self.journal.rewrite()
        self.failures = made.failures
        return made

    def _status(self, name: str) -> Status:
        if name not in self.needs:
            return "skipped"
        if (need := self.needs[name]) is None:
            return "unreadable"
        if need.request in self.journal.replies:
            return "scored"
        if not self._fits(need):
            return "too long"
        failure = self.failures.get(need.request)
        return failure.status if failure else self.last_time.get(need.request, "pending")

    def rows(self) -> list[Row]:
        items, columns = self.subjects.items, self.subjects.index.columns
        names = self.project.contract.id
        keys = [as_text(items[name], columns.get(name)).to_list() for name in names]
        prefix, rows = reviewed.stamp_prefix(self.project, self.review), []
        for name, digest, *key in zip(items[fields.ID], items[fields.DIGEST], *keys, strict=True):
            status, found, need = self._status(name), Scores(), self.needs.get(name)
            request = need.request if need else None
            if need and status == "scored":
                reply = self.journal.replies[need.request]
                found = scores.of(reply, need.steps, self.review.strong)
                status = "void" if found.process is None else status
            own = dict(zip(names, key, strict=True))
            stamp, reviewer = prefix + digest.hex(), self.review.reviewer
            rows.append(
                Row(scores.FORMAT, name, own, stamp, status, reviewer, request, found, RUBRIC)
            )
        return rows

    def weakest(self, row: Row) -> tuple[str, Judgement]:
        """Of the capabilities whose scores stand."""
        reply = self.journal.replies[str(row.request)]
        name = min(row.model_labelled.steps, key=lambda name: reply[name].score or 0)
        return name, reply[name]

    def causes(self) -> dict[str, int]:
        found = Counter(str(failure) for failure in self.failures.values())
        return dict(sorted(found.items(), key=lambda pair: (-pair[1], pair[0])))
