"""The parts that dialects share: roles, content blocks, calls and results."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import Any

from pava.core import rawjson
from pava.errors import RecordError, suggest
from pava.steps.model import Call, Message, Role, lines

_WARNINGS = Lock()
"""Two threads that silence them at once would leave them silenced."""
ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "agent", "gpt", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "environment", "ipython"), "tool"),
    **dict.fromkeys(("tool_response", "function_response", "observations"), "tool"),
}
_TEXT = ("text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
_WORDS = ("text", "value", "refusal", "content")
_REASONING = ("reasoning", "reasoning_content", "thinking", "redacted_thinking")
_MEDIA = ("image", "audio", "video", "file", "document", "screenshot", "media")
_CALLS = ("tool_use", "tool_call", "function_call")
_RESULTS = ("tool_result", "tool_call_response")
_ARGUMENTS = ("input", "arguments", "args", "server_tool_call")
_OUTPUT = ("content", "response", "output", "result", "server_tool_call_response")
_ID = ("tool_use_id", "tool_call_id", "call_id", "toolUseId", "toolCallId", "id")
_CIPHERTEXT = ("encrypted_content", "encrypted_index", "encrypted_stdout", "thought_signature")
_DATA_URL = re.compile(r"data:[\w/.+-]*;base64,")
_STRING = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s+(?=['"]))?""")
_OPAQUE = {
    "base64": ("data",),
    "compaction": ("signature",),
    "image": ("data", "base64"),
    "thinking": ("signature",),
    "redacted_thinking": ("data",),
}
"""By an object's type, its other keys that hold no text."""


def role_of(name: str) -> Role:
    if (role := ROLES.get(name.lower())) is None:
        raise RecordError(f"unknown role {name[:40]!a}. {suggest(name, ROLES)}")
    return role


def serialised(value: Any) -> str:
    """Text as it is, and any other value as JSON in one spelling."""
    if isinstance(value, str):
        return value
    return "" if value is None else rawjson.dumps(value, sort_keys=True).decode()


def literal(text: str) -> Any:
    """Return the list or object that the text spells as JSON, or as Python or NumPy print one."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    with suppress(RecordError):
        return rawjson.loads(text.encode(errors="backslashreplace"))
    if text.startswith(("['", '["')):  # NumPy prints no commas, and Python would join the strings.
        text = _STRING.sub(lambda string: string[1] + ("," if string[2] else ""), text)
    with (
        suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
        _WARNINGS,
        warnings.catch_warnings(action="ignore"),
    ):
        if isinstance(value := ast.literal_eval(text), list | dict):
            return json.loads(json.dumps(value))
    return None


def id_of(value: str | int | None) -> str | None:
    return None if value in (None, "") else str(value)


def first(block: dict[str, Any], *keys: str) -> Any:
    """Return the first value under these keys that is not null, as a table's padding is."""
    return next((block[key] for key in keys if block.get(key) is not None), None)


def blocks(content: Any) -> Iterator[tuple[str, Any]]:
    """Each part of a message's content, with its type."""
    for block in content if isinstance(content, list) else [content]:
        kind = block.get("type") if isinstance(block, dict) else None
        yield kind.replace("-", "_") if isinstance(kind, str) else "", block


def spoken(role: Role, content: Any) -> list[Message]:
    """Return the messages in text or a list of blocks, which a result among them divides.

    The agent is not taken to have written a block of unknown type, which comes first as a notice.
    """
    if not isinstance(content, list):
        return [said(role, content)]
    notices: list[Message] = []
    found: list[Message] = []
    held: list[Any] = []
    for kind, block in blocks(content):
        # Inspect keeps a server-side tool's call and its result in one block.
        is_both = kind == "tool_use" and block.get("tool_type") and "result" in block
        if kind.endswith(_RESULTS) or is_both:
            held += [block] if is_both else []
            found += [said(role, held)] if held else []
            found.append(_result(block))
            held = []
        elif role == "assistant" and kind and not _is_known(kind, block):
            notices += [notice(block)] if _says_something(cleared(block)) else []
        else:
            held.append(block)
    return [*notices, *found, *([said(role, held)] if held or not found else [])]


