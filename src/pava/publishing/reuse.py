"""Takes from the previous release each data file that would be written just the same again."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from itertools import accumulate, chain, islice
from pathlib import Path
from stat import S_ISREG, S_IWUSR

import numpy as np
import polars as pl

from pava.contracts.project import Project
from pava.core import storage, workers
from pava.core.spill import Table
from pava.publishing import build_info
from pava.publishing.partition import File
from pava.publishing.writing import Written

Write = Callable[[Table, list[File]], Iterable[Written]]
"""It writes these files of these rows."""
_Kept = dict[str, tuple[str, Written]]
"""By the key of each file that the last release wrote or took over: its path, and what it is."""


def keys(project: Project, recipe: object, facts: Table, files: Sequence[File]) -> list[str]:
    """Return for each file a digest of all that its bytes depend on.

    `facts` must hold all that differs from row to row, and `recipe` all else but the code.
    """
    code = (storage.own_code(), sys.version, build_info.libraries(project))
    shared = storage.digest_of(code, recipe, facts.columns).encode()
    lines = chain.from_iterable(map(_spelled, facts.slices()))
    return [storage.digest(b"".join([shared, *islice(lines, file.height)])) for file in files]


def _spelled(frame: pl.DataFrame) -> BytesIO:
    """Give a line of JSON for each row. Arrow's bytes would differ in bits that hold no value."""

    def exact(name: str, kind: pl.DataType) -> pl.Expr:
        if kind.is_float():  # JSON would make a null of NaN.
            return pl.col(name).cast(pl.Float64).reinterpret(dtype=pl.UInt64)
        return pl.col(name).bin.encode("hex") if kind == pl.Binary else pl.col(name)

    values = (exact(*column).alias(str(n)) for n, column in enumerate(frame.schema.items()))
    frame.select(values).write_ndjson(lines := BytesIO())
    lines.seek(0)
    return lines


def or_write(
    project: Project, folder: Path, rows: Table, files: list[File], keys: list[str], write: Write
) -> list[Written]:
    """Put the files into the folder. Only those that cannot be taken over are written.

    Without keys, none is taken over.
    """
    memory = project.cache_dir / "released" / storage.digest_of(project.variant)[:16]
    kept = storage.read_cached(memory, _Kept) or {}
    known = {file: kept[key] for file, key in zip(files, keys, strict=False) if key in kept}

    def take(file: File) -> bool:
        path, written = known[file]
        return _take(project.release_dir / path, folder / file.path, written.digest)

    with ThreadPoolExecutor(workers.current().width) as threads:
        taken = zip(known, threads.map(take, known), strict=True)
        done = {file: known[file][1] for file, is_intact in taken if is_intact}
    if missing := [file for file in files if file not in done]:
        done |= zip(missing, write(*_only(rows, missing)), strict=True)
    now = {key: (file.path, done[file]) for file, key in zip(files, keys, strict=False)}
    if now != kept:
        storage.write_cached(memory, now)
    return [done[file] for file in files]


def _only(rows: Table, files: list[File]) -> tuple[Table, list[File]]:
    """Return the rows of these files alone, and the files with their places among those."""
    *starts, height = accumulate((file.height for file in files), initial=0)
    if height < rows.height:
        rows = rows.take(np.concatenate([np.arange(f.start, f.start + f.height) for f in files]))
    return rows, [file._replace(start=start) for file, start in zip(files, starts, strict=True)]


def _take(source: Path, target: Path, digest: str) -> bool:
    """Give the target the bytes of the source, and tell whether they are the right ones."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        if not _link(source, target):
            shutil.copyfile(source, target)
            with target.open("rb") as file:
                os.fsync(file.fileno())
        if storage.file_digest(target) == digest:
            return True
    target.unlink(missing_ok=True)  # A write through the link would reach the previous release.
    return False


def _link(source: Path, target: Path) -> bool:
    """Link a file that is the release's alone. One that DVC's cache shares, for one, is not."""
    status = source.lstat()
    if S_ISREG(status.st_mode) and status.st_mode & S_IWUSR and status.st_nlink == 1:
        with suppress(OSError):  # Not every file system has links.
            os.link(source, target)
            return True
    return False
