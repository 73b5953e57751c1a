"""Cross-fitted weighted means of many subsets of the members, each from its neighbour's weights.

Most members get no weight. So a solver sees only those that have some, and any that the gradient
shows to be missed, which gives the same optimum as all of them would.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import ThreadpoolController

from stackdist.blend import losses
from stackdist.blend.solvers import mixture_weights, simplex_minimum

_TOLERANCE, _MOST_STEPS, _AT_A_TIME = 1e-6, 50, 10
_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Mixer:
    """Weights are (F, M): for each fold, fitted on its training rows."""

    values: np.ndarray  # (N, M) each member's probability of the true class, or its residual
    share: np.ndarray  # (N,) each row's weight
    splits: Sequence[tuple[np.ndarray, np.ndarray]]
    classifies: bool

    def weights(self, allowed: np.ndarray, near: np.ndarray | None = None) -> np.ndarray:
        """For the members of a mask (M,). `near` are the weights for a set that holds those."""
        found = np.zeros((len(self.splits), len(allowed))) if near is None else near.copy()
        with _POOLS.limit(limits=1, user_api="blas"):  # Threads only slow such thin products.
            for (train, _), own in zip(self.splits, found, strict=True):
                if near is None or own[~allowed].any():
                    own[:] = self._optimum(train, allowed, allowed & (own > 0))
        return found

    def losses(self, weights: np.ndarray, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Log loss or RMSE, on each of some sets of validated rows."""
        total, times = np.zeros((2, len(self.values)))
        for (_, valid), own in zip(self.splits, weights, strict=True):
            total[valid] += (self.values[:, own > 0] @ own[own > 0])[valid]
            times[valid] += 1
        with np.errstate(all="ignore"):
            by_row = -np.log(total / times) if self.classifies else (total / times) ** 2
            means = np.array([self.share[p] @ by_row[p] / self.share[p].sum() for p in parts])
        return means if self.classifies else np.sqrt(means)

    def _optimum(self, rows: np.ndarray, allowed: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        share = np.bincount(rows, self.share[rows] / self.share[rows].sum(), len(self.values))
        chosen[allowed.argmax()] |= not chosen.any()
        weights = np.zeros(len(allowed))
        while True:
            weights[chosen] = self._solve(
                np.asfortranarray(self.values[:, chosen][rows]), share[rows]
            )
            blend = self.values[:, chosen] @ weights[chosen]
            if self.classifies:
                gain = (share / blend) @ self.values - 1
            else:
                gain = 1 - (share * blend) @ self.values / max(share @ blend**2, 1e-300)
            if not len(missed := np.flatnonzero(allowed & ~chosen & (gain > _TOLERANCE))):
                return weights
            chosen[missed[np.argsort(-gain[missed])[:_AT_A_TIME]]] = True

    def _solve(self, values: np.ndarray, share: np.ndarray) -> np.ndarray:
        if not self.classifies:
            return simplex_minimum(*losses.gram((values, share)))
        with warnings.catch_warnings(action="ignore"):
            sums = partial(losses.mixture, (values, share))
            return mixture_weights(sums, values.shape[1], _TOLERANCE, _MOST_STEPS)
