import io

import msgspec
import numpy as np
import polars as pl
import pytest
from audited import KNOWN, TRUTH, Audit, curation, fated, pool, project
from msgspec.structs import replace

from pava.core import fields
from pava.errors import ContractError
from pava.features.ledger import estimates, gaps
from pava.features.ledger.model import PoolLedger
from pava.features.ledger.pools import count
from pava.stats.model import Estimate

ID = pl.col(fields.ID)


def with_steps(items):
    rng = np.random.default_rng(0)
    steps = [
        (np.arange(n) * 9 + rng.integers(0, 9, n)).tolist() for n in rng.integers(0, 9, len(items))
    ]
    chars = pl.Series(fields.STEP_CHARS, steps, pl.List(pl.UInt32))
    return items.with_columns(chars, n_chars=chars.list.sum())


def test_the_published_census_of_three_pools(tmp_path):
    cells = {"CPI": (109, 487, 56, 917), "FOMC": (126, 0, 14, 0), "NFP": (111, 11, 53, 25)}
    audit = Audit(tmp_path, *(pool(name, *each) for name, each in cells.items()), truth=KNOWN)
    cpi, fomc, nfp = audit.ledger().pools
    assert [round(each.c.estimate, 3) for each in (fomc, nfp, cpi)] == [0, 0.09, 0.817]
    assert fomc.fpr == Estimate(None, undefined="no false items")
    assert (cpi.pi.low, cpi.tpr.high, cpi.fpr.estimate) == (165 / 1569, 109 / 165, 487 / 1404)
    assert [each.deciding.decision for each in (cpi, fomc, nfp)] == ["fail", "pass", "pass"]


@pytest.mark.parametrize(
    ("true", "size", "precision"),
    [(252, 383, 0.5186), (48, 55, 0.7934), (14, 18, 0.6622), (314, 456, 0.5532), (1, 20, 0.0286)],
)
def test_one_verifier_gives_each_pool_another_precision(tmp_path, true, size, precision):
    false = size - true
    items = pool(tp=14 * true, fn=26 * true, fp=25 * false, tn=15 * false)
    found = Audit(tmp_path, items, truth=KNOWN).pool()
    assert (found.tpr.estimate, found.fpr.estimate) == (0.35, 0.625)
    assert found.precision.estimate == pytest.approx(precision, abs=5e-5)


def test_null_truth_is_unsure_and_the_gate_uses_what_is_released(tmp_path):
    items = fated(
        pool(tp=80, fp=20, tn=10), ID.is_between(pl.lit("a/000085"), pl.lit("b")), "dropped"
    )
    items = items.with_columns(correct=pl.when(ID >= "a/000004").then("correct"))
    found = Audit(tmp_path, items, truth=KNOWN).pool()
    assert found.precision.range == (0.76, 0.8)
    assert (found.deciding.low, found.deciding.high) == (76 / 85, 80 / 85)
    assert found.deciding.decision == "inconclusive"


def test_invalid_superseded_and_unpooled_records_are_in_no_row(tmp_path):
    items = fated(pool(tp=10, fp=3), ID == "a/000010", "invalid")
    items = fated(items, ID == "a/000011", "superseded")
    items = items.with_columns(pl.when(ID != "a/000012").then(fields.POOL).alias(fields.POOL))
    found = Audit(tmp_path, items, truth=KNOWN).pool()
    assert (found.size, found.precision.estimate) == (10, 1)


def test_each_pool_has_its_own_truth_verifier_and_target(tmp_path):
    override = {
        "b": {"truth": KNOWN | {"known": "NOT correct"}, "require": {"precision": 0.1}},
        "c": {"truth": TRUTH, "verifier": {"name": "j", "accept": "x", "version": {"from": "v"}}},
    }
    frames = (
        pool(name, tp=80, fp=20, tn=5).with_columns(v=pl.int_range(105) % 2) for name in "abc"
    )
    audit = Audit(tmp_path, *frames, truth=KNOWN, pools={"override": override})
    assert [each.name for each in audit.sample().pools] == ["c"]
    a, b, c = (ledger := audit.ledger()).pools
    assert [each.precision.estimate for each in (a, b, c)] == [0.8, 0.2, None]
    assert (a.target, b.target, a.verifier.versions, c.verifier.versions) == (
        0.9,
        0.1,
        ("1",),
        ("0", "1"),
    )
    assert ledger.labels["truth"].sum() == 80 + 25


