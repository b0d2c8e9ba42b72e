"""What a release was made with, beside its inputs: the user's code and the libraries."""

import json
import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any, Final

from pava.contracts.instrument import Command, code_digest
from pava.contracts.load import read_yaml
from pava.contracts.project import Project
from pava.core import storage
from pava.core.usercode import UserCode
from pava.lineage.inputs import portable
from pava.lineage.manifest import Code

GATES = "problem.gates"
"""They are hidden, so a release holds only their digests."""
_FUNCTION = re.compile(r"(.+\.py):\w+")
_ALWAYS: Final = ("pava", "msgspec", "numpy", "polars", "pyarrow", "scipy", "sqlglot")


def code(project: Project) -> dict[str, Code]:
    """Return every function, schema and suite that the contract names. None of it is run."""
    found = {
        name: Code(UserCode.find(project.root, name).digest)
        for name in functions(project.contract.model_dump())
        if os.path.isfile(project.root / name.rpartition(":")[0])
    }
    verifiers, truths = project.contract.verifiers, project.contract.truths
    for run in (*(each.run for each in verifiers), *(each.run for each in truths)):
        if isinstance(run, Command):
            found[str(run)] = Code(code_digest(project.root, run))
    require = project.contract.require
    for name in (require.pandera, require.expectations, require.ledger_expectations):
        if name and name not in found:
            text = storage.decode((project.root / name).read_bytes(), name)
            rules = sorted(
                storage.digest_of(rule)[:16] for rule in _rules(read_yaml(text, name)[0])
            )
            found[name] = Code(
                storage.digest(storage.with_endings(text.encode(), "\n")), tuple(rules)
            )
    if (problem := project.contract.problem) and problem.gates:
        gates = sorted(storage.digest_of(g.model_dump(mode="json"))[:16] for g in problem.gates)
        found[GATES] = Code(storage.digest_of(gates), tuple(gates))
    return {portable(name, project.root): found[name] for name in sorted(found)}


def functions(value: Any) -> Iterator[str]:
    """Yield the texts of the form `file.py:name` anywhere in a part of a contract."""
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from functions(part)
    elif isinstance(value, str) and _FUNCTION.fullmatch(value):
        yield value


def libraries(project: Project) -> dict[str, str]:
    contract, require = project.contract, project.contract.require
    optional = {
        "great-expectations": require.expectations or require.ledger_expectations,
        "pandera": require.pandera,
        "tokenizers": contract.tokenizer,
    }
    names = (*_ALWAYS, *(name for name, used in optional.items() if used))
    return {name: version(name) for name in names}


def _rules(document: Any) -> Iterator[Any]:
    """Yield each expectation, each column's checks, and the settings that they run under."""
    rest = json.loads(json.dumps(document, default=str))
    if isinstance(rest, dict):
        yield from rest.pop("expectations", None) or ()
        for name, column in (rest.pop("columns", None) or {}).items():
            checks = (column or {}).pop("checks", None) or []
            yield name, column or {}
            for check in checks.items() if isinstance(checks, dict) else checks:
                yield name, check
        rest = {k: v for k, v in rest.items() if k not in ("name", "title", "description", "meta")}
    yield rest
