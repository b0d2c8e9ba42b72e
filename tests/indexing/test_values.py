"""Each value comes back as it was, or its record is named with the cause."""

import json
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from released import finding, release

import pava
from pava.contracts.load import load
from pava.errors import ContractError
from pava.indexing.index import update

COLUMNS = {"id": "id", "group": "group", "ok": "ok", "correct": "correct"}


def shards(corpus, *values, rule="v", **sections):
    """One shard for each list of values. `...` leaves the key out."""
    numbers = iter(range(10**6))
    for shard, own in enumerate(values):
        records = [corpus.item(next(numbers), 1, **({} if v is ... else {"v": v})) for v in own]
        corpus.write(f"raw/{shard}.jsonl", records)
    corpus.contract(columns=COLUMNS | {"v": rule}, **sections)


@pytest.mark.parametrize(
    "values",
    [
        [["007", "7"], ["2024-05-01T10:00:00+02:00"]],
        [[1, 2], [2**64 + 1]],
        [[2**53 + 1], [0.5]],
        [[0.1234567890123456, 1e-320], [-0.0, 1.7976931348623157e308]],
        [[1, "1"], [True, 1.5, None]],
        [[{"a": 1}, {"b": 2}], [{}, {"a": None}]],
        [[[]], [[{"name": "f"}]]],
        [["text"], [[{"type": "text", "text": "list"}]]],
        [["short"], ["long " * 500, None]],
        [["line\u2028break\x00", "完成"], [""]],
        [[None] * 20_000, ["late"]],
    ],
    ids=lambda values: repr(values)[:40],
)
def test_values_come_back(corpus, values):
    shards(corpus, *values)
    back = [row["v"] for row in sorted(release(), key=lambda row: int(row["id"][1:]))]
    assert repr(back) == repr([value for shard in values for value in shard])


def test_a_key_that_first_appears_in_the_last_shard(corpus):
    shards(corpus, [..., ...], [...], [7])
    assert [row["v"] for row in release()] == [None, None, None, 7]


def test_a_missing_key_differs_from_a_null(corpus):
    shards(corpus, [..., None, 1], rule={"type": "json"})
    assert [row["v"] for row in release(parse=False)] == [None, "null", "1"]


def test_nested_values_are_carried_byte_for_byte(corpus):
    spelled = '{ "z":1.50 ,"a" : [NaN, "\\ud800", "\\u00e9", 1e999]}'
    line = json.dumps(corpus.item(0, v="HERE")).replace('"HERE"', spelled)
    corpus.write("raw/a.jsonl", line)
    corpus.contract(columns=COLUMNS | {"v": "v"})
    assert release(parse=False)[0]["v"] == spelled


def test_nan_is_released_as_nan_but_is_no_acceptance(corpus):
    shards(corpus, [math.nan, math.inf, 1])
    assert repr([row["v"] for row in release()]) == "[nan, inf, 1.0]"
    corpus.contract(columns=COLUMNS | {"v": "v"}, verifier={"name": "v", "accept": "v >= 1"})
    report = pava.check()
    assert (report.funnel.invalid, report.funnel.released) == (1, 2)
    assert "raw/0.jsonl:1: its verdict is null or NaN" in finding(report, "items.valid").message


@pytest.mark.parametrize(
    ("rule", "bad", "cause"),
    [
        ({"type": "float"}, "1.0", 'is "1.0", not a number'),
        ({"type": "int"}, 1.5, "is 1.5, not a whole number"),
        ({"type": "int"}, True, "is true, not a whole number"),
        ({"type": "int"}, {"a": 1}, "is a list or object, not a whole number"),
        ({"type": "float"}, 2**53 + 1, "is 9007199254740993, not a number"),
        ({"min": 0}, -1, "is -1, below the minimum 0"),
        ({"max": 1}, 1.5, "is 1.5, above the maximum 1"),
        ({"min": 0}, math.nan, "is missing, null or NaN"),
        ({"in": [1, 2]}, 3, "is 3, not one of 1, 2"),
        ({"in": [1, 2]}, None, "is missing, null or NaN"),
        ({"nullable": False}, ..., "is missing, null or NaN"),
        ({}, "\ud800", "holds a lone surrogate"),
        ({}, "long " * 300 + "\udfff", "holds a lone surrogate"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_broken_rule_makes_the_record_invalid(corpus, rule, bad, cause):
    shards(corpus, [1, 1], [1, bad], rule=rule)
    report = pava.check()
    assert (report.decision, report.funnel.invalid) == ("fail", 1)
    assert f'raw/1.jsonl:2: column "v" {cause}' in finding(report, "items.valid").message


def test_a_nullable_rule_allows_null(corpus):
    shards(corpus, ["a", None, ...], rule={"in": ["a"], "nullable": True})
    assert pava.check().funnel.invalid == 0


def test_a_path_that_no_record_has_is_an_error(corpus):
    shards(corpus, [1], rule="mesages")
    with pytest.raises(ContractError, match=r'no record has "mesages". Did you mean "messages"'):
        pava.check()


def test_an_expression_over_mixed_types_names_both_places(corpus):
    shards(corpus, [1], ["1"], filters=[{"name": "f", "drop": "v = '1'"}])
    with pytest.raises(ContractError, match=r"1 at raw/0.jsonl:1; '1' at raw/1.jsonl:1"):
        pava.check()


def test_a_rule_can_read_long_text_that_an_earlier_index_left_out(corpus):
    shards(corpus, ["x" * 2000 + "needle", "y" * 2000])
    assert pava.check().funnel.released == 2
    shards(corpus, filters=[{"name": "f", "drop": "v LIKE '%needle'"}])
    assert [row["v"] for row in release()] == ["y" * 2000]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.lists(JSON, min_size=1, max_size=5), st.lists(JSON, max_size=3), st.booleans())
def test_released_values_equal_raw_values(corpus, first, second, escaped):
    values = first + second
    records = [corpus.item(n, 1, v=value) for n, value in enumerate(values)]
    lines = [json.dumps(record, ensure_ascii=escaped) + "\n" for record in records]
    corpus.write("raw/0.jsonl", "".join(lines[: len(first)]))
    corpus.write("raw/1.jsonl", "".join(lines[len(first) :]))
    corpus.contract(columns=COLUMNS | {"v": "v"})
    back = release()
    assert [row["v"] for row in back] == values
    assert [type(row["v"]) is bool for row in back] == [type(value) is bool for value in values]
    assert [row["messages"] for row in back] == [record["messages"] for record in records]


def test_a_path_misspelt_in_one_source_is_not_hidden_by_the_others(corpus):
    corpus.write("raw/a.jsonl", [{"cost": 1}])
    corpus.write("old/b.jsonl", [{"price": 2}])
    sources = [{"path": "raw/*"}, {"path": "old/*", "columns": {"cost": "prise"}}]
    corpus.write("contracts/release.yaml", {"sources": sources, "columns": {"cost": "cost"}})
    result = corpus.run("check")
    assert result.exit_code == 2
    assert 'has "prise". Did you mean "price"?' in result.stderr


def test_without_steps_length_counts_no_text_that_is_kept_back_as_truth_or_hidden(corpus):
    row = {"id": "a", "group": "a", "ok": True, "said": "12345", "status": "ok", "key": "abc"}
    corpus.write("raw/a.jsonl", [row])
    columns = {name: name for name in row} | {"correct": {"expr": "status = 'ok'"}}
    for problem, length in ((None, 8), ({"hidden": ["key"]}, 5)):
        corpus.contract(columns=columns, steps=None, problem=problem)
        assert update(load(None)).table["n_chars"].to_list() == [length]
