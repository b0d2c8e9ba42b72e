"""Options that several commands share."""

import sys
from collections import Counter
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

import pava

contract = click.option(
    "-c",
    "--contract",
    type=click.Path(path_type=Path),
    help="The contract. Default: the nearest contracts/release.yaml.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


class Command(click.Command):
    """A command that refuses a second value for an option, where click would keep only the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for option, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if takes_one and times > 1 and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[-1]} is given more than once. Run the command for each.")
        return super().parse_args(ctx, args)


command = partial(click.command, cls=Command)


class InOrder(click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def project(function: Callable[..., None]) -> Callable[..., None]:
    """Add --contract and --json, which the command receives, and the options that it does not."""

    @contract
    @as_json
    @click.option(
        "--workers", type=click.IntRange(1), help="Processes to use. Default: one a core."
    )
    @click.option("--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster.")
    @wraps(function)
    def run(workers: int | None, scheduler: str | None, **arguments: Any) -> None:
        with pava.execution(workers=workers, scheduler=scheduler, progress=sys.stderr.isatty()):
            function(**arguments)

    return run
