"""When a result was computed, and at which commit.

A page shows this. It is kept beside a result's fields, so no JSON and no release holds it.
"""

import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pava.core.folders import Folders

R = TypeVar("R")


@dataclass(frozen=True)
class Dateline:
    time: datetime
    root: Path
    contract: str

    @cached_property
    def commit(self) -> str:
        """The commit that was checked out at that time, by git's reflog, or else empty."""
        head = f"HEAD@{{{self.time.isoformat()}}}"
        command = ["git", "-C", str(self.root), "rev-parse", "--verify", "--short=10", head]
        try:
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        except OSError:  # A page needs no git.
            return ""
        return done.stdout.strip()


def dated(result: R, project: Folders) -> R:
    """Mark a result as computed now, in this project, and return it."""
    now = datetime.now(UTC).replace(microsecond=0)
    vars(result)["dateline"] = Dateline(now, project.root, project.shown_path)
    return result


def of(result: object) -> Dateline | None:
    """Return a result's mark. One that was read from a file has none."""
    return vars(result).get("dateline")
