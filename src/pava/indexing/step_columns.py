"""The index's columns about steps: their dialect, their sizes and their place in the record."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from secrets import randbits
from typing import Any

import numpy as np
import polars as pl
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from pava import steps
from pava.core import fields, rawjson
from pava.errors import RecordError
from pava.indexing import linked
from pava.indexing.layout import STEPS_AT, STEPS_BYTES, Layout
from pava.steps import tokens

_FOLLOWING = re.compile(rb'\s*(?:\}|,\s*"[^"]*")')
_UNREAD = (None, None, 0, xxh3_64_intdigest(b"") >> 32, None, None)


class StepColumns:
    """Takes each record of a batch in turn, through `guessed` or else through `read`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.rows: list[tuple[Any, ...]] = []
        """The dialect, the opening's size, the number of steps, the task's hash and the span."""
        self.sizes: list[int] = []
        self.counts: list[tuple[int | None, list[int]]] = []
        self.problems: dict[int, str] = {}
        self._key = layout.steps[0] if layout.steps and len(layout.steps) == 1 else None
        if layout.before:
            self._key = None
        self._may_refer = layout.steps == linked.STEPS
        self._hole = b"1%d" % randbits(63)
        self._proof = Raw(self._hole)
        self._before = self._after = b""
        # A wrong guess can cost a whole decoding, so a run of them ends the guessing.
        self._credit = 8

    def guessed(self, record: bytes) -> dict[str, Any] | None:
        """The record's members, if its steps lie between the same bytes as an earlier one's.

        This spares a pass over the steps. The guess is proved: they must decode, and so must the
        rest of the record with a random number in their place, which must turn up under their key.
        A record that is over a limit of `rawjson` is never guessed.
        """
        if not (before := self._before) or (start := record.find(before)) < 0:
            return None
        if self._may_refer and linked.may_refer(record):
            return None
        start += len(before) - 1
        end = record.rfind(self._after) + 1
        rest = self._hole.join((record[:start], record[end:]))
        if len(rest) > rawjson.MAX_DEPTH and rawjson.excess(rest):
            return None
        try:
            top: dict[Any, Any] = rawjson.members(rest)
            if top.get(self._key) != self._proof or not (rest.isascii() or rest.decode()):
                return None
            top[self._key] = found = Raw(memoryview(record)[start:end])
            self._add(found, record, start, end - start)
        except (RecordError, UnicodeDecodeError):
            return None
        self._credit += 1
        return top

    def read(self, record: bytes, top: dict[str, Any], *, skip: bool) -> None:
        if self.layout.steps is None:
            return
        if not skip:
            try:
                found = self.layout.steps_in(top, record)
                return self._add(found, b"", *self._locate(record, found))
            except RecordError as error:
                self.problems[len(self.rows)] = str(error)
        self.rows.append(_UNREAD)
        self.counts.append((None, []))

    def series(self) -> list[pl.Series]:
        if self.layout.steps is None:
            return []
        dialects, openings, counts, hashes, starts, lengths = _columns(self.rows, len(_UNREAD))
        made = [
            pl.Series(fields.DIALECT, dialects, pl.String),
            pl.Series(STEPS_AT, starts, pl.UInt32),
            pl.Series(STEPS_BYTES, lengths, pl.UInt32),
            pl.Series(fields.TASK_HASH, hashes, pl.UInt32),
            pl.Series(fields.OPENING_CHARS, openings, pl.UInt32),
            _lists(self.sizes, counts).alias(fields.STEP_CHARS),
        ]
        if self.layout.tokenizer:
            openings, sizes = _columns(self.counts, 2)
            flat = list(chain.from_iterable(sizes))
            made.append(pl.Series(fields.OPENING_TOKENS, openings, pl.UInt32))
            made.append(_lists(flat, list(map(len, sizes))).alias(fields.STEP_TOKENS))
        return made

    def _add(self, found: rawjson.Json, unchecked: bytes, at: int | None, size: int | None) -> None:
        layout = self.layout
        dialect, opening, sizes, task = steps.measure(found, layout.dialect, unchecked)
        if layout.tokenizer:
            self.counts.append(tokens.count(layout.tokenizer, steps.read(found, layout.dialect)))
        task_hash = xxh3_64_intdigest(task.encode("utf-8", "surrogatepass")) >> 32
        self.rows.append((dialect, opening, len(sizes), task_hash, at, size))
        self.sizes += sizes

    def _locate(self, record: bytes, found: rawjson.Json) -> tuple[int | None, int | None]:
        """Where the steps lie, unless they are JSON inside text. The next guess learns from it."""
        if self.layout.before:
            return None, None
        if not self.layout.steps:
            return 0, len(record)
        for key in re.finditer(re.escape(self.layout.steps[-1].encode()) + rb'"\s*:\s*', record):
            if record.startswith(found, start := key.end()):
                self._credit -= 1
                self._before = b""
                following = _FOLLOWING.match(record, start + len(found))
                if following and self._key is not None and self._credit > 0:
                    self._before, self._after = key[0] + b"[", b"]" + following[0]
                return start, len(found)
        return None, None


def nest(flat: pl.Series, lengths: pl.Series) -> pl.Series:
    """Values that lie end to end, as lists of these lengths."""
    import pyarrow as pa

    values = flat.rechunk().to_arrow()
    ends = np.concatenate([[0], np.cumsum(lengths.to_numpy(), dtype=np.int64)])
    offsets = pa.Array.from_buffers(pa.int64(), len(ends), [None, pa.py_buffer(ends)])
    return pl.Series(pa.LargeListArray.from_arrays(offsets, values))


def _lists(flat: list[int], lengths: Sequence[int]) -> pl.Series:
    return nest(pl.Series(flat, dtype=pl.UInt32), pl.Series(lengths, dtype=pl.Int64))


def _columns(rows: Iterable[tuple[Any, ...]], width: int) -> list[list[Any]]:
    """Return the first `width` columns of these rows, of which there may be none."""
    return list(map(list, islice(zip(*rows, strict=False), width))) or [[] for _ in range(width)]
