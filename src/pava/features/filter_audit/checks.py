"""Filters must leave the end of a trajectory alone, and must not favour phantoms."""

from collections.abc import Collection, Iterator, Sequence
from math import floor
from typing import NamedTuple

from pava.contracts.model import Contract
from pava.core.expressions import columns_of
from pava.errors import count
from pava.features.facts import Facts
from pava.features.filter_audit.audit import measure
from pava.features.filter_audit.effects import Breakdown, Effect, Loss, combine
from pava.findings import Finding, Status
from pava.stats import formatting
from pava.stats.model import Estimate

WINDOW, SELECTIVITY = "filters.window", "filters.selectivity"
DEDUPE = "filters.dedupe"

_CONTENT = {"text", "tools", "tool", "chars"}
SMALL_POOL = 50
FISHER_ALPHA = 0.01
_WIDEN = "Widen `require.window`."
_RANK: dict[Status, int] = {"pass": 0, "warn": 1, "inconclusive": 2, "fail": 3}


class _Scope(NamedTuple):
    """The whole release or one pool, with the threshold that holds there."""

    where: str
    effect: Effect
    limit: float
    pools: Collection[str]
    pool: str | None = None
    small: bool = False


class _Outcome(NamedTuple):
    status: Status
    text: str
    measured: float | None = None
    lost: Loss | None = None
    """What marks the items at fault."""
    advice: str = ""
    scope: _Scope | None = None
    """Default: the whole release."""


def window_is_kept(facts: Facts) -> Iterator[Finding]:
    """No filter, and no chain of filters, deletes more of the window than its kind may."""
    contract = facts.project.contract
    rules = [rule for rule in facts.of(measure).breakdowns if rule.whole.action != "dedupe"]
    if contract.steps is None:
        owns = (contract.require_for(pool) for pool in (None, *facts.curation.pools))
        asked = any(own.max_drop_window_loss is not None for own in owns)
        removed = any(rule.whole.items_touched for rule in rules)
        status: Status = "pass" if not removed else "inconclusive" if asked else "warn"
        message = "The window was not checked, because the contract names no `steps`."
        if removed:
            yield Finding(WINDOW, None, status, message, advice="Name them, or a step count.")
        else:
            yield Finding(WINDOW, None, status, f"{message} No filter needs the check.")
    elif not rules:
        yield Finding(WINDOW, None, "pass", "No filter cuts steps or drops items, dedupe aside.")
    else:
        for rule in rules:
            outcomes = list(_window(contract, rule))
            faults = [outcome for outcome in outcomes if outcome.status != "pass"]
            for outcome in faults or outcomes[:1]:
                yield _finding(facts, WINDOW, rule, outcome)


def true_items_are_kept(facts: Facts) -> Iterator[Finding]:
    """No filter drops true items more readily than phantoms."""
    if not facts.of(measure).labelled:
        return
    rules = [
        rule
        for rule in facts.of(measure).breakdowns
        if rule.whole.action == "drop"
        or (rule.whole.action != "dedupe" and rule.whole.items_dropped)
    ]
    if not rules:
        yield Finding(SELECTIVITY, None, "pass", "No filter drops items, dedupe aside.")
    for rule in rules:
        scopes = _scopes(facts.project.contract, rule, "min_selectivity")
        yield _finding(facts, SELECTIVITY, rule, _worst([_keeps_true(rule, s) for s in scopes]))


def dedupe_keeps_most(facts: Facts) -> Iterator[Finding]:
    """A dedupe that drops most items, overall or in a pool, often compares the wrong columns."""
    for rule in (rule for rule in facts.of(measure).breakdowns if rule.whole.action == "dedupe"):
        for pool, effect in [(None, rule.whole), *rule.pools.items()]:
            dropped, reaching = effect.items_dropped, effect.items_reaching
            if 2 * dropped > reaching:
                text = f"drops {dropped:,} of {count(reaching, 'item')} {_where(pool)} as repeats."
                advice = "Check that it compares the columns that tell items apart."
                outcome = _Outcome("warn", text, dropped / reaching, advice=advice)
                yield _finding(facts, DEDUPE, rule, outcome)
                break


def _window(contract: Contract, rule: Breakdown) -> Iterator[_Outcome]:
    action = rule.whole.action
    if not rule.whole.items_touched:
        yield _Outcome("pass", "removes no step.", 0.0)
    elif action == "drop":
        yield _worst(list(_dropped_window(contract, rule)))
    else:
        key = "max_content_window_loss" if action == "content" else "max_window_loss"
        scopes = _scopes(contract, rule, key)
        outcomes = [_cut_window(contract, rule, scope, key) for scope in scopes]
        if losses := [outcome for outcome in outcomes if outcome.measured is not None]:
            yield _worst(losses)
        # The rest have no `measured`, so that a waiver for a small loss does not cover them too.
        yield from [outcome for outcome in outcomes if outcome.measured is None][:1]
        if action == "content" and (last := rule.whole.last_steps_deleted):
            text = (
                f"deletes the last step of {count(last, 'item')}, which shows how the verdict was "
                "earned."
            )
            advice = "Narrow the predicate, or drop those items whole."
            yield _Outcome("fail", text, lost="last step", advice=advice)
        if _has_pipeline(contract, rule) and rule.whole.items_dropped:
            yield _worst(list(_dropped_window(contract, rule)))
        yield from _protected(contract, rule)
        yield from _marked(contract, rule)


