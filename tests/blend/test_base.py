"""What holds for every blender."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from helpers import make_members
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError
from stackdist.blend import (
    Calibrated,
    ClassWeights,
    FixedBlend,
    GreedySelection,
    LogLinearPool,
    ModelWeights,
)

PLAIN = [ModelWeights(), ClassWeights(), LogLinearPool(), GreedySelection(n_steps=10)]
FIXED = [FixedBlend(method=method) for method in ("arithmetic", "geometric", "rank")]
CALIBRATED = [Calibrated(method=m) for m in ("isotonic", "sigmoid", "temperature", "matrix")]
every = pytest.mark.parametrize("blender", PLAIN + FIXED + CALIBRATED, ids=repr)


def members(n_classes=3, n_rows=300, sharpness=(0.5, 1, 2)):
    return make_members(np.random.default_rng(1), n_rows, 4, n_classes, sharpness)


@every
@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_beats_chance_and_survives_cloning_and_pickling(blender, n_classes):
    given, y = members(n_classes)
    X, labels = np.hstack(given), np.array(list("wxyz"))[y]
    assert cross_val_score(blender, X, labels, scoring="neg_log_loss").mean() > -np.log(n_classes)
    fitted = clone(blender).fit(X, labels)
    assert is_classifier(fitted)
    assert fitted.score(X, labels) > 0.6
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(X), fitted.predict_proba(X))


@every
def test_no_class_gets_zero_even_from_members_that_are_certain(blender):
    y = np.arange(60) % 3
    X = np.hstack([np.eye(4)[y], np.eye(4)[np.where(np.arange(60) < 5, 0, y)]])
    found = clone(blender).set_params(n_classes=4).fit(X, y).predict_proba(np.tile(np.eye(4), 2))
    assert found.astype(np.float32).min() > 0
    np.testing.assert_allclose(found.sum(axis=1), 1)


@pytest.mark.parametrize("blender", PLAIN + FIXED, ids=repr)
def test_a_sample_weight_counts_as_repeated_rows(blender):
    given, y = members()
    X, times = np.hstack(given), np.arange(300) % 4
    weighted = clone(blender).fit(X, y, sample_weight=times)
    repeated = clone(blender).fit(X.repeat(times, axis=0), y.repeat(times))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("blender", CALIBRATED, ids=repr)
def test_weights_reach_the_calibration(blender):
    given, y = members()
    X = np.hstack(given)
    plain, tilted = (clone(blender).fit(X, y, w) for w in (None, np.where(y == 0, 9, 1)))
    assert log_loss(y, tilted.predict_proba(X), sample_weight=y == 0) < log_loss(
        y, plain.predict_proba(X), sample_weight=y == 0
    )
    kept = np.arange(300) % 5 > 0
    ignored, absent = clone(blender).fit(X, y, kept), clone(blender).fit(X[kept], y[kept])
    np.testing.assert_allclose(ignored.predict_proba(X), absent.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("blender", [*PLAIN, FIXED[2], Calibrated(cv=2)], ids=repr)
def test_a_zarr_array_on_workers_gives_the_answer_in_memory(blender, client, tmp_path):
    given, y = members()
    X, weights = np.hstack(given), np.arange(300) % 3 + 0.5
    stored = zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(110, 5))
    with client.as_current():
        found = clone(blender).fit(stored, y, weights).predict_proba(da.from_zarr(stored))
    np.testing.assert_allclose(found, clone(blender).fit(X, y, weights).predict_proba(X), atol=1e-5)


def test_chunks_of_many_pieces_keep_their_rows_in_order():
    given, y = members(n_rows=60_000)
    X, weights = np.hstack(given), np.arange(60_000) % 7
    chunked = da.from_array(X, ((25_000, 0, 35_000), 12))
    found = ModelWeights().fit(chunked, y, weights).predict_proba(chunked)
    np.testing.assert_allclose(found, ModelWeights().fit(X, y, weights).predict_proba(X))
    X[59_000, 4] = 7
    with pytest.raises(InputError, match=r"Member 1 .* rows 59000,"):
        ModelWeights().fit(da.from_array(X, (25_000, 12)), y)


@every
def test_two_classes_may_have_one_column_per_member(blender):
    given, y = members(2)
    both, second = np.hstack(given), np.hstack(given)[:, 1::2]
    expected = clone(blender).fit(both, y).predict_proba(both)
    np.testing.assert_allclose(
        clone(blender).fit(second, y).predict_proba(second), expected, atol=1e-4
    )


def test_it_is_a_final_estimator_for_scikit_learn():
    X, y = make_classification(random_state=0)
    stack = StackingClassifier([("a", GaussianNB()), ("b", LogisticRegression())], ModelWeights())
    assert stack.fit(X, y).final_estimator_.weights_.shape == (2,)


@pytest.mark.parametrize("blender", [ModelWeights(), GreedySelection(), *FIXED], ids=repr)
@pytest.mark.parametrize("digits", [0, 2])
def test_regression(blender, digits):
    rng = np.random.default_rng(0)
    y = rng.normal(500, 50, 400).round(digits)
    X = y[:, None] + rng.normal(0, 20, (400, 4))
    fitted = clone(blender).fit(X, y)
    assert is_regressor(fitted)
    assert not hasattr(fitted, "predict_proba")
    assert np.std(fitted.predict(X) - y) < 12


@pytest.mark.parametrize("blender", [ClassWeights(), LogLinearPool(), Calibrated()], ids=repr)
def test_regression_is_refused_where_it_has_no_meaning(blender):
    with pytest.raises(InputError, match="For regression use ModelWeights"):
        blender.fit([[1.5], [2.5]], [1.2, 2.2])


@pytest.mark.parametrize("flat", [False, True])
def test_members_and_classes_are_matched_by_name(flat):
    given, y = members()
    labels = np.array(["no", "odd", "yes"])[y]
    frames = {f"m{i}": pd.DataFrame(p, columns=["no", "odd", "yes"]) for i, p in enumerate(given)}
    frames["m1"] = frames["m1"][["yes", "no", "odd"]]

    def table(names):
        picked = {name: frames[name] for name in names}
        return (
            pd.concat([f.add_prefix(f"{n}_") for n, f in picked.items()], axis=1)
            if flat
            else picked
        )

    expected = ClassWeights().fit(np.hstack(given), labels)
    named = ClassWeights().fit(table(frames), labels)
    found = named.predict_proba(table(reversed(frames)))
    np.testing.assert_allclose(found, expected.predict_proba(np.hstack(given)))
    assert named.weight_table().loc["m1", "yes"] == expected.weights_[1, 2]
    with pytest.raises(InputError, match="order of unnamed ones is unclear"):
        named.predict_proba(given[0].repeat(4, axis=1))
    with pytest.raises(InputError, match="Pass the same members"):
        named.predict_proba(table(["m0", "m1"]))


GOOD = [[0.2, 0.3, 0.5]] * 3


@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        (np.ones((3, 4)) / 4, None, "4 columns, which is not 3 for each member"),
        ({"a": GOOD, "b": [[0.5, 0.5]] * 3}, None, "'b' of X has 2 columns, not 3"),
        ({"a": GOOD, "b": [*GOOD[:2], [2, -1, 0]]}, None, "'b' .* between 0 and 1 in rows 2,"),
        ({"a": [[np.nan, 1, 0], *GOOD[:2]]}, None, "'a' of X is missing or infinite in rows 0,"),
        (
            np.hstack([GOOD, np.ones((3, 3))]),
            None,
            "Member 1 of X does not sum to 1 in rows 0, 1, 2",
        ),
        ({"a": pd.DataFrame(GOOD, columns=["0", "1", "7"])}, None, "Name one column after each"),
        ({"a": GOOD, "b": GOOD[:2]}, None, "do not have the same rows"),
        (GOOD, [0, 0, 0], "zero in all rows"),
        (GOOD, [1, -1, 1], "negative or missing in rows 1,"),
        (GOOD[:2], None, "y has 3 rows and X has 2"),
    ],
)
def test_bad_input_is_refused_by_member_and_row(X, weights, message):
    with pytest.raises(InputError, match=message):
        ModelWeights().fit(X, [0, 1, 2], weights)


def test_faulty_pairs_are_not_taken_for_single_columns():
    given, y = members(2)
    with pytest.raises(InputError, match="Member 0 of X does not sum to 1"):
        ModelWeights().fit(np.hstack(given) * 0.8, y)
