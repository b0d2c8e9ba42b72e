"""The problem manifest: what the agent was asked and allowed, and what stays hidden."""

from collections.abc import Iterator
from typing import Annotated, Self

from msgspec import Struct
from pydantic import Field, model_validator

from pava.contracts.base import Names, Positive, Section, Text, Use
from pava.contracts.gates import Gate


class Budgets(Section):
    """The most that one run may have spent, counted before any cut."""

    steps: Positive | None = None
    calls: Positive | None = None
    chars: Positive | None = None
    tokens: Positive | None = None
    columns: dict[Text, Annotated[float, Field(ge=0, strict=True)]] = {}
    """The largest value of each of these columns, such as a cost or a duration."""

    @property
    def limits(self) -> dict[str, float]:
        """Each limit that a column of the index can answer for."""
        built_in = {"n_steps": self.steps, "n_chars": self.chars, "n_tokens": self.tokens}
        return {name: most for name, most in built_in.items() if most} | self.columns


class VisibleProblem(Struct, frozen=True, omit_defaults=True):
    """The part of the manifest that a reviewer or a card may see."""

    goal: str | None = None
    subtasks: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None
    budgets: dict[str, float] = {}
    success: tuple[str, ...] = ()

    def text(self) -> str:
        """Return a line for each part that is given."""
        parts = {
            "Goal": self.goal,
            "Subtasks": "; ".join(self.subtasks),
            "Allowed data": "; ".join(self.data),
            "Allowed tools": None if self.tools is None else ", ".join(self.tools) or "none",
            "Budgets": ", ".join(f"{name} {most:.10g}" for name, most in self.budgets.items()),
            "Success criteria": "; ".join(self.success),
        }
        return "\n".join(f"{title}: {text}" for title, text in parts.items() if text)


class Problem(Section):
    goal: Text | None = None
    subtasks: Names = ()
    data: Names = ()
    """The data that the agent may use, in words."""
    tools: Names | None = None
    """The tools that the agent may call. Default: any."""
    budgets: Budgets = Budgets()
    success: Names = ()
    """The success criteria, as the agent may know them."""
    verification: Names = ()
    """Paths of the hidden verification, which the agent must neither use nor be shown."""
    hidden: Names = ()
    """Columns that reach neither a release nor a reviewer."""
    gates: tuple[Gate, ...] = ()
    """Hard gates that what is released must pass."""

    @model_validator(mode="after")
    def _gates_have_their_own_names(self) -> Self:
        if len({gate.name for gate in self.gates}) < len(self.gates):
            raise ValueError("two gates have the same name")
        return self

    def visible(self) -> VisibleProblem:
        own = {key: most for key, most in self.budgets if key != "columns" and most}
        budgets = own | self.budgets.columns
        return VisibleProblem(
            self.goal, self.subtasks, self.data, self.tools, budgets, self.success
        )

    def uses(self) -> Iterator[Use]:
        yield Use(("hidden",), names=self.hidden, whole=False)
        yield Use(("budgets",), names=tuple(self.budgets.limits))
