"""A state's ledger, with the audit table behind it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import polars as pl

from pava import fields
from pava.errors import InputError
from pava.ledger.model import Ledger, PoolLedger
from pava.provenance.state import View
from pava.publishing import manifest
from pava.report.model import FORMAT, Report


@dataclass(frozen=True)
class Books:
    view: View
    pools: dict[str, PoolLedger]
    labels: pl.DataFrame | None
    """With the names of `pava.ledger.model`. A gate does not record it: only a release does."""
    report: Report | None
    """None for today's state, whose numbers are worked out as they are asked for."""


def of_ledger(view: View, ledger: Ledger) -> Books:
    return Books(view, {pool.name: pool for pool in ledger.pools}, ledger.labels, None)


def of_release(view: View) -> Books:
    report = read_report(view.released(manifest.LEDGER))
    labels = read_audit(view.released(manifest.AUDIT))
    return Books(view, {pool.name: pool for pool in report.pools}, labels, report)


def of_gate(view: View) -> Books:
    assert view.revision is not None
    path = view.revision.fetch(view.places.shown(view.places.lineage / manifest.LEDGER))
    report = read_report(path)
    return Books(view, {pool.name: pool for pool in report.pools}, None, report)


def read_audit(path: Path) -> pl.DataFrame:
    """A release's audit table, with the names of `pava.ledger.model`."""
    names = {name.removeprefix("_"): name for name in (fields.ID, fields.POOL, fields.ACCEPTED)}
    try:
        return pl.read_parquet(path, glob=False, hive_partitioning=False).rename(names)
    except (OSError, pl.exceptions.PolarsError):
        raise InputError(f"{path} is missing, or cannot be read as an audit table") from None


def read_report(path: Path) -> Report:
    try:
        report = msgspec.json.decode(path.read_bytes(), type=Report)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a ledger: {error}") from None
    if report.format != FORMAT:
        raise InputError(f"{path} has format {report.format}. Upgrade PAVA.")
    return report
