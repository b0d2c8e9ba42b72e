"""Parses what the cache lacks, and stacks the parts into one table for each source and join."""

import io
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, groupby, islice
from os.path import splitext
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import msgspec
import polars as pl
from msgspec import structs

from pava.contracts.project import Project
from pava.core import fields, lock, storage, workers
from pava.core.secrets import engine
from pava.core.spill import Stack, Table
from pava.core.usercode import UserCode
from pava.indexing.files import Found
from pava.indexing.layout import Block
from pava.indexing.parse import MEMBER, ParseTask, Part, parse
from pava.indexing.plan import ReadingPlan

_MANY_FILES = 256
_LONG_RULE = 1000
_DISK_SHARE = 20
"""Copies are planned for one part in this many of the free disk. Their size is only estimated."""


def reader_version() -> str:
    """Return a digest of PAVA's own code and rules, so that no cache outlives a change to them."""
    return storage.digest_of(storage.own_code(), engine.identity())


class Parsed(NamedTuple):
    tables: dict[tuple[str, int], Table]
    """The rows of each (role, number)."""
    keys: dict[tuple[str, int], set[str]]
    """The top-level keys of each."""
    files: int
    """How many files had to be parsed."""
    copies: dict[tuple[int, int], str]
    """By file and block, the scratch file that holds records which were costly to unpack."""


def read(project: Project, plan: ReadingPlan, found: Sequence[Found]) -> Parsed:
    store = _Store(project, plan)
    jobs = list(_jobs(project, plan, found))
    missing = [n for n, job in enumerate(jobs) if store.get(job) is None]
    sizes = [sum(block.size for block in jobs[n].blocks) for n in missing]
    for n, copy in _copies(project, jobs, missing):
        jobs[n] = structs.replace(jobs[n], copy=copy)
    if missing:
        engine.prepare()

    numbers = {id(file): number for number, (file, _) in enumerate(found)}
    stacks: dict[tuple[str, int], Stack] = defaultdict(partial(Stack, project.cache_dir))
    keys: dict[tuple[str, int], set[str]] = defaultdict(set)
    copies: dict[tuple[int, int], str] = {}
    fresh, lines_before = set(missing), 0
    tasks = [jobs[n] for n in missing]
    threads = 0 if plan.runs_user_code else 1  # A second would only queue for the interpreter.
    with closing(workers.run(parse, tasks, sizes, "Reading", ahead=32, threads=threads)) as parsed:
        started = chain(list(islice(parsed, 1)), parsed)  # They go on while cached parts are read.
        for n, job in enumerate(jobs):
            part = store.put(job, next(started)) if n in fresh else store.get(job) or parse(job)
            places = []
            for block, lines in zip(job.blocks, part.lines, strict=True):
                lines_before = lines_before if block.number else 0
                places.append((numbers[id(block.file)], block.number, lines_before))
                lines_before += lines
            copies |= {place[:2]: job.copy for place in places if job.copy}
            owner = (job.blocks[0].file.role, job.blocks[0].file.number)
            stacks[owner].add(_placed(part, places))
            keys[owner].update(part.keys)
        next(parsed, None)  # A run that is closed before its end kills its workers.
    store.prune()
    parsed_files = len({block.file.path for job in tasks for block in job.blocks})
    tables = {owner: stack.table() for owner, stack in stacks.items()}
    return Parsed(tables, dict(keys), parsed_files, copies)


def _placed(part: Part, places: list[tuple[int, int, int]]) -> pl.DataFrame:
    """A part is cached by content, so it does not know its files, nor the lines before it."""
    frame = pl.read_ipc_stream(io.BytesIO(part.frame))
    member = frame.drop_in_place(MEMBER)
    file, block, before = (pl.Series(v, dtype=pl.UInt32)[member] for v in zip(*places, strict=True))
    frame = frame.hstack([file.alias(fields.FILE), block.alias(fields.BLOCK)])
    line = frame.drop_in_place(fields.LINE) + before
    return frame.hstack([line])


