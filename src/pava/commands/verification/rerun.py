"""The filters and splits of a release, run again on the raw data by the gate's own code."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from pava.commands.verification.data_files import FILE, ROW
from pava.commands.verification.model import Fault, Notes
from pava.contracts import uses
from pava.contracts.kinds import FILTERS
from pava.contracts.literals import is_masked
from pava.contracts.model import Contract
from pava.contracts.project import Project
from pava.core import fields, storage
from pava.curate import fates
from pava.curate.admission import admit
from pava.curate.filters.state import FilterState
from pava.errors import PavaError, count, some
from pava.history.release import ITEMS, Release
from pava.indexing import index
from pava.lineage import edits
from pava.lineage.aliases import IS_ALIAS, is_alias
from pava.lineage.globs import expand, without
from pava.publishing import build_info, splits

_SETTLED = ("max_tokens", "over_budget", "invalid")
"""Filters that need no more than the contract and its tokenizer, beside the self-contained."""


@dataclass(frozen=True)
class _Scratch(Project):
    """A project that reads its raw data in place, and neither trusts nor leaves a cache there."""

    scratch: Path

    @property
    def lineage_dir(self) -> Path:
        return self.scratch / "lineage"

    @property
    def cache_dir(self) -> Path:
        return self.scratch


def check(
    release: Release, root: Path, own: Project | None, rows: pl.DataFrame | None, notes: Notes
) -> None:
    """`rows` are those of the data files, unless a pipeline made them."""
    unread, unnamed = _unread(release, root, notes)
    ours = own and own.root.resolve() == root.resolve()
    ours = ours and not root.resolve().is_relative_to(release.folder.resolve())
    made_it = own and storage.digest(own.text.encode()) == release.manifest.contract
    project = own if own and made_it else release.project
    if obstacle := _obstacle(release, project.contract, bool(ours and made_it), notes):
        notes.not_checked.append(f"The filters and splits were not run again: {obstacle}.")
        return
    contract = _as_read(project.contract, unread)
    with TemporaryDirectory(prefix="pava-") as scratch:
        project = _Scratch(root, root / project.path.name, contract, "", {}, Path(scratch))
        try:
            read = index.update(project)
            state = FilterState(project, read, admit(project, read).table)
            recorded = _recorded(release, root, state)
            skipped = _filter(state, recorded, has_all=not unnamed)
        except PavaError as error:
            notes.incomplete = True
            notes.not_checked.append(f"The filters and splits could not be run again: {error}")
            return
        differences = _differences(state, recorded)
        if rows is not None:
            differences += _misplaced(release, state, recorded, rows)
    if differences and release.lineage.map.edition == 1:
        # Short floats and a table's spaces are known to be read otherwise now.
        kinds = {file.container for file in release.lineage.map.files}
        notes.incomplete |= kinds <= {"json", "jsonl"}
        said = some(f"{fault.place}: {fault.message}" for fault in differences)
        notes.not_checked.append(f"An earlier version may have read the records otherwise: {said}.")
        return
    for fault in differences:
        notes.add(fault)
    ran = count(len(contract.filters) - len(skipped), "filter")
    notes.checked.append(f"Each record's fate, steps and split, with {ran} run again.")
    if skipped:
        notes.not_checked.append(
            f"The work of {some(skipped, 12)}, which needs code, files or hidden values."
        )
    if rows is None and contract.release.splits:
        notes.not_checked.append("The splits of a pipeline's rows.")


def _unread(release: Release, root: Path, notes: Notes) -> tuple[list[str], set[str]]:
    """Report the files that a source matches and the release never read.

    Returns those, and the digests of the files that it read under no name and that are gone.
    """
    described = release.lineage.map
    read = {os.path.realpath(f.locate(root)) for f in described.files}
    unnamed = {file.digest for file in described.files if is_alias(file.path)}
    unread, found = [], set()
    for source in (own for own in described.sources if not storage.is_remote(own.path)):
        matched = expand(root, os.path.expanduser(source.path))
        for path in without(matched, [*map(os.path.expanduser, source.exclude)]):
            if os.path.realpath(root / path) in read:
                continue
            if unnamed and (digest := storage.file_digest(root / path)) in unnamed:
                found.add(digest)
                continue
            unread.append(path)
            message = f'matches the source "{source.path}", but the release never read it'
            notes.add(Fault("unread", path, message))
    notes.checked.append("No other file there matches a source.")
    return unread, unnamed - found


def _obstacle(release: Release, contract: Contract, is_own: bool, notes: Notes) -> str | None:
    """Say why this contract cannot be run. Only the user's own may name code or a tokenizer."""
    sections = (*contract.sources, *contract.join)
    dialects = set(build_info.functions(contract.model_dump(include={"steps", "sources"})))
    deciding = (u for u in uses.uses(contract) if u.keys[0] != "filters" and "truth" not in u.keys)
    if notes.incomplete or any(storage.is_remote(each.path) for each in sections):
        return "not all raw files are here"
    if notes.counts["inputs"]:
        return "the raw files have changed"
    if not is_own and (dialects or contract.tokenizer):
        return "a dialect or tokenizer runs only under the very contract that made the release"
    if any(is_masked(use.sql or "") for use in deciding):
        return "a hidden literal needs the very contract that made the release"
    return None


def _as_read(contract: Contract, unread: list[str]) -> Contract:
    """Return the contract with globs that match just what the release read."""
    sources = tuple(
        source.model_copy(
            update={
                "path": os.path.expanduser(source.path),
                "exclude": (*map(os.path.expanduser, source.exclude), *unread),
            }
        )
        for source in contract.sources
    )
    joins = tuple(j.model_copy(update={"path": os.path.expanduser(j.path)}) for j in contract.join)
    return contract.model_copy(update={"sources": sources, "join": joins})


