"""Tests a frozen ranking on the runs that its plan asked for."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from pava.contracts.runs import RankingRequire
from pava.curate.attempts import EPISODE, ids_in
from pava.errors import count
from pava.features.runs import result_store
from pava.features.runs.episodes import Rollouts, digest_of, gains, task_codes
from pava.features.runs.manifest import NEW_MASKS, Manifest, Role, episodes_of, load, staleness
from pava.features.runs.model import RankingVerdict, Result, thin
from pava.features.runs.subsets import (
    ADVICE,
    TITLES,
    Contrast,
    SubsetResult,
    Subsets,
    beats,
    signed,
)
from pava.findings import Decision, Finding
from pava.stats import masks
from pava.stats.clusters import Effect
from pava.stats.formatting import estimate

BINS = 5


class Bin(Struct, frozen=True):
    """The masks of one size in one quantile of the score."""

    episodes: int
    score: float
    gain: Effect


class Size(Struct, frozen=True):
    k: int
    episodes: int
    spearman: Effect
    bins: tuple[Bin, ...]


class Calibration(Struct, frozen=True):
    sizes: tuple[Size, ...]
    agreement: Effect
    """Within a task and size, how often the higher score had the higher gain. Chance is 0.5."""
    slope: Effect
    bias: Effect
    """Mean gain minus mean score."""
    error: float
    """The mean distance between a bin's gain and its score."""
    rmse: float
    """Of single episodes, whose own noise is most of it."""


def _calibrate(rows: pl.DataFrame, coefficients: Mapping[str, float], alpha: float) -> Calibration:
    """`rows` has a task, mask and gain for each episode."""
    ids = [ids_in(mask) for mask in rows["mask"]]
    score = np.array([sum(coefficients[name] for name in own) for own in ids]).round(12)
    size = np.array([len(own) for own in ids])
    gain, task = rows["gain"].to_numpy(), task_codes(rows)
    sizes = []
    for k in np.unique(size):
        own = rows.with_columns(score=score).filter(size == k)
        values = (own["score"].to_numpy(), own["gain"].to_numpy(), task_codes(own))
        bins = tuple(_bins(own, alpha))
        sizes.append(Size(int(k), own.height, masks.spearman(*values, alpha), bins))
    misses = (b.episodes * abs((b.gain.estimate or 0) - b.score) for s in sizes for b in s.bins)
    return Calibration(
        sizes=tuple(sizes),
        agreement=masks.agreement(score, gain, task, size, alpha),
        slope=masks.slope(score, gain, task, alpha),
        bias=masks.mean(gain - score, task, alpha),
        error=sum(misses) / len(gain),
        rmse=float(np.sqrt(((gain - score) ** 2).mean())),
    )


def _bins(rows: pl.DataFrame, alpha: float) -> Iterator[Bin]:
    score = rows["score"].to_numpy()
    place = np.searchsorted(np.quantile(score, np.arange(1, BINS) / BINS), score)
    for number in np.unique(place):
        own = rows.filter(place == number)
        gain = masks.mean(own["gain"].to_numpy(), task_codes(own), alpha)
        yield Bin(own.height, float(score[place == number].mean()), gain)


SLOPE_MARGIN = 0.25
_RANKING: dict[Decision, str] = {"pass": "useful", "fail": "harmful", "inconclusive": "not shown"}


class Conclusion(Struct, frozen=True):
    verdict: str
    message: str


class Conclusions(Struct, frozen=True):
    """None of these follows from another. Only the first decides."""

    ranking: Conclusion
    calibration: Conclusion
    direction: Conclusion
    cost: Conclusion


class Ranking(Result, frozen=True, kw_only=True):
    plan: int | None = None
    manifest: str | None = None
    """Its digest."""
    control: bool = False
    k: int | None = None
    tasks: int = 0
    unit: str | None = None
    conclusions: Conclusions | None = None
    subsets: tuple[SubsetResult, ...] = ()
    pairs: tuple[Contrast, ...] = ()
    matched: Contrast | None = None
    metrics: dict[str, dict[Role, Effect]] = {}
    """Top-K minus Random-K and Bare, in each secondary metric."""
    new_masks: Calibration | None = None


def evidence(rollouts: Rollouts, number: int, manifest: Manifest) -> pl.DataFrame | Finding:
    """Return the episodes of the plan's jobs, or else why they cannot be judged.

    Bare, the matched subsets and experiment B can each be left out, but only as a whole.
    """
    if changed := staleness(rollouts, manifest):
        cause = f"Since plan {number} was frozen, {changed} changed."
        return thin(cause, "Undo that, or plan again.")
    roles = {subset.arm: subset.role for subset in manifest.subsets}
    jobs = episodes_of(list(manifest.jobs())).with_columns(part=pl.col("arm").replace(roles))
    found = jobs.join(rollouts.episodes, on=EPISODE, how="left")
    absent = pl.col("digest").is_null()
    skipped = absent.all().over("part") & pl.col("part").is_in(["bare", "matched", NEW_MASKS])
    found = found.filter(~skipped).sort(EPISODE)
    if (missing := found.filter(absent)).height:
        _, task, sample, arm, _ = missing.select(EPISODE).row(0)
        return thin(
            f"Plan {number} has no run for {missing.height:,} of {count(found.height, 'job')}, "
            f'such as task "{task}", sample {sample}, arm "{arm}".',
            "Run them. A run must repeat its job's split, task, sample, arm and components.",
        )
    return found


