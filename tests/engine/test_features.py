"""Members that give features in place of predictions."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import OneHotEncoder

from stackdist import InputError, Member
from stackdist.blend import ModelWeights
from stackdist.models import ClassDistances

FIRST = {"near": ClassDistances(random_state=0), "nb": GaussianNB()}


def test_features_are_cross_fitted_read_by_learners_and_skipped_by_blenders(stack, train, test):
    run = stack([FIRST, {"top": LogisticRegression(), "mix": ModelWeights()}], cv=KFold(3))
    X, near = train.filter(like="x"), run.oof_predictions("near").to_numpy()
    for a, b in KFold(3).split(X):
        expected = FIRST["near"].fit(X.iloc[a], train.target[a]).transform(X.iloc[b])
        np.testing.assert_allclose(near[b], expected, atol=1e-5)
    oof, rows = (
        np.hstack([get(n) for n in FIRST]) for get in (run.oof_predictions, run.test_predictions)
    )
    expected = LogisticRegression().fit(oof.astype(float), train.target).predict_proba(rows)
    np.testing.assert_allclose(run.test_predictions("top"), expected, atol=1e-5)
    assert (run.members[0].score, list(run.weights)) == (None, ["nb", "top", "mix"])
    np.testing.assert_allclose(run.predict(test), run.test_predictions(), atol=1e-6)
    assert [path.name for path in run.export("out")] == ["nb.oof.csv", "nb.test.csv"]


def test_features_whose_number_changes_fail_only_their_member(stack, train):
    frame = train.assign(x0=np.minimum(np.arange(240), 5))
    first = {
        "levels": Member(OneHotEncoder(handle_unknown="ignore"), columns="x0"),
        "nb": GaussianNB(),
    }
    run = stack([first, {"top": LogisticRegression()}], frame, cv=KFold(3))
    assert run.members[0].failure == "fold 2: it gave 6 features, where fold 1 gave 1."


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([{"pca": PCA(2)}], "cannot end the stack"),
        ([FIRST, {"mix": Member(ModelWeights(), inputs=["near", "nb"])}], "'near' gives features"),
    ],
)
def test_features_cannot_stand_for_predictions(stack, layers, message):
    with pytest.raises(InputError, match=message):
        stack(layers)
