"""What to tell a user whose audit has stopped without a pass. Every command says the same."""

from pava.audit.progress import Progress
from pava.errors import count

SUGGEST = "Run `pava suggest`, which looks for a filter or a `select` that would pass."
ON_BLOCK = "Set `pools.on_block: withhold` in the contract to release what passes."
_REPAIR = "Run `pava sample --continue` to label on: what is labelled false is dropped."
_REDRAW = "Run `pava sample --new-round` to draw from what is there now."
_REOPENS = "That reopens the whole pool. What has passed ships without it."
_RESELECT = "Select by a better score, and run `pava sample --new-round`."
_NEW_RULE = 400
"""About the labels that it takes to certify a rule that was chosen from the labels."""


def corpus(*, several: bool, sampled: bool = True) -> str:
    """Return what to do about the claim on the corpus, which has `several` pools or one."""
    ways = ["Withhold the weakest pools with `pools.withhold`." if several else SUGGEST]
    return _either([*ways, _REPAIR] if sampled else ways)


def without_labels(otherwise: str, *, rest_could_ship: bool) -> str:
    """Return what to do where the data holds the truth, so that labels cannot help."""
    return _either([ON_BLOCK, otherwise] if rest_could_ship else [otherwise])


def stopped(progress: Progress, otherwise: str = SUGGEST) -> tuple[str, str]:
    """Return why labelling has stopped, with its figures, and then the ways on, cheapest first.

    `otherwise` is the way that changes the pool.
    """
    ways = [ON_BLOCK] if progress.rest_could_ship else []
    if progress.outdated:
        why = "`select` or its scores have changed since the sample was drawn."
        return why, "Undo that, or run `pava sample --new-round`, which must show more."
    if progress.selects and progress.own_state == "paused":
        if progress.thinned:
            return "So many items have left since the draw that no top share passes.", _REDRAW
        why = "The labels of `select.labels` do not certify even the smallest top share."
        return why, _either([*ways, otherwise, _RESELECT])
    if not progress.to_repair:
        return "No item is left to label.", "Settle the unsure labels."
    cost = f"would likely take {count(progress.to_repair, 'more label')}"
    if progress.thinned:
        why = f"So many items have left since the draw that a pass in this round {cost}."
        return why, f"{_REDRAW} {_REOPENS}" if progress.withholds else _REDRAW
    why = f"Labelling has paused, since a pass {cost}."
    if progress.state == "fail":
        why = f"The labels show too many phantoms. A pass by finding and dropping them {cost}."
    if costs := progress.withholding_costs:
        why += (
            " If the pools that have stopped are withheld, restarted or repaired, those that were "
            f"drawn with them likely need {count(costs, 'more label')}."
        )
    labels = dict.fromkeys(ways, 0) | {_REPAIR: progress.to_repair, otherwise: _NEW_RULE}
    return why, _either(sorted(labels, key=labels.__getitem__))


def _either(ways: list[str]) -> str:
    return " Or ".join([ways[0], *(way[0].lower() + way[1:] for way in ways[1:])])
