"""`Calibrated`: a blender whose probabilities are corrected on rows that it was not fitted on."""

from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import StrOptions

from stackdist.blend.base import Blender
from stackdist.blend.blocks import Blocks
from stackdist.blend.calibrators import METHODS
from stackdist.blend.model_weights import ModelWeights
from stackdist.errors import InputError
from stackdist.tables.probabilities import floored
from stackdist.tables.rules import Rule


class Calibrated(Blender):
    """The mean of one calibrated copy of a blender per fold. See `Blender` for `X`.

    Parameters
    ----------
    estimator : another blender. By default `ModelWeights()`.
    method : "isotonic" or "sigmoid", for each class against the rest; "temperature"; or "matrix",
        a regularised linear map of all the log probabilities.
    cv : a number of unshuffled stratified folds, a splitter, or (train, valid) pairs.

    Attributes
    ----------
    weights_ : the mean of the copies' weights.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Blender._parameter_constraints,
        "estimator": [Blender, None],
        "method": [StrOptions(set(METHODS))],
        "cv": ["cv_object"],
    }

    def __init__(
        self,
        estimator: Blender | None = None,
        method: str = "isotonic",
        cv: Any = 5,
        *,
        n_classes: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.n_classes = n_classes

    def _fit(self, blocks: Blocks) -> None:
        assert blocks.classes is not None
        self.copies_ = []
        for train, valid in self._splits(blocks):
            blender = ModelWeights() if self.estimator is None else clone(self.estimator)
            blender._validate_params()
            blender._fit(blocks.only(train))
            unseen = blocks.only(valid).through(partial(_probabilities, blender))
            self.copies_.append((blender, METHODS[self.method](unseen, len(blocks.classes))))
        self.weights_ = np.mean([blender.weights_ for blender, _ in self.copies_], axis=0)

    def _splits(self, blocks: Blocks) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        counted = np.ones(len(blocks.y), bool) if blocks.weights is None else blocks.weights > 0
        if isinstance(self.cv, Integral):
            rows = np.flatnonzero(counted)
            return [(rows[a], rows[b]) for a, b in Rule().split(blocks.y[rows], int(self.cv), None)]
        splits = list(check_cv(self.cv, blocks.y, classifier=True).split(blocks.y, blocks.y))
        if not all(counted[rows].any() for split in splits for rows in split):
            raise InputError("The weights in a fold of cv are all zero. Leave those rows out.")
        return splits

    def _blend(self, values: np.ndarray) -> np.ndarray:
        copies = (floored(fix(_probabilities(blender, values))) for blender, fix in self.copies_)
        return np.sum(list(copies), axis=0)


def _probabilities(blender: Blender, values: np.ndarray) -> np.ndarray:
    return floored(blender._blend(values))
