"""Predicates and computed columns: Polars SQL, less what would give a wrong or varying answer."""

import logging
import re
from collections.abc import Iterable, Set
from functools import cache

import polars as pl
import sqlglot
from sqlglot import exp

from pava.core import fields
from pava.core.spill import Rows
from pava.errors import ContractError, suggest

logging.getLogger("sqlglot").setLevel(logging.ERROR)

_ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE)
_COMPARISONS = (exp.EQ, exp.NEQ, *_ORDERINGS)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Pow)
_SYNTAX = (
    *_COMPARISONS,
    *_ARITHMETIC,
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.Neg),
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between, exp.Like, exp.ILike, exp.Escape),
    *(exp.NullSafeEQ, exp.NullSafeNEQ, exp.DPipe, exp.Case, exp.If, exp.Cast, exp.DataType),
)
FUNCTIONS = (
    *("abs", "ceil", "exp", "floor", "greatest", "least", "ln", "log10", "pow", "round", "sqrt"),
    *("concat", "ends_with", "left", "length", "lower", "ltrim", "regexp_like", "replace"),
    *("right", "rtrim", "split_part", "starts_with", "strpos", "substr", "trim", "upper"),
    *("array_contains", "array_length", "coalesce", "nullif"),
)
_SKIP_NULLS = ("coalesce", "concat", "greatest", "least", "nullif")
_PATTERNS = (exp.Like, exp.ILike)
_ESCAPED = re.compile(r"\\(?:_|%.)")
"""A wildcard as other databases escape it. Here the backslash would have to be in the text."""
_AS_WRITTEN = (exp.Cast, exp.Connector, exp.DPipe)
_COMPUTED = (*_ARITHMETIC, *_PATTERNS, *_AS_WRITTEN, exp.Anonymous)
"""Each of these gives way to its result, so that no node above it reads its parts again."""
_TEXT_TESTS = ("ends_with", "length", "nullif", "regexp_like", "starts_with")
_ON_TEXT = (*_TEXT_TESTS, "concat", "left", "lower", "replace", "right", "trim", "upper")
_SEARCHES = (
    "array_contains",
    "ends_with",
    "nullif",
    "regexp_like",
    "replace",
    "starts_with",
    "strpos",
)
HIDDEN = "<hidden>"
NUMBERS_AS_TEXT = (
    'holds numbers as text, where "9" comes after "10". Compute a number with CAST(... AS DOUBLE), '
    "or declare `type: float` if it is a table's column"
)


class _Sql(sqlglot.Dialect):
    """Plain SQL in which a function is only its name, so it reaches Polars as it was written."""

    class Parser(sqlglot.Parser):
        FUNCTIONS = {}
        FUNCTION_PARSERS = {"CAST": sqlglot.Parser.FUNCTION_PARSERS["CAST"]}


@cache
def _parse(sql: str) -> exp.Expr:
    try:
        (tree,) = sqlglot.parse(sql, dialect=_Sql)
        assert tree is not None
    except (sqlglot.errors.SqlglotError, ValueError, AssertionError, RecursionError):
        raise ContractError(f'"{sql}" is not one SQL expression') from None
    for node in tree.walk():
        if problem := _problem(node):
            raise ContractError(f'in "{sql}": {problem}')
    return tree


def _problem(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Alias):
        return f"an operator is missing before {node.alias}"
    if isinstance(node, exp.Anonymous):
        if (name := node.name.lower()) in FUNCTIONS:
            return None
        return f"{name}() is not a function of one item. {suggest(name, FUNCTIONS)}"
    if not isinstance(node, _SYNTAX):
        return f"{node.sql()} is not allowed, since an expression reads one item and nothing else"
    if isinstance(node, _COMPARISONS):
        if isinstance(node.left, _COMPARISONS) or isinstance(node.right, _COMPARISONS):
            return "comparisons do not chain. Write a < x AND x < b"
        if isinstance(node.left, exp.Null) or isinstance(node.right, exp.Null):
            return "a comparison with NULL is never true. Write IS NULL or IS NOT NULL"
    if isinstance(node, exp.Column) and node.table:
        return f"{node.sql()} is a path. Declare it under `columns` and use that name"
    if isinstance(node, exp.DataType) and not node.is_type("bigint", "double", "text", "boolean"):
        return "CAST takes BIGINT, DOUBLE, TEXT or BOOLEAN"
    return None


