"""Which columns each part of a contract reads, and which source fields lie behind them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from pava.contracts.base import Keys, Section, Use
from pava.contracts.model import Contract, Latest
from pava.contracts.sources import ColumnRule, Files, Source
from pava.contracts.truth import FromColumn, Truth, Verifier
from pava.core import fields
from pava.core.expressions import columns_of
from pava.core.paths import CAPTURE, split_path

BUILT_IN = (fields.N_STEPS, fields.N_CHARS, fields.N_TOKENS)
_SELECTING = ("id", "join", "repeats", "verifier", "pools", "filters", "select", "release")
"""The sections that decide what is released. One that only measures cannot bring truth along."""


def uses(contract: Contract) -> Iterator[Use]:
    for name, column in contract.declared.items():
        if column.expr:
            yield Use((*declared_at(contract, name), "expr"), column.expr)
    for number, join in enumerate(contract.join):
        yield Use(("join", number, "key"), names=tuple(join.key))
    yield Use(("id",), names=contract.id)
    if isinstance(contract.repeats, Latest):
        yield Use(("repeats",), names=(contract.repeats.latest,))
    if steps := contract.steps:
        yield Use(("steps",), names=tuple(filter(None, (steps.count, steps.protected))))
    yield Use(("pools", "by"), names=contract.pools.by)
    yield Use(("batch",), names=(contract.batch,) if contract.batch else ())
    for name, sql in contract.pools.named.items():
        yield Use(("pools", "named", name), sql)
    yield from verifier_uses(contract.verifier, ("verifier",))
    yield from truth_uses(contract.truth, ("truth",))
    for pool, override in contract.pools.override.items():
        yield from verifier_uses(override.verifier, ("pools", "override", pool, "verifier"))
        yield from truth_uses(override.truth, ("pools", "override", pool, "truth"))
        for use in override.select.uses() if override.select else ():
            yield use.under("pools", "override", pool, "select")
    yield Use(("shape",), names=tuple(contract.shape.columns))
    for number, rule in enumerate(contract.filters):
        yield from (use.under("filters", number) for use in rule.uses(contract.steps_name))
    for number, gate in enumerate(contract.problem.gates if contract.problem else ()):
        yield from (use.under("problem", "gates", number) for use in gate.uses(contract.steps_name))
    for key, section in contract:
        if isinstance(section, Section) and hasattr(section, "uses"):
            yield from (use.under(key) for use in section.uses())


def verifier_uses(verifier: Verifier | None, keys: Keys = ()) -> Iterator[Use]:
    if verifier is None:
        return
    yield Use((*keys, "accept"), verifier.accept)
    yield Use((*keys, "errored"), verifier.errored)
    yield Use((*keys, "score"), names=(verifier.score,) if verifier.score else ())
    if isinstance(verifier.version, FromColumn):
        yield Use((*keys, "version"), names=(verifier.version.column,))


def truth_uses(truth: Truth | None, keys: Keys = ()) -> Iterator[Use]:
    if truth is not None:
        yield Use((*keys, "known"), truth.known)
        yield Use((*keys, "show"), names=truth.show)


def declared_at(contract: Contract, name: str) -> Keys:
    for number, join in enumerate(contract.join):
        if name in join.columns:
            return ("join", number, "columns", name)
    return ("columns", name)


def behind(contract: Contract, names: Iterable[str]) -> set[str]:
    """Return these columns, and all those that they are computed from."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            if (column := contract.declared.get(name)) and column.expr:
                waiting += columns_of(column.expr)
    return found


def computed_from(contract: Contract, names: set[str]) -> set[str]:
    """Return the declared columns that are among these, or are computed from them."""
    return {name for name in contract.declared if names and behind(contract, [name]) & names}


def read_by(contract: Contract, places: Iterable[Use]) -> set[str]:
    return behind(contract, (name for use in places for name in use.columns))


class SourceField(NamedTuple):
    owner: tuple[str, int]
    """`source` or `join`, and which."""
    records: str | None
    keys: tuple[str, ...]

    def overlaps(self, keys: tuple[str, ...]) -> bool:
        """Say whether one path is the other, or lies inside it."""
        shared = min(len(self.keys), len(keys))
        return self.keys[:shared] == keys[:shared]

    def meets(self, other: "SourceField | None") -> bool:
        """Say whether both are read from the same files, and overlap."""
        return other is not None and self.owner == other.owner and self.overlaps(other.keys)


def path_in(contract: Contract, source: Source, name: str) -> str | None:
    """Return where a source holds a column, or None if it lacks it or it is computed or joined."""
    if declared_at(contract, name)[0] == "join":
        return None
    return source.columns.get(name, contract.declared[name].source)


