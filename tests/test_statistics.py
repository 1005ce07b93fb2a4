from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulate_coverage import TEST, simulate
from sklearn import metrics as reference

from cvmlib.stats import bootstrap, inference, metrics
from cvmlib.stats.ceiling import perfect_reader

PAIRS = st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=1, max_size=40)


@pytest.mark.filterwarnings("ignore")
@given(PAIRS)
def test_metrics_agree_with_scikit_learn_also_where_classes_are_absent(pairs):
    (true, predicted), labels = zip(*pairs, strict=True), [1, 2, 3, 4, 5, 6]
    counts = metrics.confusion(true, predicted, 6)
    assert metrics.scores(counts) == pytest.approx(
        {
            "Accuracy": reference.accuracy_score(true, predicted),
            "Macro-F1": reference.f1_score(true, predicted, labels=labels, average="macro"),
            "MAE": reference.mean_absolute_error(true, predicted),
            "QWK": reference.cohen_kappa_score(true, predicted, labels=labels, weights="quadratic"),
        },
        nan_ok=True,
    )
    by_class = reference.precision_recall_fscore_support(
        true, predicted, labels=labels, zero_division=np.nan
    )
    ours = [metrics.precision(counts), metrics.recall(counts), metrics.f1(counts)]
    np.testing.assert_allclose(ours, by_class[:3])


@pytest.mark.parametrize(
    ("classifier", "expected"),
    [
        (metrics.majority_classifier, [0.633, 0.259, 0.467, 0]),
        (metrics.random_classifier, [0.482, 0.333, 0.644, 0]),
    ],
)
def test_reference_classifiers_match_the_paper(classifier, expected):
    scores = metrics.scores(classifier([15, 40, 95]))
    assert list(scores.values()) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("share", "interval"),
    [
        (0.608, (0.528, 0.682)),
        (0.617, (0.537, 0.691)),
        (0.591, (0.511, 0.666)),
        (0.598, (0.518, 0.673)),
        (0.633, (0.553, 0.706)),
    ],
)
def test_wilson_matches_the_paper(share, interval):
    assert inference.wilson_interval(share, 150) == pytest.approx(interval, abs=5e-4)


def test_t_interval_matches_the_paper():
    scores = 0.507 + 0.045 * stats.zscore(np.arange(8), ddof=1)
    assert inference.t_interval(scores) == pytest.approx((0.469, 0.545), abs=5e-4)


def test_holm_matches_the_paper_and_counts_untested_contrasts():
    assert inference.holm([0.01, 0.04, 0.44]) == pytest.approx([0.03, 0.08, 0.44])
    assert inference.holm([0.01, np.nan, np.nan]) == pytest.approx(
        [0.03, np.nan, np.nan], nan_ok=True
    )


@pytest.mark.parametrize(("h", "p"), [(6.38, 0.095), (7.74, 0.052), (7.20, 0.066), (2.87, 0.412)])
def test_kruskal_wallis_matches_the_paper(h, p):
    ranks = np.random.default_rng(0).random((20_000, 32)).argsort(1).reshape(-1, 4, 8) + 1
    by_formula = 12 / (32 * 33) * (ranks.sum(2) ** 2 / 8).sum(1) - 3 * 33
    nearest = ranks[np.abs(by_formula - h).argmin()]
    assert inference.kruskal_wallis(list(nearest)) == pytest.approx((h, p), abs=6e-3)


def test_two_seeds_an_arm_get_an_exact_p():
    # Of the 90 ways to deal six values into three pairs, six are this extreme.
    assert inference.kruskal_wallis([[1, 2], [3, 4], [5, 6]])[1] == pytest.approx(6 / 90)


@given(*[st.lists(st.integers(0, 6), min_size=2, max_size=5)] * 2)
def test_mann_whitney_agrees_with_listing_every_split(first, second):
    ranks = stats.rankdata(first + second)
    sums = np.array([sum(chosen) for chosen in combinations(ranks, len(first))])
    expected = (sums >= ranks[: len(first)].sum()).mean() if np.ptp(ranks) else np.nan
    assert inference.mann_whitney(first, second, "greater") == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "arms", [[[0.1], [0.9]], [[0.3, 0.3], [0.1 + 0.2, 0.3]], [[1, np.nan], [2, 3]]]
)
def test_one_seed_ties_and_undefined_scores_give_no_p(arms):
    assert np.isnan(inference.mann_whitney(*arms))
    assert np.isnan(inference.kruskal_wallis(arms)).all()


STAGES = np.array([1] * 2 + [4] * 58 + [5] * 140)


