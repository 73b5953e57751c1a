"""Encoders for a single column that is not numbers. Each gives a matrix with a row per cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from stackdist.tables.columns import folded
from stackdist.tables.dates import parse_dates
from stackdist.tables.rules import Splits

FEW_LEVELS = 40
GAP, UNSEEN = -1, -2
_TEXT_COMPONENTS = 16
_TEXTS_TO_LEARN_FROM = 10_000


def as_text(column: pd.Series) -> pd.Series:
    """A category 1 is the same whether it came as an integer, a float or a boolean."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype == object:
        column = column.convert_dtypes()
    if column.dtype.kind in "bf":
        return column.astype("Float64").astype("str").str.removesuffix(".0")
    return column.astype("str")


@dataclass(frozen=True, eq=False)
class Levels:
    """A column's categories, in their own order if they have one."""

    known: pd.Index

    @classmethod
    def of(cls, column: pd.Series) -> "Levels":
        if isinstance(column.dtype, pd.CategoricalDtype):
            return cls(pd.Index(as_text(column.dropna().drop_duplicates().sort_values()).unique()))
        return cls(pd.Index(as_text(column).dropna().unique()).sort_values())

    def codes(self, column: pd.Series) -> np.ndarray:
        """A spelling that was not seen may be a known one in another letter case."""
        which, cells = pd.factorize(as_text(column))
        found = self.known.get_indexer(cells)
        if (new := found < 0).any():
            plain = {folded(level): code for code, level in enumerate(self.known)}
            found[new] = [plain.get(folded(cell), UNSEEN) for cell in cells[new]]
        return np.append(found, GAP)[which]


class Category:
    """One-hot or ordinal. Many levels also give their frequency and their mean target."""

    def __init__(self, levels: Levels, one_hot: bool) -> None:
        self.levels, self.one_hot = levels, one_hot

    def fit_transform(self, column: pd.Series, y: Any, splits: Splits | None) -> np.ndarray:
        """The mean target is cross-fitted on `splits`, and left out if there are none."""
        codes, many = self.levels.codes(column)[:, None], len(self.levels.known) > FEW_LEVELS
        self.dummies = self.counts = self.means = None
        if self.one_hot:
            self.dummies = OneHotEncoder(
                max_categories=FEW_LEVELS + 1,
                handle_unknown="infrequent_if_exist",
                sparse_output=False,
                dtype=np.uint8,
            ).fit(codes)
        if many:
            self.counts = np.bincount(codes[:, 0] - UNSEEN)
        if not many or splits is None:
            return self._plain(codes)
        kind = "continuous" if y.dtype.kind == "f" else "auto"
        self.means = TargetEncoder(target_type=kind, cv=list(splits))
        means = self.means.fit_transform(codes, y)
        self.means.cv = len(splits)  # The rows' numbers would swell the stored model.
        return np.hstack([self._plain(codes), means])

    def transform(self, column: pd.Series) -> np.ndarray:
        codes = self.levels.codes(column)[:, None]
        means = [] if self.means is None else [self.means.transform(codes)]
        return np.hstack([self._plain(codes), *means])

    def _plain(self, codes: np.ndarray) -> np.ndarray:
        plain = codes if self.dummies is None else self.dummies.transform(codes)
        if self.counts is None:
            return plain
        return np.hstack([plain, np.log(self.counts[codes - UNSEEN].clip(1))])


class Text:
    """Topics of character n-grams."""

    def __init__(self, seed: Any) -> None:
        self.seed = seed

    def fit_transform(self, column: pd.Series, *_: Any) -> np.ndarray:
        from skrub import StringEncoder  # Slow to import, and most tables have no text.

        texts = as_text(column).dropna().drop_duplicates()
        texts = texts.iloc[:: 1 + len(texts) // _TEXTS_TO_LEARN_FROM]
        self.encoder = StringEncoder(_TEXT_COMPONENTS, random_state=self.seed).fit(texts)
        return self.transform(column)

    def transform(self, column: pd.Series) -> np.ndarray:
        which, texts = pd.factorize(as_text(column).fillna(""))
        return self.encoder.transform(pd.Series(texts, name=column.name)).to_numpy()[which]


class Numbers:
    """The cells of a text column that are numbers."""

    def fit_transform(self, column: pd.Series, *_: Any) -> np.ndarray:
        return self.transform(column)

    def transform(self, column: pd.Series) -> np.ndarray:
        if column.dtype.kind == "m":
            return column.dt.total_seconds().to_numpy()[:, None]
        which, cells = pd.factorize(as_text(column))
        numbers = np.append(pd.to_numeric(cells, errors="coerce").to_numpy(float), np.nan)
        return np.where(np.abs(numbers) < 1e30, numbers, np.nan)[which, None]


class Dates:
    """The moment, and its parts: as numbers for trees, and as circles for the rest."""

    def __init__(self, day_first: bool | None, circles: bool) -> None:
        self.day_first, self.circles = day_first, circles

    def fit_transform(self, column: pd.Series, *_: Any) -> np.ndarray:
        from skrub import DatetimeEncoder

        periodic = "circular" if self.circles else None
        self.encoder = DatetimeEncoder(add_weekday=True, periodic_encoding=periodic)
        dates = parse_dates(column, self.day_first)
        return self.encoder.fit_transform(dates).to_numpy(float, na_value=np.nan)

    def transform(self, column: pd.Series) -> np.ndarray:
        dates = parse_dates(column, self.day_first)
        return self.encoder.transform(dates).to_numpy(float, na_value=np.nan)
