"""What `pava review` reports."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl
from msgspec import Struct

from pava.contracts import reviewed
from pava.core import fields, storage
from pava.core.display import Block, Table, Text
from pava.core.paths import join_path
from pava.core.tables import write_csv
from pava.errors import count, some
from pava.features.reviews.notes import Export
from pava.features.reviews.rubric import CAPABILITIES
from pava.features.reviews.scores import Row
from pava.features.reviews.session import Need, Session
from pava.findings import EXAMPLES, Decided, Decision

POOL, OUTCOME, PROCESS = "pool", "outcome", "strong"


class Quadrants(Struct, frozen=True):
    pool: str | None
    sound: int
    """Strong outcome, strong process."""
    suspect: int
    """Strong outcome, weak process: perhaps right for the wrong reason."""
    unlucky: int
    """Weak outcome, strong process."""
    poor: int
    """Weak outcome, weak process."""
    unplaced: int
    """Either is unknown."""


SUSPECT = pl.col(OUTCOME) & ~pl.col(PROCESS)


def count_quadrants(items: pl.DataFrame) -> tuple[Quadrants, ...]:
    outcome, process = pl.col(OUTCOME), pl.col(PROCESS)
    counts = items.group_by(POOL).agg(
        sound=(outcome & process).sum(),
        suspect=SUSPECT.sum(),
        unlucky=(~outcome & process).sum(),
        poor=(~outcome & ~process).sum(),
        unplaced=(outcome.is_null() | process.is_null()).sum(),
    )
    return tuple(Quadrants(*row) for row in counts.sort(POOL, nulls_last=True).iter_rows())


FORMAT = 1
SUSPECTS, REASON = "suspects.csv", "model-labelled reason"
_MISSING = {
    "void": "a score cites no step or one that does not exist, or the reply gives no score",
    "pending": "not asked yet: run `pava review` again",
    "failed": "the call failed: run `pava review` again",
    "malformed": "the reply could not be read: run `pava review` again",
    "too long": "beyond `review.max_chars` or the server's context, and never cut",
    "unreadable": "there is no step to show",
    "skipped": "outside `review.where`, or taken down",
}


class Cost(Struct, frozen=True):
    """Known before the first call."""

    calls: int
    chars: int
    most_requests: int
    """If every call used all its retries."""
    cached: int
    """Items that have a reply already."""

    def __str__(self) -> str:
        return (
            f"{count(self.calls, 'call')} to make, with {self.chars:,} characters of prompt "
            f"({self.most_requests:,} requests at most, with retries). "
            f"{count(self.cached, 'item')} already reviewed."
        )


class Reviewed(Struct, Decided, frozen=True):
    format: int
    reviewer: str
    dry_run: bool
    cost: Cost
    calls: int
    """Those that this run made."""
    items: dict[str, int]
    """How many have each status."""
    invalid: int
    """Records that are invalid, and so have no line in the side file."""
    causes: dict[str, int]
    """Why calls of this run failed."""
    quadrants: tuple[Quadrants, ...] | None
    """Null where there is no outcome apart from the review."""
    suspects: tuple[str, ...]
    """The first few ids with a strong outcome and a weak process."""
    files: tuple[str, ...]
    join: str | None
    """What the contract still needs for the scores to become columns."""
    repair: Export | None = None
    model_labelled: bool = True

    @property
    def decision(self) -> Decision:
        whole = self.items.keys() <= {"scored", "skipped"}
        return "pass" if whole or self.dry_run else "inconclusive"


def cost(session: Session, waiting: dict[str, Need]) -> Cost:
    cached = sum(bool(n and n.request in session.journal.replies) for n in session.needs.values())
    most = len(waiting) * (session.review.retries + 1)
    return Cost(len(waiting), sum(need.chars for need in waiting.values()), most, cached)


def summarise(
    session: Session, rows: Sequence[Row], cost: Cost, calls: int, *, dry_run: bool
) -> Reviewed:
    """Also writes the list of suspects, unless this is a dry run."""
    subjects, files = session.subjects, [session.path]
    counts, suspects = None, []
    if (outcome := subjects.outcome()) is not None:
        strong = pl.Series([row.model_labelled.strong for row in rows], dtype=pl.Boolean)
        frame = pl.DataFrame(
            {
                POOL: subjects.items[fields.POOL],
                OUTCOME: outcome,
                PROCESS: strong,
            }
        )
        counts = count_quadrants(frame)
        suspects = frame.select(SUSPECT).to_series().arg_true().to_list()
    if not dry_run:
        listed = session.path.with_name(SUSPECTS)
        if counts is None:
            listed.unlink(missing_ok=True)
        else:
            storage.write(listed, _suspects(session, rows, suspects))
            files.append(listed)
    return Reviewed(
        format=FORMAT,
        reviewer=session.review.reviewer,
        dry_run=dry_run,
        cost=cost,
        calls=calls,
        items=dict(sorted(Counter(row.status for row in rows).items())),
        invalid=subjects.invalid,
        causes=session.causes(),
        quadrants=counts,
        suspects=tuple(rows[at].id for at in suspects[:EXAMPLES]),
        files=() if dry_run else tuple(map(session.project.shown, files)),
        join=_join(session),
    )


def _suspects(session: Session, rows: Sequence[Row], suspects: Sequence[int]) -> bytes:
    pools, places, lines = session.subjects.items[fields.POOL], session.subjects.places(), []
    for at in suspects:
        row = rows[at]
        name, worst = session.weakest(row)
        said = (name, " ".join(map(str, worst.steps)), worst.reason)
        lines.append([row.id, pools[at], places[at], row.model_labelled.process, *said])
    header = ["id", "pool", "source", "process", "weakest", "steps", REASON]
    return write_csv(header, lines)


def _join(session: Session) -> str | None:
    contract = session.project.contract
    if any(reviewed.holds_scores(contract, join) for join in contract.join):
        return None
    if not contract.id:
        return "id: [COLUMN]  # The join needs it. Then run `pava review` again."

    def serialised(text: str) -> str:
        return text if text.replace(".", "").isidentifier() else json.dumps(text)

    key = ", ".join(f"{serialised(n)}: {serialised(join_path('key', n))}" for n in contract.id)
    lines = [
        *([] if contract.join else ["join:"]),
        f"  - path: {session.project.shown(session.path)}",
        f"    key: {{{key}}}",
        "    columns:",
        f"      review_stamp: {{from: {reviewed.STAMP}, release: false}}",
        *(
            f"      review_{name}: {{from: {reviewed.MARK}.{name}, type: {kind}, nullable: true}}"
            for name, kind in {"strong": "bool", "process": "float"}.items()
        ),
        f"      # Likewise, with type int: {', '.join(CAPABILITIES)}",
    ]
    return "\n".join(lines)


def blocks(result: Reviewed) -> Iterator[Block]:
    yield Text(f"Process review by {result.reviewer} (model-labelled)", "bold")
    made = f"{count(result.calls, 'call')} made."
    yield Text(f"{result.cost} None was made." if result.dry_run else made)
    yield Text(f"{count(result.items.get('scored', 0), 'item')} scored.")
    for status, why in _MISSING.items():
        if status in result.items:
            yield Text(f"{result.items[status]:,} {status}: {why}.", "warn")
    if result.invalid:
        yield Text(f"{count(result.invalid, 'invalid record')} left out: see `pava check`.")
    yield from (Text(f"  {n:,} × {cause}", "dim") for cause, n in [*result.causes.items()][:5])
    if result.dry_run:
        return
    yield from ("", *_quadrants(result))
    yield Text(f"Wrote {' and '.join(result.files)}.")
    if export := result.repair:
        drawn = "Drew" if export.drawn_now else "Kept the draw in"
        yield Text(
            f"{drawn} {export.plan}: {count(export.noted, 'rerun')} with a note "
            f"({export.rubric_wording:,} in the rubric's wording), {export.controls:,} without, "
            f"and {export.withheld:,} withheld. Run {export.jobs}, then `pava study repair`."
        )
    if result.join:
        yield from ("", "To use the scores as columns, add to the contract:", Text(result.join))


def _quadrants(result: Reviewed) -> Iterator[Block]:
    if result.quadrants is None:
        yield "No quadrants: only the review judges these items. Give `review.outcome`."
        return
    sides = ("strong", "weak")
    corners = [f"{outcome} outcome\n{process} process" for outcome in sides for process in sides]
    rows = (
        [
            q.pool or "(none)",
            *(f"{n:,}" for n in (q.sound, q.suspect, q.unlucky, q.poor, q.unplaced)),
        ]
        for q in result.quadrants
    )
    yield from (Table(["pool", *corners, "unknown"], rows), "")
    if total := sum(q.suspect for q in result.quadrants):
        rest = f" and {total - 5:,} more" if total > 5 else ""
        yield Text(f"Strong outcome, weak process, to audit: {some(result.suspects[:5], 5)}{rest}")
