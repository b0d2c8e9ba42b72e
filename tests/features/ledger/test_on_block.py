"""`pools.on_block: withhold` ships what passes, and only what has earned it."""

import json
from itertools import product

import polars as pl
import pytest
import yaml
from click.testing import CliRunner

import pava
from pava.audit.withholding import rest_at
from pava.cli import main
from pava.errors import ContractError

ORACLE = "def judge(item):\n    return item['correct']\n"


class Team:
    """A project whose groups are (pool, week): (true items, phantoms)."""

    def __init__(self, root, groups, *, known=False, on_block="withhold", **sections):
        self.root = root
        for folder in ("raw", "contracts", "checks"):
            (root / folder).mkdir()
        rows = [
            {"id": f"{pool}-{week}-{n}", "group": pool, "week": week, "ok": n >= 0}
            | {"correct": 0 <= n < true, "steps": ["a", "b"] * (1 if true > false else 5)}
            for (pool, week), (true, false) in groups.items()
            for n in range(-30, true + false)
        ]
        (root / "raw/a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (root / "checks/oracle.py").write_text(ORACLE)
        truth = {"meaning": "right", "instrument": "hidden tests", "kind": "executable"}
        truth |= {"known": "correct"} if known else {"run": "checks/oracle.py:judge"}
        self.contract = {
            "format": 1,
            "name": "team",
            "sources": [{"path": "raw/a.jsonl"}],
            "columns": {"key": "id", **{n: n for n in ("group", "week", "ok", "correct")}},
            "id": "key",
            "verifier": {"name": "tests", "accept": "ok"},
            "truth": truth,
            "pools": {"by": ["group"], "on_block": on_block},
            "require": {"precision": 0.9},
        }
        self.edit(**sections)

    def edit(self, **sections):
        for key, value in sections.items():
            old = self.contract.get(key)
            self.contract[key] = old | value if isinstance(old, dict) else value
        (self.root / "contracts/release.yaml").write_text(yaml.safe_dump(self.contract))

    def audit(self, **options):
        pava.sample(self.root, **options)
        return pava.label(self.root).labels

    def release(self, **options):
        report = pava.release(self.root, **options)
        if report.decision == "pass":
            assert not pava.verify(self.root / "release").faults
        return report

    def shipped(self):
        data = pl.read_parquet(self.root / "release/data/*/*.parquet")
        return set(data.select("group", "week").unique().rows())


def held(report):
    return [(part.pool, part.batch) for part in report.withheld]


def found(report, check):
    return [finding for finding in report.findings if finding.check == check]


def pool(report, name):
    return next(each for each in report.pools if each.name == name)


THREE = {("a", "1"): (500, 0), ("b", "1"): (500, 0), ("bad", "1"): (100, 200)}
WEEKS = {("a", "1"): (400, 0), ("a", "2"): (400, 0), ("a", "3"): (100, 200)}


@pytest.mark.parametrize("known", [False, True])
def test_a_failed_pool_stays_back_and_every_output_says_so_first(tmp_path, known):
    team = Team(tmp_path, THREE, known=known)
    if not known:
        team.audit()
    report = team.release()
    assert (report.decision, held(report)) == ("pass", [("bad", None)])
    assert team.shipped() == {("a", "1"), ("b", "1")}
    assert (report.funnel.withheld, report.funnel.released) == (300, 1000)
    reason = report.withheld[0].reason
    assert "0.90 is required" in reason
    said = CliRunner().invoke(main, ["gate", "-c", str(tmp_path)]).output
    assert said.index("it is withheld") < said.index("accepted")
    for form, later in (("markdown", "Pools"), ("html", "Funnel")):
        text = pava.render(report, form)
        assert text.index("0.90 is required") < text.index(later)
    card = (tmp_path / "release/README.md").read_text()
    assert card.index("## Withheld") == card.index("\n## ") + 1
    assert "`pools.on_block` withheld it" in pava.trace("bad-1-0", tmp_path).why


def test_the_others_show_twice_the_evidence_for_one_withheld_pool(tmp_path):
    team = Team(tmp_path, THREE, on_block="block")
    team.audit()
    blocked = team.release()
    assert pool(blocked, "a").evidence.claim.pass_at == 25
    assert found(blocked, "ledger.precision")[2].advice.startswith("Set `pools.on_block: withhold`")
    team.edit(pools={"on_block": "withhold"})
    early = team.release()
    assert early.decision != "pass" and not early.withheld
    assert "only 0 of" in found(early, "release.min_released")[0].cause
    team.audit()
    assert pool(team.release(), "a").evidence.claim.pass_at == 50


def test_a_pool_that_nobody_labelled_counts_against_its_family(tmp_path):
    """Or one could label pool after pool, and stop at the first that is lucky."""
    team = Team(tmp_path, {("a", "1"): (900, 0), ("b", "1"): (300, 0)}, sample={"size": 100})
    team.audit()
    team.edit(pools={"override": {"b": {"truth": {"meaning": "another question"}}}})
    report = team.release()
    assert held(report) == [("b", None)] and report.withheld[0].state == "open"
    assert pool(report, "a").evidence.claim.pass_at == 50


def test_a_withheld_pool_comes_back_by_repair(tmp_path):
    team = Team(tmp_path, THREE | {("bad", "1"): (50, 50)})
    team.audit()
    first = team.release()
    assert "`pava sample --continue`" in found(first, "release.withheld")[0].advice
    (tmp_path / "release").rename(tmp_path / "first")
    team.audit(continue_=True)
    report = team.release(baseline=tmp_path / "first")
    assert (report.decision, held(report)) == ("pass", [])
    assert ("bad", "1") in team.shipped()


@pytest.mark.parametrize("known", [False, True])
def test_a_bad_batch_stays_back_and_the_corpus_is_claimed_without_it(tmp_path, known):
    team = Team(tmp_path, WEEKS, known=known, batch="week", require={"corpus_precision": 0.9})
    if not known:
        team.audit()
    report = team.release()
    assert (report.decision, held(report)) == ("pass", [("a", "3")])
    assert team.shipped() == {("a", "1"), ("a", "2")}
    (named,) = found(report, "release.withheld")
    assert named.items and all(item.startswith("a-3-") for item in named.items)
    assert pool(report, "a").released == report.corpus.released == 800
    for number in ("a.released_precision", "a.released", "a.pi"):
        assert pava.trace(ledger=number, contract=tmp_path).agrees
    if not known:  # One of three batches, and half of the next attempt's 1 in 200.
        assert pool(report, "a").evidence.claim.pass_at == report.corpus.claim.pass_at == 1200
        assert [batch.claim.pass_at for batch in pool(report, "a").batches] == [50, 50]


def test_later_weeks_spend_no_label_on_a_withheld_batch(tmp_path):
    team = Team(tmp_path, WEEKS, batch="week")
    log = f"    open({str(tmp_path / 'asked')!r}, 'a').write(str(item['correct']))\n    return"
    (tmp_path / "checks/oracle.py").write_text(ORACLE.replace("    return", log))
    team.audit()
    (tmp_path / "asked").unlink()
    with (tmp_path / "raw/a.jsonl").open("a") as file:
        for week, n in product("456", range(400)):
            row = {"id": f"a-{week}-{n}", "group": "a", "week": week, "ok": True, "correct": True}
            print(json.dumps(row), file=file)
    team.audit()
    assert held(team.release()) == [("a", "3")] and len(team.shipped()) == 5
    asked = (tmp_path / "asked").read_text()
    assert "True" in asked and "False" not in asked


def test_bad_arrivals_stay_back(tmp_path):
    team = Team(tmp_path, {("a", "1"): (800, 0), ("a", "2"): (100, 200)})
    raw = tmp_path / "raw/a.jsonl"
    lines = raw.read_text().splitlines(keepends=True)
    raw.write_text("".join(lines[:830]))
    team.audit()
    raw.write_text("".join(lines))
    assert team.release().decision == "inconclusive"
    team.audit()
    assert held(team.release()) == [("a", "arrivals 2")]
    assert team.shipped() == {("a", "1")}


def test_no_repair_is_advised_while_labels_could_let_the_rest_ship(tmp_path):
    team = Team(tmp_path, WEEKS, batch="week")
    contract = tmp_path / "contracts/release.yaml"
    text = contract.read_text()
    contract.write_text(text.replace("withhold", "block"))
    team.audit()
    contract.write_text(text)
    (own,) = pava.sample(tmp_path).pools
    assert own.state in ("paused", "fail") and own.to_label
    assert own.advice is None


def test_a_restart_does_not_use_the_attempt_that_withholding_had(tmp_path):
    team = Team(tmp_path, WEEKS, batch="week")
    team.audit()
    assert pava.sample(tmp_path, new_round=True).pools[0].attempt == 3


@pytest.mark.parametrize("parts", [2, 3, 8])
def test_all_choices_of_parts_together_spend_no_more_than_one_attempt(parts):
    choices = range(1, 2**parts - 1)
    assert sum(1 / rest_at(1, 1, parts, each.bit_count()) for each in choices) <= 1 / 200


@pytest.mark.parametrize(
    ("least", "decision"), [(0.5, "fail"), (0.4, "pass"), (200, "pass"), (201, "fail")]
)
def test_a_remnant_does_not_pass_as_the_corpus(tmp_path, least, decision):
    groups = {("a", "1"): (200, 0), ("bad", "1"): (100, 200)}
    report = Team(tmp_path, groups, known=True, require={"min_released": least}).release()
    assert (report.decision, bool(report.withheld)) == (decision, decision == "pass")
    assert ("lower `require" in found(report, "release.min_released")[0].advice) != bool(
        report.withheld
    )


@pytest.mark.parametrize("least", [1, 2.5, -1, "half", True])
def test_an_unclear_minimum_is_refused(tmp_path, least):
    with pytest.raises(ContractError, match="min_released"):
        Team(tmp_path, THREE, known=True, require={"min_released": least}).release()


def test_other_checks_judge_what_ships_and_still_block(tmp_path):
    team = Team(tmp_path, THREE, known=True, steps="steps")
    team.edit(filters=[{"name": "cap", "keep_first": 2}])  # It cuts only the withheld pool.
    report = team.release()
    assert (report.decision, report.filters[0].items_reaching) == ("pass", 1000)
    team.edit(filters=[{"name": "cap", "keep_first": 1}])
    assert team.release().decision == "fail"


def test_the_baseline_knows_the_keys_and_a_pool_that_went(tmp_path):
    team = Team(tmp_path, THREE, known=True, on_block="block", require={"precision": 0.3})
    team.release()
    team.edit(pools={"on_block": "withhold"}, require={"precision": 0.9, "min_released": 0.1})
    report = team.release(baseline=tmp_path / "release")
    loosened = {finding.subject for finding in found(report, "baseline.contract")}
    assert loosened == {"pools.on_block", "require.min_released"}
    assert found(report, "baseline.precision")[2].status == "warn"


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("groups", [{}, {("a", "1"): (100, 0)}])
def test_withholding_is_not_advised_where_too_little_would_ship(tmp_path, known, groups):
    team = Team(tmp_path, groups | {("bad", "1"): (1000, 1000)}, known=known, on_block="block")
    if not known:
        team.audit()
    advice = found(team.release(), "ledger.precision")[-1].advice
    assert advice.startswith("Run `pava suggest`") and "withhold" not in advice


def test_a_small_pool_is_advised_to_repair(tmp_path):
    team = Team(tmp_path, {("bad", "1"): (50, 50)}, on_block="block")
    team.audit()
    (finding,) = found(team.release(), "ledger.precision")
    assert finding.advice.startswith("Run `pava sample --continue`")


def test_suggest_goes_on_working_on_a_withheld_pool(tmp_path):
    Team(tmp_path, THREE).audit()
    said = CliRunner().invoke(main, ["label", "-c", str(tmp_path / "contracts/release.yaml")])
    assert "To withhold what has stopped and ship the rest" in said.output
    assert [each.name for each in pava.suggest(tmp_path).pools] == ["bad"]


def test_suggest_leaves_out_the_labels_that_only_the_good_batches_took(tmp_path):
    team = Team(tmp_path, {("a", "1"): (400, 0), ("a", "2"): (0, 400)}, batch="week")
    team.audit()
    (outlook,) = pava.suggest(tmp_path).pools
    assert 0 < outlook.labelled < 40 < pool(team.release(), "a").audited - 20


def test_a_pool_with_no_selection_stays_back_beside_one_that_has(tmp_path):
    team = Team(tmp_path, {("a", "1"): (1500, 0), ("a", "0"): (200, 300), ("bad", "1"): (9, 900)})
    team.edit(columns={"score": {"expr": "CAST(week AS BIGINT)"}}, select={"by": "score"})
    team.audit()
    report = team.release()
    assert (report.decision, held(report)) == ("pass", [("bad", None)])
    assert 1500 <= report.funnel.released < 2000
    assert report.withheld[0].reason == "no selection of it is certified."


def test_a_selection_stays_back_whole_for_a_batch_that_fails(tmp_path):
    groups = {("a", "1"): (3000, 0), ("b", "2"): (1500, 0), ("b", "1"): (0, 40)}
    team = Team(tmp_path, groups | {("b", "0"): (0, 600)}, batch="week")
    select = {"b": {"select": {"by": "score", "labels": 200}}}
    team.edit(columns={"score": {"expr": "week <> '0'"}}, pools={"override": select})
    team.audit()
    report = team.release()
    assert (report.decision, held(report)) == ("pass", [("b", None)])
    assert 'batch "' in report.withheld[0].reason
