"""Evidence about the number of phantoms that holds however the sample's size was chosen.

Items are read in a random order that was fixed before any label. If F of the N items are phantoms,
k phantoms among the first n have the likelihood L(F) = (F)_k·(N−F)_(n−k), in falling factorials.
E is a mixture of L at smaller counts over L(F), and G a mixture at larger counts over L(F). With F
phantoms each is a nonnegative supermartingale, so the chance that it ever reaches T is at most 1/T,
whenever and however often one looks (Waudby-Smith and Ramdas, 2020).
"""

from collections.abc import Callable
from functools import lru_cache
from math import lgamma, log, pi

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pava.stats.model import TIE, Floats, Side

Counts = NDArray[np.int64]

_FEWER, _FEWER_WEIGHTS = np.array([0, 0.25, 0.5, 0.75]), np.log([0.2, 0.3, 0.4, 0.1])
_MORE, _MORE_WEIGHTS = np.array([1.25, 1.5, 2, 4]), np.log([0.1, 0.3, 0.4, 0.2])
_STIRLING_ERRORS = np.array(
    [lgamma(x) - (x - 0.5) * log(x) + x - log(2 * pi) / 2 if x else 0 for x in range(64)]
)
_GRID = 2048
_TABLED = 1 << 13
"""Up to this size, a difference of two log factorials is good to a fiftieth of `TIE`."""
_LOG_FACTORIALS = np.array([*map(lgamma, range(1, _TABLED + 2))])


def log_e(size: int, phantoms: ArrayLike, n: ArrayLike, k: ArrayLike) -> Floats:
    """Return the log of the evidence for fewer than `phantoms`, after k in the first n items."""
    count = np.asarray(phantoms, dtype=np.float64)
    fewer = np.floor(count[..., None] * _FEWER)
    certain = np.subtract(n, k) > size - count
    return np.where(certain, np.inf, _log_ratio(size, count, fewer, _FEWER_WEIGHTS, n, k))


def log_g(size: int, phantoms: ArrayLike, n: ArrayLike, k: ArrayLike) -> Floats:
    """Return the log of the evidence for at least `phantoms`, after k in the first n items."""
    count = np.asarray(phantoms, dtype=np.float64)
    more = np.minimum(size, np.ceil(count[..., None] * _MORE))
    certain = np.asarray(k) >= count
    return np.where(certain, np.inf, _log_ratio(size, count - 1, more, _MORE_WEIGHTS, n, k))


def most_phantoms(size: int, prefixes: Counts, threshold: float) -> int:
    """Return F_up: the most phantoms against which E reached the threshold at no prefix.

    The rows of `prefixes` are n and k, with the longest prefix last.
    """
    return _bound("high", size, prefixes.astype(np.int64).tobytes(), threshold)


def least_phantoms(size: int, prefixes: Counts, threshold: float) -> int:
    """Return F_low: the fewest phantoms against which G reached the threshold at no prefix."""
    return _bound("low", size, prefixes.astype(np.int64).tobytes(), threshold)


@lru_cache(maxsize=1 << 14)  # The audit and the ledger each ask for every pool's bounds.
def _bound(side: Side, size: int, prefixes: bytes, threshold: float) -> int:
    n, k = np.frombuffer(prefixes, np.int64).reshape(2, -1)

    def excluded(phantoms: Counts) -> NDArray[np.bool_]:
        return reaches(log_e(size, phantoms[:, None], n, k).max(axis=1), threshold)

    def plausible(phantoms: Counts) -> NDArray[np.bool_]:
        return ~reaches(log_g(size, phantoms[:, None] + 1, n, k).max(axis=1), threshold)

    if side == "low":
        return search(int(k[-1]), size, plausible, len(n))
    certain = size - int(n[-1] - k[-1])
    return search(1, certain + 1, excluded, len(n)) - 1


def phantom_bounds(size: int, n: int, k: int, side: Side, levels: Floats) -> Floats:
    """Return F_up ("high") or F_low after k in n, at the threshold 1/u for each level u.

    In a large population the bounds are rounded outwards, to a grid over their range.
    """
    prefix, extreme = np.array([[n], [k]]), 1 / levels.min()
    if side == "high":
        grid = _grid(k, most_phantoms(size, prefix, extreme) + 1)
        logs, inwards = log_e(size, grid, n, k), -1
    else:
        grid = np.minimum(_grid(size - n + k, least_phantoms(size, prefix, extreme) - 1), size - 1)
        logs, inwards = log_g(size, grid + 1, n, k), 1
    settled = np.minimum.accumulate(logs[::-1])[::-1]
    return np.asarray(grid[np.searchsorted(settled, -np.log(levels * TIE))] + inwards)


def _grid(first: int, last: int) -> Floats:
    return np.linspace(first, last, min(_GRID, abs(last - first) + 1)).round()


def search(low: int, high: int, holds: Callable[[Counts], NDArray[np.bool_]], cost: int = 1) -> int:
    """Return the first number from which a condition holds. It is taken to hold at `high`."""
    width = max(1, min(48, 256 // cost))
    while low < high:
        tried = low + (high - low) * np.arange(1, width + 1) // (width + 1)
        first = int(np.append(holds(tried), True).argmax())
        low = int(tried[first - 1]) + 1 if first else low
        high = int(tried[first]) if first < width else high
    return high


def reaches(logs: Floats, threshold: float) -> NDArray[np.bool_]:
    """Return whether each log of evidence is at the threshold or beyond it."""
    return logs >= log(threshold / TIE)


def _log_ratio(
    size: int, null: Floats, others: Floats, weights: Floats, n: ArrayLike, k: ArrayLike
) -> Floats:
    """Return log(Σ w·L(other)/L(null)), and −∞ where the null cannot give the answers."""
    counts = np.concatenate([null[..., None], others], axis=-1)
    logs = log_likelihood(size, counts, np.asarray(n)[..., None], np.asarray(k)[..., None])
    below = np.where(np.isinf(logs[..., 0]), np.inf, logs[..., 0])
    return np.asarray(np.logaddexp.reduce(logs[..., 1:] + weights, axis=-1) - below)


def log_likelihood(size: int, phantoms: Floats, n: ArrayLike, k: ArrayLike) -> Floats:
    """Return log L(F) for each count F of phantoms."""
    falling = _log_falling if size > _TABLED else _tabled_log_falling
    return falling(phantoms, k) + falling(size - phantoms, np.subtract(n, k))


def _tabled_log_falling(a: Floats, j: ArrayLike) -> Floats:
    rest = np.subtract(a, j).astype(np.intp)
    whole = _LOG_FACTORIALS.take(a.astype(np.intp), mode="clip")
    return np.where(rest < 0, -np.inf, whole - _LOG_FACTORIALS.take(rest, mode="clip"))


def _log_falling(a: Floats, j: ArrayLike) -> Floats:
    """Return log (a)_j. Stirling's series is subtracted term by term, which loses no digits."""
    x = np.maximum(a, 0) + 1.0
    y = np.maximum(np.subtract(x, j), 1)
    steps = x - y
    logs = steps * (np.log(x) - 1) + (y - 0.5) * np.log1p(steps / y)
    return np.where(a < np.asarray(j), -np.inf, logs + _stirling_error(x) - _stirling_error(y))


def _stirling_error(x: Floats) -> Floats:
    exact = _STIRLING_ERRORS[np.minimum(x, 63).astype(np.intp)]
    return np.where(x < 64, exact, (1 / 12 - 1 / (360 * x * x)) / x)
