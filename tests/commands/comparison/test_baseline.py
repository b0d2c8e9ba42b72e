"""`--baseline` judges what has become of the items, their labels and their splits."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import polars as pl
import pytest

import pava
from pava.errors import ContractError

LONG = {"name": "long", "drop": "n_steps > 4"}
SPLITS = {"by": "id", "shares": {"train": 0.5, "test": 0.5}}
KEY = "AKIA" + "Q7RZ3T5MWB2XK6VD"


def told(report, *statuses):
    """The baseline's findings that block, or that have these statuses."""
    own = (f for f in report.findings if f.check.startswith("baseline."))
    wanted = statuses or ("fail", "inconclusive")
    return [(f.check.removeprefix("baseline."), f.subject) for f in own if f.status in wanted]


def waiver(report, reason="intended"):
    """The waivers that the findings print."""
    found = (re.search(r"`\{check: (\S+), change: (\w+),", f.advice) for f in report.findings)
    return [{"check": m[1], "change": m[2], "reason": reason} for m in found if m]


def records(corpus, count=12):
    """Items 0 and 1 have six steps, and the others four."""
    return [corpus.item(n, steps=6 if n < 2 else 4) for n in range(count)]


def released(corpus, items, **sections):
    corpus.write("raw/a.jsonl", items)
    corpus.contract(**sections)
    assert pava.release().decision == "pass"


def git(*arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit():
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "State"]):
        git(*arguments)


def test_dropped_items_are_back_under_any_id_and_a_waiver_accepts_just_those(corpus):
    items = records(corpus)
    released(corpus, items, filters=[LONG])
    shutil.copytree("release", "first")
    corpus.contract(filters=[LONG | {"drop": "false"}])
    report = pava.gate(baseline="first")
    assert told(report) == [("items", "long")] and report.exit_code == 1

    corpus.write("raw/a.jsonl", [*items[2:], items[0] | {"id": "new"}])
    report = pava.gate(baseline="first")
    assert [f.items for f in report.findings if f.status == "fail"] == [("new",)]

    corpus.contract(waive=waiver(report, "a longer context"))
    assert pava.release(baseline="first").decision == "pass"
    assert "a longer context" in Path("release/README.md").read_text("utf-8")
    assert pava.verify().decision == "pass"
    corpus.write("raw/a.jsonl", [*items[1:], items[0] | {"id": "new"}])
    assert told(pava.gate(baseline="first")) == [("items", "long")]


def test_a_copy_of_an_item_that_was_dropped_by_its_id_is_that_item(corpus):
    items = records(corpus)
    released(corpus, items, filters=[{"name": "asked", "drop": "id = 'i0003'"}])
    corpus.write("raw/b.jsonl", [items[3] | {"id": "copy"}, items[4] | {"id": "harmless"}])
    assert [f.items for f in pava.gate(baseline="release").findings if f.blocks] == [("copy",)]


def test_a_takedown_passes_and_undoing_it_fails(corpus):
    items = records(corpus, 30)
    items[0]["correct"] = False
    released(corpus, items)
    pava.takedown("id = 'i0003'", reason="asked")
    assert pava.release(baseline="release").decision == "pass"
    assert pava.verify(raw=".").decision == "pass"
    Path("audit/takedowns.jsonl").unlink()
    corpus.write("raw/a.jsonl", [*items[:3], items[3] | {"id": "new"}, *items[4:]])
    assert told(pava.gate(baseline="release")) == [("items", "takedown")]


def test_a_waiver_names_its_change_and_is_spent_once_released(corpus):
    released(corpus, records(corpus))
    corpus.contract(require={"precision": 0.8})
    accepted = waiver(pava.gate(baseline="release"))
    corpus.contract(require={"precision": 0.7}, waive=accepted)
    assert told(pava.gate(baseline="release")) == [("contract", "require.precision")]
    corpus.contract(require={"precision": 0.8}, waive=accepted)
    assert told(pava.gate(baseline="release"), "waived") == [("contract", "require.precision")]
    released(corpus, records(corpus), waive=accepted)
    corpus.contract(require={"precision": 0.8}, waive=accepted)
    assert pava.gate(baseline="release").decision == "fail"
    corpus.contract(waive=[{"check": "baseline.contract", "reason": "anything"}])
    with pytest.raises(ContractError, match="must name it"):
        pava.gate()


