"""`Encoder`: any table as the numbers that suit one kind of model, learnt from training rows."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from stackdist.models.blocks import moments, row_blocks
from stackdist.models.columns import FEW_LEVELS, Category, Dates, Levels, Numbers, Text, as_text
from stackdist.tables.dates import day_first, looks_like_dates, not_dates, parse_dates
from stackdist.tables.features import dense
from stackdist.tables.rules import Splits, splits_of

_MOST_CLASSES_FOR_MEANS = 20


class Encoder(TransformerMixin, BaseEstimator):
    """Numbers first, as they are; then whatever each other column becomes.

    Parameters
    ----------
    style : "linear" for one-hot categories and standardised numbers; "positive" for the same
        from 0 to 1; "trees" for ordinal categories and no scaling; "native" for a DataFrame of
        the same columns, in which text is categorical and dates are seconds.
    scale : False leaves the first two styles unscaled.
    keep_gaps, keep_sparse : whether the model takes NaN, and sparse matrices.
    day_first : each text column of dates, and whether its day comes first. By default found out.
    cv : the folds on which the mean target of a category with many levels is cross-fitted.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "style": [StrOptions({"linear", "positive", "trees", "native"})],
        **{name: ["boolean"] for name in ("scale", "keep_gaps", "keep_sparse")},
        "day_first": [dict, None],
        "cv": ["cv_object"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        style: str = "linear",
        *,
        scale: bool = True,
        keep_gaps: bool = False,
        keep_sparse: bool = True,
        day_first: dict[str, bool | None] | None = None,
        cv: Any = 5,
        random_state: Any = None,
    ) -> None:
        self.style = style
        self.scale = scale
        self.keep_gaps = keep_gaps
        self.keep_sparse = keep_sparse
        self.day_first = day_first
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        self._validate_params()
        self.n_features_in_, self.finish_ = np.shape(X)[1], None
        if sparse.issparse(X) and self.keep_sparse:
            self.finish_ = MaxAbsScaler().fit(X) if self._scales else None
            return self.transform(X)
        X = _frame(X)
        others = {name: column for name, column in X.items() if column.dtype.kind not in "biuf"}
        self.numbers_ = [name for name in X.columns if name not in others]
        self.dates_ = dict(self._dates(others))
        if self.style == "native":
            self.levels_ = {n: Levels.of(c) for n, c in others.items() if n not in self.dates_}
            return self.transform(X)
        self.parts_ = [(name, part) for name, c in others.items() for part in self._parts(name, c)]
        y = None if y is None else np.ravel(y)
        splits = self._splits(y) if others else None
        matrix = self._joined(X, [part.fit_transform(X[n], y, splits) for n, part in self.parts_])
        steps = [] if self.keep_gaps else [_Filler(indicate=self.style != "trees")]
        if self._scales:
            positive = self.style == "positive"
            steps.append(
                MinMaxScaler(clip=True, copy=False) if positive else _Scaler(len(self.numbers_))
            )
        self.finish_ = make_pipeline(*steps) if steps else None
        return self.finish_.fit_transform(matrix) if self.finish_ else matrix

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        if not (sparse.issparse(X) and self.keep_sparse):
            if self.style == "native":
                return self._native(_frame(X))
            X = _frame(X)
            X = self._joined(X, [part.transform(X[name]) for name, part in self.parts_])
        return X if self.finish_ is None else self.finish_.transform(X)

    @property
    def _scales(self) -> bool:
        return self.scale and self.style in ("linear", "positive")

    def _dates(self, columns: dict[str, pd.Series]) -> Iterator[tuple[str, bool | None]]:
        for name, column in columns.items():
            if column.dtype.kind == "M" or name in (self.day_first or {}):
                yield name, (self.day_first or {}).get(name)
            elif self.day_first is None and looks_like_dates(column):
                first = day_first(column, "the table")
                if not not_dates(column, parse_dates(column, first)).any():
                    yield name, first

    def _parts(self, name: str, column: pd.Series) -> Iterator[Any]:
        if name in self.dates_ or column.dtype.kind == "m":
            yield (
                Dates(self.dates_[name], self.style != "trees")
                if name in self.dates_
                else Numbers()
            )
            return
        levels, text = Levels.of(column), as_text(column).dropna()
        few, repeats = len(levels.known) <= FEW_LEVELS, 2 * len(levels.known) <= len(text)
        if few or repeats:
            yield Category(levels, one_hot=self.style != "trees")
        numbers = np.isfinite(Numbers().transform(text.iloc[:5000])).mean() if len(text) else 0
        if numbers > 0.5 and not isinstance(column.dtype, pd.CategoricalDtype):
            yield Numbers()
        if (
            not few
            and numbers < 0.9
            and (not repeats or levels.known.str.count(" ").to_numpy().mean() >= 1.5)
        ):
            yield Text(self.random_state)

    def _splits(self, y: np.ndarray | None) -> Splits | None:
        """None where mean targets cannot be cross-fitted, as under time order, or are too many."""
        if y is None:
            return None
        strata = np.zeros(len(y), int) if y.dtype.kind == "f" else pd.factorize(y)[0]
        if strata.max() >= _MOST_CLASSES_FOR_MEANS or (y == y[0]).all():
            return None
        splits = splits_of(self.cv, strata, self.random_state or 0)
        return splits if sum(len(valid) for _, valid in splits) == len(y) else None

    def _joined(self, X: pd.DataFrame, parts: list[np.ndarray]) -> np.ndarray:
        """A new matrix, which the finishing steps change in place."""
        return np.hstack([X[self.numbers_].to_numpy(float, na_value=np.nan), *parts])

    def _native(self, X: pd.DataFrame) -> pd.DataFrame:
        """Gaps and unseen levels are one more category, since CatBoost takes none."""
        X = X.copy()
        for name, first in self.dates_.items():
            X[name] = (parse_dates(X[name], first) - pd.Timestamp(0)).dt.total_seconds()
        for name, levels in self.levels_.items():
            codes = levels.codes(X[name]).clip(-1) + 1
            X[name] = pd.Categorical.from_codes(codes, range(len(levels.known) + 1))
        return X


class _Filler(TransformerMixin, BaseEstimator):
    """Medians in the gaps, and perhaps a column that marks them."""

    def __init__(self, indicate: bool) -> None:
        self.indicate = indicate

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.marked_ = np.flatnonzero(np.isnan(X).any(axis=0) & self.indicate)
        with warnings.catch_warnings(action="ignore"):
            # SimpleImputer sorts every column, and a sample's median is as good.
            self.medians_ = np.nan_to_num(np.nanmedian(X[:: 1 + len(X) // 10_000], axis=0))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        gaps = np.isnan(X)
        np.copyto(X, self.medians_, where=gaps)
        return np.hstack([X, gaps[:, self.marked_]]) if self.marked_.size else X


class _Scaler(TransformerMixin, BaseEstimator):
    """Standardises the first `n_numbers`. The rest only shrink, or rare levels would be huge."""

    def __init__(self, n_numbers: int) -> None:
        self.n_numbers = n_numbers

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.scaler_ = moments(X[rows] for rows in row_blocks(X))
        self.scaler_.scale_[self.n_numbers :] = self.scaler_.scale_[self.n_numbers :].clip(1)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.scaler_.transform(X)


def _frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(dense(X)).infer_objects()
