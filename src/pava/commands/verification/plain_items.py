"""A worker replays its tasks: each record's place, id, pool, verdict, truth and cells."""

from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from pava.commands.verification.chunks import Chunk
from pava.commands.verification.data_files import value_digests
from pava.commands.verification.model import Fault
from pava.commands.verification.plain_cells import (
    Columns,
    Made,
    Partner,
    Recipe,
    RecordedItem,
    decides,
    padding,
    read,
    typed,
)
from pava.commands.verification.plain_records import Absent, Record
from pava.core import expressions, fields, rawjson
from pava.errors import ContractError, InputError, RecordError
from pava.indexing.names import escaped
from pava.lineage import model
from pava.lineage.aliases import is_alias
from pava.lineage.inputs import IndexedColumn, place
from pava.publishing.shard import ReleasedColumn

_BATCH_BYTES, _BATCH_ROWS = 8 << 20, 4096
_TYPES = {"str": pl.String, "int": pl.Int64, "float": pl.Float64, "bool": pl.Boolean}


class Part(NamedTuple):
    """A source file, or a chunk of a large one."""

    file: model.File
    path: Path
    chunk: Chunk | None
    """None for the whole file."""

    @property
    def size(self) -> int:
        return self.chunk.size if self.chunk else self.file.size


class ReplayTask(NamedTuple):
    parts: dict[int, Part]
    """By where each starts."""
    items: pl.DataFrame
    """The fields of a `RecordedItem` for each of their records, but for its partners."""
    partners: list[list[Partner | None]]
    """For each join, the partner of each item."""


class Replayed(NamedTuple):
    cells: list[pl.DataFrame]
    """Each released item's id and the digests of its cells, null where one cannot be made."""
    faults: list[Fault]


def replay(recipe: Recipe, task: ReplayTask) -> Replayed:
    """Make the items of a task again, a batch at a time."""
    items = list(starmap(RecordedItem, task.items.iter_rows()))
    for item, partners in zip(items, zip(*task.partners, strict=True), strict=False):
        item.partners = partners
    by_part: dict[int, list[RecordedItem]] = {start: [] for start in task.parts}
    for item in items:
        by_part[item.start].append(item)
    result, batch, size = Replayed([], []), [], 0
    for start, part in task.parts.items():
        columns = Columns(recipe.map, part.file)
        for item, record in _paired(recipe, part, by_part[start], result.faults):
            batch.append(Made(recipe, columns, item, record))
            if (size := size + item.length) > _BATCH_BYTES or len(batch) >= _BATCH_ROWS:
                _Batch(recipe, batch, result).compare()
                batch, size = [], 0
    if batch:
        _Batch(recipe, batch, result).compare()
    return result


def _paired(
    recipe: Recipe, part: Part, items: list[RecordedItem], faults: list[Fault]
) -> Iterator[tuple[RecordedItem, Record]]:
    """Yield each valid item with its record. Every record must have a fate, and only one."""
    waiting, name = {(item.line, item.pointer): item for item in items}, part.file.path

    def fault(at: Record | RecordedItem, message: str, item: str | None = None) -> None:
        faults.append(Fault("records", place(name, at.line, at.pointer), message, item=item))

    # A record that was taken down does not name its key, so it stands for any that is left over.
    keyless = [at for at in waiting if at[1] and is_alias(at[1][1:])]
    try:
        for record in read(recipe.map, part.file, part.path, part.chunk, verbatim=recipe.verbatim):
            item = waiting.pop((record.line, record.pointer), None)
            if item is None and keyless:
                item = waiting.pop(keyless.pop())
            if item is None:
                fault(record, "is a record to which the lineage gives no fate")
            elif item.fate != "invalid" and record.value is Absent:
                fault(record, "does not parse", item.id)
            elif item.fate != "invalid" and not item.is_taken_down:
                yield item, record
    except InputError as error:
        faults.append(Fault("records", name, f"cannot be read: {error}"))
        return
    for item in waiting.values():
        # In a workbook, a row of formulas without saved values looks empty.
        if item.fate != "invalid" or part.file.container != "xlsx":
            fault(item, "holds no record", item.id)


def _same_key(ours: Any, theirs: Any) -> bool:
    """7, 7.0 and "7" are one key."""
    for one, other in ((ours, theirs), (theirs, ours)):
        if isinstance(one, str) and isinstance(other, bool):
            return one.lower() == str(other).lower()
        if isinstance(one, str) and isinstance(other, int | float):
            return bool(typed(one, "int") == other)
    return ours is not None and bool(ours == theirs)


