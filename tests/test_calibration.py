import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support import made_up_dataset, made_up_run

from cvmlib.data.tasks import THREE_GROUPS
from cvmlib.stats.calibration import (
    Calibration,
    calibrate,
    log_loss,
    probability_columns,
    reliability,
)
from cvmlib.training.settings import Settings


def overconfident(size):
    return made_up_run(
        Settings(task="six", folds=5), made_up_dataset(size=size), noise=1.2
    ).predictions


def test_the_fit_agrees_with_statsmodels():
    rows = overconfident(200)
    probabilities = probability_columns(rows)
    fit = Calibration.fit(probabilities, rows["true"].to_numpy())
    ours = fit.apply(probabilities, mix=fit.counts)
    score = probabilities @ np.arange(1, 7)[:, None]
    theirs = (
        OrderedModel(rows["true"], score, distr="logit").fit(method="bfgs", disp=False).predict()
    )
    np.testing.assert_allclose(probability_columns(ours), theirs, atol=0.005)


def test_on_unseen_images_it_is_calibrated_and_covers_90_percent():
    rows = overconfident(400)
    test = calibrate(rows, own_mix=True)[0].query("split == 'test'")
    assert log_loss(test) < log_loss(rows.query("split == 'test'"))
    covered = test["true"].between(test["low"], test["high"])
    by_group = covered.groupby(THREE_GROUPS.classes_of(test["true"])).mean()
    assert list(by_group) == pytest.approx([0.9] * 3, abs=0.035)
    bins = reliability(test).query("claims > 500")
    assert (bins["stated"] - bins["observed"]).abs().max() < 0.06


def test_another_mix_gives_the_probabilities_of_a_fit_to_that_mix():
    rows = overconfident(400)
    fit = Calibration.fit(probability_columns(rows), rows["true"].to_numpy())
    young = rows.loc[rows.index.repeat(np.array([6, 6, 6, 1, 1, 1])[rows["true"] - 1])]
    mix = np.bincount(young["true"])[1:]
    stated = {
        name: probability_columns(fit.apply(probability_columns(young), given)).mean(0)
        for name, given in {"own": mix, "default": None, "fitted": fit.counts}.items()
    }
    off = {name: np.abs(shares - mix / mix.sum()).sum() for name, shares in stated.items()}
    assert off["own"] < 0.05 < off["default"] < off["fitted"]


@pytest.mark.parametrize("split", ["test", "fold2"])
def test_no_image_is_calibrated_on_its_own_label(split):
    rows = overconfident(5)
    chosen = rows["split"] == split
    relabelled = rows.assign(true=rows["true"].mask(chosen, 1))
    before, after = (
        calibrate(table)[0][chosen].drop(columns="true") for table in (rows, relabelled)
    )
    assert before.equals(after)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=30))
def test_few_images_and_absent_stages_still_give_a_distribution_and_a_range(stages):
    answers = Calibration.fit(np.eye(6)[np.array(stages) - 1], np.array(stages)).apply(np.eye(6))
    assert probability_columns(answers).min() >= 0
    assert probability_columns(answers).sum(1) == pytest.approx(1)
    assert answers["predicted"].between(answers["low"], answers["high"]).all()
    if len(stages) < 9:
        assert (answers["high"] - answers["low"] == 5).all()
