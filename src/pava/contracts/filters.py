"""Rules that drop items or cut steps, applied in order to the accepted items."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from pava.contracts.base import Code, Expression, Names, Positive, Section, Share, Text, Use
from pava.contracts.gates import Gate
from pava.contracts.kinds import FILTERS


class NearDedupe(Section):
    """Drops an item that is nearly the same as a kept one with a smaller id."""

    of: Names = Field(min_length=1)
    """The columns to compare, or the steps under their released name."""
    similarity: Annotated[Share, Field(ge=0.3)] = 0.8
    """The least share of n-grams that two items have in common (Jaccard)."""


class Cap(Section):
    """Keeps at most so many items of each task."""

    per: Names = Field(min_length=1)
    """The columns that name a task."""
    keep: Positive
    highest: Text | None = None
    """Prefers items with a high value in this column. Default, and for ties: a seeded draw."""
    lowest: Text | None = None
    seed: Text = "0"

    @model_validator(mode="after")
    def _one_order(self) -> Self:
        if self.highest and self.lowest:
            raise ValueError("give `highest` or `lowest`, not both")
        return self


class Filter(Gate):
    """A hard gate, which here drops the items that trip it, or one of these rules."""

    drop: Expression | None = None
    """Drops the items for which this is true."""
    keep_first: Positive | None = None
    keep_last: Positive | None = None
    drop_last: Positive | None = None
    middle_out: Positive | None = None
    """Keeps this many steps, half from each end."""
    max_tokens: Positive | None = None
    """Keeps the opening and the leading steps that fit. Needs a tokenizer."""
    drop_steps: Expression | None = None
    """Cuts the steps for which this is true."""
    dedupe: Names | None = None
    """Of items equal in these columns, keeps the smallest id."""
    run: Code | None = None
    """A function of the item that returns true (keep), false (drop) or the steps to keep."""
    near_dedupe: NearDedupe | None = None
    cap: Cap | None = None
    redact: Literal["secrets"] | None = None
    """Replaces each secret that would fail `release.secrets` with [REDACTED]."""
    drop_secrets: Literal[True] | None = None
    """Drops the items that hold such a secret."""
    over_budget: Literal[True] | None = None
    """Drops the items that exceed `problem.budgets`."""
    pipeline: SkipJsonSchema[Literal[True] | None] = None
    """Stands for the user's own pipeline. A contract with `corpus` is given it as its first."""

    @property
    def cuts(self) -> bool:
        return FILTERS[self.kind].cuts

    def uses(self, steps_name: str | None) -> Iterator[Use]:
        if sql := self.drop or self.drop_steps:
            yield Use((self.kind,), sql, of_steps=self.drop_steps is not None)
        if cap := self.cap:
            yield Use((self.kind, "per"), names=cap.per)
            yield Use((self.kind,), names=tuple(filter(None, [cap.highest or cap.lowest])))
        yield from super().uses(steps_name)

    def _names(self) -> tuple[str, ...]:
        return self.near_dedupe.of if self.near_dedupe else self.dedupe or super()._names()
