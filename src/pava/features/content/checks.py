"""Checks on what the released items say: secrets, deleted text, hard gates and the manifest."""

from collections.abc import Iterator

from pava.curate.gates.benchmark import SHORTEST
from pava.errors import count, some
from pava.features.content.scans import Cases, measure
from pava.features.facts import Facts
from pava.findings import Detail, Finding, Status

SECRETS, CUT_TEXT, BENCHMARK = "release.secrets", "release.cut_text", "gates.benchmark"
_GATES = {
    "overlaps": ("gates.contamination", "benchmark text", "Move this gate to `filters`"),
    "leaks": ("gates.leakage", "a leak", "Move this gate to `filters`"),
    "invalid": ("gates.submission", "an invalid submission", "Move this gate to `filters`"),
    "tools": ("problem.tools", "a call of an undeclared tool", "Add an `invalid` filter"),
    "budgets": ("problem.budgets", "a budget overrun", "Add a filter with `over_budget: true`"),
    "verification": ("problem.verification", "a path of the verification", "Add a `leaks` filter"),
}
"""For each kind of gate: its check, what it looks for, and how to drop the items that trip it."""
GATES = tuple(check for check, _, _ in _GATES.values())
_LABELS = {
    "id": "id",
    "pool": "pool name",
    "path": "file name",
    "contract": "contract",
    "batch": "batch name",
    "version": "verifier version",
}


def no_secret_is_released(facts: Facts) -> Iterator[Finding]:
    line = facts.project.line("secrets")
    if (found := facts.of(measure).secrets) is None:
        message = "Nothing was scanned for secrets: the contract has `secrets.scan: false`."
        yield Finding(SECRETS, None, "warn", message, line=line)
        return
    for place in found.places:
        number, what = place.cases.count, "a secret" if place.blocks else "a possible secret"
        if place.is_cell:
            message = f'"{place.name}" holds {what} in {count(number, "released item")}.'
            advice = "add a filter with `redact: secrets` or `drop_secrets: true`"
            if facts.project.contract.corpus:
                advice = "have the pipeline take it out, or add a filter with `drop_secrets: true`"
        else:
            message = f"There is {what} in {count(number, _LABELS[place.name])}."
            advice = "change that text, which a release holds whatever the filters do"
        advice = f"Revoke each real one, and {advice}."
        if not place.blocks:
            advice = "Set `secrets.strict: true` to fail on these, and to let filters remove them."
        advice += " A dummy's fingerprint can go under `secrets.allow`."
        status: Status = "fail" if place.blocks else "warn"
        yield _finding(SECRETS, place.name, status, message, advice, place.cases, line)
    if not found.places:
        scanned = some(("ids", "pool names", *(f'"{name}"' for name in found.columns)), 8)
        message = f"No secret was found by {found.rule_set} in {scanned}."
        if found.redacted:
            message += f" Secrets were redacted in {count(found.redacted, 'released item')}."
        if found.excused:
            message += f" The contract's `secrets` sets aside {count(found.excused, 'finding')}."
        yield Finding(SECRETS, None, "pass", message, line=line)


def cut_text_is_gone(facts: Facts) -> Iterator[Finding]:
    """No other column releases what a filter cut from the steps."""
    if (columns := facts.of(measure).cut_text) is None:
        return
    if not columns:
        yield Finding(CUT_TEXT, None, "pass", "No other column holds the text of a cut step.")
    for name, cases in columns.items():
        items = count(cases.count, "released item")
        message = f'"{name}" still holds the text of cut steps in {items}.'
        advice = "Set `release: false` on it, or waive this with a reason."
        line = facts.project.line("columns", name)
        yield _finding(CUT_TEXT, name, "fail", message, advice, cases, line)


def gates_hold(facts: Facts) -> Iterator[Finding]:
    released = count(facts.of(measure).released, "released item")
    for gate in facts.of(measure).gates:
        (check, what, remedy), line = _GATES[gate.kind], facts.project.line(*gate.keys)
        who = f'gate "{gate.name}"' if gate.name else f"`{check}`"
        if number := gate.tripped.count:
            message = f"{who} finds {what} in {number:,} of {released}."
            advice = f"{remedy} to drop them."
            yield _finding(check, gate.name, "fail", message, advice, gate.tripped, line)
        if number := gate.undecided.count:
            message = (
                f"{who} cannot judge {number:,} of {released}: a column that it reads is null, "
                "empty or unreadable there, or it found no prompt or no call in their steps."
            )
            advice = "Fill the column, check `steps`, or drop those items."
            ids = gate.undecided.ids
            yield Finding(check, gate.name, "inconclusive", message, ids, line=line, advice=advice)
        if not facts.of(measure).released:
            message = f"{who} has no released item to judge."
            advice = "Find out what removed them all."
            yield Finding(check, gate.name, "inconclusive", message, line=line, advice=advice)
        elif not gate.tripped.count + gate.undecided.count:
            message = f"{who} finds {what} in none of {released}."
            yield Finding(check, gate.name, "pass", message, measured=0, line=line)


def benchmarks_are_searched(facts: Facts) -> Iterator[Finding]:
    """Says how much of each benchmark could be looked for, by filters and gates alike."""
    for known in facts.of(measure).benchmarks:
        message = f'"{known.name}" looks for {count(known.searched, "benchmark text")}.'
        status: Status = "pass"
        if missed := len(known.unsearched):
            status = "inconclusive" if missed > known.searched else "warn"
            message += (
                f" It cannot look for {missed:,} more, which are missing or have fewer than "
                f"{SHORTEST} letters: {some(known.unsearched)}."
            )
        line = facts.project.line(*known.keys)
        advice = "Check `field`." if missed else ""
        yield Finding(BENCHMARK, known.name, status, message, (), missed, line, advice)


def _finding(
    check: str,
    subject: str | None,
    status: Status,
    message: str,
    advice: str,
    cases: Cases,
    line: int | None,
) -> Finding:
    first = zip(cases.ids[:5], cases.seen, strict=False)
    details = tuple(Detail(f"{name}: {seen}") for name, seen in first)
    return Finding(check, subject, status, message, cases.ids, cases.count, line, advice, details)
