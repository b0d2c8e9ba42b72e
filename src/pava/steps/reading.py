"""Read, measure and cut the list that holds a trajectory."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import msgspec
from msgspec.structs import force_setattr

from pava.core import rawjson
from pava.core.usercode import UserCode
from pava.errors import RecordError, count
from pava.steps import markup, masks, padding, quick
from pava.steps.content import ROLES
from pava.steps.dialects import Dialect, openai_chat, reader_for, verifiers
from pava.steps.dialects.reader import Reader
from pava.steps.grouping import group
from pava.steps.model import GIVEN, Call, Message, Step, Trajectory

Measure = tuple[str, int, list[int], str]
"""The dialect's name, the characters of the opening, those of each step, and the text of the
opening's last message, which is usually the task."""

_CHAT = openai_chat.READER.name
_PLAIN_CHAT = (None, _CHAT, openai_chat.TAU_BENCH.name)


def read(raw: rawjson.Json, dialect: Dialect = None) -> Trajectory:
    """Return the opening and the steps, with the markup in their text taken apart.

    That comes after the grouping, so that it changes no step's place or size.
    """
    return _read_plain(raw, dialect) or _read(raw, dialect)[1].mapped(markup.unmarked)


def measure(raw: rawjson.Json, dialect: Dialect = None, record: bytes = b"") -> Measure:
    """Size the steps. If their record is given, it is first held to the limits of `rawjson`."""
    is_small = len(record) <= rawjson.MAX_VALUES
    if dialect in _PLAIN_CHAT and is_small and (sizes := quick.sizes(raw)):
        return dialect if type(dialect) is str else _CHAT, sizes[0], sizes[1], sizes[2]
    if excess := rawjson.excess(record):
        raise RecordError(excess)
    found = _read(raw, dialect)[1]
    task = found.opening[-1].text if found.opening else ""
    return found.dialect, len(found.opening_text), [step.chars for step in found.steps], task


def cut(raw: rawjson.Json, keep: Sequence[int], dialect: Dialect = None) -> bytes:
    """The list with the opening and these steps, counted from 0, in their first order."""
    reader, trajectory = _read(raw, dialect)
    steps, kept = trajectory.steps, set(keep)
    if strays := kept.difference(range(len(steps))):
        raise RecordError(f"cannot keep step {min(strays)} of {count(len(steps), 'step')}")
    if len(kept) == len(steps):
        return bytes(raw)
    gone = {at for index, step in enumerate(steps) if index not in kept for at in step.entries}
    entries = [bytes(entry) for at, entry in enumerate(rawjson.elements(raw)) if at not in gone]
    if reader.counter:
        entries = [_numbered(entry, reader.counter, n) for n, entry in enumerate(entries, 1)]
    if reader is verifiers.READER:
        parents = verifiers.parents_after_cut(rawjson.loads(raw), gone)
        entries = [_numbered(e, "parent", n) for e, n in zip(entries, parents, strict=True)]
    return b"[" + b",".join(entries) + b"]"


def _read_plain(raw: rawjson.Json, dialect: Dialect) -> Trajectory | None:
    """Read the plainest chat, in which each entry is a message and each of the agent's a step."""
    if dialect not in _PLAIN_CHAT or not quick.sizes(raw):
        return None
    messages, starts = [], []
    for at, entry in enumerate(quick.decode(raw)):
        calls: tuple[Call, ...] = ()
        for call in entry.tool_calls or ():
            if ":null" in call.function.arguments:
                return None
            calls += (Call(call.function.name, call.function.arguments, call.id or None),)
        if is_action := entry.role == "assistant":
            starts.append(at)
        message = Message(
            ROLES[entry.role],
            entry.content or "",
            entry.reasoning_content or "",
            calls,
            entry.tool_call_id or None,
            masked=is_action and entry.weight == 0,
            entry=at,
        )
        messages.append(message)
    starts.append(len(messages))
    steps = (Step(tuple(markup.unmarked(messages[a:b])), range(a, b)) for a, b in pairwise(starts))
    opening = tuple(markup.unmarked(messages[: starts[0]]))
    return Trajectory(dialect if type(dialect) is str else _CHAT, opening, tuple(steps))


def _read(raw: rawjson.Json, dialect: Dialect) -> tuple[Reader, Trajectory]:
    entries = rawjson.loads(raw)
    if not isinstance(entries, list):
        raise RecordError(f"expected a list, found {rawjson.describe(raw)}")
    try:
        reader = reader_for(dialect, entries)
        messages = _messages(reader, entries)
        has_null = any(":null" in call.arguments for each in messages for call in each.calls)
        if has_null and not isinstance(dialect, UserCode) and padding.is_padded(entries):
            messages = _messages(reader, padding.unpadded(entries))
    except RecursionError:
        raise RecordError("nested too deeply to read") from None
    if reader.tolerant and entries and all(message.role == "system" for message in messages):
        objects = [entry for entry in entries if type(entry) is dict]
        keys: set[str] = set().union(*objects)
        if "role" not in keys and not reader.matches(objects, keys):
            raise RecordError(f"no entry is a message in {reader.name}")
    opening, steps = group(messages, len(entries), joins=reader.joins, greets=reader.greets)
    return reader, Trajectory(reader.name, opening, steps)


def _messages(reader: Reader, entries: list[Any]) -> list[Message]:
    messages: list[Message] = []
    branches = reader.branches(entries)
    for at, entry in enumerate(entries):
        try:
            for message in reader.messages(entry):
                force_setattr(message, "entry", at)
                if at in branches:
                    force_setattr(message, "branch", branches[at])
                if message.role == "assistant":
                    if masks.is_masked(entry):
                        force_setattr(message, "masked", True)
                    if type(entry) is dict and entry.get(GIVEN):
                        force_setattr(message, "given", True)
                    message = markup.without_think_tags(message)
                messages.append(message)
        except (RecordError, msgspec.ValidationError, UnicodeError, RecursionError) as error:
            cause = re.sub(r" - at `\$\.?", " at `", str(error))
            raise RecordError(f"entry {at} (read as {reader.name}): {cause}") from None
    return messages


def _numbered(entry: bytes, key: str, number: int | None) -> bytes:
    members = {name: bytes(value) for name, value in rawjson.members(entry).items()}
    if members.get(key) in (None, rawjson.dumps(number)):
        return entry
    members[key] = rawjson.dumps(number)
    return b"{" + b",".join(rawjson.dumps(k) + b":" + v for k, v in members.items()) + b"}"
