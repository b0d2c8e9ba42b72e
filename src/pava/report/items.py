"""The items that findings name, with enough of their lineage to find them."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from os.path import isabs
from pathlib import Path

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from pava import fields
from pava.checks.facts import Facts
from pava.checks.ledger import PRECISION
from pava.contracts import uses
from pava.findings import EXAMPLES, Finding
from pava.indexing.assemble import places
from pava.ledger.model import RELEASED, TRUTH
from pava.lineage.store import public_invalid

MOST = 200


class NamedItem(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An item that a finding names. `pava trace ID` gives the rest of its lineage."""

    id: str
    fate: fields.Fate
    source: str
    """`path:line#pointer`. Of a file outside the project, the name alone."""
    pool: str | None = None
    rule: str | None = None
    steps: int | None = None
    """Before any cut."""
    steps_kept: int | None = None
    """Absent where none was cut."""


def with_phantoms(facts: Facts, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Where a pool is shown to miss its target, names the phantoms that the audit found in it."""
    failed = {f.subject for f in findings if (f.check, f.status) == (PRECISION, "fail")}
    if not failed or facts.ledger is None:
        return tuple(findings)
    phantoms = facts.ledger.labels.lazy().filter(RELEASED, ~pl.col(TRUTH))
    first = phantoms.group_by(fields.POOL).agg(pl.col(fields.ID).head(EXAMPLES))
    ids = dict(first.collect().iter_rows())
    return tuple(
        replace(f, items=f.items or tuple(ids.get(f.subject, ())))
        if (f.check, f.status) == (PRECISION, "fail")
        else f
        for f in findings
    )


def named(facts: Facts, findings: Sequence[Finding]) -> tuple[NamedItem, ...]:
    """Findings take turns, so that each is heard where there are too many items."""
    turns = zip_longest(*(finding.items for finding in findings if finding.status != "pass"))
    ids = [name for name in dict.fromkeys(chain(*turns)) if name is not None][:MOST]
    if not ids:
        return ()
    rows = facts.curation.named(ids).frame()
    rows = rows.filter(pl.int_range(pl.len()).over(fields.ID) < 3)  # An id can be repeated.
    root = facts.project.root
    files = [replace(file, path=portable(file.path, root)) for file in facts.index.files]
    steps = pl.col(fields.N_STEPS) if fields.N_STEPS in rows else pl.lit(None)
    table = rows.select(
        id=fields.ID,
        fate=fields.FATE,
        source=places(rows, files),
        pool=fields.POOL,
        rule=fields.RULE,
        steps=steps.cast(pl.Int64),
        steps_kept=pl.col(fields.KEPT).list.len(),
    )
    return tuple(NamedItem(**row) for row in table.sort("id", "source").iter_rows(named=True))


def without_values(facts: Facts, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A message may quote a value that a release does not hold, and is published with it."""
    contract = facts.project.contract
    private = set(contract.declared) - set(uses.released_columns(contract))
    wordings = {
        f": {result.detail.rstrip('.')}": ""
        for result in facts.suites
        if result.detail and result.outcome == "failed" and result.column in private
    }
    if ids := [name for f in findings if f.check == "items.valid" for name in f.items]:
        causes = facts.curation.named(ids).frame(fields.INVALID)
        cause = pl.col(fields.INVALID)
        wordings |= causes.select(cause, public_invalid(cause)).drop_nulls().iter_rows()

    def public(finding: Finding) -> Finding:
        message = finding.message
        for quoting in sorted(wordings, key=len, reverse=True):
            message = message.replace(quoting, wordings[quoting])
        return replace(finding, message=message)

    return tuple(map(public, findings))


def without_folders(
    facts: Facts, findings: Sequence[Finding], items: Sequence[NamedItem]
) -> tuple[tuple[Finding, ...], tuple[NamedItem, ...]]:
    """Under an absolute glob, a record's place is a path of this machine, and can be its id."""
    short = _shortener(facts)
    return (
        tuple(
            replace(f, message=short(f.message), items=tuple(map(short, f.items))) for f in findings
        ),
        tuple(replace(item, id=short(item.id)) for item in items),
    )


def _shortener(facts: Facts) -> Callable[[str], str]:
    paths = (file.path for file in facts.index.files)
    folders = {path.removesuffix(portable(path, facts.project.root)) for path in paths} - {"", "/"}
    pattern = re.compile("|".join(map(re.escape, sorted(folders, key=len, reverse=True))))
    return lambda text: pattern.sub("", text) if folders else text


def portable(path: str, root: Path) -> str:
    """A report is published, so it names no folder of this machine."""
    if not isabs(path):
        return path
    full = Path(path)
    return full.relative_to(root).as_posix() if full.is_relative_to(root) else full.name
