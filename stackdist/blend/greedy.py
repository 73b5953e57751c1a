"""`GreedySelection`: Caruana's ensemble selection, which competitors call hill climbing."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from stackdist.blend import losses
from stackdist.blend.base import COUNT, Blender
from stackdist.blend.blocks import Blocks
from stackdist.blend.objective import METRIC, metric_of, objective
from stackdist.errors import InputError

# From how often each member has been picked (M,), and which may be, to their losses if picked next.
Trial = Callable[[np.ndarray, np.ndarray], np.ndarray]


class GreedySelection(Blender):
    """Adds, with replacement, the member that most improves the mean. See `Blender` for `X`.

    Parameters
    ----------
    n_steps : how many picks to try. The best mean on the way is kept.
    metric : by default log loss, or squared error for regression. Else a metric's name, a
        scikit-learn scorer, or a function of the truth and the predictions.
    n_bags, bag_fraction : with several bags, each selects from that random share of the members,
        and their weights are averaged. This guards against overfitting a large library.

    Attributes
    ----------
    weights_ : (M,)
    picks_ : (n_bags, n_steps) members in the order picked.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Blender._parameter_constraints,
        "n_steps": COUNT,
        "metric": METRIC,
        "n_bags": COUNT,
        "bag_fraction": [Interval(Real, 0, 1, closed="right")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_classes: int | None = None,
        n_steps: int = 100,
        metric: Any = None,
        *,
        n_bags: int = 1,
        bag_fraction: float = 0.5,
        random_state: Any = None,
        task: str | None = None,
    ) -> None:
        self.n_classes = n_classes
        self.n_steps = n_steps
        self.metric = metric
        self.n_bags = n_bags
        self.bag_fraction = bag_fraction
        self.random_state = random_state
        self.task = task

    def _fit(self, blocks: Blocks) -> None:
        n_members, random = len(blocks.names), check_random_state(self.random_state)
        size = n_members if self.n_bags == 1 else max(1, round(self.bag_fraction * n_members))
        trial = self._trial(blocks)
        bags = [np.sort(random.permutation(n_members)[:size]) for _ in range(self.n_bags)]
        picks, weights = zip(*(self._climb(trial, bag, n_members) for bag in bags), strict=True)
        self.picks_, self.weights_ = np.array(picks), np.mean(weights, axis=0)

    def _climb(self, trial: Trial, bag: np.ndarray, n_members: int) -> tuple[list, np.ndarray]:
        counts, picks, path = np.zeros(n_members), [], []
        for _ in range(self.n_steps):
            found = trial(counts, bag)
            if np.isnan(found).all():
                raise InputError("The metric is NaN for every member. Choose one that suits y.")
            picks.append(bag[np.nanargmin(found)])
            path.append(np.nanmin(found))
            counts[picks[-1]] += 1
        best = picks[: int(np.argmin(path)) + 1]
        return picks, np.bincount(best, minlength=n_members) / len(best)

    def _trial(self, blocks: Blocks) -> Trial:
        if self.metric is not None and not metric_of(self.metric, blocks).usual:
            equal = np.full(len(blocks.names), 1 / len(blocks.names))
            return partial(_next_losses, *objective(self.metric, blocks, equal)[:2])
        if blocks.classes is None:
            return partial(_next_squared_errors, *blocks.reduction(losses.residuals, losses.gram)())
        sums = blocks.reduction(losses.truth, losses.next_log_losses)
        return lambda counts, bag: sums(counts, bag)[0]


def _next_squared_errors(gram: np.ndarray, counts: np.ndarray, bag: np.ndarray) -> np.ndarray:
    sums = counts @ gram @ counts + 2 * gram @ counts + np.diag(gram)
    return sums[bag] / (counts.sum() + 1) ** 2


def _next_losses(
    loss: Callable, values: np.ndarray, counts: np.ndarray, bag: np.ndarray
) -> np.ndarray:
    so_far = counts @ values
    return np.array([loss((so_far + values[:, member]) / (counts.sum() + 1)) for member in bag])
