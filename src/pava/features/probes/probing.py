"""Runs the verifier and truth on each parent that has no current result, and on its mutants."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from pava.contracts import references
from pava.contracts.instrument import same_code
from pava.contracts.project import Project
from pava.core import fields, workers
from pava.curate.secrets import matches
from pava.errors import UsageError
from pava.features.probes import plan as probe_plan
from pava.features.probes import store
from pava.features.probes.mutation.make import Mutator, Variant
from pava.features.probes.plan import CONTEXT, Instrument, ProbePlan, Setup
from pava.features.probes.store import UNASKED, Answer, Mutant, Parent
from pava.indexing import reread, scan
from pava.indexing.index import Index
from pava.indexing.reread import Item
from pava.instruments import runner

_BATCH = 16
"""Parents for each worker between two saves."""
_LONGEST = 400
_Key = tuple[int, int]
"""A family in its batch, and a member of it: 0 is the parent."""


class _Family(NamedTuple):
    id: str
    pool: str
    cells: dict[str, Any]
    variants: list[Variant]
    skipped: dict[str, str]


def check_runnable(project: Project, plan: ProbePlan) -> None:
    if not project.contract.probe.operators:
        raise project.error(
            ("probe",),
            "`probe.operators` is missing. List the mistakes to try, as in "
            "probe: {column: solution, language: python, operators: [flip_relation]}",
        )
    if not plan.setups:
        message = (
            "probes need `verifier.run`, the verifier as a function or a command, and `truth`."
        )
        raise project.error(("verifier",), message)
    for verifier, truth, _ in set(plan.setups.values()):
        if truth and same_code(project.root, verifier.run, truth.run):
            message = f"{truth.run} is the verifier, so it cannot show that the verifier is wrong."
            raise project.error(("probe", "truth"), message)
    if plan.rows.is_empty():
        raise UsageError(
            "no accepted item is known to be true, so there is nothing to mutate. Give "
            "`truth.known`, or run `pava sample` and `pava label`."
        )


def execute(project: Project, index: Index, plan: ProbePlan) -> tuple[list[Parent], int]:
    """Return every parent's result, and how many of them were stored already."""
    mutator = Mutator(project)
    done = [each for each in plan.current(store.read(project) or ()) if not _failed(each)]
    reused, have = len(done), {(parent.pool, parent.id) for parent in done}
    waiting = {key[:2]: key[2:] for key in plan.identities() if key[:2] not in have}
    lacking = pl.Series([key[:2] in waiting for key in plan.identities()])
    rows = plan.rows.filter(lacking).sort(*fields.FILE_ORDER).drop(CONTEXT)
    columns = (*references.available(project.contract), fields.POOL)
    for_truth = cache(mutator.for_truth)
    taken = set(rows.drop_nulls(fields.TAKEN)[fields.ID]) if fields.TAKEN in rows else set()
    started = False
    with workers.progress("Probing", len(waiting)) as advance, ExitStack() as stack:

        @cache
        def runner_for(instrument: Instrument) -> runner.Runner:
            return stack.enter_context(closing(runner.Runner(project.root, *instrument)))

        for setup in dict.fromkeys(plan.setups.values()):
            pools = [pool for pool, own in plan.setups.items() if own == setup]
            own_rows = rows.filter(pl.col(fields.POOL).is_in(pools))
            items = reread.items(scan.request(project, index, own_rows, columns))
            families = (_family(mutator, item) for item in items)
            while batch := list(islice(families, _BATCH * workers.current().width)):
                shown = {family.pool: for_truth(family.pool) for family in batch}
                judged = _judged(runner_for, setup, batch, shown, waiting)
                results = [store.without_text(p) if p.id in taken else p for p in judged]
                # A worker that starts late reads the code as it is then.
                if probe_plan.setups(project, pools[:1]) != {pools[0]: setup}:
                    raise UsageError(
                        "the contract's code changed as it ran. Run `pava probe` again."
                    )
                if not started:  # Not before, so that a run that cannot start loses nothing.
                    store.write(project, done)
                    started = True
                store.append(project, results)
                done += results
                advance(len(batch))
    store.write(project, done)
    return done, reused


def _failed(parent: Parent) -> bool:
    """A call on the parent itself failed. No mutant's answer was kept, so none is asked twice."""
    return any(each.cause and each != UNASKED for each in (parent.verdict, parent.truth))


def _family(mutator: Mutator, item: Item) -> _Family:
    cells = mutator.cells(item)
    return _Family(item.id, item.values[fields.POOL], cells, *mutator.variants(item, cells))


def _judged(
    runner_for: Callable[[Instrument], runner.Runner],
    setup: Setup,
    batch: Sequence[_Family],
    shown: Mapping[str, set[str]],
    identities: Mapping[tuple[str, str], tuple[str, str]],
) -> Iterator[Parent]:
    members = {
        (number, place): cells
        for number, family in enumerate(batch)
        for place, cells in enumerate([family.cells, *(each.cells for each in family.variants)])
    }
    verdicts = _ask(runner_for(setup.verifier), members.items())
    blind = (
        (key, {name: cell for name, cell in cells.items() if name in shown[batch[key[0]].pool]})
        for key, cells in members.items()
        if verdicts[key[0], 0].value
    )
    truths = _ask(runner_for(setup.truth), blind) if setup.truth else {}
    for number, family in enumerate(batch):
        verdict, truth = verdicts[number, 0], truths.get((number, 0), UNASKED)
        speaks = verdict.value and (truth.value or not setup.truth)
        digest, context = identities[family.pool, family.id]
        yield Parent(
            id=family.id,
            pool=family.pool,
            digest=digest,
            context=context,
            digests=setup.digests,
            verdict=verdict,
            truth=truth,
            mutants=tuple(
                _mutant(variant, verdicts[number, place], truths.get((number, place), UNASKED))
                for place, variant in enumerate(family.variants if speaks else (), 1)
            ),
            skipped=family.skipped if speaks else {},
        )


def _ask(
    instrument: runner.Runner, items: Iterable[tuple[_Key, Mapping[str, Any]]]
) -> dict[_Key, Answer]:
    return {key: Answer(outcome.answer, outcome.cause) for key, outcome in instrument.run(items)}


def _mutant(variant: Variant, verdict: Answer, truth: Answer) -> Mutant:
    return Mutant(
        operator=variant.operator,
        place=_brief(variant.change.place),
        before=_brief(variant.change.before),
        after=_brief(variant.change.after),
        verdict=verdict,
        truth=truth,
        n_chars=variant.cells[fields.N_CHARS],
        step_chars=variant.step_chars,
    )


def _brief(text: str) -> str:
    """The results are committed, so a secret is masked, before a cut can hide it from the scan."""
    text = matches.masked(text)
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
    return text.encode(errors="backslashreplace").decode()
