import math
import random
from collections import Counter

import numpy as np
import polars as pl
import pytest

import pava
from pava.core import workers
from pava.curate.filters import near
from pava.errors import ContractError

COLUMNS = {name: name for name in ("id", "group", "ok", "correct")}


def lineage(corpus, items, rule, *names, files=1):
    for path in corpus.root.glob("raw/*"):
        path.unlink()
    for number in range(files):
        corpus.write(f"raw/{number}.jsonl", items[number::files])
    corpus.contract(columns=COLUMNS | {n: n for n in names}, filters=[{"name": "f"} | rule])
    pava.gate()
    return pl.read_parquet("lineage/items.parquet").select("id", "fate", "twin", "reason")


def kept(rows):
    return [int(name[1:]) for name in rows.filter(fate="released")["id"]]


def test_the_cap_is_a_seeded_draw_that_ignores_file_order(corpus):
    items = [corpus.item(n, task=min(n // 10, 3) if n < 31 else 4) for n in range(33)]
    rule = {"per": "task", "keep": 3}
    first = kept(lineage(corpus, items, {"cap": rule}, "task"))
    assert Counter(items[n]["task"] for n in first) == {0: 3, 1: 3, 2: 3, 3: 1, 4: 2}
    assert kept(lineage(corpus, items[::-1], {"cap": rule}, "task", files=4)) == first
    assert kept(lineage(corpus, items, {"cap": rule | {"seed": 1}}, "task")) != first


@pytest.mark.parametrize(("order", "expected"), [("highest", [2, 4]), ("lowest", [0, 4])])
def test_the_cap_prefers_by_a_column_and_counts_only_accepted_items(corpus, order, expected):
    scores = [0.1, None, 0.9, float("nan"), 0.5, 1.0]
    items = [corpus.item(n, score=score, ok=n < 5) for n, score in enumerate(scores)]
    rows = lineage(corpus, items, {"cap": {"per": "group", "keep": 2, order: "score"}}, "score")
    assert kept(rows) == expected
    assert rows["reason"][2 - expected[0]] == "ranked 3 of 5 in its group"


def test_the_cap_does_not_guess_at_nulls(corpus):
    items = [corpus.item(0, task=None, score=None), corpus.item(1, task="t", score=None)]
    lineage(corpus, items, {"cap": {"per": "task", "keep": 1}}, "task")
    assert [f.items for f in pava.check().findings if f.status == "fail"] == [("i0000",)]
    with pytest.raises(ContractError, match="orders nothing"):
        lineage(corpus, items, {"cap": {"per": "group", "keep": 1, "highest": "score"}}, "score")


def words(seed, count=400):
    rng = random.Random(seed)
    return ["".join(rng.choices("abcdefghij", k=6)) for _ in range(count)]


def test_near_duplicates_name_their_survivor_whatever_the_order(corpus):
    base = words(0)
    # Sliding by 30 of 400 words gives a similarity of 370/430 = 0.86, and by 60 of 0.74.
    slid = [(base + words(1))[n : n + 400] for n in (0, 30, 60)]
    texts = [*slid, words(2), [word.upper() + ",\n" for word in words(2)], [], [], ["hi"], ["Hi!"]]
    items = [corpus.item(n, text=" ".join(text)) for n, text in enumerate(texts)]
    rule = {"near_dedupe": {"of": "text"}}
    rows = lineage(corpus, items, rule, "text")
    assert rows["twin"].to_list() == [None, "i0000", None, None, "i0003", *[None] * 3, "i0007"]
    assert float(rows["reason"][1].split()[1]) == pytest.approx(0.86, abs=0.06)
    with workers.execution(workers=2, block_bytes=4096):
        assert lineage(corpus, items[::-1], rule, "text", files=3).equals(rows)


def test_a_shared_system_prompt_makes_no_duplicates(corpus):
    def item(number, seed):
        texts = {"system": words(0, 3000), "user": ["Go"], "assistant": words(seed, 50)}
        messages = [{"role": role, "content": " ".join(text)} for role, text in texts.items()]
        return corpus.item(number, messages=messages)

    rows = lineage(
        corpus, [item(0, 1), item(1, 2), item(2, 2)], {"near_dedupe": {"of": "messages"}}
    )
    assert rows["twin"].to_list() == [None, None, "i0001"]


@pytest.mark.parametrize("least", [0.3, 0.5, 0.8, 0.95, 1.0])
def test_the_look_up_finds_what_comparing_all_pairs_finds(least):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 1 << 16, (300, 256)).astype("<u2")
    rows = np.where(rng.random(rows.shape) < 0.75 * least, rows[0], rows)  # A shared prompt.
    for row in range(100, 300):
        same = rng.permutation(256)[: math.ceil(least * 256) - rng.integers(0, 3)]
        rows[row] = rng.integers(0, 1 << 16, 256)
        rows[row, same] = rows[rng.integers(1, row), same]
    survivors, expected = [], []
    for row in range(300):
        alike = (rows[survivors] == rows[row]).mean(axis=1)
        if len(close := np.flatnonzero(alike >= least)):
            expected.append((row, survivors[close[0]], alike[close[0]]))
        else:
            survivors.append(row)
    assert len(expected) > 30
    assert near._twins(rows, least, lambda row, other, estimate: estimate) == expected


@pytest.mark.parametrize("source", ["a.jsonl", "a.parquet"])
def test_a_long_shared_prompt_drops_only_what_is_truly_alike(corpus, source, monkeypatch):
    # Any two share 350 of 450 words, which is 0.78. The last two share 375 of 425, or 0.88.
    texts = [words(0, 350) + words(n + 1, 50) for n in range(40)]
    texts.append(texts[-1][:375] + words(99, 25))
    items = [corpus.item(n, steps=1, text=" ".join(text)) for n, text in enumerate(texts)]
    path = corpus.write(f"raw/{source}", items if source.endswith("jsonl") else b"")
    if source.endswith("parquet"):
        pl.DataFrame(items).write_parquet(path)
    rule = {"name": "f", "near_dedupe": {"of": "text"}}
    sources = [{"path": f"raw/{source}"}]
    corpus.contract(sources=sources, columns=COLUMNS | {"text": "text"}, filters=[rule])
    for _ in range(2):
        pava.gate()
        dropped = pl.read_parquet("lineage/items.parquet").filter(fate="dropped")
        assert dropped.select("id", "twin", "reason").rows() == [
            ("i0040", "i0039", "similarity 0.88")
        ]
        monkeypatch.setattr(near, "_letters", None)  # The second gate reads no text.


def test_a_new_near_duplicate_does_not_displace_an_earlier_batch_s_item(corpus):
    weeks = {0: "w10", 1: "w9", 2: "w9"}
    items = [corpus.item(n, text=" ".join(words(n // 2)), week=w) for n, w in weeks.items()]
    corpus.write("raw/a.jsonl", items)
    rule = {"name": "f", "near_dedupe": {"of": "text"}}
    columns = COLUMNS | {"text": "text", "week": "week"}
    corpus.contract(columns=columns, filters=[rule], batch="week")
    pava.gate()
    assert pl.read_parquet("lineage/items.parquet")["twin"].to_list() == ["i0001", None, None]