def columns_of(sql: str) -> frozenset[str]:
    """Return the columns that an expression reads. Raises ContractError if it is not allowed."""
    return frozenset(column.name for column in _parse(sql).find_all(exp.Column))


def compared(sql: str) -> frozenset[str]:
    """Return the columns that an expression does more with than test for null, empty or a pattern.

    Those three tests need only a value's JSON text.
    """

    def needs_value(column: exp.Column) -> bool:
        parent = column.parent
        if isinstance(parent, exp.Is):
            return not isinstance(parent.right, exp.Null)
        if isinstance(parent, exp.EQ | exp.NEQ):
            return parent.right.sql() not in ("'[]'", "'{}'")
        return not (isinstance(parent, _PATTERNS) or _function(parent) == "regexp_like")

    return frozenset(c.name for c in _parse(sql).find_all(exp.Column) if needs_value(c))


def may_count(sql: str) -> frozenset[str]:
    """Return the columns that an expression may read as numbers: it does not treat them as text."""

    def as_text(parent: exp.Expr | None) -> bool:
        if isinstance(parent, exp.DPipe) or _function(parent) in _ON_TEXT:
            return True
        return parent is not None and any(part.is_string for part in parent.iter_expressions())

    columns = _parse(sql).find_all(exp.Column)
    return compared(sql) & {column.name for column in columns if not as_text(column.parent)}


def passed_on(sql: str) -> frozenset[str]:
    """Return the columns whose very values an expression may give, as `coalesce` or `CASE` do."""

    def is_result(node: exp.Expr) -> bool:
        if (parent := node.parent) is None:
            return True
        chosen = isinstance(parent, exp.Case | exp.If) and node is not parent.this
        passes = chosen or isinstance(parent, exp.Paren) or _function(parent) == "coalesce"
        return passes and is_result(parent)

    return frozenset(
        column.name for column in _parse(sql).find_all(exp.Column) if is_result(column)
    )


def literals_of(sql: str) -> list[str]:
    """Return the values that an expression spells out, less the wildcards around a pattern."""
    return [literal.name.strip("%") for literal in _parse(sql).find_all(exp.Literal)]


def without_literals(sql: str, columns: Set[str]) -> str:
    """Return an expression with `HIDDEN` for each literal that it compares with these columns."""

    def is_compared(node: exp.Expr) -> bool:
        parent = node.parent
        chooses = isinstance(parent, exp.If) and node is parent.this and parent.parent
        against = chooses.args.get("this") if chooses else None  # CASE column WHEN literal
        if isinstance(parent, exp.Predicate) or _function(parent) in _SEARCHES:
            against = parent
        read = against.find_all(exp.Column) if against else ()
        return any(column.name in columns for column in read)

    if columns.isdisjoint(columns_of(sql)):
        return sql
    tree = _parse(sql).copy()
    operands = filter(is_compared, tree.walk(prune=is_compared))
    literals = (own for operand in operands for own in operand.find_all(exp.Literal))
    if not (hidden := [own for own in literals if own.name not in ("", "[]", "{}")]):
        return sql
    for literal in hidden:
        literal.replace(exp.Literal.string(HIDDEN))
    return tree.sql(dialect=_Sql, comments=False)


def words_as_unsure(name: str) -> str:
    """Return advice for a column that holds words among true and false."""
    case = f"CASE WHEN {name} ILIKE 'true' THEN true WHEN {name} ILIKE 'false' THEN false END"
    return (
        "To keep an item whose word is neither true nor false, which for truth is unsure, write "
        f'"{case}" in place of {name}.'
    )


