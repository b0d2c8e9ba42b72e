"""Raw files read the slow, plain way: whole values from the standard library's `json`.

This repeats on purpose what `pava.indexing` does with byte ranges, blocks and msgspec, so that a
fault there cannot hide from a replay. msgspec only sets aside a line's steps, if that is asked for.
"""

import base64
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import date, time
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from pava.commands.verification.chunks import Chunk
from pava.contracts.kinds import TABLES
from pava.core import rawjson
from pava.errors import InputError, RecordError
from pava.indexing.containers import MAX_DOCUMENT_VALUES, Reader
from pava.indexing.layout import Block, Layout
from pava.lineage.inputs import InputFile

Keys = tuple[str, ...]
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_PLAIN = json.JSONDecoder()
_BUFFER_BYTES = 1 << 18


class Absent:
    """What a record lacks, as opposed to a null that it holds."""


class Record(msgspec.Struct, gc=False):
    line: int | None
    pointer: str
    value: Any
    """`Absent` if it does not parse."""
    document: Any = None
    key: str | None = None
    linked: dict[str, Any] | None = None
    """The further documents of the item, by their names."""
    unparsed: bytes | None = None
    """The steps as they are written, where `value` lacks them."""


def records(
    path: Path,
    container: str,
    keys: Keys | None,
    headers: Sequence[str],
    chunk: Chunk | None,
    edition: int,
    linked: Sequence[str],
    aside: str | None = None,
) -> Iterator[Record]:
    """Read a file. In JSONL, the list under the key `aside` may be left `unparsed`."""
    try:
        further = {n: _text(path.parent / n) for n in linked if (path.parent / n).is_file()}
        if container == "events":
            yield Record(None, "", _events(_text(path), further))
        elif container == "jsonl":
            yield from _lines(path, keys, chunk, edition, aside)
        elif container == "json":
            parts = {name: _parsed(text) for name, text in further.items()}
            yield from (replace(own, linked=parts) for own in _document(path, keys, edition))
        elif container == "eval":
            yield from _log(path)
        elif container in ("parquet", "arrow"):
            yield from _rows(path, container, edition)
        elif container in TABLES:
            yield from _table(path, container, headers, edition)
        else:  # A container without a plain reader of its own is split as the gate splits it.
            file = InputFile(str(path), "", path.stat().st_size, container, "source", 0)
            for record in Reader(Block("", file, 0), Layout(keys, {})):
                yield Record(record.line, record.pointer, _parsed(bytes(record.raw)))
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, RecordError) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from None


def value_at(value: Any, keys: Keys) -> Any:
    if isinstance(value, dict) and keys and keys[0] not in value:
        return value.get(".".join(keys), Absent)
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key, Absent)
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return Absent
    return value


def _parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text if isinstance(text, str) else text.decode())
    except (ValueError, RecursionError):
        return Absent


