"""What every blender shares: reading `X`, `y` and weights, and turning a blend into predictions."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, column_or_1d
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from stackdist.blend.blocks import Blocks
from stackdist.blend.layout import find_layout, read
from stackdist.blend.pieces import Pieces
from stackdist.errors import InputError, listing
from stackdist.tables.probabilities import floored

COUNT = [Interval(Integral, 1, None, closed="left")]
NOT_NEGATIVE = [Interval(Real, 0, None, closed="left")]


class Blender(BaseEstimator):
    """`X` holds M members' predictions side by side.

    For classes it is (N, M * K), each member in sorted class order; two classes may also have one
    column per member, for the second class. For regression it is (N, M). It may be an array, a
    Zarr or Dask array, a DataFrame, or a dict from member name to predictions. Columns that are
    named after classes are matched by name.

    Parameters
    ----------
    n_classes : K. Needed only when `y` lacks a class; its labels must then be 0..K-1.
    task : "classification" or "regression", where `X` and `y` leave it unclear.
    """

    n_classes: int | None
    task: str | None = "classification"
    weights_: np.ndarray
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_classes": [Interval(Integral, 2, None, closed="left"), None],
        "task": [StrOptions({"classification", "regression"}), None],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        pieces, labels = read(X)
        y = _per_row(y, "y", pieces)
        if (gaps := pd.isna(y) | (np.isinf(y) if y.dtype.kind == "f" else False)).any():
            rows = listing(np.flatnonzero(gaps).tolist())
            raise InputError(f"y is missing or infinite in rows {rows}. Leave those rows out.")
        classes, y = (None, y.astype(float)) if self._is_values(y, pieces) else self._encoded(y)
        weights = None if sample_weight is None else _weights(sample_weight, pieces)
        layout = find_layout(pieces, labels, classes)
        pieces = layout.checked(pieces, labels)
        self._fit(Blocks(pieces, layout.unfold, y, weights, layout.names, classes))
        self.layout_, self.n_features_in_ = layout, pieces.n_columns
        return self

    @property
    def classes_(self) -> np.ndarray:
        if self.layout_.classes is None:
            raise AttributeError("A regression has no classes.")
        return self.layout_.classes

    @available_if(lambda self: not self._regresses)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> np.ndarray:
        """The blend (N, K). No class gets zero."""
        return floored(self._blended(X))

    def predict(self, X: Any) -> np.ndarray:
        blend = self._blended(X)
        return blend[:, 0] if self._regresses else self.classes_[blend.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for regression, as for any scikit-learn estimator."""
        metric = r2_score if self._regresses else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def weight_table(self) -> pd.DataFrame:
        """`weights_` by member name, and by class if each has its own."""
        check_is_fitted(self)
        columns = self.classes_ if self.weights_.ndim == 2 else ["weight"]
        return pd.DataFrame(self.weights_, pd.Index(self.layout_.names, name="member"), columns)

    def _fit(self, blocks: Blocks) -> None:
        raise NotImplementedError

    def _blend(self, values: np.ndarray) -> np.ndarray:
        """(n, M, K) -> (n, K). Rows of probabilities need not sum to 1."""
        return self.weights_ @ values

    def _blended(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        pieces = self.layout_.checked(*read(X))
        return np.concatenate(pieces.map(lambda p: self._blend(self.layout_.unfold(p))).gather())

    @property
    def _regresses(self) -> bool:
        fitted = hasattr(self, "layout_")
        return self.layout_.classes is None if fitted else self.task == "regression"

    def _is_values(self, y: np.ndarray, pieces: Pieces) -> bool:
        """Whole numbers are classes, unless X cannot be their probabilities on two counts."""
        if self.task == "regression" or y.dtype.kind not in "iuf":
            return self.task == "regression"
        if y.dtype.kind == "f" and (y % 1).any():
            if self.task or self.n_classes:
                raise InputError(
                    f"y holds fractions, and this {type(self).__name__} is for classes. For "
                    "regression use ModelWeights, GreedySelection or FixedBlend, with no n_classes."
                )
            return True
        if self.task or self.n_classes or not np.abs(pieces.first()).max() > 1:
            return False
        return len(pd.unique(y)) > max(2, pieces.n_columns)

    def _encoded(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        codes, classes = pd.factorize(y, sort=True)
        if self.n_classes not in (None, len(classes)):
            if not np.isin(classes, np.arange(self.n_classes)).all():
                raise InputError(
                    f"y has {len(classes)} classes, but n_classes is {self.n_classes}. "
                    f"Correct n_classes, or number the classes from 0 to {self.n_classes - 1}."
                )
            classes, codes = np.arange(self.n_classes), y
        if len(classes) < 2:
            raise InputError("y has one class. Pass rows of more, or say how many with n_classes.")
        return classes, codes.astype(np.min_scalar_type(len(classes)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self._regresses:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


def _per_row(values: Any, name: str, pieces: Pieces) -> np.ndarray:
    values = column_or_1d(np.asarray(values))
    if len(values) != pieces.shape[0]:
        raise InputError(
            f"{name} has {len(values):,} rows and X has {pieces.shape[0]:,}. Pass the same rows."
        )
    return values


def _weights(sample_weight: Any, pieces: Pieces) -> np.ndarray:
    weights = _per_row(sample_weight, "sample_weight", pieces).astype(float)
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError(
            f"sample_weight is negative or missing in rows {listing(np.flatnonzero(wrong))}, "
            "counting from 0. Give each row a weight of zero or more."
        )
    if not weights.any():
        raise InputError("sample_weight is zero in all rows. Give some rows a positive weight.")
    return weights
