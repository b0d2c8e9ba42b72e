"""The contract as a whole."""

from functools import cached_property
from typing import Literal

from pydantic import Field

from pava.contracts.base import Names, Section, Text
from pava.contracts.corpus import Corpus
from pava.contracts.filters import Filter
from pava.contracts.gates import Gate
from pava.contracts.pools import Override, Pools
from pava.contracts.probe import Probe
from pava.contracts.problem import Problem
from pava.contracts.release import Release
from pava.contracts.require import Require, Secrets, Waiver
from pava.contracts.review import Review
from pava.contracts.runs import Runs
from pava.contracts.sampling import Sampling, Shape
from pava.contracts.select import Select
from pava.contracts.sources import ColumnRule, Columns, Join, Source, StepsOrPath
from pava.contracts.studies import Metrics
from pava.contracts.truth import FromColumn, Truth, Verifier
from pava.core import fields
from pava.core.paths import split_path


class Latest(Section):
    latest: Text
    """Of records with one id, the one with the largest value in this column counts."""


class Contract(Section):
    format: Literal[1] = 1
    name: Text = "corpus"
    version: Text | None = None
    license: Text | None = None

    sources: tuple[Source, ...] = Field(min_length=1)
    columns: Columns = {}
    join: tuple[Join, ...] = ()
    id: Names = ()
    """Columns that name an item, joined with "/". Default: its place in its file."""
    repeats: Literal["identical"] | Latest | None = None
    """How to settle records with one id. Default: they fail `items.unique`."""
    steps: StepsOrPath | None = None
    corpus: Corpus | None = None
    """The rows that your own pipeline made of the sources."""
    tokenizer: Text | None = None
    """A tokenizer.json file, or the name of a model on Hugging Face."""

    verifier: Verifier | None = None
    pools: Pools = Pools()
    batch: Text | None = None
    """The column whose values name a pool's batches. Default: the arrivals of one `pava sample`."""
    truth: Truth | None = None
    sample: Sampling = Sampling()
    shape: Shape = Shape()
    filters: tuple[Filter, ...] = ()
    select: Select | None = None
    require: Require = Require()
    waive: tuple[Waiver, ...] = ()
    secrets: Secrets = Secrets()
    release: Release = Release()

    problem: Problem | None = None
    probe: Probe = Probe()
    review: Review | None = None
    runs: Runs | None = None
    metrics: Metrics | None = None

    def verifier_for(self, pool: str | None) -> Verifier | None:
        return self._override(pool).verifier or self.verifier

    def truth_for(self, pool: str | None) -> Truth | None:
        return self._override(pool).truth or self.truth

    def sampled_truth_for(self, pool: str) -> Truth | None:
        """Return the pool's truth, if a sample is what gives it."""
        truth = self.truth_for(pool)
        return truth if truth and truth.known is None else None

    def select_for(self, pool: str | None) -> Select | None:
        return self._override(pool).select or self.select

    def require_for(self, pool: str | None) -> Require:
        if (own := self._override(pool).require) is None:
            return self.require
        return self.require.model_copy(update={k: getattr(own, k) for k in own.model_fields_set})

    def _override(self, pool: str | None) -> Override:
        return _NO_OVERRIDE if pool is None else self.pools.override.get(pool, _NO_OVERRIDE)

    @property
    def verifiers(self) -> list[Verifier]:
        own = (override.verifier for override in self.pools.override.values())
        return [verifier for verifier in (self.verifier, *own) if verifier]

    @property
    def version_columns(self) -> list[str]:
        versions = (verifier.version for verifier in self.verifiers)
        return sorted({each.column for each in versions if isinstance(each, FromColumn)})

    @property
    def truths(self) -> list[Truth]:
        own = (override.truth for override in self.pools.override.values())
        return [truth for truth in (self.truth, *own) if truth]

    @property
    def gates(self) -> tuple[Gate, ...]:
        """The filters, any of which may be a gate, and then the problem's own gates."""
        return (*self.filters, *(self.problem.gates if self.problem else ()))

    @property
    def is_sampled(self) -> bool:
        """Some pool takes its truth from labels."""
        return any(truth.known is None for truth in self.truths)

    @property
    def audit_rule(self) -> str:
        return fields.audit_rule([rule.name for rule in self.filters])

    @cached_property
    def captures(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for source in self.sources for name in source.captures))

    @cached_property
    def declared(self) -> dict[str, ColumnRule]:
        """Every column by name: captures, then `columns`, then those of each join."""
        columns = {
            name: ColumnRule.model_validate({"from": f"{{{name}}}"}) for name in self.captures
        }
        for section in (self.columns, *(join.columns for join in self.join)):
            for name, column in section.items():
                if column.source is None and column.expr is None:
                    own = f"{{{name}}}" if name in self.captures else name
                    column = column.model_copy(update={"source": own})
                columns[name] = column
        return columns

    @property
    def steps_name(self) -> str | None:
        """The name of the steps in a release: the last key of their path."""
        if self.steps is None or self.steps.source is None:
            return None
        if not isinstance(self.steps.source, str):
            return "messages"
        keys = [key for key in split_path(self.steps.source) if not key.isdecimal()]
        return keys[-1] if keys else "steps"


_NO_OVERRIDE = Override()
