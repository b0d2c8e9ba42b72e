"""Applies a built-in operator to one value: a column's, or one from inside the steps."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

from pava.contracts.probe import Operator
from pava.features.probes.mutation import constant, implication, python, relation
from pava.features.probes.mutation.edits import Edit, Inapplicable, Malformed

Lister = Callable[[str], Iterator[Edit]]
NOTHING = "it holds nothing to change"

_LISTERS: dict[tuple[str | None, str | None], Lister] = {
    ("flip_relation", "python"): relation.in_python,
    ("flip_relation", "smtlib"): relation.in_smtlib,
    ("flip_relation", "logic"): relation.in_logic,
    ("perturb_constant", "python"): constant.in_python,
    ("perturb_constant", "smtlib"): constant.in_smtlib,
    ("perturb_constant", "logic"): constant.in_logic,
    ("reverse_implication", "python"): implication.in_python,
    ("reverse_implication", "smtlib"): implication.in_smtlib,
    ("reverse_implication", "logic"): implication.in_logic,
}
_FENCE = re.compile(r"```[\w+-]*[ \t]*\r?\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)


class Change(NamedTuple):
    value: Any
    """The whole new value."""
    place: str
    before: str
    after: str

    @classmethod
    def of(cls, text: str, edit: Edit) -> "Change":
        line = text.count("\n", 0, edit.start) + 1
        column = edit.start - text.rfind("\n", 0, edit.start)
        return cls(edit.applied(text), f":{line}:{column}", text[edit.start : edit.end], edit.after)


def change(operator: Operator, value: Any, rng: Random) -> Change:
    """One of the operator's edits, each as likely as any other."""
    is_answer = operator.use == "perturb_answer"
    if is_answer and (
        isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    ):
        other = (not value) if isinstance(value, bool) else value + rng.choice((1, -1))
        if other == value:
            raise Inapplicable(NOTHING)
        return Change(other, "", json.dumps(value), json.dumps(other))
    if not isinstance(value, str):
        raise Inapplicable("it is null" if value is None else "it is not text")
    lister = constant.in_text if is_answer else _LISTERS[operator.use, operator.language]
    start, code, edits = _code(value, lister)
    rng.shuffle(edits)
    for edit in edits:
        mutated = edit.applied(code)
        if mutated != code and (
            is_answer or operator.language != "python" or python.is_valid(mutated)
        ):
            return Change.of(value, Edit(start + edit.start, start + edit.end, edit.after))
    raise Inapplicable(NOTHING)


def _code(text: str, lister: Lister) -> tuple[int, str, list[Edit]]:
    """The whole text if it is code, else its last fenced block that offers an edit."""
    try:
        return 0, text, sorted(lister(text))
    except Malformed:
        readable = False
        for fence in reversed(list(_FENCE.finditer(text))):
            with suppress(Malformed):
                if edits := sorted(lister(fence[1])):
                    return fence.start(1), fence[1], edits
                readable = True
        if readable:
            return 0, text, []
        raise
