"""The commands that get truth, and that test the verifier and the process."""

import signal
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

import pava
from pava.cli import options, output


@options.command(short_help="Draw the audit: which items to label.")
@click.option("--dry-run", is_flag=True, help="Show the cost and write nothing.")
@click.option(
    "--continue",
    "continue_",
    is_flag=True,
    help="Label on through a pause or a fail. Where a pool passes, double its samples.",
)
@click.option("--new-round", is_flag=True, help="Draw afresh, for a pool that was rebuilt.")
@click.option("--census", is_flag=True, help="Ask for a label on every accepted item.")
@click.option(
    "--pool",
    "pools",
    multiple=True,
    help="A pool for --continue, --new-round or --census. Default: those that do not pass, or "
    "all if all do.",
)
@click.option(
    "--export",
    is_flag=False,
    flag_value="",
    metavar="[FOLDER]",
    help="Write blind items as a spreadsheet and for Label Studio. Default: audit/export.",
)
@options.project
def sample(export: str | None, **arguments: Any) -> None:
    """Draw the audit: which items to label, and how many.

    Running it again never redraws. It takes in new items, and writes the next sheet for the
    pools that are still open.

    Example: pava sample --dry-run
    """
    from pava.audit.view import blocks

    output.run(pava.sample, blocks, export=export or export is not None, **arguments)


@options.command(short_help="Get truth for the sampled items.")
@click.option("--retry", is_flag=True, help="Repeat calls that crashed or ran out of a limit.")
@click.option("--web", is_flag=True, help="Label by eye, on a local page.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For --web. Default: any.")
@click.option(
    "--import",
    "answers",
    type=click.Path(path_type=Path),
    help="Read answers from a spreadsheet or from Label Studio's JSON.",
)
@click.option("--labeller", help="Whose answers these are, for --web and --import.")
@click.option("--replace", is_flag=True, help="Let --import change a labeller's earlier answers.")
@click.option("--status", is_flag=True, help="Only count the labels, and show the agreement.")
@options.project
def label(web: bool, **arguments: Any) -> None:
    """Get truth for the sampled items from an independent instrument.

    By default it calls `truth.run`, which runs your code, and whatever that runs. It is not a
    sandbox. By code and with --web it draws as it goes, until each pool passes, fails or pauses.

    Example: pava label --web
    """
    from pava.commands.labelling.view import blocks

    output.run(pava.label, blocks, web=_wait if web else None, **arguments)


@options.command(short_help="Run the verifier on wrong variants of true items.")
@options.project
def probe(**arguments: Any) -> None:
    """Run the verifier on wrong variants of true items.

    It executes `verifier.run` and the truth instrument on corpus content, with limits on time and
    memory. That is not a sandbox. Running it again resumes, and redoes only what is stale.

    Example: pava probe --workers 4
    """
    from pava.features.probes.view import blocks

    output.run(pava.probe, blocks, **arguments)


@options.command(short_help="Score each trajectory's process, blind to its outcome.")
@click.option("--dry-run", is_flag=True, help="Count the calls, and make none.")
@click.option("--limit", type=click.IntRange(0), help="Make at most this many calls now.")
@click.option("--repair", is_flag=True, help="Export repair notes, with a randomised control.")
@click.option("--control", type=float, help="The share rerun without a note. Default: 0.5.")
@click.option("--seed", type=int, help="Draws the control. Default: 0.")
@click.option("--plan", default="repair", show_default=True, help="The repair plan's name.")
@options.project
def review(as_json: bool, **arguments: Any) -> None:
    """Score each trajectory's process, blind to its outcome. Exits with 3 if scores are missing.

    This sends the trajectories to the reviewer that the contract names.

    Example: pava review --dry-run
    """
    from pava.features.reviews.summary import blocks

    result = pava.review(announce=partial(click.echo, err=True), **arguments)
    output.show(result, blocks(result), as_json=as_json)
    raise SystemExit(0 if result.repair else result.exit_code)


def _wait(address: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        click.echo(f"Open {address}\nEach answer is saved at once. Ctrl-C stops.", err=True)
        while True:
            time.sleep(3600)
