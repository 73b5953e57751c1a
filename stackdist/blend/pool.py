"""`LogLinearPool`: the softmax of a weighted sum of log probabilities."""

from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.utils._param_validation import Interval

from stackdist.blend import losses
from stackdist.blend.base import COUNT, NOT_NEGATIVE, Blender
from stackdist.blend.blocks import Blocks
from stackdist.blend.solvers import descend


class LogLinearPool(Blender):
    """One free weight per member, with the least log loss. See `Blender` for `X`.

    Weights that sum to more than 1 sharpen the blend, which a weighted mean cannot do.

    Parameters
    ----------
    floor : smaller probabilities count as this, so that one member's zero is not a veto.
    alpha : a ridge towards equal weights, which keeps them finite if the classes separate.
    max_iter : the most L-BFGS-B steps.

    Attributes
    ----------
    weights_ : (M,)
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
        loss = blocks.reduction(partial(losses.log_view, self.floor), losses.pooled)
        equal = np.full(len(blocks.names), 1 / len(blocks.names))
        self.weights_ = descend(loss, equal, ridge=self.alpha, tol=1e-12, max_iter=self.max_iter)

    def _blend(self, values: np.ndarray) -> np.ndarray:
        return softmax(self.weights_ @ losses.logs(values, self.floor), axis=1)
