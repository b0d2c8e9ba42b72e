"""One declared column, as the first pass stores it.

A column's type is not known until every part has been seen. So a part files each value under its
own kind, in a column named by `slot`, and `pava.indexing.values` settles the type later.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec
import polars as pl

from pava.core import rawjson
from pava.errors import RecordError

Kind = Literal["null", "bool", "int", "float", "str", "cell", "json", "long", "nested"]
"""`cell` is text from a table, and `json` a value's own spelling. `long` and `nested` hold only a
length, and mark the values that are too heavy for the index."""
DTYPES: dict[Kind, type[pl.DataType]] = {
    **{"null": pl.Boolean, "bool": pl.Boolean, "int": pl.Int64, "float": pl.Float64},
    **{"str": pl.String, "cell": pl.String, "json": pl.String},
    **{"long": pl.UInt32, "nested": pl.UInt32},
}
LONG_TEXT = 1000
_INT64 = range(-(2**63), 2**63)
_STRICT = msgspec.json.Decoder().decode
"""It refuses a lone surrogate."""
_KINDS: dict[type, Kind] = {
    type(None): "null",
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
}


def slot(column: str, kind: Kind) -> str:
    return f"{column}\x1f{kind}"


class Slots:
    """Takes the values as JSON, a run of records at a time. None stands for an absent one."""

    def __init__(self, name: str, *, as_json: bool, whole: bool) -> None:
        self.name, self.as_json, self.whole = name, as_json, whole
        self.height = 0
        self.runs: list[tuple[int, Kind, list[Any]]] = []
        """Where each starts, and its values of one kind, with None between them."""
        self.problems: list[tuple[int, str]] = []

    def add(self, raws: list[rawjson.Json | None], in_table: bool) -> None:
        found = (None if self.as_json else _uniform(raws)) or self._mixed(raws)
        for kind, values in found.items():
            self.runs.append((self.height, "cell" if in_table and kind == "str" else kind, values))
        self.height += len(raws)

    def series(self) -> Iterator[pl.Series]:
        """Yield a column for each kind."""
        slots: dict[Kind, list[Any]] = defaultdict(lambda: [None] * self.height)
        for start, kind, values in self.runs:
            slots[kind][start : start + len(values)] = values
        for kind, values in slots.items():
            yield pl.Series(slot(self.name, kind), values, DTYPES[kind])

    def _mixed(self, raws: list[rawjson.Json | None]) -> dict[Kind, list[Any]]:
        slots: dict[Kind, list[Any]] = defaultdict(lambda: [None] * len(raws))
        for row, raw in enumerate(raws):
            if raw is None:
                continue
            opener = rawjson.opener(raw)
            if opener in b"[{" or (self.as_json and opener != b"n"):
                slots["nested"][row] = 0
                if self.whole:
                    slots["json"][row] = str(raw, "utf-8")
                continue
            try:
                value = rawjson.loads(raw)
                if type(value) is str and not value.isascii():
                    value.encode()
            except RecordError as error:
                self._refuse(row, str(error))
                continue
            except UnicodeEncodeError:
                self._refuse(row, "holds a lone surrogate, which is not text")
                continue
            kind = _KINDS[type(value)]
            if kind == "str" and len(value) > LONG_TEXT:
                slots["long"][row] = len(value)
                if not self.whole:
                    continue
            elif kind == "int" and value not in _INT64:
                kind, value = "json", str(value)
            slots[kind][row] = True if value is None else value
        return slots

    def _refuse(self, row: int, problem: str) -> None:
        self.problems.append((self.height + row, f'column "{self.name}" {problem}'))


def _uniform(raws: list[Any]) -> dict[Kind, list[Any]] | None:
    """Read the common case in one call: short scalars of one kind in every record."""
    with suppress(TypeError, ValueError, KeyError, RecursionError):
        if max(map(len, raws)) <= LONG_TEXT:
            values = _STRICT(b"[%b]" % b",".join(raws))
            (kind,) = (_KINDS[each] for each in set(map(type, values)))
            fits = kind != "int" or (min(values) in _INT64 and max(values) in _INT64)
            if kind != "null" and fits:
                return {kind: values}
    return None
