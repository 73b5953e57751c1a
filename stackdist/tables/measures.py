"""The built-in metrics. To add one, write its formula here under `@built_in`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics

from stackdist.tables.probabilities import FLOOR


@dataclass(frozen=True)
class BuiltIn:
    formula: Callable[..., float]
    needs: str  # "probabilities", "ranking", "labels" or "values": see the sections below
    greater_is_better: bool = True
    aliases: tuple[str, ...] = ()
    ordered: bool = False  # whether a label that is nearly right counts for something
    usual: bool = False  # whether the least log loss or squared error is its optimum too
    signed: bool = True  # whether it can score a negative value


BUILT_IN: dict[str, BuiltIn] = {}


def built_in(needs: str, name: str | None = None, **traits: Any) -> Callable[[Callable], Callable]:
    """By default it has its function's name."""

    def listed(formula: Callable) -> Callable:
        BUILT_IN[name or formula.__name__] = BuiltIn(formula, needs, **traits)
        return formula

    return listed


# Of the truth (N,), probabilities (N, K), and weights or None. A ranking's takes k first.


@built_in("probabilities", greater_is_better=False, aliases=("logloss",), usual=True)
def log_loss(y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    truth = predicted[np.arange(len(y)), y] / predicted.sum(axis=1, dtype=np.float64)
    return np.average(-np.log(truth.clip(FLOOR, 1)), weights=weights)


@built_in("probabilities", aliases=("roc_auc",))
def auc(y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    return _one_against_rest(metrics.roc_auc_score, y, predicted, weights)


@built_in("probabilities")
def average_precision(y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    return _one_against_rest(metrics.average_precision_score, y, predicted, weights)


@built_in("ranking", "ndcg@k")
def ndcg(k: int, y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    rank = _rank(y, predicted)
    return np.average((rank <= k) / np.log2(rank + 1), weights=weights)


@built_in("ranking", "map@k")
def mean_average_precision(k: int, y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    rank = _rank(y, predicted)
    return np.average((rank <= k) / rank, weights=weights)


def _one_against_rest(score: Callable, y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    """The second class's, of two. Else the mean over the classes that are present."""
    if len(present := np.flatnonzero(np.bincount(y, weights))) < 2:
        return np.nan
    codes = [1] if predicted.shape[1] == 2 else present
    return float(np.mean([score(y == k, predicted[:, k], sample_weight=weights) for k in codes]))


def _rank(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The true class's place from 1. Equal probabilities rank in class order, as when written."""
    truth, earlier = (
        predicted[np.arange(len(y)), y, None],
        np.arange(predicted.shape[1]) < y[:, None],
    )
    return 1 + ((predicted > truth) | ((predicted == truth) & earlier)).sum(axis=1)


# Of a confusion matrix (K, K): shares of the weight, by true and then predicted class. A search
# for thresholds calls these thousands of times, which scikit-learn's input checks would slow.


def of_confusion(formula: Callable, size: int, y: np.ndarray, labels: Any, weights: Any) -> float:
    cells = np.bincount(y * size + labels, weights, size * size).reshape(size, size)
    return formula(cells / cells.sum())


@built_in("labels")
def accuracy(cells: np.ndarray) -> float:
    return cells.trace()


@built_in("labels")
def balanced_accuracy(cells: np.ndarray) -> float:
    true = cells.sum(axis=1)
    return np.mean(cells.diagonal()[true > 0] / true[true > 0])


@built_in("labels")
def f1(cells: np.ndarray) -> float:
    """The second class's, of two. Else the mean over classes."""
    both = cells.sum(axis=0) + cells.sum(axis=1)
    scores = 2 * cells.diagonal() / np.where(both > 0, both, 1)
    return scores[1] if len(cells) == 2 else scores[both > 0].mean()


@built_in("labels", aliases=("matthews_corrcoef",))
def mcc(cells: np.ndarray) -> float:
    true, said = cells.sum(axis=1), cells.sum(axis=0)
    spread = (1 - true @ true) * (1 - said @ said)
    return (cells.trace() - true @ said) / np.sqrt(spread) if spread > 1e-14 else 0.0


@built_in("labels", aliases=("qwk", "kappa", "quadratic_weighted_kappa"), ordered=True)
def quadratic_kappa(cells: np.ndarray) -> float:
    costs = np.subtract.outer(*[np.arange(len(cells))] * 2) ** 2
    return 1 - (costs * cells).sum() / (cells.sum(axis=1) @ costs @ cells.sum(axis=0))


# Of the truth (N,), values (N,), and weights or None.


@built_in("values", greater_is_better=False, usual=True)
def rmse(y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    return np.sqrt(np.average((predicted - y) ** 2, weights=weights))


@built_in("values", greater_is_better=False, signed=False)
def rmsle(y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    """A negative prediction counts as zero."""
    return rmse(np.log1p(y), np.log1p(predicted.clip(0)), weights)


@built_in("values", greater_is_better=False)
def mae(y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    return np.average(np.abs(predicted - y), weights=weights)


@built_in("values", aliases=("r²",), usual=True)
def r2(y: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    return 1 - (rmse(y, predicted, weights) / rmse(y, np.average(y, weights=weights), weights)) ** 2
