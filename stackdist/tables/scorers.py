"""A scikit-learn scorer or a user's function, called as the built-in measures are.

Neither says what it takes or which way is better, so each is tried on good and on bad predictions.
"""

import inspect
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from stackdist.errors import cause


@dataclass(frozen=True, eq=False)
class Adapted:
    function: Callable[..., float]
    needs: str  # "values", "labels" or "probabilities"
    classes: np.ndarray | None = None  # as the function knows them
    one_column: bool = False  # whether it takes only the second class's probability

    def __call__(self, y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
        asks = weights is not None or "sample_weight" in _needed(self.function)
        weighted = {"sample_weight": weights} if asks else {}
        if self.classes is not None:
            y = self.classes[y]
            if self.needs == "labels":
                predicted = self.classes[predicted]
            else:
                predicted = predicted / predicted.sum(axis=1, keepdims=True, dtype=np.float64)
        if not _is_scorer(self.function):
            return self.function(y, predicted[:, 1] if self.one_column else predicted, **weighted)
        echo: Any = _ECHOES[self.needs]()
        echo.classes_ = self.classes
        return self.function(echo, predicted, y, **weighted)


def adapt(
    function: Callable[..., float], classes: np.ndarray | None, weighted: bool
) -> tuple[Adapted, bool]:
    """The first way of calling it that tells good from bad, and whether greater is better."""
    size = 20 if classes is None else max(20, 2 * len(classes))
    weights, faults = np.ones(size) if weighted else None, []
    y: Any = np.linspace(1, 2, size) if classes is None else np.arange(size) % len(classes)
    for way in _ways(function, classes):
        trials: list[Any] = [y * 1.01, y[::-1]] if classes is None else [y, (y - 1) % len(classes)]
        if way.needs == "probabilities" and classes is not None:
            trials = [0.8 * np.eye(len(classes))[each] + 0.2 / len(classes) for each in trials]
            trials[1][np.arange(size), y] /= 2
        try:
            with warnings.catch_warnings(action="ignore"):
                good, bad = (float(way(y, each, weights)) for each in trials)
        except Exception as error:
            faults += [] if "has none of the following" in str(error) else [cause(error)]
        else:
            if good < bad or good > bad:
                return way, good > bad
            faults.append(f"It gives {good} for good predictions and {bad} for bad ones.")
    raise ValueError(" ".join(dict.fromkeys(faults))[:400])


def _ways(function: Callable[..., float], classes: np.ndarray | None) -> Iterator[Adapted]:
    """Classes as typed come before 0..K-1, which `f1` and the like need in place of words."""
    if classes is None:
        yield Adapted(function, "values")
        return
    for known in (classes, np.arange(len(classes))):
        # A scorer that takes labels says so. A function might make something of either.
        if _is_scorer(function):
            yield Adapted(function, "labels", known)
        if len(classes) == 2:
            yield Adapted(function, "probabilities", known, one_column=True)
        yield Adapted(function, "probabilities", known)
        yield Adapted(function, "labels", known)


def _is_scorer(function: Callable[..., float]) -> bool:
    """A scorer takes an estimator, X and y."""
    return len({*_needed(function)} - {"sample_weight"}) == 3


def _needed(function: Callable[..., float]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]


class _Values(RegressorMixin, BaseEstimator):
    """A scorer asks an estimator for predictions. These answer with the question."""

    def predict(self, predicted: np.ndarray) -> np.ndarray:
        return predicted


class _Labels(ClassifierMixin, BaseEstimator):
    predict = _Values.predict


class _Probabilities(ClassifierMixin, BaseEstimator):
    def predict_proba(self, predicted: np.ndarray) -> np.ndarray:
        return predicted


_ECHOES = {"values": _Values, "labels": _Labels, "probabilities": _Probabilities}