def evaluate(
    rollouts: Rollouts, number: int, manifest: Manifest, episodes: pl.DataFrame
) -> Ranking:
    data, tasks = digest_of(episodes), result_store.tasks_of(rollouts, manifest.holdout_tasks)
    look = result_store.take_look(rollouts, "ranking", manifest.digest, data, tasks)
    alpha = result_store.alpha_at(look)
    subsets = Subsets(manifest.subsets, episodes, rollouts.span, alpha)
    pairs = subsets.pairwise(rollouts.runs.multiplicity)
    against = {pair.other: pair for pair in pairs if pair.role == "top"}
    matched = subsets.contrast("top", "matched") if "matched" in subsets.roles else None
    bare = next(subset.arm for subset in manifest.subsets if subset.role == "bare")
    rows = gains(episodes, bare).filter(arm=NEW_MASKS)
    new = _calibrate(rows, manifest.coefficients, alpha) if rows.height else None
    rivals = [role for role in against if role != "bottom"]
    status, message = beats(against["random"], alpha)
    return Ranking(
        data=data,
        look=look,
        alpha=alpha,
        findings=(
            Finding("study.ranking", None, status, message, advice=ADVICE[status]),
            *_caveats(manifest),
        ),
        plan=number,
        manifest=manifest.digest,
        control=manifest.shuffle_seed is not None,
        k=manifest.k,
        tasks=len(manifest.holdout_tasks),
        unit=manifest.unit,
        conclusions=Conclusions(
            Conclusion(_RANKING[status], message),
            _calibration(new),
            _direction(against.get("bare")),
            _cost(manifest, matched, alpha),
        ),
        subsets=subsets.results(),
        pairs=pairs,
        matched=matched,
        metrics={m: {r: subsets.cost(m, r) for r in rivals} for m in rollouts.runs.metrics},
        new_masks=new,
    )


def _caveats(manifest: Manifest) -> Iterator[Finding]:
    if manifest.shuffle_seed is not None:
        message = "This is a control: its coefficients were shuffled, so it should not pass."
        yield Finding("study.control", None, "warn", message)
    if manifest.already_run:
        message = f"{count(manifest.already_run, 'job')} had run before the plan was frozen."
        yield Finding("study.frozen", None, "warn", message)
    if manifest.reused_masks:
        message = f"{count(manifest.reused_masks, 'mask')} of experiment B had been in the fit too."
        yield Finding("study.masks", None, "warn", message)


def _calibration(new: Calibration | None) -> Conclusion:
    if new is None:
        return Conclusion("not measured", "It needs runs of the new masks, and of Bare.")
    slope, bias = new.slope, new.bias
    message = (
        f"Gain rises by {estimate(slope)} for each unit of score, and exceeds the score by "
        f"{signed(bias)}."
    )
    if slope.above(1) or slope.below(1) or bias.above(0) or bias.below(0):
        return Conclusion("miscalibrated", message)
    near = slope.above(1 - SLOPE_MARGIN) and slope.below(1 + SLOPE_MARGIN)
    return Conclusion("calibrated" if near else "not shown", message)


def _direction(bare: Contrast | None) -> Conclusion:
    if bare is None:
        return Conclusion("not measured", "It needs runs of Bare.")
    status, message = beats(bare, 1)
    return Conclusion({"pass": "helps", "fail": "harms"}.get(status, "not shown"), message)


def _cost(manifest: Manifest, matched: Contrast | None, alpha: float) -> Conclusion:
    top, usual = (
        float(np.mean([s.length for s in manifest.subsets if s.role == role]))
        for role in ("top", "random")
    )
    message = f"Top-K injects {top:,.0f} {manifest.unit}, and Random-K {usual:,.0f} on average. "
    if matched is None:
        return Conclusion("length not controlled", f"{message}No matched subset was run.")
    status, outcome = beats(matched, alpha)
    verdict = "wins at equal length" if status == "pass" else "not shown at equal length"
    return Conclusion(verdict, message + outcome)


def judge(rollouts: Rollouts, required: RankingRequire) -> tuple[RankingVerdict, ...]:
    """Judge `require.ranking` afresh on the runs, so that no stored result can meet it."""
    rollouts.need("reward", "components")
    if (found := load(rollouts.project, required.plan)) is None:
        return _open("No ranking has been frozen.", "Run `pava study plan`.")
    number, plan = found
    if plan.shuffle_seed is not None:
        return _open(f"Plan {number} is a shuffled control.", "Name another in `plan`.")
    if isinstance(episodes := evidence(rollouts, number, plan), Finding):
        return _open(episodes.cause, episodes.advice)
    taken = result_store.looks_at(rollouts, result_store.tasks_of(rollouts, plan.holdout_tasks))
    if (own := (plan.digest, digest_of(episodes))) not in taken:
        # To judge them here would be a look that nobody recorded.
        return _open(
            f"Plan {number} has not been tested on these runs.", "Run `pava study ranking`."
        )
    look = taken.index(own) + 1
    alpha = result_store.alpha_at(look)
    subsets = Subsets(plan.subsets, episodes, rollouts.span, alpha)
    verdicts = []
    for rival in required.beats:
        if rival not in subsets.roles:
            message = f"Plan {number} has no runs of {TITLES[rival]}."
            verdicts.append(RankingVerdict(rival, "inconclusive", message, "Plan and run them."))
            continue
        contrast = subsets.contrast("top", rival)
        contrast = contrast if required.stands_out else replace(contrast, chance=None)
        status, message = beats(contrast, alpha, required.margin)
        message += f" Plan {number}, on {plan.novelty}, look {look}."
        verdicts.append(RankingVerdict(rival, status, message, ADVICE[status]))
    return tuple(verdicts)


def _open(message: str, advice: str) -> tuple[RankingVerdict, ...]:
    return (RankingVerdict(None, "inconclusive", message, advice),)