def test_counting_omits_the_estimates(tmp_path):
    (found,) = msgspec.to_builtins(count(project(tmp_path), curation(pool(tp=3, tn=2))))
    assert (found["size"], found["accepted"], found["released"]) == (5, 3, 3)
    assert found.keys().isdisjoint(gaps.QUANTITIES)


def test_shape_against_a_plain_computation(tmp_path):
    items = with_steps(pool(tp=60, fp=20, tn=10))
    found = Audit(tmp_path, items, truth=KNOWN).pool()
    grid, means, sizes = (np.arange(20) + 0.5) / 20, [], []
    for part in (items[:60], items[60:80]):
        steps = [s for s in part[fields.STEP_CHARS].to_list() if s]
        means.append(
            np.mean([np.interp(grid, (np.arange(len(s)) + 0.5) / len(s), s) for s in steps], 0)
        )
        sizes.append(part["n_chars"].sum())
    assert found.phantom_curve == pytest.approx(means[1])
    assert found.rho.estimate == pytest.approx(np.corrcoef(*means)[0, 1])
    assert found.intensity_ratio.estimate == pytest.approx(sizes[1] / 20 / (sizes[0] / 60))
    assert found.phantom_weight.estimate == pytest.approx(sizes[1] / sum(sizes))


def test_a_curve_from_a_list_column(tmp_path):
    items = pool(tp=3, fp=1).with_columns(loss=pl.Series(["[1,2,3]", None, "[]", "[9,6.0,3]"]))
    audit = Audit(tmp_path, items, truth=KNOWN, shape={"curve": "loss"})
    assert audit.pool().rho.estimate == -1
    for wrong in ("[1,null]", "words", '["a"]', 3):
        audit.items = items.with_columns(loss=pl.lit(wrong))
        with pytest.raises(ContractError, match="lists of finite numbers"):
            audit.pool()
    with pytest.raises(ContractError, match='no "tokens"'):
        Audit(tmp_path, items, truth=KNOWN, shape={"curve": "tokens"}).pool()


def test_stored_evidence_gives_every_number_again(tmp_path):
    audit = Audit(tmp_path, with_steps(pool(tp=700, fp=300, fn=40, tn=160)), sample={"size": 200})
    audit.sample()
    audit.label(lambda item, true: None if item.id.endswith("00") else true)
    audit.items = audit.items.filter(~ID.str.ends_with("33"))
    (found,) = (ledger := audit.ledger()).pools
    ledger.labels.write_parquet(table := io.BytesIO())
    stored = msgspec.json.decode(msgspec.json.encode(found), type=PoolLedger)
    forged = replace(stored, pi=None, rho=Estimate(0), deciding=None, target=0.1)
    assert estimates.estimate([forged], pl.read_parquet(table.getvalue())) == (found,)
    strata = found.evidence.accepted, found.evidence.rejected, found.evidence.looks[-1].released
    (m1, n1), (m0, n0), (m, n) = ((each.expected("low"), each.now) for each in strata)
    shares = {"pi": (m1 + m0) / (n1 + n0), "tpr": m1 / (m1 + m0), "c": 1 - m1 / n1}
    shares |= {"fpr": (n1 - m1) / (n1 - m1 + n0 - m0), "precision": m1 / n1}
    for name, share in (shares | {"released_precision": m / n}).items():
        assert getattr(found, name).estimate == pytest.approx(share)
    pi, tpr, fpr = found.pi.estimate, found.tpr.estimate, found.fpr.estimate
    assert found.precision.estimate == pytest.approx(pi * tpr / (pi * tpr + (1 - pi) * fpr))
    assert -1 < found.rho.low < found.rho.estimate


@pytest.mark.parametrize(
    "value",
    [None, Estimate(None), Estimate(0.5), Estimate(float("nan"), 0, 1), Estimate(0.5, 0.6, 0.7)],
)
def test_a_quantity_without_an_interval_or_a_reason_is_a_gap(tmp_path, value):
    found = Audit(tmp_path, pool(tp=9, fp=1, tn=5), truth=KNOWN).pool()
    assert gaps.of([found]) == ()
    assert [gap.quantity for gap in gaps.of([replace(found, tpr=value)])] == ["tpr"]