def said(role: Role, content: Any) -> Message:
    """A message from text or a list of blocks. A block of unknown type is kept as JSON."""
    if isinstance(content, str):
        return Message(role, content)
    text, reasoning, calls = [], [], []
    for kind, block in blocks(content):
        if kind in _TEXT and not block.keys().isdisjoint(_WORDS):
            text.append(serialised(first(block, *_WORDS)))
        elif kind in _REASONING:
            # A redacted block holds ciphertext, which is nobody's text.
            block = inner if isinstance(inner := block.get("reasoning_content"), dict) else block
            keys = () if block.get("redacted") else ("reasoning", "thinking", *_WORDS)
            reasoning += [text_of(block.get(key)) for key in (*keys, "summary")]
        elif kind.endswith(_CALLS):
            calls += _calls(block)
        elif medium := _medium(kind, block):
            text.append(f"[{medium}]")
        else:
            text.append(serialised(cleared(block) if kind else block))
    return Message(role, lines(text), lines(reasoning), tuple(calls))


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else lines(said("tool", content).pieces())


def notice(item: Any) -> Message:
    """Return an item of unknown type as something that the agent was shown."""
    return Message("system", serialised(cleared(item)))


def cleared(value: Any) -> Any:
    """Return the value without a provider's ciphertext and encoded files, at any depth."""
    if isinstance(value, list):
        return [cleared(part) for part in value]
    if not isinstance(value, dict):
        return "[file]" if isinstance(value, str) and _DATA_URL.match(value) else value
    kind = value.get("type")
    opaque = (*_CIPHERTEXT, *_OPAQUE.get(kind, ())) if isinstance(kind, str) else _CIPHERTEXT
    opaque += ("blob",) if "uri" in value else ()  # An MCP resource.
    return {key: cleared(part) for key, part in value.items() if key not in opaque}


def written_calls(value: Any) -> list[Call]:
    """`{"name": ..., "arguments": ...}` or a list of them, as a value or as JSON text.

    Agents do write broken calls, and the record is no less valid: these get no name.
    """
    try:
        parsed = (
            rawjson.loads(value.encode(errors="backslashreplace"))
            if isinstance(value, str)
            else value
        )
    except RecordError:
        parsed = None
    found = parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(call, dict) and isinstance(call.get("name"), str) for call in found):
        return [Call("", serialised(value))]
    calls = []
    for call in found:
        rest = {key: part for key, part in call.items() if key not in ("name", "id", "type")}
        arguments = rest["arguments"] if rest.keys() == {"arguments"} else rest
        calls.append(Call(call["name"], serialised(arguments), id_of(call.get("id"))))
    return calls


def _calls(block: dict[str, Any]) -> list[Call]:
    if isinstance(inner := block.get("function"), dict):
        block = block | inner
    name = first(block, "name", "toolName") or block.get("tool_type")
    if not isinstance(name, str) or block.keys().isdisjoint(_ARGUMENTS):
        return written_calls(block.get("value", block))
    return [Call(name, serialised(first(block, *_ARGUMENTS)), id_of(first(block, *_ID)))]


def _result(block: dict[str, Any]) -> Message:
    output = first(block, *_OUTPUT)
    if isinstance(output, str) and any(f'"{key}"' in output for key in _CIPHERTEXT):
        output = cleared(literal(output)) or output
    text = lines([text_of(output), text_of(block.get("error"))])
    return Message("tool", text, tool_call_id=id_of(first(block, *_ID)))


def _says_something(value: Any) -> bool:
    if isinstance(value, dict):
        value = [part for key, part in value.items() if key not in ("type", "id")]
    return any(map(_says_something, value)) if isinstance(value, list) else value is not None


def _is_known(kind: str, block: Any) -> bool:
    return kind in _TEXT + _REASONING or kind.endswith(_CALLS) or bool(_medium(kind, block))


def _medium(kind: str, block: Any) -> str | None:
    medium = next((word for word in kind.split("_") if word in _MEDIA), None)
    source = block.get("source") if medium else None
    textual = isinstance(source, dict) and source.get("type") in ("text", "content")
    return None if textual else medium
