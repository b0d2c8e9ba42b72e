"""Checks a release against itself, and against the raw data where that is at hand."""

from pathlib import Path

from msgspec import structs

from pava.commands.verification import claims, file_checks, ledger_checks, replay
from pava.commands.verification.data_files import Wanted
from pava.commands.verification.model import FORMAT, Fault, Notes, Verification
from pava.contracts import literals
from pava.contracts.project import Project
from pava.core import storage
from pava.core.usercode import UserCode
from pava.errors import UsageError
from pava.history.release import COLUMNS, ITEMS, Release
from pava.lineage import column_map, manifest, store
from pava.lineage.inputs import IndexedColumn
from pava.publishing import build_info, columns

_NEVER = (
    "That sampled labels are right, and were drawn as the audit's plan says.",
    "The schema, the suites and the checks on content were not run again: they are as recorded.",
    "Who made the release. Compare the manifest's digest with one that its publisher gave you.",
)


def verify(
    release: Release,
    locate: replay.Locate | None,
    project: Project | None,
    *,
    needs_raw: bool,
    root: Path | None = None,
) -> Verification:
    """`project` is the user's own, and the only place from which any code may be run.

    With `root`, from which the sources' paths start, the filters and splits are run again.
    """
    notes = Notes()
    paths = file_checks.present(release, notes)
    of_pipeline, rows, raw, wanted = False, None, dict[int, Path](), Wanted()
    with notes.reading("contract", manifest.CONTRACT):
        of_pipeline = release.project.contract.corpus is not None
    with notes.reading("contract", COLUMNS):
        raw = replay.inputs(release.lineage.map, locate) if locate else {}
        planned = ["id", "pool", *(column.name for column in columns.of(release.project.contract))]
        if ([] if of_pipeline else planned) != list(release.manifest.columns):
            notes.add(Fault("contract", manifest.NAME, "lists other columns than the contract"))
        elif raw:
            wanted = replay.wanted(release)
    if needs_raw and not raw and not notes.counts["contract"]:
        raise UsageError(
            f"none of the release's sources is there, such as {release.lineage.map.files[0].path}. "
            "Give --raw the project's root, from which their paths start."
        )
    if not of_pipeline:
        rows = file_checks.cells(release, paths, wanted, notes)
        with notes.reading("rows", ITEMS):
            file_checks.rows_are_the_released(release, rows, notes)
    for check, file in (
        (ledger_checks.contract, manifest.CONTRACT),
        (ledger_checks.funnel, ITEMS),
        (ledger_checks.ledger, manifest.AUDIT),
        (claims.claims, manifest.ANSWERS),
        (ledger_checks.decision, manifest.LEDGER),
        (file_checks.documents, "README.md"),
    ):
        with notes.reading(check.__name__, file):
            check(release, notes)
    if raw and (rows is None or rows.height):
        with notes.reading("replay", ITEMS):
            _unmask(release, project)
            replay.run(release, rows, raw, _dialects(release, project), notes)
    else:
        notes.not_checked.append(
            "That the cells are what the raw data holds: no raw file was read. See --raw."
        )
    if of_pipeline:
        from pava.commands.verification import corpus

        with notes.reading("rows", corpus.MATCH):
            corpus.check(release, locate, raw, _dialects(release, project), notes)
    if raw and root:
        from pava.commands.verification import rerun

        with notes.reading("filters", ITEMS):
            rerun.check(release, root, project, rows, notes)
    else:
        notes.not_checked.append(
            "The filters and splits, and files that were never read. See --raw."
        )
    total, stated = notes.counts.total(), release.manifest
    return Verification(
        format=FORMAT,
        decision="fail" if total else "inconclusive" if notes.incomplete else "pass",
        name=stated.name,
        version=stated.version,
        manifest=release.digest,
        replayed=notes.replayed,
        checked=tuple(notes.checked),
        not_checked=(*notes.not_checked, *_NEVER),
        faults=tuple(notes.faults),
        fault_count=total,
    )


def _unmask(release: Release, project: Project | None) -> None:
    """Put the hidden literals back, if the user has the very contract that made the release."""
    if project is None or storage.digest(project.text.encode()) != release.manifest.contract:
        return
    stated, masks = release.lineage.map, literals.masks(project.contract)
    types = {name: IndexedColumn(column.type) for name, column in stated.columns.items()}
    own = column_map.describe(project, (), types, published=True)
    keys = ("columns", "pools", "judges", "overrides", "filters")
    whole = structs.replace(stated, **{key: getattr(own, key) for key in keys if masks})
    release.lineage = store.Lineage(release.lineage.folder, whole)


def _dialects(release: Release, project: Project | None) -> dict[str, UserCode]:
    """Those that the user's own contract names, and that are what they were at the release."""
    if project is None or project.root.resolve().is_relative_to(release.folder.resolve()):
        return {}
    named = build_info.functions(
        project.contract.model_dump(include={"steps", "sources", "corpus"})
    )
    recorded = {name: code.digest for name, code in release.manifest.code.items()}
    own = (UserCode.find(project.root, name, ends) for name in named for ends in storage.ENDINGS)
    return {code.reference: code for code in own if recorded.get(code.reference) == code.digest}
