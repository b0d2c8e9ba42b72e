"""How one contract differs from another, and which of the differences ask less of a release."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from pava.commands.comparison.strictness import (
    DESCRIPTIVE,
    Rule,
    because,
    higher,
    is_guarded,
    lower,
    rule_for,
)
from pava.contracts import literals, uses
from pava.contracts.base import Keys
from pava.contracts.filters import Filter
from pava.contracts.model import Contract
from pava.contracts.problem import Problem
from pava.contracts.require import Waiver
from pava.lineage.manifest import Code
from pava.publishing.build_info import GATES, functions

Changes = Iterator["ContractChange"]


class Terms(NamedTuple):
    contract: Contract
    code: Mapping[str, Code]
    whole: Contract | None = None
    """The contract with its hidden literals, which a release does not have."""

    def hiding(self, other: Contract) -> "Terms":
        """Hide the literals that a release of the other contract would. Format 1 hid none."""
        whole = self.contract.model_dump(mode="json", by_alias=True, exclude_unset=True)
        if (shown := literals.swapped(whole, literals.masks(other))) == whole:
            return self
        return self._replace(contract=Contract.model_validate(shown))


class ContractChange(Struct, frozen=True):
    keys: Keys
    before: Any
    after: Any
    loosens: str | None = None
    """Why the later contract asks less; null if it does not."""

    @property
    def place(self) -> str:
        return ".".join(map(str, self.keys))

    @property
    def sentence(self) -> str:
        before, after = (_serialised(value) for value in (self.before, self.after))
        return f"{self.place}: {before} → {after}" + (f" ({self.loosens})" if self.loosens else "")


def changes(old: Terms, new: Terms) -> tuple[ContractChange, ...]:
    """Return every difference, with the loosenings first."""
    a, b = old.contract, new.contract
    before, after = _dump(a), _dump(b)
    found = [
        *_requirements(a, b),
        *_truths(a, b),
        *_waivers(a.waive, b.waive),
        *_columns(a, b),
        *_code(old, new),
        *_hidden_literals(old, new),
    ]
    for document, contract in ((before, a), (after, b)):
        for key in ("require", "truth", "waive", "columns"):
            del document[key]
        document["problem"] = document["problem"] or _dump(Problem())
        document["filters"] = {rule.pop("name"): _set(rule) for rule in document["filters"]}
        document["filter order"] = [n for n in document["filters"] if _in_both(n, a, b)]
        document["join"] = [join | {"columns": None} for join in document["join"]]
        document["pools"]["override"] = {
            pool: {"verifier": _dump(contract.verifier_for(pool))}
            for pool in _overridden(a, b, "verifier")
        }
    for keys, x, y in _differences(before, after):
        found.append(ContractChange(keys, x, y, rule_for(keys, a)(x, y)))
    return tuple(sorted(found, key=lambda change: change.loosens is None))


def keeps_filter(old: Terms, new: Terms, rule: Filter) -> bool:
    """Say whether the later terms have this filter, under any name, with its code and columns."""

    def whole(terms: Terms, own: Filter) -> object:
        contract = terms.contract
        read = uses.read_by(contract, own.uses(contract.steps_name)) & contract.declared.keys()
        settings = _dump(own) | {"name": None}
        return settings, terms.code.get(str(own.run)), {n: _origin(contract, n) for n in read}

    return any(whole(old, rule) == whole(new, own) for own in new.contract.filters)


def hidden_rules(a: Contract, b: Contract) -> list[Keys]:
    """Return the rules that may have been loosened unseen: they agree, but for hidden literals."""
    before, after = _guarded_rules(a), _guarded_rules(b)
    return [k for k, sql in before.items() if literals.is_masked(sql) and after.get(k) == sql]


def _hidden_literals(old: Terms, new: Terms) -> Changes:
    """Compare them where both contracts are at hand. A change does not show its values."""
    if old.whole and new.whole:
        shown, before, after = map(_guarded_rules, (old.contract, old.whole, new.whole))
        for keys in hidden_rules(old.contract, new.contract):
            if before[keys] != after[keys]:
                yield ContractChange(keys, shown[keys], shown[keys], "a hidden literal changed")


def _guarded_rules(contract: Contract) -> dict[Keys, str]:
    """Return each expression whose change can loosen the contract. A filter goes by its name."""
    places = list(uses.uses(contract))
    guarded = [use for use in places if use.keys[-1] == "known" or is_guarded(use.keys, contract)]
    read = uses.read_by(contract, guarded)
    guarded += [use for use in places if use.keys[-1] == "expr" and use.keys[-2] in read]

    def named(keys: Keys) -> Keys:
        is_filter = keys[0] == "filters"
        return ("filters", contract.filters[int(keys[1])].name, *keys[2:]) if is_filter else keys

    return {named(use.keys): use.sql for use in guarded if use.sql}


def _requirements(a: Contract, b: Contract) -> Changes:
    """Compare the requirements in effect, so that removing a stricter override counts."""
    general = set()
    for pool in (None, *_overridden(a, b, "require")):
        old, new = a.require_for(pool), b.require_for(pool)
        before, after = _dump(old), _dump(new)
        if old.batch_precision != new.batch_precision:  # Where it is absent, its default holds.
            before["batch_precision"], after["batch_precision"] = old.batch_target, new.batch_target
        for keys, x, y in _differences(before, after, ("require",)):
            if pool is None:
                general.add(repr((keys, x, y)))
            elif repr((keys, x, y)) in general:
                continue
            yield ContractChange((*_of(pool), *keys), x, y, rule_for(keys, a)(x, y))


def _truths(a: Contract, b: Contract) -> Changes:
    for pool in (None, *_overridden(a, b, "truth")):
        before, after = (_dump(c.truth_for(pool)) for c in (a, b))
        for keys, x, y in _differences(before, after, ("truth",)):
            harmless = before is None or keys[1:2] in (("show",), ("limits",))
            yield ContractChange((*_of(pool), *keys), x, y, None if harmless else "another truth")


def _waivers(before: Iterable[Waiver], after: Iterable[Waiver]) -> Changes:
    def covers(old: Waiver, new: Waiver) -> bool:
        within = old.up_to is None or (new.up_to is not None and new.up_to <= old.up_to)
        return old.check == new.check and old.subject in (None, new.subject) and within

    gone = [waiver for waiver in before if waiver not in after]
    for waiver in (waiver for waiver in after if waiver not in before):
        earlier = next((old for old in gone if old.check == waiver.check), None)
        gone = [old for old in gone if old is not earlier]
        why = "a wider waiver" if earlier else "a new waiver"
        # One that names a change is judged as that change.
        harmless = waiver.change or any(covers(old, waiver) for old in before)
        loosens = None if harmless else why
        yield ContractChange(("waive", waiver.check), _brief(earlier), _brief(waiver), loosens)
    for waiver in gone:
        yield ContractChange(("waive", waiver.check), _brief(waiver), None)


def _columns(a: Contract, b: Contract) -> Changes:
    truths = (use for truth in a.truths for use in uses.truth_uses(truth) if use.sql)
    for_truth = uses.read_by(a, truths)
    judged = uses.read_by(a, (use for use in uses.uses(a) if is_guarded(use.keys, a)))
    yield from _published(a, b)
    for name in dict.fromkeys((*a.declared, *b.declared)):
        old, new = a.declared.get(name), b.declared.get(name)
        keys = ("columns", name)
        if old is None or new is None:
            ruled = old and (old.has_value_rule or not old.may_be_null)
            yield ContractChange(
                keys, _brief(old), _brief(new), "its rules are gone" if ruled else None
            )
            continue
        origin, moved = _origin(a, name), _origin(b, name)
        if origin != moved:
            why = None
            if name in for_truth:
                why = "another truth"
            elif name in judged:
                why = "a requirement reads it"
            yield ContractChange((*keys, "from"), origin, moved, why)
        rules: dict[str, tuple[Any, Any, Rule]] = {
            "type": (
                old.type,
                new.type,
                because("widened", lambda x, y: x and (x, y) != ("float", "int")),
            ),
            "min": (old.min, new.min, lower),
            "max": (old.max, new.max, higher),
            "in": (
                old.allowed,
                new.allowed,
                because("widened", lambda x, y: x and (not y or {*y} - {*x})),
            ),
            "nullable": (old.may_be_null, new.may_be_null, because("nulls pass", lambda x, y: y)),
        }
        for key, (x, y, rule) in rules.items():
            if x != y:
                yield ContractChange((*keys, key), x, y, rule(x, y))


def _published(a: Contract, b: Contract) -> Changes:
    """Compare what is released in effect. A field that was kept back counts under any name."""
    was, now = (uses.released_columns(contract) for contract in (a, b))
    public = {*was, *a.id, *a.pools.by}
    kept_back = {_origin(a, name) for name in a.declared} - {
        _origin(a, name) for name in public if name in a.declared
    }
    for name in b.declared:
        before, after = name in was if name in a.declared else None, name in now
        exposed = after and (name in a.declared.keys() - public or _origin(b, name) in kept_back)
        if exposed or before not in (None, after):
            why = "a field that was kept back is released" if exposed else None
            yield ContractChange(("columns", name, "release"), before, after, why)


def _origin(contract: Contract, name: str) -> str:
    """Return a column's expression or paths, and for a joined one its side file and key."""
    column, place = contract.declared[name], uses.declared_at(contract, name)
    if column.expr:
        return column.expr
    if place[0] == "join":
        join = contract.join[int(place[1])]
        return f"{column.source} in {join.path} {join.records or ''} by {_serialised(join.key)}"
    paths = {uses.path_in(contract, source, name) or "nothing" for source in contract.sources}
    return " or ".join(sorted(paths))


