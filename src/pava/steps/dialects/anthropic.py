"""Anthropic messages, which are chat whose calls and results are content blocks."""

from collections.abc import Set
from typing import Any

from pava.steps.content import blocks
from pava.steps.dialects import openai_chat
from pava.steps.dialects.reader import Reader

_OWN = ("tool_use", "tool_result", "thinking")


def matches(entries: list[dict[str, Any]], keys: Set[str]) -> bool:
    if "tool_calls" in keys or "source" in keys:
        return False
    lists = (entry["content"] for entry in entries if isinstance(entry.get("content"), list))
    return any(kind.endswith(_OWN) for content in lists for kind, _ in blocks(content))


READER = Reader("anthropic", openai_chat.messages, matches, joins=True, greets=True)
