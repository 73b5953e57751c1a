"""How every net is trained: a set number of steps of AdamW, under a rising and falling rate."""

from collections.abc import Callable, Iterator
from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, gen_batches
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from stackdist.blend.base import COUNT, NOT_NEGATIVE
from stackdist.models.perceptron import AdamW, Dropout, Perceptron
from stackdist.models.periodic import columns_to_embed

_SHARE = [Interval(Real, 0, 1, closed="left")]
_WARM_UP = 0.1  # of the steps
Table = tuple[Any, np.ndarray, np.ndarray]  # the rows, what is wanted (N, K), their shares (N, 1)


class Trained(BaseEstimator):
    """A subclass gives the loss, by its `_slopes`."""

    _read: ClassVar[dict[str, Any]] = {"dtype": np.float32, "order": "C", "accept_sparse": "csr"}
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "hidden": ["array-like"],
        **dict.fromkeys(("epochs", "batch_size"), COUNT),
        **dict.fromkeys(("learning_rate", "dropout", "input_dropout"), _SHARE),
        **dict.fromkeys(("weight_decay", "frequency"), NOT_NEGATIVE),
        "random_state": [Integral, None],
    }
    _fewest_batches: ClassVar[int]  # in an epoch, for all but the smallest tables
    _fewest_steps: ClassVar[int]

    def batches(self, n_rows: int) -> tuple[int, int]:
        """The rows in a batch, and the batches in an epoch."""
        size = int(np.clip(n_rows // self._fewest_batches, 16, self.batch_size))
        return size, max(1, round(n_rows / size))

    def steps(self, n_rows: int) -> int:
        return max(self.epochs * self.batches(n_rows)[1], self._fewest_steps)

    def _slopes(self, outputs: np.ndarray, wanted: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Of a batch's mean loss, in the net's outputs."""
        raise NotImplementedError

    def _start(self, net: Perceptron, rng: Any) -> None:
        net.start(self.frequency, rng)

    def _blank(self, X: Any, n_outputs: int) -> Perceptron:
        embeds = self.frequency and len(self.hidden) and not sparse.issparse(X)
        embedded = columns_to_embed(X) if embeds else np.arange(0)
        return Perceptron([X.shape[1], *self.hidden, n_outputs], embedded)

    def _trained(self, blank: Perceptron, table: Table, n_steps: int, rng: Any) -> Perceptron:
        def rate(step: int) -> float:
            done = step / (n_steps + 1)
            return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))

        steps = self._training(blank, table, np.arange(len(table[1])), rate, rng)
        return next(islice(steps, n_steps - 1, None))

    def _training(
        self, blank: Perceptron, table: Table, rows: np.ndarray, rate: Callable, rng: Any
    ) -> Iterator[Perceptron]:
        """A new net, after each step. `rate` gives a step's share of the learning rate."""
        (X, wanted, shares), net, step = table, blank.like(blank.flat.copy()), 0
        self._start(net, rng)
        size, per_epoch = self.batches(len(rows))
        adam = AdamW(net, self.weight_decay)
        dropout = Dropout(self.dropout, 2 * size * max([*self.hidden, 1]), rng)
        hides = self.input_dropout and not sparse.issparse(X)
        hide = Dropout(self.input_dropout, 2 * size * X.shape[1], rng, False) if hides else None
        while True:
            for batch in np.array_split(rng.permutation(rows), per_epoch):
                outputs, kept = net.forward(hide(X[batch]) if hide else X[batch], dropout)
                slopes = self._slopes(outputs, wanted[batch], shares[batch])
                net.backward(adam.gradient, kept, slopes)
                adam.step(self.learning_rate * rate(step := step + 1))
                yield net

    def _blocks(self, X: Any, size: int = 4096) -> Iterator[Any]:
        """New rows. In float64, or a row's answer would depend on the rows beside it."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **self._read)
        return (X[rows].astype(float) for rows in gen_batches(X.shape[0], size))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def table_of(X: Any, wanted: np.ndarray, weights: np.ndarray) -> Table:
    return X, wanted.astype(np.float32), (weights / weights.mean()).astype(np.float32)[:, None]
