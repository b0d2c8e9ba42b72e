"""The command line. It imports only click until a command runs, so that help is instant."""

import os
from typing import Any

import click

from pava.cli import lineage, options, output, project, study, suggest, takedown, truth

COMMANDS = [
    *(project.init, project.lint, project.ingest, project.check, truth.sample, truth.label),
    *(project.gate, suggest.suggest, project.release, lineage.trace, lineage.impact),
    *(lineage.verify, lineage.diff, takedown.takedown, truth.probe, truth.review),
    *(study.study, study.precision),
]


class _Main(options.InOrder):
    def invoke(self, ctx: click.Context) -> Any:
        """Exit code 1 means that a check failed, so nothing else may end with it."""
        from pava.core.workers import tune_gc

        tune_gc()
        # Before the command imports NumPy, whose idle threads would spin on the workers' cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Its own clears huge pages.
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, SystemExit, BrokenPipeError):
            raise
        except (KeyboardInterrupt, click.Abort):
            click.echo("Interrupted. Run the command again to resume.", err=True)
            ctx.exit(130)
        except BaseException as error:  # A panic in Polars is no Exception.
            output.complain(error)
            ctx.exit(2)


@click.group(cls=_Main, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pava", prog_name="pava")
def main() -> None:
    """A release gate and lineage tool for corpora that a verifier defined.

    \b
    Exit codes: 0 pass, 1 fail, 2 could not run, 3 inconclusive.
    """