class _Batch:
    def __init__(self, recipe: Recipe, items: list[Made], result: Replayed) -> None:
        self.recipe, self.map, self.items, self.result = recipe, recipe.map, items, result
        self.known: dict[str, pl.Series] = {}

    def compare(self) -> None:
        for name, column in self.map.columns.items():
            if column.expr and name not in self.recipe.beyond:
                self._series(name)
        self._joins()
        self._names("id", self.map.id, [made.row.id for made in self.items])
        self._pools()
        for judges, own in self._by_judges().items():
            # One pool's rule may not be computable on the items of another.
            part = self if len(own) == len(self.items) else _Batch(self.recipe, own, self.result)
            part._judge(judges)
        released = [made for made in self.items if made.row.fate == "released"]
        cells = [self._cells(released, column) for column in self.recipe.columns]
        ids = [made.row.id for made in released]
        self.result.cells.append(pl.DataFrame([ids, *cells], self.recipe.schema, orient="col"))

    def _cells(self, released: list[Made], column: ReleasedColumn) -> Sequence[bytes | None]:
        name = column.sources[0]
        if self.recipe.beyond.intersection(column.sources):
            return [None] * len(released)
        if column.conversion or name == self.map.steps:
            return [self._cell(made, column) for made in released]
        # A value is lacking only where the join partner is, which `_joins` has reported.
        copies = value_digests([made.values.get(name) for made in released])
        both = zip(released, copies, strict=True)
        return [self._cell(made, column) if made.row.edits else copy for made, copy in both]

    def _cell(self, made: Made, column: ReleasedColumn) -> bytes | None:
        try:
            return made.cell(column)
        except (RecordError, ValueError, LookupError, TypeError):
            self._fault(made, f'its "{column.name}" cannot be cut or edited as the lineage records')
            return None

    def _fault(self, made: Made, message: str) -> None:
        at = place(made.file.path, made.record.line, made.record.pointer)
        self.result.faults.append(Fault("records", at, message, item=made.row.id))

    def _expect(self, what: str, found: pl.Series, stated: Sequence[Any]) -> None:
        for made, value, given in zip(self.items, found.to_list(), stated, strict=True):
            if value != given and made.row.fate != "superseded":
                self._fault(
                    made, f"its {what} is given as {given!r}, but the record gives {value!r}"
                )

    def _by_judges(self) -> dict[model.Judges, list[Made]]:
        if not self.map.overrides:
            return {self.map.judges: self.items}
        groups: dict[model.Judges, list[Made]] = {}
        for made in self.items:
            groups.setdefault(self.map.judges_of(made.row.pool), []).append(made)
        return groups

    def _joins(self) -> None:
        for number, join in enumerate(self.map.joins):
            for made in self.items:
                partner = made.row.partners[number]
                ours = (name for name in join.key if name in made.values)
                if not partner or not all(_same_key(made.values[n], partner.key[n]) for n in ours):
                    self._fault(made, f"its recorded partner in {join.path} has another key")

    def _pools(self) -> None:
        pools, stated = self.map.pools, [made.row.pool for made in self.items]
        self._names("pool", pools.by, stated)
        for name, rule in pools.named.items():
            if (holds := self._holds(rule)) is not None:
                inside = [pool == name for pool in stated]
                self._expect(f'place in pool "{name}"', holds.fill_null(False), inside)

    def _judge(self, judges: model.Judges) -> None:
        accept = self._holds(judges.accept or model.Predicate("true", ()))
        errored = self._holds(judges.errored or model.Predicate("false", ()))
        if accept is not None and errored is not None:
            verdicts = accept & ~errored.fill_null(False)
            self._expect("verdict", verdicts, [made.row.accepted for made in self.items])
        if judges.known and (truths := self._holds(judges.known)) is not None:
            self._expect("truth", truths, [made.row.truth for made in self.items])

    def _names(self, what: str, columns: Sequence[str], stated: Sequence[str | None]) -> None:
        """Other items decide whether a name needs escapes, so either spelling is right."""
        if not columns or self.recipe.beyond.intersection(columns):
            return
        texts = [self._as_text(name) for name in columns]
        names = pl.select(pl.concat_str(texts, separator="/")).to_series()
        if len(texts) > 1:
            exact = escaped(texts)
            names = exact.zip_with(exact.eq_missing(pl.Series(stated, dtype=pl.String)), names)
        self._expect(what, names, stated)

    def _as_text(self, name: str) -> pl.Series:
        column = self.map.columns.get(name)
        if column is None or column.type not in ("float", "json"):
            return self._series(name).cast(pl.String)
        from pava.indexing.values import as_text  # Its pydantic would slow each worker's start.

        return as_text(self._series(name), IndexedColumn(column.type))

    def _holds(self, rule: model.Predicate) -> pl.Series | None:
        if rule.sql in self.recipe.unread:
            return None
        return self._evaluate(rule.sql, rule.inputs).cast(pl.Boolean)

    def _evaluate(self, sql: str, inputs: Sequence[str], bare: bool = False) -> pl.Series:
        rows = pl.zeros(len(self.items), eager=True).alias("_")
        frame = pl.DataFrame([rows, *map(self._series, inputs)])
        frame = frame.with_columns(padding(self.items, frame))
        try:
            return expressions.evaluate(frame, sql, bare=bare)
        except ContractError:  # A column without any value has no type, and is recorded as text.
            empty = [name for name in inputs if not frame[name].count()]
            return expressions.evaluate(frame.with_columns(**dict.fromkeys(empty)), sql, bare=bare)

    def _series(self, name: str) -> pl.Series:
        if name not in self.known:
            column = self.map.columns.get(name)
            kind = column.type if column else "int"
            if column and column.expr:
                computed = self._evaluate(column.expr, column.inputs, decides(self.map, name))
                for made, value in zip(self.items, computed, strict=True):
                    made.values[name] = typed(value, kind)
            if column:
                cells = [made.values.get(name) for made in self.items]
            elif name == fields.N_STEPS and self.map.step_count:
                cells = [typed(value, "int") for value in self._series(self.map.step_count)]
            else:
                cells = [made.size(name) for made in self.items]
            if kind == "json":
                cells = [None if cell is None else rawjson.dumps(cell).decode() for cell in cells]
            self.known[name] = pl.Series(name, cells, _TYPES.get(kind, pl.String), strict=False)
        return self.known[name]
