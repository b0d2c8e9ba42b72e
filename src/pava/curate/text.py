"""The one reading of an item's text, for gates, repair notes, blinding, search and the review."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Any

from pava.contracts import uses
from pava.contracts.model import Contract
from pava.core import rawjson
from pava.curate import escapes
from pava.errors import RecordError
from pava.indexing.reread import Item
from pava.steps import Message
from pava.steps.content import literal, text_of
from pava.steps.model import lines

_GUTTER = re.compile(rb"\n(?: *+(?:\d++(?:[\t:]|\xe2\x86\x92| ?(?:\||\xe2\x94\x82))|[-+>]))+")
"""A file viewer's line numbers and a diff's marks."""
_DIFF_SIDES = re.compile(r"\n-.*"), re.compile(r"\n\+.*")
_GROUPED = re.compile(r"\d(?<![\d.,]\d)\d{0,2}(?:(?:[,_'’]|\{,\}|\\,)\d{3})+(?!\d)")
_WHOLE = re.compile(r"(-?[\d,]+)\.0+")
_NARROW_SPACE = re.compile(r"[\xa0\u2009\u202f](?<=\d.)(?=\d{3})")
_UNSPACED = r"\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W\d_{_UNSPACED}]{{2,}})")
FOREIGN = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")
LOWER = bytes(range(256)).lower()
_UNSEEN = b"\\" + bytes(byte for byte in range(128) if chr(byte).isspace())
_PROMPT = re.compile(
    r"(?:(?:system|user|task|raw|input)_?)?(?:prompt|instruction|question|query)s?(?:_text)?"
    r"|system(?:_message)?|input|context|problem(?:_statement)?|task_description",
    re.IGNORECASE,
)


def undone(data: bytes) -> bytes:
    """Return UTF-8 text or raw JSON with its escapes undone and without colour codes."""
    if b"\\" in data:
        data = escapes.unescaped(data)
    if b"\x1b" in data or b"\\" in data:
        data = escapes.COLOUR.sub(b"", data)
    return data


def without_gutter(data: bytes) -> bytes:
    """Return the text without the line numbers and diff marks that follow its line breaks."""
    return _GUTTER.sub(b"\n", data)


def decoded(data: bytes) -> str:
    """Decode through UTF-16, so that the halves of an escaped pair become one character."""
    if data.isascii():
        return data.decode()
    wide = data.decode("utf-8", "surrogatepass").encode("utf-16", "surrogatepass")
    return wide.decode("utf-16", "ignore")


def plain(text: str) -> str:
    """Return the text with its escapes undone and without colour codes."""
    return decoded(undone(escapes.utf8(text))) if "\\" in text or "\x1b" in text else text


class Reading:
    """A text to search or to search for, whatever its case, spacing, escapes and colours.

    What looks like a line number may be the answer, and "1,505" may be two numbers. So a text has
    several spellings, with these undone and without, and a match in any of them counts.
    """

    def __init__(self, text: str) -> None:
        self._raw, text = text, plain(text)
        if not text.isascii():
            text = unicodedata.normalize("NFKC", _NARROW_SPACE.sub("_", text))
        self._folded = text.casefold().strip()

    def __bool__(self) -> bool:
        return bool(self._folded)

    def holds(self, part: "Reading") -> bool:
        """Say whether the part is here, outside any longer word: 42 is not in 1420 or 3.42."""
        if not part or part._common_piece not in self._folded:
            return False
        texts = self._spellings | self._sides if part._is_phrase else self._spellings
        pairs = ((text, own) for text in texts for own in part._spellings)
        return any(own in text and re.search(_bounded(own), text) for text, own in pairs)

    def names(self, path: str) -> bool:
        """Say whether the text names this path or glob, with either kind of slash."""
        piece, pattern = _path(path)
        if piece in self._folded and pattern.search(self._folded):
            return True
        # Before a name such as "tests", a backslash looks like an escape.
        is_near = "\\" in self._raw and piece in self._raw.casefold()
        return is_near and pattern.search(_slashed(self._raw)) is not None

    def words(self) -> set[str]:
        """Return the words without their accents. In a script with no spaces, each pair."""
        letters = unicodedata.normalize("NFD", self._folded)
        bare = unicodedata.normalize("NFC", re.sub(r"[\u0300-\u036f]", "", letters))
        return {pair or word for pair, word in _WORD.findall(bare)}

    @cached_property
    def _common_piece(self) -> str:
        """Every spelling holds this, so most texts need not be spelled at all."""
        barest = min(self._spellings, key=len)
        runs = re.findall(r"[^\W\d_]+", barest) or re.findall(r"\d{1,3}(?!\d)", barest)[:1]
        return max(runs, key=len, default="")

    @cached_property
    def _is_phrase(self) -> bool:
        return len(self._folded.split(maxsplit=1)) > 1

    @cached_property
    def _spellings(self) -> set[str]:
        texts = {self._folded}
        if "\n" in self._folded:  # On a single line, "-5" and "12:30" have no gutter.
            texts.add(_bare(self._folded))
        texts |= {_GROUPED.sub(lambda n: re.sub(r"\D", "", n[0]), text) for text in texts}
        return {" ".join(text.split()) for text in texts} - {""}

    @cached_property
    def _sides(self) -> set[str]:
        """If the text is a diff, these are the file after it and the file before it."""
        sides = {side.sub("", self._folded) for side in _DIFF_SIDES} - {self._folded}
        return {" ".join(_bare(side).split()) for side in sides}


class Snippet:
    """A piece of text to find, whatever its case, white space, escapes and colours.

    Unlike a `Reading`, it may begin or end inside a word. A blank one is false.
    """

    def __init__(self, text: str) -> None:
        self.spellings = {_squeezed(text), _squeezed(plain(text))}

    def __bool__(self) -> bool:
        return all(self.spellings)

    def is_in(self, text: str) -> bool:
        """Say whether the text holds it. A backslash may be an escape or stand for itself."""
        texts = map(_squeezed, {text, plain(text)})
        return any(own in each for each in texts for own in self.spellings)

    def is_in_json(self, raw: rawjson.Json) -> bool:
        """Say whether the JSON holds it in its values, or as it is written, with its keys."""
        written = bytes(raw).decode("utf-8", "replace")
        try:
            return self.is_in(plain(written)) or self.is_in(lines(strings(rawjson.loads(raw))))
        except RecordError:
            return self.is_in(written)


def strings(value: Any) -> Iterator[str]:
    """Yield each text in a value. One that spells a list or an object is followed by its own."""
    if isinstance(value, str):
        yield value
        value = literal(value) if "\\" in value else None
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)


def values(value: Any) -> Iterator[Reading]:
    """Yield each value in a cell, at any depth, also where a list is stored as text."""
    if isinstance(value, str) and (parsed := literal(value)) is not None:
        value = parsed
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from values(part)
    elif value is not None and value == value:
        whole = _WHOLE.fullmatch(str(value).strip())
        if reading := Reading(whole[1] if whole else str(value)):
            yield reading


def prompt_columns(contract: Contract) -> tuple[str, ...]:
    """Return `release.system` and the columns that are named as a prompt, unless hidden."""
    named = (
        name
        for name, column in contract.declared.items()
        if name == contract.release.system
        or _PROMPT.fullmatch(name)
        or _PROMPT.fullmatch((column.source or "").rpartition(".")[2])
    )
    hidden = uses.hidden_columns(contract)
    return tuple(name for name in named if name not in hidden)


def prompts(item: Item, names: Iterable[str]) -> Iterator[tuple[str, Message]]:
    """Yield each of these columns that holds text or messages, as what the agent was shown."""
    for name, value in item.mapping(names).items():
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, dict) and "role" in part:
                part = part.get("content")
            if isinstance(part, str | list | dict) and (text := text_of(part)):
                yield name, Message("user", text)


def _squeezed(text: str) -> bytes:
    """Return the text decomposed and in lower case, without white space and backslashes."""

    def folded(run: re.Match[str]) -> str:
        return "".join(unicodedata.normalize("NFKD", run[0]).casefold().split())

    text = text if text.isascii() else FOREIGN.sub(folded, text)
    return escapes.utf8(text).translate(LOWER, _UNSEEN)


def _bare(text: str) -> str:
    return decoded(without_gutter(escapes.utf8("\n" + text)))


@cache
def _path(path: str) -> tuple[str, re.Pattern[str]]:
    """Return a piece that every spelling of the path holds, and the pattern of them all."""
    path = re.sub(r"^(?:\./|\*\*/)+(?=.)|(?<=.)(?:/\**)+$", "", _slashed(path))
    pattern = re.sub(r"\\\*\\\*/|(?:\\\*)+", lambda _: r"\S{0,200}", _bounded(path))
    return max(re.split(r"[*/\s]", path), key=len), re.compile(pattern.replace(r"\ ", r"\s+"))


def _slashed(text: str) -> str:
    return re.sub(r"\\+", "/", unicodedata.normalize("NFKC", text).casefold().strip())


def _bounded(part: str) -> str:
    before = r"(?<![a-z0-9])(?<!\d\.)" if part[0].isascii() and part[0].isalnum() else ""
    after = r"(?![a-z0-9]|\.\d*[1-9])" if part[-1].isascii() and part[-1].isalnum() else ""
    zeros = "0*" if re.fullmatch(r"-?[\d,]+\.\d+", part) else ""
    return before + re.escape(part) + zeros + after