def _has_pipeline(contract: Contract, rule: Breakdown) -> bool:
    """A pipeline both drops and cuts, and cannot be told to do that in two filters."""
    return bool(contract.filters[rule.filters[0]].pipeline)


def _cut_window(contract: Contract, rule: Breakdown, scope: _Scope, key: str) -> _Outcome:
    found, window = scope.effect, _shown(contract)
    if found.steps_deleted and not found.window_steps_raw:
        text = f"cuts steps {scope.where}, where no step lies in {window}."
        return _Outcome("inconclusive", text, advice=_WIDEN, scope=scope)
    loss, where = found.window_loss or 0.0, scope.where
    lost: Loss = "window"
    deleted, reaching = found.window_steps_deleted, found.window_steps_reaching
    # Items that a later filter drops can dilute the loss. A waiver is written from `window_loss`,
    # so above the limit only a gross dilution replaces it.
    released = found.released_window_loss or 0.0
    has_drops = _has_pipeline(contract, rule) and found.items_dropped
    if loss <= scope.limit < released or released > 2 * loss or has_drops:
        loss, where = released, f"{where}, counting only the released items"
        deleted, lost = found.released_window_steps_deleted, "released window"
        reaching = found.released_window_steps_reaching
    text = f"deletes {deleted:,} of {count(reaching, 'step')} in {window} {where}: "
    text += f"a loss of {formatting.loss(loss)}, and `{key}` is {scope.limit:g}."
    if loss <= scope.limit:
        return _Outcome("pass", text, loss, scope=scope)
    advice = "Cut less, drop those items whole, or waive it with a reason."
    if rule.whole.kind == "run" and found.items_dropped:
        advice += " The items that the function drops count too: drop them in another filter."
    return _Outcome("fail", text, loss, lost, advice, scope)


def _dropped_window(contract: Contract, rule: Breakdown) -> Iterator[_Outcome]:
    levels: list[tuple[Status, str]] = [
        ("warn", "warn_drop_window_loss"),
        ("fail", "max_drop_window_loss"),
    ]
    for status, key in levels:
        for scope in _scopes(contract, rule, key):
            found, window = scope.effect, _shown(contract)
            text = f"drops {count(found.items_dropped, 'item')} {scope.where}"
            if found.items_dropped and not found.window_steps_raw:
                text += f", where no step lies in {window}, so the window was not checked."
                yield _Outcome("warn" if status == "warn" else "inconclusive", text, advice=_WIDEN)
                continue
            loss, deleted = found.window_loss or 0.0, found.window_steps_deleted
            if cut := found.released_window_steps_deleted:  # A pipeline's, which are judged apart.
                loss, deleted = loss * (deleted - cut) / deleted, deleted - cut
            text += (
                f", and with them {deleted:,} of "
                f"{count(found.window_steps_reaching, 'step')} in {window}: "
                f"a loss of {formatting.loss(loss)}, and `{key}` is {scope.limit:g}."
            )
            if loss > scope.limit:
                advice = "Drop fewer long items, or waive it with a reason."
                yield _Outcome(status, text, loss, "dropped window", advice, scope)
            else:
                yield _Outcome("pass", text, loss, scope=scope)


def _reads_content(contract: Contract, rule: Breakdown) -> bool:
    """A predicate that reads a step's place as well can still pick out steps by what they say."""
    rules = filter(None, (contract.filters[number].drop_steps for number in rule.filters))
    return rule.whole.action == "content" or any(columns_of(sql) & _CONTENT for sql in rules)


def _protected(contract: Contract, rule: Breakdown) -> Iterator[_Outcome]:
    """R decides for a cut by content. For a cut by position it only warns of annotated steps."""
    column = contract.steps.protected if contract.steps else None
    if column is None and rule.whole.action != "content":
        return
    decides = _reads_content(contract, rule)
    if column and not rule.whole.protected_items:
        text = f'meets no protected step: column "{column}" names none.'
        advice = "Check the column's path."
        yield _Outcome("inconclusive" if decides else "warn", text, advice=advice)
        return
    what = f'the steps in column "{column}"' if column else "window steps"
    scopes = _scopes(contract, rule, "min_selectivity")
    outcomes = [
        _Outcome(
            "fail" if decides and not scope.small else "warn",
            f"deletes {what} more than others {scope.where}: R is {_rounded_down(r)}, and "
            f"`min_selectivity` is {scope.limit:g}.",
            lost="protected",
            advice="Narrow the rule, or drop those items whole.",
            scope=scope,
        )
        for scope in sorted(scopes, key=lambda scope: scope.effect.selectivity or 0.0)
        if (r := scope.effect.selectivity) is not None and r < scope.limit
    ]
    if outcomes:
        yield _worst(outcomes)


