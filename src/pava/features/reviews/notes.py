"""Repair notes: the faulty step and the behaviour wanted, without the answer or the score."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from pava import steps
from pava.contracts import uses
from pava.contracts.model import Contract
from pava.core import fields, storage
from pava.curate import text
from pava.curate.gates import conduct
from pava.errors import UsageError, count
from pava.features.reviews import repair_plan
from pava.features.reviews.repair_plan import NOTE_END, NOTE_START, Original, RepairPlan
from pava.features.reviews.rubric import CAPABILITIES
from pava.features.reviews.scores import Row
from pava.features.reviews.session import Session
from pava.indexing.reread import Item

_LONGEST = 400
_FILLERS = text.Reading(
    "an and are as at be but by do for from has have if in is it its no not of on or that the "
    "then this to was were when which with you your"
).words()
"""Any other word of a hidden value may be the part that gives it away."""
# Any digit could be a score, or the answer in another spelling.
_GRADING = re.compile(
    r"\d|\b(?:scor|grad(?:e|ing)|rat(?:ed|ing)|rubric|reward|verdict|zero\b|out of\b|points\b)",
    re.IGNORECASE,
)


class RepairJob(Struct, frozen=True):
    """One rerun, for the user's harness."""

    format: int
    rerun_of: str
    key: dict[str, str]
    note: str | None
    """To add to the task's prompt. Null for a control."""


class Export(Struct, frozen=True):
    plan: str
    jobs: str
    drawn_now: bool
    noted: int
    controls: int
    rubric_wording: int
    """Notes in which the rubric's sentence stands in for the reviewer's."""
    withheld: int


def export(
    session: Session, rows: Sequence[Row], name: str, control: float | None, seed: int | None
) -> Export:
    """Draw the plan unless it exists, and write its jobs."""
    project, shown = session.project, session.project.shown
    file, plan = repair_plan.path(project, name), repair_plan.read(project, name)
    if drawn_now := plan is None:
        plan = _draw(session, rows, name, 0.5 if control is None else control, seed or 0)
        storage.write(file, storage.to_json(plan))
    assert plan is not None
    if control not in (None, plan.control) or seed not in (None, plan.seed):
        raise UsageError(
            f"{shown(file)} was drawn with --control {plan.control:g} and --seed {plan.seed}, "
            "and a plan is never drawn again."
        )
    # Shuffled, so that neither arm runs first.
    order = sorted(plan.originals, key=lambda each: storage.digest_of("order", each.id))
    jobs = [RepairJob(repair_plan.FORMAT, each.id, each.key, each.note) for each in order]
    target: Path = file.with_name(f"{name}.jobs.jsonl")
    storage.write(target, msgspec.json.Encoder().encode_lines(jobs))
    noted = [each for each in plan.originals if each.arm == "note"]
    fixed = sum(each.wording == "rubric" for each in noted)
    counts = (len(noted), len(jobs) - len(noted), fixed, len(plan.withheld))
    return Export(shown(file), shown(target), drawn_now, *counts)


def _draw(
    session: Session, rows: Sequence[Row], name: str, control: float, seed: int
) -> RepairPlan:
    subjects, items = session.subjects, session.subjects.items
    if pending := sum(row.status == "pending" for row in rows):
        raise UsageError(f"{count(pending, 'item')} still to review. Run `pava review` first.")
    reruns = items[fields.ID].filter(subjects.originals().is_not_null()).to_list()
    plans = repair_plan.others(session.project, name).values()
    used = {*reruns, *session.taken_down, *(each.id for plan in plans for each in plan.originals)}
    weak = {
        row.id: (at, row)
        for at, row in enumerate(rows)
        if row.model_labelled.strong is False and row.id not in used
    }
    outcome, places = subjects.outcome(), subjects.places()
    hidden, originals, withheld = _hidden(session.project.contract), [], []
    for item in session.read(weak):
        at, row = weak[item.id]
        worst, judgement = session.weakest(row)
        step = judgement.steps[0]
        tools = session.transcribe(item).tools[step]
        if not (note := write(item, hidden, worst, step, tools, judgement.wanted or "")):
            withheld.append(item.id)
            continue
        originals.append(
            Original(
                id=item.id,
                key=row.key,
                pool=items[fields.POOL][at],
                outcome=None if outcome is None else outcome[at],
                source=places[at],
                digest=items[fields.DIGEST][at].hex(),
                capability=worst,
                step=step,
                wording="rubric" if CAPABILITIES[worst].wanted in note else "reviewer",
                note=note,
            )
        )
    if not originals:
        why = "every note was withheld" if withheld else "no new item has a weak process"
        raise UsageError(f"there is nothing to repair: {why}.")
    drawn = repair_plan.assign(originals, control, seed)
    return RepairPlan(
        repair_plan.FORMAT, seed, control, drawn, tuple(sorted(withheld)), tuple(reruns)
    )


def write(
    item: Item, hidden: conduct.Hidden, capability: str, step: int, tools: Sequence[str], own: str
) -> str | None:
    """Return the most specific note that passes the checks, if any does.

    The reviewer may have worked out the answer, so its sentence is used only where there is a
    hidden answer to check it against.
    """
    own = " ".join(own.split())
    sentences = [CAPABILITIES[capability].wanted]
    is_checked = hidden.answers and _leak(item, hidden, own) == ""
    if is_checked and _is_plain(own) and not _quotes(item, hidden, own):
        sentences.append(own)
    names = [name for name in dict.fromkeys(tools) if re.fullmatch(r"[\w.-]{1,60}", name)][:3]
    for sentence in reversed(sentences):
        for call in (f" (calling {', '.join(names)})" if names else "", ""):
            where = f"the {_ordinal(step + 1)} action{call}"
            note = f"{NOTE_START} In an earlier attempt, {where} fell short. {sentence} {NOTE_END}"
            if _leak(item, hidden, note) in ("", conduct.UNDECIDED):
                return note
    return None


def _leak(item: Item, hidden: conduct.Hidden, note: str) -> str:
    return conduct.leak_in(hidden, item, [("the note", steps.Message("user", note))])


def _hidden(contract: Contract) -> conduct.Hidden:
    problem = contract.problem
    leaks = [gate.leaks for gate in contract.gates if gate.leaks]
    return conduct.Hidden(
        tuple(sorted(uses.hidden_columns(contract))),
        tuple(canary for each in leaks for canary in each.canaries),
        (*(problem.verification if problem else ()), *(p for each in leaks for p in each.paths)),
    )


def _is_plain(sentence: str) -> bool:
    fits = len(sentence.split()) >= 4 and len(sentence) <= _LONGEST and sentence.isprintable()
    return fits and not set("[]<>") & set(sentence) and not _GRADING.search(sentence)


def _quotes(item: Item, hidden: conduct.Hidden, sentence: str) -> bool:
    said = text.Reading(sentence).words() - _FILLERS
    return any(said & value.words() for value in text.values(item.mapping(hidden.answers)))


def _ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number}{ending or 'th'}"
