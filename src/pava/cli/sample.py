"""`pava sample`."""

from collections.abc import Iterator
from pathlib import Path

import click
from rich.console import RenderableType

from pava.api.sample import sample
from pava.audit.labels import how_to_answer
from pava.audit.sampling import PoolSample, SampleReport
from pava.cli import options, output
from pava.errors import count, some
from pava.screen import plain, table

_ROWS = 40
_TITLES = (
    "pool",
    "state",
    "round",
    "look",
    "α",
    "released",
    "sampled",
    "to label",
    "at most",
    "power",
)


@click.command("sample")
@click.option("--dry-run", is_flag=True, help="Show the cost and write nothing.")
@click.option("--new-round", is_flag=True, help="Draw afresh. Each labelled round halves α.")
@click.option("--census", is_flag=True, help="Ask for a label on every accepted item.")
@click.option(
    "--pool",
    "pools",
    multiple=True,
    help="A pool for --new-round or --census. Default: those that do not pass, or all if all do.",
)
@click.option(
    "--export",
    is_flag=False,
    flag_value="",
    metavar="[FOLDER]",
    help="Write blind items as a spreadsheet and for Label Studio. Default: audit/export.",
)
@options.project
def command(
    contract: Path | None,
    as_json: bool,
    dry_run: bool,
    new_round: bool,
    census: bool,
    pools: tuple[str, ...],
    export: str | None,
) -> None:
    """Draw the audit: which items to label, and how many.

    Running it again never redraws. It takes in new items, and tops up a pool whose labels are
    complete but inconclusive.

    Example: pava sample --dry-run
    """
    report = sample(
        contract,
        dry_run=dry_run,
        new_round=new_round,
        census=census,
        pools=pools,
        export=export or export is not None,
    )
    output.show(report, _render(report), as_json=as_json)


def _render(report: SampleReport) -> Iterator[RenderableType]:
    pools = report.pools
    if len(pools) > _ROWS:
        pools = tuple(sorted(pools, key=lambda pool: (not pool.out_of_reach, -pool.to_label)))
    if pools:
        yield table(_TITLES, map(_row, pools[:_ROWS]), left=2)
    if len(pools) > _ROWS:
        yield f"--json lists {count(len(pools) - _ROWS, 'more pool')}."
    for pool in pools[:_ROWS]:
        if pool.advice:
            yield plain(f'pool "{pool.name}": {pool.advice}')
    for evidence in sorted(set(report.lowered_by.values())):
        names = (name for name, own in report.lowered_by.items() if own == evidence)
        yield plain(
            f"α is lower for {some(names, 6)}: by {evidence}, these items had a round outside "
            "this plan, which is not shown to have passed."
        )
    for reason in sorted(set(report.skipped.values())):
        names = (name for name, own in report.skipped.items() if own == reason)
        yield plain(f"Not sampled ({reason}): {some(names, 6)}.")
    yield plain(_next(report))


def _row(pool: PoolSample) -> tuple[object, ...]:
    settled = pool.action == "unchanged" and pool.standing != "inconclusive"
    return (
        pool.name,
        pool.standing if settled else pool.action,
        pool.round,
        f"{pool.look} of {len(pool.looks)}",
        f"{pool.alphas[pool.look - 1]:.3g}",
        *(f"{n:,}" for n in (pool.released, pool.sampled, pool.to_label, pool.at_most)),
        "" if pool.power is None else f"{pool.power:.0%} at {pool.expected_precision:g}",
    )


def _next(report: SampleReport) -> str:
    cost = f"{count(report.to_label, 'item')} to label"
    if report.at_most > report.to_label:
        cost += f", and at most {report.at_most:,} with top-ups"
    if report.dry_run:
        return f"{cost}. Nothing was written."
    if report.exports:
        return (
            f"{cost}. Wrote {count(report.exported, 'item')} to {some(report.exports)}. "
            "Read the answers back with `pava label --import FILE`."
        )
    if not report.to_label:
        return "Nothing to label. Run `pava gate`."
    return f"{cost}. Run {how_to_answer(report.sheet, report.labels)}"
