"""`pava sample`: bring the plan and the sheet up to date, and say what is left to do."""

from collections import Counter

from msgspec import Struct

from pava.audit import advice, labels, rounds, sheet, store
from pava.audit.draw import Draw
from pava.audit.model import FORMAT, threshold
from pava.audit.progress import progress_of
from pava.audit.rounds import Action, Request
from pava.audit.state import AuditState
from pava.audit.withholding import STOPPED
from pava.contracts.project import Project
from pava.core.folders import aimed
from pava.curate.model import Curation
from pava.findings import Decision
from pava.stats.sequential import State


class PoolSample(Struct, frozen=True, kw_only=True):
    name: str
    action: Action
    state: State
    """The gravest of the pool's own and its batches'."""
    round: int
    """Which of this pool's rounds is open, from 1."""
    attempt: int
    threshold: float
    """The evidence that a pass takes."""
    released: int
    """The items that are bound for release, with those that were labelled false."""
    sampled: int
    """The items that have an answer or are on the sheet, accepted and rejected together."""
    to_label: int
    """The items of the current sheet that have no answer."""
    likely: int
    """The further labels that it is likely to take, `to_label` among them."""
    at_most: int
    """Every item without an answer while the pool is open, and otherwise `likely`."""
    target: float | None
    expected_precision: float | None
    standing: Decision
    """`state`, as the gate would count it."""
    out_of_reach: bool
    """Labelling has stopped without a pass."""
    advice: str | None


class SampleReport(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    dry_run: bool
    sheet: str
    labels: tuple[str, ...]
    to_label: int
    likely: int
    at_most: int
    pools: tuple[PoolSample, ...]
    skipped: dict[str, str]
    """The pools that need no labels, each with the reason."""
    lowered_by: dict[str, str]
    """By pool, the evidence outside the plan that made a round that opened now a later attempt."""
    shows: bool = False
    """The sheet has columns of `truth.show`, and not only tokens."""
    by_code: bool = False
    """Every pool that needs labels has a `truth.run`."""
    corpus: State | None = None
    """Of the claim on the sampled pools together, under `require.corpus_precision`."""
    contract: str = ""
    exported: int = 0
    """Items that `--export` wrote to each of `exports`."""
    exports: tuple[str, ...] = ()


def draw_sample(
    project: Project,
    curation: Curation,
    request: Request,
    *,
    dry_run: bool = False,
    shown: sheet.Shown | None = None,
) -> SampleReport:
    contract = project.contract
    if not contract.truths:
        raise project.error(("truth",), "say under `truth` what a label means and what gives it.")
    audit = AuditState(project, curation.members(), store.load(project), targets=request.targets)
    plan, actions, lowered_by = rounds.advance(audit, request, sheet.answered(project))
    if (plan.rounds, plan.shipping) != (audit.plan.rounds, audit.plan.shipping):
        audit = AuditState(project, audit.items, plan, audit.given, targets=request.targets)
    if plan.rounds and not dry_run:
        store.save(project, plan)
        sheet.write(audit, shown)
    counts = Counter(each.pool for each in plan.rounds)
    pools = tuple(_pool(audit, d, actions[d.round.pool], counts[d.round.pool]) for d in audit.live)
    truths = [audit.truth_for(pool.name) for pool in pools if pool.to_label]
    corpus = audit.claims.of_corpus()

    def why_not(pool: str) -> str:
        if pool in contract.pools.withhold:
            return "withheld"
        truth = contract.truth_for(pool)
        return "no truth" if not truth else "truth is known" if truth.known else "releases nothing"

    return SampleReport(
        dry_run=dry_run,
        contract=project.shown_path,
        sheet=project.shown(sheet.path_of(project)),
        labels=tuple(project.shown(path) for path in labels.files(project)),
        to_label=sum(pool.to_label for pool in pools),
        likely=sum(pool.likely for pool in pools),
        at_most=sum(pool.at_most for pool in pools),
        pools=pools,
        skipped={pool: why_not(pool) for pool in curation.pools if pool not in actions},
        lowered_by=lowered_by,
        shows=any(truth and truth.show for truth in truths),
        by_code=all(truth and truth.run for truth in truths),
        corpus=corpus.state if corpus else None,
    )


def _pool(audit: AuditState, draw: Draw, action: Action, number: int) -> PoolSample:
    each = draw.round
    progress, trial = progress_of(audit.claims, each.pool), audit.claims.of_pool(each.pool)
    state = progress.state
    stopped = state in STOPPED and not (
        (each.goes_on or progress.withholds) and progress.unanswered
    )
    unasked = len(draw.line(slice(None)).open)
    return PoolSample(
        name=each.pool,
        action=action,
        state=state,
        round=number,
        attempt=each.attempt,
        threshold=threshold(each, progress.shared_by),
        released=draw.now.released,
        sampled=int(draw.here.sum()) - unasked + progress.unanswered,
        to_label=progress.unanswered,
        likely=progress.likely,
        at_most=progress.likely if stopped or state == "pass" else unasked,
        target=audit.target(each.pool),
        expected_precision=trial.expected if trial else None,
        standing=state if state == "pass" or state == "fail" else "inconclusive",
        out_of_reach=stopped,
        advice=aimed(" ".join(advice.stopped(progress)), audit.project.shown_path)
        if stopped
        else None,
    )
