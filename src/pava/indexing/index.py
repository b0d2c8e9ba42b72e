"""The thin index: one row for each record read, rebuilt only when an input or a rule changes."""

from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import msgspec
from msgspec import Struct

from pava.contracts import uses
from pava.contracts.project import Project
from pava.core import gitignore, lock, storage
from pava.core.spill import Table, read_parquet, write_parquet
from pava.errors import InputError, UsageError
from pava.indexing import files, parts, tracked
from pava.indexing.assemble import Assembly, Owner
from pava.indexing.memory import RECORD, RecordedScans, Scans
from pava.indexing.plan import ReadingPlan, make
from pava.lineage.inputs import IndexedColumn, InputFile
from pava.lineage.store import ITEMS

FORMAT = 1


class IndexHeader(Struct, frozen=True):
    """lineage/index/index.json."""

    format: int
    reader: str
    """A digest of the code that read the inputs."""
    rules: str
    """A digest of all in the contract that shapes the index."""
    files: tuple[InputFile, ...]
    columns: dict[str, IndexedColumn]
    keys: tuple[tuple[str, ...], ...]
    """The top-level keys seen in each source."""
    items: str
    """The digest of items.parquet."""


@dataclass(frozen=True)
class Index:
    table: Table
    """Sorted by id. Has the declared columns, and those that `fields` lists for ingest."""
    header: IndexHeader
    plan: ReadingPlan
    raw: Path | None
    """Where the inputs' paths start. None where only the index is at hand."""
    scans: Scans
    parsed: int
    """How many files this run had to parse."""
    copies: dict[tuple[int, int], str] = field(default_factory=dict)
    """See `parts.Parsed`."""

    @property
    def root(self) -> Path:
        """For whatever reads a raw record."""
        if self.raw is None:
            raise UsageError(
                "--index-only cannot judge this contract: a filter or check must read the text of "
                f"some items, and {RECORD} holds no result for them. A `run:` filter always must. "
                f"For any other, list {RECORD} among the outs of the gate stage. {tracked.REBUILD} "
                "Or run `dvc pull` and leave the option out."
            )
        return self.raw

    @property
    def files(self) -> tuple[InputFile, ...]:
        return self.header.files

    @property
    def columns(self) -> dict[str, IndexedColumn]:
        return self.header.columns


def update(project: Project) -> Index:
    """The index of the inputs as they are now, stored under the contract's lineage folder."""
    plan, found = make(project), files.find(project)
    scratch = project.cache_dir / lock.SCRATCH / uuid4().hex
    scans = Scans(scratch if plan.runs_user_code else project.cache_dir / "scans")
    gitignore.add(project.lineage_dir, (_folder(project).name, ITEMS, RECORD))
    inputs = tuple(file for file, _ in found)
    expected = (parts.reader_version(), plan.rules_for(inputs), inputs)
    header = None if plan.runs_user_code else read_header(project)
    current = header and (header.reader, header.rules, header.files) == expected
    if header and current and (items := read_items(project, header)) is not None:
        return Index(items, header, plan, project.root, scans, parsed=0)

    tables, keys, parsed, copies = parts.read(project, plan, found)
    items, columns = Assembly(project, plan, inputs, tables, keys).build()
    with storage.writing(path := _folder(project) / "items.parquet", durable=False) as file:
        if items.spills:
            write_parquet(items.slices(), file)
        else:  # Polars encodes on every core, but needs the whole table.
            items.frame().rechunk().write_parquet(file, compression_level=1, statistics=False)
    header = IndexHeader(FORMAT, *expected, columns, _source_keys(keys), storage.file_digest(path))
    storage.write(_folder(project) / "index.json", storage.to_json(header), durable=False)
    return Index(items, header, plan, project.root, scans, parsed, copies)


def stored(project: Project) -> Index:
    """The index that DVC tracks, if it fits the inputs and the contract. Reads no raw data."""
    folder, record = _folder(project), project.lineage_dir / RECORD
    with tracked.pipeline(project) as pipeline:
        if not pipeline.holds(folder):
            name = folder.relative_to(project.root).as_posix()
            raise UsageError(f"dvc.lock records no stage with the out {name}. {tracked.REBUILD}")
        plan, header = make(project), read_header(project)
        if header is None or header.reader != parts.reader_version():
            raise InputError(f"another version of PAVA built the index. {tracked.REBUILD}")
        if header.rules != plan.rules_for(header.files):
            raise InputError(
                "the index was built under another contract: the sources, columns, joins, id or "
                f"steps have changed, or a rule reads a column that none read. {tracked.REBUILD}"
            )
        pipeline.check_inputs(folder, header.files)
        scans = RecordedScans(record if pipeline.holds(record) else None)
    labels = {(project.root / t.labels).resolve() for t in project.contract.truths if t.labels}
    for file in header.files if labels else ():
        if (project.root / file.path).resolve() in labels:
            raise project.error(("truth",), f"{file.path} is an input, so it cannot hold labels")
    if (items := read_items(project, header)) is None:
        raise InputError(f"the index is damaged. {tracked.REBUILD}")
    return Index(items, header, plan, None, scans, parsed=0)


def read_header(project: Project) -> IndexHeader | None:
    """None where there is no index that this version can use. It can always be rebuilt."""
    try:
        data = (_folder(project) / "index.json").read_bytes()
        header = msgspec.json.decode(data, type=IndexHeader)
    except (OSError, ValueError):
        return None
    return header if header.format == FORMAT else None


def read_items(project: Project, header: IndexHeader) -> Table | None:
    path = _folder(project) / "items.parquet"
    if not path.is_file() or storage.file_digest(path) != header.items:
        return None
    return read_parquet(path, project.cache_dir)


def left_out(project: Project, index: Index) -> tuple[str, ...]:
    """The records' top-level fields of which a release holds nothing."""
    contract = project.contract
    released = {*uses.released_columns(contract), *contract.id, *contract.pools.by}
    absent: set[str] = set()
    for layout, seen in zip(index.plan.sources, index.header.keys, strict=True):
        paths = [keys for name, keys in layout.columns.items() if name in released]
        paths += [*layout.before, layout.steps] if layout.steps is not None else []
        if () not in paths:
            absent |= set(seen) - {key for keys in paths for key in (keys[0], ".".join(keys))}
    return tuple(sorted(absent))


def _folder(project: Project) -> Path:
    return project.lineage_dir / "index"


def _source_keys(keys: dict[Owner, set[str]]) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(sorted(keys[owner])) for owner in sorted(keys) if owner[0] == "source")
