"""How a review's scores come back into a contract, and which columns they reach."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from posixpath import normpath
from typing import Any

from pava.contracts import uses
from pava.contracts.base import Use
from pava.contracts.instrument import code_digest
from pava.contracts.model import Contract
from pava.contracts.pools import Pools
from pava.contracts.project import Project
from pava.contracts.review import RUBRIC, Review
from pava.contracts.sources import Files, Join
from pava.core import storage
from pava.core.paths import split_path

SCORES = "process.jsonl"
MARK = "model_labelled"
"""The key under which the side file holds each judgement. It marks a copy of the file too."""
STAMP = "stamp"
"""The key that says which record was reviewed, and how."""

_SCORES_PATH = re.compile(rf"review/(?:[^/]+/)?{re.escape(SCORES)}")


def folder(project: Project) -> Path:
    return project.root / "review" / (project.variant or "")


def holds_scores(contract: Contract, join: Join) -> bool:
    paths = (contract.declared[name].source for name in join.columns)
    return bool(_SCORES_PATH.fullmatch(normpath(join.path))) or _marked(join, paths)


def columns(contract: Contract) -> set[str]:
    """Return the model-labelled columns: the scores, and all computed or looked up from them."""
    found = {
        name
        for source in contract.sources
        for name in contract.columns
        if _marked(source, [uses.path_in(contract, source, name)])
    }
    for join in contract.join:
        if holds_scores(contract, join) or uses.behind(contract, join.key) & found:
            found.update(name for name, column in join.columns.items() if not column.expr)
    return uses.computed_from(contract, found)


def stamp_column(contract: Contract, join: Join) -> str | None:
    return next((name for name in join.columns if contract.declared[name].source == STAMP), None)


def reviewer_digest(project: Project, review: Review) -> str:
    """Digest who answers. The endpoint is only where, so that a server can move."""
    if review.run:
        return storage.digest_of(code_digest(project.root, review.run), review.model)
    return storage.digest_of(review.model, review.settings, review.structured)


def stamp_prefix(project: Project, review: Review) -> str:
    """Digest all that scores depend on but the record, whose digest is the rest of a stamp."""
    contract = project.contract
    places = [source.steps or contract.steps for source in contract.sources]
    steps = sorted({(", ".join(place.paths), place.dialect or "") for place in places if place})
    problem = contract.problem.visible().text() if contract.problem else ""
    how = (reviewer_digest(project, review), review.private_tools, review.strong)
    return storage.digest_of(RUBRIC, how, steps, problem)[:16] + "-"


@dataclass(frozen=True)
class _Unscored(Project):
    @property
    def lineage_dir(self) -> Path:
        return self.cache_dir / "review" / (self.variant or "")


def unscored(project: Project) -> Project:
    """Return the project without the scores and their readers, so that it runs before they exist.

    It has no filters, and an index of its own.
    """
    contract, scored = project.contract, columns(project.contract)

    def reads(places: Iterable[Use]) -> bool:
        return any(use.columns & scored for use in places)

    for use in uses.uses(contract):
        if use.keys[0] in ("id", "steps", "review", "repeats", "runs") and reads([use]):
            name = min(use.columns & scored)
            raise project.error(use.keys, f'"{name}" is not known before the review.')
    pools = contract.pools
    if reads(u for u in uses.uses(contract) if u.keys[:2] in (("pools", "by"), ("pools", "named"))):
        pools = Pools()
    joins = [
        join.model_copy(update={"columns": own})
        for join in contract.join
        if (own := {name: rule for name, rule in join.columns.items() if name not in scored})
    ]
    changes: dict[str, Any] = {
        "columns": {name: rule for name, rule in contract.columns.items() if name not in scored},
        "join": tuple(joins),
        "pools": pools,
        "filters": (),
    }
    if any(reads(uses.verifier_uses(verifier)) for verifier in contract.verifiers):
        changes |= {"verifier": None, "pools": pools.model_copy(update={"override": {}})}
    # A copy would keep the cached list of columns.
    whole = {name: getattr(contract, name) for name in Contract.model_fields} | changes
    bare = Contract.model_construct(**whole)
    return _Unscored(project.root, project.path, bare, project.text, project.lines)


def _marked(files: Files, paths: Iterable[str | None]) -> bool:
    return any(MARK in split_path(path or "") for path in (files.records, *paths))
