"""The mixture weights that minimise log loss: Newton's method on the simplex."""

import numpy as np
from scipy.optimize import nnls


def mixture_weights(
    truth: np.ndarray, share: np.ndarray, tol: float, max_iter: int
) -> tuple[np.ndarray, float]:
    """Weights (M,), and a bound on how far their loss is above the least possible.

    `truth` (N, M) is each member's probability of the true class, and is positive.
    `share` (N,) weighs the rows and sums to 1.
    """
    weights = np.full(truth.shape[1], 1 / truth.shape[1])
    for iteration in range(max_iter + 1):
        ratios = truth / (truth @ weights)[:, None]
        pull = share @ ratios  # Minus the gradient. At the optimum no entry is above 1.
        gap = float(pull.max() - 1)
        if gap <= tol or iteration == max_iter:
            break
        step = _newton_point(ratios, share, pull) - weights
        weights = weights + _step_length(ratios @ step, share) * step
    return weights / weights.sum(), gap


def _newton_point(ratios: np.ndarray, share: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """Minimise the loss's quadratic model, `sum(share * (ratios @ w - 2) ** 2)`, on the simplex.

    Where w sums to 1 the model is `|(ratios - 2) @ w| ** 2`. It is homogeneous, so non-negative
    least squares with one more row that asks for a sum of 1 gives the solution up to scale.
    """
    rooted = ratios * np.sqrt(share)[:, None]
    gram = rooted.T @ rooted - 2 * (pull[:, None] + pull) + 4
    scale = np.sqrt(np.maximum(np.diag(gram), 1))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    wanted = np.append(np.zeros(len(pull)), 1)
    point = nnls(np.vstack([root, 1 / scale]), wanted, maxiter=50 * len(pull))[0] / scale
    return point / point.sum()


def _step_length(change: np.ndarray, share: np.ndarray) -> float:
    """Backtrack until the loss falls enough. `change` (N,) is relative, for a whole step."""
    length = 1.0
    while length > 1e-12:
        moved = length * change
        # A row whose probability collapses would take many iterations to recover.
        if moved.min() > -0.99 and share @ np.log1p(moved) >= 0.25 * (share @ moved):
            break
        length /= 2
    return length
