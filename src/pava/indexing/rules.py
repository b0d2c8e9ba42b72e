"""Column rules. A record that breaks one is invalid."""

from collections.abc import Iterator

import polars as pl

from pava.contracts import uses
from pava.contracts.project import Project
from pava.contracts.sources import ColumnRule
from pava.core import expressions, fields
from pava.core.spill import Table
from pava.lineage.inputs import IndexedColumn


def broken(project: Project, frame: Table, columns: dict[str, IndexedColumn]) -> pl.Series:
    """Return, for each row, the first rule that it breaks, or null."""
    problems = pl.Series([], dtype=pl.String).clear(frame.height)
    for name, rule in reversed(project.contract.declared.items()):
        if rule.may_be_null and not rule.has_value_rule:
            continue
        values = _comparable(frame, name, columns[name])
        for breaks, fault in _tests(project, name, rule, values):
            if len(rows := breaks.arg_true()):
                shown = values.gather(rows).cast(pl.String).str.slice(0, 40)
                shown = '"' + shown + '"' if values.dtype == pl.String else shown
                problems = problems.scatter(rows, f'column "{name}" is ' + shown + f", {fault}")
        if not rule.may_be_null and values.has_nulls():
            absent = f'column "{name}" is missing, null or NaN'
            problems = problems.scatter(values.is_null().arg_true(), absent)
    return problems


def _comparable(frame: Table, name: str, column: IndexedColumn) -> pl.Series:
    if column.carried:
        return frame[fields.held(name)].alias(name)
    if column.type == "json":
        return frame[name].replace("null", None)
    return expressions.column(frame, name)


def _tests(
    project: Project, name: str, rule: ColumnRule, values: pl.Series
) -> Iterator[tuple[pl.Series, str]]:
    """Yield which values break each rule, and what to say of them. The last has the say."""
    keys = uses.declared_at(project.contract, name)
    if not values.count():
        return
    if (rule.min is not None or rule.max is not None) and not values.dtype.is_numeric():
        raise project.error(keys, f'"{name}" has `min` or `max`, but does not hold numbers')
    if rule.allowed is not None:
        fits = (int, float) if values.dtype.is_numeric() else (values.dtype.to_python(),)
        for value in rule.allowed:
            if not isinstance(value, fits) or isinstance(value, bool) != (bool in fits):
                message = f'`in` lists {value!r}, but "{name}" holds {fits[0].__name__} values'
                raise project.error(keys, message)
        allowed = pl.Series(rule.allowed, strict=False).cast(values.dtype, strict=False)
        exact = [a for a, given in zip(allowed, rule.allowed, strict=True) if a == given]
        listed = pl.Series(exact, dtype=values.dtype).implode()
        yield ~values.is_in(listed), f"not one of {', '.join(map(str, rule.allowed))}"
    try:
        if rule.min is not None:
            yield _true(pl.lit(values) < rule.min), f"below the minimum {rule.min}"
        if rule.max is not None:
            yield _true(pl.lit(values) > rule.max), f"above the maximum {rule.max}"
    except (pl.exceptions.PolarsError, OverflowError) as error:
        raise project.error(keys, f'the rules of "{name}" cannot be applied: {error}') from None


def _true(condition: pl.Expr) -> pl.Series:
    return pl.select(condition).to_series()