def unpadded(values: pl.Series) -> pl.Series:
    """Return cells without the spaces around them. Text of several lines has no stray ones."""
    bare = values.str.strip_chars().replace("", None)
    return values.zip_with(values.str.contains("\n", literal=True).fill_null(False), bare)


def column(frame: Rows, name: str) -> pl.Series:
    """Return a column as a rule sees it: NaN and JSON's null are null, and stray spaces go."""
    if (nulls := fields.json_null(name)) in frame:
        return frame[name].set(frame[nulls], None)
    if (padded := fields.padded(name)) in frame:
        return unpadded(frame[name]).zip_with(frame[padded].fill_null(False), frame[name])
    return _safe(frame[name])


def numbers_as_text(values: pl.Series) -> bool:
    """Text that is mostly numbers, as a column is that has one cell saying "n/a"."""
    if values.dtype != pl.String:
        return False
    return 2 * values.cast(pl.Float64, strict=False).count() > values.count()


def evaluate(frame: Rows, sql: str, *, bare: bool = False) -> pl.Series:
    """Return the value for each row. NaN counts as null, also in an intermediate result.

    A table's stray spaces are never compared. With `bare` they are left out of the result too.
    """
    names = columns_of(sql)
    for name in sorted(names - set(frame.columns)):
        known = [other for other in frame.columns if not other.startswith("_")]
        raise ContractError(f'in "{sql}": there is no column "{name}". {suggest(name, known)}')
    values = pl.DataFrame(
        [column(frame, name) for name in names]
        or {"_": pl.zeros(frame.height, pl.Boolean, eager=True)}
    )
    tree = _parse(sql).copy()
    for leaf in tree.find_all(exp.Column):
        # Text that flows into the result keeps its spaces, since it may be released.
        if fields.padded(leaf.name) in frame and not bare and not _is_tested(leaf):
            values = values.with_columns(frame[leaf.name].alias(whole := f"_whole:{leaf.name}"))
            leaf.this.set("this", whole)
    try:
        for number, node in enumerate(_children_first(tree)):
            if isinstance(node, exp.Column):
                node.this.set("quoted", True)
            elif isinstance(node, exp.Div):  # Polars would read 1 / 2 as 0.
                node.set("this", exp.cast(node.left, "double"))
            elif _function(node) == "pow" and node.expressions:  # And pow(2, 40) too.
                base, *rest = node.expressions
                node.set("expressions", [exp.cast(base, "double"), *rest])
            _check_operands(values, node)
            if isinstance(node, _COMPUTED):
                result = _compute(values, node)
                if node is tree:
                    return result
                used = {part.name for part in node.find_all(exp.Column) if part.meta.get("result")}
                values = values.with_columns(result.alias(name := f"_{number}")).drop(used)
                node.replace(stand_in := exp.column(name, quoted=True))
                stand_in.meta["result"] = True
        return _run(values, tree)
    except pl.exceptions.PolarsError as error:
        types = ", ".join(f"{name} is {_type(frame[name])}" for name in sorted(names))
        cause = str(error).splitlines()[0]
        raise ContractError(f'"{sql}" cannot be computed: {cause} ({types})') from None


def predicate(frame: Rows, sql: str) -> pl.Series:
    """True, false or null for each row."""
    result = evaluate(frame, sql)
    if result.dtype not in (pl.Boolean, pl.Null):
        other = f" {words_as_unsure(sql)}" if result.dtype == pl.String and sql in frame else ""
        raise ContractError(
            f'"{sql}" gives {_type(result)}, not true or false. Compare it with a value, or '
            f"declare `type: bool` if it is a table's column of words such as yes and no.{other}"
        )
    return result.cast(pl.Boolean)


def _children_first(tree: exp.Expr) -> list[exp.Expr]:
    """Return the nodes from left to right, so that a chain of ORs holds two results at a time."""
    nodes, waiting = [], [tree]
    while waiting:
        nodes.append(waiting.pop())
        waiting.extend(nodes[-1].iter_expressions())
    return nodes[::-1]