def accuracy_of(predicted):
    predicted, weights = np.atleast_2d(predicted), bootstrap.image_weights(STAGES)
    return bootstrap.resample(STAGES, predicted, 6, range(len(predicted)), weights).estimate(
        metrics.accuracy
    )


def test_every_resample_keeps_each_stages_count():
    weights = bootstrap.image_weights(STAGES)
    for stage in (1, 4, 5):
        np.testing.assert_allclose(weights[:, stage == STAGES].sum(1), sum(stage == STAGES), 1e-5)


def test_a_patients_images_are_drawn_together_even_across_stages():
    weights = bootstrap.image_weights(np.array([4, 5, 4, 4, 5, 5]), groups=list("aabcde"))
    assert (weights[:, 0] == weights[:, 1]).all()
    assert (weights[:, 0] != weights[:, 2]).any()


def test_a_stages_only_image_still_varies():
    stages = np.array([1, 2, 3, 4, 4, 4, 5, 5, 5, 6, 6])
    is_right = stages > 3
    accuracies = bootstrap.image_weights(stages) @ is_right / len(stages)
    assert accuracies.std() == pytest.approx(stats.sem(is_right), rel=0.03)


def test_the_variance_of_a_few_images_is_not_understated():
    values = np.array([0, 1, 5])
    means = bootstrap.image_weights(np.ones(3)) @ values / 3
    assert means.std() == pytest.approx(stats.sem(values), rel=0.03)


def test_intervals_cover_only_if_patients_are_resampled():
    def coverage(by_patient):
        covered = simulate(TEST, repeats=3, studies=60, by_patient=by_patient)
        return covered["trained"].mean()

    assert coverage(by_patient=False) < 0.88 < 0.91 < coverage(by_patient=True)


def test_concordance_is_the_area_under_the_curve_in_every_resample():
    random = np.random.default_rng(0)
    true = random.integers(1, 3, 60)
    scores, weights = (true + random.normal(size=60)).round(), bootstrap.image_weights(true)[:3]
    ours = bootstrap.concordance(true, scores[None], [0], weights)
    theirs = [reference.roc_auc_score(true, scores, sample_weight=w) for w in [None, *weights]]
    assert [ours.value, *ours.replicates] == pytest.approx(theirs)
    assert bootstrap.concordance(
        np.arange(1, 4), np.array([[1, 3, 2]]), [0], weights[:, :3] + 1
    ).value == pytest.approx(2 / 3)


def test_the_ceiling_is_what_the_truth_scores_against_slipping_labels():
    random = np.random.default_rng(0)
    true = random.choice(6, 4000, p=[0.05, 0.05, 0.1, 0.25, 0.4, 0.15]) + 1
    first, second = (true + random.choice([-1, 0, 1], (2, 4000), p=[0.1, 0.8, 0.1])).clip(1, 6)
    ceiling = perfect_reader(np.bincount(first)[1:], metrics.confusion(first, second, 6))
    for name, score in metrics.scores(metrics.confusion(first, true, 6)).items():
        assert ceiling.estimate(metrics.METRICS[name]).value == pytest.approx(score, abs=0.02)


def test_a_detectable_difference_is_found_four_times_in_five():
    errors = np.random.default_rng(0).normal(0, 0.03, 2000)
    size = bootstrap.Estimate(0, errors).detectable
    found = [bootstrap.Estimate(size + luck, size + luck + errors).low > 0 for luck in errors]
    assert np.mean(found) == pytest.approx(0.8, abs=0.03)


def test_the_bootstrap_agrees_with_scipys():
    predicted = np.where(np.random.default_rng(0).random(200) < 0.7, STAGES, 6)
    right = predicted == STAGES
    theirs = stats.bootstrap(
        (right[STAGES == 4], right[STAGES == 5]),
        lambda a, b: (right[0] + a.sum() + b.sum()) / 200,
        method="percentile",
        rng=0,
    )
    assert accuracy_of(predicted).interval == pytest.approx(theirs.confidence_interval, abs=0.011)


def test_differences_are_paired_and_seeds_are_resampled():
    noisy = np.where(np.arange(200) % 2, STAGES, 6)
    assert (accuracy_of(noisy) - accuracy_of(noisy)).interval == (0, 0)
    assert accuracy_of([STAGES, np.full(200, 6)]).interval == (0, 1)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.01, 0.2, "higher"),
        (-0.2, -0.01, "lower"),
        (-0.04, 0.04, "equivalent"),
        (-0.01, 0.1, "inconclusive"),
    ],
)
def test_verdicts(low, high, verdict):
    assert bootstrap.Estimate(0, np.linspace(low, high, 100), margin=0.05).verdict == verdict
