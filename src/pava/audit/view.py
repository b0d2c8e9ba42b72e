"""How `pava sample` shows its result."""

from collections.abc import Iterator

from pava.audit import advice
from pava.audit.labels import how_to_answer
from pava.audit.sampling import PoolSample, SampleReport
from pava.audit.withholding import STOPPED
from pava.core.display import Block, Table, Text
from pava.core.folders import aimed
from pava.errors import count, some

_ROWS = 40
_TITLES = ("pool", "state", "round", "released", "sampled", "to label", "likely in all")


def blocks(report: SampleReport) -> Iterator[Block]:
    pools = report.pools
    if len(pools) > _ROWS:
        pools = tuple(sorted(pools, key=lambda pool: (not pool.out_of_reach, -pool.to_label)))
    if pools:
        yield Table(_TITLES, map(_row, pools[:_ROWS]), left=2)
    if len(pools) > _ROWS:
        yield f"--json lists {count(len(pools) - _ROWS, 'more pool')}."
    for pool in pools[:_ROWS]:
        if pool.advice:
            yield Text(f'pool "{pool.name}": {pool.advice}')
    for evidence in sorted(set(report.lowered_by.values())):
        names = (name for name, own in report.lowered_by.items() if own == evidence)
        yield Text(
            f"{some(names, 6)} must show more: by {evidence}, these items had a round outside "
            "this plan, which is not shown to have passed."
        )
    for reason in sorted(set(report.skipped.values())):
        names = (name for name, own in report.skipped.items() if own == reason)
        yield Text(f"Not sampled ({reason}): {some(names, 6)}.")
    if report.corpus in STOPPED:
        ways = aimed(advice.corpus(several=len(report.pools) > 1), report.contract)
        yield Text(f"The corpus is not shown to meet `require.corpus_precision`. {ways}")
    yield Text(aimed(_next(report), report.contract))


def _row(pool: PoolSample) -> tuple[object, ...]:
    return (
        pool.name,
        pool.state if pool.action == "unchanged" else pool.action,
        pool.round,
        *(f"{n:,}" for n in (pool.released, pool.sampled, pool.to_label, pool.likely)),
    )


def _next(report: SampleReport) -> str:
    cost = f"{count(report.to_label, 'item')} to label"
    if report.likely > report.to_label:
        cost += f" now, and likely {report.likely:,} in all"
    if report.dry_run:
        return f"{cost}. Nothing was written."
    if report.exports:
        return (
            f"{cost}. Wrote {count(report.exported, 'item')} to {some(report.exports)}. "
            "Read the answers back with `pava label --import FILE`."
        )
    if not report.to_label:
        return "Nothing to label. Run `pava gate`."
    how = how_to_answer(report.sheet, report.labels, by_code=report.by_code, shows=report.shows)
    return f"{cost}. Run {how}"
