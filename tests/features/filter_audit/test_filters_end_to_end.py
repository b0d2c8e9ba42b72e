import json

import pytest

import pava


def report(corpus, command="gate", *more):
    done = corpus.run(command, "--json", *more)
    assert done.exit_code != 2, done.output
    return json.loads(done.stdout)


def statuses(found, check):
    return [(f["subject"], f["status"]) for f in found["findings"] if f["check"] == check]


def tau_bench(corpus, data, **rule):
    corpus.contract(
        sources=[{"path": f"{data}/tau-bench/sierra/*.json*"}],
        columns={"task": "task_id", "trial": "trial", "reward": "reward"},
        id=["task", "trial"],
        steps="traj",
        verifier={"name": "environment", "version": "1", "accept": "reward >= 1"},
        pools=None,
        truth=None,
        filters=[{"name": "f", **rule}],
    )
    found = report(corpus, "check")
    assert set(statuses(found, "filters.window")) == {("f", "fail")}
    return found["filters"][0]


@pytest.mark.parametrize(("steps", "touched", "deleted"), [(10, 33, 161), (15, 15, 45), (20, 1, 2)])
def test_truncating_tau_bench(corpus, data, steps, touched, deleted):
    found = tau_bench(corpus, data, keep_first=steps)
    assert (found["items_reaching"], found["steps_reaching"]) == (84, 829)
    assert (found["items_touched"], found["window_loss"]) == (touched, deleted / 438)


def test_deleting_every_tool_call_of_tau_bench_fails_though_r_is_above_one(corpus, data):
    found = tau_bench(corpus, data, drop_steps="tool <> ''")
    assert (round(found["window_loss"], 2), round(found["selectivity"], 2)) == (0.38, 1.05)


@pytest.fixture
def items(corpus):
    """Each pool has 29 items of 4 steps and one of 6, and so 61 window steps."""
    records = [
        corpus.item(number, 6 if number < 2 else 4, group="ab"[number % 2], ok=number < 60)
        for number in range(70)
    ]
    corpus.write("raw/items.jsonl", records)
    return records


CAP = {"name": "cap", "keep_first": 5}


def waiver(subject, up_to):
    return {"check": "filters.window", "subject": subject, "up_to": up_to, "reason": "context"}


@pytest.mark.parametrize(("up_to", "decision"), [(0.03, "pass"), (0.016, "fail")])
def test_one_waiver_releases_one_small_cut(corpus, items, up_to, decision):
    filters = [CAP, {"name": "repeats", "dedupe": ["messages"]}]
    corpus.contract(filters=filters, waive=[waiver("cap", up_to)])
    found = report(corpus)
    assert (found["decision"], found["filters"][0]["window_loss"]) == (decision, 1 / 61)


def test_two_waived_cuts_do_not_escape_their_chain(corpus, items):
    filters = [CAP, {"name": "tail", "keep_first": 4}]
    corpus.contract(filters=filters, waive=[waiver("cap", 0.03), waiver("tail", 0.03)])
    assert sorted(statuses(report(corpus), "filters.window")) == [
        *(("cap", "waived"), ("cap+tail", "fail"), ("tail", "waived"))
    ]


def test_a_function_that_drops_and_cuts_is_held_to_both_checks(corpus):
    records = [corpus.item(number, correct=number < 40) for number in range(60)]
    corpus.write("raw/items.jsonl", records)
    code = "def mine(item):\n    return False if item['id'] < 'i0020' else [1, 2, 3]\n"
    corpus.write("checks/filters.py", code)
    corpus.contract(filters=[{"name": "mine", "run": "checks/filters.py:mine"}])
    found = report(corpus)
    for check in ("filters.window", "filters.selectivity"):
        assert statuses(found, check) == [("mine", "fail")]


@pytest.mark.parametrize("narrowed", ["", " AND index > 0"])
def test_protected_steps_are_read_from_the_records(corpus, narrowed):
    corpus.write("raw/items.jsonl", [corpus.item(number, exploit=[1]) for number in range(50)])
    corpus.contract(
        columns={"id": "id", "group": "group", "ok": "ok", "exploit": "exploit"},
        steps={"from": "messages", "protected": "exploit"},
        truth=None,
        filters=[{"name": "f", "drop_steps": "text LIKE '%result 1%'" + narrowed}],
    )
    found = report(corpus, "check")
    assert [found["filters"][0][key] for key in ("window_loss", "selectivity")] == [0, 0]
    assert statuses(found, "filters.window") == [("f", "fail")]


def test_a_schema_and_both_suites_join_the_findings(corpus, items):
    def at_most(column, most):
        kwargs = {"column": column, "max_value": most}
        return {"expectations": [{"type": "expect_column_values_to_be_between", "kwargs": kwargs}]}

    files = {
        "schema": {"columns": {"n_steps": {"le": 5}}},
        "expectations": at_most("n_steps", 5),
        "ledger_expectations": at_most("pi", 0.5),
    }
    for key, rules in files.items():
        corpus.write(f"checks/{key}.json", rules)
    corpus.contract(require={"precision": 0.9} | {key: f"checks/{key}.json" for key in files})
    failed = [f for f in report(corpus)["findings"] if f["status"] == "fail"]
    assert sorted((f["check"], f["subject"], f["items"]) for f in failed) == [
        ("require.expectations", "ledger.pi", []),
        ("require.expectations", "n_steps", ["i0000", "i0001"]),
        ("require.schema", "n_steps", ["i0000", "i0001"]),
    ]


@pytest.mark.parametrize(("limit", "status"), [({"up_to": 1}, "fail"), ({}, "waived")])
def test_a_waiver_with_a_limit_covers_nothing_that_was_not_measured(corpus, limit, status):
    corpus.write("raw/a.jsonl", [corpus.item(n) for n in range(40)])
    corpus.contract(
        filters=[{"name": "last", "drop_steps": "text LIKE '%run 3%'"}],
        waive=[{"check": "filters.window", "reason": "known"} | limit],
    )
    found = [f for f in pava.check().findings if f.check == "filters.window"]
    assert {f.status for f in found if f.measured is not None} == {"waived"}
    assert {f.status for f in found if f.measured is None} == {status}
