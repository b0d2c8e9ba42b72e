"""The lines of a Claude Code or Codex log. Those that the model never saw hold no message."""

from collections.abc import Set
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pava.steps.content import first, id_of, notice, serialised
from pava.steps.dialects import openai_chat, openai_responses
from pava.steps.dialects.reader import Reader
from pava.steps.model import Message


class Line(Struct, gc=False):
    type: str


def claude_code(line: Any) -> list[Message]:
    msgspec.convert(line, Line)
    match line:
        case {"type": "progress", "data": {"message": {"message": dict()} as inner}}:
            return claude_code(inner)
        case {"type": "user" | "assistant", "message": {"model": "<synthetic>"} as message}:
            # The program wrote this in the agent's name, to report an error of the API, say.
            return openai_chat.messages(message | {"role": "system"})
        case {"type": "user" | "assistant" as role, "message": dict(message)}:
            found = openai_chat.messages({"role": role} | message)
            return [replace(each, response=id_of(message.get("id"))) for each in found]
        case {"type": "attachment", "attachment": attached}:
            return [notice(attached)]
        case {"type": "system", "subtype": "local_command", "content": str(text)}:
            return [Message("system", text)]
        case {"message": dict() | list() as message}:
            return [notice(message)]
    return []


def _side_chains(lines: list[Any]) -> dict[int, str]:
    """A subagent's own file has no other conversation, so there it is the main one."""
    found, has_main = {}, False
    for at, line in enumerate(lines):
        match line:
            case {"type": "progress", "data": dict(data)}:
                found[at] = str(data.get("agentId") or "sidechain")
            case {"isSidechain": True} | {"parent_tool_use_id": str()}:
                found[at] = str(first(line, "agentId", "parent_tool_use_id") or "sidechain")
            case {"type": "user" | "assistant"}:
                has_main = True
    main = None if has_main else next(iter(found.values()), None)
    return {at: name for at, name in found.items() if name != main}


def _is_claude_code(lines: list[dict[str, Any]], keys: Set[str]) -> bool:
    return keys >= {"type", "message"} and any(
        line.get("type") in ("user", "assistant") and isinstance(line.get("message"), dict)
        for line in lines
    )


def codex(line: Any) -> list[Message]:
    msgspec.convert(line, Line)
    match line:
        case {"type": "response_item", "payload": {"type": "ghost_snapshot"}}:
            return []
        case {"type": "response_item", "payload": item}:
            return list(openai_responses.messages(item))
        case {"type": "session_meta", "payload": {"base_instructions": {"text": text}}} | {
            "type": "compacted",
            "payload": {"message": text},
        } if text:
            return [Message("system", serialised(text))]
    return []


def _is_codex(lines: list[dict[str, Any]], keys: Set[str]) -> bool:
    own = ("session_meta", "response_item")
    return "payload" in keys and any(line.get("type") in own for line in lines)


CLAUDE_CODE = Reader(
    "claude-code", claude_code, _is_claude_code, joins=True, tolerant=True, branches=_side_chains
)
CODEX = Reader("codex", codex, _is_codex, joins=True, tolerant=True)
