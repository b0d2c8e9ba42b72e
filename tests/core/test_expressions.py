import polars as pl
import pytest

from pava.core.expressions import evaluate, predicate, without_literals
from pava.errors import ContractError

FRAME = pl.DataFrame(
    {
        "a": [0, 1, 30],
        "b": [0, 2, 2],
        "x": [float("nan"), 1.0, None],
        "s": ["ab", "it's", None],
        "u": pl.Series([1, 2, 3], dtype=pl.UInt32),
        "none": [None, None, None],
        "cells": ["9", "10", "n/a"],
    }
)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("x >= 1", [None, True, None]),
        ("a / b >= 1", [None, False, True]),
        ("NOT (a / b < 1)", [None, False, True]),
        ("sqrt(a - 1) > 0", [None, False, True]),
        ("a / b", [None, 0.5, 15.0]),
        ("u - 2", [-1, 0, 1]),
        ("length(s) - 3", [-1, 1, None]),
        ("s = 'it''s'", [False, True, None]),
        ("s NOT IN ('ab')", [False, True, None]),
        ("s NOT LIKE 'a%'", [False, True, None]),
        ("a NOT BETWEEN 1 AND 2", [True, False, True]),
        ("x IS NULL", [True, False, True]),
        ("a > 0 AND NOT b = 0 OR s = 'ab'", [True, True, True]),
        ("none LIKE '%timeout%'", [None, None, None]),
        ("coalesce(length(lower(none)), 0)", [0, 0, 0]),
        ("pow(2, 40) + pow(b, -1) > 1e12", [True, True, True]),
        (r"s LIKE '%\%'", [False, False, None]),
        ("s < 'b'", [True, False, None]),
        ("true", [True, True, True]),
    ],
)
def test_values(sql, expected):
    assert evaluate(FRAME, sql).to_list() == expected


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("2 < a < 60", "do not chain"),
        ("a > 20 s", "operator is missing"),
        ("a IN (SELECT 1 FROM read_csv('x.csv'))", "not allowed"),
        ("random() > 0.5", "not a function of one item"),
        ("now() > 0", "not a function of one item"),
        ("a > avg(a)", "not a function of one item"),
        ("row_number() OVER () > 1", "not allowed"),
        ("a = NULL", "IS NULL"),
        ("info.reward > 0", "is a path"),
        ("a > 1; b > 1", "not one SQL expression"),
        ("a >", "not one SQL expression"),
        ("s > 1", "text such as 'ab'"),
        ("s >= 0.5", "only be compared with text"),
        ("s BETWEEN 0.5 AND 1.0", "only be compared with text"),
        ("s = true", "only be compared with text"),
        ("s IN (0.5, 1.0)", "cannot be computed"),
        ("s IS NOT FALSE", "only be compared with text"),
        ("cells + cells = '99'", "arithmetic needs numbers"),
        ("cells >= '9'", "numbers as text"),
        ("greatest(cells, '9') = '10'", "numbers as text"),
        (r"s LIKE 'a\_%'", "no escape character"),
        (r"s NOT ILIKE '%100\%%'", "no escape character"),
        ("s LIKE 'a!_%' ESCAPE '!'", "no escape character"),
        ("a * 1000000000000000000 > 0", "cannot be computed"),
        ("a", "not true or false"),
        ("(a AND b) = 0", "needs true or false"),
        ("NOT a", "needs true or false"),
        ("A > 1", 'Did you mean "a"'),
    ],
)
def test_refusals(sql, cause):
    with pytest.raises(ContractError, match=cause):
        predicate(FRAME, sql)


def test_a_long_chain_gives_polars_each_term_a_few_times(monkeypatch):
    read, parse = [], pl.sql_expr
    monkeypatch.setattr(pl, "sql_expr", lambda sql: read.append(sql) or parse(sql))
    sql = " OR ".join(f"x = {number}" for number in range(1, 61))
    assert predicate(FRAME, sql).to_list() == [None, True, None]
    assert sum(map(len, read)) < 10 * len(sql)


def test_a_literal_is_hidden_however_long_the_chain_around_it():
    others = "".join(f"a = {number} OR " for number in range(1500))
    assert without_literals(f"{others}s = 'ada'", {"s"}) == f"{others}s = '<hidden>'"
