"""A multilayer perceptron for tables, in NumPy, with the schedule that makes one competitive.

It trains for a fixed number of steps under a falling rate, so it needs no rows to stop on.
"""

from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

_COUNT = [Interval(Integral, 1, None, closed="left")]
_SHARE = [Interval(Real, 0, 1, closed="left")]
_FEWEST_STEPS = 300
_WARM_UP = 0.1  # of the steps
_MOMENTUM, _MEMORY = 0.9, 0.99  # Adam's two rates of decay
_READ: dict[str, Any] = {"dtype": np.float32, "order": "C", "accept_sparse": "csr"}


class _Net(BaseEstimator):
    """`X` should be on one scale, as an `Encoder` leaves it.

    Parameters
    ----------
    hidden : the width of each hidden layer. With none, it is a linear model.
    epochs : passes over the rows. A small table gets smaller batches, and then more passes.
    learning_rate, weight_decay : AdamW's. The rate rises, then falls to zero in a straight line.
    dropout : the share of hidden units left out of each step.
    n_nets : how many are trained from different starts, and averaged.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "hidden": ["array-like"],
        **dict.fromkeys(("epochs", "batch_size", "n_nets"), _COUNT),
        **dict.fromkeys(("learning_rate", "dropout"), _SHARE),
        "weight_decay": [Interval(Real, 0, None, closed="left")],
        "random_state": [Integral, None],
    }

    def __init__(
        self,
        hidden: Any = (256, 128),
        *,
        epochs: int = 12,
        batch_size: int = 256,
        learning_rate: float = 0.005,
        weight_decay: float = 0.5,
        dropout: float = 0.2,
        n_nets: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.n_nets = n_nets
        self.random_state = random_state

    def _fit(self, X: Any, wanted: np.ndarray, weights: np.ndarray) -> Self:
        """`wanted` (N, K) is what `_answer` should give."""
        self._validate_params()
        rng, shares = np.random.default_rng(self.random_state), weights / weights.mean()
        rows = X, wanted.astype(np.float32), shares.astype(np.float32)[:, None]
        self.nets_ = [self._trained(*rows, rng) for _ in range(self.n_nets)]
        return self

    def _trained(self, X: Any, wanted: np.ndarray, shares: np.ndarray, rng: Any) -> list[tuple]:
        shapes = list(pairwise([X.shape[1], *self.hidden, wanted.shape[1]]))
        # One array for all the weights, so that a step of Adam is a few operations on it.
        values, slopes, mean, square = np.zeros(
            (4, sum((a + 1) * b for a, b in shapes)), np.float32
        )
        layers, gradients = _layers(values, shapes), _layers(slopes, shapes)
        for matrix, _ in layers[:-1]:
            matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
        size = int(np.clip(len(wanted) // 32, 16, self.batch_size))
        batches = list(gen_batches(len(wanted), size, min_batch_size=size // 2))
        steps = max(self.epochs * len(batches), _FEWEST_STEPS)
        # Windows on one long mask stand in for a new mask at every step, which is slow to draw.
        longest = 4 * size * max([*self.hidden, 1])
        mask = (rng.random(longest, np.float32) >= self.dropout) / np.float32(1 - self.dropout)
        for step in range(steps):
            if not step % len(batches):
                order = rng.permutation(len(wanted))
            rows = order[batches[step % len(batches)]]
            inputs, scores = _forward(layers, X[rows], mask, rng)
            errors = (self._answer(scores) - wanted[rows]) * (shares[rows] / len(rows))
            _backward(layers, gradients, inputs, errors, 1 / (1 - self.dropout))
            done = (step + 1) / (steps + 1)
            rate = self.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            values *= 1 - rate * self.weight_decay
            values -= _adam(slopes, mean, square, step + 1, rate)
        return [(matrix.copy(), bias.copy()) for matrix, bias in layers]

    def _predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_READ)
        # In float64, or a row's answer would depend on the rows beside it.
        blocks = (X[rows].astype(float) for rows in gen_batches(X.shape[0], 4096))
        each = ([self._answer(_forward(net, block)[1]) for net in self.nets_] for block in blocks)
        return np.concatenate([np.mean(answers, axis=0) for answers in each])

    def _answer(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class NetClassifier(ClassifierMixin, _Net):
    __doc__ = _Net.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, **_READ)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        hits = codes[:, None] == np.arange(len(self.classes_))
        return self._fit(X, hits, _check_sample_weight(sample_weight, X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predict(X)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self._predict(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _answer(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)


class NetRegressor(RegressorMixin, _Net):
    __doc__ = _Net.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, **_READ)
        weights = _check_sample_weight(sample_weight, X)
        self.mean_ = np.average(y, weights=weights)
        self.scale_ = np.sqrt(np.average((y - self.mean_) ** 2, weights=weights)) or 1.0
        return self._fit(X, (y[:, None] - self.mean_) / self.scale_, weights)

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X)[:, 0] * self.scale_ + self.mean_


def _layers(flat: np.ndarray, shapes: list[tuple[int, int]]) -> list[tuple]:
    """Each layer's matrix and bias, as views of one array."""
    parts = np.split(flat, np.cumsum([(a + 1) * b for a, b in shapes])[:-1])
    return [(p[:-b].reshape(a, b), p[-b:]) for p, (a, b) in zip(parts, shapes, strict=True)]


def _forward(
    layers: list[tuple], X: Any, mask: np.ndarray | None = None, rng: Any = None
) -> tuple[list[Any], np.ndarray]:
    """Each layer's input, and the last one's scores."""
    inputs = [X]
    for matrix, bias in layers[:-1]:
        units = inputs[-1] @ matrix
        units += bias
        np.maximum(units, 0, out=units)
        if mask is not None:
            start = rng.integers(len(mask) - units.size)
            units *= mask[start : start + units.size].reshape(units.shape)
        inputs.append(units)
    return inputs, inputs[-1] @ layers[-1][0] + layers[-1][1]


def _backward(
    layers: list[tuple], gradients: list[tuple], inputs: list[Any], errors: np.ndarray, boost: float
) -> None:
    """Fill `gradients` from the loss's slope in the scores. Dropout multiplied units by `boost`."""
    for depth in reversed(range(len(layers))):
        (matrix, bias), units = gradients[depth], inputs[depth]
        if sparse.issparse(units):
            matrix[:] = units.T @ errors
        else:
            np.matmul(units.T, errors, out=matrix)
        errors.sum(axis=0, out=bias)
        if depth:
            errors = (errors * boost) @ layers[depth][0].T
            errors *= units > 0


def _adam(slopes: np.ndarray, mean: np.ndarray, square: np.ndarray, step: int, rate: float) -> Any:
    """The step to take, in the place of `slopes`."""
    slopes += 1e-12  # A dead unit's means would decay into subnormal numbers, which are slow.
    mean *= _MOMENTUM
    mean += slopes
    square *= _MEMORY
    square += np.square(slopes, out=slopes)
    spread = ((1 - _MEMORY) / (1 - _MEMORY**step)) ** 0.5
    np.sqrt(square, out=slopes)
    slopes += 1e-8 / spread
    np.divide(mean, slopes, out=slopes)
    slopes *= rate * (1 - _MOMENTUM) / (1 - _MOMENTUM**step) / spread
    return slopes
