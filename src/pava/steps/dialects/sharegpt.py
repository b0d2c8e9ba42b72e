"""Turns in which a call has a role of its own: ShareGPT's, and ms-swift's and LLaMA-Factory's."""

from collections.abc import Set
from typing import Any

import msgspec
from msgspec import Struct, field

from pava.steps import markup
from pava.steps.content import said, written_calls
from pava.steps.dialects import openai_chat
from pava.steps.dialects.reader import Reader
from pava.steps.model import Message

_CALLING = ("function_call", "tool_call")


class Turn(Struct, gc=False):
    speaker: str = field(name="from")
    value: Any


def messages(entry: Any) -> list[Message]:
    turn = msgspec.convert(entry, Turn)
    return chat_messages(entry | {"role": turn.speaker, "content": turn.value})


def chat_messages(entry: Any) -> list[Message]:
    if isinstance(entry, dict) and entry.get("role") in _CALLING:
        return _calling(entry.get("content"))
    return openai_chat.messages(entry)


def _calling(value: Any) -> list[Message]:
    body = markup.without_think_tags(said("assistant", value))
    if body.text.startswith("<") and markup.parse(body.text).calls:
        return [body]
    calls = body.calls or tuple(written_calls(body.text))
    return [Message("assistant", reasoning=body.reasoning, calls=calls)]


def _has_calling_role(entries: list[dict[str, Any]], keys: Set[str]) -> bool:
    return "role" in keys and any(entry.get("role") in _CALLING for entry in entries)


READER = Reader(
    "sharegpt", messages, lambda _, keys: keys >= {"from", "value"}, joins=True, greets=True
)
SWIFT = Reader("ms-swift", chat_messages, _has_calling_role, joins=True, greets=True)
