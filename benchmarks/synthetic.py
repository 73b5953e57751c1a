"""Members as a stack really has them: alike, of mixed confidence, and each weak in some class."""

import numpy as np
from scipy.special import softmax


def members(
    n_rows: int, n_members: int, n_classes: int, part: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities (M, N, K) and classes (N,). Each `part` is other rows of the same members."""
    traits, rng = np.random.default_rng(0), np.random.default_rng(part + 1)
    shared = 1.5 * rng.standard_normal((n_rows, n_classes))
    y = (shared + rng.gumbel(size=shared.shape)).argmax(axis=1)
    given = np.empty((n_members, n_rows, n_classes))
    for member in given:
        noise = traits.uniform(0.4, 1.4, n_classes) * rng.standard_normal(shared.shape)
        member[:] = softmax((shared + noise) * traits.uniform(0.7, 1.4), axis=1)
    return given, y
