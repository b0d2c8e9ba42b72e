"""`pava verify` passes what PAVA released, and names whatever was edited since."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from conftest import Corpus
from forging import edit_json, edit_table, refresh_everything, refresh_manifest

import pava

DATA = "data/a/part-00000.parquet"
COLUMNS = {"id": "id", "group": "group", "ok": "ok", "correct": "correct", "note": "note"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    corpus = Corpus(tmp_path_factory.mktemp("released"))
    items = [corpus.item(n, ok=n % 5 != 4, correct=n not in (3, 9), note="n") for n in range(30)]
    corpus.write("raw/a.jsonl", items[:15])
    corpus.write("raw/b.jsonl", items[15:])
    corpus.contract(columns=COLUMNS, filters=[{"name": "one", "drop": "id = 'i0007'"}])
    assert pava.release(corpus.root).decision == "pass"
    return corpus.root


@pytest.fixture
def released(built, corpus):
    shutil.copytree(built, corpus.root, dirs_exist_ok=True)
    return corpus


def said(**options):
    result = pava.verify("release", **options)
    assert result.decision == "fail" and result.exit_code == 1
    return "\n".join(f"{fault.place}: {fault.message}" for fault in result.faults)


def test_a_release_passes_and_says_what_was_not_checked(released):
    whole = json.loads(released.run("verify", "release", "--json").stdout)
    assert (whole["decision"], whole["replayed"]) == ("pass", 23 * 6)
    shutil.rmtree("raw")
    alone = released.run("verify", "release")
    assert alone.exit_code == 0 and "no raw data was read" in alone.stdout
    assert released.run("verify", "release", "--raw", ".").exit_code == 2
    assert "not a release" in released.run("verify", "contracts").stderr


def test_a_linked_folder_of_further_data_is_an_added_file(released):
    shutil.copytree("release/data/a", "more")
    Path("release/data/b").symlink_to(Path("more").absolute())
    assert "data/b: was added" in said(raw=False)


def test_the_same_inputs_give_the_same_bytes_in_another_folder(released):
    before = {p: p.read_bytes() for p in Path("release").rglob("*") if p.is_file()}
    scans = Path("lineage/scans.parquet").read_bytes()
    for name in ("release", ".pava", "lineage"):
        shutil.rmtree(name)
    pava.release()
    assert {p: p.read_bytes() for p in Path("release").rglob("*") if p.is_file()} == before
    assert Path("lineage/scans.parquet").read_bytes() == scans
    assert before[Path("release/contract.yaml")] == Path("contracts/release.yaml").read_bytes()


@pytest.mark.parametrize("refresh", [lambda: None, refresh_manifest])
def test_every_file_is_named_when_it_is_damaged_or_gone(released, built, refresh):
    for name in json.loads(Path("release/manifest.json").read_text())["files"]:
        for damage in (lambda path: path.write_bytes(path.read_bytes()[:-9]), Path.unlink):
            damage(Path("release", name))
            refresh()
            assert name in said(raw=False)
            shutil.copytree(built / "release", "release", dirs_exist_ok=True)


@pytest.mark.parametrize("refresh", [lambda: None, refresh_manifest, refresh_everything])
def test_an_added_file_is_named(released, refresh):
    Path("release/notes.txt").write_text("more")
    refresh()
    assert "notes.txt" in said(raw=False)


def test_an_edited_manifest_is_named(released):
    edit_json("release/manifest.json", lambda m: m["libraries"].update(polars="0.1"))
    assert "manifest.json" in said(raw=False)


@pytest.mark.parametrize(("column", "value"), [("note", "m"), ("note", None), ("messages", "[]")])
def test_an_edited_cell_is_named_however_well_it_is_covered_up(released, column, value):
    edit_table(f"release/{DATA}", lambda rows: rows[2].update({column: value}))
    cell = f'{DATA}, row 2, item "i0002", column "{column}"'
    refresh_manifest()
    assert cell in said(raw=False)
    refresh_everything()
    assert f"{cell}: is not what raw/a.jsonl:3 gives" in said()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda rows: rows.pop(1), 'item "i0001": was released, but no data file holds it'),
        (lambda rows: rows.append(rows[-1]), 'row 23, item "i0028": repeats'),
        (lambda rows: rows.insert(4, rows[0] | {"id": "i0004"}), 'item "i0004": is not among'),
        (lambda rows: rows.reverse(), "is out of order"),
    ],
)
def test_added_and_removed_rows_are_named(released, change, expected):
    edit_table(f"release/{DATA}", change)
    refresh_everything()
    assert expected in said(raw=False)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda d: d["funnel"].update(rejected=5), "`funnel.rejected` is given as 5, but is 6"),
        (lambda d: d["pools"][0]["precision"].update(estimate=1.0), "precision.estimate"),
        (lambda d: d["pools"][0]["rho"].update(estimate=0.25), "rho.estimate"),
        (lambda d: d["pools"][0]["evidence"]["accepted"].update(true=24), "among the accepted"),
        (lambda d: d["pools"][0]["evidence"]["looks"][0]["released"].update(true=23), "released"),
        (lambda d: d["pools"][0]["evidence"].update(required=0.5), "the target"),
        (lambda d: d["pools"][0].pop("evidence"), "not shown to suffice"),
        (lambda d: d["pools"].clear(), 'lacks the pool "a"'),
        (lambda d: d["findings"][0].update(status="fail"), "the decision is given as pass"),
        (lambda d: d["findings"][0].update(status="waived"), "no waiver"),
    ],
)
def test_the_ledger_is_computed_again(released, change, expected):
    edit_json("release/ledger.json", change)
    refresh_everything()
    assert expected in said(raw=False)


def test_a_phantom_relabelled_in_the_audit_table_is_found(released):
    edit_table("release/lineage/audit.parquet", lambda rows: rows[3].update(truth=True))
    refresh_everything()
    assert "is given as (23, 1, 0), but is (24, 0, 0)" in said(raw=False)
    assert 'raw/a.jsonl:4, item "i0003": its truth is given as True' in said()


def test_a_record_left_out_of_the_lineage_is_found(released):
    edit_table("release/lineage/items.parquet", lambda rows: rows.pop(4))
    refresh_everything()
    assert "raw/a.jsonl:5: is a record to which the lineage gives no fate" in said()


def test_an_edited_card_or_contract_is_found(released):
    card = Path("release/README.md")
    card.write_text(card.read_text() + "Precision is perfect.")
    edit_json("release/contract.yaml", lambda c: c["require"].update(precision=0.99))
    refresh_everything()
    faults = said(raw=False)
    assert "README.md: is not what the ledger" in faults and "contract.yaml: is not" in faults


def test_raw_data_that_changed_fails_and_some_missing_is_inconclusive(released):
    Path("raw/b.jsonl").unlink()
    assert pava.verify().exit_code == 3
    path = Path("raw/a.jsonl")
    path.write_text(path.read_text().replace("task 1", "task one", 1))
    assert "raw/a.jsonl: is not the file" in said()
    assert 'item "i0001", column "messages"' in said()


def test_a_sampled_release_verifies_also_after_items_leave(corpus):
    items = [corpus.item(n, 2, ok=n % 4 > 0, correct=n % 97 > 1) for n in range(400)]
    corpus.write("raw/a.jsonl", items)
    truth = {"meaning": "solved", "instrument": "a reader", "kind": "human"}
    corpus.contract(truth=truth, require={"precision": 0.7}, sample={"size": 80})
    pava.sample()
    with open("audit/sample.csv", encoding="utf-8-sig") as sheet:
        tokens = [row["item"] for row in csv.DictReader(sheet)]
    labels = (f"{token},{'false' if n == 0 else 'true'}\n" for n, token in enumerate(tokens))
    corpus.write("audit/labels.csv", "item,truth\n" + "".join(labels))
    for filters in ([], [{"name": "takedown", "drop": "id LIKE '%3'"}]):
        corpus.contract(truth=truth, require={"precision": 0.7}, filters=filters)
        report = pava.release()
        assert (report.decision, report.pools[0].evidence.design) == ("pass", "sample")
        assert pava.verify().faults == ()


def test_a_release_holds_no_hidden_value_and_no_folder_of_this_machine(corpus):
    corpus.write("raw/a.jsonl", [corpus.item(n) for n in range(3)])
    corpus.contract(
        sources=[{"path": f"{corpus.root}/raw/*.jsonl"}],
        secrets={"allow": ["dummy-key-1234"]},
        problem={"verification": ["/srv/answers"]},
    )
    assert pava.release().decision == "pass"
    shipped = b"".join(p.read_bytes() for p in Path("release").rglob("*") if p.is_file())
    for private in (str(corpus.root), "dummy-key-1234", "/srv/answers"):
        assert private.encode() not in shipped
    result = pava.verify()
    assert (result.faults, result.replayed) == ((), 15)
    assert pava.gate(baseline="release").decision == "pass"
