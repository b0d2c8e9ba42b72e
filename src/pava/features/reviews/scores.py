"""The side file: one line for each item, with or without scores."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from pava.contracts import reviewed
from pava.contracts.project import Project
from pava.contracts.review import RUBRIC
from pava.core import storage
from pava.errors import InputError
from pava.features.reviews.rubric import CAPABILITIES, Reply

FORMAT = 1
Status = Literal[
    "scored", "void", "pending", "failed", "malformed", "too long", "unreadable", "skipped"
]


class Scores(Struct, frozen=True):
    process: float | None = None
    """The mean of the scores that apply. Null if one is void, since it may be the lowest."""
    strong: bool | None = None
    """Null if no score applies, or if a void one could tip it."""
    tools: int | None = None
    repair: int | None = None
    alternatives: int | None = None
    coherence: int | None = None
    evidence: int | None = None
    scope: int | None = None
    steps: dict[str, tuple[int, ...]] = {}
    """Those that each score cites."""
    void: tuple[str, ...] = ()


class Row(Struct, frozen=True):
    format: int
    id: str
    key: dict[str, str]
    """The columns of the id, for the join."""
    stamp: str
    status: Status
    reviewer: str
    request: str | None
    """Names the reply in replies.jsonl, which holds the reasons."""
    model_labelled: Scores
    rubric: int = 1
    """The version of the wording. Files without it have the first."""

    @property
    def digest(self) -> str:
        """That of the raw record."""
        return self.stamp.rpartition("-")[2]


def of(reply: Reply, n_steps: int, strong: float) -> Scores:
    void = tuple(name for name in CAPABILITIES if reply[name].is_void(n_steps))
    given = {
        name: score
        for name in CAPABILITIES
        if name not in void and (score := reply[name].score) is not None
    }
    values = list(given.values())
    at_best = (sum(values) + 2 * len(void)) / (len(values) + len(void) or 1)
    weak = bool(values) and (0 in values or at_best < strong)
    whole = bool(values) and not void
    return Scores(
        process=round(at_best, 4) if whole else None,
        strong=False if weak else whole or None,
        steps={name: reply[name].steps for name in given},
        void=void,
        **given,
    )


def path(project: Project) -> Path:
    return reviewed.folder(project) / reviewed.SCORES


def read(file: Path, shown: str) -> list[Row]:
    """Return what the last review wrote.

    Anything else there is an error, since it would be replaced.
    """
    text = storage.decode(file.read_bytes(), shown) if file.is_file() else ""
    with suppress(msgspec.DecodeError):
        rows = msgspec.json.Decoder(Row).decode_lines(text)
        if all(row.format == FORMAT for row in rows):
            return rows
    raise InputError(f"{shown} holds no scores of format {FORMAT}. Move it, or upgrade PAVA.")


def write(file: Path, rows: Iterable[Row]) -> None:
    """Replace the side file. One under another rubric is kept, as nothing could make it again."""
    if earlier := {row.rubric for row in read(file, file.name)} - {RUBRIC}:
        data = file.read_bytes()
        name = f"rubric-{min(earlier)}.{storage.digest(data)[:8]}"
        storage.write(file.with_suffix(f".{name}.jsonl"), data)
    storage.write(file, msgspec.json.Encoder().encode_lines(rows))
