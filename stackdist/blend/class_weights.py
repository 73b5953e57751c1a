"""`ClassWeights`: a weighted mean of members for each class."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import Bounds

from stackdist.blend import losses
from stackdist.blend.base import COUNT, NOT_NEGATIVE, Blender
from stackdist.blend.blocks import Blocks
from stackdist.blend.model_weights import ModelWeights
from stackdist.blend.solvers import descend, descend_quickly

_LEAST = 1e-12  # of a raw weight, so that no class's are all zero
_FEW = 150  # weights
_MOST_FOR_HESSIAN = 320  # weights: beyond it, solving with one costs more than the passes it saves


class ClassWeights(Blender):
    """One weight per member and class; each class's sum to 1. See `Blender` for `X`.

    The blend's rows are rescaled to sum to 1. That loss is not convex, so the search starts from
    the `ModelWeights` solution.

    Parameters
    ----------
    tol : fitting stops once a step lowers the log loss by less.
    max_iter : the most L-BFGS-B steps.

    Attributes
    ----------
    weights_ : (M, K)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Blender._parameter_constraints,
        "tol": NOT_NEGATIVE,
        "max_iter": COUNT,
    }

    def __init__(
        self, n_classes: int | None = None, tol: float = 1e-11, max_iter: int = 2000
    ) -> None:
        self.n_classes = n_classes
        self.tol = tol
        self.max_iter = max_iter

    def _fit(self, blocks: Blocks) -> None:
        """Most of a large library gets no weight, so members come in only as the loss asks."""
        assert blocks.classes is not None
        shared = ModelWeights(tol=1e-4)
        shared._fit(blocks)
        weights = np.outer(shared.weights_, np.ones(len(blocks.classes)))
        tried = shared.weights_ > 0
        tried |= weights.size <= _MOST_FOR_HESSIAN or tried.mean() > 0.2
        while True:
            weights[tried] = self._descend(blocks.of_members(tried), weights[tried])
            if tried.all():
                break
            slopes = _gradient(blocks, weights).min(axis=1)
            if not (wanted := ~tried & (slopes < -(self.tol**0.5))).any():
                break
            steepest = np.flatnonzero(wanted)[slopes[wanted].argsort()]
            tried[steepest[: max(10, tried.sum())]] = True
        self.weights_ = weights.round(15)

    def _descend(self, blocks: Blocks, start: np.ndarray) -> np.ndarray:
        sums, (n_members, n_classes) = (
            blocks.reduction(losses.by_class, losses.rescaled),
            start.shape,
        )
        loss, raw, converged = partial(_loss, sums, start.shape), start.ravel(), False
        if raw.size <= (_MOST_FOR_HESSIAN if n_members > n_classes else _FEW):
            (hessian,) = sums(raw, True)
            # The loss ignores each class's total, which this holds still.
            same_class = np.kron(np.ones((n_members, n_members)), np.eye(n_classes))
            hessian += 100 * same_class * max(np.median(np.diag(hessian)), 1)
            raw, converged = descend_quickly(loss, raw, hessian, self.tol)
        if not converged:
            raw = descend(
                loss, raw.clip(_LEAST), bounds=Bounds(_LEAST), tol=self.tol, max_iter=self.max_iter
            )
        found = np.where(raw > _LEAST, raw, _LEAST**2).reshape(start.shape)
        return found / found.sum(axis=0)

    def _blend(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("mk,nmk->nk", self.weights_, values)


def _gradient(blocks: Blocks, weights: np.ndarray) -> np.ndarray:
    sums = blocks.reduction(losses.by_class, losses.rescaled)
    return _loss(sums, weights.shape, weights.ravel())[1].reshape(weights.shape)


def _loss(sums: Callable, shape: tuple[int, ...], raw: np.ndarray) -> tuple[float, np.ndarray]:
    """And its gradient, for weights that are scaled to sum to 1 in each class."""
    totals = raw.reshape(shape).sum(axis=0)
    weights = raw.reshape(shape) / totals
    value, gradient = sums(weights.ravel())
    gradient = gradient.reshape(shape)
    return value, ((gradient - (gradient * weights).sum(axis=0)) / totals).ravel()
