"""`select`, from the contract to a verified release."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from audited import Audit, pool
from forging import edit_json, refresh_everything

import pava
from pava.api.label import _look_up
from pava.errors import ContractError

COLUMNS = {name: name for name in ("id", "group", "ok", "correct", "score", "task")}
JUDGED = {"meaning": "solved", "instrument": "an oracle", "kind": "executable", "run": "j.py:judge"}
SELECT = {"by": "score", "labels": 200}


def items(size=600, start=0, precision=0.75, signal=3.0, group="a"):
    rng = np.random.default_rng(start)
    for number in range(start, start + size):
        true = bool(rng.random() < precision)
        score = round(rng.normal() + signal * true, 1)
        text = ("right" if true else "wrong") + "." * int(80 - 9 * score)
        yield {
            "id": f"i{number}",
            "group": group,
            "ok": number % 10 > 0,
            "correct": true,
            "score": score,
            "task": number % 200,
            "messages": [{"role": "user", "content": "go"}, {"role": "assistant", "content": text}],
        }


def write(corpus, **sections):
    own = {"columns": COLUMNS, "truth": JUDGED, "select": SELECT} | sections
    if own["truth"] is ...:
        del own["truth"]
    corpus.contract(**own)


def project(corpus, records=None, **sections):
    records = list(items() if records is None else records)
    corpus.write("raw/a.jsonl", records)
    corpus.write("j.py", "def judge(item):\n    return 'right' in str(item)\n")
    write(corpus, **sections)
    return {record["id"]: record for record in records}


def audit(**options):
    pava.sample(**options)
    pava.label()
    return pava.gate()


def labels():
    return pl.read_csv("audit/labels.csv").height


def fates():
    return pl.read_parquet("release/lineage/items.parquet").filter("accepted")


def precision_finding(report):
    return next(f for f in report.findings if f.check == "ledger.precision")


def test_the_top_is_released_within_the_budget_and_the_rest_is_accounted_for(corpus):
    records = project(corpus, release={"splits": {"by": "task", "shares": {"train": 1}}})
    report = audit()
    assert report.decision == "pass" and labels() <= 200
    pava.release()
    rows = fates()
    shipped = [records[name] for name in rows.filter(fate="released")["id"]]
    dropped = [records[name] for name in rows.filter(rule="select")["id"]]
    assert 380 < len(shipped) == report.funnel.released == report.pools[0].released
    assert len(dropped) == report.funnel.dropped["select"] == report.filters[0].items_dropped
    assert np.mean([own["correct"] for own in shipped]) >= report.pools[0].deciding.low >= 0.9
    edge = max(own["score"] for own in dropped)
    assert all(own["correct"] for own in shipped if own["score"] < edge)
    assert 'by "score", and the top' in " ".join(
        corpus.run("trace", dropped[0]["id"]).output.split()
    )
    assert pava.trace(ledger="a.released_precision").agrees
    (shift,) = report.selected
    assert shift.chars[1] < shift.chars[0] and shift.tasks[1] == len({r["task"] for r in shipped})
    assert f"| 540 → {len(shipped)} |" in Path("release/README.md").read_text("utf-8")
    assert corpus.run("verify").exit_code == 0


def test_the_card_takes_for_a_task_what_the_studies_take(corpus):
    splits = {"by": "id", "shares": {"train": 1}}
    records = project(corpus, release={"splits": splits}, metrics={"task": "task"})
    (shift,) = audit().selected
    pava.release()
    shipped = {records[name]["task"] for name in fates().filter(fate="released")["id"]}
    assert shift.tasks[1] == len(shipped) < shift.items[1]
    assert "A task is a value of `task`." in Path("release/README.md").read_text("utf-8")


def test_sheets_reach_a_pass_within_the_budget_and_half_an_audit_releases_nothing(corpus):
    score = pl.col("correct") * 3 + pl.lit(np.random.default_rng(0).normal(size=3200))
    records = pool(tp=2400, fp=600, tn=200).with_columns(score=score)
    user, given = Audit(corpus.root, records, select=SELECT), []
    while user.sample().to_label:
        assert user.decision() == "inconclusive" and not user.ledger().unselected
        given.append(user.label())
    assert user.decision() == "pass" and user.pool().released > 2000
    assert sum(given) <= 200 and len(given) <= 6


def test_a_cut_that_passes_on_credit_verifies(corpus):
    project(corpus, items(2000, signal=1.5), select=SELECT | {"labels": 400})
    (own,) = audit().pools
    assert own.evidence.selection.credited and own.deciding.low >= 0.9 and labels() <= 400
    assert pava.release().decision == "pass" and corpus.run("verify").exit_code == 0


@pytest.mark.parametrize("signal", [0, -3])
def test_a_useless_or_reversed_score_blocks(corpus, signal):
    project(corpus, items(signal=signal))
    report = audit()
    assert report.decision == "inconclusive" and "select" not in report.funnel.dropped
    assert "better score" in precision_finding(report).advice


def test_a_pool_that_the_budget_covers_ships_all_its_true_items(corpus):
    records = project(corpus, items(100, signal=0))
    assert audit().funnel.released == sum(r["correct"] and r["ok"] for r in records.values())
    pava.release()
    assert corpus.run("verify").exit_code == 0


@pytest.mark.parametrize("change", ["chosen", "removed", "column", "values", "budget"])
def test_a_change_after_labels_is_a_restart(corpus, change):
    def columns(formula):
        return COLUMNS | {"own": {"expr": formula}}

    select = {"by": "own", "labels": 200}
    project(corpus, columns=columns("score"), select=None if change == "chosen" else select)
    audit()
    later = {"removed": None, "column": SELECT | {"by": "task"}, "budget": select | {"labels": 300}}
    formula = "score + task / 1000" if change == "values" else "score"
    write(corpus, columns=columns(formula), select=later.get(change, select))
    spent, report = labels(), audit()
    assert report.decision == "inconclusive" and labels() == spent
    assert "--new-round" in precision_finding(report).advice
    (own,) = pava.sample(new_round=True).pools
    assert (own.attempt, own.threshold) == (2, 200)
    if change in ("chosen", "values"):
        assert audit().pools[0].deciding.alpha == 1 / 200
        assert pava.release().decision == "pass" and corpus.run("verify").exit_code == 0


def test_a_change_before_any_label_costs_nothing(corpus):
    project(corpus, select=None)
    pava.sample()
    write(corpus)
    assert audit().pools[0].deciding.alpha == 1 / 25


def test_arrivals_wait_for_a_draw_and_each_batch_keeps_its_floor(corpus):
    project(corpus)
    before, spent = audit().funnel.released, labels()
    corpus.write("raw/b.jsonl", list(items(300, start=1000)))
    assert pava.gate().decision == "inconclusive"
    report = audit()
    assert report.decision == "pass" and report.funnel.released > before + 150
    assert len(report.pools[0].batches) == 2 and labels() - spent <= 200
    assert pava.release().decision == "pass" and corpus.run("verify").exit_code == 0
    fooling = [own | {"score": 3.0} for own in items(60, start=2000, precision=0.3)]
    corpus.write("raw/c.jsonl", fooling)
    assert [f.check for f in audit().findings if f.status not in ("pass", "warn")] == [
        "ledger.batch"
    ]


def test_pools_that_were_drawn_together_share_the_chance_of_a_miss(corpus):
    records = [*items(), *items(start=1000, group="b"), *items(start=2000, precision=1, group="c")]
    own = {name: {"select": SELECT} for name in "ab"}
    project(corpus, records, select=None, pools={"by": "group", "override": own})
    assert [own.deciding.alpha for own in audit().pools] == [1 / 75] * 3
    assert pava.release().decision == "pass" and corpus.run("verify").exit_code == 0


def test_with_known_truth_it_is_exact_and_nulls_come_last(corpus):
    true = [True] * 18 + [False] * 4 + [True]
    scores = [*range(-1, -23, -1), None]
    records = [
        own | {"ok": True, "correct": correct, "score": score}
        for own, correct, score in zip(items(23), true, scores, strict=True)
    ]
    project(corpus, records, truth=...)
    assert pava.release().funnel.dropped == {"select": 3}
    assert set(fates().filter(rule="select")["id"]) == {"i20", "i21", "i22"}
    assert corpus.run("verify").exit_code == 0


def test_ties_do_not_follow_the_order_of_the_records(corpus):
    records = [own | {"score": 1, "correct": n < 300} for n, own in enumerate(items())]
    project(corpus, records, truth=...)
    assert pava.gate().decision == "fail"


def test_another_selection_is_no_loosening(corpus):
    project(corpus, truth=...)
    pava.release()
    write(corpus, truth=..., select={"by": "own"}, columns=COLUMNS | {"own": {"expr": "2 * score"}})
    assert pava.gate(baseline="release").decision == "pass"


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        ({"truth": ..., "select": {"by": "correct"}}, "as `truth.known` does"),
        ({"truth": ..., "columns": COLUMNS | {"score": "correct"}}, "as `truth.known` does"),
        ({"truth": ..., "columns": COLUMNS | {"score": {"expr": "not correct"}}}, "truth.known"),
        ({"truth": JUDGED | {"show": "score"}}, "blind"),
        ({"select": {"by": "scor"}}, 'no column "scor"'),
        ({"select": {"by": "group"}}, "is not a number"),
        ({"require": {"precision": 0.9, "corpus_precision": 0.9}}, "corpus_precision"),
    ],
)
def test_a_score_that_cannot_serve_is_refused(corpus, sections, said):
    project(corpus, items(30), **sections)
    with pytest.raises(ContractError, match=said):
        audit()


@pytest.mark.parametrize("forgery", ["skipped", "answers", "threshold", "spared", "removed"])
def test_verify_derives_the_pass_again(corpus, forgery):
    records = project(corpus)
    if forgery == "removed":
        pava.sample()
        best = max(records.values(), key=lambda record: (record["ok"], record["score"]))
        write(corpus, filters=[{"name": "f", "drop": f"id = '{best['id']}'"}])
    audit()
    assert pava.release().decision == "pass"

    def forge(report):
        record = report["pools"][0]["evidence"]["selection"]
        if forgery == "skipped":
            del record["cuts"][0]
        elif forgery == "answers":
            record["cuts"][-1]["answers"] = "5t"
        elif forgery == "threshold":
            record["pass_at"] = 5
        elif forgery == "removed":  # Items that may have been true are passed off as phantoms.
            record["removed"] += record["cuts"][-1]["left"]
            record["cuts"][-1]["left"] = 0
        else:
            record["spared"], record["removed"] = record["spared"] + 9, record["removed"] + 9

    edit_json("release/ledger.json", forge)
    refresh_everything()
    faults = json.loads(corpus.run("verify", "--json").stdout)["faults"]
    assert "claims" in {fault["check"] for fault in faults}
    if forgery == "removed":
        assert any("phantoms as dropped" in fault["message"] for fault in faults), faults


def test_the_baseline_knows_a_false_label_below_the_cut(corpus):
    project(corpus)
    audit()
    assert pava.release().decision == "pass"
    known = set(pl.read_parquet("release/lineage/audit.parquet")["id"])
    below = set(fates().filter(rule="select")["id"]) - known
    given = pl.read_csv("audit/labels.csv", infer_schema=False)
    drawn = _look_up(None).drawn
    token = next(t for t in given.filter(truth="false")["item"] if drawn[t].id in below)
    truth = pl.when(item=token).then(pl.lit("true")).otherwise("truth")
    given.with_columns(truth=truth).write_csv("audit/labels.csv")
    audit()
    blocking = [(f.check, f.items) for f in pava.gate(baseline="release").findings if f.blocks]
    assert blocking == [("baseline.labels", (drawn[token].id,))]


def test_a_cut_that_lands_nearer_the_target_only_warns(corpus):
    def week(true):
        rows = enumerate(items(true + 20))
        own = [row | {"ok": True, "correct": n < true, "score": -n} for n, row in rows]
        project(corpus, own, truth=...)

    week(17)
    assert pava.release().pools[0].released_precision.estimate == 17 / 18
    week(18)
    report = pava.gate(baseline="release")
    assert report.pools[0].released_precision.estimate == 0.9
    assert [f.status for f in report.findings if f.check == "baseline.precision"] == ["warn"]


def test_a_selection_that_lost_many_items_is_not_blamed_on_its_score(corpus):
    project(corpus)
    pava.sample()
    pava.takedown("task < 50", reason="ticket")
    pava.label()
    assert "So many items have left" in precision_finding(pava.gate()).cause
