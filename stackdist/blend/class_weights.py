"""`ClassWeights`: a weighted mean of members for each class."""

from typing import Any, ClassVar

import numpy as np
from scipy.optimize import Bounds

from stackdist.blend import losses
from stackdist.blend.base import COUNT, NOT_NEGATIVE, Blender
from stackdist.blend.blocks import Blocks
from stackdist.blend.model_weights import ModelWeights
from stackdist.blend.solvers import descend, descend_quickly

_LEAST = 1e-12  # of a raw weight, so that no class's are all zero
_MOST_FOR_HESSIAN = 150  # weights: beyond it, solving with one costs more than the passes it saves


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
        assert blocks.classes is not None
        shape = len(blocks.names), len(blocks.classes)
        shared = ModelWeights(tol=1e-4)
        shared._fit(blocks)
        sums = blocks.reduction(losses.by_class, losses.rescaled)

        def loss(raw: np.ndarray) -> tuple[float, np.ndarray]:
            totals = raw.reshape(shape).sum(axis=0)
            weights = raw.reshape(shape) / totals
            value, gradient = sums(weights.ravel())
            gradient = gradient.reshape(shape)
            return value, ((gradient - (gradient * weights).sum(axis=0)) / totals).ravel()

        raw, converged = shared.weights_.repeat(shape[1]), False
        if len(raw) <= _MOST_FOR_HESSIAN:
            (hessian,) = sums(raw, True)
            # The loss ignores each class's total, which this holds still.
            same_class = np.kron(np.ones((shape[0], shape[0])), np.eye(shape[1]))
            hessian += 100 * same_class * max(np.median(np.diag(hessian)), 1)
            raw, converged = descend_quickly(loss, raw, hessian, self.tol)
        if not converged:
            raw = descend(
                loss, raw.clip(_LEAST), bounds=Bounds(_LEAST), tol=self.tol, max_iter=self.max_iter
            )
        raw = np.where(raw > _LEAST, raw, _LEAST**2).reshape(shape)
        self.weights_ = (raw / raw.sum(axis=0)).round(15)

    def _blend(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("mk,nmk->nk", self.weights_, values)
