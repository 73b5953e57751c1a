"""`GreedySelection`: Caruana's ensemble selection, which competitors call hill climbing."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from stackdist.blend import losses
from stackdist.blend.base import COUNT, Blender
from stackdist.blend.blocks import Block, Blocks
from stackdist.errors import InputError, cause

# From how often each member has been picked (M,), and which may be, to their losses if picked next.
Trial = Callable[[np.ndarray, np.ndarray], np.ndarray]


class GreedySelection(Blender):
    """Adds, with replacement, the member that most improves the mean. See `Blender` for `X`.

    Parameters
    ----------
    n_steps : how many picks to try. The best mean on the way is kept.
    metric : by default log loss, or squared error for regression. Else a scikit-learn scorer's
        name, or a function of `y`, with classes as 0..K-1, and the predictions, which for two
        classes are the second's.
    greater_is_better : whether that function is a score rather than a loss.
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
        "metric": [StrOptions({"log_loss", *get_scorer_names()}), callable, None],
        "greater_is_better": ["boolean"],
        "n_bags": COUNT,
        "bag_fraction": [Interval(Real, 0, 1, closed="right")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_classes: int | None = None,
        n_steps: int = 100,
        metric: str | Callable[..., float] | None = None,
        *,
        greater_is_better: bool = False,
        n_bags: int = 1,
        bag_fraction: float = 0.5,
        random_state: Any = None,
        task: str | None = None,
    ) -> None:
        self.n_classes = n_classes
        self.n_steps = n_steps
        self.metric = metric
        self.greater_is_better = greater_is_better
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
        if blocks.classes is None and self.metric is None:
            return partial(_next_squared_errors, *blocks.reduction(losses.residuals, losses.gram)())
        if self.metric in (None, "log_loss", "neg_log_loss"):
            if blocks.classes is None:
                raise InputError("Log loss is for classes, and y holds values. Leave out metric.")
            sums = blocks.reduction(losses.truth, losses.next_log_losses)
            return lambda counts, bag: sums(counts, bag)[0]
        whole = blocks.whole()
        loss = self._loss(whole, blocks)
        try:
            loss(whole.values[:, 0])
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"The metric {self.metric!r} cannot score these rows. {cause(error)} Choose one "
                "that suits the task, such as 'roc_auc_ovr' for more than two classes."
            ) from error
        return partial(_next_losses, loss, whole.values)

    def _loss(self, whole: Block, blocks: Blocks) -> Callable[[np.ndarray], float]:
        """The user's metric, as a loss of a blend (N, K)."""
        classes = None if blocks.classes is None else np.arange(len(blocks.classes))
        y, metric = whole.y if classes is None else classes[whole.y], self.metric
        weighted = {} if blocks.weights is None else {"sample_weight": whole.share}
        columns = -1 if whole.values.shape[2] <= 2 else slice(None)
        if callable(metric):
            sign = -1 if self.greater_is_better else 1
            return lambda blend: sign * metric(y, blend[:, columns], **weighted)
        scorer, echo = get_scorer(metric), _Values() if classes is None else _Probabilities(classes)
        return lambda blend: -scorer(echo, blend, y, **weighted)


def _next_squared_errors(gram: np.ndarray, counts: np.ndarray, bag: np.ndarray) -> np.ndarray:
    sums = counts @ gram @ counts + 2 * gram @ counts + np.diag(gram)
    return sums[bag] / (counts.sum() + 1) ** 2


def _next_losses(
    loss: Callable, values: np.ndarray, counts: np.ndarray, bag: np.ndarray
) -> np.ndarray:
    so_far = counts @ values
    return np.array([loss((so_far + values[:, member]) / (counts.sum() + 1)) for member in bag])


class _Values(RegressorMixin, BaseEstimator):
    """A scorer asks an estimator for predictions. These two answer with the question."""

    def predict(self, blend: np.ndarray) -> np.ndarray:
        return blend[:, 0]


class _Probabilities(ClassifierMixin, BaseEstimator):
    def __init__(self, classes_: np.ndarray) -> None:
        self.classes_ = classes_

    def predict_proba(self, blend: np.ndarray) -> np.ndarray:
        return blend / blend.sum(axis=1, keepdims=True)

    def predict(self, blend: np.ndarray) -> np.ndarray:
        return self.classes_[blend.argmax(axis=1)]
