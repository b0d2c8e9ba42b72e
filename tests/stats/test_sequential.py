from fractions import Fraction
from itertools import combinations
from math import ceil, comb, perm

import numpy as np
import pytest

from pava.stats import anytime, exact, melded
from pava.stats.model import Stratum
from pava.stats.sequential import (
    FALSE,
    TRUE,
    UNANSWERED,
    Claim,
    likely_labels,
    shortest_pass,
    standing,
)


def answers(text):
    return np.array(["ftu?".index(letter) for letter in text], dtype=np.int8)


def fewest_labels(claim):
    """The unanswered items of the shortest prefix that could pass."""
    if (prefix := shortest_pass(claim)) is None:
        return None
    return prefix - int((claim.answers[:prefix] != UNANSWERED).sum())


def likelihood(size, phantoms, n, k):
    return perm(phantoms, k) * perm(size - phantoms, n - k)


def e(size, phantoms, n, k):
    if n - k > size - phantoms:
        return np.inf
    if k >= phantoms:
        return 0
    top = sum(w * likelihood(size, phantoms * q // 4, n, k) for q, w in enumerate((2, 3, 4, 1)))
    return Fraction(top, 10 * likelihood(size, phantoms, n, k))


def g(size, phantoms, n, k):
    if k >= phantoms:
        return np.inf
    mixture = ((1.25, 1), (1.5, 3), (2, 4), (4, 2))
    top = sum(w * likelihood(size, min(size, ceil(x * phantoms)), n, k) for x, w in mixture)
    return top and Fraction(top, 10 * likelihood(size, phantoms - 1, n, k))


def most(size, given, threshold):
    """F_up by its definition, over every prefix and every count."""
    prefixes = [(n, int((given[:n] != TRUE).sum())) for n in range(len(given) + 1)]
    return max(f for f in range(size + 1) if all(e(size, f, *p) < threshold for p in prefixes))


def least(size, given, threshold):
    prefixes = [(n, int((given[:n] == FALSE).sum())) for n in range(len(given) + 1)]
    counts = range(size + 1)
    return min(f for f in counts if all(g(size, f + 1, *p) < threshold for p in prefixes))


@pytest.mark.parametrize(
    ("log_of", "counts", "expected"),
    [
        (anytime.log_e, (1000, 101, 36, 0), 19.1436),
        (anytime.log_e, (1000, 101, 100, 3), 30.9035),
        (anytime.log_e, (1000, 101, 100, 10), 0.103939),
        (anytime.log_e, (100, 11, 50, 1), 59.3907),
        (anytime.log_e, (100_000, 5001, 200, 2), 58.3518),
        (anytime.log_g, (1000, 101, 10, 5), 39.3431),
        (anytime.log_g, (1000, 101, 50, 10), 6.56483),
        (anytime.log_g, (1000, 101, 100, 20), 80.6732),
    ],
)
def test_worked_evidence(log_of, counts, expected):
    assert np.exp(log_of(*counts)) == pytest.approx(expected, rel=5e-6)


@pytest.mark.parametrize(
    ("size", "target", "first"),
    [
        (100, 0.9, [30, 45, 56, 67, 74, 81, 92]),
        (1000, 0.9, [39, 66, 82, 98, 113, 128, 143]),
        (100_000, 0.9, [41, 69, 86, 103, 119, 136, 152]),
        (100_000, 0.95, [83, 141, 176, 210, 243, 275, 307]),
    ],
)
def test_the_first_prefix_that_passes(size, target, first):
    for k, n in enumerate(first):
        assert shortest_pass(Claim(size, target, answers("u" * k))) == n
        assert standing(Claim(size, target, answers("u" * k + "t" * (n - k - 1)))).state == "open"
        passed = standing(Claim(size, target, answers("u" * k + "t" * (n - k + 1))))
        assert (passed.state, passed.prefix) == ("pass", n)


@pytest.mark.parametrize(
    ("size", "too_many", "expected"),
    [(100, 11, 0.0349), (1000, 101, 0.0388), (100_000, 10_001, 0.0380), (100_000, 5001, 0.0381)],
)
def test_the_exact_chance_of_a_false_pass_without_any_pause(size, too_many, expected):
    longest = min(size, 3000)
    k = np.arange(min(too_many, 400) + 1)
    chances, passed = (k == 0).astype(float), 0.0
    for n in range(1, longest + 1):
        moved = chances * (too_many - k) / (size - n + 1)
        chances = chances - moved + np.append(0, moved[:-1])
        live = np.flatnonzero(chances > 0)[:8]
        ends = live[anytime.reaches(anytime.log_e(size, too_many, n, live), 25)]
        passed += chances[ends].sum()
        chances[ends] = 0
    assert passed == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("size", [anytime._TABLED, anytime._TABLED + 1, 10**7])
def test_no_digits_are_lost_among_many_items(size):
    counts = (size, size // 10 + 1, 3000, 200)
    assert np.exp(anytime.log_e(*counts)) == pytest.approx(float(e(*counts)), rel=1e-10)


@pytest.mark.parametrize("size", [1, 2, 9, 30])
def test_the_evidence_equals_its_definition_in_exact_fractions(size):
    cases = [(f, n, k) for f in range(1, size + 1) for n in range(size + 1) for k in range(n + 1)]
    for log_of, defined in ((anytime.log_e, e), (anytime.log_g, g)):
        expected = [float(defined(size, *case)) for case in cases]
        assert np.exp(log_of(size, *np.array(cases).T)) == pytest.approx(expected, rel=1e-9)


def test_the_bounds_equal_their_definition():
    rng, compared = np.random.default_rng(0), 0
    for _ in range(120):
        size = int(rng.integers(2, 50))
        given = rng.choice(4, rng.integers(size), p=rng.dirichlet([2, 8, 0.3, 0.3])).astype(np.int8)
        high, low = most(size, given, 25), least(size, given, 20)
        if low <= high:
            found, compared = standing(Claim(size, 0.8, given)), compared + 1
            assert (found.low, found.high) == ((size - high) / size, (size - low) / size)
    assert compared > 100


def test_whatever_excludes_a_count_excludes_every_count_beyond_it():
    """So a search finds the bounds, and a bound misses only if the true count is excluded."""
    rng = np.random.default_rng(1)
    for _ in range(300):
        size = int(rng.integers(2, 1500))
        n = int(rng.integers(min(size, 300) + 1))
        k, counts = rng.binomial(n, rng.random() ** 3), np.arange(1, size + 1)
        for threshold in (20, 25, 40, 400):
            above = anytime.reaches(anytime.log_e(size, counts, n, k), threshold)
            below = anytime.reaches(anytime.log_g(size, counts, n, k), threshold)
            assert list(above) == sorted(above) and list(below) == sorted(below, reverse=True)


def test_repair_passes_falsely_in_under_one_order_in_25():
    size, phantoms, wrong = 14, 4, 0
    for places in combinations(range(size), phantoms):
        given = np.array([place not in places for place in range(size)], dtype=np.int8)
        for n in range(5, size):
            found = int(n - given[:n].sum())
            if (size - phantoms) / (size - found) >= 0.8:
                break
            if fewest_labels(Claim(size, 0.8, given[:n], found)) == 0:
                wrong += 1
                break
    assert 0 < wrong <= comb(size, phantoms) / 25


def test_removing_known_phantoms_repairs_a_small_pool():
    given = answers("tttttf" * 14)
    assert standing(Claim(100, 0.9, given)).state == "fail"
    repaired = standing(Claim(100, 0.9, given, removed=14))
    assert (repaired.state, repaired.by_repair) == ("pass", True)
    assert repaired.low == (100 - most(100, given, 25)) / 86
    assert not standing(Claim(1000, 0.9, answers("t" * 60 + "f"), removed=1)).by_repair


def test_items_that_left_or_arrived_count_against_both_bounds():
    found = standing(Claim(100, 0.9, answers("f" * 5 + "t" * 95), left=10, arrived=10))
    assert (found.state, found.low, found.high) == ("open", 0.85, 1)


def test_a_gap_counts_against_a_pass_and_never_for_a_fail_or_a_pause():
    claim = Claim(1000, 0.9, answers("?" * 10 + "t" * 50))
    assert (standing(claim, expected=0.95).state, fewest_labels(claim)) == ("open", 10)


def test_a_fail_takes_more_evidence_among_more_pools():
    claim = Claim(1000, 0.9, answers("tf" * 5))
    assert (standing(claim).state, standing(claim).prefix) == ("fail", 10)
    assert standing(claim, pools=2).state == "open"


def test_a_pause_is_at_wald_s_boundary_and_is_no_dead_end():
    # Each phantom halves L(F1)/L(F0), and each true item raises it by 0.95/0.90.
    states = {"tuu": "open", "tuuu": "paused", "tuuu" + "t" * 20: "open", "uuu" + "t" * 100: "pass"}
    for text, state in states.items():
        assert standing(Claim(10**5, 0.9, answers(text)), expected=0.95).state == state
    assert standing(Claim(10**5, 0.9, answers("tuuu")), pools=12, expected=0.95).state == "open"


def test_a_lucky_pass_does_not_survive_its_refutation_nor_an_unlucky_fail():
    assert standing(Claim(10**5, 0.9, answers("t" * 41 + "ttf" * 100))).state == "fail"
    assert standing(Claim(10**5, 0.9, answers("f" * 5 + "t" * 300))).state == "pass"


def test_a_census_of_millions_is_exact():
    given = np.ones(1_000_000, dtype=np.int8)
    given[9::10] = FALSE
    found = standing(Claim(len(given), 0.9, given))
    assert (found.state, found.low, found.high) == ("pass", 0.9, 0.9)
    assert standing(Claim(len(given), 0.9000001, given)).state == "fail"


def test_nothing_passes_sooner_than_the_fewest_labels():
    rng = np.random.default_rng(2)
    for _ in range(40):
        given = np.append(rng.choice(4, 30, p=[0.04, 0.7, 0.02, 0.24]), [UNANSWERED] * 170)
        fewest, gaps = fewest_labels(Claim(200, 0.9, given)), np.flatnonzero(given == UNANSWERED)
        given[gaps[: fewest - 1]] = TRUE
        assert standing(Claim(200, 0.9, given)).state != "pass"
        given[gaps[fewest - 1]] = TRUE
        assert standing(Claim(200, 0.9, given)).state == "pass"
    assert fewest_labels(Claim(20, 0.9, answers("uuu"))) is None


@pytest.mark.parametrize(
    ("size", "every", "seen"), [(10**5, 25, 50), (10**5, 50, 50), (100, 7, 28)]
)
def test_the_forecast_is_near_what_a_steady_rate_of_phantoms_takes(size, every, seen):
    given = (np.arange(min(size, 500)) % every != every // 2).astype(np.int8)

    def after(n):
        return Claim(size, 0.9, given[:n], removed=int((given[:n] == FALSE).sum()))

    taken = next(n for n in range(seen, 500) if fewest_labels(after(n)) == 0)
    assert seen + likely_labels(after(seen)) == pytest.approx(taken, rel=0.1)
    assert likely_labels(after(taken)) == 0


@pytest.mark.parametrize("counts", [(60, 20, 17), (1000, 39, 39), (1000, 50, 0), (10**7, 200, 190)])
def test_a_stopped_stratum_s_distribution_is_made_of_its_bounds(counts):
    stopped, fixed = Stratum(*counts, sequential=True), Stratum(*counts)
    lows, highs = (np.resize(melded.quantiles(stopped, s), melded.POINTS) for s in ("low", "high"))
    for rank in (0, 273, 2000):
        level, slack = (rank + 0.5) / melded.POINTS, counts[0] // 2000
        low, high = (exact.bound(stopped, side, level) for side in ("low", "high"))
        assert 0 <= low - lows[rank] <= slack
        assert 0 <= highs[-1 - rank] - high <= slack
        assert low <= exact.bound(fixed, "low", level) <= exact.bound(fixed, "high", level) <= high
    assert exact.bound(stopped, "low", 0.025) < exact.bound(fixed, "low", 0.025) or not counts[2]
