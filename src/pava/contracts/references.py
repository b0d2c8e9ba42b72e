"""Mistakes that lie between the sections of a contract, found without reading data."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import product

from pava.contracts import uses
from pava.contracts.gates import Gate
from pava.contracts.model import Contract
from pava.contracts.pools import SINGLE_POOL
from pava.contracts.project import Keys, Project
from pava.contracts.truth import Truth
from pava.core import fields
from pava.core.expressions import columns_of
from pava.core.paths import CAPTURE
from pava.errors import ContractError, suggest


def check(project: Project) -> None:
    rules = (_names, _captures, _columns_exist, _no_cycle, _filters, _steps)
    for rule in (*rules, _hidden_stay_hidden, _blind_audit, _selection):
        rule(project)
    pools = project.contract.pools
    if not pools.by:
        check_pool_names(project, tuple(pools.named) or (SINGLE_POOL,))


def check_pool_names(project: Project, known: tuple[str, ...]) -> None:
    pools = project.contract.pools
    named: list[tuple[Keys, str]] = [(("withhold", n), p) for n, p in enumerate(pools.withhold)]
    for keys, pool in (*named, *((("override", pool), pool) for pool in pools.override)):
        if pool not in known:
            message = f'there is no pool "{pool}". {suggest(pool, known)}'
            raise project.error(("pools", *keys), message)


def check_gate(project: Project) -> None:
    """What a gate and a release need beyond `pava check`."""
    contract = project.contract
    needs = {
        "verifier": (contract.verifier, "which items were accepted"),
        "truth": (contract.truth, "how to tell true items from phantoms"),
        "require.precision": (contract.require.precision, "the precision that each pool must show"),
    }
    if missing := {key: purpose for key, (value, purpose) in needs.items() if value is None}:
        said = (f"`{key}` is missing. A gate must be told {why}." for key, why in missing.items())
        raise project.error(tuple(next(iter(missing)).split(".")), " ".join(said))
    for pool in (None, *contract.pools.override):
        truths = contract.truths if pool is None else [contract.truth_for(pool)]
        own = contract.pools.override[pool].require if pool else contract.require
        exact = all(truth and truth.known for truth in truths)
        if own and own.batch_precision is not None and exact and not contract.batch:
            keys = ("pools", "override", pool) if pool else ()
            message = "with `truth.known`, only a column can tell the batches. Add `batch: COLUMN`."
            raise project.error((*keys, "require", "batch_precision"), message)
    for name in uses.released_columns(contract):
        if name in ("id", "pool", contract.steps_name):
            message = f'a release has its own "{name}". Rename the column, or set `release: false`.'
            raise project.error(uses.declared_at(contract, name), message)
    _nothing_hidden_is_shown(project)
    for place, texts in _sought(contract):
        is_plain = len(texts) == 1 and (*place, 0) not in project.lines
        if is_plain and ("," in texts[0] or "\n" in texts[0].strip()):
            message = 'this would be sought as one text. Write a list: [a, b], or ["a, b"]'
            raise project.error(place, f"{place[-1]}: {message}")


def _sought(contract: Contract) -> Iterator[tuple[Keys, tuple[str, ...]]]:
    """The texts that gates look for. Two that were read as one would never be found."""
    rules: dict[Keys, tuple[Gate, ...]] = {("filters",): contract.filters}
    if contract.problem:
        yield ("problem", "verification"), contract.problem.verification
        rules["problem", "gates"] = contract.problem.gates
    for keys, gates in rules.items():
        for number, gate in enumerate(gates):
            if gate.leaks:
                yield (*keys, number, "leaks", "canaries"), gate.leaks.canaries
                yield (*keys, number, "leaks", "paths"), gate.leaks.paths


def check_named_files(project: Project) -> None:
    """The code, schema and suites that the contract names exist."""
    contract, require = project.contract, project.contract.require
    named: dict[Keys, object] = {
        ("require", "schema"): require.pandera,
        ("require", "expectations"): require.expectations,
        ("require", "ledger_expectations"): require.ledger_expectations,
        ("verifier", "run"): contract.verifier.run if contract.verifier else None,
        ("truth", "run"): contract.truth.run if contract.truth else None,
    }
    named |= {("filters", number): rule.run for number, rule in enumerate(contract.filters)}
    for keys, name in named.items():
        if not isinstance(name, str):
            continue
        path = name.rpartition(":")[0] if ".py:" in name else name
        if not (project.root / path).is_file():
            raise project.error(keys, f'there is no file "{path}"')


def available(contract: Contract) -> list[str]:
    """Return the columns that an expression can read."""
    steps = [] if contract.steps is None else [fields.N_STEPS]
    tokens = [] if contract.tokenizer is None else [fields.N_TOKENS]
    return [*contract.declared, *steps, fields.N_CHARS, *tokens]


def _names(project: Project) -> None:
    contract = project.contract
    seen = set(contract.columns) | set(contract.captures)
    for number, join in enumerate(contract.join):
        for name in seen & join.columns.keys():
            raise project.error(("join", number, "columns", name), f'"{name}" is declared twice')
        seen |= join.columns.keys()
    for name, column in contract.declared.items():
        keys = uses.declared_at(contract, name)
        if name in uses.BUILT_IN:
            raise project.error(keys, f'"{name}" is built in. Give this column another name.')
        if name.startswith(("_", "^")) or name == "*" or not name.isprintable():
            raise project.error(keys, f'"{name}" cannot name a column. Start it with a letter.')
        if name in contract.captures and column.source != f"{{{name}}}":
            raise project.error(keys, f'"{name}" is a path capture too. Rename one of them.')
        if column.type == "json" and column.has_value_rule:
            raise project.error(keys, "`min`, `max` and `in` do not apply to `type: json`")
    stored = [name for name, column in contract.columns.items() if not column.expr]
    for number, source in enumerate(contract.sources):
        for name in source.columns.keys() - {*stored, *contract.captures}:
            message = f'"{name}" is not declared under `columns`. {suggest(name, stored)}'
            raise project.error(("sources", number, "columns", name), message)


def _captures(project: Project) -> None:
    contract = project.contract
    paths: list[tuple[Keys, str | None, tuple[str, ...]]] = [
        (("columns", name), column.source, contract.captures)
        for name, column in contract.columns.items()
    ]
    for number, join in enumerate(contract.join):
        theirs = [*join.key.values(), *(column.source for column in join.columns.values())]
        paths += [(("join", number), path, join.captures) for path in theirs]
    for number, source in enumerate(contract.sources):
        paths += [(("sources", number), path, source.captures) for path in source.columns.values()]
    for keys, path, known in paths:
        if path and (capture := CAPTURE.fullmatch(path)) and capture[1] not in known:
            message = f"the path captures no {path}. {suggest(capture[1], known)}"
            raise project.error(keys, message)


def _columns_exist(project: Project) -> None:
    known = available(project.contract)
    needs = {fields.N_STEPS: "It needs `steps`.", fields.N_TOKENS: "It needs a `tokenizer`."}
    for use in uses.uses(project.contract):
        try:
            unknown = sorted(use.columns.difference(known))
        except ContractError as error:
            raise project.error(use.keys, str(error)) from None
        for name in unknown:
            advice = needs.get(name) or suggest(name, known)
            if use.sql and f'"{name}"' in use.sql:
                advice += " Text goes in single quotes."
            raise project.error(use.keys, f'there is no column "{name}". {advice}')


def _no_cycle(project: Project) -> None:
    contract = project.contract
    inputs = {name: columns_of(c.expr) for name, c in contract.declared.items() if c.expr}
    for number, join in enumerate(contract.join):
        later = {name for other in contract.join[number:] for name in other.columns}
        for name in uses.behind(contract, join.key) & later:
            raise project.error(("join", number, "key"), f'"{name}" is not known before this join')
    try:
        TopologicalSorter(inputs).prepare()
    except CycleError as error:
        loop = error.args[1]
        message = f"these columns are computed from each other: {' -> '.join(loop)}"
        raise project.error(uses.declared_at(contract, loop[0]), message) from None


def _filters(project: Project) -> None:
    contract = project.contract
    names = [rule.name for rule in contract.filters]
    for number, rule in enumerate(contract.filters):
        read = columns_of(rule.drop_steps) if rule.drop_steps else frozenset()
        problem = None
        if rule.name in names[:number]:
            problem = "has the name of an earlier filter"
        elif rule.cuts and contract.steps is None:
            problem = "cuts steps, so the contract needs `steps`"
        elif (rule.max_tokens or "tokens" in read) and contract.tokenizer is None:
            problem = "counts tokens, so the contract needs a `tokenizer`"
        elif read & {"chars", "text", "tools", "tool"} and contract.steps_name is None:
            problem = "reads the steps, but the contract has only their count"
        if problem:
            raise project.error(("filters", number), f'filter "{rule.name}" {problem}')


def _steps(project: Project) -> None:
    contract = project.contract
    if contract.tokenizer and contract.steps_name is None:
        raise project.error(("tokenizer",), "a tokenizer counts the steps' text. Give `steps`.")
    for number, source in enumerate(contract.sources):
        own = source.steps
        if own and (contract.steps_name is None or own.source is None or own.protected):
            message = "a source can only replace `from` and `dialect` of the contract's `steps`"
            raise project.error(("sources", number, "steps"), message)
        _steps_stay_in_their_column(project, number)


def _steps_stay_in_their_column(project: Project, number: int) -> None:
    contract = project.contract
    places = uses.step_places(contract, number)
    for name in uses.released_columns(contract):
        field = uses.field_of(contract, number, name)
        if field and field.owner[0] == "source" and any(map(field.overlaps, places)):
            raise project.error(
                uses.declared_at(contract, name),
                f"\"{name}\" would release the steps' text a second time, out of the filters' "
                "reach. Set `release: false`.",
            )


def _hidden_stay_hidden(project: Project) -> None:
    contract = project.contract
    released = uses.released_columns(contract)
    shown = {*released, *contract.id, *contract.pools.by}
    for name in sorted(uses.hidden_columns(contract) & shown):
        message = f'"{name}" is hidden, so it cannot be released or be part of an id or a pool name'
        raise project.error(uses.declared_at(contract, name), message)
    for name in released:
        if _is_hidden_field(contract, name):
            message = f'"{name}" would release a hidden field. Set `release: false`.'
            raise project.error(uses.declared_at(contract, name), message)


def _nothing_hidden_is_shown(project: Project) -> None:
    contract = project.contract
    chat = (contract.release.system, contract.release.tools)
    shown = {
        "its rows": (*uses.released_columns(contract), *chat),
        "its card": (contract.batch, *contract.version_columns),
        "its audit table": contract.shape.columns,
    }
    for place, names in shown.items():
        for name in filter(None, names):
            if any(_is_hidden_field(contract, own) for own in uses.behind(contract, [name])):
                message = (
                    f'"{name}" comes from a hidden field, and a release would show it in {place}'
                )
                raise project.error(uses.declared_at(contract, name), message)


def _is_hidden_field(contract: Contract, name: str) -> bool:
    hidden = uses.hidden_columns(contract)
    return name in hidden or any(
        field.meets(uses.field_of(contract, number, other))
        for number in range(len(contract.sources) if hidden else 0)
        if (field := uses.field_of(contract, number, name))
        for other in hidden
    )


def _selection(project: Project) -> None:
    contract = project.contract
    for pool in (None, *contract.pools.override):
        select = contract.select_for(pool)
        own = select is not contract.select
        keys: Keys = ("pools", "override", pool, "select") if pool and own else ("select",)
        truth = contract.truth_for(pool)
        if select and (problem := _cannot_select(contract, select.by, truth)):
            raise project.error(keys, problem)


def _cannot_select(contract: Contract, score: str, truth: Truth | None) -> str | None:
    read = uses.behind(contract, [score])
    known = (own.known for own in contract.truths if own.known)
    true = uses.behind(contract, (name for rule in known for name in columns_of(rule)))
    for source in range(len(contract.sources)):
        for name, other in product(sorted(read), true - set(uses.BUILT_IN)):
            ours, theirs = (uses.field_of(contract, source, each) for each in (name, other))
            if name == other or (ours and ours.meets(theirs)):
                return f'the score reads "{name}", as `truth.known` does. Use a filter for that.'
    if score in uses.hidden_columns(contract):
        return f'"{score}" is hidden, and a release gives the ranks of the items that it drops'
    if truth and score in uses.behind(contract, truth.show):
        return f'`truth.show` would show a labeller the score "{score}". The audit is blind.'
    if any(rule.name == fields.SELECT for rule in contract.filters):
        return f'a filter is named "{fields.SELECT}" too. Rename it.'
    if truth and not truth.known and contract.require.corpus_precision is not None:
        return "a selection from labels cannot be part of `require.corpus_precision`. Remove one."
    return None


def _blind_audit(project: Project) -> None:
    contract = project.contract
    places = (use for verifier in contract.verifiers for use in uses.verifier_uses(verifier))
    hidden = uses.read_by(contract, places) - set(uses.BUILT_IN)
    for name in (name for truth in contract.truths for name in truth.show):
        if uses.behind(contract, [name]) & hidden:
            message = f'"{name}" would show a labeller the verdict. The audit is blind.'
            raise project.error(("truth", "show"), message)
