"""What a run was shown and what it did. Steps count from 0, and no reason quotes hidden text."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from pava.curate import text
from pava.curate.text import Reading
from pava.indexing.reread import Item
from pava.steps import Message, Step, Trajectory
from pava.steps.content import literal

UNDECIDED = "?"
"""The item lacks what the gate needs."""
NO_CALL = "-"
"""The item passes because it makes no call. If none passes with one, calls went unread."""


class Hidden(Struct, frozen=True):
    answers: tuple[str, ...]
    canaries: tuple[str, ...]
    paths: tuple[str, ...]
    prompts: tuple[str, ...] = ()
    """The columns that the agent was shown before its steps."""


class Submission(Struct, frozen=True):
    final: bool = False
    final_tools: tuple[str, ...] = ()
    final_text: tuple[str, ...] = ()
    paired: bool = False
    tools: tuple[str, ...] | None = None
    tools_from: str | None = None


def leak(hidden: Hidden, item: Item) -> str:
    columns = ((f'column "{name}"', shown) for name, shown in text.prompts(item, hidden.prompts))
    return leak_in(hidden, item, [*columns, *_placed(item.trajectory())])


def leak_in(hidden: Hidden, item: Item, messages: list[tuple[str, Message]]) -> str:
    """Judge these messages, each with its place, against what the item hides."""
    cells = item.mapping(hidden.answers)
    answers = {name: list(text.values(value)) for name, value in cells.items()}
    unsaid = [(f'the answer in "{name}"', one) for name, own in answers.items() for one in own]
    unsaid += [(f"canary {n}", Reading(canary)) for n, canary in enumerate(hidden.canaries, 1)]
    has_calls = any(call.arguments for _, message in messages for call in message.calls)
    saw_something = False
    for where, message in messages:
        own = message.role == "assistant" and not message.given
        reading = Reading("\n".join(message.pieces()) if unsaid or not own else "")
        saw_something |= bool(reading) and not own
        found = [each for each in unsaid if reading.holds(each[1])]
        if found and not own:
            return f"{where} shows {found[0][0]} before the agent gives it"
        unsaid = [each for each in unsaid if each not in found]
        if own and hidden.paths:
            # A run without a call may write its commands in a form of its own.
            calls = (f"{call.name} {call.arguments}" for call in message.calls)
            reading = Reading("\n".join(calls) if has_calls else message.text)
        for number, path in enumerate(hidden.paths, 1):
            if reading.names(path):
                return f"{where} {'uses' if own else 'shows'} forbidden path {number}"
    could_look = saw_something if hidden.answers or hidden.canaries else bool(messages)
    return "" if could_look and all(answers.values()) else UNDECIDED


def flaw(rule: Submission, item: Item) -> str:
    trajectory = item.trajectory()
    own = _tool_names(item.mapping([rule.tools_from])[rule.tools_from]) if rule.tools_from else []
    listed = own is not None and (rule.tools is not None or rule.tools_from is not None)
    declared = {*(rule.tools or ()), *(own or ())}
    made: set[str | None] = set()
    action: list[Message] = []
    previous = Message("system", entry=-1)
    for where, message in _placed(trajectory):
        if message.role == "assistant":
            action = [*action, message] if previous.role == "assistant" else [message]
            made |= {call.id for call in message.calls}
            for call in message.calls if listed and not message.given else ():
                if call.name not in declared:
                    return f'{where} calls the undeclared tool "{call.name[:60]}"'
        elif message.role == "tool" and rule.paired:
            ids = [call.id for each in action for call in each.calls]
            if message.tool_call_id:
                paired = message.tool_call_id in made or None in ids
            else:  # Where commands are plain text, one entry holds them and their output.
                paired = bool(ids) or previous.entry == message.entry
            if not paired:
                return f"{where} has a result without its call"
        previous = message
    if rule.final and not trajectory.steps:
        return "there is no step, and so no final answer"
    if rule.final and not _is_answer(rule, trajectory.steps[-1]):
        return f"step {len(trajectory.steps) - 1} is the last, and is no final answer"
    if own is None:
        return UNDECIDED
    return NO_CALL if declared and not made else ""


def excess_calls(most: int, item: Item) -> str:
    calls = 0
    for where, message in _placed(item.trajectory()):
        own = message.role == "assistant" and not message.given
        if own and (calls := calls + len(message.calls)) > most:
            return f"{where} goes over the budget of {most:,} calls"
    return "" if calls else NO_CALL


def _is_answer(rule: Submission, step: Step) -> bool:
    """Say whether the step ends with an answer of the main agent's. A subagent's is none."""
    *_, last = (m for m in step.messages if m.role == "assistant" and not (m.branch or m.given))
    if not last.calls:
        return bool(last.text.strip())
    return any(
        call.name in rule.final_tools or any(mark in call.arguments for mark in rule.final_text)
        for call in last.calls
    )


def _placed(trajectory: Trajectory) -> Iterator[tuple[str, Message]]:
    yield from (("the opening", message) for message in trajectory.opening)
    for number, step in enumerate(trajectory.steps):
        yield from ((f"step {number}", message) for message in step.messages)


def _tool_names(value: Any) -> list[str] | None:
    """Read tools from names or function schemas, often JSON inside text. None is unreadable."""
    if isinstance(value, str):
        value = literal(value)
    if not isinstance(value, list):
        return None
    names = []
    for tool in value:
        if isinstance(tool, dict):
            inner = tool.get("function")
            tool = (inner if isinstance(inner, dict) else tool).get("name", tool.get("type"))
        if not isinstance(tool, str):
            return None
        names.append(tool)
    return names
