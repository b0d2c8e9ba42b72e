"""Every released cell, made again from the raw data and compared with the release's."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import partial
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from pava.commands.verification import chunks, data_files, plain_cells, plain_items
from pava.commands.verification.data_files import FILE, ROW, TEXT_DIGEST_BYTES, Wanted
from pava.commands.verification.model import Fault, Notes
from pava.commands.verification.plain_cells import RECORDED, Partner, Recipe
from pava.commands.verification.plain_items import Part, ReplayTask
from pava.contracts.kinds import TABLES
from pava.contracts.literals import is_masked
from pava.core import fields, storage, workers
from pava.core.usercode import UserCode
from pava.errors import count, some
from pava.features.ledger.model import TRUTH
from pava.history.release import Release
from pava.lineage import model
from pava.lineage.aliases import IS_ALIAS, is_alias
from pava.lineage.inputs import place
from pava.publishing import columns
from pava.steps import chat

Locate = Callable[[model.File], Path | None]
"""Where a raw file is now; None if it is not at hand."""
_LINES = 1 << 32
_PLACE = ("file", "line", "pointer")


def inputs(described: model.ColumnMap, locate: Locate) -> dict[int, Path]:
    """The raw files that are at hand, by number. None, unless some source is."""
    paths = {n: path for n, file in enumerate(described.files) if (path := locate(file))}
    return paths if any(described.files[n].role == "source" for n in paths) else {}


def wanted(release: Release) -> Wanted:
    """Return the columns that a replay compares. Steps from JSONL are first compared as text."""
    described, released = release.lineage.map, columns.of(release.project.contract)
    is_copied = any(c.name == described.steps and not c.conversion for c in released)
    has_lines = any(file.container == "jsonl" for file in described.files)
    return Wanted([c.name for c in released], described.steps if is_copied and has_lines else None)


def run(
    release: Release,
    rows: pl.DataFrame | None,
    paths: Mapping[int, Path],
    dialects: dict[str, UserCode],
    notes: Notes,
) -> None:
    """`rows` are those of the data files, read as `wanted` says, unless a pipeline made them."""
    described, contract = release.lineage.map, release.project.contract
    digests = workers.run_reads(storage.file_digest, list(paths.values()))
    for number, digest in zip(paths, digests, strict=True):
        file = described.files[number]
        if digest != file.digest and not storage.is_copy(paths[number], file.digest):
            text = "is not the file that the release was made from. See --rev and --no-raw"
            notes.add(Fault("inputs", file.path, text))
    notes.checked.append(f"The digests of {count(len(paths), 'raw file')}.")
    named = ((n, file) for n, file in enumerate(described.files) if not is_alias(file.path))
    if absent := [file for n, file in named if n not in paths]:
        notes.incomplete = True
        gone = some(file.path for file in absent)
        notes.not_checked.append(f"The cells that come from raw files that are not here: {gone}.")
        if any(file.role != "source" for file in absent):
            return
    beyond, compared = _beyond(described, dialects), wanted(release)
    recipe = Recipe(
        replace(described, files=()),
        columns.of(contract),
        chat.Style(contract.release.reasoning, contract.release.arguments, described.edition),
        dialects,
        beyond,
        _unread(described, beyond),
        verbatim=rows is None or compared.as_text is not None,
    )
    rows = data_files.no_rows(compared) if rows is None else rows
    made, faults = _made(release, paths, recipe)
    if steps := compared.as_text:
        is_text = pl.col(steps).bin.size() == TEXT_DIGEST_BYTES
        # Texts that differ may still spell one value, and only a second replay can tell.
        if made.filter(is_text).join(rows, on=["id", steps], how="anti").height:
            made, faults = _made(release, paths, replace(recipe, verbatim=False))
        parsed = rows.join(made.filter(~is_text), on="id", how="semi", maintain_order="left")
        rows = rows.update(data_files.by_value(release, parsed, steps), on=[FILE, ROW])
    for fault in faults:
        notes.add(fault)
    _compare(release, made, rows, compared.names, notes)
    _say(described, recipe, made, notes)


def _made(
    release: Release, paths: Mapping[int, Path], recipe: Recipe
) -> tuple[pl.DataFrame, list[Fault]]:
    """Return each released item's id and the digest of each cell, and the records' faults."""
    groups = list(_groups(_parts(release.lineage.map, paths)))
    sizes = [sum(part.size for part in group.values()) for group in groups]
    tasks = _tasks(release, paths, groups)
    frames, faults = [pl.DataFrame(schema=recipe.schema)], []
    for result in workers.run(partial(plain_items.replay, recipe), tasks, sizes, "Replaying"):
        frames += result.cells
        faults += result.faults
    return pl.concat(frames), faults


def _compare(
    release: Release, made: pl.DataFrame, rows: pl.DataFrame, names: Sequence[str], notes: Notes
) -> None:
    files = release.lineage.map.files
    places = release.rows.filter(pl.col("fate") == "released").select(
        "id", _source="file", _line="line", _pointer="pointer"
    )
    again = made.rename({name: f"_again:{name}" for name in names})
    both = rows.join(again, on="id", maintain_order="left").join(
        places, on="id", maintain_order="left"
    )
    notes.replayed = 2 * both.height
    for name in names:
        notes.replayed += both[f"_again:{name}"].count()
        differing = both.filter(pl.col(name) != pl.col(f"_again:{name}"))
        wrong = differing.select(FILE, ROW, "id", "_source", "_line", "_pointer")
        for file, row, item, source, line, pointer in wrong.iter_rows():
            text = f"is not what {place(files[source].path, line, pointer)} gives"
            notes.add(Fault("replay", file, text, row, item, name))


def _say(described: model.ColumnMap, recipe: Recipe, made: pl.DataFrame, notes: Notes) -> None:
    notes.checked += [
        "Every record of those files has exactly one fate.",
        "Each valid record's id, pool, join partner, verdict and known truth.",
    ]
    if not any(rule.kind == "pipeline" for rule in described.filters):
        notes.checked.append(f"{count(notes.replayed, 'cell')}, made again from the raw records.")
    if described.takedowns:
        notes.not_checked.append("Which records were taken down, and their verdicts.")
    why = "This route has no tokenizer, keeps no JSON spelling, and runs only your own dialect."
    why += " A hidden literal needs the very contract that made the release."
    if described.edition == 1:
        why += " Nor does it repeat an earlier version's misreading of a trajectory."
    if skipped := [f'{count(n, "cell")} of "{c.name}"' for c in made if (n := c.null_count())]:
        notes.not_checked.append(f"{some(skipped, 12)}. {why}")
    if unread := recipe.unread | (recipe.beyond & {*described.id, *described.pools.by}):
        notes.not_checked.append(f"What follows from {some(sorted(unread), 12)}. {why}")


def _unread(described: model.ColumnMap, beyond: frozenset[str]) -> frozenset[str]:
    """Return the rules of pools, verdicts and truth that the replay cannot evaluate."""
    rules = [*described.pools.named.values()]
    for judges in (described.judges, *described.overrides.values()):
        rules += filter(None, (judges.accept, judges.errored, judges.known))
    return frozenset(
        r.sql for r in rules if is_masked(r.sql) or not _can_compute(described, beyond, r.inputs)
    )


def _can_compute(described: model.ColumnMap, beyond: Set[str], inputs: Sequence[str]) -> bool:
    """An expression sees a `json` column as it was spelled, which whole values do not keep."""
    spelled = (n in described.columns and described.columns[n].type == "json" for n in inputs)
    return beyond.isdisjoint(inputs) and not any(spelled)


def _beyond(described: model.ColumnMap, dialects: Mapping[str, UserCode]) -> frozenset[str]:
    """Return the columns that the replay cannot make."""
    beyond = {fields.N_TOKENS}
    beyond |= {name for name, column in described.columns.items() if is_masked(column.expr or "")}
    named = (source.dialect for source in described.sources if source.dialect)
    if any(".py:" in name and name not in dialects for name in named):
        beyond |= {fields.N_STEPS, fields.N_CHARS}
    tables = {(file.role, file.number) for file in described.files if file.container in TABLES}
    for name, column in described.columns.items():
        # Where a table's text met other kinds of value, the lineage does not say how it was read.
        role = "source" if column.join is None else "join"
        owners = {(role, column.join or n) for n, origin in enumerate(column.origins) if origin}
        if column.type == "json" and not column.declared and owners & tables:
            beyond.add(name)
    for _ in described.columns:
        beyond |= {
            name
            for name, column in described.columns.items()
            if not _can_compute(described, beyond, column.inputs)
        }
    return frozenset(beyond)


def _parts(described: model.ColumnMap, paths: Mapping[int, Path]) -> dict[int, Part]:
    """Each source, or each chunk of a large one, by its start: file * `_LINES` + line."""
    block = workers.current().block_bytes
    sources = {n: file for n in paths if (file := described.files[n]).role == "source"}
    large = [
        n for n, file in sources.items() if file.container == "jsonl" and file.size > 2 * block
    ]
    found = workers.run_reads(partial(chunks.divide, size=block), [paths[n] for n in large])
    divided, parts = dict(zip(large, found, strict=True)), {}
    for number, file in sources.items():
        own = divided.get(number, [])
        parts[number * _LINES] = Part(file, paths[number], own[0] if own else None)
        for chunk in own[1:]:
            parts[number * _LINES + chunk.line] = Part(file, paths[number], chunk)
    return parts


def _groups(parts: Mapping[int, Part]) -> Iterator[dict[int, Part]]:
    group, size = {}, 0
    for start, part in parts.items():
        group[start] = part
        if (size := size + part.size) >= workers.current().block_bytes:
            yield group
            group, size = {}, 0
    if group:
        yield group


def _tasks(
    release: Release, paths: Mapping[int, Path], groups: list[dict[int, Part]]
) -> Iterator[ReplayTask]:
    """Give each row of the lineage to the last part of its file that starts at or before it."""
    described = release.lineage.map
    joins = [
        (
            dict(_partners(described, paths, n)),
            [f"join{n}_{key}" for key in _PLACE],
        )
        for n in range(len(described.joins))
    ]
    truths = release.audit.select(id=fields.ID, truth=TRUTH).unique("id")
    sources = [number for number in paths if described.files[number].role == "source"]
    rows = release.rows.filter(pl.col("file").is_in(sources))
    rows = rows.join(truths, on="id", how="left", maintain_order="left")
    starts = pl.Series([start for group in groups for start in group], dtype=pl.Int64)
    position = rows["file"].cast(pl.Int64) * _LINES + rows["line"].fill_null(0)
    start = starts[starts.search_sorted(position, side="right") - 1]
    rows = rows.with_columns(start=start, is_taken_down=IS_ALIAS).select(
        *RECORDED, *(name for _, place in joins for name in place)
    )
    rows = rows.sort("start", maintain_order=True)
    for group in groups:
        begin, end = rows["start"].search_sorted(pl.Series([min(group), max(group) + 1]))
        own = rows[begin:end]
        partners = [[*map(found.get, own.select(place).iter_rows())] for found, place in joins]
        yield ReplayTask(group, own.select(RECORDED), partners)


def _partners(
    described: model.ColumnMap, paths: Mapping[int, Path], join: int
) -> Iterator[tuple[tuple[int, int | None, str], Partner]]:
    """Yield each record of a join, by its file's number, its line and its pointer."""
    keys = described.joins[join].key
    for number, file in enumerate(described.files):
        if (file.role, file.number) == ("join", join):
            values = plain_cells.Columns(described, file).values
            for record in plain_cells.read(described, file, paths[number]):
                key = {name: plain_cells.found(at, file, record) for name, at in keys.items()}
                yield (number, record.line, record.pointer), Partner(values(record), key)
