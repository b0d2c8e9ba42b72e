"""The rule set, compiled twice: as prefilters that rule text out fast, and as the full rules.

Compiling takes seconds, so both are kept in the user's cache folder, as byte code would be.
"""

import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pava.core import storage
from pava.core.secrets import disguises

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

_Pattern = tuple[str, int, int]
"""A regex, its kind, and Hyperscan's flags."""
_OWN_RULES = Path(__file__).with_name("rules.yaml")
_TOGETHER = 32 << 10
_PREFILTER, _WRAP, _PERCENT = range(3)
_UNDO = {_WRAP: disguises.joined, _PERCENT: disguises.unquoted}
_AROUND = 192
_SHORT = 8 << 10
_ALL_TRUE = np.frombuffer(b"\1" * 8, np.uint64)[0]
_local = threading.local()


@cache
def identity() -> str:
    """A digest of all that decides what is found."""
    own = (_OWN_RULES, *sorted(_OWN_RULES.parent.glob("*.py")))
    return storage.digest_of(rule_set(), [path.read_bytes() for path in own])


def rule_set() -> str:
    return f"Kingfisher {version('kingfisher-secret-scanner')}"


@cache
def scanner() -> "Scanner":
    """Only matches text. Kingfisher's validator, which calls providers, is never built."""
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules([_OWN_RULES], cache_dir=_folder() / "kingfisher"), base64=False)


def regexes() -> dict[str, str]:
    """Each rule that can report a secret in text that has no file name."""
    rules = scanner().rules
    details = (rules.detail(rule["id"]) for rule in rules.metadata() if rule["visible"])
    return {rule["id"]: rule["detection_regex"] for rule in details if not rule["path"]}


def prepare() -> None:
    """Compiles here, so that workers need not each do it."""
    _databases()


def may_hold(data: bytes) -> bool:
    """False only if no rule can match this text, however it is disguised or escaped as JSON."""
    return _has_cue(data) or _has_base64(data)


def each_may_hold(texts: Sequence[bytes]) -> list[bool]:
    """`may_hold` for each."""
    cued, encoded = _each(_has_cue, texts, _TOGETHER), _each(_has_base64, texts, 8 * _TOGETHER)
    return list(map(max, cued, encoded))


def prefilter_ends(data: bytes) -> tuple[list[int], list[int]]:
    """Return where part of a secret may end, and apart from that where text in base64 does."""
    hits = _hits(data, first=False)
    prefilters = [end for kind, end in hits if kind == _PREFILTER] + list(
        _behind_disguises(data, hits)
    )
    return prefilters, _base64_ends(data, first=False)


def _each(test: Callable[[bytes], bool], texts: Sequence[bytes], together: int) -> list[bool]:
    """Test each text. Short ones are first ruled out so many bytes together, which saves calls."""
    step = together * len(texts) // (sum(map(len, texts)) + 1)
    if step < 4:
        return list(map(test, texts))
    found: list[bool] = []
    for start in range(0, len(texts), step):
        group = texts[start : start + step]
        found += map(test, group) if test(b"".join(group)) else [False] * len(group)
    return found


def _has_cue(data: bytes) -> bool:
    hits = _hits(data, first=True)
    return bool(hits) and (hits[-1][0] == _PREFILTER or any(_behind_disguises(data, hits)))


def _has_base64(data: bytes) -> bool:
    return bool(_base64_ends(data, first=True))


def _base64_ends(data: bytes, first: bool) -> list[int]:
    """Return where each match of `BASE64_TEXT` ends, or only the first.

    The pattern has no literal, so Hyperscan must look at every byte, and is given few. A match has
    24 bytes or more, none below "+". So it fills two words of 8 bytes, and ends in those nearby.
    """
    if len(data) < _SHORT:
        return [end for _, end in _hits(data, first, base64=True)]
    words = np.frombuffer(data, np.uint64, len(data) // 8)
    full = (words.view(np.int8) >= ord("+")).view(np.uint64) == _ALL_TRUE
    pairs, near = full[1:] & full[:-1], np.zeros(len(words) + 2, np.bool_)
    for shift in range(4):
        near[shift : shift + len(pairs)] |= pairs
    near[-2] = True  # The last bytes fill no word, and must stay behind the one that they follow.
    kept = np.flatnonzero(near[1:-1])
    hits = _hits(words[kept].tobytes() + data[words.nbytes :], first, base64=True)
    places = np.append(kept, len(words)) * 8 if hits else kept
    return [int(places[(end - 1) // 8]) + (end - 1) % 8 + 1 for _, end in hits]


def _behind_disguises(data: bytes, hits: list[tuple[int, int]]) -> Iterator[int]:
    """Yield the line breaks and percent escapes that hide a match of the prefilter."""
    for kind, undo in _UNDO.items():
        checked, is_suspect = -_AROUND, False
        for end in (end for each, end in hits if each == kind):
            if end > checked + _AROUND // 3:
                near = undo(data[max(0, end - _AROUND) : end + _AROUND])
                kinds = (each for each, _ in _hits(near, first=True))
                checked, is_suspect = end, _PREFILTER in kinds or _has_base64(near)
            if is_suspect:
                yield end


def _hits(data: bytes, first: bool, *, base64: bool = False) -> list[tuple[int, int]]:
    """Return the kind and end of each match, or of those up to the first prefilter's."""
    import hyperscan

    hits: list[tuple[int, int]] = []

    def found(kind: int, start: int, end: int, flags: int, context: object) -> bool:
        hits.append((kind, end))
        return first and kind == _PREFILTER

    if not hasattr(_local, "scratch"):
        _local.scratch = [hyperscan.Scratch(database) for database in _databases()]
    try:  # noqa: SIM105 (this runs once for each item)
        _databases()[base64].scan(data, found, scratch=_local.scratch[base64])
    except hyperscan.ScanTerminated:
        pass
    return hits


@cache
def _databases() -> tuple[Any, Any]:
    """Return the database of the cues, and that of text in base64."""
    encoded = [(disguises.BASE64_TEXT, _PREFILTER, 0)]
    return _database("prefilters", _cues), _database("base64", lambda: encoded)


def _cues() -> list[_Pattern]:
    import hyperscan

    from pava.core.secrets import prefilters

    patterns = {prefilters.ESCAPED_ASCII}.union(*map(prefilters.of, regexes().values()))
    disguised = [(disguises.PERCENT, _PERCENT, 0), (disguises.WRAP, _WRAP, 0)]
    return [
        *((pattern, _PREFILTER, hyperscan.HS_FLAG_DOTALL) for pattern in sorted(patterns)),
        *disguised,
    ]


def _database(name: str, patterns: Callable[[], list[_Pattern]]) -> Any:
    import hyperscan

    key = storage.digest_of(identity(), version("hyperscan"), platform.machine())[:32]
    path = _folder() / f"{name}-{key}"
    with suppress(OSError, hyperscan.error):
        if stored := storage.read_checksummed(path):
            database = hyperscan.loadb(stored, hyperscan.HS_MODE_BLOCK)
            hyperscan.Scratch(database)  # Fails if it was compiled for another processor.
            return database
    regexes, kinds, flags = zip(*patterns(), strict=True)
    database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
    database.compile([regex.encode() for regex in regexes], ids=list(kinds), flags=list(flags))
    with suppress(OSError):
        storage.write_checksummed(path, hyperscan.dumpb(database))
    return database


def _folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("pava")
