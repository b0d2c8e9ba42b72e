import pytest
from released import finding

import pava

COLUMNS = {"id": "id", "group": "group", "ok": "ok", "correct": "correct", "score": "score"}
ALIASES = {"again": "ok", "computed": {"expr": "NOT NOT again"}}
TRUTH = {"meaning": "solved", "instrument": "tests", "kind": "executable"}


@pytest.mark.parametrize(
    ("known", "status"),
    [
        ("ok", "fail"),
        ("again", "fail"),
        ("computed", "fail"),
        ("true", "fail"),
        ("score > 0.5", "fail"),
        ("ok AND n_steps > 0 AND id IS NOT NULL", "fail"),
        ("joined", "fail"),
        ("ok AND correct", "pass"),
    ],
)
def test_a_verifier_is_not_its_own_truth(corpus, known, status):
    corpus.write("raw/a.jsonl", [corpus.item(n, score=1) for n in range(3)])
    corpus.contract(
        columns=COLUMNS | ALIASES,
        join=[{"path": "./raw/a.*", "key": {"id": "id"}, "columns": {"joined": "ok"}}],
        verifier={"name": "v", "accept": "ok", "score": "score"},
        truth=TRUTH | {"known": known},
    )
    report = pava.gate()
    assert (finding(report, "truth.independent").status, report.decision) == (status, status)


def test_nor_in_one_pool_or_one_source(corpus):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    corpus.write("old/b.jsonl", [corpus.item(1)])
    corpus.contract(pools={"by": "group", "override": {"a": {"truth": {"known": "ok"}}}})
    assert finding(pava.gate(), "truth.independent", "a").status == "fail"
    corpus.contract(sources=[{"path": "raw/*"}, {"path": "old/*", "columns": {"correct": "ok"}}])
    assert "old/*" in finding(pava.gate(), "truth.independent").message


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("checks/v.py:judge", "./checks/v.py:judge"),
        ("checks/v.py:judge", "checks/copy.py:judge"),
        ({"command": "python checks/v.py"}, {"command": "python ./checks/v.py"}),
    ],
)
def test_nor_the_same_code(corpus, theirs, ours):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    for name in ("v", "copy"):
        corpus.write(f"checks/{name}.py", "def judge(item):\n    return True\n")
    corpus.contract(
        verifier={"name": "v", "accept": "ok", "run": theirs},
        truth=TRUTH | {"run": ours},
    )
    assert finding(pava.check(), "truth.independent").status == "fail"


def test_nor_through_a_table_that_translates_a_field(corpus):
    corpus.write("raw/a.jsonl", [corpus.item(0, score=1)])
    corpus.write("meanings.csv", "score,good\n1,true\n0,false\n")
    corpus.contract(
        columns=COLUMNS,
        join=[{"path": "meanings.csv", "key": {"score": "score"}, "columns": {"good": "good"}}],
        verifier={"name": "v", "accept": "good"},
        truth=TRUTH | {"known": "score = 1"},
    )
    assert finding(pava.gate(), "truth.independent").status == "fail"


@pytest.mark.parametrize(
    "known", ["coalesce(correct, ok)", "correct IS NOT FALSE", "coalesce(correct, again)", "filled"]
)
def test_truth_without_a_value_of_its_own_is_no_evidence(corpus, known):
    columns = COLUMNS | ALIASES | {"filled": {"expr": "coalesce(correct, computed)"}}
    corpus.contract(columns=columns, truth=TRUTH | {"known": known})
    corpus.write("raw/a.jsonl", [corpus.item(0, score=1)])
    assert pava.gate().decision == "pass"
    corpus.write("raw/b.jsonl", [corpus.item(1, correct=None)])
    found = finding(pava.gate(), "truth.independent", "a")
    assert (found.status, found.items) == ("inconclusive", ("i0001",))
    assert "1 item true with no value for correct" in found.message


@pytest.mark.parametrize(
    ("known", "decision"),
    [
        ("ok OR correct", "inconclusive"),
        ("ok OR score >= 1", "inconclusive"),
        ("coalesce(ok, correct)", "inconclusive"),
        ("CASE WHEN id = 'i0000' THEN correct ELSE ok END", "inconclusive"),
        ("coalesce(seen, score) >= 1", "inconclusive"),
        ("greatest(seen, score) >= 1", "inconclusive"),
        ("ok OR coalesce(log, '') = 'fine'", "inconclusive"),
        ("coalesce(score, 1) >= 1", "pass"),
        ("coalesce(score, seen) >= 1", "pass"),
        ("coalesce(score, 0) + 5 > seen", "pass"),
        ("coalesce(score, 0) <= 2 OR coalesce(score, 0) >= 3", "pass"),
        ("coalesce(log, '') NOT LIKE '%an_Error%'", "pass"),
        ("coalesce(log, '') <> id", "pass"),
        ("NOT regexp_like(coalesce(log, ''), 'E[0-9]+')", "pass"),
        ("length(coalesce(log, '')) < 500", "pass"),
        ("correct OR score >= 1", "pass"),
    ],
)
def test_nor_is_truth_that_its_own_values_cannot_change(corpus, known, decision):
    corpus.write("raw/a.jsonl", [corpus.item(n, score=1.0, seen=1.0, log="") for n in range(2)])
    corpus.contract(
        columns=COLUMNS | {"seen": "seen", "log": "log"},
        verifier={"name": "v", "accept": "ok", "score": "seen"},
        truth=TRUTH | {"known": known},
    )
    assert pava.gate().decision == decision


@pytest.mark.parametrize(
    "naming",
    [
        {},
        {"pools": {"named": {"a": "\"group\" = 'a'"}}},
        {"pools": None, "batch": "group"},
    ],
)
def test_nor_is_what_names_a_pool_or_a_batch(corpus, naming):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    corpus.contract(truth=TRUTH | {"known": "ok AND \"group\" <> 'z'"}, **naming)
    assert finding(pava.gate(), "truth.independent").status == "fail"


@pytest.mark.parametrize(("fields", "decision"), [({"error": None}, "pass"), ({}, "inconclusive")])
def test_a_null_that_was_written_can_be_the_answer(corpus, fields, decision):
    corpus.write("raw/a.jsonl", [corpus.item(0, **fields)])
    columns = {"id": "id", "group": "group", "ok": "ok"}
    corpus.contract(
        columns=columns | {"error": {"type": "json", "nullable": True}},
        truth=TRUTH | {"known": "error IS NULL"},
    )
    assert pava.gate().decision == decision
