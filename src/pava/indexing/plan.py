"""Turns a contract into the layouts that workers read by."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import structs

from pava import steps
from pava.contracts import uses
from pava.contracts.kinds import TABLES
from pava.contracts.model import Contract
from pava.contracts.project import Project
from pava.contracts.sources import Files, Steps
from pava.core import expressions, storage
from pava.core.paths import CAPTURE, split_path
from pava.core.usercode import UserCode
from pava.errors import suggest
from pava.indexing.cell_types import is_counted, is_judged
from pava.indexing.layout import MARKS, Layout
from pava.lineage.inputs import InputFile
from pava.steps import tokens


def key_name(position: int) -> str:
    """The column that holds one key of a side table."""
    return f"_key{position}"


@dataclass(frozen=True)
class ReadingPlan:
    sources: tuple[Layout, ...]
    joins: tuple[Layout, ...]
    whole: frozenset[str]
    """Source columns that the index must hold, however heavy."""
    rules: str
    table_rules: str

    def rules_for(self, files: Iterable[InputFile]) -> str:
        """Return a digest of all in the contract that shapes the index of these files."""
        has_table = any(file.container in TABLES for file in files)
        return self.table_rules if has_table else self.rules

    def layout(self, role: str, number: int) -> Layout:
        return (self.sources if role == "source" else self.joins)[number]

    def whole_in(self, role: str, number: int) -> frozenset[str]:
        return self.whole if role == "source" else frozenset(self.joins[number].columns)

    @property
    def runs_user_code(self) -> bool:
        """A user's dialect may read files that no digest covers, so no result of it is reused."""
        return any(isinstance(layout.dialect, UserCode) for layout in self.sources)

    def digest_of(self, role: str, number: int) -> str:
        return _digest(self.layout(role, number))


def make(project: Project) -> ReadingPlan:
    contract = project.contract
    tokenizer = tokens.resolve(contract.tokenizer, project.root) if contract.tokenizer else None
    sources = []
    for source in contract.sources:
        paths = {name: uses.path_in(contract, source, name) for name in contract.declared}
        layout = _layout(contract, source, paths)
        if (own := source.steps or contract.steps) and own.source:
            dialect = dialect_of(project, own)
            *before, last = own.keys
            layout = structs.replace(
                layout, steps=last, dialect=dialect, tokenizer=tokenizer, before=tuple(before)
            )
        sources.append(structs.replace(layout, marks=_unheeded(contract, layout)))
    joins = []
    for join in contract.join:
        paths = {name: contract.declared[name].source for name in join.columns}
        paths |= {key_name(n): path for n, path in enumerate(join.key.values())}
        joins.append(_layout(contract, join, paths))
    whole = _whole(contract, sources)
    shaping = contract.model_dump(
        mode="json", include={"sources", "columns", "join", "id", "steps"}
    )
    layouts = [_digest(layout) for layout in (*sources, *joins)]
    named = sorted(naming_columns(contract)), sorted(unmeasured(contract))
    rules = storage.digest_of(shaping, list(contract.declared), layouts, whole, named)
    # How a table's cells are read depends on what the rules do with them.
    cells = [(is_counted(contract, n), is_judged(contract, n)) for n in contract.declared]
    return ReadingPlan(tuple(sources), tuple(joins), whole, rules, storage.digest_of(rules, cells))


def _unheeded(contract: Contract, layout: Layout) -> tuple[str, ...]:
    """Return the marks of a voided sample that some verifier of the contract does not read."""
    read = (uses.read_by(contract, uses.verifier_uses(own)) for own in contract.verifiers)
    keys = [{key for name in names for key in layout.columns.get(name, ())[:1]} for names in read]
    return tuple(mark for mark in MARKS if not all(mark in own for own in keys or [set()]))


def naming_columns(contract: Contract) -> frozenset[str]:
    """Columns that name things, so that a cell such as 1.10 must keep its spelling."""
    found, waiting = set(), [*_keys(contract), *filter(None, [contract.batch])]
    while waiting:
        found.add(name := waiting.pop())
        if (column := contract.declared.get(name)) and column.expr:
            waiting += expressions.passed_on(column.expr)
    return frozenset(found)


def unmeasured(contract: Contract) -> set[str]:
    """Return the columns that `n_chars` leaves out, where there are no steps to measure.

    They name the item, or are kept back as truth or as hidden, which their length could tell.
    """
    if contract.steps_name:
        return set()
    kept_back = uses.telling_columns(contract) - {*uses.released_columns(contract)}
    return {*_keys(contract), *contract.captures, *kept_back}


def _keys(contract: Contract) -> list[str]:
    return sorted({*contract.id, *contract.pools.by, *(k for j in contract.join for k in j.key)})


def dialect_of(project: Project, spec: Steps) -> str | UserCode | None:
    if spec.dialect is None or spec.dialect in steps.NAMES:
        return spec.dialect
    if ".py:" in spec.dialect:
        return UserCode.find(project.root, spec.dialect)
    message = f'there is no dialect "{spec.dialect}". {suggest(spec.dialect, steps.NAMES)}'
    raise project.error(("steps", "dialect"), message)


def _layout(contract: Contract, files: Files, paths: dict[str, str | None]) -> Layout:
    stored = {n: split_path(p) for n, p in paths.items() if p and not CAPTURE.fullmatch(p)}
    as_json = tuple(n for n, c in contract.declared.items() if n in stored and c.type == "json")
    return Layout(None if files.records is None else split_path(files.records), stored, as_json)


def _whole(contract: Contract, sources: list[Layout]) -> frozenset[str]:
    read = {name for use in uses.uses(contract) if use.whole for name in use.columns}
    suites = contract.require.pandera or contract.require.expectations
    for name, column in contract.declared.items():
        outside = any(s.columns.get(name, ())[:1] in (("$doc",), ("$key",)) for s in sources)
        captured = any(
            CAPTURE.fullmatch(uses.path_in(contract, s, name) or "") for s in contract.sources
        )
        if outside or captured or column.has_value_rule or (suites and column.type != "json"):
            read.add(name)
    return frozenset(name for name in read if any(name in source.columns for source in sources))


def _digest(layout: Layout) -> str:
    """Leaves out where the project and the tokenizer lie on this machine."""
    dialect = layout.dialect.digest if isinstance(layout.dialect, UserCode) else layout.dialect
    tokenizer = layout.tokenizer and layout.tokenizer.digest
    return storage.digest_of(structs.replace(layout, dialect=dialect, tokenizer=None), tokenizer)
