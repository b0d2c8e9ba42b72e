"""`pava study repair` and `pava study distinct`."""

from collections.abc import Sequence

import polars as pl

from pava import expressions, storage
from pava.api.stages import ContractPath, Run, opened
from pava.checks.review import staleness
from pava.contracts import reviewed
from pava.curate.admission import admit
from pava.errors import ContractError, UsageError, suggest
from pava.studies import distinct as distinct_study
from pava.studies import repair as repair_study
from pava.studies import repair_plan, subjects
from pava.studies.distinct import Distinct
from pava.studies.repair import Measure, Repair


def distinct(
    contract: ContractPath = None, *, of: str | Sequence[str] = (), accepted: bool = False
) -> Distinct:
    """A lower bound on the distinct items in each pool. `of` names the fingerprint's columns."""
    with opened(contract) as run:
        if accepted and not run.project.contract.verifiers:
            raise UsageError("--accepted needs a `verifier` in the contract.")
        items = admit(run.project, run.index).items
        names = [of] if isinstance(of, str) else of
        return distinct_study.measure(run.project, run.index, items, names, accepted_only=accepted)


def repair(
    contract: ContractPath = None, *, measure: str | None = None, plan: str = repair_plan.DEFAULT
) -> Repair:
    """How reruns changed, with a note and without. `measure` is SQL; by default, the outcome."""
    with opened(contract) as run:
        project, review = run.project, run.project.contract.review
        if review is None or review.rerun_of is None:
            message = "give `review.rerun_of`: the column in which a rerun holds its original's id."
            raise project.error(("review",), message)
        drawn, file = repair_plan.read(project, plan), repair_plan.path(project, plan)
        if drawn is None and (known := repair_plan.others(project, plan)):
            raise UsageError(f'there is no repair plan "{plan}". {suggest(plan, known)}')
        if measure and expressions.columns_of(measure) & reviewed.columns(project.contract):
            items = _scored(run)
            values = Measure(measure, _evaluated(items, measure), model_labelled=True)
            result = repair_study.study(project, run.index, items, values, drawn)
        else:
            found = subjects.Subjects(project)
            own = _evaluated(found.items, measure) if measure else found.outcome()
            if own is None:
                raise UsageError("there is no outcome. Give `review.outcome`, or --measure.")
            values = Measure(measure or "outcome", own, model_labelled=False)
            result = repair_study.study(found.bare, found.index, found.items, values, drawn)
        if not result.pairs:
            raise UsageError(f'no item is a rerun: "{review.rerun_of}" is null in every record.')
        storage.write(file.with_name(f"{plan}.result.json"), storage.to_json(result))
        return result


def _scored(run: Run) -> pl.DataFrame:
    items = subjects.counted(admit(run.project, run.index).items)
    for finding in staleness(run.project, items):
        if finding.status != "pass":
            raise UsageError(finding.message)
    return items


def _evaluated(items: pl.DataFrame, sql: str) -> pl.Series:
    try:
        values = expressions.evaluate(items, sql)
    except ContractError as error:
        raise UsageError(f"--measure: {error}") from None
    if values.null_count() == len(values):
        raise UsageError(f"--measure: {sql} is null for every item.")
    if not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        raise UsageError("--measure must give a number, or true and false.")
    return values
