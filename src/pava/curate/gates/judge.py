"""Runs a gate over items. Each gets a reason, "" if it passes, or `UNDECIDED`."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from pava.contracts.filters import Filter
from pava.contracts.gates import Gate, Invalid, Leaks, Overlaps
from pava.contracts.problem import Problem
from pava.contracts.project import Project
from pava.core import fields
from pava.core.spill import Table
from pava.curate import cells, escapes, text
from pava.curate.filters.state import FilterState
from pava.curate.gates import benchmark, conduct
from pava.curate.gates.conduct import NO_CALL, UNDECIDED
from pava.curate.model import Action
from pava.curate.pipeline import shipping
from pava.curate.pipeline.model import Match
from pava.errors import ContractError
from pava.indexing import scan
from pava.indexing.index import Index
from pava.indexing.reread import Item


class Judge:
    def __init__(
        self, project: Project, index: Index, rows: pl.DataFrame, match: Match | None = None
    ) -> None:
        self.project, self.index, self.rows = project, index, cells.without(rows).frame()
        self.match = match
        self.problem = project.contract.problem or Problem()

    def gate(self, gate: Gate) -> pl.Series:
        if gate.overlaps:
            reasons = self._overlaps(gate.overlaps)
            spec = benchmark.specify(self.index.root, gate.overlaps) if self.match else None
            return self._or_in_rows(reasons, partial(benchmark.in_row, spec)) if spec else reasons
        if gate.leaks:
            reasons = self._leaks(gate.leaks)
            if self.match and gate.leaks.canaries:
                return self._or_in_rows(reasons, partial(_canary_in_row, gate.leaks.canaries))
            return reasons
        assert gate.invalid
        return self._invalid(gate.invalid)

    def _or_in_rows(self, reasons: pl.Series, reason: "partial[str]") -> pl.Series:
        """The pipeline may have put into a row what its item does not hold."""
        assert self.match is not None
        rule, ids = (reason.func.__name__, reason.args), self.index.table[fields.ID]
        said = shipping.said_of_rows(self.match, ids, Table.of(self.rows), reason, rule)
        found = {at: own[0] for at, own in said.items() if reasons[at] in ("", UNDECIDED)}
        return reasons.clone().scatter(list(found), pl.Series([*found.values()], dtype=pl.String))

    def tools(self) -> pl.Series:
        return self._of_run(partial(conduct.flaw, conduct.Submission(tools=self.problem.tools)))

    def verification(self) -> pl.Series:
        if self.project.contract.steps_name is None:
            return pl.repeat(UNDECIDED, self.rows.height, eager=True)
        return self._leaks(Leaks())

    def budgets(self) -> pl.Series:
        """The rows must hold the index's own counts, which no cut has lowered."""
        budgets = self.problem.budgets
        if not (budgets.limits or budgets.calls):
            raise ContractError("there is no budget. Give `problem.budgets`.")
        over: list[pl.Expr] = []
        unknown: list[pl.Expr] = []
        for name, most in budgets.limits.items():
            dtype = self.rows[name].dtype
            if not dtype.is_numeric() and self.rows[name].is_not_null().any():
                raise ContractError(f'"{name}" has a budget, but does not hold numbers')
            spent = pl.col(name) if dtype.is_numeric() else pl.col(name).cast(pl.Float64)
            spent = spent.fill_nan(None) if dtype.is_float() else spent
            said = (
                pl.lit(f"{name} is ") + spent.cast(pl.String) + f", over its budget of {most:.10g}"
            )
            over.append(pl.when(spent > most).then(said))
            unknown.append(pl.when(spent.is_null()).then(pl.lit(UNDECIDED)))
        if budgets.calls:
            calls = self._of_run(partial(conduct.excess_calls, budgets.calls))
            over.append(pl.lit(calls.replace("", None)))
        return self.rows.select(pl.coalesce(*over, *unknown, pl.lit(""))).to_series()

    def _overlaps(self, rule: Overlaps) -> pl.Series:
        if not (names := rule.columns or cells.released_text(self.project, self.index)):
            raise ContractError("items have no text to compare. Give `steps`, or a text column.")
        spec = benchmark.specify(root := self.index.root, rule)
        benchmark.load(str(root), spec)  # Its faults are errors even if no item is left.
        return self._ask(self.rows, partial(benchmark.overlap, spec, names), names)

    def _leaks(self, rule: Leaks) -> pl.Series:
        paths = (*rule.paths, *self.problem.verification)
        if not (rule.answer or rule.canaries or paths):
            raise ContractError("`leaks` needs `answer`, `canaries` or `paths` to look for")
        prompts = text.prompt_columns(self.project.contract) if rule.prompt is None else rule.prompt
        hidden = conduct.Hidden(rule.answer, rule.canaries, paths, prompts)
        return self._of_run(partial(conduct.leak, hidden), sorted({*rule.answer, *prompts}))

    def _invalid(self, rule: Invalid) -> pl.Series:
        tools = self.problem.tools if rule.tools is None and not rule.tools_from else rule.tools
        submission = conduct.Submission(
            rule.final, rule.final_tools, rule.final_text, True, tools, rule.tools_from
        )
        columns = [rule.tools_from] if rule.tools_from else []
        return self._of_run(partial(conduct.flaw, submission), columns)

    def _of_run(self, reason: "partial[str]", columns: Sequence[str] = ()) -> pl.Series:
        """Judge the run as it happened: cutting or editing a step does not undo it."""
        if self.project.contract.steps_name is None:
            raise ContractError("this reads each item's trajectory, so the contract needs `steps`")
        rows = cells.without(self.rows, fields.KEPT, fields.EDITS).frame()
        reasons = self._ask(rows, reason, columns)
        return reasons.replace(NO_CALL, "" if (reasons == "").any() else UNDECIDED)

    def _ask(self, rows: pl.DataFrame, reason: "partial[str]", columns: Sequence[str]) -> pl.Series:
        return scan.cached(
            *(self.project, self.index, rows, partial(_each, reason)),
            rule=(reason.func.__name__, reason.args),
            label="Checking",
            columns=columns,
        )


def _canary_in_row(canaries: tuple[str, ...], row: Item) -> str:
    held = escapes.unescaped(row.record)
    found = any(escapes.unescaped(escapes.utf8(canary)) in held for canary in canaries)
    return "its row holds a canary" if found else ""


def _each(reason: Callable[[Item], str], items: list[Item]) -> list[str]:
    return [reason(item).encode("utf-8", "replace").decode() for item in items]


def drop(state: FilterState, rule: Filter) -> Action:
    if rule.over_budget:
        reasons = Judge(
            state.project, state.index, state.all.take(state.rows[state.alive]).frame()
        ).budgets()
    else:
        reasons = Judge(state.project, state.index, state.items().frame(), state.match).gate(rule)
    state.drop(reasons.replace(UNDECIDED, None) != "", reason=reasons)
    return "drop"
