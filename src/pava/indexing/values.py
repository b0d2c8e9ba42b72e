"""Settles each column's type from all of its values, so that none is changed or lost."""

from typing import NamedTuple

import polars as pl

from pava.contracts.sources import ColumnRule
from pava.core import expressions, fields, rawjson
from pava.core.spill import Table
from pava.indexing.cell_types import DOUBT, read_cells
from pava.indexing.slots import DTYPES, Kind, slot
from pava.lineage.inputs import ColumnType, IndexedColumn

_SCALARS: tuple[ColumnType, ...] = ("bool", "int", "float", "str")
_NOUNS = {"bool": "true or false", "int": "a whole number", "float": "a number", "str": "text"}

Slots = dict[Kind, pl.Series]


class Typed(NamedTuple):
    values: pl.Series
    """Named as the index holds it."""
    column: IndexedColumn
    problems: pl.Series | None = None
    """Why a row's value does not have the declared type."""
    padded: pl.Series | None = None
    """Which rows hold a table's text with spaces around it, if any does."""

    def gather(self, rows: pl.Series, problems: pl.Series | None) -> "Typed":
        padded = None if self.padded is None else self.padded.gather(rows)
        return Typed(self.values.gather(rows), self.column, problems, padded)


def slots_of(frame: Table, name: str) -> Slots:
    return {kind: frame[slot(name, kind)] for kind in DTYPES if slot(name, kind) in frame}


def settle(
    name: str,
    slots: Slots,
    height: int,
    rule: ColumnRule,
    *,
    whole: bool,
    naming: bool,
    counted: bool = True,
    commas: pl.Series | None = None,
) -> Typed:
    """One column from its values of each kind. Kinds that share no exact type make it `json`.

    `naming`, `counted` and `commas` say how a table's cells are read: see `read_cells`.
    """
    slots = dict(slots)
    wrong: Slots = {}
    padded = doubtful = None
    if "cell" in slots:
        counted = counted or "int" in slots or "float" in slots
        read, padded, doubtful = read_cells(slots.pop("cell"), rule.type, naming, counted, commas)
        for kind, values in read.items():
            slots[kind] = slots[kind].fill_null(values) if kind in slots else values
    if whole:
        slots = {kind: values for kind, values in slots.items() if kind not in ("long", "nested")}
    present = {"long": "str", "nested": "json"}
    kinds = {present.get(kind, kind) for kind in slots if kind != "null"}

    settled = rule.type or _common_type(kinds, slots)
    if settled == "float" and "int" in slots:
        floats, rest = _convert(slots.pop("int"), pl.Float64)
        slots |= {"float": slots.get("float", floats).fill_null(floats), "int": rest}
    elif settled == "int" and "float" in slots:
        integers, rest = _convert(slots.pop("float").fill_nan(None), pl.Int64)
        slots |= {"int": slots.get("int", integers).fill_null(integers), "float": rest}
    if settled != "json":
        wrong = {k: v for k, v in slots.items() if k != "null" and present.get(k, k) != settled}
    problems = None
    if any(values.null_count() < height for values in wrong.values()):
        shown = _format(wrong).str.slice(0, 40)
        problems = f'column "{name}" is ' + shown + f", not {_NOUNS[settled]}"
        if doubtful is not None:
            problems = (f'column "{name}" is ' + shown + f", {DOUBT}").zip_with(doubtful, problems)

    if settled in ("str", "json") and ("long" in slots or "nested" in slots):
        values = _lengths(slots, height).alias(fields.held(name))
        return Typed(values, IndexedColumn(settled, carried=True), problems)
    if settled == "json" and slots:
        values = _format(slots)
    elif settled in slots:
        values = slots[settled]
    else:
        dtype = DTYPES[settled] if rule.type or kinds else pl.Null
        values = pl.Series([], dtype=dtype).clear(height)
    return _padded(Typed(values.alias(name), IndexedColumn(settled), problems), padded)


def _padded(typed: Typed, rows: pl.Series | None) -> Typed:
    if rows is None or typed.values.dtype != pl.String or typed.column.type != "str":
        return typed
    mask = rows.alias(fields.padded(typed.values.name))
    return typed._replace(column=IndexedColumn("str", padded=True), padded=mask)


def settle_computed(name: str, values: pl.Series, rule: ColumnRule, items: Table) -> Typed:
    """Type a computed column. Its text has stray spaces where an input's has."""
    kind: Kind = "str" if values.dtype == pl.String else "bool"
    if values.dtype.is_numeric():
        kind = "int" if values.dtype.is_integer() else "float"
    slots = {} if values.dtype == pl.Null else {kind: values.cast(DTYPES[kind])}
    inputs = map(fields.padded, expressions.columns_of(str(rule.expr)))
    masks = [items[mask] for mask in inputs if mask in items]
    padded = pl.select(pl.any_horizontal(masks)).to_series() if masks else None
    return _padded(settle(name, slots, len(values), rule, whole=True, naming=False), padded)


def as_text(values: pl.Series, column: IndexedColumn | None = None) -> pl.Series:
    """A value as part of a name or a key: 7, 7.0 and "7" are all `7`."""
    if values.dtype.is_float():
        integers, rest = _convert(values.fill_nan(None), pl.Int64)
        return integers.cast(pl.String).fill_null(rest.cast(pl.String))
    if column and column.padded:
        return expressions.unpadded(values)
    if column and column.type == "json":
        quoted = values.str.starts_with('"')
        unquoted = values.set(~quoted.fill_null(False), None).str.json_decode(pl.String)
        return unquoted.fill_null(values.replace("null", None).str.strip_suffix(".0"))
    return values.cast(pl.String)


def _common_type(kinds: set[str], slots: Slots) -> ColumnType:
    if kinds == {"int", "float"} and _convert(slots["int"], pl.Float64)[1].is_null().all():
        return "float"
    return next((kind for kind in ("str", *_SCALARS) if kinds <= {kind}), "json")


def _convert(values: pl.Series, dtype: type[pl.DataType]) -> tuple[pl.Series, pl.Series]:
    """The values that the other number type holds exactly, and the rest."""
    converted = values.cast(dtype, strict=False)
    exact = (converted.cast(values.dtype, strict=False) == values).fill_null(False)
    return converted.set(~exact, None), values.set(exact, None)


def _format(slots: Slots) -> pl.Series:
    """Values of any kinds as JSON text."""
    spelled = []
    for kind, values in slots.items():
        if kind in ("str", "float"):
            texts = [None if v is None else rawjson.dumps(v).decode() for v in values]
            values = pl.Series(texts, dtype=pl.String)
        elif word := {"null": "null", "long": "long text", "nested": "a list or object"}.get(kind):
            values = pl.select(pl.when(values.is_not_null()).then(pl.lit(word))).to_series()
        spelled.append(values.cast(pl.String))
    return pl.select(pl.coalesce(spelled)).to_series()


def _lengths(slots: Slots, height: int) -> pl.Series:
    """Equal for equal values, and null for a null: enough for `nullable` and to narrow a dedupe."""
    lengths = []
    for kind, values in slots.items():
        if kind == "str":
            lengths.append(values.str.len_chars())
        elif kind == "long":
            lengths.append(values)
        elif kind != "null":
            lengths.append(pl.zeros(height, pl.UInt32, eager=True).set(values.is_null(), None))
    return pl.select(pl.coalesce(lengths)).to_series()
