"""OpenAI chat messages, which several other dialects extend."""

from collections.abc import Set
from typing import Any

import msgspec
from msgspec import UNSET, Struct, field
from msgspec.structs import replace

from pava.errors import RecordError
from pava.steps.content import blocks, cleared, id_of, literal, role_of, serialised, spoken, text_of
from pava.steps.dialects.reader import Reader
from pava.steps.model import Call, Message, lines

_ARGUMENTS = ("arguments", "input", "args", "parameters")
_BOOKKEEPING = ("id", "type", "index", "name", "function", "custom")


class Entry(Struct, gc=False):
    role: str
    content: Any = UNSET
    tool_calls: list[dict[str, Any] | str] | None = None
    """`verifiers` saves each as JSON text."""
    camel_calls: list[dict[str, Any]] | None = field(default=None, name="toolCalls")
    camel_call_id: str | None = field(default=None, name="toolCallId")
    function_call: dict[str, Any] | None = None
    tool_call_id: str | int | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    thinking: Any = None
    thinking_blocks: Any = None

    def messages(self) -> list[Message]:
        """Return one message, unless the content holds results or blocks of unknown type."""
        role = role_of(self.role)
        calls = [_call(call) for call in self.tool_calls or self.camel_calls or ()]
        if self.function_call:
            calls.append(_call(self.function_call))
        # Gateways repeat one reasoning under several of these names.
        thought = self.reasoning_content or self.reasoning or self.thinking or self.thinking_blocks
        if self.content is UNSET and not (calls or thought or self.refusal):
            raise RecordError('has neither "content" nor a tool call')
        answers = id_of(self.tool_call_id) or self.camel_call_id
        reasoning = text_of(cleared(thought or ""))
        if isinstance(self.content, str) and not self.refusal:
            return [Message(role, self.content, reasoning, tuple(calls), answers)]
        found = spoken(role, "" if self.content is UNSET else self.content)
        if found[-1].role != role and (calls or reasoning or self.refusal):
            found.append(Message(role))
        # LangChain has a call both in the content and beside it.
        made = {call.id for message in found for call in message.calls if call.id}
        last = found[-1]
        found[-1] = replace(
            last,
            text=lines([last.text, self.refusal]),
            reasoning=lines([reasoning, last.reasoning]),
            calls=(*last.calls, *(call for call in calls if call.id not in made)),
            tool_call_id=last.tool_call_id or answers,
        )
        return found


def _call(written: dict[str, Any] | str) -> Call:
    """Read a call that is nested, as OpenAI's are, or flat, as in tau2, Inspect and LangChain."""
    outer = literal(written) if isinstance(written, str) else written
    if not isinstance(outer, dict):
        raise RecordError("a tool call is not an object")
    named = outer.get("function") or outer.get("custom") or outer.get("name")
    call = outer | (named if isinstance(named, dict) else {"name": named})
    if not isinstance(name := call.get("name"), str):
        raise RecordError("a tool call names no function")
    if call.keys().isdisjoint(_ARGUMENTS):  # They may stand beside the name, or under another key.
        rest = {k: part for k, part in call.items() if k not in _BOOKKEEPING and part is not None}
        arguments = serialised(rest or None)
    else:
        arguments = next(filter(None, (serialised(call.get(key)) for key in _ARGUMENTS)), "")
    return Call(name, arguments, id_of(outer.get("id")))


def messages(entry: Any) -> list[Message]:
    return msgspec.convert(entry, Entry).messages()


def matches(entries: list[dict[str, Any]], keys: Set[str]) -> bool:
    """Where every content is a list of objects without a type, they are another API's blocks."""
    return "role" in keys and not all(map(_has_foreign_blocks, entries))


def _has_foreign_blocks(entry: dict[str, Any]) -> bool:
    content = entry.get("content")
    is_list = isinstance(content, list) and bool(content)
    return is_list and all(isinstance(part, dict) and not kind for kind, part in blocks(content))


READER = Reader("openai-chat", messages, matches, greets=True)
TAU_BENCH = Reader("tau-bench", messages, greets=True)
