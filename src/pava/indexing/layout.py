"""What a worker is told: which bytes to read, and where the values lie in each record."""

from functools import cached_property
from pathlib import Path

from msgspec import Struct

from pava.contracts.kinds import CONTAINERS
from pava.core import rawjson, storage
from pava.core.paths import follow
from pava.core.usercode import UserCode
from pava.errors import RecordError
from pava.indexing import linked, whole
from pava.lineage.inputs import InputFile
from pava.steps.tokens import TokenizerFile

PACKED = (".gz", ".zst")
STEPS_AT, STEPS_BYTES = "_steps_at", "_steps_bytes"
"""Columns of the index: where the steps lie in the record. Null if they are JSON inside text."""
MARKS = {"invalidation": (b"{", "Inspect"), "mask_sample": (b"t", "NeMo Gym")}
"""The keys by which a source voids a sample, each with its value's first byte and its writer."""
COPY_AT = "_copy_at"
"""Where a record that cannot be sought lies in a scratch copy of its part, if one is made."""


class Layout(Struct, frozen=True):
    """How the records of one source or join are read."""

    records: tuple[str, ...] | None
    columns: dict[str, tuple[str, ...]]
    """Each column's keys. A first key of `$doc` or `$key` leaves the record."""
    as_json: tuple[str, ...] = ()
    """Columns declared `type: json`."""
    steps: tuple[str, ...] | None = None
    dialect: str | UserCode | None = None
    tokenizer: TokenizerFile | None = None
    before: tuple[tuple[str, ...], ...] = ()
    """The fields that hold the trajectory's earlier parts."""
    marks: tuple[str, ...] = ()
    """The keys by which a source voids a sample, less those that the verifier reads."""

    @property
    def headers(self) -> list[str]:
        """The names to look for in a table's header."""
        paths = [*self.columns.values(), *self.before, *([self.steps] if self.steps else [])]
        return [".".join(keys) for keys in paths]

    def steps_in(self, record: dict[str, rawjson.Json], raw: rawjson.Json) -> rawjson.Json:
        """The whole list of steps. Tables, and many Parquet files, hold it as JSON inside text."""
        assert self.steps is not None
        if self.before:
            parts = (*self.before, self.steps)
            return whole.of_fields([(k, value_in(record, k) if k else raw) for k in parts])
        found = value_in(record, self.steps) if self.steps else raw
        if found is None:
            raise RecordError(f"there is no {'.'.join(self.steps)}, which should hold the steps")
        if rawjson.opener(found) == b'"':
            text: bytes = rawjson.loads(found).encode("utf-8", "backslashreplace").strip()
            if excess := rawjson.excess(text):
                raise RecordError(f"its steps are {excess}")
            found = text if text.startswith(b"[") else found
        if self.steps[-1:] == linked.STEPS and linked.may_refer(bytes(raw)):
            holder = value_in(record, self.steps[:-1]) if self.steps[1:] else raw
            return whole.of_atif(rawjson.members(holder or b"{}"), found)
        return found


def value_in(record: dict[str, rawjson.Json], keys: tuple[str, ...]) -> rawjson.Json | None:
    """The value at these keys. A flat record may spell the whole path as one key."""
    if len(keys) == 1:
        return record.get(keys[0])
    if keys[0] in record:
        return follow(record[keys[0]], keys[1:])
    return record.get(".".join(keys))


class Block(Struct, frozen=True, dict=True):
    """A run of whole records in one file."""

    root: str
    file: InputFile
    number: int

    @cached_property
    def path(self) -> Path:
        return storage.locate(self.root, self.file.path)

    @property
    def span(self) -> tuple[int, int | None]:
        edges = (0, *self.file.starts, None)
        return edges[self.number] or 0, edges[self.number + 1]

    @property
    def _compressed(self) -> bool:
        return self.file.path.lower().endswith(PACKED)

    @property
    def seekable(self) -> bool:
        """Remote lines are not: a request for each would be far slower than reading through."""
        plain = self.file.container == "jsonl" and not self._compressed
        return plain and not storage.is_remote(self.file.path)

    @property
    def size(self) -> int:
        """Roughly the bytes to parse."""
        container, whole = CONTAINERS[self.file.container], self.file.size
        if container.has_lines and self.file.starts:  # A table's first block is only its top.
            start, end = self.span
            return (end or whole) - start + 2000
        packed = container.packed or self._compressed
        return whole // (len(self.file.starts) + 1) * (4 if packed else 1) + 2000
