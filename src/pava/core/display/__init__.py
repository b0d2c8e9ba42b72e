"""The blocks of every view. No renderer (terminal, Markdown, HTML) takes their text for markup."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pava.findings import Finding, Status

Style = Literal["", "bold", "dim"] | Status
"""A status stands for its colour."""

_CONTROL = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_QUOTED = re.compile(r"(?<![^ (])`([\w.: -]+|pava [^`]+)`(?![^ ).,:;])")


class Text:
    """A paragraph. Adding two joins them and keeps the styles of each."""

    def __init__(self, value: object, *styles: Style, indent: int = 0) -> None:
        self.spans, self.indent = [(str(value), styles)], indent

    def __add__(self, other: "Text") -> "Text":
        joined = Text("", indent=self.indent)
        joined.spans = [*self.spans, *other.spans]
        return joined

    def __str__(self) -> str:
        return "".join(text for text, _ in self.spans)


class Verbatim(Text):
    """Lines to be copied, which a terminal does not wrap."""


@dataclass(frozen=True)
class Cell:
    """A table's cell that holds more than a plain value."""

    value: str
    below: str = ""
    """Smaller text under the value, such as its interval."""
    style: Style = ""
    inline: str = ""
    """Both on one line, for Markdown. Default: the second in brackets."""
    name: str = ""
    """What a page's search finds the row by. Default: the value."""
    link: str = ""
    """The id of the part of the page to which it leads."""


class Table:
    """Its first `left` columns are text, and the others numbers. Without rows it is left out."""

    def __init__(
        self, headers: Sequence[object], rows: Iterable[Sequence[object]], *, left: int = 1
    ) -> None:
        self.headers, self.rows, self.left = headers, list(rows), left

    @property
    def titles(self) -> list[object]:
        """The headers with capitals. A symbol, such as c or ρ, keeps its case."""
        return [
            header[0].upper() + header[1:]
            if type(header) is str and header[1:2].isalpha()
            else header
            for header in self.headers
        ]


class Section:
    """Blocks under a heading. Sections can be nested."""

    def __init__(self, title: str, *blocks: "Block", note: str = "") -> None:
        self.title, self.blocks, self.note = title, blocks, note


@dataclass(frozen=True)
class Numbered:
    """A numbered list, which a page does not show."""

    entries: Sequence[Cell]
    start: int = 1


@dataclass(frozen=True)
class Placed:
    """A finding, with the file and line that it is about."""

    finding: Finding
    place: str = ""


@dataclass(frozen=True)
class Drawing:
    """Charts, which only a page shows."""

    markup: str


Block = str | Text | Table | Section | Numbered | Finding | Placed | Drawing
"""An empty string is a blank line in a terminal, and nothing elsewhere."""


def visible(value: object, most: int | None = None) -> str:
    """Return one line of at most `most` characters, with control characters as escapes."""
    whole = str(value)
    shown = whole if most is None or len(whole) <= most else whole[: most - 1] + "…"
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), shown)


def code_spans(text: str) -> list[tuple[str, bool]]:
    """Split a text, and say of each part whether it is a key or command in backticks."""
    return [(part, number % 2 == 1) for number, part in enumerate(_QUOTED.split(text))]
