"""What a takedown does to the reviews, sheets, exports and probes that were written before it."""

import json
from pathlib import Path

import pytest
from labelling import drawn, saved
from openpyxl import load_workbook
from reviewing import rows

import pava
from pava.audit import labels
from pava.contracts.load import load

REVIEWER = """
def review(messages):
    with open("asked", "a") as file:
        file.write(messages[1]["content"])
    said = {"score": 0, "steps": [0], "reason": messages[1]["content"], "wanted": "zzwanted"}
    names = ("tools", "repair", "alternatives", "coherence", "evidence", "scope")
    return dict.fromkeys(names, said)
"""
JUDGES = """
def yes(item):
    return True

def longer(item, rng):
    return "x" + item["author"][::-1]
"""
COLUMNS = {name: name for name in ("id", "group", "ok", "correct", "author")}
BOOK, TASKS = "audit/export/items.xlsx", Path("audit/export/label-studio.json")


def items(corpus):
    found = [corpus.item(n, steps=1, author=f"user {n}") for n in range(3)]
    found[0] |= {"author": "Ada Zzlace"}
    found[0]["messages"][0]["content"] = "I live at 7 Zzlane."
    found[1]["messages"][0]["content"] = "=1+1 _x0041_"
    return found


def holding(word="zzla"):
    files = (p for top in ("audit", "review") for p in Path(top).rglob("*") if p.is_file())
    texts = {
        p.as_posix(): repr([*load_workbook(p).active.values])
        if p.suffix == ".xlsx"
        else p.read_bytes()
        for p in files
    }
    return sorted(name for name, text in texts.items() if word in str(text).lower())


def take(**options):
    return pava.takedown("i0000", reason="asked", **options)


def test_a_review_loses_its_words_and_keeps_its_scores(corpus):
    corpus.write("raw/a.jsonl", items(corpus))
    corpus.write("checks/r.py", REVIEWER)
    other = corpus.contract(review={"run": "checks/r.py:review"}).read_text()
    corpus.write("contracts/other.yaml", other)
    pava.review(), pava.review("contracts/other.yaml")
    scores, copies = rows(corpus), holding()
    assert len(copies) == 4
    assert sorted(take(dry_run=True).cleared) == copies == holding()
    assert sorted(take().cleared) == copies and holding() == []
    assert take().cleared == [] and holding("task 2") == copies
    assert pava.review().calls == 0 and rows(corpus) == scores and holding() == []

    Path("asked").unlink()
    corpus.write("checks/r.py", REVIEWER + "# Another reviewer.")
    assert pava.review().items == {"scored": 2, "skipped": 1}
    assert "Zzlane" not in Path("asked").read_text()
    assert "replies.jsonl has 3 lines of earlier reviews" in " ".join(take().notes)


@pytest.mark.parametrize("raw_is_gone", [False, True])
def test_the_sheet_and_the_export_lose_the_item_and_keep_what_was_typed(corpus, raw_is_gone):
    tokens = drawn(corpus, items(corpus), {"show": ["author"]}, columns=COLUMNS)
    pava.sample(export=True)
    book, hers = load_workbook(BOOK), tokens["i0000"]
    for item, truth, *_ in book.active.iter_rows(min_row=2):
        truth.value = "true" if item.style == "question" else None
    book.save(BOOK)
    others = [row for row in load_workbook(BOOK).active.values if row[0] != hers]
    copies = holding()
    assert copies == [BOOK, TASKS.as_posix(), "audit/sample.csv"]
    if raw_is_gone:
        pava.label(answers=BOOK, labeller="ann")
        pava.release()
        corpus.write("raw/a.jsonl", items(corpus)[1:])
    result = take()
    assert sorted(result.cleared) == copies and holding() == []
    assert "does not know of exports outside audit/export" in result.notes[-1]
    assert "user 2" in Path("audit/sample.csv").read_text()
    assert len(json.loads(TASKS.read_bytes())) == 2
    sheet = load_workbook(BOOK).active
    assert [row for row in sheet.values if row[0] != hers] == others
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}
    assert [row[1] for row in sheet.values if row[0] == hers and row[1]] == ["true"]
    assert not raw_is_gone or len(saved(corpus)) == 3


