"""Derives, from a rule's regex, short patterns of which every match must contain one.

Each starts with a literal, which Hyperscan finds at memory speed, and matches JSON as written:
wherever the rule allows a character that JSON escapes, the prefilter allows the escape.
"""

import re
import warnings
from collections.abc import Sequence
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

ESCAPED_ASCII = r"(?i)\\u00(?:0[9ad]|[2-7])"
"""Some writers spell even plain characters as escapes, which would split any other prefilter."""
EVERYTHING = "."

_ALL = frozenset(range(256))
_WIDE = frozenset(range(128, 256))
_ESCAPED = _WIDE.union(range(32), b'"\\')
_CLASSES = {"DIGIT": rb"\d", "WORD": rb"\w", "SPACE": rb"\s"}
_POSIX = {"[:alnum:]": "a-zA-Z0-9", "[:alpha:]": "a-zA-Z", "[:xdigit:]": "a-fA-F0-9"}
_ENDLESS = 10_000
_TOKEN = 12
"""So many characters of one class in a row are rare in prose."""
_RARE = 14
"""So much literal text needs nothing after it."""
_MOST_PATHS = 64
_IN_AN_ESCAPE = b"\\nrtu0123456789abcdefABCDEF"
_IN_A_BREAK = b"\\nrt\n\r\t #>+\"'"
"""What the end of a line and the next one's indent consist of, as `disguises` reads them."""


class _Run(NamedTuple):
    chars: frozenset[int]
    least: int = 1
    most: int = 1

    @property
    def plain(self) -> bool:
        return self.chars.isdisjoint(_ESCAPED)

    @property
    def wide(self) -> bool:
        return len(self.chars) > 253 and self.most > 1

    @property
    def literal(self) -> bool:
        return self.least == self.most and len(set(bytes(self.chars).lower())) == 1 and self.plain


def of(regex: str) -> set[str]:
    """A regex that cannot be taken apart rules out nothing."""
    case = "(?i)" if re.search(r"\(\?[a-zA-Z]*i", regex) else ""
    regex = regex.replace("(?i)", "").replace(r"\z", r"\Z")
    for name, members in _POSIX.items():
        regex = regex.replace(name, members)
    try:
        with warnings.catch_warnings(action="error"):
            return {_cue(path, case) for path in _paths(_parser.parse(regex))}
    except (re.error, FutureWarning, KeyError):
        return {EVERYTHING}


def _paths(nodes: Any) -> list[list[_Run]]:
    """The regex as plain sequences, one for each choice among its alternatives."""
    paths: list[list[_Run]] = [[]]
    for operation, value in nodes:
        choices = _choices(operation.name, value)
        spelt = any(run.literal and bytes(run.chars).isalnum() for c in choices for run in c)
        if len(choices) > 1 and (not spelt or len(paths) * len(choices) > _MOST_PATHS):
            choices = [[_blur(choices)]]
        paths = [path + choice for path in paths for choice in choices]
    return paths


def _choices(kind: str, value: Any) -> list[list[_Run]]:
    match kind:
        case "AT":
            return [[]]
        case "SUBPATTERN":
            return _paths(value[-1])
        case "BRANCH":
            return [path for branch in value[1] for path in _paths(branch)]
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, inner = value[0], min(value[1], _ENDLESS), _paths(value[2])
            once = _blur(inner)
            if least and (len(inner) > 1 or len(inner[0]) > 1):
                rest = _Run(once.chars, once.least * (least - 1), once.most * (most - 1))
                return [[*path, rest] if rest.most else path for path in inner]
            return [[_Run(once.chars, once.least * least, once.most * most)]]
    return [[_Run(_chars(kind, value))]]


def _chars(kind: str, value: Any) -> frozenset[int]:
    match kind:
        case "ANY":
            return _ALL
        case "LITERAL":
            return frozenset([min(value, 255)])
        case "NOT_LITERAL":
            return _ALL - {value}
        case "RANGE":
            return frozenset(range(min(value[0], 255), min(value[1], 255) + 1))
        case "CATEGORY":
            found = b"".join(re.findall(_CLASSES[value.name.rpartition("_")[2]], bytes(_ALL)))
            return _ALL.difference(found) if "NOT" in value.name else frozenset(found)
        case "IN":
            listed = [_chars(op.name, each) for op, each in value if op.name != "NEGATE"]
            chars = frozenset[int]().union(*listed)
            return _ALL - chars if len(listed) < len(value) else chars
    raise KeyError(kind)


def _blur(paths: Sequence[Sequence[_Run]]) -> _Run:
    """One run that matches whatever any of these paths does."""
    return _Run(
        frozenset[int]().union(*(run.chars for path in paths for run in path)),
        min(sum(run.least for run in path) for path in paths),
        max(sum(run.most for run in path) for path in paths),
    )


def _cue(runs: list[_Run], case: str) -> str:
    """The path from its first literal to its first long token."""
    while (gap := next((n for n, run in enumerate(runs) if run.wide), None)) is not None:
        if _literal_text(runs[:gap]) >= 3:
            break
        runs = runs[gap + 1 :]
    telling = [n for n, run in enumerate(runs) if run.literal or run.least >= _TOKEN]
    if not telling:
        return EVERYTHING
    prefilter = case
    for number in range(telling[0], telling[-1] + 1):
        run, spelt = runs[number], _literal_text(runs[:number])
        if run.wide and spelt >= _RARE:
            break
        if run.least >= _TOKEN and (number == telling[-1] or spelt >= 4):
            return prefilter + _token(run)
        prefilter += _serialised(run)
    return prefilter


def _token(run: _Run) -> str:
    """Return a pattern for the start of a long token, of which a line break may part the end."""
    length = min(run.least, 32)
    whole = length if length < 16 else max(length // 2, 11)
    rest = _Run(run.chars.union(_IN_A_BREAK), length - whole, length - whole)
    return _serialised(_Run(run.chars, whole, whole), last=True) + _serialised(rest, last=True)


def _literal_text(runs: Sequence[_Run]) -> int:
    return sum(run.least for run in runs if run.literal)


def _serialised(run: _Run, last: bool = False) -> str:
    chars, least, most = run.chars, min(run.least, 100), run.most
    if not most:
        return ""
    if run.wide:
        return f".{{0,{most * 6}}}" if most <= 32 else ".*"
    if chars == {ord("/")}:  # Some writers escape it.
        return rf"(?:\\*/){{{least},}}" if most > least else r"\\*/" * least
    if not run.plain:
        chars |= frozenset(b"\\nrtf" if chars.isdisjoint(_WIDE) else _IN_AN_ESCAPE)
    elif ord("/") in chars:
        chars |= {ord("\\")}
    one = "[" + "".join(f"\\x{char:02x}" for char in sorted(chars)) + "]"
    if chars == run.chars and least == most:
        return one * least if least < 2 else f"{one}{{{least}}}"
    # An open end compiles several times faster than a bound.
    return f"{one}{{{least}}}" if last else f"{one}{{{least},}}"
