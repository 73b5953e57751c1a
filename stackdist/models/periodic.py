"""Periodic embeddings, which let a net learn sharp steps and fine detail in a column of numbers.

Each column passes through cosines of learnt frequency and phase, and those are mixed down to a few
features. See Gorishniy et al., "On Embeddings for Numerical Features", and RealMLP.
"""

from typing import Any

import numpy as np

WAVES, FEATURES = 16, 4  # for each column
MOST_COLUMNS = 48
_SAMPLE_ROWS = 2000


def columns_to_embed(X: np.ndarray) -> np.ndarray:
    """Those with more than two values; of too many, those with the most."""
    sample = np.sort(X[:: 1 + len(X) // _SAMPLE_ROWS], axis=0)
    steps = np.count_nonzero(np.diff(sample, axis=0), axis=0)
    richest = np.argsort(-steps, kind="stable")[:MOST_COLUMNS]
    return np.sort(richest[steps[richest] > 1])


class Periodic:
    """`weights` (C, 2 + FEATURES, WAVES) has each column's frequencies, phases and mixes."""

    def __init__(self, columns: np.ndarray, flat: np.ndarray) -> None:
        self.columns, self.weights = columns, flat.reshape(len(columns), 2 + FEATURES, WAVES)

    @staticmethod
    def size(columns: np.ndarray) -> int:
        return len(columns) * (2 + FEATURES) * WAVES

    def start(self, frequency: float, rng: Any) -> None:
        """`frequency` is the spread of the waves' cycles per unit."""
        shape = len(self.columns), WAVES
        self.weights[:, 0] = rng.normal(0, 2 * np.pi * frequency, shape)
        self.weights[:, 1] = rng.uniform(-np.pi, np.pi, shape)
        self.weights[:, 2:] = rng.normal(0, WAVES**-0.5, self.weights[:, 2:].shape)

    def forward(self, X: Any) -> tuple[Any, tuple]:
        """The new features and then `X`; and what `backward` needs."""
        if not len(self.columns):
            return X, ()
        values = np.ones((len(self.columns), 2, len(X)), X.dtype)
        values[:, 0] = X.T[self.columns]
        angles = self.weights[:, :2].mT @ values
        waves = np.cos(angles)
        features = self.weights[:, 2:] @ waves
        return np.hstack([features.reshape(-1, len(X)).T, X]), (values, angles, waves)

    def backward(
        self, into: "Periodic", kept: tuple, errors: np.ndarray, first: np.ndarray
    ) -> None:
        """`errors` is the loss's slope in the first layer's output, whose matrix is `first`."""
        if not kept:
            return
        values, angles, waves = kept
        slopes = (first[: len(values) * FEATURES] @ errors.T).reshape(len(values), FEATURES, -1)
        into.weights[:, 2:] = slopes @ waves.mT
        turns = self.weights[:, 2:].mT @ slopes
        turns *= np.sin(angles)
        into.weights[:, :2] = -(values @ turns.mT)