def _code(old: Terms, new: Terms) -> Changes:
    """Code that both contracts name. A name that comes or goes shows as the key that holds it."""
    document, require = _dump(old.contract), old.contract.require
    judging = {require.pandera, require.expectations, require.ledger_expectations}
    judging |= {str(truth.run) for truth in old.contract.truths if truth.run}
    judging |= set(functions([v for k, v in document.items() if k not in DESCRIPTIVE]))
    for name, before in old.code.items():
        absent = Code("") if name == GATES else before
        if (after := new.code.get(name, absent)).digest != before.digest:
            why = "changed, so it may ask less" if name in judging else None
            if before.rules:
                lost = len({*before.rules} - {*after.rules})
                why = f"{lost} of its rules changed or went" if lost else None
            yield ContractChange(("code", name), before.digest[:12], after.digest[:12] or None, why)


def _differences(before: Any, after: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in dict.fromkeys((*before, *after)):
            yield from _differences(before.get(key), after.get(key), (*keys, key))
    elif before != after:
        yield keys, _set(before), _set(after)


def _overridden(a: Contract, b: Contract, key: str) -> list[str]:
    pools = (*a.pools.override.items(), *b.pools.override.items())
    return sorted({pool for pool, override in pools if getattr(override, key)})


def _in_both(name: str, *contracts: Contract) -> bool:
    return all(any(rule.name == name for rule in each.filters) for each in contracts)


def _of(pool: str | None) -> Keys:
    return () if pool is None else ("pools", "override", pool)


def _dump(section: Any) -> Any:
    return None if section is None else section.model_dump(mode="json", by_alias=True)


def _brief(section: Any) -> Any:
    return _set(_dump(section))


def _set(value: Any) -> Any:
    """Return a value without the keys that say nothing."""
    if isinstance(value, dict):
        return {key: _set(part) for key, part in value.items() if part not in (None, {}, [])}
    return [_set(part) for part in value] if isinstance(value, list) else value


def _serialised(value: Any) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)
