"""`pava label` draws as it goes, and the release, the trace and `verify` follow its answers."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from browser import browser  # noqa: F401
from conftest import Corpus
from forging import edit_json, edit_table, refresh_everything
from labelling import TRUTH, saved

import pava
from pava.commands.verification.claims import _reaches

CODED = TRUTH | {"run": "checks/oracle.py:judge", "kind": "executable"}
ORACLE = "def judge(item):\n    return item['correct']\n"
COLUMNS = {name: name for name in ("id", "group", "ok", "correct", "week")}


def project(corpus, items, oracle=ORACLE, **sections):
    corpus.write("raw/a.jsonl", items)
    corpus.write("checks/oracle.py", oracle)
    corpus.contract(**{"truth": CODED, "columns": COLUMNS} | sections)
    pava.sample(corpus.root)


def pool(size, false=lambda n: False, group="a", week=1, start=0):
    numbers = range(start, start + size)
    return [Corpus.item(n, 1, correct=not false(n), group=group, week=week) for n in numbers]


@pytest.mark.parametrize("width", [1, 3])
def test_a_flawless_pool_takes_the_fewest_calls_that_can_pass(corpus, width):
    project(corpus, pool(1000))
    with pava.execution(workers=width):
        report = pava.label()
    # E first reaches 25 after 39 true items of 1,000, at a target of 0.90.
    assert (report.executed[0].called, len(saved(corpus))) == (39, 39)
    assert (report.pools["a"].state, pava.label().executed[0].called) == ("pass", 0)
    assert pava.gate().decision == "pass"


def test_a_bad_pool_stops_before_its_first_sheet_is_done(corpus):
    project(corpus, pool(1000, lambda n: n % 2))
    report = pava.label()
    assert report.pools["a"].state in ("fail", "paused") and len(saved(corpus)) < 20
    assert "pava sample --continue" in " ".join(corpus.run("label").stdout.split())


def test_workers_change_no_label_and_no_call_is_paid_for_twice(corpus):
    oracle = """
import os, time
def judge(item):
    with open(os.environ["PAVA_ROOT"] + "/.calls", "a") as log:
        print(item["id"], file=log)
    time.sleep(int(item["id"][1:]) % 3 / 100)
    return item["correct"]
"""
    items = pool(60, lambda n: n % 2) + pool(40, lambda n: n % 3, group="b", start=60)
    project(corpus, items, oracle)
    labels, calls, spare = Path("audit/labels.csv"), Path(".calls"), Path("audit/spare.csv")
    with pava.execution(workers=1):
        alone = pava.label()
    by_one = labels.read_bytes()
    assert not spare.exists()
    labels.unlink(), calls.unlink()
    with pava.execution(workers=4):
        report = pava.label()
        assert (labels.read_bytes(), report.pools) == (by_one, alone.pools)
        (run,) = report.executed
        assert 0 < run.spare == run.called - len(saved(corpus)) < 2 * 16
        assert f"{run.spare} spare answer" in corpus.run("label").stdout

        pava.sample(census=True)
        pava.label()
    assert sorted(calls.read_text().split()) == [item["id"] for item in items]
    assert (len(saved(corpus)), spare.exists()) == (100, False)


def test_a_killed_run_has_saved_every_answer_that_took_time(corpus):
    oracle = """
import os, pathlib, signal, time
ROOT = pathlib.Path(os.environ["PAVA_ROOT"])
def judge(item):
    if len(list(ROOT.glob(".call-*"))) == 3:
        os.kill(int((ROOT / ".pid").read_text()), signal.SIGKILL)
    (ROOT / f".call-{item['id']}").touch()
    time.sleep(0.3)
    return True
"""
    project(corpus, pool(200), oracle)
    with subprocess.Popen([sys.executable, "-m", "pava", "label", "--workers", "1"]) as process:
        corpus.write(".pid", str(process.pid))
    assert (process.returncode, len(saved(corpus))) == (-9, 3)


def test_the_page_draws_on_and_never_says_how_much_is_left(corpus, browser):  # noqa: F811
    project(corpus, pool(300), truth=TRUTH, require={"precision": 0.8})
    sheet, panels, bodies = pava.sample().to_label, [], []

    def label(address):
        page = browser.chromium.new_page()
        page.on("response", lambda r: r.request.method != "GET" and bodies.append(r.json()))
        page.goto(address)
        page.wait_for_selector(".step")
        for key in ["ArrowRight", "f", *"t" * 60]:
            if not (item := page.get_attribute("#item", "data-item")):
                break
            panels.append((page.inner_text("#place"), page.inner_text("#count")))
            page.keyboard.press(key)
            page.keyboard.press("Enter")
            page.wait_for_selector(f'#item[data-item="{item}"]', state="detached")
        assert "No more answers are needed" in page.inner_text("#end")

    report = pava.label(web=label, labeller="first")
    done = len(saved(corpus))
    assert report.pools["a"].state == "pass" and done > sheet
    assert [count for _, count in panels[1:]] == [f"{n} answered" for n in range(done)]
    assert {place for place, _ in panels} == {f"Item {n + 1}" for n in range(done)}
    assert {key for body in bodies for key in body} == {
        *("labeller", "mine", "by_others", "item", "company", "fixed", "waiting", "agreement")
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Two batches of a good pool, beside a pool of its family that failed and is withheld."""
    corpus = Corpus(tmp_path_factory.mktemp("audited"))
    items = pool(150, lambda n: n % 15 == 0) + pool(150, lambda n: n % 15 == 0, week=2, start=150)
    items += pool(100, lambda n: n % 4, group="b", start=300)
    sections = {"batch": "week", "require": {"precision": 0.8, "corpus_precision": 0.8}}
    project(corpus, items, **sections)
    with pava.execution(workers=1):
        pava.label(corpus.root)
        corpus.contract(
            truth=CODED, columns=COLUMNS, pools={"by": ["group"], "withhold": ["b"]}, **sections
        )
        pava.sample(corpus.root)
        pava.label(corpus.root)
    assert pava.release(corpus.root).decision == "pass"
    return corpus.root


