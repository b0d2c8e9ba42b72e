"""The command that leads from a blocked gate to a release."""

from typing import Any

import pava
from pava.cli import options, output


@options.command(short_help="Rank what would help a pool that does not pass.")
@options.project
def suggest(**arguments: Any) -> None:
    """Rank what would help each pool that does not pass, from the labels at hand.

    It tries rules on the columns, other judges, length and the tools called, and prints the best
    as the contract spells them. It changes nothing and certifies nothing.

    Example: pava suggest --json
    """
    from pava.commands.suggesting.view import blocks

    output.run(pava.suggest, blocks, **arguments)
