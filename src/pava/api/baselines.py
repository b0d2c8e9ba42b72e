"""Finds what `--baseline` names: a release, or a git revision that may hold none."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pava.api.stages import Run
from pava.audit import labels
from pava.commands.comparison import sides
from pava.commands.comparison.baseline import Baseline, compare
from pava.commands.comparison.effects import CONTRACT, INPUT, ITEMS, MOST_LOST
from pava.commands.comparison.loosening import Terms
from pava.contracts.load import parse
from pava.contracts.project import Project
from pava.core import storage, workers
from pava.errors import InputError, PavaError, UsageError, some
from pava.features.facts import Facts
from pava.findings import Finding
from pava.history import lookup
from pava.history.checkout import Checkout
from pava.history.release import Release, read_report
from pava.history.revision import Revision
from pava.lineage import manifest
from pava.lineage.globs import expand


def named(run: Run, name: str | Path) -> Callable[[Facts], Iterator[Finding]]:
    """Read the baseline now, and return the check that compares a gate with it."""
    if name == "":  # As from a variable that CI never set.
        raise UsageError("--baseline is empty. Give a release's folder or a git revision.")
    with lookup.found(name, run.project.root) as found:
        each = [_of_release(found)] if isinstance(found, Release) else [*_of_revision(run, found)]
    return partial(compare, each)


def _of_release(release: Release) -> Baseline:
    side = sides.of_release(release)
    return Baseline(release.title, side.terms, side)


def _of_revision(run: Run, revision: Revision) -> Iterator[Baseline]:
    """Yield the revision's release, and its gate unless the release stands for that."""
    project, name = run.project, revision.name
    title = f"revision {name[:12] if name == revision.commit else name}"
    if release := _release_at(revision, project.shown(project.release_dir)):
        yield _of_release(release)
    if not revision.exists(project.shown_path):
        if not release:
            yield Baseline(title, caveats=(_without_contract(project, revision, title),))
        return
    with TemporaryDirectory(prefix="pava-") as scratch:
        checkout, terms = Checkout(project.root, revision.commit, Path(scratch)), None
        path = checkout.root / project.shown_path
        try:
            then = parse(storage.decode(path.read_bytes(), path.name), checkout.root, path)
            terms = sides.terms_of(then)
            if release and not _has_moved_on(then, terms, release.manifest, project.root):
                yield Baseline(title, terms)  # It has the literals that its release hides.
                return
            linked = (file.path for file in run.index.files if file.role == "linked")
            lent = checkout.lend(then.contract, linked)
            caveats = (_on_lent(run, then, title, lent),) if lent else ()
            yield Baseline(title, terms, workers.apart(_gated, then), caveats)
        except (PavaError, OSError) as error:
            why = str(error).replace(f"{checkout.root}/", "")
            cause = f"the gate of {title} cannot be run, so its items were not compared: {why}"
            advice = "Give a release's folder or URL as the baseline."
            check = ITEMS if terms else CONTRACT
            unknown = Finding(check, None, "inconclusive", cause, advice=advice, change=why)
            yield Baseline(title, terms, caveats=(unknown,))


def _has_moved_on(then: Project, terms: Terms, released: manifest.Manifest, today: Path) -> bool:
    """Say whether a revision may remove or know what its release did not, and today does not."""
    if (storage.digest(then.text.encode()), terms.code) != (released.contract, released.code):
        return True
    globs = (rule.overlaps.path for rule in then.contract.filters if rule.overlaps)
    benchmarks = (then.root / path for glob in globs for path in expand(then.root, glob))

    def lines(path: Path) -> set[bytes]:
        return set(path.read_bytes().splitlines() if path.is_file() else ())

    kept = (*labels.files(then), then.takedowns, *benchmarks)
    return any(lines(path) - lines(today / then.shown(path)) for path in kept)


def _release_at(revision: Revision, folder: str) -> Release | None:
    """Return None also for a release that DVC keeps in another machine's cache alone."""
    try:
        return (
            Release.at(revision, folder) if revision.exists(f"{folder}/{manifest.NAME}") else None
        )
    except InputError:
        if revision.has_remote or (revision.root / folder / manifest.NAME).exists():
            raise
        return None


def _gated(project: Project) -> sides.Side:
    """Run in a process of its own, so that the revision's modules never stand in for today's."""
    os.chdir(project.root)
    run = Run(project)
    return sides.of_gate(run.facts(ledger=run.ledger))


def _without_contract(project: Project, revision: Revision, title: str) -> Finding:
    folder = project.shown(project.path.parent)
    held = revision.files(folder) if folder != "." and revision.exists(folder) else []
    gone = [n for n in held if n.endswith((".yaml", ".yml")) and not (project.root / n).exists()]
    cause = f"{title} has no {project.shown_path} and no release, so nothing was compared."
    if not gone:
        return Finding(CONTRACT, None, "warn", cause)
    cause += f" It has {some(gone)}, which may have been renamed."
    advice = "Give its last release as the baseline."
    return Finding(CONTRACT, None, "inconclusive", cause, advice=advice, change=repr(gone))


def _on_lent(run: Run, then: Project, title: str, lent: list[str]) -> Finding:
    """Say what today's files cannot show. A ledger that git holds still gives their number."""
    ledger, now = then.lineage_dir / manifest.LEDGER, run.curation.funnel.read
    if ledger.is_file() and now < (1 - MOST_LOST) * (read := read_report(ledger).funnel.read):
        cause = f"{now:,} records were read, and {read:,} by the last gate of {title}."
        advice = "Fetch the raw data, or mend `sources`."
        return Finding(INPUT, None, "fail", cause, advice=advice, change=f"{read} {now}")
    cause = (
        f"{title} holds no release, and git does not hold {some(lent)}. Its contract was run on "
        "today's files, so a change inside them is not seen."
    )
    return Finding(INPUT, None, "warn", cause)
