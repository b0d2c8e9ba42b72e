"""Finds the files that a glob names, and digests them."""

import os
from functools import cache, partial
from itertools import chain
from os.path import islink, join, normpath, realpath, split
from typing import Any, Literal, NamedTuple

from pava import storage, workers
from pava.contracts.project import Project
from pava.contracts.sources import Files
from pava.errors import InputError
from pava.indexing import containers
from pava.indexing.layout import Stamp, stamp
from pava.lineage.globs import expand, matcher
from pava.lineage.inputs import InputFile
from pava.paths import CAPTURE

_MANY_FILES = 5000
_Wanted = tuple[str, str | None, Literal["source", "join"], int]


class Found(NamedTuple):
    file: InputFile
    stamp: Stamp
    """Taken before the digest, so that a worker can tell if the file changed after it."""


def survey(project: Project) -> list[Found]:
    """Every source file, then every side file, each read once for its digest."""
    contract = project.contract
    wanted: list[_Wanted] = []
    claimed: set[tuple[str, str | None]] = set()
    for number, source in enumerate(contract.sources):
        wanted += [
            (p, source.container, "source", number)
            for p in _match(project, source, "sources", number)
        ]
    for number, side in enumerate(contract.join):
        wanted += [
            (p, side.container, "join", number) for p in _match(project, side, "join", number)
        ]
    step = len(wanted) // 64 + 1
    batches = [wanted[start : start + step] for start in range(0, len(wanted), step)]
    root = str(project.root)
    look = partial(_look_at, root, workers.current().block_bytes)
    # Small local files keep the interpreter busy, so threads would only queue for it.
    busy = len(wanted) > _MANY_FILES and not storage.is_remote(wanted[0][0])
    found = list(chain.from_iterable(workers.run_reads(look, batches, processes=busy)))
    for file, _ in found:
        if file.role == "source":
            key = (normpath(join(root, file.path)), contract.sources[file.number].records)
            if key in claimed:
                message = (
                    f"{file.path} is matched by an earlier source too, so it would count twice"
                )
                raise project.error(("sources", file.number, "path"), message)
            claimed.add(key)
    return found


def _match(project: Project, files: Files, section: str, number: int) -> list[str]:
    keys = (section, number, "path")
    with storage.reaching(files.path):
        paths = (
            _listed(files.path)
            if storage.is_remote(files.path)
            else expand(project.root, files.path)
        )
        if not paths:
            folder = storage.locate(project.root, files.path).is_dir()
            advice = (
                "It is a folder: add /*.jsonl or the like."
                if folder
                else "Check its spelling, from the project root."
            )
            raise project.error(keys, f'no file matches "{files.path}". {advice}')
    labels = {realpath(project.root / t.labels) for t in project.contract.truths if t.labels}
    audit, real_folder = realpath(project.root / "audit") + os.sep, cache(realpath)
    root = str(project.root)
    for path in () if storage.is_remote(files.path) else paths:
        folder_name, name = split(full := join(root, path))
        real = realpath(full) if islink(full) else join(real_folder(folder_name), name)
        if real in labels or real.startswith(audit):
            raise project.error(
                keys,
                f"{path} belongs to the audit. It cannot be a source or a join, or filters could "
                "remove just the phantoms that the audit found.",
            )
    return paths


def _listed(url: str) -> list[str]:
    """The objects that a glob over an fsspec URL matches."""
    pattern: Any = storage.locate("", CAPTURE.sub("*", url))
    entries = pattern.fs.glob(pattern.path, detail=True)
    scheme, regex = url.partition("://")[0], matcher(url)
    urls = (f"{scheme}://{name}" for name, entry in entries.items() if entry["type"] == "file")
    return sorted(filter(regex.fullmatch, urls))


def _look_at(root: str, block_bytes: int, batch: list[_Wanted]) -> list[Found]:
    found = []
    for path, declared, role, number in batch:
        if path.encode("utf-8", "replace").decode() != path:
            raise InputError(f"{path!r}: the file's name is not UTF-8. Rename it.")
        with storage.reaching(path):
            before = stamp(full := storage.locate(root, path))
            container = declared or containers.container_of(full)
            small = before.size <= block_bytes and container != "parquet"
            starts = () if small else containers.block_starts(full, container, block_bytes)
            digest = storage.file_digest(full)
        file = InputFile(path, digest, before.size, container, role, number, starts)
        found.append(Found(file, before))
    return found
