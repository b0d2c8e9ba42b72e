"""Ordinary sequences of edits and commands, through the real commands."""

import csv
import json

import pytest
from audited import sampled
from labelling import TELLING, TRUTH, drawn, leaks, saved, telling

import pava
from pava.api.stages import opened
from pava.errors import ContractError

COLUMNS = {"id": "id", "group": "group", "ok": "ok"}
JOIN = {"path": "side/answers.jsonl", "key": {"id": "id"}, "columns": {"answer": "answer"}}
SHEET = "audit/sample.csv"


def items(corpus, size=400):
    return [corpus.item(n, steps=1, ok=n % 4 > 0) for n in range(size)]


def sheet(corpus):
    with (corpus.root / SHEET).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def answer(corpus, tokens, name="audit/labels.csv", false=()):
    corpus.write(name, "item,truth\n" + "".join(f"{t},{t not in false}\n" for t in tokens))


def side(corpus, value=lambda number: "right"):
    rows = [{"id": f"i{n:04d}", "answer": value(n), "other": n} for n in range(400)]
    corpus.write("side/answers.jsonl", rows)


@pytest.mark.parametrize("truth", [{"show": ["answer"]}, {"run": "checks/oracle.py:judge"}])
def test_labels_do_not_outlive_a_joined_value_that_truth_read(corpus, truth):
    corpus.write("checks/oracle.py", "def judge(item): return item['answer'] == 'right'")
    side(corpus)
    answer(corpus, drawn(corpus, items(corpus), truth, columns=COLUMNS, join=[JOIN]).values())
    assert pava.gate().decision == "pass"
    side(corpus, lambda number: "wrong" if number % 2 else "right")
    assert pava.gate().decision == "inconclusive"
    assert "1. Run `pava sample`" in corpus.run("gate").stdout
    assert pava.sample().pools[0].action == "extended"
    assert pava.label(status=True).labels.unanswered > 0


def test_labels_do_not_outlive_a_value_of_the_document_that_truth_read(corpus):
    corpus.write("raw/a.json", {"policy": "refunds are allowed", "runs": items(corpus)})
    corpus.contract(
        sources=[{"path": "raw/a.json", "records": "runs"}],
        columns=COLUMNS | {"policy": "$doc.policy"},
        truth=TRUTH | {"show": ["policy"]},
    )
    pava.sample()
    answer(corpus, [row["item"] for row in sheet(corpus)])
    assert pava.gate().decision == "pass"
    corpus.write("raw/a.json", {"policy": "no refunds", "runs": items(corpus)})
    assert pava.gate().decision == "inconclusive"


def test_joined_values_that_truth_did_not_read_cost_no_label(corpus):
    corpus.write("checks/oracle.py", "def judge(item): return True")
    side(corpus, lambda number: 1)
    truth = TRUTH | {"run": "checks/oracle.py:judge"}
    sections = {"columns": COLUMNS, "join": [JOIN], "sample": {"size": 60}}
    answer(corpus, drawn(corpus, items(corpus), truth, **sections).values())
    side(corpus, lambda number: 0.5 if number == 0 else 1)  # The column's type widens.
    wider = JOIN | {"columns": {"answer": "answer", "other": "other"}}
    filters = [{"name": "late", "drop": "other > 395"}]
    corpus.contract(truth=truth, columns=COLUMNS, join=[wider], filters=filters)
    assert pava.gate().decision == "pass"


def test_the_sheet_hides_what_the_page_hides(corpus):
    made = [telling(corpus, n, ok=n % 4 > 0) for n in range(40)]
    for item in made:
        item["info"]["hint"] += f" for {item['id']} is AKIA" + "Q3T7WK2MXR5BZ6HN"
    drawn(corpus, made, {"show": ["info"]}, sample={"size": 30}, **TELLING)
    text = (corpus.root / SHEET).read_text("utf-8-sig")
    assert text.count("the gold answer") == 40
    assert (leaks(text), "AKIA" in text) == ([], False)