def test_a_workbook_is_cleared_under_a_title(corpus):
    drawn(corpus, items(corpus))
    pava.sample(export=True)
    (book := load_workbook(BOOK)).active.insert_rows(1)
    book.active["A1"] = "Please finish by Friday"
    book.save(BOOK)
    assert BOOK in take().cleared and holding() == []


@pytest.mark.parametrize("has_id", [False, True])
def test_a_record_that_changed_after_the_draw_is_cleared_or_else_named(corpus, has_id):
    named = {"columns": COLUMNS, "id": "id" if has_id else None}
    drawn(corpus, items(corpus), {"show": ["author"]}, **named)
    first, *rest = items(corpus)
    corpus.write("raw/a.jsonl", [first | {"id": "renamed"}, *rest])
    notes = " ".join(pava.takedown(text="7 Zzlane", reason="asked").notes)
    assert ("audit/sample.csv has 1 item that the sources have since changed" in notes) == has_id
    assert holding() == (["audit/sample.csv"] if has_id else [])


def test_the_sheet_shows_an_item_again_once_its_takedown_is_undone(corpus):
    drawn(corpus, items(corpus), {"show": ["author"]}, columns=COLUMNS)
    take()
    Path("audit/takedowns.jsonl").unlink()
    pava.sample(census=True)
    assert holding() == ["audit/sample.csv"]


@pytest.mark.parametrize("top", ["", "sep=;\n"])
@pytest.mark.parametrize("rewrite", ["takedown", "import"])
def test_a_labels_file_says_the_same_once_it_is_rewritten(corpus, rewrite, top):
    truth = {"show": ["author"], "values": {"+": True, "-": False}}
    tokens = drawn(corpus, items(corpus), truth, columns=COLUMNS)
    *first, last = map(tokens.get, sorted(tokens))
    lines = "".join(f"{token};+;@ana;Ada Zzlace\n" for token in first)
    corpus.write("audit/labels.csv", f"{top}Week 12\nitem;truth;labeller;Author\n{lines}")
    before = labels.read(load())
    if rewrite == "takedown":
        assert "audit/labels.csv" in take().cleared
    else:
        pava.label(answers=corpus.write("more.csv", f"item,truth\n{last},true\n"))
    assert labels.read(load())[:2] == before and before[0].labeller == "@ana"
    assert Path("audit/labels.csv").read_text("utf-8-sig").startswith("Week 12\n")


def test_what_cannot_be_cleared_is_named_and_stops_nothing(corpus):
    tokens = drawn(corpus, items(corpus))
    pava.sample(export=True)
    corpus.write("audit/labels.csv", f"item,truth,note\n{tokens['i0000']},true,lives in Zzlane\n")
    corpus.write(BOOK, b"no workbook")
    corpus.write("contracts/broken.yaml", "[")
    shown = " ".join(corpus.run("takedown", "i0000", "--reason", "asked").stdout.split())
    assert "Took down 1 record" in shown and f"Cleared their text in {TASKS.as_posix()}" in shown
    assert f"audit/labels.csv may quote an item under note of {tokens['i0000']}" in shown
    assert f"{BOOK} was not cleared" in shown and "contracts/broken.yaml were not cleared" in shown
    assert saved(corpus)[0]["note"] == "lives in Zzlane"


def test_a_probe_loses_its_mutants_text_and_keeps_its_answers(corpus):
    corpus.write("raw/a.jsonl", items(corpus))
    corpus.write("checks/j.py", JUDGES)
    corpus.contract(
        columns=COLUMNS,
        verifier={"name": "tests", "accept": "ok", "run": "checks/j.py:yes"},
        probe={"column": "author", "operators": [{"run": "checks/j.py:longer"}]},
    )
    before = pava.probe()
    assert holding() == take().cleared == ["audit/probes.jsonl"] and holding() == []
    after = pava.probe()
    assert (after.reused, after.pools) == (3, before.pools)
    Path("audit/probes.jsonl").unlink()
    assert pava.probe().probed == 3 and holding() == [] and holding("user 2")
