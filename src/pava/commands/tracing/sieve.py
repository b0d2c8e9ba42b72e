"""Rules out, on its raw bytes, most of the JSON that cannot hold a snippet.

Each text that a `Snippet` searches is a row of pieces of the raw JSON, and of the characters that
its escapes stand for. A piece ends at a quote, a backslash or a byte beyond ASCII, and may have
lost the rest of an escape or a colour code at its start. So the snippet's letters and digits must
be in one piece, or be the end of one, then whole ones, and then the start of another. The order of
the pieces is not looked at. JSON to which this argument may not apply is never ruled out.
"""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from threading import get_ident
from typing import Any

from pava.core import rawjson
from pava.curate import text
from pava.errors import RecordError
from pava.steps.model import lines

_LETTERS = 16
"""So many of a snippet's letters and digits are looked for."""
_BREAKS = b"\"'\\\x1b" + bytes(range(128, 256))
_TO_PIECES = bytes(ord('"') if byte in _BREAKS else text.LOWER[byte] for byte in range(256))
_IGNORED = bytes(byte for byte in range(128) if byte not in _BREAKS and not chr(byte).isalnum())
_ASCII_TO_SPACE = b" " * 128 + bytes(range(128, 256))
_NO_LETTER = re.compile(r'[^\w"]|_')
_START = rb'"(?:[abfnrtv]|u[0-9a-f]{4}|(?:u001b|x1b|033)?\d*[mk])?'
_RUN = re.compile(rb"\\(\\*+)u[0-9a-fA-F]{4}(?:\\\1u[0-9a-fA-F]{4})*")
_FORMS_AN_ESCAPE = re.compile(r"[0-9A-Za-z\\\[;]")
_UNUSUAL = re.compile(rb"\\(?:\\\\\\|[xNU0-7]|u001[bB]|u(?![0-9a-fA-F]{4}))")
"""Without these, a Python literal within a string has no escape that JSON lacks, and its adjacent
strings cannot form one."""
_COLOUR_WITHIN = re.compile(
    rb"\\(?:u[0-9a-fA-F]{0,3}|x1?|03?|(?:u001[bB]|x1b|033)(?:\[[\d;]*)?)\\+(?:u001[bB]|x1b|033)"
)
"""Removing such a code completes the escape or the code that it interrupts."""


def may_hold(snippet: text.Snippet, raw: rawjson.Json) -> bool:
    """Say whether the snippet may be in the JSON, or in any value of it. "No" is never wrong."""
    with suppress(RecordError, UnicodeError):  # Half of a surrogate pair may yet meet the other.
        if (pieces := _pieces(bytes(raw))) is not None:
            return any(_is_made_of(pieces, spelling) for spelling in snippet.spellings)
    return True


def _pieces(data: bytes) -> bytes | None:
    """Return the folded letters and digits of the pieces, with a quote at each break."""
    if b"\x1b" in data:  # JSON has this only as an escape.
        return None
    if _UNUSUAL.search(data):
        if _COLOUR_WITHIN.search(data):
            return None
        data += b'"' + lines(text.strings(rawjson.loads(data))).encode()
    codes = (run[0].translate(None, b"\\u").decode() for run in _RUN.finditer(data))
    runs = [bytes.fromhex(code).decode("utf-16-be") for code in codes]
    if _FORMS_AN_ESCAPE.search("".join(runs)):
        return None
    if not data.isascii():
        runs.append(b'"'.join(data.translate(_ASCII_TO_SPACE).split()).decode())
    foreign = unicodedata.normalize("NFKD", '"'.join(runs)).casefold()
    return b'%b"%b"' % (data.translate(_TO_PIECES, _IGNORED), _NO_LETTER.sub("", foreign).encode())


def _is_made_of(pieces: bytes, spelling: bytes) -> bool:
    spans, database = _database(spelling, get_ident())
    if not spans:
        return True
    found: list[tuple[int, int]] = []
    database.scan(pieces, lambda number, *_: found.append(spans[number]))
    reached = {0}
    for start, end in sorted(found):
        if start in reached:
            reached.add(end)
    return spans[-1][1] in reached


@lru_cache(maxsize=16)
def _database(spelling: bytes, thread: int) -> tuple[list[tuple[int, int]], Any]:
    """Return each span of the letters, and what finds it as a piece. Threads cannot share it."""
    import hyperscan

    # Addresses and keys differ at their ends.
    letters = [*filter(str.isalnum, spelling.decode("utf-8", "surrogatepass"))][-_LETTERS:]
    spans, database = list(combinations(range(len(letters) + 1), 2)), hyperscan.Database()
    patterns = [
        (_START if start else b"")
        + "".join(letters[start:end]).encode()
        + (b'"' if end < len(letters) else b"")
        for start, end in spans
    ]
    if spans:
        database.compile(patterns, ids=[*range(len(spans))], flags=hyperscan.HS_FLAG_SINGLEMATCH)
    return spans, database
