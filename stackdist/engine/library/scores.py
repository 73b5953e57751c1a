"""Imported columns of any kind as probabilities, and how good they are."""

from typing import Any

import numpy as np
from scipy.special import logit, softmax
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stackdist.engine.data import Data
from stackdist.engine.worker.family import as_stored
from stackdist.errors import InputError, listing
from stackdist.tables.predictions import Predictions
from stackdist.tables.probabilities import REMEDY, first_fault, floored

KINDS = ("probabilities", "logits", "ranks", "values")
# Near-perfect: at most this share of the errors that guessing makes, in classes or in ordering.
_LEAKED_ERRORS, _LEAKED_ORDERING = 2e-3, 2e-5
_LEAKED_VARIANCE = 1e-5


def checked_columns(file: Predictions, rows: np.ndarray, kind: str | None, who: str) -> np.ndarray:
    """The file's `rows`: probabilities (n, K), or for ranks and values, scores to learn from.

    Regression has no `kind`, and its values (n, 1) stay as they are.
    """
    values = file.values[rows]
    if values.shape[1] == 1 and kind:
        other = {"probabilities": 1 - values, "logits": np.zeros_like(values)}.get(kind, -values)
        values = np.hstack([values, other] if file.of_class == 0 else [other, values])
    if fault := first_fault(values[:, None], kind == "probabilities"):
        _, wrong, what = fault
        where = f"rows {listing(rows[wrong] + 1)}"
        where = where if file.ids is None else f"ids {listing(file.ids.iloc[rows[wrong]])}"
        remedy = f"{REMEDY} Or declare its kind: logits, ranks or values."
        raise InputError(
            f"{who} {what} in {len(wrong):,} of {len(rows):,} rows ({where}). "
            + ("Give a number in every cell." if "missing" in what else remedy)
        )
    if kind == "ranks":  # Files of different lengths rank on different scales.
        return logit(rankdata(values, axis=0) / (len(values) + 1))
    if kind in ("values", None):
        return values
    return floored(softmax(values, axis=1) if kind == "logits" else values)


def as_probabilities(
    oof: np.ndarray, test: np.ndarray | None, data: Data
) -> tuple[np.ndarray, np.ndarray | None]:
    """Scores through a logistic regression, which is cross-fitted as a second layer would be."""
    covered, n_classes = data.folds().covered, data.width
    codes = data.dataset.y[covered]

    def predict(train: Any, *tables: np.ndarray) -> list[np.ndarray]:
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        model.fit(oof[train], codes[train])
        sizes = n_classes, len(codes[train])
        return [as_stored(model.predict_proba(X), model.classes_, *sizes) for X in tables]

    crossed, *tests = predict(slice(None), oof, *([] if test is None else [test]))
    for train, valid in data.folds(2).splits:
        train, valid = covered.searchsorted(train), covered.searchsorted(valid)
        (crossed[valid],) = predict(train, oof[valid])
    return crossed, tests[0] if tests else None


def assess(probabilities: np.ndarray, codes: np.ndarray) -> dict[str, bool]:
    """Whether predictions (n, K) are too good to be true, as good as guessing, or far worse."""
    counts = np.bincount(codes, minlength=probabilities.shape[1])
    if counts.max() == len(codes):
        return {"leaked": False, "useless": False, "backwards": False}
    own_ranks = rankdata(probabilities, axis=0)[np.arange(len(codes)), codes]
    right = (own_ranks.sum() - (counts * (counts + 1) / 2).sum()) / (counts @ (len(codes) - counts))
    errors = (probabilities.argmax(axis=1) != codes).sum() / (len(codes) - counts.max())
    chance_spread = (12 * (len(codes) - counts.max())) ** -0.5  # of `right`, which is an AUC
    return {
        "leaked": bool(errors <= _LEAKED_ERRORS or 2 * (1 - right) <= _LEAKED_ORDERING),
        "useless": bool(right < 0.5 + 2 * chance_spread),
        "backwards": bool(right < 0.5 - 8 * chance_spread),
    }


def assess_values(values: np.ndarray, y: np.ndarray) -> dict[str, bool]:
    """The same for a regression's predictions (n, 1)."""
    agreement = np.corrcoef(values[:, 0], y)[0, 1] if values.std() and y.std() else 0
    return {
        "leaked": bool(np.mean((values[:, 0] - y) ** 2) <= _LEAKED_VARIANCE * y.var()),
        "useless": bool(agreement < 2 / np.sqrt(len(y))),
        # By medians, which a few wild predictions do not move.
        "backwards": bool(
            np.median(np.abs(values[:, 0] - y)) > 2 * np.mean(np.abs(y - np.median(y)))
        ),
    }
