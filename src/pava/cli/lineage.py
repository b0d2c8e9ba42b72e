"""The commands that follow lineage and examine releases."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

import pava
from pava.cli import options, output


def _state(command: Callable[..., None]) -> Callable[..., None]:
    """Add --release, --current and --rev."""
    for option in (
        click.option("--rev", metavar="REV", help="A git revision, read through DVC."),
        click.option("--current", is_flag=True, help="Today's contract and inputs."),
        click.option(
            "--release",
            type=click.Path(path_type=Path),
            metavar="DIR",
            help="A release. Default: the project's, unless the project has moved on from it.",
        ),
    ):
        command = option(command)
    return command


@options.command(short_help="Show where an item, a text or a number came from.")
@click.argument("item", metavar="[ID]", required=False)
@click.option("--column", help="Only this cell, with its values in full.")
@click.option("--step", type=click.IntRange(0), help="Only this raw step, counted from 0.")
@click.option("--row", type=click.IntRange(0), help="A row, from 0, of the file given as ID.")
@click.option("--text", metavar="SNIPPET", help="Find the items that hold this text instead.")
@click.option(
    "--ledger",
    metavar="NAME",
    help="A number instead of an item: POOL.QUANTITY, funnel.FATE or filters.NAME.QUANTITY.",
)
@click.option(
    "--csv",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the items behind the number to this file.",
)
@_state
@options.project
def trace(**arguments: Any) -> None:
    """Show where an item came from or why it is absent, or the items behind a text or a number.

    ID can also be a row of a release or of the contract's `corpus`, as PATH:LINE or PATH#/POINTER.

    \b
    Example: pava trace gpt-4o/7/0 --column judge
             pava trace release/data/gpt-4o/part-00000.parquet --row 12
             pava trace out/sft.jsonl:17
             pava trace --text "my card ends in 4242"
             pava trace --ledger gpt-4o.fpr --csv fpr.csv
    """
    from pava.commands.tracing.view import blocks, number_blocks, text_blocks

    if arguments["text"] is not None:
        output.run(pava.trace, text_blocks, **arguments)
    elif arguments["ledger"] is None:
        whole = arguments["column"] is not None or arguments["step"] is not None
        output.run(pava.trace, partial(blocks, whole=whole), **arguments)
    else:
        output.run(pava.trace, partial(number_blocks, csv=arguments["csv"]), **arguments)


@options.command(short_help="Show what depends on a file, a line, a label or a predicate.")
@click.argument("target", required=False)
@click.option("--label", help="A label's token, or the id of an audited item.")
@click.option("--where", metavar="PREDICATE", help="A predicate, even if it looks like a path.")
@_state
@options.project
def impact(**arguments: Any) -> None:
    """Show the items and the ledger's numbers that depend on TARGET.

    TARGET is an input or a folder, PATH:LINE, PATH#/POINTER, a label's token, a line of the labels
    file, or a predicate. With `corpus`, it can be one of its files or rows.

    \b
    Example: pava impact raw/gpt-4o/a.jsonl:17
             pava impact "task = 'x'" --rev v1.0
    """
    from pava.commands.tracing.view import impact_blocks

    output.run(pava.impact, impact_blocks, **arguments)


@options.command(short_help="Check a release against its own records and its sources.")
@click.argument("release", required=False, type=click.Path())
@click.option(
    "--raw",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="The folder from which the sources' paths start. Default: the release's project. "
    "If it is given, the filters and splits run again, and unread files are faults.",
)
@click.option("--no-raw", is_flag=True, help="Check the release's folder alone.")
@click.option("--rev", help="Take the release and its raw data from this git revision.")
@options.project
def verify(raw: Path | None, no_raw: bool, **arguments: Any) -> None:
    """Check a release's digests, funnel, ledger and decision, and replay its cells.

    The replay needs the raw data. Exits 1 and names the cell, row or file that is at fault.

    Example: pava verify release
    """
    from pava.commands.verification.view import blocks

    if raw and no_raw:
        raise click.UsageError("Give --raw or --no-raw, not both.")
    output.run(pava.verify, blocks, raw=False if no_raw else raw, **arguments)


@options.command(short_help="Compare two releases.")
@click.argument("before")
@click.argument("after", required=False)
@options.project
def diff(**arguments: Any) -> None:
    """Compare two releases: their items, labels and ledgers, and what their contracts ask.

    Each is a folder, a URL or a git revision. AFTER defaults to the project's release. To fail on a
    weaker release, use `pava gate --baseline`.

    Example: pava diff v1.0 v1.1
    """
    from pava.commands.comparison.view import blocks

    output.run(pava.diff, blocks, **arguments)
