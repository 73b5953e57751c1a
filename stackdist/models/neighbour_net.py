"""Nearest neighbours, in a space that a net learns so that they vote well.

Each row of a batch is predicted by the others, whose votes fall off exponentially with distance.
See Ye et al., "Revisiting Nearest Neighbor for Tabular Data" (ModernNCA).
"""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import gen_batches

from stackdist.blend.base import COUNT, NOT_NEGATIVE
from stackdist.models.perceptron import Perceptron
from stackdist.models.targets import OnIndicators, OnStandardised
from stackdist.models.training import Trained, table_of

_BLUR = 0.01  # added to squared distances, whose root has no slope at zero
_FARTHEST = 30  # beyond the nearest row. Votes from farther would be subnormal, and slow.
_SMOOTHING = 1e-4  # of probabilities


class _NeighbourNet(Trained):
    """`X` should be on one scale. Parameters that are not listed are `NetClassifier`'s.

    Parameters
    ----------
    dimensions : of the learnt space.
    sharpness : how many times faster votes fall off in prediction than in training.
    max_rows : the most training rows that are kept to vote.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Trained._parameter_constraints,
        **dict.fromkeys(("dimensions", "max_rows"), COUNT),
        "sharpness": NOT_NEGATIVE,
    }
    _fewest_batches, _fewest_steps = 4, 150

    def __init__(
        self,
        hidden: Any = (256,),
        *,
        dimensions: int = 64,
        sharpness: float = 1.3,
        max_rows: int = 50_000,
        epochs: int = 20,
        batch_size: int = 2048,
        learning_rate: float = 0.02,
        weight_decay: float = 0.05,
        dropout: float = 0.1,
        input_dropout: float = 0.0,
        frequency: float = 0.1,
        random_state: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.dimensions = dimensions
        self.sharpness = sharpness
        self.max_rows = max_rows
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.frequency = frequency
        self.random_state = random_state

    def _fit(self, X: Any, wanted: np.ndarray, weights: np.ndarray) -> Self:
        self._validate_params()
        rng, counted = np.random.default_rng(self.random_state), weights > 0
        X, wanted, shares = table = table_of(X[counted], wanted[counted], weights[counted])
        blank = self._blank(X, self.dimensions)
        self.net_ = self._trained(blank, table, self.steps(len(wanted)), rng)
        kept = rng.permutation(len(wanted))[: self.max_rows]
        places = [self.net_.forward(X[kept[rows]])[0] for rows in gen_batches(len(kept), 4096)]
        self.places_, self.votes_ = np.concatenate(places), _with_ones(wanted[kept]) * shares[kept]
        return self

    def _start(self, net: Perceptron, rng: Any) -> None:
        """A last layer of zeros would put all rows in one place, where nothing has a slope."""
        super()._start(net, rng)
        last = net.layers[-1][0]
        last[:] = rng.normal(0, len(last) ** -0.5 / 2, last.shape)

    def _slopes(self, outputs: np.ndarray, wanted: np.ndarray, shares: np.ndarray) -> np.ndarray:
        places, votes = outputs - outputs.mean(axis=0), _with_ones(wanted) * shares
        distances = _distances(places, _as_voters(places))
        np.fill_diagonal(distances, 1e6)  # No row votes on itself.
        nearness = _nearness(distances, 1)
        sums = nearness @ votes
        found, totals = sums[:, :-1] / sums[:, -1:], sums[:, -1:]
        errors = -wanted / (found + _SMOOTHING) if is_classifier(self) else found - wanted
        errors *= shares / totals / len(wanted)
        # The slope in each pair's distance, over that distance.
        pulls = np.c_[-errors, (errors * found).sum(axis=1)] @ votes.T
        pulls *= nearness
        pulls /= distances
        pulled = pulls @ _with_ones(places) + pulls.T @ _with_ones(places)
        return pulled[:, -1:] * places - pulled[:, :-1]

    def _predict(self, X: Any) -> np.ndarray:
        blocks, sums = self._blocks(X, 32), []
        voters, votes = _as_voters(self.places_.astype(float)), self.votes_.astype(float)
        for block in blocks:
            distances = _distances(self.net_.forward(block)[0], voters)
            sums.append(_nearness(distances, self.sharpness, distances) @ votes)
        found = np.concatenate(sums)
        return found[:, :-1] / found[:, -1:]


class NeighbourNetClassifier(OnIndicators, _NeighbourNet):
    __doc__ = _NeighbourNet.__doc__

    def predict_proba(self, X: Any) -> np.ndarray:
        shares = self._predict(X) + _SMOOTHING / len(self.classes_)
        return shares / shares.sum(axis=1, keepdims=True)


class NeighbourNetRegressor(OnStandardised, _NeighbourNet):
    __doc__ = _NeighbourNet.__doc__


def _with_ones(values: np.ndarray) -> np.ndarray:
    """So that a product with them also gives the other matrix's row sums."""
    return np.c_[values, np.ones(len(values), values.dtype)]


def _as_voters(places: np.ndarray) -> np.ndarray:
    """So that one product gives the squared distances."""
    return np.c_[-2 * places, (places**2).sum(axis=1), np.ones(len(places), places.dtype)].T


def _distances(places: np.ndarray, voters: np.ndarray) -> np.ndarray:
    squares = np.c_[_with_ones(places), (places**2).sum(axis=1) + _BLUR] @ voters
    return np.sqrt(np.maximum(squares, _BLUR, out=squares), out=squares)


def _nearness(distances: np.ndarray, sharpness: float, out: Any = None) -> np.ndarray:
    """1 for a row's nearest voter."""
    logs = np.subtract(distances.min(axis=1, keepdims=True), distances, out=out)
    if sharpness != 1:
        logs *= sharpness
    return np.exp(np.maximum(logs, -_FARTHEST, out=logs), out=logs)
