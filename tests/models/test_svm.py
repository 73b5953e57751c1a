import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from stackdist.models import PairwiseSVC


@pytest.mark.parametrize(("n_classes", "margin"), [(2, -0.02), (8, 0.05)])
def test_it_is_as_good_as_one_against_the_rest_and_better_with_many_classes(n_classes, margin):
    X, y = make_classification(1200, 40, n_informative=25, n_classes=n_classes, random_state=0)
    ours, theirs = (
        log_loss(y[800:], model.fit(X[:800], y[:800]).predict_proba(X[800:]))
        for model in (PairwiseSVC(), CalibratedClassifierCV(SVC(), ensemble=False))
    )
    assert ours < theirs - margin


def test_a_class_of_one_row_keeps_its_column():
    X, y = make_classification(60, random_state=0)
    found = PairwiseSVC().fit(X, np.append(y[:-1], 5)).predict_proba(X)
    assert found.shape == (60, 3)
    assert 0 < found[:, 2].min() <= found[:, 2].mean() < 0.1
