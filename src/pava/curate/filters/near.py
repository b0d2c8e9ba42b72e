"""Near-duplicates, proposed by MinHash signatures of n-grams and confirmed on the text."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from importlib.metadata import version
from math import ceil, sqrt
from uuid import uuid4

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pava.contracts.filters import Filter
from pava.core import fields, lock
from pava.core.spill import Table
from pava.curate import batches, cells, grams
from pava.curate.filters.state import FilterState
from pava.curate.model import Action
from pava.indexing import reread, scan
from pava.indexing.parse import record_digest
from pava.indexing.reread import Item

_SLOTS = 256
_GRAM = 16
_CROWD = 16
"""A key leads to this many survivors at most. Text that more of them share tells none apart."""
_SURE = 6
"""An estimate this many standard errors above the threshold is not confirmed."""
_SKETCH = np.dtype([("signature", "<u2", _SLOTS), ("digest", "V16")])
Signatures = NDArray[np.uint16]


def repeats(state: FilterState, rule: Filter) -> Action:
    assert rule.near_dedupe
    names, items = rule.near_dedupe.of, cells.without(state.items()).frame()
    texts = scan.cached(
        *(state.project, state.index, items, partial(_sketches, names)),
        rule=("minhash", version("rensa")),
        label=rule.name,
        columns=names,
    )
    rows = (texts != "").arg_true()
    if batch := state.project.contract.batch:
        rows = rows.gather(batches.seniority(state.items().take(rows), batch))
    packed = b"".join(texts.gather(rows).str.decode("base64"))
    sketches, least = np.frombuffer(packed, _SKETCH), rule.near_dedupe.similarity
    exact = _Exact(state, Table.of(items).take(rows), names, sketches["digest"])
    sure = least + _SURE * sqrt(least * (1 - least) / _SLOTS)
    pairs = _twins(
        sketches["signature"],
        least,
        lambda row, other, estimate: estimate if estimate > sure else exact.similarity(row, other),
    )
    exact.remember()
    twin, reason = (pl.Series([], dtype=pl.String).clear(items.height) for _ in range(2))
    if pairs:
        later, first, alike = map(list, zip(*pairs, strict=True))
        twin.scatter(rows.gather(later), items[fields.ID].gather(rows.gather(first)))
        reason.scatter(rows.gather(later), [f"similarity {share:.2f}" for share in alike])
    state.drop(twin.is_not_null(), reason=reason, twin=twin)
    return "dedupe"


class _Exact:
    """The Jaccard index of two rows' n-grams. Like a scan's result, it is kept between runs."""

    def __init__(
        self, state: FilterState, rows: Table, names: tuple[str, ...], digests: NDArray[np.void]
    ) -> None:
        self.project, self.index = state.project, state.index
        self.rows, self.names, self.digests = rows, names, digests
        self.name = f"jaccard-{_GRAM}"
        self.known: dict[bytes, str] = dict(self.index.scans.read(self.name).iter_rows())
        self.used: dict[bytes, str] = {}
        self._grams_of = lru_cache(128)(self._read)

    def similarity(self, row: int, other: int) -> float:
        if self.digests[row] == self.digests[other]:
            return 1.0
        if not (found := self.known.get(key := self.digests[[row, other]].tobytes())):
            ours, theirs = self._grams_of(row), self._grams_of(other)
            shared = int(grams.among(ours, theirs).sum())
            found = str(shared / (len(ours) + len(theirs) - shared))
        self.used[key] = found
        return float(found)

    def remember(self) -> None:
        schema = {"key": pl.Binary, "value": pl.String}
        results = pl.DataFrame(list(self.used.items()), schema, orient="row")
        self.index.scans.keep(self.name, results, changed=bool(self.used.keys() - self.known))

    def _read(self, row: int) -> grams.Hashes:
        request, frame = self._readable
        (item,) = reread.items(request, frame.slice(row, 1))
        return _grams(_text(item, self.names))

    @cached_property
    def _readable(self) -> tuple[reread.Request, pl.DataFrame]:
        folder = self.project.cache_dir / lock.SCRATCH / uuid4().hex
        rows = scan.spooled(self.project, self.index, self.rows, folder)
        request = scan.request(self.project, self.index, rows, self.names)
        return request, request.frame()


def _twins(
    signatures: Signatures, least: float, measure: Callable[[int, int, float], float]
) -> list[tuple[int, int, float]]:
    """Return each row that is like an earlier survivor, with the first such, and their similarity.

    Only survivors are compared with, so that a chain of small changes drops nothing unlike them.
    Among many pairs, some estimate is too high by chance, so `measure` has the last word.
    """
    survivors: defaultdict[int, list[int]] = defaultdict(list)
    pairs = []
    for row, own in _rare_keys(signatures, _SLOTS - ceil(least * _SLOTS)):
        earlier = sorted(set().union(*(survivors[key] for key in own)))
        alike = np.count_nonzero(signatures[earlier] == signatures[row], axis=1) / _SLOTS
        for at in np.flatnonzero(alike >= least):
            if (share := measure(row, earlier[at], float(alike[at]))) >= least:
                pairs.append((row, earlier[at], share))
                break
        else:
            for key in own:
                if len(survivors[key]) < _CROWD:
                    survivors[key].append(row)
    return pairs


def _rare_keys(signatures: Signatures, differing: int) -> Iterator[tuple[int, list[int]]]:
    """Yield rows with their rarest keys, less those that no other row has.

    A key is a place in the signature with its value. Two rows that differ in at most d places
    share one of the d + 1 rarest keys of each, so a prompt that all rows have is not looked up.
    """
    # Two slots make a value that rows do not share by chance.
    values = signatures.view("<u4") if differing < _SLOTS // 2 else signatures
    ranks = np.empty(values.shape, np.uint32)
    for place in range(values.shape[1]):
        _, which, counts = np.unique(values[:, place], return_inverse=True, return_counts=True)
        ranks[:, place] = np.minimum(counts, 1 << 16)[which] * _SLOTS + place
    ranks.partition(differing, axis=1)
    rarest = ranks[:, : differing + 1]
    for row in np.flatnonzero(rarest[:, -1] >= 2 * _SLOTS).tolist():
        places = rarest[row, rarest[row] >= 2 * _SLOTS] % _SLOTS
        yield row, (values[row, places].astype(np.int64) * _SLOTS + places).tolist()


def _sketches(names: tuple[str, ...], items: list[Item]) -> list[str]:
    """Return each item's `_SKETCH` in base64, which is empty if it has no text to compare."""
    from rensa import RMinHash  # type: ignore[import-untyped,unused-ignore]

    texts = [_text(item, names) for item in items]
    sets = [_grams(text) for text in texts]
    edges = [0, *np.cumsum([len(each) for each in sets]).tolist()]
    matrix = RMinHash.digest_matrix_from_flat_token_hashes(np.concatenate(sets), edges, _SLOTS, 0)
    # A minimum's high bits are mostly zero, and its low 16 tell values apart well enough.
    short = np.array(matrix.to_rows(), np.uint32).astype("<u2")
    return [
        b64encode(row.tobytes() + record_digest(text)).decode() if text else ""
        for row, text in zip(short, texts, strict=True)
    ]


def _grams(text: bytes) -> grams.Hashes:
    return grams.distinct(grams.hashes(text.ljust(_GRAM), _GRAM))


def _text(item: Item, names: tuple[str, ...]) -> bytes:
    return b"".join(_letters(item, name) for name in names)


def _letters(item: Item, name: str) -> bytes:
    if name != item.request.steps_name:
        cell = item.cell(name)
        return b"" if cell is None or bytes(cell) == b"null" else grams.letters(cell)
    # A long system prompt that all items share would make them all alike.
    messages = (message.written or message for message in item.trajectory().messages)
    own = (message for message in messages if message.role != "system" and not message.given)
    return grams.letters("\n".join(piece for message in own for piece in message.pieces()))