def _marked(contract: Contract, rule: Breakdown) -> Iterator[_Outcome]:
    whole = [(None, rule.whole.marked)] if rule.whole.marked else []
    outcomes = []
    for pool, found in sorted([*whole, *rule.marked.items()], key=lambda pair: pair[1].high):
        pools = rule.marked if pool is None else [pool]
        limit = min((contract.require_for(own).min_selectivity for own in pools), default=0.0)
        if found.low >= limit:
            continue
        shown = found.high < limit
        status: Status = "fail" if shown else "inconclusive"
        small = pool is not None and rule.pools[pool].items_reaching < SMALL_POOL
        if small or not _reads_content(contract, rule):
            status = "warn"
        text = (
            f"{'deletes' if shown else 'may delete'} marked steps more than others {_where(pool)}: "
            f"R is {formatting.estimate(Estimate(found.estimate, found.low, found.high))} from "
            f"{count(found.items_marked, 'marked item')}, and `min_selectivity` is {limit:g}."
        )
        advice = "Narrow the rule." if shown else "Label more items, or narrow the rule."
        outcomes.append(_Outcome(status, text, advice=advice))
    if outcomes:
        yield _worst(outcomes)


def _keeps_true(rule: Breakdown, scope: _Scope) -> _Outcome:
    found = scope.effect
    if not rule.whole.items_dropped:
        return _Outcome("pass", "drops no item.")
    if not rule.whole.true_audited + rule.whole.phantoms_audited:
        text = "was not judged: no labelled item reaches it."
        return _Outcome("warn", text, advice="Run `pava sample`.")
    text = (
        f"keeps {found.true_kept:,} of {count(found.true_audited, 'audited true item')} and "
        f"{found.phantoms_kept:,} of {count(found.phantoms_audited, 'audited phantom')} "
        f"{scope.where}"
    )
    if found.keep_ratio is None or found.fisher_p is None:
        return _Outcome("pass", f"{text}, which shows no favour to phantoms.")
    text += f": a ratio of {_rounded_down(found.keep_ratio)} (p = {found.fisher_p:.2g})"
    shortfall = max(0.0, round(1 - found.keep_ratio, 9))
    if found.keep_ratio >= scope.limit or found.fisher_p >= FISHER_ALPHA:
        return _Outcome("pass", f"{text}, not shown to be below {scope.limit:g}.", shortfall)
    text += f", and `min_selectivity` is {scope.limit:g}. It favours phantoms."
    return _Outcome("fail", text, shortfall, "true item", "Change or remove the filter.", scope)


def _scopes(contract: Contract, rule: Breakdown, key: str) -> list[_Scope]:
    """Return the release, then each pool.

    One that loosens the limit is left out of the release's sums.
    """
    scopes, bound = [], {}
    common = getattr(contract.require, key)
    for pool, found in rule.pools.items():
        if (limit := getattr(contract.require_for(pool), key)) is not None:
            small = found.items_reaching < SMALL_POOL
            scopes.append(_Scope(_where(pool), found, limit, [pool], pool, small))
            if common is not None and (
                limit >= common if key.startswith("min") else limit <= common
            ):
                bound[pool] = found
    if common is None:
        return scopes
    if len(bound) == len(rule.pools):
        return [_Scope(_where(None), rule.whole, common, bound), *scopes]
    together = combine(list(bound.values()))
    return [_Scope("in the pools without an override", together, common, bound), *scopes]


def _worst(outcomes: Sequence[_Outcome]) -> _Outcome:
    """Return the gravest outcome; of equals, the first."""
    return max(outcomes, key=lambda v: (_RANK[v.status], -1 if v.measured is None else v.measured))


def _finding(facts: Facts, check: str, rule: Breakdown, outcome: _Outcome) -> Finding:
    name = rule.whole.name
    message = f'{"chain" if len(rule.filters) > 1 else "filter"} "{name}" {outcome.text}'
    selects = rule.whole.kind == "select"
    line = (
        facts.project.line("select") if selects else facts.project.line("filters", rule.filters[0])
    )
    scope, lost = outcome.scope, outcome.lost
    limited = check == WINDOW and outcome.measured is not None
    return Finding(
        check,
        name,
        outcome.status,
        message,
        rule.lost(lost, scope.pools if scope else rule.pools) if lost else (),
        outcome.measured,
        line,
        outcome.advice,
        pool=scope.pool if scope else None,
        limit=float(scope.limit) if scope and limited else None,
    )


def _where(pool: str | None) -> str:
    return "overall" if pool is None else f'in pool "{pool}"'


def _shown(contract: Contract) -> str:
    return "the window [{:g}, {:g}]".format(*contract.require.window)


def _rounded_down(value: float) -> str:
    return f"{formatting.rounded(value, 3, floor):g}"
