import numpy as np
import pandas as pd
import pytest
from helpers import Probe, guesses, make_frame
from scipy.stats import sem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit
from sklearn.naive_bayes import GaussianNB

from stackdist import Dataset, InputError, Member, plan_stack
from stackdist.blend import ModelWeights

LAYERS = [{"nb": GaussianNB(), "linear": LogisticRegression()}, {"top": ModelWeights()}]


def losses(predictions, target):
    return -np.log(predictions.to_numpy()[pd.get_dummies(target).to_numpy()])


def test_the_gain_has_a_paired_standard_error(stack, train):
    run = stack(LAYERS)
    best, top = (
        losses(run.oof_predictions(n), train.target) for n in (run.best_member.name, "top")
    )
    assert run.gain == pytest.approx((best - top).mean(), abs=1e-6)
    assert run.gain_error == pytest.approx(sem(best - top), rel=0.3)


def test_a_nested_score_is_that_of_stacks_which_never_saw_the_fold(stack, train, tmp_path):
    cv, fold = KFold(3), np.arange(240) // 80
    data = Dataset.from_frame(train, "target")
    planned = plan_stack(LAYERS, data, cv=cv, nested=True, store=tmp_path / "store")
    run, found = stack(LAYERS, cv=cv, nested=True), []
    for inside, outside in cv.split(train):
        rows = train.iloc[outside].drop(columns="target")
        inner = PredefinedSplit(fold[inside])
        alone = stack(LAYERS, train.iloc[inside], test=rows, cv=inner, store="other")
        found.append(alone.test_predictions())
    assert run.score == pytest.approx(log_loss(train.target, pd.concat(found)), abs=1e-6)
    assert run.cross_fitted_score == stack(LAYERS, cv=cv).score != run.score
    assert run.fits_run == sum(step.fits_to_run for step in planned) == 10 + 3 * 7
    assert stack(LAYERS, cv=cv, nested=True).fits_run == 0


def test_a_holdout_nests_a_holdout_but_no_import(stack, train):
    cv = ShuffleSplit(1, test_size=0.3, random_state=0)
    assert stack(LAYERS, cv=cv, nested=True).members[0].fits_run == 4
    with pytest.raises(InputError, match="cannot be refitted"):
        stack([{"team": Member(oof=guesses(train))}], cv=cv, nested=True, test=None)


def test_a_nested_run_says_that_imports_are_not_refitted(stack, train):
    run = stack([{"nb": GaussianNB(), "team": Member(oof=guesses(train))}], nested=True, test=None)
    assert run.members[1].score == pytest.approx(log_loss(train.target, guesses(train).iloc[:, :3]))
    assert "'team' cannot be refitted" in run.notes[-1]


def test_a_member_that_fails_has_no_nested_score(stack):
    run = stack([{**LAYERS[0], "bad": Probe(fault="raise")}], nested=True)
    assert [member.score is None for member in run.members] == [False, False, True, False]


def test_a_blend_of_noise_looks_good_only_on_its_own_rows(stack):
    train = make_frame(90)
    files = [guesses(train, skill=0, seed=seed) for seed in range(60)]
    run = stack([{f"m{i}": Member(oof=f) for i, f in enumerate(files)}], train, test=None)
    X = np.hstack([file.iloc[:, :3] for file in files])
    own = log_loss(train.target, ModelWeights().fit(X, train.target).predict_proba(X))
    assert own + 0.04 < np.log(3) < run.score + 0.02
