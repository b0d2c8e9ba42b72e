"""Hard gates. Under `filters` one drops the items that trip it; under `problem.gates` it fails."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from pava.contracts.base import Names, Positive, Section, Share, Text, Use
from pava.contracts.sources import Files


class Overlaps(Files):
    """A benchmark whose text must not be in the corpus."""

    field: Names = Field(min_length=1)
    """The path of the text in each of the benchmark's records, or several paths."""
    ngram: Annotated[Positive, Field(ge=16, le=256)] = 32
    """How many letters and digits in a row make a match, in bytes of UTF-8: not how many words."""
    share: Annotated[Share, Field(gt=0)] = 0.5
    """How much of one benchmark text an item must hold."""
    columns: Names = ()
    """Where to look in an item. Default: its steps and every released column."""


class Leaks(Section):
    """What the agent must not have been shown."""

    answer: Names = ()
    """Columns with an item's hidden answer, or a list of them."""
    canaries: Names = ()
    """Text that no prompt or observation may hold."""
    paths: Names = ()
    """Forbidden paths, beside `problem.verification`."""
    prompt: Names | None = None
    """Columns that the agent was shown. Default: `release.system`, and those named as a prompt."""


class Invalid(Section):
    """What makes a submission invalid."""

    final: StrictBool = True
    """The last action must be an answer: text without a call, or a call of a `final_tools`."""
    final_tools: Names = ("submit", "finish", "final_answer")
    final_text: Names = ()
    """Text that marks a call as the submission, for agents that submit through their shell."""
    tools: Names | None = None
    """The tools that may be called. Default: `problem.tools`."""
    tools_from: Text | None = None
    """A column that declares each item's tools, as names or as function schemas."""


class Gate(Section):
    name: Text
    overlaps: Overlaps | None = None
    leaks: Leaks | None = None
    invalid: Invalid | None = None

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        kinds = [key for key in type(self).model_fields if key not in ("name", "pipeline")]
        given = [value for key, value in self if key != "name" and value is not None]
        if len(given) != 1 or given[0] == ():
            noun = type(self).__name__.lower()
            raise ValueError(f"a {noun} takes exactly one of: {', '.join(kinds)}")
        return self

    @property
    def kind(self) -> str:
        return next(key for key, value in self if key != "name" and value is not None)

    def uses(self, steps_name: str | None) -> Iterator[Use]:
        names = tuple(name for name in self._names() if name != steps_name)
        yield Use((self.kind,), names=names, whole=False)

    def _names(self) -> tuple[str, ...]:
        if self.overlaps:
            return self.overlaps.columns
        if self.invalid and self.invalid.tools_from:
            return (self.invalid.tools_from,)
        return (*self.leaks.answer, *(self.leaks.prompt or ())) if self.leaks else ()