@pytest.fixture
def released(built, corpus):
    shutil.copytree(built, corpus.root, dirs_exist_ok=True)
    return corpus


def dropped():
    return pava.trace(ledger="funnel.dropped.audit").numerator.ids


def test_items_labelled_false_do_not_ship_and_the_trace_says_who_said_so(released):
    gone = dropped()
    assert gone and all(int(name[1:]) % 15 == 0 for name in gone)
    funnel = pava.gate().funnel
    assert (funnel.dropped, funnel.released) == ({"audit": len(gone)}, 300 - len(gone))
    for options in ({}, {"current": True}):
        trace = pava.trace(gone[0], **options)
        assert (trace.rule, trace.why.rpartition(": ")[2]) == (
            "audit",
            "it was labelled false by truth.run",
        )
    assert "funnel.dropped.audit" in released.run("impact", "--label", gone[0]).stdout
    card = Path("release/README.md").read_text("utf-8")
    for text in ("dropped by audit", "a, batch 2", "for each release", "2 times the evidence"):
        assert text in card
    for name in ("a.at_least", "a.released_precision", "a.precision", "a.fpr"):
        assert pava.trace(ledger=name).agrees, name


def test_todays_trace_follows_a_corrected_label(released):
    item = dropped()[0]
    assert pava.trace(item, current=True).fate == "dropped"
    labels = Path("audit/labels.csv")
    labels.write_bytes(labels.read_bytes().replace(b",false,", b",true,"))
    assert pava.trace(item, current=True).fate == "released"


def test_a_filter_that_is_named_audit_keeps_its_name(corpus):
    filters = [{"name": "audit", "drop": "id = 'i0001'"}]
    project(corpus, pool(10, lambda n: n == 0), filters=filters)
    pava.sample(census=True)
    pava.label()
    assert pava.release().funnel.dropped == {"audit": 1, "label audit": 1}
    assert 'filter "audit"' in pava.trace("i0001").why and pava.verify().faults == ()


def claim(document):
    return document["pools"][0]["evidence"]["claim"]


def drop_later_answers():
    edit_table("release/lineage/answers.parquet", lambda rows: rows.__delitem__(slice(5, 12)))


def call_a_released_item_false():
    def change(rows):
        next(row for row in rows if row["truth"])["truth"] = False

    edit_table("release/lineage/answers.parquet", change)


def in_ledger(change):
    return lambda: edit_json("release/ledger.json", change)


@pytest.mark.parametrize(
    ("forge", "expected"),
    [
        (lambda: None, None),
        (drop_later_answers, "counts answers that no released item has"),
        (call_a_released_item_false, "is labelled false, but is released"),
        (in_ledger(lambda d: claim(d).update(pass_at=25.0)), "but its rounds ask for 50"),
        (in_ledger(lambda d: claim(d).update(answers="3t")), 'not earn the pass of pool "a"'),
        (in_ledger(lambda d: d["pools"][0]["batches"].pop()), 'lacks its batch "2"'),
        (in_ledger(lambda d: d["pools"][0]["batches"][0].update(target=0.1)), "the target is"),
        (in_ledger(lambda d: d.update(corpus=None)), "no claim on the corpus"),
        (in_ledger(lambda d: d["corpus"]["claim"].update(answers="t")), "pass of the corpus"),
    ],
)
def test_verify_derives_each_pass_from_the_answers(released, forge, expected):
    forge()
    refresh_everything()
    faults = [fault.message for fault in pava.verify("release", raw=False).faults]
    assert any(expected in fault for fault in faults) if expected else faults == [], faults


@pytest.mark.parametrize(
    ("size", "too_many", "n", "k", "evidence"),
    [(1000, 101, 36, 0, 19.1436), (1000, 101, 100, 3, 30.9035), (100, 11, 50, 1, 59.3907)],
)
def test_the_plain_arithmetic_gives_the_worked_evidence(size, too_many, n, k, evidence):
    answers = [0] * k + [1] * (n - k)
    assert _reaches(size, too_many, answers, evidence - 0.001)
    assert not _reaches(size, too_many, answers, evidence + 0.001)
