"""Random tables, splitters and layers, against a stacker that is only loops and arrays."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn import model_selection as splitters
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stackdist import Dataset, fit_stack

SPLITTERS = [
    splitters.KFold(3, shuffle=True, random_state=0),
    splitters.GroupKFold(3),
    splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    splitters.ShuffleSplit(3, test_size=0.5, random_state=0),
    splitters.TimeSeriesSplit(4),
]
SMOOTH = LogisticRegression(tol=1e-10, max_iter=1000)
CLASSIFIERS = [GaussianNB(), KNeighborsClassifier(3), make_pipeline(StandardScaler(), SMOOTH)]
REGRESSORS = [LinearRegression(), KNeighborsRegressor(3), make_pipeline(StandardScaler(), Ridge())]


def predicted(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)[:, None]


def naive(layers, X, y, new, splits):
    """The last member's out-of-fold predictions, and those for new rows."""
    known = np.arange(len(y))
    for depth, layer in enumerate(layers):
        covered, found = np.unique(np.concatenate([valid for _, valid in splits])), []
        for member in layer.values():
            models = [clone(member).fit(X[train], y[train]) for train, _ in splits]
            folds = np.full(
                (len(splits), len(y), predicted(models[0], X[known[:1]]).shape[1]), np.nan
            )
            for own, model, (_, valid) in zip(folds, models, splits, strict=True):
                own[valid] = predicted(model, X[valid])
            oof = folds[0]
            oof[covered] = np.nanmean(folds[:, covered], axis=0)
            if depth or len(covered) < len(known):
                models = [clone(member).fit(X[known], y[known])]
            found.append((oof, np.mean([predicted(model, new) for model in models], axis=0)))
        X, new = map(np.hstack, zip(*found, strict=True))
        known, cut = covered, ([rows[np.isin(rows, covered)] for rows in s] for s in splits)
        splits = [(train, valid) for train, valid in cut if len(train)]
    return X[known], new


@settings(max_examples=20, phases=[Phase.generate])
@given(
    st.integers(0, 999),
    st.sampled_from([0, 2, 3]),
    st.sampled_from(SPLITTERS),
    st.lists(st.integers(0, 2), min_size=1, max_size=3),
    st.integers(0, 2),
)
def test_a_stack_is_what_plain_loops_give(client, seed, n_classes, splitter, picks, n_later):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(90, 150), rng.integers(1, 5)
    y = np.arange(n_rows) % n_classes if n_classes else rng.normal(size=n_rows)
    X, new = rng.normal(size=(n_rows, n_columns)) + y[:, None], rng.normal(size=(9, n_columns))
    groups = pd.factorize(rng.integers(12, size=n_rows))[0] if "Group" in repr(splitter) else None
    pool, top = (CLASSIFIERS, SMOOTH) if n_classes else (REGRESSORS, Ridge())
    layers = [{f"m{n}": pool[pick] for n, pick in enumerate(picks if n_later else picks[:1])}]
    layers += [{f"top{n}": top} for n in range(n_later)]
    with TemporaryDirectory() as store:
        dataset = Dataset.from_arrays(X, y, group=groups)
        run = fit_stack(
            layers, dataset, new, cv=splitter, store=store, client=client, progress=False
        )
        oof, tested = naive(layers, X, y, new, list(splitter.split(X, y, groups)))
        np.testing.assert_allclose(run.oof_predictions(), oof, atol=1e-5)
        np.testing.assert_allclose(run.test_predictions(), tested, atol=1e-5)
        np.testing.assert_allclose(run.predict(new), tested, atol=1e-5)