def test_following_the_advice_at_a_further_sheet_keeps_the_first_labels(corpus):
    corpus.write("raw/a.jsonl", items(corpus, 800))
    corpus.contract(truth=TRUTH)
    pava.sample()
    with opened(None) as run:
        tokens = {item.id: item.token for item in sampled(run.project, run.curation)}
    accepted = [token for name, token in tokens.items() if int(name[1:]) % 4]
    answer(corpus, tokens.values(), false=accepted[:1])
    for show, advice in (([], "sample --export"), (["correct"], f"label --import {SHEET}")):
        corpus.contract(truth=TRUTH | {"show": show})
        for command in ("sample", "gate"):
            assert f"`pava {advice}`" in " ".join(corpus.run(command).stdout.split())
    answer(corpus, {row["item"] for row in sheet(corpus)} - set(tokens.values()), SHEET)
    assert corpus.run("label", "--import", SHEET).exit_code == 0
    assert pava.label(status=True).labels.unanswered == 0
    assert pava.gate().decision == "pass"


@pytest.mark.parametrize("first", ["ana", None])
def test_the_sheet_gives_nobody_the_answers_of_another_and_undoes_no_correction(corpus, first):
    one, two, three = list(drawn(corpus, items(corpus, 8)).values())[:3]
    answer(corpus, [one, two], SHEET)
    pava.label(answers=SHEET, labeller=first)
    (who,) = {row["labeller"] for row in saved(corpus)}
    answer(corpus, [one], "fix.csv", false=[one])
    pava.label(answers="fix.csv", labeller=who, replace=True)
    with (corpus.root / SHEET).open("a") as file:
        file.write(f"{three},true\n")
    pava.label(answers=SHEET, labeller="bob")
    given = {(row["item"], row["labeller"], row["truth"]) for row in saved(corpus)}
    assert given == {(one, who, "false"), (two, who, "true"), (three, "bob", "true")}


def test_a_signed_row_that_another_changes_is_their_own_answer(corpus):
    one = next(iter(drawn(corpus, items(corpus, 8)).values()))
    answer(corpus, [one], SHEET)
    pava.label(answers=SHEET, labeller="ana")
    corpus.write(SHEET, (corpus.root / SHEET).read_text().replace("True", "False"))
    pava.label(answers=SHEET, labeller="bob")
    assert [(x["labeller"], x["truth"]) for x in saved(corpus)] == [
        ("ana", "true"),
        ("bob", "false"),
    ]


def test_putting_the_labels_aside_does_not_undo_the_attempt(corpus):
    tokens = drawn(corpus, items(corpus), sample={"size": 60, "looks": 1})
    answer(corpus, tokens.values(), "returned.csv", false=list(tokens.values())[:12])
    pava.label(answers="returned.csv")
    (corpus.root / "audit/labels.csv").rename(corpus.root / "audit/first-round.csv")
    report = json.loads(corpus.run("sample", "--new-round", "--json").stdout)
    assert report["pools"][0]["threshold"] == 200


@pytest.mark.parametrize("values", [{"Unsure": True}, {"true": False, "false": True}])
def test_the_words_that_pava_writes_cannot_be_redefined(corpus, values):
    with pytest.raises(ContractError, match="keeps its meaning"):
        drawn(corpus, items(corpus, 8), {"values": values})


def test_labels_do_not_outlive_the_field_that_a_column_was_read_from(corpus):
    corpus.write("checks/oracle.py", "def judge(item): return item['answer'] == 'right'")
    made = [item | {"gold": "right", "own": "wrong"} for item in items(corpus, 40)]
    truth = {"run": "checks/oracle.py:judge"}
    sections = {"columns": COLUMNS | {"answer": "gold"}, "sample": {"size": 30}}
    answer(corpus, drawn(corpus, made, truth, **sections).values())
    assert pava.gate().decision == "pass"
    corpus.contract(truth=TRUTH | truth, **sections | {"columns": COLUMNS | {"answer": "own"}})
    assert pava.gate().decision == "inconclusive"
    assert pava.sample(new_round=True).to_label == 40
    assert pava.label().labels.false == 40
    assert pava.gate().decision == "fail"
