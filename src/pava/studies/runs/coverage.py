"""What each arm ran, how often it failed, and what it scored."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from pava.curate.attempts import EPISODE, RETRY
from pava.curate.model import Fault
from pava.stats import clusters
from pava.studies.runs.duplicates import RULES, Completions
from pava.studies.runs.episodes import DONE, Rollouts, by_task, differences
from pava.studies.runs.model import ArmFacts, ErrorGap, Sensitivity

_MOST_REASONS = 10


def arms(rollouts: Rollouts, completions: Completions) -> Iterator[ArmFacts]:
    retried = _tally(rollouts.records.filter(pl.col("rule") == RETRY))
    repeated = _tally(completions.repeated.unique(EPISODE))
    for (split,), episodes in sorted(completions.rewards().group_by("split"), key=lambda g: g[0]):
        names = episodes["arm"].unique().sort().to_list()
        reference = str(rollouts.baseline if rollouts.baseline in names else names[0])
        tasks = episodes["task"].unique().sort()
        tables = [by_task(episodes, rule, names) for rule in RULES]
        sealed = split == rollouts.runs.holdout and not any(repeated[split, n] for n in names)
        shown = rollouts.runs.reward is not None and not sealed
        groups = episodes.partition_by("arm", as_dict=True)
        short = _short(episodes)
        for column, arm in enumerate(names):
            own = groups[arm,]
            reasons = Counter(_reasons(own["failure"].drop_nulls()).sort())
            effects = [differences(t, column, names.index(reference)) for t in tables]
            compared = shown and arm != reference and len(effects[0]) > 0
            yield ArmFacts(
                split=split,
                arm=arm,
                tasks=own["task"].n_unique(),
                episodes=own.height,
                failed=reasons.total(),
                retried=retried[split, arm],
                duplicated=repeated[split, arm],
                reasons=dict(reasons.most_common(_MOST_REASONS)),
                missing=Fault.among(tasks, pl.Series(np.isnan(tables[0][:, column]))),
                short=Fault.among(short["task"], short["arm"] == arm),
                reward=Sensitivity(*(float(np.nanmean(t[:, column])) for t in tables))
                if shown
                else None,
                effect=Sensitivity(*(float(each.mean()) for each in effects)) if compared else None,
                reference=reference,
            )


def error_gaps(every: pl.DataFrame) -> Iterator[ErrorGap]:
    failing = every.with_columns(failed=(~DONE).cast(pl.Float64))
    for episodes in failing.partition_by("split"):
        names = episodes["arm"].unique().sort().to_list()
        table = by_task(episodes, "failed", names)
        rates = np.nanmean(table, axis=0)
        least, most = int(rates.argmin()), int(rates.argmax())
        if least != most:
            p = clusters.paired(differences(table, most, least)).p
            p = None if p is None else min(1.0, p * len(names) * (len(names) - 1) / 2)
            gap = float(rates[most] - rates[least])
            yield ErrorGap(episodes["split"][0], names[least], names[most], gap, p)


def _short(episodes: pl.DataFrame) -> pl.DataFrame:
    """Arms may differ in their number of samples by design, and so may tasks, but not both."""
    samples = pl.col("sample")
    sizes = episodes.group_by("task", "arm").agg(samples.n_unique())
    fewer = (samples < samples.max().over(key) for key in ("task", "arm"))
    return sizes.filter(fewer).sort("task")


def _reasons(failures: pl.Series) -> pl.Series:
    """Without request ids, which split a reason, or keys, which a report must not publish."""
    plain = failures.str.replace_all(r"[\w+/=-]*\d[\w+/=-]{15,}|[\w+/=-]{15,}\d[\w+/=-]*", "…")
    return plain.str.replace_all(r"\s+", " ").str.replace(r"^(.{79})..+", "${1}…")


def _tally(records: pl.DataFrame) -> Counter[tuple[str, str]]:
    sizes = records.group_by("split", "arm").len()
    return Counter({(split, arm): size for split, arm, size in sizes.iter_rows()})