def _recorded(release: Release, root: Path, state: FilterState) -> pl.DataFrame:
    """Return the release's row for each record as it is read now; nulls if it was taken down."""
    numbers = {str(file.locate(root)): n for n, file in enumerate(release.lineage.map.files)}
    files = [numbers.get(str(root / file.path)) for file in state.index.files]
    places = state.all.frame(fields.FILE, fields.LINE, fields.POINTER).select(
        file=pl.lit(pl.Series(files, dtype=pl.UInt32)).gather(pl.col(fields.FILE)),
        line=pl.col(fields.LINE).cast(pl.UInt32),
        pointer=pl.col(fields.POINTER).cast(pl.String),
    )
    stated = release.rows.filter(~IS_ALIAS).unique(places.columns)
    return places.join(stated, places.columns, "left", nulls_equal=True, maintain_order="left")


def _filter(state: FilterState, recorded: pl.DataFrame, *, has_all: bool) -> list[str]:
    """Run each filter that can be run, follow the record for the others, and name those."""
    rules, entered, skipped = state.project.contract.filters, recorded[state.rows], []
    numbers = {rule.name: number for number, rule in enumerate(rules)}
    stated = entered["rule"].replace_strict(numbers, default=-1, return_dtype=pl.Int16)
    unknown = entered["fate"].is_null()

    def keep_only_survivors() -> None:
        """Where what others met on their way is not recorded, take their fates as they are."""
        state.drop(((stated >= 0) | unknown).gather(state.alive))
        late = (stated >= 0).to_numpy() & (state.dropped_by == state.number)
        state.dropped_by[late] = stated.to_numpy()[late]

    for state.number, rule in enumerate(rules):
        if not has_all and state.number == 0:
            keep_only_survivors()
        runs = FILTERS[rule.kind].self_contained or rule.kind in _SETTLED
        if runs and not is_masked(rule.drop or rule.drop_steps or ""):
            fates.apply(state, rule)
            continue
        skipped.append(f'"{rule.name}"')
        if rule.cuts or rule.run or unknown.any():
            keep_only_survivors()
        state.drop((stated == state.number).gather(state.alive))
        cut = np.zeros(len(state.removed_by), np.bool_)
        for at in entered["cut_by"].list.contains(state.number).arg_true():
            steps = entered["cut_by"][at] == state.number
            cut[state.starts[at] : state.starts[at + 1]] = steps
        state.cut(cut)
        texts = entered["edits"].gather(state.alive)
        state.edit(
            {
                at: own
                for at in texts.is_not_null().arg_true()
                if (own := [edit for edit in edits.decode(texts[at]) if edit.rule == rule.name])
            }
        )
    return skipped


def _differences(state: FilterState, recorded: pl.DataFrame) -> list[Fault]:
    names = pl.Series([rule.name for rule in state.project.contract.filters], dtype=pl.String)
    dropped_by = pl.Series(state.dropped_by)
    again = pl.DataFrame(
        {
            "at": pl.Series(state.rows, dtype=pl.UInt32),
            "by": names.gather(dropped_by.set(dropped_by < 0, None)),
            "steps": state.kept(),
        }
    )
    rows = recorded.with_columns(admitted=state.all[fields.FATE]).with_row_index("at")
    rows = rows.join(again, on="at", how="left", maintain_order="left")
    fate, admitted, passes = pl.col("fate"), pl.col("admitted"), pl.lit("passed by the filters")
    filtered = (fate == "dropped") & pl.col("rule").is_in(names.implode())
    # The audit, `select` and `pools.on_block` act after the filters.
    later = fate.is_in(["released", "dropped"]) | ((fate == "withheld") & (admitted == "released"))
    rows = rows.filter(fate.is_not_null()).with_columns(
        stated=pl.when(filtered)
        .then('dropped by "' + pl.col("rule") + '"')
        .when(later)
        .then(passes)
        .otherwise(fate),
        found=pl.when(admitted != "released")
        .then(admitted)
        .otherwise(pl.coalesce('dropped by "' + pl.col("by") + '"', passes)),
    )
    message = (
        pl.when(pl.col("stated") != pl.col("found"))
        .then(pl.format("is given as {}, but is {}", "stated", "found"))
        .when(pl.col("kept").ne_missing(pl.col("steps")) & (pl.col("found") == passes))
        .then(pl.lit("keeps other steps than the filters leave"))
    )
    wrong = rows.select("id", message=message).drop_nulls()
    return [Fault("filters", ITEMS, text, item=item) for item, text in wrong.iter_rows()]


def _misplaced(
    release: Release, state: FilterState, recorded: pl.DataFrame, rows: pl.DataFrame
) -> list[Fault]:
    if not (released := recorded["fate"].eq_missing("released")).any():
        return []
    due = splits.assign(state.project, state.index, state.all.filter(released)).cast(pl.String)
    rows = rows.select(FILE, ROW, "id")
    rows = rows.join(recorded.filter(released).select("id", due=due), "id", maintain_order="left")
    stated = {name: data.split for name, data in release.manifest.data.items()}
    wrong = rows.filter(pl.col(FILE).replace_strict(stated, default=None) != pl.col("due"))
    return [
        Fault("splits", file, f'belongs in the split "{split}"', row, item)
        for file, row, item, split in wrong.iter_rows()
    ]
