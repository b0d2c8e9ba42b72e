"""Fisher's exact test."""

from pava.stats.exact import hypergeometric


def fisher_less(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """One-sided p against the first group's rate being the lower: P(X <= hits).

    X is hypergeometric given both margins, which assumes that items are exchangeable.
    """
    total = hits + other_hits
    if hits >= min(size, total):
        return 1.0
    least, chances = hypergeometric(size + other_size, total, size)
    return min(1.0, float(chances[: hits - least + 1].sum()))