def _copies(
    project: Project, jobs: list[ParseTask], missing: list[int]
) -> Iterator[tuple[int, str]]:
    """Unpacking a file again costs more than keeping it unpacked until the run ends."""
    folder = project.cache_dir / lock.SCRATCH
    room = shutil.disk_usage(project.root).free // _DISK_SHARE
    for n in missing:
        size = sum(block.size for block in jobs[n].blocks)
        streamed = any(b.file.role == "source" and not b.seekable for b in jobs[n].blocks)
        costly = size > workers.current().block_bytes // 4 or len(jobs[n].blocks) > 1
        if streamed and costly and size < room:
            room -= size
            folder.mkdir(parents=True, exist_ok=True)
            yield n, str(folder / uuid4().hex)


def _jobs(project: Project, plan: ReadingPlan, found: Sequence[Found]) -> Iterator[ParseTask]:
    root, limit = str(project.root), workers.current().block_bytes
    rules = {verifier.accept for verifier in project.contract.verifiers}
    is_plain = project.contract.verifier and len(rules) == 1 and len(min(rules)) < _LONG_RULE
    holders = (each for each in found if each.file.role != "linked")
    for (role, number), members in groupby(holders, lambda f: (f.file.role, f.file.number)):
        files = list(members)
        layout, whole = plan.layout(role, number), plan.whole_in(role, number)
        accept = min(rules) if is_plain and role == "source" else None
        blocks, stamps, size = [], [], 0
        for position, (file, stamp) in enumerate(files, 1):
            for n in range(len(file.starts) + 1):
                blocks.append(block := Block(root, file, n))
                stamps.append(stamp)
                size += block.size
                # Small files share a part. Their names decide where one ends, so that adding a
                # file disturbs only its neighbours.
                shares = len(files) > _MANY_FILES and zlib.crc32(file.path.encode()) % 1024
                if not shares or file.starts or size >= limit or position == len(files):
                    yield ParseTask(tuple(blocks), tuple(stamps), layout, whole, accept=accept)
                    blocks, stamps, size = [], [], 0


class _Store:
    """Parts by the content of their input and of the rule that read it. Each has a checksum."""

    def __init__(self, project: Project, plan: ReadingPlan) -> None:
        self.folder = project.cache_dir / "parts"
        self.listing = project.cache_dir / "used" / storage.digest_of(project.variant)[:16]
        self.plan = plan
        self.used: set[str] = set()

    def _path(self, job: ParseTask, whole: frozenset[str]) -> Path:
        first = job.blocks[0].file
        blocks = [
            (b.file.digest, b.file.container, splitext(b.file.path)[1], b.span, b.file.linked)
            for b in job.blocks
        ]
        rule = self.plan.digest_of(first.role, first.number)
        return self.folder / storage.digest_of(reader_version(), rule, blocks, whole)[:40]

    def get(self, job: ParseTask) -> Part | None:
        if isinstance(job.layout.dialect, UserCode):
            return None
        # A part that stores no heavy value serves any contract that needs none of them.
        for whole in (job.whole, frozenset()):
            if data := storage.read_checksummed(path := self._path(job, whole)):
                part = msgspec.msgpack.decode(data, type=Part)
                if whole == job.whole or job.whole.isdisjoint(part.heavy):
                    self.used.add(path.name)
                    return part
        return None

    def put(self, job: ParseTask, part: Part) -> Part:
        if isinstance(job.layout.dialect, UserCode):
            return part
        path = self._path(job, frozenset() if job.whole.isdisjoint(part.heavy) else job.whole)
        storage.write_checksummed(path, msgspec.msgpack.encode(part))
        self.used.add(path.name)
        return part

    def prune(self) -> None:
        """Removes the parts that no contract's latest index was built from."""
        storage.write(self.listing, "\n".join(sorted(self.used)).encode(), durable=False)
        lists = (
            path.read_bytes().decode(errors="replace") for path in self.listing.parent.iterdir()
        )
        wanted = {name for text in lists for name in text.split()}
        for path in self.folder.glob("*"):
            if path.name not in wanted:
                path.unlink()
