"""The items that a round draws from, and their order."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from pava import fields, storage
from pava.audit.model import ENTRY, POPULATION, RELEASED, ROUND
from pava.curate.model import Curation

IS_RELEASED = pl.col(fields.FATE) == "released"


def members(curation: Curation) -> pl.DataFrame:
    return curation.members().frame()


def entries(items: pl.DataFrame, rounds: Mapping[str, int]) -> pl.DataFrame:
    """The items of these pools, as entries of the rounds with these numbers."""
    number = pl.col(fields.POOL).replace_strict(rounds, default=None, return_dtype=pl.UInt32)
    return (
        items.lazy()
        .select(number.alias(ROUND), *ENTRY, fields.FATE, IS_RELEASED.alias(RELEASED))
        .drop_nulls(ROUND)
        .sort(ROUND, *ENTRY, fields.FATE)
        .collect()
        .cast(POPULATION)
    )


def digests(population: pl.DataFrame) -> dict[int, str]:
    """A digest of the ids, contents and verdicts of each round's entries."""
    return {
        int(part[ROUND][0]): storage.digest(b"\0".join(_spelled(part)))
        for part in population.partition_by(ROUND)
    }


def ordered(population: pl.DataFrame, seeds: Mapping[int, str]) -> pl.DataFrame:
    """Each entry once, by round: the accepted ones in the order of the draw, then the rejected.

    Content and verdict are hashed with the id. Were they not, an audited phantom that was repaired,
    or an audited true item whose verdict was corrected, would come back at the front.
    """
    once = population.group_by(ROUND, *ENTRY, maintain_order=True).agg(
        pl.col(fields.FATE).first(), pl.col(RELEASED).any()
    )
    keys = {number: int(seed[:16], 16) for number, seed in seeds.items()}
    hashes = map(xxh3_64_intdigest, _spelled(once), map(keys.__getitem__, once[ROUND].to_list()))
    draw = pl.lit(pl.Series(np.fromiter(hashes, np.uint64, once.height)))
    return once.sort(ROUND, ~pl.col(fields.ACCEPTED), draw, fields.ID, fields.DIGEST).select(
        *POPULATION
    )


def _spelled(population: pl.DataFrame) -> list[bytes]:
    digest = pl.col(fields.DIGEST).bin.encode("hex")
    text = pl.concat_str(fields.ACCEPTED, digest, fields.ID, separator=" ").cast(pl.Binary)
    return population.select(text).to_series().to_list()
