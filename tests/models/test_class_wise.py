import numpy as np
import pytest
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from stackdist import Dataset, InputError, Member
from stackdist.models import ClassDistances, ClassWise

RNG = np.random.default_rng(0)
FIRST = {"near": ClassDistances(), "pca": PCA(2), "nb": GaussianNB()}


def test_few_rows_of_many_classes_are_enough_to_learn_whom_to_trust():
    y = RNG.integers(40, size=1200)
    good = softmax(3 * np.eye(40)[y] + RNG.normal(size=(1200, 40)), axis=1)
    X = np.hstack([good, softmax(RNG.normal(size=(1200, 40)), axis=1)])
    ours = ClassWise(LogisticRegression(), n_classes=40).fit(X[:200], y[:200])
    flat = LogisticRegression().fit(np.log(X[:200]), y[:200])
    assert ours.score(X[200:], y[200:]) > flat.score(np.log(X[200:]), y[200:]) + 0.2
    assert log_loss(y[200:], ours.predict_proba(X[200:])) < 0.8 * log_loss(y[200:], good[200:])


def test_it_reads_distances_class_by_class():
    y = np.arange(1500) % 5
    rows = 3 * np.eye(5)[y] + RNG.normal(size=(1500, 5))
    X = np.c_[
        np.full((1000, 5), 0.2), ClassDistances().fit(rows[:500], y[:500]).transform(rows[500:])
    ]
    fitted = ClassWise(LogisticRegression(), n_classes=5, widths=[5, 18]).fit(X[:100], y[500:600])
    assert fitted.score(X[100:], y[600:]) > 0.85


def test_a_stack_tells_it_the_classes_and_its_inputs_widths(stack, train, test):
    run = stack([FIRST, {"top": ClassWise(LogisticRegression())}], cv=KFold(3))
    oof, rows = (
        np.hstack([get(n) for n in FIRST]) for get in (run.oof_predictions, run.test_predictions)
    )
    alone = ClassWise(LogisticRegression(), n_classes=3, widths=[12, 2, 3])
    alone.fit(oof, np.unique(train.target, return_inverse=True)[1])
    np.testing.assert_allclose(run.test_predictions(), alone.predict_proba(rows), atol=1e-4)
    np.testing.assert_allclose(run.predict(test), run.test_predictions(), atol=1e-6)


def test_what_it_cannot_do_is_refused_before_any_fit(stack, train):
    with pytest.raises(InputError, match="cannot read the table"):
        stack([FIRST, {"top": Member(ClassWise(GaussianNB()), inputs=["*", "raw"])}])
    weighted = Dataset.from_frame(train.assign(w=1 + np.arange(240) % 2), "target", weight="w")
    with pytest.raises(InputError, match="cannot take sample weights"):
        stack([FIRST, {"top": ClassWise(KNeighborsClassifier())}], weighted)
