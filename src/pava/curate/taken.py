"""Recognises the records that were taken down, wherever they lie and whatever they are called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from pava.contracts import uses
from pava.contracts.model import Contract
from pava.contracts.project import Project
from pava.core import fields, rawjson, storage
from pava.curate.escapes import utf8
from pava.errors import RecordError
from pava.indexing import scan
from pava.indexing.assemble import places
from pava.indexing.index import Index
from pava.indexing.reread import Item
from pava.lineage.takedowns import FORMAT, Entry, id_key
from pava.steps import Trajectory

LONG = 64
"""With fewer characters, a content could be guessed, and two items can share it by chance."""
_FEW = 5
"""So many other records may share a short content, and still be its copies."""
_WHOLE, _LONG_PART, _SHORT_PART, _NO_TEXT = "WLS-"
"""The first letter of a `content_key`. Steps are whole if they hold a prompt and an answer."""
_NUMBER = re.compile(r"-?\d+\.0")
_SPACES = bytes(byte for byte in range(128) if chr(byte).isspace())


def content_key(trajectory: Trajectory | None, cells: Iterable[rawjson.Json | None]) -> str:
    """Return a letter for how much an item says, and then a digest of what it says.

    It leaves out what a new container or dialect would change: white space, keys, nulls, the ids
    of calls and the system prompt.
    """
    said: list[Any] = []
    for message in trajectory.messages if trajectory else ():
        if message.role != "system":
            said += (message.reasoning, message.text)
            for call in message.calls:
                said += (call.name, call.arguments)
    said += (rawjson.loads(cell) for cell in cells if cell)
    text = "".join(_leaves(said, []))
    # Splitting at every space would take most of the time, so those of ASCII go first.
    text = utf8(text).translate(None, _SPACES).decode("utf-8", "surrogatepass")
    text = text if text.isascii() else unicodedata.normalize("NFC", "".join(text.split()))
    letter = _LONG_PART if len(text) >= LONG else _SHORT_PART
    if trajectory and trajectory.steps and any(m.role == "user" for m in trajectory.opening):
        letter = _WHOLE if letter == _LONG_PART else _WHOLE.lower()
    elif not any(map(str.isalpha, text)):
        letter = _NO_TEXT
    return letter + storage.digest(b"takedown\0" + utf8(text))[:32]


def _leaves(values: list[Any], found: list[str]) -> list[str]:
    """Add the scalars of these values. A table holds JSON as text, so that is taken apart too."""
    for value in values:
        if value == "" or value is None:
            continue
        if type(value) is str and value.lstrip()[:1] in ("[", "{"):
            with suppress(RecordError):
                value = rawjson.loads(utf8(value))
        if type(value) is dict:
            _leaves([value[key] for key in sorted(value)], found)
        elif type(value) is list:
            _leaves(value, found)
        else:
            text = str(value)
            found.append(text[:-2] if text[-2:] == ".0" and _NUMBER.fullmatch(text) else text)
    return found


def _keys(columns: tuple[str, ...], batch: list[Item]) -> list[str]:
    return [
        content_key(item.trajectory() if item.request.steps_name else None, map(item.cell, columns))
        for item in batch
    ]


def _contents(project: Project, index: Index, columns: tuple[str, ...]) -> pl.Series:
    """Return the `content_key` of each record, or null for one that is invalid."""
    valid = index.table[fields.INVALID].is_null()
    derive, rows = partial(_keys, columns), index.table.filter(valid)
    keys = scan.cached(
        project, index, rows, derive, rule="takedown", label="Recognising", columns=columns
    )
    return pl.Series([], dtype=pl.String).clear(len(valid)).scatter(valid.arg_true(), keys)


def reasons(project: Project, index: Index, entries: Sequence[Entry]) -> pl.Series:
    """Return the reason for each record of the index that these entries reach, and else null."""
    table, entries = index.table, sorted(entries, key=lambda entry: entry.reason)
    found = pl.Series(fields.TAKEN, [], pl.String).clear(table.height)

    def reach(values: pl.Series, known: dict[Any, str]) -> pl.Series:
        if not known:
            return found
        return found.fill_null(values.replace_strict(known, default=None, return_dtype=pl.String))

    records = {bytes.fromhex(key): entry.reason for entry in entries for key in entry.records}
    for name in (fields.DIGEST, fields.FORMER_DIGEST):
        if records and not table.is_null(name):
            found = reach(table[name], records)
    for columns in sorted({entry.columns for entry in entries if entry.content}):
        if set(columns) <= index.columns.keys():
            known = {e.content: e.reason for e in entries if e.content and e.columns == columns}
            found = reach(_contents(project, index, columns).str.slice(1), known)
    if known := {entry.id: entry.reason for entry in entries if entry.id}:
        keys = [id_key(project.named_path, item) for item in table[fields.ID]]
        found = reach(pl.Series(keys, dtype=pl.String), known)
    # Records that share an id go together, since a release names none of them.
    ids, reached = table[fields.ID], found.is_not_null()
    return reach(ids, dict(zip(ids.filter(reached), found.filter(reached), strict=True)))


def is_long(key: str) -> bool:
    """Say whether the content behind a `content_key` is beyond a guess or a coincidence."""
    return key.startswith((_WHOLE, _LONG_PART))


def entry(
    project: Project,
    item: str | None,
    digests: Iterable[bytes | None],
    key: str,
    columns: tuple[str, ...],
) -> Entry:
    """Return the entry for a record with this id, these digests and this `content_key`."""
    return Entry(
        format=FORMAT,
        id=item and id_key(project.named_path, item),
        records=tuple(digest.hex() for digest in digests if digest),
        content=key[1:] or None,
        columns=columns,
        short=bool(key) and not is_long(key),
    ).checksummed()


def entries_for(project: Project, index: Index, chosen: pl.Series) -> list[Entry]:
    """Return an entry for each chosen record of the index."""
    table, rows = index.table, chosen.arg_true().to_list()
    contents: dict[int, tuple[str, tuple[str, ...]]] = {}
    types = {name: column.type for name, column in index.columns.items()}
    enough = _WHOLE + _WHOLE.lower()
    attempts = zip(
        columns_to_try(project.contract, types), ("", _LONG_PART, _SHORT_PART), strict=True
    )
    for columns, letter in attempts:
        enough += letter
        if len(contents) < len(rows) and (columns or project.contract.steps_name):
            keys = _contents(project, index, columns)
            others = _others(keys, chosen)
            for row in rows:
                key = keys[row] or _NO_TEXT
                most = max(_FEW, table.height // 2) if is_long(key) else _FEW
                if key[0] in enough and others[key] <= most:
                    contents.setdefault(row, (key, columns))
    same_bytes = _others(table[fields.DIGEST], chosen)
    own = table.with_nulls({fields.FORMER_DIGEST: pl.Binary}).take(rows)
    own = own.with_columns((own[fields.ID] != places(own, index.files)).alias("_named"))
    frame = own.frame(fields.ID, "_named", fields.DIGEST, fields.FORMER_DIGEST)
    entries = []
    for row, (item, named, *digests) in zip(rows, frame.iter_rows(), strict=True):
        key, columns = contents.get(row, ("", ()))
        # Where its path or its key names a record, others can have the same few bytes.
        digests = [] if named and not key and same_bytes[digests[0]] else digests
        entries.append(entry(project, item if named else None, digests, key, columns))
    return entries


def _others(keys: pl.Series, chosen: pl.Series) -> Counter[Any]:
    """Count the records that are not chosen, by each key that a chosen one has."""
    return Counter(keys.filter(~chosen & keys.is_in(keys.filter(chosen).implode())))


def columns_to_try(contract: Contract, types: Mapping[str, str]) -> list[tuple[str, ...]]:
    """Return what may make an item's content beside its steps: nothing, its text, or all it has.

    The fewest come first, so that a copy with another score or author is still known.
    """
    own, released = uses.own_columns(contract), uses.released_columns(contract)
    return [(), tuple(n for n in own if n in released and types[n] in ("str", "json")), tuple(own)]