def field_of(contract: Contract, source: int, name: str) -> SourceField | None:
    """Return the stored field that a column is read from. Captures and expressions have none."""
    if name not in contract.declared:
        return None
    files: Files = contract.sources[source]
    owner, path = ("source", source), path_in(contract, contract.sources[source], name)
    if (place := declared_at(contract, name))[0] == "join":
        owner, path = ("join", int(place[1])), contract.declared[name].source
        files = contract.join[owner[1]]
    if path is None or CAPTURE.fullmatch(path):
        return None
    return SourceField(owner, files.records, split_path(path))


def hidden_columns(contract: Contract) -> set[str]:
    """Return the problem's hidden columns and answers, and all that are computed from them."""
    problem = contract.problem
    hidden = set(problem.hidden) if problem else set()
    for gate in contract.gates:
        hidden.update(gate.leaks.answer if gate.leaks else ())
    return computed_from(contract, hidden)


def telling_columns(contract: Contract) -> set[str]:
    """Return the columns that known truth reads or that are hidden, and all computed from them."""
    known = read_by(contract, (Use((), truth.known) for truth in contract.truths))
    return hidden_columns(contract) | computed_from(contract, known - set(BUILT_IN))


def own_columns(contract: Contract) -> list[str]:
    """Return the stored columns that neither name nor judge an item, and so are its content."""
    roles = ("id", "pools", "batch", "verifier", "truth")
    naming = (use for use in uses(contract) if use.keys[0] in roles and use.keys[-1] != "show")
    apart = read_by(contract, naming) | {*contract.captures, contract.steps_name}
    return sorted(n for n, rule in contract.declared.items() if n not in apart and not rule.expr)


def step_places(contract: Contract, number: int) -> set[tuple[str, ...]]:
    """Return the paths by which a column could reach the steps of a source."""
    source = contract.sources[number]
    if not ((steps := source.steps or contract.steps) and steps.source):
        return set()
    records = takewhile(lambda key: key != "*", split_path(source.records or ""))
    return {*steps.keys, ("$doc", *records)} - {("$doc",), ()}


def _is_truth(keys: Keys) -> bool:
    return keys[0] == "truth" or (keys[:2] == ("pools", "override") and keys[3] == "truth")


def _only_for_labellers(contract: Contract, name: str, private: set[str]) -> bool:
    """Tell whether a shown column gives away a private one or the steps, or has a reserved name."""
    inputs = behind(contract, [name])
    reserved = {"id", "pool", contract.steps_name}
    if contract.release.form:
        reserved |= {"messages", contract.release.tools and "tools"}
    if name in reserved or inputs & private:
        return True
    for number in range(len(contract.sources)):
        closed = [field_of(contract, number, other) for other in private]
        closed += [SourceField(("source", number), None, k) for k in step_places(contract, number)]
        for own in filter(None, (field_of(contract, number, other) for other in inputs)):
            if any(map(own.meets, closed)):
                return True
    return False


def as_published(contract: Contract, columns: Collection[str]) -> Contract:
    """Return a release's contract, with `release: false` on each shown column that it lacks.

    Earlier versions kept back every column that only `truth.show` named.
    """
    shown = read_by(contract, (use for use in uses(contract) if "truth" in use.keys[-2:-1]))
    held = {*columns, contract.release.system, contract.release.tools}
    absent = shown.intersection(released_columns(contract)) - held

    def closed(own: Mapping[str, ColumnRule]) -> dict[str, object]:
        unset = (name for name in absent & own.keys() if own[name].release is None)
        return {
            "columns": {**own, **{n: own[n].model_copy(update={"release": False}) for n in unset}}
        }

    joins = tuple(join.model_copy(update=closed(join.columns)) for join in contract.join)
    changed = contract.model_copy(update=closed(contract.columns) | {"join": joins})
    vars(changed).pop("declared", None)  # A copy keeps what a cached property held.
    return changed if absent else contract


def released_columns(contract: Contract) -> tuple[str, ...]:
    """Return the declared columns that a release holds beside `id`, `pool` and the steps."""
    places = list(uses(contract))
    of_truth = [use for use in places if _is_truth(use.keys)]
    selecting = (use for use in places if use.keys[0] in _SELECTING and use not in of_truth)
    by_others = read_by(contract, (use for use in selecting if use.keys[-1] != "expr"))
    known = read_by(contract, (use for use in of_truth if use.keys[-1] == "known")) - by_others
    private = (known - set(BUILT_IN)) | hidden_columns(contract)
    shown = read_by(contract, of_truth) - by_others
    closed = private | {name for name, own in contract.declared.items() if own.release is False}
    unasked = private | {name for name in shown if _only_for_labellers(contract, name, closed)}
    stands_for = {"id": contract.id, "pool": contract.pools.by}
    return tuple(
        name
        for name, column in contract.declared.items()
        if (name not in unasked if column.release is None else column.release)
        and stands_for.get(name) != (name,)
    )
