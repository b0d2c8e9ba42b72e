"""Task-cluster intervals, against SciPy, worked examples and a short simulation."""

from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT
from scipy import stats

from pava.stats import clusters, masks

ranking_coverage = SimpleNamespace(**run_path(str(ROOT / "benchmarks" / "ranking_coverage.py")))


@pytest.mark.parametrize("tasks", [400, 5000])
def test_a_paired_interval_is_close_to_students(tasks):
    values = np.random.default_rng(0).normal(0.1, 1, tasks)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    found = clusters.paired(values)
    assert found.estimate == pytest.approx(values.mean())
    assert found.high - found.low == pytest.approx(expected.high - expected.low, rel=0.05)


def test_a_few_flips_or_none_are_no_certainty():
    # The exact sign test gives 0.125 for four flips in one direction.
    assert clusters.paired(np.r_[np.ones(4), np.zeros(85)]).low < 0
    still = clusters.paired(np.zeros(20))
    assert still.low < -0.1 and still.high > 0.1


def test_few_tasks_give_no_interval():
    found = clusters.paired(np.ones(7))
    assert (found.estimate, found.low, found.above(0)) == (1, None, False)


def test_subsets_that_differ_widen_the_interval():
    table = np.tile([0.5, -0.3, 0.4, -0.2, 0.1], (200, 1))
    assert clusters.paired(table.mean(axis=1)).above(0)
    assert not clusters.crossed(table).above(0)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("holm", [0.04, 0.09, None, 0.09]),
        ("bonferroni", [0.04, 0.16, None, 0.12]),
        ("none", [0.01, 0.04, None, 0.03]),
    ],
)
def test_multiplicity(rule, expected):
    assert clusters.adjust([0.01, 0.04, None, 0.03], rule) == pytest.approx(expected)


def test_standing_out():
    others = np.array([1.0, 2, 3, 4, 5])
    expected = stats.ttest_ind([8], others, alternative="greater").pvalue
    assert clusters.stands_out(8, others) == pytest.approx(expected)
    assert clusters.stands_out(1, np.ones(30)) == 1
    assert clusters.stands_out(1, np.zeros(4)) == 0.2


def test_estimates_on_masks_equal_the_textbook_ones():
    design, gain, task, size = ranking_coverage.masked_runs(np.random.default_rng(0), 9, 12, (3, 5))
    fit = masks.regress(design, gain, task)
    expected = np.linalg.lstsq(design, gain)[0]
    assert [each.estimate for each in fit.coefficients] == pytest.approx(expected)
    score, gain = (design @ expected).round(1), gain.round(1)
    spearman = masks.spearman(score, gain, task).estimate
    assert spearman == pytest.approx(stats.spearmanr(score, gain).statistic)
    slope = masks.slope(score, gain, task).estimate
    assert slope == pytest.approx(stats.linregress(score, gain).slope)
    signs = [
        (score[i] - score[j]) * (gain[i] - gain[j])
        for i in range(len(task))
        for j in range(i)
        if (task[i], size[i]) == (task[j], size[j])
    ]
    agreement = sum(sign > 0 for sign in signs) / sum(sign != 0 for sign in signs)
    assert masks.agreement(score, gain, task, size).estimate == pytest.approx(agreement)


def test_components_that_always_come_together_are_not_identified():
    design = np.tile([[1.0, 1, 0], [0, 0, 1]], (10, 1))
    fit = masks.regress(design, np.tile([0.4, 0.1], 10), np.repeat(np.arange(10), 2))
    assert fit.rank == 2
    assert [each.estimate for each in fit.coefficients] == [None, None, pytest.approx(0.1)]


def test_intervals_cover_although_rows_share_a_baseline():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        design, gain, task, _ = ranking_coverage.masked_runs(rng, 10, 30, (4,))
        error = gain - design @ ranking_coverage.WORTH
        covered.append(ranking_coverage.holds(masks.mean(error, task), 0))
    assert 0.88 <= np.mean(covered) < 1


def test_a_quick_run_of_the_coverage_simulation():
    truth = ranking_coverage.population(draws=20_000)
    found = ranking_coverage.simulate(10, 8, truth)
    assert np.mean([share for name, share in found.items() if "covered" in name]) > 0.88
    assert found["passed: true ranking, 20 subsets"] > 0.8
    assert found["passed: shuffled ranking, 20 subsets"] < 0.3


@pytest.mark.parametrize("tasks", [10, 40, 200])
@pytest.mark.parametrize("sign", [1, -1])
def test_skewed_differences_are_covered(tasks, sign):
    samples = sign * (np.random.default_rng(0).lognormal(0, 1, (1000, tasks)) - 1)
    truth = sign * (np.exp(0.5) - 1)
    assert np.mean([ranking_coverage.holds(clusters.paired(x), truth) for x in samples]) > 0.945


def test_a_long_tail_widens_its_own_side_and_the_p_value_agrees():
    values = 2 - np.random.default_rng(1).lognormal(0, 1, 20)
    for find in (clusters.paired, lambda x, **more: clusters.crossed(np.c_[x, x + 0.1], **more)):
        found = find(values)
        assert found.estimate - found.low > 1.2 * (found.high - found.estimate)
        assert find(values, alpha=found.p).low == pytest.approx(0, abs=1e-9)
        assert find(-values, alpha=find(-values).p).high == pytest.approx(0, abs=1e-9)


def test_flips_have_no_tail():
    # The exact sign test gives 0.016 for seven flips in one direction.
    assert clusters.paired(np.r_[np.ones(7), np.zeros(3)]).above(0)
