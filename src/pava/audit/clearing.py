"""Clears what was taken down from the files that PAVA wrote, and lists what has to stay."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pava.audit import store
from pava.contracts.project import Project
from pava.errors import PavaError
from pava.lineage import takedowns


class Clearing:
    """One pass over the files of a contract. With `dry_run` it writes nothing."""

    def __init__(
        self, project: Project, entries: Sequence[takedowns.Entry], *, dry_run: bool
    ) -> None:
        self.project, self.dry_run = project, dry_run
        self.is_taken = takedowns.recogniser(project.named_path, entries)
        self.cleared: list[str] = []
        self.notes: list[str] = []

    def write(self, path: Path, data: bytes) -> None:
        if not self.dry_run:
            store.write(self.project, path, data)
        self.cleared.append(self.project.shown(path))

    def leave(self, path: Path, what: str) -> None:
        """Say what a file still holds. `what` follows its name in a sentence."""
        self.notes.append(f"{self.project.shown(path)} {what}")

    @contextmanager
    def trying(self, path: Path) -> Iterator[None]:
        """Go on past a file that cannot be read or written, and say so."""
        try:
            yield
        except (PavaError, OSError) as error:
            self.leave(path, f"was not cleared. Run this again once that is mended: {error}")