def _open(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".zst":
        import pyarrow as pa

        return io.BufferedReader(pa.input_stream(str(path), compression="zstd"))
    if path.suffix.lower() == ".gz":
        return gzip.open(path)  # type: ignore[return-value]
    return path.open("rb", _BUFFER_BYTES)


def _lines(
    path: Path, keys: Keys | None, chunk: Chunk | None, edition: int, aside: str | None
) -> Iterator[Record]:
    with _open(path) as file:
        head = file.read(4)
    encoding = json.detect_encoding(head) if any(head) else "utf-8"
    source, first = (chunk.open(path), chunk.line) if chunk else (_open(path), 1)
    with io.TextIOWrapper(source, encoding, "surrogateescape", newline="\n") as texts:
        encoded = (text.encode("utf-8", "surrogateescape") for text in texts)
        for number, line in enumerate(source if encoding == "utf-8" else encoded, first):
            if raw := line.rstrip():
                yield from _line(raw, keys, number, edition, aside)


def _apart(raw: bytes, number: int | None, aside: str) -> Record | None:
    """Return the record with one list left as it is written, or None if it must be parsed whole."""
    try:
        members = _MEMBERS.decode(raw)
        unparsed = bytes(members.pop(aside, b""))
        if not unparsed.startswith(b"[") or not (unparsed.isascii() or unparsed.decode()):
            return None
        values, _ = _PLAIN.raw_decode(f"[{b','.join(members.values()).decode()}]")
    except (ValueError, RecursionError):
        return None
    return Record(number, "", dict(zip(members, values, strict=True)), unparsed=unparsed)


def _line(
    raw: bytes, keys: Keys | None, number: int | None, edition: int, aside: str | None = None
) -> list[Record]:
    limit = MAX_DOCUMENT_VALUES if keys else rawjson.MAX_VALUES
    is_over = edition > 1 and rawjson.excess(raw, limit)
    if aside and not keys and not is_over and (record := _apart(raw, number, aside)):
        return [record]
    value = Absent if is_over else _parsed(raw)
    try:
        return list(_walk(value, keys, number)) if keys else [Record(number, "", value)]
    except RecordError:
        return [Record(number, "", Absent)]


def _text(path: Path) -> str:
    with _open(path) as file:
        data = file.read()
    return data.decode(json.detect_encoding(data))


def _events(text: str, subagents: dict[str, str]) -> Any:
    def lines(text: str) -> list[Any]:
        return [_parsed(line) for line in text.split("\n") if line.strip()]

    waiting: dict[Any, list[Any]] = {}
    for name, events in zip(subagents, map(lines, subagents.values()), strict=True):
        ids = (event.get("agentId") for event in events if isinstance(event, dict))
        waiting.setdefault(str(next(filter(None, ids), name)), []).extend(events)
    whole = []
    for event in lines(text):
        whole += [*waiting.pop(str(value_at(event, ("toolUseResult", "agentId"))), ()), event]
    whole += [event for events in waiting.values() for event in events]
    return Absent if Absent in whole else whole


def _document(path: Path, keys: Keys | None, edition: int) -> Iterator[Record]:
    text = _text(path)
    if edition > 1 and text.lstrip().startswith("{"):
        ends = [gap.end() for gap in re.finditer(r"\}\s*\n(?=\{)|\n\}(?=\{)", text, re.ASCII)]
        line = 1 + text.count("\n", 0, first := text.index("{"))
        for start, end in pairwise([first, *ends, len(text)]) if ends or not keys else ():
            yield from _line(text[start:end].encode(), keys, line if ends else None, edition)
            line += text.count("\n", start, end)
        if ends or not keys:
            return
    value = _parsed(text)
    if keys == () or (keys is None and not isinstance(value, list)):
        yield Record(None, "", value)
    else:
        yield from _walk(value, keys or (), None)


def _walk(document: Any, keys: Keys, line: int | None) -> Iterator[Record]:
    def visit(value: Any, keys: Keys, at: str, key: str | None, listed: bool) -> Iterator[Record]:
        if isinstance(value, list) and (keys or not listed):
            for n, element in enumerate(value):
                yield from visit(element, keys[keys[:1] == ("*",) :], f"{at}/{n}", key, True)
        elif not keys:
            yield Record(line, at, value, document if isinstance(document, dict) else None, key)
        elif isinstance(value, dict) and (keys[0] == "*" or keys[0] in value):
            for name in value if keys[0] == "*" else keys[:1]:
                walked = name if keys[0] == "*" else key
                yield from visit(value[name], keys[1:], at + _step(name), walked, False)
        else:
            raise RecordError(f'there is no "{keys[0]}" at {at or "the top"}')

    return visit(document, keys, "", None, False)


def _step(name: str) -> str:
    escaped = name.replace("~", "~0").replace("/", "~1")
    return "/" + escaped.encode("utf-8", "backslashreplace").decode()


def _log(path: Path) -> Iterator[Record]:
    from pava.indexing.containers.inspect_log import read_log

    with path.open("rb") as file:
        members, samples = read_log(file, 1 << 30)
        header = {name: _parsed(bytes(raw)) for name, raw in members.items()}
        yield from (Record(None, _step(name), _parsed(raw), header) for name, raw in samples)


def _table(path: Path, container: str, headers: Sequence[str], edition: int) -> Iterator[Record]:
    from pava.commands.verification.plain_tables import rows
    from pava.core.tables import read_table

    with _open(path) as file:
        data = file.read()
    if edition > 1:
        for line, cells in rows(data, path.name, container, headers):
            yield Record(line, "", cells)
    else:  # Those cells were released without the spaces around them.
        for row in read_table(data, path.name, headers, container=container).rows:
            yield Record(row.line, "", {title: cell or None for title, cell in row.cells.items()})


def _rows(path: Path, container: str, edition: int) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    from pava.indexing.containers.columnar import as_written, stored_type

    def serialised(value: Any, kind: Any) -> Any:
        kind = stored_type(kind)
        if isinstance(kind, pa.JsonType):
            return json.loads(value or "null")
        if isinstance(value, list):
            return [serialised(part, getattr(kind, "value_type", None)) for part in value]
        if isinstance(value, dict):
            struct = kind is not None and pa.types.is_struct(kind)
            return {
                str(k): serialised(
                    v, kind.field(k).type if struct else getattr(kind, "item_type", None)
                )
                for k, v in value.items()
            }
        if value != value:  # Its sign and payload are no part of a release.
            return float("nan")
        if isinstance(value, float) and edition > 1:
            return as_written(value, kind)
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        return value if value is None or isinstance(value, bool | int | float) else str(value)

    def cells(column: Any) -> list[Any]:
        if pa.types.is_timestamp(column.type):
            column = pc.strftime(column, "%Y-%m-%dT%H:%M:%S" + ("%Ez" if column.type.tz else ""))
        return [
            serialised(value, column.type) for value in column.to_pylist(maps_as_pydicts="strict")
        ]

    with path.open("rb") as file:
        if container == "parquet":
            batches = pq.ParquetFile(file).iter_batches(256)
        elif file.peek(6).startswith(b"ARROW1"):
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = pa.ipc.open_stream(file)
        rows = (
            dict(zip(batch.schema.names, row, strict=True))
            for batch in batches
            for row in zip(*map(cells, batch.columns), strict=True)
        )
        for number, row in enumerate(rows):
            yield Record(None, f"/{number}", row)
