"""What the scans of the released text found."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct

from pava.contracts.project import Keys, Project
from pava.core import fields, rawjson
from pava.core.secrets import engine
from pava.core.spill import Table
from pava.curate import batches, cells, grams
from pava.curate.gates import benchmark
from pava.curate.gates.conduct import UNDECIDED
from pava.curate.gates.judge import Judge
from pava.curate.model import Curation
from pava.curate.pipeline import shipping
from pava.curate.secrets import matches, search
from pava.errors import ContractError
from pava.features.facts import Facts
from pava.findings import EXAMPLES, Examples
from pava.indexing import scan
from pava.indexing.index import Index
from pava.indexing.reread import Item

_GRAM = 16
_FEWEST, _PASSAGE = 8, 64
"""In n-grams: too little deleted text to recognise, and enough to count on its own."""


class Cases(Struct, frozen=True):
    """Items at fault."""

    count: int
    ids: tuple[str, ...]
    """The first few, made safe to print."""
    seen: tuple[str, ...]
    """What was seen in each of those."""


class SecretPlace(Struct, frozen=True):
    name: str
    """A released column, or else `id`, `pool`, `path` or `contract`."""
    is_cell: bool
    blocks: bool
    cases: Cases


class SecretFacts(Struct, frozen=True):
    rule_set: str
    columns: tuple[str, ...]
    places: tuple[SecretPlace, ...]
    excused: int
    """Matches that `allow` or `skip_rules` set aside."""
    redacted: int
    """Released items in which a filter replaced one."""


class GateFacts(Struct, frozen=True):
    kind: str
    """`overlaps`, `leaks` or `invalid`; or the manifest's `tools`, `budgets` or `verification`."""
    name: str | None
    keys: Keys
    tripped: Cases
    undecided: Cases


class BenchmarkFacts(Struct, frozen=True):
    name: str
    keys: Keys
    searched: int
    unsearched: tuple[str, ...]


class ContentFacts(Struct, frozen=True):
    released: int
    secrets: SecretFacts | None
    """None if the contract turns the scan off."""
    cut_text: dict[str, Cases] | None
    """The columns that hold deleted steps' text. None if no released item was cut."""
    gates: tuple[GateFacts, ...]
    benchmarks: tuple[BenchmarkFacts, ...]


def measure(facts: Facts) -> ContentFacts:
    project, index, curation = facts.project, facts.index, facts.curation
    released = curation.released
    return ContentFacts(
        released.height,
        _secrets(project, index, curation, released) if project.contract.secrets.scan else None,
        None if curation.match else _cut_text(project, index, released),
        tuple(_gates(project, index, curation)),
        tuple(_benchmarks(project)),
    )


def _secrets(project: Project, index: Index, curation: Curation, released: Table) -> SecretFacts:
    policy, excused = search.Policy(project.contract.secrets), 0
    seen: defaultdict[tuple[str, bool, bool], dict[int, matches.Secret]] = defaultdict(dict)
    # A release's lineage names every record, pool and file, and it holds a copy of the contract.
    labels = {
        "id": curation.table[fields.ID],
        "pool": pl.Series(curation.pools, dtype=pl.String),
        "path": pl.Series([file.path for file in index.files], dtype=pl.String),
        "contract": pl.Series([_without_canaries(project)]),
    }
    contract = project.contract  # The card names each batch, and each version of a verifier.
    batch = [contract.batch] if contract.batch else []
    for name, own in {"batch": batch, "version": contract.version_columns}.items():
        if texts := [batches.named_by(curation.table, column).unique() for column in own]:
            labels[name] = pl.concat(texts).sort()
    if match := curation.match:
        paths = pl.Series([file.path for file in match.corpus.index.files], dtype=pl.String)
        labels["path"] = pl.concat([labels["path"], paths])
        scans = [(True, search.in_rows(match, labels["id"], released))]
    else:
        scans = [(True, search.in_items(project, index, released))]
    scans += [(False, search.in_labels(values, name)) for name, values in labels.items()]
    for is_cell, found in scans:
        for row, secrets in found.items():
            for secret in secrets:
                if policy.counts(secret):
                    seen[secret.column, is_cell, policy.blocks(secret)].setdefault(row, secret)
                else:
                    excused += 1
    labels["contract"] = pl.Series([project.shown_path])
    places = []
    for (name, is_cell, blocks), rows in sorted(seen.items()):
        names = (released[fields.ID] if is_cell else labels[name]).gather(list(rows))
        said = pl.Series([_described(secret) for secret in rows.values()])
        places.append(SecretPlace(name, is_cell, blocks, _cases(names, said)))
    redacted = released[fields.EDITS].count()
    columns = (shipping.ROW,) if match else cells.released_text(project, index)
    return SecretFacts(engine.rule_set(), columns, tuple(places), excused, redacted)


def _without_canaries(project: Project) -> str:
    """A canary may look like a key, and the contract's copy leaves it out."""
    contract, text = project.contract, project.text
    for gate in contract.gates:
        for canary in gate.leaks.canaries if gate.leaks else ():
            text = text.replace(canary, "")
    return text


