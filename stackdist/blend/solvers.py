"""Minimising a loss that is known only through its sums over all rows."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular
from scipy.optimize import Bounds, minimize, nnls
from sklearn.exceptions import ConvergenceWarning

from stackdist.blend.losses import Survey

_MOST_HALVINGS = 40
_MOST_QUICK_STEPS = 50


def mixture_weights(sums: Callable, n_members: int, tol: float, max_iter: int) -> np.ndarray:
    """The weights (M,) with the least log loss, by Newton's method on the simplex.

    `sums` adds up `losses.mixture`. The loss is never more than `pull.max() - 1` above its least.
    """
    weights = np.full(n_members, 1 / n_members)
    here = Survey(*sums(weights, None))
    for _ in range(max_iter):
        if here.pull.max() - 1 <= tol:
            break
        # Where w sums to 1, the loss's quadratic model is |(ratios - 2) @ w| ** 2.
        step = simplex_minimum(here.hessian - 2 * (here.pull[:, None] + here.pull) + 4) - weights
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            here = Survey(*sums(weights, length * step))
            # The last step's gain can be lost in rounding, while the bound still shows it is done.
            if not here.collapsed and (here.gain >= here.slope / 4 or here.pull.max() - 1 <= tol):
                break
        weights = weights + length * step
    if (gap := here.pull.max() - 1) > tol:
        _warn(f"The loss may be {gap:.1e} above its optimum.")
    return weights / weights.sum()


def simplex_minimum(gram: np.ndarray) -> np.ndarray:
    """The non-negative w, summing to 1, with the least `w @ gram @ w`.

    The form is homogeneous, so non-negative least squares with one more row that asks for a sum
    of 1 gives the solution up to scale.
    """
    diagonal = np.maximum(np.diag(gram), max(1e-24 * gram.max(), 1e-300))
    scale = np.sqrt(diagonal)
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    rows, wanted = np.vstack([root, scale.min() / scale]), np.append(np.zeros(len(gram)), 1)
    point = nnls(rows, wanted, maxiter=50 * len(gram))[0] / scale
    return point / point.sum()


def descend_quickly(
    loss: Callable, point: np.ndarray, hessian: np.ndarray, tol: float
) -> tuple[np.ndarray, bool]:
    """BFGS over non-negative points, from a guess at the Hessian. Says whether it converged.

    With a good guess it needs fewer passes over the rows than `descend` does.
    """
    hessian = hessian + np.diag(1e-9 * np.diag(hessian))
    value, gradient = loss(point)
    for _ in range(_MOST_QUICK_STEPS):
        try:
            root = cholesky(hessian)
            step = nnls(root, root @ point - solve_triangular(root, gradient, "T"))[0] - point
        except (LinAlgError, RuntimeError):
            break
        if -gradient @ step <= tol:
            return point, True
        for moved in np.outer(0.25 ** np.arange(8), step):
            new_value, new_gradient = loss(point + moved)
            if new_value <= value + 0.1 * gradient @ moved:
                break
        else:
            break
        seen, expected = new_gradient - gradient, hessian @ moved
        if seen @ moved > 0:
            hessian += np.outer(seen, seen) / (seen @ moved)
            hessian -= np.outer(expected, expected) / (expected @ moved)
        point, value, gradient = point + moved, new_value, new_gradient
    return point, False


def descend(
    loss: Callable,
    start: np.ndarray,
    *,
    ridge: Any = 0.0,
    bounds: Bounds | None = None,
    tol: float = 1e-10,
    max_iter: int = 1000,
) -> np.ndarray:
    """L-BFGS-B on a function that gives a loss and its gradient. `ridge` pulls towards `start`."""

    def penalised(point: np.ndarray) -> tuple[float, np.ndarray]:
        (value, gradient), moved = loss(point), point - start
        return value + (ridge * moved) @ moved / 2, gradient + ridge * moved

    options = {"ftol": tol, "gtol": tol**0.5 / 10, "maxiter": max_iter, "maxcor": 30}
    found = minimize(penalised, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    if found.nit >= max_iter:
        _warn(f"The loss was still falling after {max_iter} steps.")
    return found.x


def _warn(message: str) -> None:
    warnings.warn(f"{message} Raise max_iter.", ConvergenceWarning, stacklevel=5)