def test_code_and_benchmarks_are_judged_by_what_they_let_in(corpus):
    items, text = records(corpus), "the quick brown fox jumps over the lazy dog, twice over"
    items[5]["messages"][0]["content"] = text
    corpus.write("bench/b.jsonl", [{"q": text}])
    corpus.write("checks/f.py", "def keep(item):\n    return item['id'] != 'i0003'\n")
    benchmark = {"name": "seen", "overlaps": {"path": "bench/b.jsonl", "field": "q"}}
    released(corpus, items, filters=[{"name": "own", "run": "checks/f.py:keep"}, benchmark])
    corpus.write("bench/b.jsonl", [{"q": "some other question that no item has ever been asked"}])
    corpus.write("checks/f.py", "def keep(item):\n    return True\n")
    assert told(pava.gate(baseline="release")) == [("items", "own"), ("items", "seen")]


def test_steps_and_secrets_that_were_cut_are_back(corpus):
    items = records(corpus)
    items[4]["messages"][0]["content"] = f"use {KEY}"
    cut, redact = {"name": "cut", "keep_last": 4}, {"name": "keys", "redact": "secrets"}
    released(corpus, items, filters=[cut, redact])
    corpus.contract(filters=[cut | {"keep_last": 5}])
    assert told(pava.gate(baseline="release")) == [("items", "cut"), ("items", "keys")]
    corpus.contract(filters=[redact | {"name": "renamed"}, cut | {"keep_last": 3}])
    assert told(pava.gate(baseline="release")) == []
    corpus.write("raw/a.jsonl", [*items[1:], items[0] | {"id": "new"}][1:])
    corpus.contract(filters=[redact])
    assert told(pava.gate(baseline="release"), "inconclusive") == [("items", "cut")]