def _described(secret: matches.Secret) -> str:
    own = [span.keys for span in secret.spans if span.column == secret.column]
    where = (
        secret.column + rawjson.pointer(*own[0]) if own else f"{secret.column} (in no one string)"
    )
    return f"{secret.rule} at {where}, fingerprint {secret.fingerprint}"


def _gates(project: Project, index: Index, curation: Curation) -> Iterator[GateFacts]:
    if (problem := project.contract.problem) is None:
        return
    released = curation.released
    judge, ids = Judge(project, index, released.frame(), curation.match), released[fields.ID]
    wanted: list[tuple[str, str | None, Keys, Callable[[], pl.Series]]] = [
        (gate.kind, gate.name, ("problem", "gates", number), partial(judge.gate, gate))
        for number, gate in enumerate(problem.gates)
    ]
    if problem.tools is not None:
        wanted.append(("tools", None, ("problem", "tools"), judge.tools))
    if problem.budgets.limits or problem.budgets.calls:
        wanted.append(("budgets", None, ("problem", "budgets"), judge.budgets))
    if problem.verification:
        wanted.append(("verification", None, ("problem", "verification"), judge.verification))
    for kind, name, keys, run in wanted:
        try:
            reasons = run()
        except ContractError as error:
            raise project.error(keys, str(error)) from None
        undecided = reasons == UNDECIDED
        tripped = (reasons != "") & ~undecided
        cases = (_cases(ids.filter(which), reasons.filter(which)) for which in (tripped, undecided))
        yield GateFacts(kind, name, keys, *cases)


def _benchmarks(project: Project) -> Iterator[BenchmarkFacts]:
    contract = project.contract
    gates = contract.problem.gates if contract.problem else ()
    for keys, section in ((("filters",), contract.filters), (("problem", "gates"), gates)):
        for number, gate in enumerate(section):
            if gate.overlaps:
                spec = benchmark.specify(project.root, gate.overlaps)
                known = benchmark.load(str(project.root), spec)
                unsearched = tuple(known.unsearched)
                yield BenchmarkFacts(gate.name, (*keys, number), len(known.texts), unsearched)


def _cases(ids: pl.Series, seen: pl.Series) -> Cases:
    return Cases(len(ids), Examples.of(ids, matches.masked), tuple(seen.head(EXAMPLES)))


def _cut_text(project: Project, index: Index, released: Table) -> dict[str, Cases] | None:
    """Return by column the items whose cut text it holds, or None if no released item was cut."""
    steps = project.contract.steps_name
    if steps is None or released.is_null(fields.KEPT):
        return None
    rows = released.filter(released[fields.KEPT].is_not_null())
    names = tuple(
        name
        for name in cells.released_text(project, index)
        if name != steps and (name not in rows or _has_long(rows[name]))
    )
    if not names:
        return {}
    derive = partial(_held, names)
    said = scan.cached(
        project, index, rows, derive, rule="cut_text", label="Comparing", columns=names
    ).str.split(",")
    found = {}
    for number, name in enumerate(names):
        if (holds := (step := said.list.get(number)) != "").any():
            found[name] = _cases(rows[fields.ID].filter(holds), "step " + step.filter(holds))
    return found


def _held(names: tuple[str, ...], items: list[Item]) -> list[str]:
    """For each item and column, name the deleted step that the column holds most of, if any."""
    results = []
    for item in items:
        columns = [_set(grams.letters(item.cell(name) or b"")) for name in names]
        deleted = _deleted(item) if any(len(each) >= _FEWEST for each in columns) else []
        results.append(",".join(_step(deleted, column) for column in columns))
    return results


def _deleted(item: Item) -> list[tuple[int, grams.Hashes]]:
    """Return the n-grams of each deleted passage that the remaining steps do not have too."""
    whole, kept = item.trajectory(cut=False), set(item.kept or ())
    stays = [whole.opening_text, *(whole.steps[number].text for number in sorted(kept))]
    known = _set(grams.letters("\n".join(stays)))
    passages = (
        (number, _set(grams.letters(text)))
        for number, step in enumerate(whole.steps)
        if number not in kept
        for message in (each.written or each for each in step.messages)
        for text in (message.reasoning, message.text, *(call.arguments for call in message.calls))
        if len(text) >= _GRAM
    )
    return [(number, own[~grams.among(own, known)]) for number, own in passages]


def _step(deleted: list[tuple[int, grams.Hashes]], column: grams.Hashes) -> str:
    sizes = np.array([len(own) for _, own in deleted])
    held = np.array([grams.among(own, column).sum() for _, own in deleted])
    most = held.sum() >= max(_FEWEST, sizes.sum() / 2)
    passage = ((sizes >= _PASSAGE) & (held >= 0.8 * sizes)).any()
    return str(deleted[held.argmax()][0]) if most or passage else ""


def _set(letters: bytes) -> grams.Hashes:
    return grams.distinct(grams.hashes(letters, _GRAM))


def _has_long(texts: pl.Series) -> bool:
    """A column without a value has no type."""
    return (texts.cast(pl.String).str.len_bytes() >= _GRAM + _FEWEST).any()
