"""How `pava label` shows its result."""

from collections.abc import Iterator
from itertools import islice

from pava.audit import advice
from pava.audit.withholding import STOPPED
from pava.commands.labelling.label_import import Imported
from pava.commands.labelling.oracle import OracleRun
from pava.commands.labelling.tally import LabelReport
from pava.core.display import Block, Table, Text
from pava.core.folders import aimed
from pava.errors import count, some

_CAUSES = 5


def blocks(report: LabelReport) -> Iterator[Block]:
    for each in report.executed:
        yield from (Text(aimed(line, report.contract)) for line in _executed(each))
    if report.imported:
        yield from map(Text, _imported(report.imported))
    tally = report.labels
    yield Text(
        f"{count(tally.sampled, 'sampled item')}: {tally.true:,} true, {tally.false:,} false, "
        f"{tally.unsure:,} unsure, {tally.unanswered:,} unanswered. "
        f"The labels are in {some(report.files)}."
    )
    if tally.agreement:
        rows = (
            (
                " and ".join(name or "(no name)" for name in pair.labellers),
                f"{pair.shared:,}",
                f"{pair.agreed / pair.shared:.0%}",
                "undefined" if pair.kappa is None else f"{pair.kappa:.2f}",
            )
            for pair in tally.agreement
        )
        yield Table(("labellers", "both answered", "agreement", "Cohen's κ"), rows)
    elif len(tally.labellers) > 1:
        yield "No item has answers from two labellers, so their agreement is not measured."
    if tally.disputed:
        text = (
            f"Answers differ on {some(tally.disputed)}. Each counts as unsure until someone "
            "settles it under Disputes in `pava label --web`."
        )
        yield Text(aimed(text, report.contract))
    if tally.settled:
        yield f"{count(len(tally.settled), 'dispute')} settled."
    yield from (Text(aimed(line, report.contract)) for line in _standing(report))


def _standing(report: LabelReport) -> Iterator[str]:
    pools = report.pools
    if passed := [name for name, own in pools.items() if own.state == "pass"]:
        yield f"Enough labels for a pass: {some(passed, 6)}."
    stopped = [name for name, own in pools.items() if own.state in STOPPED]
    for name in stopped[:_CAUSES]:
        own = pools[name]
        if own.own_state == own.state:
            yield f'pool "{name}": {" ".join(advice.stopped(own))}'
        else:
            yield f'pool "{name}": labelling has stopped for a batch. `pava gate` says why.'
    if stopped[_CAUSES:]:
        yield f"Labelling has also stopped for {some(stopped[_CAUSES:], 6)}."
    if new := sum(own.unextended for own in pools.values()):
        yield f"{count(new, 'item')} came or changed since the draw. Run `pava sample`."
    elif report.labels.unanswered:
        likely = count(sum(own.likely for own in pools.values()), "more label")
        yield f"The audit likely needs {likely}. `pava sample` writes the next sheet."
    elif not stopped:
        yield "Run `pava gate`."
    elif any(own.withholds for own in pools.values()):
        yield "To withhold what has stopped and ship the rest, run `pava gate`."


def _executed(run: OracleRun) -> Iterator[str]:
    yield f"Ran {run.run} (code {run.digest[:12]}) on {count(run.called, 'item')}."
    if run.spare:
        yield (
            f"Kept {count(run.spare, 'spare answer')} from calls that ran past a stop. "
            "Each counts if the audit comes to its item."
        )
    if run.voided:
        yield (
            f"{count(run.voided, 'item')} had labels only from other code, which do not count. "
            f"This code says the opposite of {run.reversed:,}."
        )
    if failed := sum(run.failures.values()):
        yield f"{count(failed, 'call')} gave no answer, which counts as unsure:"
        for cause, times in islice(run.failures.items(), _CAUSES):
            yield f"  {times:>4,} {cause}"
        if len(run.failures) > _CAUSES:
            yield "  The notes in the labels file have the rest."
        if any(name in cause for name in run.withheld for cause in run.failures):
            yield f"An instrument is not given what tells the verdict: {some(run.withheld, 8)}."
        if run.retriable:
            yield "Mend the code, or remove the cause and run `pava label --retry`."


def _imported(read: Imported) -> Iterator[str]:
    yield f"Read {count(read.answers, 'answer')} by {some(read.labellers, 6)} from {read.file}."
    if read.skipped:
        yield f"Skipped, or left without an answer: {read.skipped:,}."
    if read.outside:
        yield f"Not in the sample, and not saved: {some(read.outside)}."
    if read.unread:
        yield f"Columns that were not read: {some(read.unread, 8)}. Only `note` keeps free text."
    if read.torn:
        yield f"Answered in two ways by one labeller, and saved as unsure: {some(read.torn)}."
