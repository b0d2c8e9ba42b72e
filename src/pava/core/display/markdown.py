"""Blocks as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pava.core.display import (
    Block,
    Cell,
    Numbered,
    Placed,
    Section,
    Table,
    Text,
    code_spans,
    visible,
)
from pava.findings import Finding

SIGNS = {"pass": "✅", "fail": "❌", "inconclusive": "❓", "warn": "⚠️", "waived": "📝"}
_MOST_DETAILS, _LONGEST, _LONGEST_CELL = 30, 800, 80
_ACTIVE = re.compile(
    r"[\\`*\[\]|~$#{}]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Inside a word, an underscore starts no emphasis.
    r"|^[-+=]"
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub links addresses and mentions after it has read the escapes, but not across a comment.
_LINKED = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=@)(?=\w)", re.IGNORECASE)


class Markdown(str):
    """Markup that is ready, and that `text` and `table` pass on as it is."""


def render(blocks: Iterable[Block], *, level: int = 2) -> str:
    """Return a document whose outermost sections have headings of this level."""
    parts = (part for block in blocks for part in _parts(block, level))
    return "\n\n".join(filter(None, parts)) + "\n"


def text(value: object, most: int | None = None) -> Markdown:
    """Escape a value for a paragraph, heading, list item or table cell."""
    if isinstance(value, Markdown):
        return value
    escaped = _ACTIVE.sub(r"\\\g<0>", visible(value, most).strip())
    escaped = _NUMBERED.sub(r"\1\\\2", escaped)
    return Markdown(_LINKED.sub("<!-- -->", escaped.translate(_ENTITIES)))


def code(value: object, most: int | None = None) -> Markdown:
    """Return a value as a code span."""
    shown = visible(value, most)
    # A pipe in a span ends a table's cell, and an escaped one shows its backslash elsewhere.
    # A tag is harmless in a span, but not to a page that embeds the Markdown itself.
    if "|" in shown or "`" in shown or re.search(r"<[a-zA-Z/!?]", shown) or not shown.strip():
        return Markdown(f"<code>{text(shown)}</code>")
    return Markdown(f"`{shown}`")


def table(
    headers: Sequence[object], rows: Iterable[Sequence[object]], *, left: int = 1
) -> Markdown:
    """Return a table whose first `left` columns are text, and whose others are numbers."""
    rule = [Markdown("---" if position < left else "--:") for position in range(len(headers))]
    lines = ("| " + " | ".join(map(_cell, row)) + " |" for row in (headers, rule, *rows))
    return Markdown("\n".join(lines))


def prose(sentences: str) -> Markdown:
    """Escape a paragraph, and show what it quotes in backticks as code."""
    if isinstance(sentences, Markdown):
        return sentences
    parts = (
        code(part) if quoted else _spaced(part)
        for part, quoted in code_spans(visible(sentences, _LONGEST))
    )
    return Markdown("".join(parts).strip())


def _spaced(part: str) -> str:
    before, after = (" " if end == " " else "" for end in (part[:1], part[-1:]))
    return before + text(part) + after


def _parts(block: Block, level: int) -> Iterator[str]:
    match block:
        case str():
            yield prose(block)
        case Text():
            yield prose(str(block))
        case Table() if block.rows:
            yield table(block.titles, block.rows, left=block.left)
        case Section():
            yield f"{'#' * level} {text(block.title)}"
            for inner in (block.note, *block.blocks):
                yield from _parts(inner, level + 1)
        case Numbered():
            yield "\n".join(
                f"{number}. {prose(entry.value)} ({text(entry.below, _LONGEST)})"
                for number, entry in enumerate(block.entries, block.start)
            )
        case Finding():
            yield from _finding(block, "")
        case Placed(finding, place):
            yield from _finding(finding, place)


def _cell(cell: object) -> str:
    if not isinstance(cell, Cell):
        return text(cell)
    if cell.value == cell.style and cell.style in SIGNS:
        return f"{SIGNS[cell.style]} {cell.value}"
    value = visible(cell.value, _LONGEST_CELL)
    return text(cell.inline or (f"{value} ({cell.below})" if cell.below else value))


def _finding(finding: Finding, place: str) -> Iterator[str]:
    paragraph, *details = finding.lines
    head = f"- {SIGNS[finding.status]} **{finding.status}** {code(finding.check)}"
    yield f"{head}{f' at {code(place)}' if place else ''}: {prose(paragraph)}"
    if len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = ["…"]
    # An indented block has no fence that its text could close. Its `<` is for pages that embed
    # the Markdown itself.
    escaped = (visible(line, _LONGEST).replace("</", "<\\/") for line in details)
    yield "\n".join(f"      {line}" for line in escaped)
    if finding.items and finding.status != "pass":
        first = ", ".join(code(item, 120) for item in finding.items[:3])
        yield f"  Such as {first}" + (f", of {finding.total:,}" if finding.total > 3 else "")
