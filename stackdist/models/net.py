"""A multilayer perceptron for tables, with the schedule that makes one competitive.

It trains on every row for a set number of steps under a falling rate. A scout may set that number.
"""

from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier

from stackdist.blend.base import COUNT
from stackdist.models.perceptron import Perceptron
from stackdist.models.scouting import scouting_folds
from stackdist.models.targets import OnIndicators, OnStandardised
from stackdist.models.training import Table, Trained, table_of

_MORE = 1.4  # steps than a scout's best: there are more rows, and a mean of nets overfits later
_ROWS_TO_SCORE = 5000


class _Net(Trained):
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
        **Trained._parameter_constraints,
        "n_nets": COUNT,
        "stop_early": ["boolean"],
        "cv": ["cv_object"],
    }
    _fewest_batches, _fewest_steps = 32, 300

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

    def _fit(self, X: Any, wanted: np.ndarray, weights: np.ndarray) -> Self:
        """`wanted` (N, K) is what `_answer` should give."""
        self._validate_params()
        y = wanted.argmax(axis=1) if is_classifier(self) else wanted[:, 0]
        rng, table = np.random.default_rng(self.random_state), table_of(X, wanted, weights)
        blank, self.n_steps_, self.nets_ = self._blank(X, wanted.shape[1]), self.steps(len(y)), []
        if self.stop_early:
            folds = scouting_folds(self.cv, y, is_classifier(self), weights, self.random_state)
            if found := [self._scouted(blank, table, *fold, rng) for fold in folds]:
                lengths, self.nets_ = map(list, zip(*found, strict=True))
                self.n_steps_ = min(self.n_steps_, round(_MORE * float(np.mean(lengths))))
        self.nets_ += [self._trained(blank, table, self.n_steps_, rng) for _ in range(self.n_nets)]
        return self

    def _slopes(self, outputs: np.ndarray, wanted: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return (self._answer(outputs) - wanted) * (shares / len(wanted))

    def _scouted(
        self, blank: Perceptron, table: Table, train: np.ndarray, valid: np.ndarray, rng: Any
    ) -> tuple[int, Perceptron]:
        """The number of steps that does best on `valid`, and the net as it was then.

        The scout trains at the schedule's mean rate. The mean of its latest weights is much like
        what a falling rate would have left, so one run tries every length.
        """
        valid = rng.permutation(valid)[:_ROWS_TO_SCORE]
        X, wanted, shares = (each[valid] for each in table)
        steps = self._training(blank, table, train, lambda step: min(step / 20, 1) / 2, rng)
        done, best, least, kept = 0, 0, np.inf, blank
        while done < max(2 * best, self._fewest_steps // 2) and _MORE * best < self.n_steps_:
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
        return np.concatenate([self._mean_answer(block) for block in self._blocks(X)])

    def _mean_answer(self, X: Any) -> np.ndarray:
        scores = (net.forward(X)[0] for net in self.nets_)
        return np.mean([self._answer(each) for each in scores], axis=0)

    def _answer(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def _loss(self, found: np.ndarray, wanted: np.ndarray, shares: np.ndarray) -> float:
        errors = -wanted * np.log(found + 1e-7) if is_classifier(self) else (found - wanted) ** 2
        return (shares * errors).sum()


class NetClassifier(OnIndicators, _Net):
    __doc__ = _Net.__doc__

    def _answer(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)


class NetRegressor(OnStandardised, _Net):
    __doc__ = _Net.__doc__
