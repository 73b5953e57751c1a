"""`FixedBlend`: a mean with weights that the user gives."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from stackdist.blend.base import Blender
from stackdist.blend.blocks import Blocks
from stackdist.blend.losses import logs
from stackdist.errors import InputError, listing, suggestion
from stackdist.tables.probabilities import FLOOR


class FixedBlend(Blender):
    """An arithmetic, geometric or rank mean. See `Blender` for `X`.

    Parameters
    ----------
    weights : one per member, or a dict by member name; rescaled to sum to 1. By default equal.
    method : "arithmetic", "geometric" or "rank". A value is ranked among that member's values in
        the training rows, so a row's prediction does not depend on the others being predicted.
        For regression, the mean rank is read off the training targets.

    Attributes
    ----------
    weights_ : (M,)

    >>> FixedBlend([3, 1]).fit([[1.0, 5.0], [2.0, 2.0]], [1.5, 2.5]).predict([[4.0, 8.0]])
    array([5.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Blender._parameter_constraints,
        "weights": ["array-like", dict, None],
        "method": [StrOptions({"arithmetic", "geometric", "rank"})],
    }

    def __init__(
        self,
        weights: Any = None,
        method: str = "arithmetic",
        *,
        n_classes: int | None = None,
        task: str | None = None,
    ) -> None:
        self.weights = weights
        self.method = method
        self.n_classes = n_classes
        self.task = task

    def weights_for(self, names: Sequence[str]) -> np.ndarray:
        """The checked weights (M,) of these members."""
        given = np.ones(len(names)) if self.weights is None else self.weights
        if isinstance(given, Mapping):
            if strangers := [str(name) for name in given if name not in names]:
                raise InputError(
                    f"The weights name {strangers[0]!r}, which is not among the members blended. "
                    f"{suggestion(strangers[0], names)}"
                )
            given = [given.get(name, 0) for name in names]
        weights = np.asarray(given, float)
        if weights.shape != (len(names),):
            raise InputError(
                f"There are {weights.size} weights for {len(names)} members ({listing(names)}). "
                "Give one weight for each."
            )
        if wrong := [n for n, w in zip(names, weights, strict=True) if not 0 <= w < np.inf]:
            raise InputError(f"The weight of {listing(wrong)} is not zero or more. Correct it.")
        if not weights.any():
            raise InputError(f"The weights of {listing(names)} are all zero. Make one positive.")
        return weights / weights.sum()

    def _fit(self, blocks: Blocks) -> None:
        self.weights_ = self.weights_for(blocks.names)
        if self.method == "rank":
            values, y, share = blocks.whole()
            self.scales_ = [
                [_scale(c, share) for c in member] for member in values.transpose(1, 2, 0)
            ]
            self.target_scale_ = _scale(y, share) if blocks.classes is None else None

    def _blend(self, values: np.ndarray) -> np.ndarray:
        if self.method == "arithmetic":
            return super()._blend(values)
        if self.method == "rank":
            return self._rank_mean(values)
        if values.shape[2] == 1 and (negative := np.argwhere(values[:, :, 0] < 0)).size:
            raise InputError(
                f"Member {self.layout_.names[negative[0, 1]]!r} has negative values, which have no "
                "geometric mean. Use the arithmetic one."
            )
        return np.exp(self.weights_ @ logs(values, FLOOR))

    def _rank_mean(self, values: np.ndarray) -> np.ndarray:
        mean = np.zeros((len(values), values.shape[2]))
        for member, column in np.ndindex(values.shape[1:]):
            ranks = np.interp(values[:, member, column], *self.scales_[member][column])
            mean[:, column] += self.weights_[member] * ranks
        return mean if self.target_scale_ is None else np.interp(mean, *self.target_scale_[::-1])


def _scale(values: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and the middle rank of each, between 0 and 1."""
    distinct, which = np.unique(values, return_inverse=True)
    mass = np.bincount(which, share)
    return distinct, mass.cumsum() - mass / 2
