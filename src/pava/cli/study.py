"""`pava study` and `pava precision`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import pava
from pava.cli import options, output, reporting


@click.group(
    cls=options.InOrder, short_help="Test claims about the verifier, the runs or the content."
)
def study() -> None:
    """Test claims about the verifier, the runs or the content.

    Example: pava study transfer
    """


@study.command(short_help="Do TPR and FPR carry over from pool to pool?", cls=reporting.Reporting)
@options.project
@reporting.html
def transfer(**arguments: Any) -> None:
    """Test that pools share one TPR and FPR, then predict each pool's precision from the rest.

    Example: pava study transfer --html transfer.html
    """
    _run(pava.study.transfer, **arguments)


@study.command(short_help="Does the verifier lower the phantom rate?", cls=reporting.Reporting)
@click.option("--margin", type=float, help="A smaller gain is as good as none. Default: 0.05.")
@options.project
@reporting.html
def purification(**arguments: Any) -> None:
    """What admission does to the phantom rate, for each verifier, score and verdict vector.

    Example: pava study purification --margin 0.02
    """
    _run(pava.study.purification, **arguments)


@study.command(short_help="Do phantoms look like true items?", cls=reporting.Reporting)
@options.project
@reporting.html
def shape(**arguments: Any) -> None:
    """Split the accepted items' mean curve by truth, and compare phantoms with false mutants.

    Example: pava study shape --html shape.html
    """
    _run(pava.study.shape, **arguments)


@study.command(short_help="Could this design tell methods apart?", cls=reporting.Reporting)
@options.project
@reporting.html
def power(**arguments: Any) -> None:
    """What perfect selection would reach, and whether the labels could tell methods apart.

    Example: pava study power --json
    """
    _run(pava.study.power, **arguments)


@study.command(short_help="Task-paired differences between arms.")
@click.option("--split", help="The split to compare in, if there are several.")
@click.option("--arm", "arms", multiple=True, help="An arm to compare. Repeat it. Default: all.")
@click.option("--plan", type=int, help="Compare only the runs of the plan with this number.")
@options.project
def compare(**arguments: Any) -> None:
    """Task-paired differences between arms, with intervals, flips and secondary metrics.

    Example: pava study compare --arm baseline --arm reviewer
    """
    _run(pava.study.compare, **arguments)


@study.command(short_help="What each component adds, on the fit split.")
@options.project
def contributions(**arguments: Any) -> None:
    """Rank the components by what each adds to the reward, on the fit split.

    Example: pava study contributions --json
    """
    _run(pava.study.contributions, **arguments)


@study.command(short_help="Freeze a ranking experiment and list its jobs.")
@click.option("-k", "--k", type=int, required=True, help="How many components Top-K has.")
@click.option(
    "--tasks",
    type=click.Path(path_type=Path),
    help="A table with the column task, and perhaps split and content. Default: those that ran.",
)
@click.option("--fit", "for_fit", is_flag=True, help="List the jobs of the fit, which come first.")
@click.option("--subsets", default=20, show_default=True, help="Random-K subsets.")
@click.option("--matched", default=10, show_default=True, help="Subsets as long as Top-K.")
@click.option("--samples", default=1, show_default=True, help="Rollouts of a subset on a task.")
@click.option("--masks", default=4, show_default=True, help="Masks for each task and size.")
@click.option("--size", "sizes", type=int, multiple=True, help="Of masks. Default: three near K.")
@click.option("--subset-seed", default=0, show_default=True, help="Draws the subsets.")
@click.option("--mask-seed", default=0, show_default=True, help="Draws the masks.")
@click.option("--shuffle", type=int, metavar="SEED", help="Shuffle the ranking, as a control.")
@options.project
def plan(**arguments: Any) -> None:
    """Freeze the coefficients, K, the split and the seeds, and list the jobs for your runner.

    Example: pava study plan -k 4 --tasks tasks.csv --samples 5
    """
    _run(pava.study.plan, **arguments)


@study.command(short_help="Test a frozen ranking on held-out runs.")
@click.option("--plan", type=int, help="Its number. Default: the latest that is no control.")
@options.project
def ranking(**arguments: Any) -> None:
    """Test a frozen ranking on the runs that its plan asked for. This is a look at the holdout.

    Example: pava study ranking --plan 1
    """
    _run(pava.study.ranking, **arguments)


@study.command(short_help="Did repair notes help, against a control?")
@click.option("--measure", metavar="SQL", help="Higher is better. Default: the outcome.")
@click.option("--plan", default="repair", show_default=True, help="The repair plan's name.")
@options.project
def repair(**arguments: Any) -> None:
    """Improved, unchanged and worse on a rerun, and the uplift of notes against the control.

    Example: pava study repair --measure reward
    """
    _run(pava.study.repair, **arguments)


@study.command(short_help="How many distinct items exist?")
@click.option(
    "--of", multiple=True, metavar="COLUMN", help="The fingerprint. Repeat it. Default: the steps."
)
@click.option("--accepted", is_flag=True, help="Count only what the verifier accepted.")
@options.project
def distinct(**arguments: Any) -> None:
    """A lower bound on the distinct items in each pool, and what more sampling would add.

    Example: pava study distinct --of solution --accepted
    """
    _run(pava.study.distinct, **arguments)


@options.command(short_help="Work out a what-if precision from π, TPR and FPR.")
@click.option("--pi", required=True, metavar="RATE", help="The share of the pool that is true.")
@click.option("--tpr", required=True, metavar="RATE", help="The share of true items accepted.")
@click.option("--fpr", required=True, metavar="RATE", help="The share of false items accepted.")
@options.as_json
def precision(**arguments: Any) -> None:
    """Work out a what-if precision. A RATE is 0.35, 35% or a count such as 7/20.

    The result holds only if TPR and FPR carry over to that pool, and cannot feed a gate.

    Example: pava precision --pi 48/55 --tpr 7/20 --fpr 5/8
    """
    from pava.features.studies.verifier.view import what_if_blocks

    output.run(pava.precision, what_if_blocks, **arguments)


def _run(
    function: Callable[..., Any], as_json: bool, html: Path | None = None, **given: Any
) -> None:
    from pava.report import files

    wanted = {"html": html} if html else {}
    with files.errors_reported(wanted):
        result = function(**given)
    try:
        output.show(result, result.blocks(), as_json=as_json)
    finally:  # A reader such as `head` may have closed the pipe.
        files.write(wanted, lambda _: result.page())
    raise SystemExit(result.exit_code)
