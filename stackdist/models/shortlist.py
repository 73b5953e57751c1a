"""Likely neighbours, from float32 matrix products. The caller checks them exactly."""

import numpy as np
from sklearn.utils import gen_batches

GROUP = 16
_SCORES_AT_ONCE = 1 << 24


class Shortlist:
    """Compares each query with all of `rows` (N, D), which should be centred."""

    def __init__(self, rows: np.ndarray) -> None:
        self.scale = float(np.abs(rows).max()) or 1.0
        # A row x is kept as (-2x, |x|^2). Times (q, 1), that is its squared distance less |q|^2.
        self._rows = np.zeros((len(rows) + -len(rows) % GROUP, rows.shape[1] + 1), np.float32)
        self._rows[len(rows) :, -1] = np.finfo(np.float32).max
        scaled = rows / self.scale
        self._rows[: len(rows), :-1] = -2 * scaled
        self._rows[: len(rows), -1] = np.einsum("nd,nd->n", scaled, scaled)

    def nearest(self, queries: np.ndarray, width: int) -> np.ndarray:
        """Row numbers (Q, width) in no order. `width` must be below N / GROUP."""
        n_groups = len(self._rows) // GROUP
        padded = np.ones((len(queries), self._rows.shape[1]), np.float32)
        padded[:, :-1] = (queries / self.scale).clip(-1e30, 1e30)
        found = np.empty((len(queries), width), np.intp)
        at_once = min(len(queries), max(16, _SCORES_AT_ONCE // len(self._rows)))
        space = np.empty((at_once, len(self._rows)), np.float32)
        for batch in gen_batches(len(queries), at_once):
            scores = np.matmul(padded[batch], self._rows.T, out=space[: batch.stop - batch.start])
            # The best rows all lie in the groups with the best minima, and minima are cheap.
            minima = scores.reshape(-1, GROUP, n_groups).min(axis=1)
            groups = minima.argpartition(width - 1, axis=1)[:, None, :width]
            rows = (groups + n_groups * np.arange(GROUP)[:, None]).reshape(len(scores), -1)
            near = scores.take(rows + len(self._rows) * np.arange(len(scores))[:, None])
            best = near.argpartition(width - 1, axis=1)[:, :width]
            found[batch] = np.take_along_axis(rows, best, axis=1)
        return found
