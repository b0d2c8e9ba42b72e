"""Clears what was taken down from the files that PAVA wrote, and lists what has to stay."""

from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pava.audit import store
from pava.contracts.project import Project
from pava.errors import PavaError, count
from pava.lineage import takedowns


class Today(NamedTuple):
    """What the sources hold now."""

    reached: Set[str]
    """The ids that were just taken down. One that is a place is in no entry."""
    digests: pl.Series


class Clearing:
    """One pass over the files of a contract. With `dry_run` it writes nothing."""

    def __init__(
        self,
        project: Project,
        entries: Sequence[takedowns.Entry],
        today: Today | None,
        *,
        dry_run: bool,
    ) -> None:
        self.project, self.today, self.dry_run = project, today, dry_run
        self._is_recorded = takedowns.recogniser(project.named_path, entries)
        self._passed: set[str] = set()
        self.cleared: list[str] = []
        self.notes: list[str] = []

    def is_taken(self, item: str, digest: str) -> bool:
        if self._is_recorded(item, digest) or (self.today and item in self.today.reached):
            return True
        self._passed.add(digest)
        return False

    def write(self, path: Path, data: bytes) -> None:
        if not self.dry_run:
            store.write(self.project, path, data)
        self.cleared.append(self.project.shown(path))

    def leave(self, path: Path, what: str) -> None:
        """Say what a file still holds. `what` follows its name in a sentence."""
        self.notes.append(f"{self.project.shown(path)} {what}")

    @contextmanager
    def trying(self, path: Path) -> Iterator[None]:
        """Go on past a file that cannot be read or written. Say so, and what cannot be told."""
        try:
            yield
        except (PavaError, OSError) as error:
            self.leave(path, f"was not cleared. Run this again once that is mended: {error}")
        passed = pl.Series(list(self._passed), dtype=pl.String).str.decode("hex", strict=False)
        self._passed.clear()
        if self.today and (gone := (~passed.is_in(self.today.digests.implode())).sum()):
            what = f"{count(int(gone), 'item')} that the sources have since changed or lost"
            self.leave(path, f"has {what}. If what you took down is there, clear it by hand.")
