"""The test on raw bytes that comes before a search for text."""

import json
import random

import pytest

from pava.commands.tracing import sieve
from pava.core import rawjson
from pava.curate.text import Snippet, plain, strings

LETTERS = [
    *"abfnrtuxmKNU0137",
    "ada",
    "Zoë",
    "ß",
    "ﬁ",
    "Ａ",
    "完成",
    "𝐀",
    "😀",
    "e\u0301",
    "\u0345",
]
MARKS = [*" \n\t\r\b\"'/[;,", "\\", "\\", "\\n", "\\u00e9", "\x1b[0m", "\\x1b[1;3m", "\\033[K"]
ODD = [
    *("\\u", "\\u00", "41", "\\u0041", "\\u005c", "\\u001b", "\\x", "\\x41", "\\101", "\\x1"),
    *("\x1b", "\x1b[3", "1m", "\\ud835", "\\udc00", "\ud835", "\udc00", "\\\n", "＼", "＂"),
]


def value(r, atoms, depth):
    """Return text, or texts within lists, objects, JSON as text and Python's literals."""
    kind = r.randrange(8) if depth else 0
    if kind < 2:
        return "".join(r.choices(atoms, k=r.randrange(7)))
    parts = [value(r, atoms, depth - 1) for _ in range(r.randint(1, 3))]
    if kind == 2:
        return [*parts, 17]
    if kind == 3:
        return dict(zip(("role", "k", "n"), parts, strict=False))
    if kind == 4:
        return json.dumps(parts, ensure_ascii=r.random() < 0.5)
    if kind == 5:
        return r.choice((repr, ascii))(parts)
    if kind == 6:  # Python joins these strings.
        return "[ " + " ".join(map(repr, map(str, parts))) + "]"
    return '["' + '", r"'.join(map(str, parts)) + '"]'


def cases(seed, count):
    """Yield JSON, and a snippet cut from one of its readings."""
    r = random.Random(seed)
    for _ in range(count):
        atoms = r.sample(LETTERS, 6) + r.sample(MARKS, 3) + r.sample(ODD, r.choice((0, 0, 2, 4)))
        cell = [value(r, atoms, 3), value(r, atoms, 1)]
        written = json.dumps(cell, ensure_ascii=r.random() < 0.5)
        raw = written.encode("utf-8", "backslashreplace")
        values = "\n".join(strings(rawjson.loads(raw)))
        for reading in (plain(written), plain(plain(written)), values, plain(values)):
            start = r.randrange(len(reading) + 1)
            yield raw, reading[start : start + r.randint(2, 14)]


def test_what_the_search_finds_is_never_ruled_out():
    found = decided = 0
    for raw, text in cases(seed=1, count=120):
        if (snippet := Snippet(text)) and snippet.is_in_json(raw):
            assert sieve.may_hold(snippet, raw), (raw, text)
            found += 1
            decided += not sieve.may_hold(Snippet("absent"), raw)
    assert found > 300 and decided > found / 2


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (["Ada", {"key": "Love"}, 17, "lace"], "ada lovelace"),
        (["Ada\x1b[1;31mLove\\033[0mlace"], "ada lovelace"),
        (["Ａda Lo\tvelace"], "ada lovelace"),
        ([json.dumps({"a": "lace\n", "b": "Love"})], 'Love"}lace'),
        (["['\\x41da']"], "ada"),
        (["['\\N{DIGIT ONE}23']"], "123"),
        (["[ '\\\\' 'u0041da']"], "ada"),
        (["\\u00\x1b[0m41da"], "ada"),
        (["\\u005cu0041da"], "ada"),
        (["\\ud835\x1b[0m\\udc00da"], "ada"),
        (["é\\u00e8"], "éu00e8"),
    ],
)
def test_a_snippet_in_pieces_or_in_disguise_is_kept(cell, text):
    raw, snippet = json.dumps(cell).encode(), Snippet(text)
    assert snippet.is_in_json(raw) and sieve.may_hold(snippet, raw)


@pytest.mark.parametrize("ascii_only", [True, False])
def test_ordinary_text_without_the_snippet_is_ruled_out(ascii_only):
    call = json.dumps({"cmd": 'print("Ada\\n") # 完成 😀'})
    raw = json.dumps([call, "\x1b[31mnaïve\x1b[0m lace"], ensure_ascii=ascii_only).encode()
    assert not any(sieve.may_hold(Snippet(text), raw) for text in ("Ada Lovelace", "完了"))
