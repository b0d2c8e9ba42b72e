"""The commands that set a project up and gate it."""

from pathlib import Path
from typing import Any

import click

import pava
from pava.cli import options, output, reporting


@options.command(short_help="Draft a contract, checks and dvc.yaml from the data.")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "-c",
    "--contract",
    type=click.Path(path_type=Path),
    help="The contract to write. Default: contracts/release.yaml.",
)
@click.option(
    "--corpus",
    type=click.Path(path_type=Path),
    help="The file or folder of rows that your own pipeline made of those records.",
)
@options.as_json
def init(**arguments: Any) -> None:
    """Draft a contract, checks and dvc.yaml here from the records in PATH, a file or a folder.

    Nothing is overwritten.

    \b
    Example: pava init raw/
             pava init raw/ --corpus out/
    """
    from pava.commands.drafting.view import blocks

    output.run(pava.init, blocks, **arguments)


@options.command(short_help="Check a contract without reading data.")
@click.argument("contracts", nargs=-1, type=click.Path(path_type=Path))
@options.contract
@options.as_json
@click.option("--schema", is_flag=True, help="Print the contract's JSON Schema instead.")
def lint(contracts: tuple[Path, ...], contract: Path | None, as_json: bool, schema: bool) -> None:
    """Check contracts without reading data or running their code.

    Example: pava lint contracts/*.yaml
    """
    from pava.api.lint import blocks, contract_schema

    if schema:
        click.echo(contract_schema().encode(), nl=False)
        return
    paths = [*contracts, contract] if contract or not contracts else list(contracts)
    needs = [need for path in paths for need in pava.lint(path)]
    output.show({"format": 1, "gate_needs": needs}, blocks(needs), as_json=as_json)


@options.command(short_help="Bring the index up to date with the sources.")
@options.project
def ingest(**arguments: Any) -> None:
    """Bring the index up to date with the sources. Other commands do this themselves.

    Example: pava ingest --workers 8
    """
    from pava.api.ingest import blocks

    output.run(pava.ingest, blocks, **arguments)


@options.command(short_help="Run the checks that need no truth.", cls=reporting.Reporting)
@reporting.reported
@click.option(
    "--try",
    "rules",
    metavar="RULE",
    multiple=True,
    help="Weigh a filter, given as YAML, without editing the contract. Can be repeated.",
)
def check(rules: tuple[str, ...], **arguments: Any) -> "pava.Report":
    """Run the checks that need no truth: validity, pools, filters, secrets and a pipeline's rows.

    It measures no precision, so it says CHECKED and never PASS.

    Example: pava check --try 'drop: n_steps > 60'
    """
    return pava.try_rule(rules, **arguments) if rules else pava.check(**arguments)


@options.command(
    short_help="Measure the ledger, run every check and decide.", cls=reporting.Reporting
)
@reporting.reported
@reporting.baseline
@click.option(
    "--index-only", is_flag=True, help="Judge the index that DVC tracks, without raw data."
)
@reporting.openlineage
def gate(**arguments: Any) -> "pava.Report":
    """Measure the ledger, run every check and decide. This is the command for CI.

    Example: pava gate --html report.html --junit report.xml
    """
    return pava.gate(**arguments)


@options.command(short_help="Gate, then publish only on a pass.", cls=reporting.Reporting)
@reporting.reported
@reporting.baseline
@reporting.openlineage
@click.option(
    "--to", metavar="URL", help="Publish to object storage too, such as s3://bucket/name."
)
def release(**arguments: Any) -> "pava.Report":
    """Gate, then publish only on a pass. Otherwise the previous release stays as it was.

    Example: pava release --baseline release
    """
    return pava.release(**arguments)
