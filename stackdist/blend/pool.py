"""`LogLinearPool`: the softmax of a weighted sum of log probabilities."""

from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.utils._param_validation import Interval

from stackdist.blend import losses
from stackdist.blend.base import COUNT, NOT_NEGATIVE, Blender
from stackdist.blend.blocks import Block, Blocks
from stackdist.blend.solvers import descend
from stackdist.tables.probabilities import FLOOR

_ZERO = 2 * FLOOR  # A stored zero has been raised to FLOOR.


class LogLinearPool(Blender):
    """One free weight per member, with the least log loss. See `Blender` for `X`.

    Weights that sum to more than 1 sharpen the blend, which a weighted mean cannot do.

    Parameters
    ----------
    floor : smaller probabilities count as this. A member that counts votes gives exact zeros,
        which mean only "under one vote": its floor is half its least other probability.
    alpha : a ridge towards equal weights, which keeps them finite if the classes separate.
    max_iter : the most L-BFGS-B steps.

    Attributes
    ----------
    weights_ : (M,)
    floors_ : (M, 1)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Blender._parameter_constraints,
        "floor": [Interval(Real, 0, 1, closed="neither")],
        "alpha": NOT_NEGATIVE,
        "max_iter": COUNT,
    }

    def __init__(
        self,
        n_classes: int | None = None,
        floor: float = 1e-6,
        alpha: float = 1e-4,
        max_iter: int = 2000,
    ) -> None:
        self.n_classes = n_classes
        self.floor = floor
        self.alpha = alpha
        self.max_iter = max_iter

    def _fit(self, blocks: Blocks) -> None:
        least, least_positive = np.min(blocks.each(_least), axis=0)
        self.floors_ = np.maximum(self.floor, (least < _ZERO) * least_positive / 2)[:, None]
        loss = blocks.reduction(partial(losses.log_view, self.floors_), losses.pooled)
        equal = np.full(len(blocks.names), 1 / len(blocks.names))
        self.weights_ = descend(loss, equal, ridge=self.alpha, tol=1e-12, max_iter=self.max_iter)

    def _blend(self, values: np.ndarray) -> np.ndarray:
        return softmax(self.weights_ @ losses.logs(values, self.floors_), axis=1)


def _least(block: Block) -> np.ndarray:
    """(2, M): each member's least probability, and its least that is not zero."""
    positive = np.where(block.values < _ZERO, 1, block.values)
    return np.array([each.min(axis=0, initial=1).min(axis=1) for each in (block.values, positive)])