def test_another_copy_may_take_an_items_place_but_not_join_it(corpus):
    items = [item | {"task": n // 2} for n, item in enumerate(records(corpus))]
    columns = {name: name for name in ("id", "group", "ok", "correct", "task")}
    for rule in ({"dedupe": "task"}, {"cap": {"per": "task", "keep": 1, "lowest": "id"}}):
        released(corpus, items, columns=columns, filters=[{"name": "one"} | rule])
        corpus.write("raw/a.jsonl", items[1:])
        assert told(pava.gate(baseline="release"), "fail", "inconclusive", "warn") == []
        corpus.contract(columns=columns)
        assert told(pava.gate(baseline="release")) == [("items", "one")]


def test_known_truth_is_reversed_but_an_item_may_be_made_again(corpus):
    items = records(corpus, 20)
    items[7]["correct"] = False
    released(corpus, items)
    shutil.copytree("release", "first")
    corpus.write("raw/a.jsonl", [*items[:7], corpus.item(7, steps=3), *items[8:]])
    assert pava.gate(baseline="first").decision == "pass"
    released(corpus, records(corpus, 20))
    assert told(pava.gate(baseline="first")) == [("labels", None)]
    (change,) = pava.diff("first").labels
    assert (change.id, change.before, change.after) == ("i0007", "false", "true")
    assert "1 false → true" in corpus.run("diff", "first").stdout


@pytest.mark.parametrize("form", ["parquet", "jsonl"])
def test_held_out_items_stay_out_of_training(corpus, form):
    released(corpus, records(corpus), release={"splits": SPLITS, "format": form})
    for splits in (SPLITS | {"seed": "1"}, None):
        corpus.contract(release={"splits": splits})
        assert told(pava.gate(baseline="release")) == [("splits", "test")]
    corpus.contract(release={"splits": SPLITS | {"shares": {"train": 0.3, "test": 0.7}}})
    assert told(pava.gate(baseline="release")) == []


def test_most_of_the_input_is_lost(corpus):
    items = records(corpus)
    released(corpus, items)
    for left, found in ((6, []), (5, [("input", None)])):
        corpus.write("raw/a.jsonl", [*items[:left], *map(corpus.item, range(100, 120))])
        assert told(pava.gate(baseline="release")) == found


def test_a_small_fall_above_the_target_only_warns(corpus):
    def with_false(number):
        return [corpus.item(n, steps=1, correct=n >= number) for n in range(200)]

    released(corpus, with_false(4))
    corpus.write("raw/a.jsonl", with_false(4)[:-1])
    report = pava.gate(baseline="release")
    assert (report.decision, told(report, "warn")) == ("pass", [("precision", "a")])
    corpus.write("raw/a.jsonl", with_false(6))
    assert told(pava.gate(baseline="release")) == [("precision", "a")]


def test_a_release_of_format_1_shows_reversed_labels_and_items_that_are_back(corpus):
    with tarfile.open(Path(__file__).parents[2] / "stored/format-1.tar.gz") as archive:
        archive.extractall(corpus.root, filter="data")
    labels, contract = Path("audit/labels.csv"), Path("contracts/release.yaml")
    text = labels.read_text("utf-8")
    labels.write_text(text.replace(",false", ",true", 10).replace(",false", ",unsure"), "utf-8")
    contract.write_text(re.sub(r"drop: [^}\n]*", 'drop: "false"', contract.read_text("utf-8")))
    report = pava.gate(baseline="release")
    assert [check for check, _ in told(report, "fail")] == ["labels", "items"]
    (cause,) = (f.cause for f in report.findings if f.check == "baseline.labels" and f.blocks)
    assert re.search(r"now \d+ true, \d+ unsure", cause)


def test_a_revision_without_a_release_is_gated_with_its_own_code_and_labels(corpus):
    corpus.write(".gitignore", "/raw/\n/release/\n/lineage/\n")
    corpus.write("raw/a.jsonl", [corpus.item(n, correct=n != 5) for n in range(30)])
    corpus.write("checks/names.py", "BAD = ['i0003']\n")
    corpus.write("checks/f.py", "import names\nkeep = lambda item: item['id'] not in names.BAD\n")
    corpus.write("checks/truth.py", "judge = lambda item: item['correct']\n")
    truth = {
        "meaning": "m",
        "instrument": "i",
        "kind": "executable",
        "run": "checks/truth.py:judge",
    }
    sections = {"truth": truth, "filters": [{"name": "own", "run": "checks/f.py:keep"}]}
    corpus.contract(**sections)
    pava.sample(census=True)
    pava.label()
    commit()
    corpus.write("checks/names.py", "BAD = []\n")
    labels = Path("audit/labels.csv")
    kept = [line for line in labels.read_text("utf-8").splitlines() if ",false" not in line]
    labels.write_text("\n".join(kept) + "\n", "utf-8")
    corpus.contract(**sections, require={"precision": 0.5})
    report = pava.gate(baseline="main")
    assert told(report, "fail") == [
        ("contract", "require.precision"),
        ("labels", None),
        ("items", "own"),
    ]
    assert ("input", None) in told(report, "warn")


def test_what_a_revision_took_down_after_its_release_counts_too(corpus):
    released(corpus, records(corpus))
    pava.takedown("id = 'i0003'", reason="asked")
    commit()
    Path("audit/takedowns.jsonl").unlink()
    report = pava.gate(baseline="main")
    assert told(report) == [("items", "takedown")] and ("items", None) not in told(report, "pass")


def test_a_revision_without_the_contract_warns_unless_it_may_have_been_renamed(corpus):
    corpus.write("README.md", "A corpus.")
    commit()
    corpus.write("raw/a.jsonl", records(corpus))
    corpus.contract()
    report = pava.gate(baseline="main")
    assert (report.decision, told(report, "warn")) == ("pass", [("contract", None)])
    commit()
    Path("contracts/release.yaml").rename("contracts/other.yaml")
    assert pava.gate("contracts/other.yaml", baseline="main").decision == "inconclusive"


def test_no_digest_confirms_a_guess_of_short_text_that_a_filter_kept_out(corpus):
    notes = ["fine", "call 555-0142", "call " * 20, "wrong"]
    rows = [corpus.item(n, note=note, secret="x" * 99) for n, note in enumerate(notes)]
    rows[3]["correct"] = False
    columns = {name: name for name in ("id", "group", "ok", "correct", "note")}
    columns["secret"] = {"from": "secret", "release": False}
    rule, require = {"name": "calls", "drop": "note LIKE 'call%'"}, {"precision": 0.5}
    released(corpus, rows, steps=None, columns=columns, filters=[rule], require=require)
    assert [*pl.read_parquet("release/lineage/contents.parquet")["id"]] == ["i0002", "i0003"]


def test_a_settlement_that_reverses_a_label_fails(corpus):
    corpus.write("raw/a.jsonl", [corpus.item(n, steps=1) for n in range(20)])
    corpus.contract(truth={"meaning": "solved", "instrument": "a reader", "kind": "human"})
    pava.sample(census=True)
    first, *rest = pl.read_csv("audit/sample.csv")["item"]
    rows = ["item,truth,labeller,settles", f"{first},false,ana,", *(f"{t},true,ana," for t in rest)]
    corpus.write("audit/labels.csv", "\n".join(rows))
    assert pava.release().funnel.released == 19
    corpus.write("audit/labels.csv", "\n".join([*rows, f"{first},true,bo,false by ana"]))
    report = pava.gate(baseline="release")
    assert report.funnel.released == 20 and told(report) == [("labels", None)]


def with_status(errored, **sections):
    """A contract whose rule for errors compares a column that is not released."""
    columns = {name: name for name in ("id", "group", "ok", "correct")}
    return {
        "columns": columns | {"status": {"from": "status", "release": False}},
        "verifier": {"name": "tests", "version": "1", "accept": "ok", "errored": errored},
    } | sections


def test_a_hidden_literal_that_no_longer_marks_errors_is_seen_by_its_effect(corpus):
    items = [corpus.item(n, status="done" if n else "timeout") for n in range(12)]
    released(corpus, items, **with_status("status = 'timeout'"))
    corpus.contract(**with_status("status = 'timeout'", version="2"))
    report = pava.gate(baseline="release")
    (passed,) = (f for f in report.findings if f.check == "baseline.contract")
    assert passed.status == "pass" and "verifier.errored" in passed.cause

    corpus.contract(**with_status("status = 'crash'"))
    report = pava.gate(baseline="release")
    assert told(report) == [("contract", "verifier.errored")]
    assert ("contract", None) not in told(report, "pass")
    corpus.contract(**with_status("status = 'crash'", waive=waiver(report)))
    assert pava.gate(baseline="release").decision == "pass"


@pytest.mark.parametrize("with_release", [False, True])
def test_a_revision_shows_a_hidden_literal_that_changed_without_effect(corpus, with_release):
    def sections(errored, dropped):
        drop = {"name": "odd", "drop": f"status = '{dropped}'"}
        return with_status(f"status = '{errored}'", filters=[drop])

    corpus.write("raw/a.jsonl", [corpus.item(n, status="done") for n in range(12)])
    corpus.contract(**sections("timeout", "odd"))
    assert not with_release or pava.release().decision == "pass"
    commit()
    corpus.contract(**sections("timeout", "strange"))
    assert told(pava.gate(baseline="HEAD")) == []
    corpus.contract(**sections("crash", "odd"))
    report = pava.gate(baseline="HEAD")
    assert told(report) == [("contract", "verifier.errored")]
    (finding,) = (f for f in report.findings if f.status == "fail")
    assert "timeout" not in finding.cause and "crash" not in finding.cause