def _is_tested(node: exp.Expr) -> bool:
    """Say whether a node is compared, measured or cast on its way to the result."""
    if (parent := node.parent) is None:
        return False
    tests = isinstance(parent, exp.Predicate | exp.Cast) or _function(parent) in _TEXT_TESTS
    chooses = isinstance(parent, exp.Case) and node is parent.this
    return tests or chooses or _is_tested(parent)


def _function(node: exp.Expr | None) -> str | None:
    return node.name.lower() if isinstance(node, exp.Anonymous) else None


def _operand_types(values: pl.DataFrame, node: exp.Expr) -> list[pl.DataType]:
    operands = node.expressions if _function(node) else node.iter_expressions()
    return [_run(values.clear(), operand).dtype for operand in operands]


def _compute(values: pl.DataFrame, node: exp.Expr) -> pl.Series:
    if isinstance(node, _AS_WRITTEN) or _function(node) in _SKIP_NULLS:
        return _run(values, node)
    types = _operand_types(values, node)
    if pl.Null in types:  # A column without a value has no type, which Polars' functions refuse.
        return pl.Series().clear(values.height)
    if isinstance(node, _ARITHMETIC) and pl.String in types:
        raise pl.exceptions.SchemaError("arithmetic needs numbers")
    if isinstance(node, exp.Add | exp.Sub | exp.Mul) and all(kind.is_integer() for kind in types):
        # Widened, a result past 64 bits is an error in `_safe` and does not wrap.
        wide = _run(values, node.left).cast(pl.Int128)
        node.set("this", exp.column("_wide", quoted=True))
        values = values.with_columns(_wide=wide)
    return _run(values, node)


def _check_operands(values: pl.DataFrame, node: exp.Expr) -> None:
    """Polars would combine the bits of numbers, and compare text with 0.5 by its spelling."""
    if isinstance(node, _PATTERNS) and (
        isinstance(node.parent, exp.Escape) or _ESCAPED.search(node.expression.name)
    ):
        raise pl.exceptions.SchemaError("LIKE has no escape character. Use regexp_like")
    if _function(node) in ("greatest", "least"):
        _check_order(values, node.expressions)
    logical = isinstance(node, exp.Connector | exp.Not)
    equality = (exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ)
    if logical or isinstance(node, (*_COMPARISONS, exp.Between, *equality)):
        types = _operand_types(values, node)
        if logical and any(kind not in (pl.Boolean, pl.Null) for kind in types):
            raise pl.exceptions.SchemaError(f"{node.key.upper()} needs true or false")
        if pl.String in types and any(kind not in (pl.String, pl.Null) for kind in types):
            raise pl.exceptions.SchemaError("text can only be compared with text")
        if pl.String in types and isinstance(node, (*_ORDERINGS, exp.Between)):
            _check_order(values, node.iter_expressions())


def _check_order(values: pl.DataFrame, operands: Iterable[exp.Expr]) -> None:
    if all(numbers_as_text(_run(values, operand)) for operand in operands):
        raise pl.exceptions.SchemaError(f"it {NUMBERS_AS_TEXT}")


def _run(values: pl.DataFrame, node: exp.Expr) -> pl.Series:
    expression = pl.sql_expr(node.sql(dialect=_Sql, comments=False))
    return _safe(values.with_columns(_result=expression)["_result"])


def _safe(series: pl.Series) -> pl.Series:
    """In Polars NaN exceeds every number, and unsigned or narrow integers wrap."""
    if series.dtype.is_float():
        return series.fill_nan(None)
    return series.cast(pl.Int64) if series.dtype.is_integer() else series


def _type(series: pl.Series) -> str:
    if series.dtype == pl.String:
        # The values that are no numbers show why the column is text.
        words = series.filter(series.cast(pl.Float64, strict=False).is_null()).drop_nulls()
        shown = (words if len(words) else series.drop_nulls()).unique(maintain_order=True).head(3)
        examples = ", ".join(repr(value[:30]) for value in shown)
        return f"text such as {examples}" if examples else "text"
    if series.dtype.is_numeric():
        return "a number"
    return "true or false" if series.dtype == pl.Boolean else str(series.dtype).lower()
