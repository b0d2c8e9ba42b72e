"""`pava lint`."""

import json

from pava.api.stages import ContractPath
from pava.contracts import schema
from pava.contracts.load import load
from pava.contracts.references import check_gate, check_named_files
from pava.errors import ContractError
from pava.gating.checks import check_waivers
from pava.indexing.plan import dialect_of
from pava.publishing import columns


def lint(contract: ContractPath = None) -> tuple[str, ...]:
    """Check a contract without reading data or running its code. Raises ContractError.

    Args:
        contract: A contract's file or a project's folder. Default: the nearest project.

    Returns:
        What a gate would still need from a contract that is good enough for `check`.
    """
    project = load(contract)
    check_waivers(project)
    check_named_files(project)
    for steps in (project.contract.steps, *(source.steps for source in project.contract.sources)):
        if steps:
            dialect_of(project, steps)
    try:
        check_gate(project)
        columns.check(project)
    except ContractError as error:
        return (str(error),)
    return ()


def contract_schema() -> str:
    """Return the JSON Schema of a contract, for editors."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema.of_contract(), indent=2, ensure_ascii=False) + "\n"


def blocks(needs: list[str]) -> list[str]:
    return [*(f"Not ready for a gate: {need}" for need in needs), "No mistake found."]
