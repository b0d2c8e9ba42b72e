"""Decides whether the text in a table's column is numbers, booleans or just text."""

from typing import NamedTuple

import polars as pl

from pava.contracts import uses
from pava.contracts.model import Contract
from pava.core import expressions
from pava.indexing.slots import Kind
from pava.lineage.inputs import ColumnType

DOUBT = "which could be a fraction or a thousand and more. Save it without thousands separators"
_INTEGER = r"^(0|-?[1-9][0-9]*)$"
_NUMBER = r"^(-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|(?i:nan|-?inf(inity)?))$"
_RESPELLED = r"\.[0-9]+0$|[eE][0-9]"
"""No program prints a number as 3.10 or 12e3 unless it is told to, so these may be names."""
_POINT_GROUPS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_COMMA_GROUPS = r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$"
_COMMA_FRACTION = r"^[-+]?([0-9]+|[1-9][0-9]{0,2}([.\s][0-9]{3})+),[0-9]+([eE][-+]?[0-9]+)?$"
_NAMING = {"show", "by", "version", "batch", "per", "task", "sample", "arm", "content"}
"""The keys whose columns only tell items apart, or are only shown."""
_TASK = ("metrics", "task")
_WORDS = {"true": True, "false": False}
_LOOSE_WORDS = _WORDS | {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}


class Cells(NamedTuple):
    slots: dict[Kind, pl.Series]
    padded: pl.Series | None = None
    """Which cells are text with spaces around it, if any is."""
    doubtful: pl.Series | None = None
    """Which cells were not read as numbers, because their point or comma has two readings."""


def is_counted(contract: Contract, name: str) -> bool:
    """Say whether the contract may need this column's values as numbers."""
    rule = contract.declared.get(name)
    if rule is None or contract.require.pandera or contract.require.expectations:
        return True
    if any(isinstance(bound, int | float) for bound in (rule.min, rule.max, *(rule.allowed or ()))):
        return True
    return any(
        name in (expressions.may_count(use.sql) if use.sql else use.names)
        for use in uses.uses(contract)
        if use.whole and (use.sql or use.keys[-1] not in _NAMING) and use.keys[:2] != _TASK
    )


def is_judged(contract: Contract, name: str) -> bool:
    """Say whether a verdict or known truth reads this column."""
    rules = (use for use in uses.uses(contract) if use.keys[-1] in ("accept", "errored", "known"))
    return any(name in use.columns for use in rules)


def read_cells(
    written: pl.Series,
    declared: ColumnType | None,
    naming: bool,
    counted: bool,
    commas: pl.Series | None,
) -> Cells:
    """Read a column as numbers or booleans if it is declared so, or if every cell is one.

    A `naming` column is an id or a key, and one that is `counted` is used as a number. `commas`
    marks the rows of files with decimal commas. Only text that names nothing keeps stray spaces.
    """
    spaced = written.str.contains(r"^\s|\s$").any()
    cells = expressions.unpadded(written) if spaced else written
    numbers, doubtful = cells, None
    if commas is not None and (declared in ("int", "float") or not (declared or naming)):
        numbers, doubtful = _with_points(cells, commas.fill_null(False), counted or bool(declared))
    if declared == "bool":
        slots: dict[Kind, pl.Series] = {"bool": _booleans(cells, _LOOSE_WORDS)}
    elif declared in ("int", "float"):  # Whole numbers are read as such, so none is rounded.
        integers = numbers.cast(pl.Int64, strict=False)
        floats = numbers.cast(pl.Float64, strict=False).set(integers.is_not_null(), None)
        slots = {"int": integers, "float": floats}
    else:
        readable = declared is None and numbers.count() == cells.count()
        if readable and (inferred := _inferred(numbers, naming, counted)):
            return Cells(inferred)
        if naming or not spaced:
            return Cells({"str": cells})
        return Cells({"str": written}, padded=written.ne_missing(cells))
    unread = pl.select(pl.all_horizontal(read.is_null() for read in slots.values())).to_series()
    return Cells(slots | {"str": cells.set(~unread, None)}, doubtful=doubtful)


def _with_points(cells: pl.Series, commas: pl.Series, counted: bool) -> tuple[pl.Series, pl.Series]:
    """Return the cells with decimal points, and which are left out as doubtful.

    1.200 and 1,200 are fractions only where another cell of the column shows what the mark is.
    """

    def matching(pattern: str) -> pl.Series:
        return commas & cells.str.contains(pattern).fill_null(False)

    points, point_groups = matching(r"^[-+]?[0-9]*\.[0-9]+$"), matching(_POINT_GROUPS)
    fractions, comma_groups = matching(_COMMA_FRACTION), matching(_COMMA_GROUPS)
    by_point, by_comma = (points & ~point_groups).any(), (fractions & ~comma_groups).any()
    doubtful = (point_groups & (by_comma or not by_point)) | (
        comma_groups & (by_point or not by_comma)
    )
    pointed = cells.str.replace_all(r"[.\s]", "").str.replace(",", ".", literal=True)
    respelled = pointed.zip_with(fractions & counted, cells)
    return respelled.set(doubtful, None), doubtful


def _booleans(cells: pl.Series, words: dict[str, bool]) -> pl.Series:
    return cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def _inferred(cells: pl.Series, naming: bool, counted: bool) -> dict[Kind, pl.Series] | None:
    integral = cells.str.contains(_INTEGER)
    if integral.all() and (read := cells.cast(pl.Int64, strict=False)).count() == cells.count():
        return {"int": read}
    if naming:
        return None
    if cells.str.contains("^(?i:true|false)$").all():
        return {"bool": _booleans(cells, _WORDS)}
    if not cells.str.contains(_NUMBER).all():
        return None
    spellings = cells.unique().drop_nulls()
    floats = spellings.cast(pl.Float64)
    digits = spellings.str.replace(r"[eE].*", "").str.replace_all(r"\D", "").str.strip_chars("0")
    rounded = (digits.str.len_bytes() > 17).any() or (
        cells.filter(integral).str.len_bytes() > 15
    ).any()
    overflows = (floats.is_infinite() & ~spellings.str.contains("(?i)inf")).any()
    respelled = spellings.str.contains(_RESPELLED).any() or floats.n_unique() < len(spellings)
    if rounded or overflows or (respelled and not counted):
        return None
    return {"float": cells.cast(pl.Float64)}
