"""What the studies of the verifier measure, and what they must show."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pava.contracts.base import Expression, Names, Section, Share, Text, Use, refuse_empty


class Ratio(Section):
    numerator: Expression
    denominator: Expression
    over: Literal["all", "accepted", "released"] = "all"
    """The items whose ratio is meant."""


class Metrics(Section):
    ratios: dict[Text, Ratio] = {}
    """Per-item ratios, for the check `metrics.normalisation`."""
    verifiers: dict[Text, Expression] = {}
    """Further verifiers to compare on the same labels: true for the items that each accepts."""
    scores: dict[Text, Expression] = {}
    """Numbers that should be higher for true items, beside `verifier.score`."""
    vectors: dict[Text, Annotated[Names, Field(min_length=1)]] = {}
    """Columns with few values each, such as the result of each test."""
    task: Names = ()
    """The columns that name a task, whose rollouts the studies do not take as independent."""

    def uses(self) -> Iterator[Use]:
        # Like a computed column's `expr`, these are no reason to release what only truth reads.
        for name, ratio in self.ratios.items():
            yield Use(("ratios", name, "numerator", "expr"), ratio.numerator)
            yield Use(("ratios", name, "denominator", "expr"), ratio.denominator)
        for key, named in (("verifiers", self.verifiers), ("scores", self.scores)):
            yield from (Use((key, name, "expr"), sql) for name, sql in named.items())
        for name, columns in self.vectors.items():
            yield Use(("vectors", name, "expr"), names=columns)
        yield Use(("task", "expr"), names=self.task)


MARGIN = 0.05
Correlation = Annotated[float, Field(ge=-1, le=1, strict=True)]
Effect = Literal["purifies", "equivalent"]


class _Demands(Section):
    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        """A key that was left empty would otherwise pass without a look at the data."""
        keys = [key for key in type(self).model_fields if key != "margin"]
        if all(getattr(self, key) in (None, {}, ()) for key in keys):
            raise ValueError(f"this requires nothing. Give one of: {', '.join(keys)}")
        refuse_empty(self, but="margin")
        return self


class TransferRequire(_Demands):
    max_spread: Share | None = None
    """TPR, and FPR, must be shown to differ by at most this between any two pools."""
    beats_global: Literal[True] | None = None
    """Arm C must be shown to have a lower mean absolute error than arm A."""
    min_correlation: Correlation | None = None
    """Between arm A's error and the distance in π."""


class PurificationRequire(_Demands):
    outcome: Effect | None = None
    """Of the contract's verifier, in every pool that releases something."""
    min_gain: Share | None = None
    """The least fall in phantom rate on admission."""
    verifiers: dict[Text, Effect] = {}
    """The outcome of verifiers under `metrics.verifiers`."""
    adds: Names = ()
    """Verifiers under `metrics.verifiers` that must purify what the contract's has accepted."""
    vectors: dict[Text, Literal["informative", "equivalent"]] = {}
    """The outcome of vectors under `metrics.vectors`."""
    min_auroc: dict[Text, Share] = {}
    """For `verifier.score`, by its column, or for scores under `metrics.scores`."""
    min_correlation: dict[Text, Correlation] = {}
    """Between gain and AUROC across pools, for a score or a verifier."""
    margin: Annotated[Share, Field(gt=0, lt=1)] = MARGIN
    """A gain that is shown to be smaller than this is equivalent to none."""


class ShapeRequire(_Demands):
    max_rho: Correlation | None = None
    max_phantom_weight: Share | None = None
    """The phantoms' share of the accepted items' magnitude."""
    probes: Literal["matched", "different"] | None = None
    """How the shape of accepted false mutants must compare with that of the phantoms."""


class PowerRequire(Section):
    over: Literal["random", "verifier"]
    """The design must be able to tell perfect selection from this."""


class StudiesRequire(_Demands):
    transfer: TransferRequire | None = None
    purification: PurificationRequire | None = None
    shape: ShapeRequire | None = None
    power: PowerRequire | None = None
