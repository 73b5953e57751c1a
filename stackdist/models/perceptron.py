"""A multilayer perceptron's weights, its gradient, and AdamW's steps, in NumPy."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from stackdist.models.periodic import FEATURES, Periodic

_MOMENTUM, _MEMORY = 0.9, 0.99  # Adam's two rates of decay


class Perceptron:
    """All its weights are in `flat`, so that a step of Adam is a few operations on one array.

    `widths` run from the columns to the outputs. `embedded` are the columns that get `Periodic`.
    """

    def __init__(self, widths: list[int], embedded: np.ndarray, flat: Any = None) -> None:
        self.widths, self.embedded = widths, embedded
        shapes = list(pairwise([widths[0] + FEATURES * len(embedded), *widths[1:]]))
        ends = np.cumsum([(a + 1) * b for a, b in shapes])
        self.n_dense, size = ends[-1], ends[-1] + Periodic.size(embedded)
        self.flat = np.zeros(size, np.float32) if flat is None else flat
        *parts, rest = np.split(self.flat, ends)
        self.waves = Periodic(embedded, rest)
        self.layers = [
            (p[:-b].reshape(a, b), p[-b:]) for p, (a, b) in zip(parts, shapes, strict=True)
        ]

    def __reduce__(self) -> tuple:
        """Or each view of `flat` would be stored as a copy."""
        return Perceptron, (self.widths, self.embedded, self.flat)

    def like(self, flat: np.ndarray) -> "Perceptron":
        return Perceptron(self.widths, self.embedded, flat)

    def start(self, frequency: float, rng: Any) -> None:
        self.waves.start(frequency, rng)
        for matrix, _ in self.layers[:-1]:
            matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)

    def forward(self, X: Any, dropout: "Dropout | None" = None) -> tuple[np.ndarray, tuple]:
        """The scores, and what `backward` needs."""
        X, waves = self.waves.forward(X)
        inputs = [X]
        for matrix, bias in self.layers[:-1]:
            units = inputs[-1] @ matrix
            units += bias
            np.maximum(units, 0, out=units)
            inputs.append(dropout(units) if dropout else units)
        scores = inputs[-1] @ self.layers[-1][0] + self.layers[-1][1]
        return scores, (inputs, waves, dropout.boost if dropout else 1)

    def backward(self, into: "Perceptron", kept: tuple, errors: np.ndarray) -> None:
        """Fill `into` with the gradient, from the loss's slope in the scores."""
        inputs, waves, boost = kept
        for depth in reversed(range(len(self.layers))):
            (matrix, bias), units = into.layers[depth], inputs[depth]
            if sparse.issparse(units):
                matrix[:] = units.T @ errors
            else:
                np.matmul(units.T, errors, out=matrix)
            errors.sum(axis=0, out=bias)
            if depth:
                errors = (errors * boost) @ self.layers[depth][0].T
                errors *= units > 0
        self.waves.backward(into.waves, waves, errors, self.layers[0][0])


class Dropout:
    """Windows on one long mask stand in for a new mask at every step, which is slow to draw."""

    def __init__(self, share: float, most_units: int, rng: Any, rescale: bool = True) -> None:
        self.boost, self._rng = 1 / (1 - share) if rescale else 1, rng
        self._mask = (rng.random(2 * most_units, np.float32) >= share) * np.float32(self.boost)

    def __call__(self, units: np.ndarray) -> np.ndarray:
        start = self._rng.integers(len(self._mask) - units.size)
        units *= self._mask[start : start + units.size].reshape(units.shape)
        return units


class AdamW:
    """Each `step` uses up `gradient`. Embeddings do not decay."""

    def __init__(self, net: Perceptron, weight_decay: float) -> None:
        self._net, self._decay, self._steps = net, weight_decay, 0
        slopes, self._mean, self._square = np.zeros((3, len(net.flat)), np.float32)
        self.gradient = net.like(slopes)

    def step(self, rate: float) -> None:
        slopes, mean, square = self.gradient.flat, self._mean, self._square
        self._steps += 1
        slopes += 1e-12  # A dead unit's means would decay into subnormal numbers, which are slow.
        mean *= _MOMENTUM
        mean += slopes
        square *= _MEMORY
        square += np.square(slopes, out=slopes)
        spread = ((1 - _MEMORY) / (1 - _MEMORY**self._steps)) ** 0.5
        np.sqrt(square, out=slopes)
        slopes += 1e-8 / spread
        np.divide(mean, slopes, out=slopes)
        slopes *= rate * (1 - _MOMENTUM) / (1 - _MOMENTUM**self._steps) / spread
        self._net.flat[: self._net.n_dense] *= 1 - rate * self._decay
        self._net.flat -= slopes
