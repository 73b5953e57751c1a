"""`ModelWeights`: the weighted mean of members that does best on a metric."""

from typing import Any, ClassVar

from stackdist.blend import losses
from stackdist.blend.base import COUNT, NOT_NEGATIVE, Blender
from stackdist.blend.blocks import Blocks
from stackdist.blend.objective import METRIC, metric_of, refine
from stackdist.blend.solvers import mixture_weights, simplex_minimum


class ModelWeights(Blender):
    """One weight per member, non-negative and summing to 1. See `Blender` for `X`.

    Parameters
    ----------
    tol : fitting stops once the log loss is proved to be this close to the least possible.
    max_iter : the most Newton steps. Squared error needs none.
    metric : by default log loss, or squared error for regression. Any other is lowered by a local
        search from that optimum.

    Attributes
    ----------
    weights_ : (M,)

    >>> sharp, vague = [[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.5, 0.5]]
    >>> ModelWeights().fit({"sharp": sharp, "vague": vague}, ["no", "yes"]).weights_
    array([1., 0.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Blender._parameter_constraints,
        "tol": NOT_NEGATIVE,
        "max_iter": COUNT,
        "metric": METRIC,
    }

    def __init__(
        self,
        n_classes: int | None = None,
        tol: float = 1e-8,
        max_iter: int = 100,
        *,
        metric: Any = None,
        task: str | None = None,
    ) -> None:
        self.n_classes = n_classes
        self.tol = tol
        self.max_iter = max_iter
        self.metric = metric
        self.task = task

    def _fit(self, blocks: Blocks) -> None:
        if blocks.classes is None:
            self.weights_ = simplex_minimum(*blocks.reduction(losses.residuals, losses.gram)())
        else:
            sums = blocks.reduction(losses.truth, losses.mixture)
            self.weights_ = mixture_weights(sums, len(blocks.names), self.tol, self.max_iter)
        if self.metric is not None and not metric_of(self.metric, blocks).usual:
            self.weights_ = refine(self.metric, blocks, self.weights_)
