"""The command that takes items down."""

from typing import Any

import click

import pava
from pava.cli import options, output


@options.command(short_help="Keep items out of every release, and find those that hold them.")
@click.argument("target", metavar="[PREDICATE | ID... | RELEASE...]", nargs=-1)
@click.option("--reason", metavar="TEXT", help="Why. It is stored, and never published.")
@click.option("--text", metavar="TEXT", help="Take down the items that hold this text.")
@click.option(
    "--check",
    is_flag=True,
    help="Exit 1 if a RELEASE, which is a folder, a URL or a git revision, still holds one. "
    "Default: the project's releases and every git tag.",
)
@click.option("--purge", metavar="URL", help="Remove the superseded releases there that hold one.")
@click.option("--dry-run", is_flag=True, help="Say what would be recorded or removed.")
@options.project
def takedown(**arguments: Any) -> None:
    """Keep items and their duplicates out of every later release, under any id and in any file.

    \b
    Example: pava takedown "author = 'ada@example.org'" --reason "ticket 4711"
             pava takedown --check
             pava takedown --purge s3://bucket/corpus
    """
    from pava.commands.takedowns.view import blocks

    output.run(pava.takedown, blocks, **arguments)
