"""A multilayer perceptron for tables, with the schedule that makes one competitive.

It trains on every row for a set number of steps under a falling rate. A scout may set that number.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, gen_batches
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from stackdist.blend.base import COUNT, NOT_NEGATIVE
from stackdist.models.perceptron import AdamW, Dropout, Perceptron
from stackdist.models.periodic import columns_to_embed
from stackdist.models.scouting import scouting_folds

_SHARE = [Interval(Real, 0, 1, closed="left")]
_FEWEST_STEPS = 300
_WARM_UP = 0.1  # of the steps
_MORE = 1.4  # steps than a scout's best: there are more rows, and a mean of nets overfits later
_ROWS_TO_SCORE = 5000
_READ: dict[str, Any] = {"dtype": np.float32, "order": "C", "accept_sparse": "csr"}


class _Net(BaseEstimator):
    """`X` should be on one scale, as an `Encoder` leaves it.

    Parameters
    ----------
    hidden : the width of each hidden layer. With none, it is a linear model.
    epochs : passes over the rows. A small table gets smaller batches, and then more passes.
    learning_rate, weight_decay : AdamW's. The rate rises, then falls to zero in a straight line.
    dropout, input_dropout : the shares of hidden units, and of a dense `X`, left out of each step.
    frequency : above 0, columns of a dense `X` also get periodic embeddings, which start at about
        this many cycles per unit.
    n_nets : how many are trained from different starts, and averaged.
    stop_early, cv : whether scouts on these inner folds may cut `epochs` short. They join the
        average.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "hidden": ["array-like"],
        **dict.fromkeys(("epochs", "batch_size", "n_nets"), COUNT),
        **dict.fromkeys(("learning_rate", "dropout", "input_dropout"), _SHARE),
        **dict.fromkeys(("weight_decay", "frequency"), NOT_NEGATIVE),
        "stop_early": ["boolean"],
        "cv": ["cv_object"],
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
        input_dropout: float = 0.0,
        frequency: float = 0.0,
        n_nets: int = 1,
        stop_early: bool = False,
        cv: Any = 5,
        random_state: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.frequency = frequency
        self.n_nets = n_nets
        self.stop_early = stop_early
        self.cv = cv
        self.random_state = random_state

    def batches(self, n_rows: int) -> tuple[int, int]:
        """The rows in a batch, and the batches in an epoch."""
        size = int(np.clip(n_rows // 32, 16, self.batch_size))
        return size, max(1, round(n_rows / size))

    def _fit(self, X: Any, y: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> Self:
        """`wanted` (N, K) is what `_answer` should give."""
        self._validate_params()
        rng, shares = np.random.default_rng(self.random_state), weights / weights.mean()
        table = X, wanted.astype(np.float32), shares.astype(np.float32)[:, None]
        embeds = self.frequency and len(self.hidden) and not sparse.issparse(X)
        embedded = columns_to_embed(X) if embeds else np.arange(0)
        blank = Perceptron([X.shape[1], *self.hidden, wanted.shape[1]], embedded)
        per_epoch = self.batches(len(y))[1]
        self.n_steps_ = max(self.epochs * per_epoch, _FEWEST_STEPS)
        self.nets_ = []
        if self.stop_early:
            folds = scouting_folds(self.cv, y, is_classifier(self), weights, self.random_state)
            if found := [self._scouted(blank, table, *fold, rng) for fold in folds]:
                lengths, self.nets_ = map(list, zip(*found, strict=True))
                self.n_steps_ = min(self.n_steps_, round(_MORE * float(np.mean(lengths))))

        def rate(step: int) -> float:
            done = step / (self.n_steps_ + 1)
            return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))

        for _ in range(self.n_nets):
            steps = self._training(blank, table, np.arange(len(y)), rate, rng)
            self.nets_.append(next(islice(steps, self.n_steps_ - 1, None)))
        return self

    def _training(
        self, blank: Perceptron, table: tuple, rows: np.ndarray, rate: Callable, rng: Any
    ) -> Iterator[Perceptron]:
        """A new net, after each step. `rate` gives a step's share of the learning rate."""
        (X, wanted, shares), net, step = table, blank.like(blank.flat.copy()), 0
        net.start(self.frequency, rng)
        size, per_epoch = self.batches(len(rows))
        adam = AdamW(net, self.weight_decay)
        dropout = Dropout(self.dropout, 2 * size * max([*self.hidden, 1]), rng)
        hides = self.input_dropout and not sparse.issparse(X)
        hide = Dropout(self.input_dropout, 2 * size * X.shape[1], rng, False) if hides else None
        while True:
            for batch in np.array_split(rng.permutation(rows), per_epoch):
                scores, kept = net.forward(hide(X[batch]) if hide else X[batch], dropout)
                errors = (self._answer(scores) - wanted[batch]) * (shares[batch] / len(batch))
                net.backward(adam.gradient, kept, errors)
                adam.step(self.learning_rate * rate(step := step + 1))
                yield net

    def _scouted(
        self, blank: Perceptron, table: tuple, train: np.ndarray, valid: np.ndarray, rng: Any
    ) -> tuple[int, Perceptron]:
        """The number of steps that does best on `valid`, and the net as it was then.

        The scout trains at the schedule's mean rate. The mean of its latest weights is much like
        what a falling rate would have left, so one run tries every length.
        """
        valid = rng.permutation(valid)[:_ROWS_TO_SCORE]
        X, wanted, shares = (each[valid] for each in table)
        steps = self._training(blank, table, train, lambda step: min(step / 20, 1) / 2, rng)
        done, best, least, kept = 0, 0, np.inf, blank
        while done < max(2 * best, _FEWEST_STEPS // 2) and _MORE * best < self.n_steps_:
            more = max(16, done // 4) // 4
            latest = np.zeros_like(blank.flat)
            for net in islice(steps, 3, 4 * more, 4):
                latest += net.flat / more
            loss = self._loss(self._answer(blank.like(latest).forward(X)[0]), wanted, shares)
            done += 4 * more
            if loss < least:
                best, least, kept = done, loss, blank.like(latest)
        return max(best, 1), kept

    def _predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_READ)
        # In float64, or a row's answer would depend on the rows beside it.
        blocks = (X[rows].astype(float) for rows in gen_batches(X.shape[0], 4096))
        return np.concatenate([self._mean_answer(block) for block in blocks])

    def _mean_answer(self, X: Any) -> np.ndarray:
        scores = (net.forward(X)[0] for net in self.nets_)
        return np.mean([self._answer(each) for each in scores], axis=0)

    def _answer(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def _loss(self, found: np.ndarray, wanted: np.ndarray, shares: np.ndarray) -> float:
        errors = -wanted * np.log(found + 1e-7) if is_classifier(self) else (found - wanted) ** 2
        return (shares * errors).sum()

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
        return self._fit(X, codes, hits, _check_sample_weight(sample_weight, X))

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
        return self._fit(X, y, (y[:, None] - self.mean_) / self.scale_, weights)

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X)[:, 0] * self.scale_ + self.mean_
