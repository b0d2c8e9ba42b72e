"""An item's cells, made again from its plain record and its recorded lineage."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from msgspec import Struct

from pava import steps
from pava.commands.verification import former_steps, plain_records, plain_steps
from pava.commands.verification.chunks import Chunk
from pava.commands.verification.data_files import text_digest, value_digests
from pava.commands.verification.plain_records import Absent, Record, value_at
from pava.contracts.kinds import TABLES
from pava.core import fields, rawjson
from pava.core.usercode import UserCode
from pava.indexing import linked
from pava.lineage import edits, model
from pava.publishing.shard import ReleasedColumn
from pava.steps import Trajectory, chat

_NATIVE = {"bool": bool, "int": int, "float": float}


class Recipe(Struct, frozen=True):
    map: model.ColumnMap
    columns: tuple[ReleasedColumn, ...]
    style: chat.Style
    dialects: dict[str, UserCode]
    """The project's own dialects that may be run."""
    beyond: frozenset[str]
    """Columns that this route cannot make."""
    unread: frozenset[str]
    """Rules that it cannot evaluate."""
    verbatim: bool
    """Steps that are released whole may be compared as they are written, which is far faster."""

    @property
    def schema(self) -> dict[str, type[pl.DataType]]:
        """The columns of a replay's result: the id, and the digest of each cell."""
        return {"id": pl.String} | {column.name: pl.Binary for column in self.columns}


class Partner(NamedTuple):
    values: dict[str, Any]
    key: dict[str, Any]


class RecordedItem(Struct, gc=False):
    """What the lineage says of one record. See `model.Row`."""

    id: str
    fate: str
    pool: str | None
    accepted: bool | None
    truth: bool | None
    """As the audit table has it."""
    kept: list[int] | None
    edits: str | None
    line: int | None
    pointer: str
    length: int
    is_taken_down: bool
    start: int
    """That of the part of a file which holds the record."""
    partners: Sequence[Partner | None] = ()


RECORDED = RecordedItem.__struct_fields__[:-1]
"""The fields that come as the columns of a table."""


def read(
    described: model.ColumnMap,
    file: model.File,
    path: Path,
    chunk: Chunk | None = None,
    *,
    verbatim: bool = False,
) -> Iterator[Record]:
    """Read a raw file. With `verbatim`, steps that no column reaches into may stay unparsed."""
    aside = None
    origins = [origin for _, origin in _stored(described, file)]
    section: model.Files
    if file.role == "join":
        section = join = described.joins[file.number]
        headers = [origin.keys for origin in (*origins, *join.key.values()) if origin]
    else:
        section = source = described.sources[file.number]
        headers = [o.keys for o in origins if o and o.kind == "record"] + [source.steps or ()]
        is_one_key = len(keys := source.steps or ()) == 1 and keys != linked.STEPS
        if verbatim and is_one_key and not source.before:
            starts = {start for own in headers[:-1] for start in (own[:1], (".".join(own),))}
            aside = keys[0] if starts.isdisjoint([(), keys]) else None
        headers += source.before
    names = [".".join(keys) for keys in headers if keys]
    further = [name for name in file.linked if linked.name_of(name, "") == name]
    return plain_records.records(
        path, file.container, section.records, names, chunk, described.edition, further, aside
    )


class Columns:
    """Takes the stored columns from the records of one file."""

    def __init__(self, described: model.ColumnMap, file: model.File) -> None:
        self.file, self.naming = file, _naming(described)
        self.origins = [(n, at, described.columns[n].type) for n, at in _stored(described, file)]
        self.keys = {
            name: at.keys[0]
            for name, at, _ in self.origins
            if at and at.kind == "record" and len(at.keys) == 1 and file.container not in TABLES
        }
        """The columns that are simply a member of the record."""
        self.others = [column for column in self.origins if column[0] not in self.keys]
        self.typed = [(n, k, _NATIVE[k]) for n, _, k in self.origins if k in _NATIVE]

    def values(self, record: Record) -> dict[str, Any]:
        """Return the columns that a record holds, and a mark for each text with stray spaces."""
        held, others = {}, self.origins
        if type(members := record.value) is dict:
            held, others = {name: members.get(key) for name, key in self.keys.items()}, self.others
        for name, origin, kind in others:
            held[name] = found(origin, self.file, record)
            if kind in ("str", "json") and self.file.container in TABLES:
                written = _written(origin, self.file, record)
                if written != held[name] and (kind == "json" or name not in self.naming):
                    held |= {name: written, fields.padded(name): True}
        for name, kind, native in self.typed:
            if type(held[name]) is not native:
                held[name] = typed(held[name], kind)
        return held


def _naming(described: model.ColumnMap) -> set[str]:
    return {*described.id, *described.pools.by, *(k for j in described.joins for k in j.key)}


def decides(described: model.ColumnMap, name: str) -> bool:
    """Say whether a column is a key, or is read for a verdict or for known truth."""
    judges = (described.judges, *described.overrides.values())
    rules = (rule for own in judges for rule in (own.accept, own.errored, own.known) if rule)
    return name in _naming(described) or any(name in rule.inputs for rule in rules)


def found(origin: model.Origin | None, file: model.File, record: Record) -> Any:
    """Return a value as a key, a number or a rule reads it, which is without stray spaces."""
    value = _written(origin, file, record)
    if file.container in TABLES and isinstance(value, str) and "\n" not in value:
        return value.strip() or None
    return value


