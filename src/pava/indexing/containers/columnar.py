"""Rows of Parquet and Arrow files, spelled as JSON without loss."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time
from itertools import repeat
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pava.core import rawjson
from pava.errors import RecordError
from pava.indexing.containers import Reader, Record
from pava.indexing.layout import Block

_Cells = Sequence[bytes | memoryview]
_BATCH = 256
_NARROW: dict[Any, Any] = {pa.float16(): np.float16, pa.float32(): np.float32}


def starts(path: Path, container: str, block_bytes: int) -> tuple[int, ...]:
    if container != "parquet":
        return ()
    try:
        with path.open("rb") as file:
            metadata = pq.read_metadata(file)
    except (pa.ArrowException, OSError):
        return ()  # Its reader names the fault.
    starts, size = [], 0
    for group in range(metadata.num_row_groups):
        if size >= block_bytes:
            starts.append(group)
            size = 0
        size += metadata.row_group(group).total_byte_size
    return tuple(starts)


class _Row(Record, gc=False):
    widened: bytes = b""
    """A row with 16- or 32-bit floats, spelled with all the digits that they have in 64 bits."""

    @property
    def identity(self) -> bytes:
        return self.widened


def records(reader: Reader) -> Iterator[Record]:
    block = reader.block
    source = block.path.open("rb")
    try:
        is_parquet = block.file.container == "parquet"
        first, batches = _parquet(source, block) if is_parquet else (0, _arrow(source))
        for batch in batches:
            if len(set(batch.schema.names)) < batch.num_columns:
                raise RecordError("two of its columns have the same name")
            for start in range(0, batch.num_rows, _BATCH):
                for raw, widened in _format(batch.slice(start, _BATCH)):
                    at = f"/{first}"
                    yield _Row(raw, None, at, widened=widened) if widened else Record(raw, None, at)
                    first += 1
    except (pa.ArrowException, KeyError, OverflowError) as error:
        raise RecordError(str(error)) from None
    finally:
        source.close()


def _parquet(source: IO[bytes], block: Block) -> tuple[int, Iterator[Any]]:
    file = pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20)
    start, end = block.span
    first = sum(file.metadata.row_group(group).num_rows for group in range(start))
    groups = range(start, end or file.num_row_groups)
    return first, file.iter_batches(_BATCH, groups, use_threads=False) if groups else iter(())


def _arrow(source: IO[bytes]) -> Iterator[Any]:
    magic = source.read(6)
    source.seek(0)
    if magic != b"ARROW1":  # Hugging Face's datasets writes the stream form.
        yield from pa.ipc.open_stream(source)
    else:
        file = pa.ipc.open_file(source)
        yield from map(file.get_batch, range(file.num_record_batches))


def _format(batch: Any) -> Iterator[tuple[bytes, bytes | None]]:
    cells = [_values(column, shorten=True) for column in batch.columns]
    raws = _objects(batch.schema.names, cells)
    if not any(_has_narrow_float(column.type) for column in batch.columns):
        return ((raw, None) for raw in raws)
    wide = [
        _values(column, shorten=False) if _has_narrow_float(column.type) else own
        for column, own in zip(batch.columns, cells, strict=True)
    ]
    return zip(raws, _objects(batch.schema.names, wide), strict=True)


def _objects(names: list[str], columns: list[_Cells]) -> Iterator[bytes]:
    pieces: list[Iterable[bytes | memoryview]] = []
    for name, cells in zip(names, columns, strict=True):
        pieces += [repeat((b"," if pieces else b"{") + rawjson.dumps(name) + b":"), cells]
    return map(b"".join, zip(*pieces, repeat(b"}"))) if pieces else iter(())


def _has_narrow_float(kind: Any) -> bool:
    kind = stored_type(kind)
    inner = (kind.field(n).type for n in range(kind.num_fields))
    return kind in _NARROW or any(map(_has_narrow_float, inner))


def stored_type(kind: Any) -> Any:
    """Return the type of the values behind a dictionary or an extension, such as a tensor."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    return kind if isinstance(kind, pa.JsonType) else getattr(kind, "storage_type", kind)


def as_written(value: float, kind: Any) -> float:
    """Return the shortest decimal that a 16- or 32-bit float stands for: 0.7, not 0.699999988.

    A whole number keeps its digits, which the shortest spelling would round: 65504 to 65500.
    """
    if (narrow := _NARROW.get(kind)) is None or (value.is_integer() and abs(value) < 2**63):
        return value
    return float(np.format_float_scientific(narrow(value)))


def _values(column: Any, *, shorten: bool) -> _Cells:
    if isinstance(column.type, pa.JsonType):
        texts = column.storage.to_pylist()
        for text in filter(None, texts):  # Arrow does not check, and a fragment could add keys.
            rawjson.loads(text.encode())
        return [(text or "null").encode() for text in texts]
    if _is_plain(column.type):
        spelled = pl.DataFrame({"v": pl.Series(column)}).to_struct().struct.json_encode()
        return [memoryview(text)[5:-1] for text in spelled.cast(pl.Binary).to_list()]
    if pa.types.is_timestamp(column.type):  # Python's datetime has no nanoseconds.
        import pyarrow.compute as pc

        column = pc.strftime(column, "%Y-%m-%dT%H:%M:%S" + ("%Ez" if column.type.tz else ""))
    if "time64[ns]" in str(column.type):  # Nor has its time. This refuses one that is nested.
        column = column.cast(pa.string())
    values = column.to_pylist(maps_as_pydicts="strict")
    return [rawjson.dumps(_plain(value, column.type, shorten)) for value in values]


def _is_plain(kind: Any) -> bool:
    """Polars spells these exactly. It writes NaN as null, so floats are not among them."""
    types = pa.types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_struct(kind):
        return kind.num_fields > 0 and all(
            _is_plain(kind.field(n).type) for n in range(kind.num_fields)
        )
    return any(
        is_kind(kind)
        for is_kind in (types.is_string, types.is_large_string, types.is_integer, types.is_boolean)
    )


def _plain(value: Any, kind: Any, shorten: bool) -> Any:
    """A value in JSON's own types: times as ISO 8601, bytes as base64, decimals as text."""
    if isinstance(value, float) and shorten:
        return as_written(value, stored_type(kind))
    if value is None or (
        isinstance(value, bool | int | float | str) and not isinstance(kind, pa.JsonType)
    ):
        return value
    if isinstance(kind, pa.JsonType):
        return rawjson.loads(value.encode())
    kind = stored_type(kind)
    if isinstance(value, list):
        inner = getattr(kind, "value_type", None)
        return [_plain(element, inner, shorten) for element in value]
    if isinstance(value, dict):
        is_map = kind is None or pa.types.is_map(kind)
        return {
            str(key): _plain(
                member,
                getattr(kind, "item_type", None) if is_map else kind.field(key).type,
                shorten,
            )
            for key, member in value.items()
        }
    if isinstance(value, date | time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
