"""What a release must show, and the exceptions that its owner signs for."""

from fractions import Fraction
from math import ceil
from typing import Self

from pydantic import Field, StrictBool, field_validator, model_validator

from pava.contracts.base import Names, Section, Share, Text, refuse_empty
from pava.contracts.runs import RankingRequire
from pava.contracts.studies import StudiesRequire


class WhenRhoAbove(Section):
    rho: float = Field(ge=-1, le=1)
    precision: Share


class PoolRequire(Section):
    """The requirements that a pool can set for itself."""

    precision: Share | None = None
    """The least precision of what is released, in every pool."""
    batch_precision: Share | None = None
    """The least precision of each batch, in a pool with several. Default: 1 − 2(1 − precision)."""
    when_rho_above: WhenRhoAbove | None = None
    """A stricter precision for pools whose phantoms look like their true items."""
    max_invalid: Share = 0
    """The largest share of invalid records, overall and in each pool."""
    max_window_loss: Share = 0
    """The largest share of window steps that cuts by position may delete."""
    max_content_window_loss: Share = 0.05
    """The same for cuts by content."""
    max_drop_window_loss: Share | None = None
    """The same for filters that drop whole items."""
    warn_drop_window_loss: Share = 0.1
    min_selectivity: Share = 0.9
    """The least retention of protected steps, or of true items, relative to the rest."""

    @property
    def batch_target(self) -> float | None:
        """The precision that each batch must show: by default, twice the pool's phantoms."""
        if self.batch_precision is not None or self.precision is None:
            return self.batch_precision
        return max(0.0, round(2 * self.precision - 1, 12))


class Require(PoolRequire):
    corpus_precision: Share | None = None
    """The least precision of all released pools together."""
    min_released: float = Field(0.5, ge=0, strict=True, allow_inf_nan=False)
    """The least that ships: a share of what `pools.on_block` starts from, or a number of items."""
    window: tuple[Share, Share] = (0.5, 1.0)
    """The positions in a trajectory that filters must leave alone."""
    pandera: Text | None = Field(None, alias="schema")
    """A pandera schema: a YAML or JSON file, or `checks/file.py:name`."""
    expectations: Text | None = None
    """A Great Expectations suite, as JSON or YAML."""
    ledger_expectations: Text | None = None
    """A Great Expectations suite that runs on the ledger, which has one row for each pool."""
    max_probe_fpr: Share | None = None
    """The largest share of confirmed false mutants that the verifier may accept."""
    studies: StudiesRequire | None = None
    """What the studies of the verifier must show."""
    ranking: RankingRequire | None = None
    """What `pava study ranking` must have shown."""

    def fewest_released(self, otherwise: int) -> int:
        """Return the fewest items that may ship, where so many would with nothing withheld."""
        return ceil(Fraction(str(self.min_released)) * (otherwise if self.min_released < 1 else 1))

    @field_validator("min_released")
    @classmethod
    def _share_or_number(cls, value: float) -> float:
        if value == 1 or (value > 1 and value % 1):
            raise ValueError("give a share below 1, or a whole number of items above 1")
        return value

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        refuse_empty(self, but="precision")  # The gate asks for that.
        if self.window[0] >= self.window[1]:
            raise ValueError("the window must start before it ends")
        return self


class Waiver(Section):
    check: Text
    subject: Text | None = None
    """The filter, pool or column. Default: every subject of the check."""
    up_to: float | None = Field(None, ge=0)
    """The waiver holds only while the finding's `measured` is at most this."""
    change: Text | None = None
    """For `baseline.*`: the one change that is accepted, by the name that its finding prints."""
    reason: Text


class Secrets(Section):
    scan: StrictBool = True
    """With false, `release.secrets` warns that nothing was scanned."""
    strict: StrictBool = False
    """Possible secrets, such as a password in a URL, fail too. By default they warn."""
    allow: Names = ()
    """Known dummies: each a whole value, or the fingerprint that a finding prints."""
    skip_rules: Names = ()
    """Rules that do not apply to this corpus, by the name that a finding prints."""