def _written(origin: model.Origin | None, file: model.File, record: Record) -> Any:
    if origin is None:
        return None
    if origin.kind == "capture":
        return file.captures.get(origin.keys[0])
    if origin.kind == "key":
        return record.key
    value = value_at(record.document if origin.kind == "document" else record.value, origin.keys)
    return None if value is Absent else value


def _stored(described: model.ColumnMap, file: model.File) -> list[tuple[str, model.Origin | None]]:
    join, at = (file.number, 0) if file.role == "join" else (None, file.number)
    columns = described.columns.items()
    return [(name, own.origins[at]) for name, own in columns if own.join == join and not own.expr]


def typed(value: Any, kind: str) -> Any:
    """A table or a path spells every value as text. A value that does not fit stays as it is."""
    try:
        if kind == "bool" and isinstance(value, str):
            return value.lower() in ("true", "yes", "y", "1")
        if kind in ("int", "float") and isinstance(value, str) and "," in value:
            value = "".join(value.split()).replace(".", "").replace(",", ".")
        if kind == "float" and type(value) in (int, str):
            return float(value)
        if kind == "int" and isinstance(value, str):
            value = int(value) if value.lstrip("+-").isdecimal() else float(value)
        if kind == "int" and isinstance(value, float):
            return None if value != value else int(value) if value.is_integer() else value
    except (ValueError, OverflowError):
        pass
    return value


class Made:
    """One item, made again."""

    def __init__(self, recipe: Recipe, columns: Columns, row: RecordedItem, record: Record) -> None:
        self.recipe, self.file, self.row, self.record = recipe, columns.file, row, record
        self.values = columns.values(record)
        for partner in row.partners:
            self.values |= partner.values if partner else {}

    @property
    def source(self) -> model.Source:
        return self.recipe.map.sources[self.file.number]

    @property
    def dialect(self) -> str | UserCode | None:
        return self.recipe.dialects.get(self.source.dialect or "", self.source.dialect)

    @cached_property
    def steps(self) -> Any:
        return plain_steps.steps(self.record, self.source, self.recipe.map.edition)

    @cached_property
    def trajectory(self) -> Trajectory:
        return steps.read(rawjson.dumps(self.steps), self.dialect)

    def is_padded(self, name: str) -> bool:
        column = self.recipe.map.columns.get(name)
        inputs = column.inputs if column and column.type == "str" else ()
        return fields.padded(name) in self.values or any(map(self.is_padded, inputs))

    def size(self, name: str) -> int:
        """Return the item's `n_steps` or `n_chars`."""
        described = self.recipe.map
        if described.steps is not None:
            whole = self.trajectory
            chars = len(whole.opening_text) + sum(step.chars for step in whole.steps)
            return len(whole.steps) if name == fields.N_STEPS else chars
        naming = _naming(described)
        return sum(
            len(self.values[name] or "")
            for name, own in described.columns.items()
            if own.type == "str" and own.join is None and not own.expr and name not in naming
            if not any(
                origin and origin.keys == (name,) and origin.kind == "capture"
                for origin in own.origins
            )
        )

    def cell(self, column: ReleasedColumn) -> bytes | None:
        """Return the digest of a released cell, or None if this route cannot make it."""
        is_steps = column.sources[0] == self.recipe.map.steps
        whole = not column.conversion and self.row.kept is None
        if is_steps and whole and self.record.unparsed and not self.row.edits:
            return text_digest(self.record.unparsed)
        if is_steps and not whole and isinstance(self.dialect, str) and ".py:" in self.dialect:
            return None
        first, *rest = (self._edited(name) for name in column.sources)
        if not column.conversion and (whole or not is_steps):
            return value_digests([first])[0]
        raw, kept, made = rawjson.dumps(first), self.row.kept, None
        is_former = is_steps and column.conversion and self.recipe.map.edition == 1
        if is_former and former_steps.were_misread(raw, self.trajectory):
            return None
        if column.conversion == "tools":
            made = chat.tools(raw)
        elif column.conversion:
            system = rawjson.dumps(rest[0]) if rest and rest[0] is not None else None
            made = chat.messages(raw, self.dialect, kept, system, self.recipe.style)
        else:
            made = steps.cut(raw, kept or (), self.dialect)
        return value_digests([json.loads(made or b"null")])[0]

    def _edited(self, name: str) -> Any:
        box = [self.steps if name == self.recipe.map.steps else self.values[name]]
        if not self.row.edits:
            return box[0]
        own = [edit for edit in edits.decode(self.row.edits) if edit.column == name]
        box = json.loads(json.dumps(box)) if own else box  # Two columns may share a value.
        for edit in own:
            holder: Any = box
            *keys, last = (0, *edit.keys)
            for key in keys:
                holder = holder[key]
            holder[last] = holder[last][: edit.start] + edit.text + holder[last][edit.end :]
        return box[0]


def padding(items: list[Made], frame: pl.DataFrame) -> list[pl.Series]:
    """Mark the text in these items' frame whose stray spaces an expression must not test."""
    texts = (column.name for column in frame if column.dtype == pl.String)
    masks = (pl.Series(fields.padded(n), [made.is_padded(n) for made in items]) for n in texts)
    return [mask for mask in masks if mask.any()]
