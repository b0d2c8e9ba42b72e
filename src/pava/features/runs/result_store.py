"""Numbered results and looks at a holdout, under studies/. A new one never replaces an earlier."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
import polars as pl
from msgspec import Struct

from pava.contracts.project import Project
from pava.core import storage
from pava.errors import InputError
from pava.features.runs.episodes import Rollouts
from pava.stats.clusters import ALPHA

FORMAT = 1
T = TypeVar("T")


def folder(project: Project, study: str) -> Path:
    return project.root / "studies" / study / (project.variant or "")


def numbers(place: Path, suffix: str = "json") -> list[int]:
    stems = (path.name.partition(".")[0] for path in place.glob(f"*.{suffix}"))
    return sorted({int(stem) for stem in stems if stem.isascii() and stem.isdecimal()})


def next_number(place: Path) -> int:
    """The caller holds the project's lock until it has written."""
    return max(numbers(place, "*"), default=0) + 1


def path_of(place: Path, number: int, suffix: str = "json") -> Path:
    return place / f"{number:04d}.{suffix}"


def put(place: Path, number: int, files: Mapping[str, bytes]) -> None:
    """The JSON goes last, so a result that has it is whole."""
    for suffix in sorted(files, key=lambda suffix: suffix == "json"):
        storage.write(path_of(place, number, suffix), files[suffix])


def get(project: Project, path: Path, kind: type[T]) -> T:
    name = project.shown(path)
    text = storage.decode_stored(path.read_bytes(), name)
    try:
        return storage.decode_versioned(text, kind, FORMAT, name)
    except msgspec.DecodeError as error:
        raise InputError(f"{name} is damaged: {error}. Restore it.") from None


class Look(Struct, frozen=True):
    format: int
    contract: str
    study: str
    question: str
    """A digest of the plan, or of the arms that were compared."""
    data: str
    """A digest of the episodes that were read."""
    tasks: tuple[str, ...]


def tasks_of(rollouts: Rollouts, among: Collection[str] | None = None) -> tuple[str, ...]:
    """Return the holdout's tasks, by content where it is known, so that renaming hides no look."""
    held = rollouts.contents.filter(pl.col("split") == rollouts.runs.holdout)
    held = held if among is None else held.filter(pl.col("task").is_in(list(among)))
    named = rollouts.project.contract.name + ":" + held["task"]
    return tuple(sorted({*named, *held["content"].drop_nulls()}))


def looks_at(rollouts: Rollouts, tasks: Collection[str]) -> list[tuple[str, str]]:
    """Return the question and data of each different look at any of these tasks, oldest first."""
    place, wanted = _looks_folder(rollouts), set(tasks)
    every = (get(rollouts.project, path_of(place, n), Look) for n in numbers(place))
    return list(dict.fromkeys((k.question, k.data) for k in every if wanted.intersection(k.tasks)))


def take_look(
    rollouts: Rollouts, study: str, question: str, data: str, tasks: tuple[str, ...]
) -> int:
    """Record a look and give its number. The same question of the same data keeps its number."""
    place = _looks_folder(rollouts)
    look = Look(FORMAT, rollouts.project.shown_path, study, question, data, tasks)
    put(place, next_number(place), {"json": storage.to_json(look)})
    return looks_at(rollouts, tasks).index((question, data)) + 1


def alpha_at(look: int | None) -> float:
    """Each look at one holdout gets half the α of the one before."""
    return ALPHA * 0.5 ** ((look or 1) - 1)


def _looks_folder(rollouts: Rollouts) -> Path:
    return rollouts.project.root / "studies" / "looks"
