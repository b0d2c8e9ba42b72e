"""What check, gate and release share: their options, and where their report goes."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

import pava
from pava.cli import options, output

FORMS = ("html", "junit", "markdown")
FILE = click.Path(dir_okay=False, path_type=Path)

html = click.option("--html", type=FILE, help="Write the result as one page that works offline.")
baseline = click.option(
    "--baseline",
    metavar="RELEASE",
    help="Fail if the release is weaker than that of this folder, URL or git revision.",
)
openlineage = click.option(
    "--openlineage", metavar="FILE_OR_URL", help="Send OpenLineage run events there."
)


def reported(decide: Callable[..., "pava.Report"]) -> Callable[..., None]:
    """Make a command of a function that takes the options that it adds, and gives a report."""

    @options.project
    @click.option(
        "-q", "--quiet", is_flag=True, help="Print only what is held back, and the decision."
    )
    @html
    @click.option("--junit", type=FILE, help="Write the findings as JUnit XML.")
    @click.option("--markdown", type=FILE, help="Write a summary for a pull request.")
    @click.option("--items", type=FILE, help="Write every item at fault as CSV.")
    @click.option(
        "--data-docs",
        type=click.Path(file_okay=False, path_type=Path),
        help="Write the expectation suites' results as Data Docs.",
    )
    @wraps(decide)
    def run(contract: Path | None, as_json: bool, quiet: bool, **arguments: Any) -> None:
        from pava.report import files, github, terminal

        wanted = {form: path for form in FORMS if (path := arguments.pop(form))}
        with github.errors_annotated(contract), files.errors_reported(wanted):
            report = decide(contract=contract, **arguments)
        blocks = terminal.blocks(report, quiet=quiet)
        try:
            output.show(report, blocks, as_json=as_json, log_width=terminal.LOG_WIDTH)
        finally:  # A reader such as `head` may have closed the pipe.
            files.write(wanted, lambda form: pava.render(report, form))
        github.tell(contract, report)
        raise SystemExit(report.exit_code)

    return run


class Reporting(options.Command):
    """A command whose earlier reports outlive no run: one that breaks, is killed or is mistyped."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lenient = click.Context(
            self, ctx.parent, resilient_parsing=True, ignore_unknown_options=True
        )
        given = self.make_parser(lenient).parse_args(list(args))[0]
        for form in () if ctx.resilient_parsing or given.get("help") is True else FORMS:
            if isinstance(name := given.get(form), str):
                from pava.report.files import void

                void(form, Path(name))
        return super().parse_args(ctx, args)
