"""A training table's columns, which is all that checking new rows needs. JSON can hold it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stackdist.errors import InputError, listing
from stackdist.tables.columns import find_column, first_text, numbers_in, row_numbers
from stackdist.tables.dates import Days, day_first, looks_like_dates, not_dates, parse_dates
from stackdist.tables.features import Features, check_finite, frame_as_sparse
from stackdist.tables.large import sample_of

_MOSTLY = 0.95


@dataclass(frozen=True, eq=False)
class Schema:
    source: str
    target: str = ""
    classes: np.ndarray | None = None  # (K,) as typed, in the order of every prediction's columns
    id: str | None = None
    weight: str | None = None
    columns: list[str] = field(default_factory=list)  # all that the table had, features or not
    left_out: list[str] = field(default_factory=list)
    # Each feature's: "number", "blank", "text", "date" (as text), "datetime" or "other".
    kinds: dict[str, str] = field(default_factory=dict)
    day_first: dict[str, bool | None] = field(default_factory=dict)  # for each of kind "date"
    marks: dict[str, str] = field(default_factory=dict)  # its file's delimiter -> decimal mark
    sparse_width: int | None = None
    first_index: int | None = None  # an svmlight file's

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "classes": None if self.classes is None else self.classes.tolist()}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Schema":
        classes = None if saved["classes"] is None else np.array(saved["classes"])
        return replace(cls(**saved), classes=classes)

    @property
    def target_phrase(self) -> str:
        return f"The target column {self.target!r} of {self.source}"

    @property
    def prediction_columns(self) -> np.ndarray:
        return np.array([self.target]) if self.classes is None else self.classes

    def of(self, table: Features, notes: list[str]) -> "Schema":
        """With these features. Columns that a few cells keep from being numbers are noted."""
        check_finite(frame := sample_of(table), self.source)
        kinds, days = {}, {}
        for name, column in frame.items():
            kinds[name] = _kind(column, self.source)
            if kinds[name] in ("text", "other") and looks_like_dates(column):
                column = column if frame is table else table.read([name])[name]
                first = day_first(column, self.source)
                if not (odd := not_dates(column, parse_dates(column, first))).any():
                    kinds[name], days[name] = "date", first
                    continue
                notes.append(f"In {self.source}, {first_text(column, odd)}, so it is not dates.")
            elif isinstance(column.dtype, pd.StringDtype) and _mostly_numbers(column):
                notes.append(f"In {self.source}, {first_text(column)}, so it is read as text.")
        return replace(self, kinds=kinds, day_first=days)

    def without(self, names: list[str]) -> "Schema":
        kinds = {name: kind for name, kind in self.kinds.items() if name not in names}
        days = {name: first for name, first in self.day_first.items() if name in kinds}
        return replace(self, kinds=kinds, day_first=days, left_out=[*self.left_out, *names])

    def conform(
        self, frame: pd.DataFrame, spare: set[str | None], source: str, days: Days | None = None
    ) -> Features:
        """The features among these columns, in the training table's order and types.

        For a block, `days` has what the whole table shows of its dates.
        """
        found = {name: find_column(name, frame.columns) for name in self.kinds}
        missing = [name for name, match in found.items() if match is None]
        extra = list(frame.columns.difference([*filter(None, [*found.values(), *spare])]))
        if missing or extra:
            faults = [f"lacks {listing(missing)}"] * bool(missing)
            faults += [f"has {listing(extra)} in addition"] * bool(extra)
            raise InputError(
                f"The columns of {source} differ from those of {self.source}: it "
                f"{' and '.join(faults)}. Give both tables the same features; `run --drop` "
                "leaves a training column out."
            )
        features = frame[list(found.values())].set_axis(list(found), axis=1)
        for name, dtype in features.dtypes.items():
            if self.kinds[name] != "number" or dtype.kind not in "biuf":
                features[name] = self._converted(features[name], source, days or {})
        check_finite(features, source)
        return frame_as_sparse(features, source) if self.sparse_width else features

    def conform_sparse(self, matrix: sparse.csr_matrix, source: str) -> Features:
        width = self.sparse_width or len(self.kinds)
        if matrix.shape[1] != width:
            raise InputError(
                f"{source} has {matrix.shape[1]:,} columns, and {self.source} has {width:,} "
                "features. Give both the same."
            )
        if self.sparse_width:
            return matrix
        return self.conform(pd.DataFrame(matrix.toarray(), columns=[*self.kinds]), set(), source)

    def _converted(self, column: pd.Series, source: str, days: Days) -> pd.Series:
        name, kind = str(column.name), self.kinds[str(column.name)]
        if kind in ("number", "blank"):
            if (numbers := numbers_in(column)) is None and kind == "number":
                raise InputError(
                    f"In {source}, {first_text(column)}, where {self.source} has only numbers. "
                    "Correct the cells, or leave them empty."
                )
            return pd.Series(np.nan, column.index) if numbers is None else numbers
        if kind == "text" and column.dtype.kind in "biuf":
            return column.convert_dtypes().astype("str").str.removesuffix(".0")
        if kind not in ("date", "datetime") or (kind == "datetime" and column.dtype.kind == "M"):
            return column
        usual = self.day_first.get(name)
        first = days[name] if name in days else day_first(column, source, usual)
        dates = parse_dates(column, first)
        if (odd := not_dates(column, dates)).any():
            raise InputError(
                f"Column {name!r} of {source} holds {column[odd].iloc[0]!r}, where {self.source} "
                f"has only dates (rows {row_numbers(odd)}). Correct the cells, or leave them empty."
            )
        if kind == "datetime":
            return dates
        return column.astype("str") if first in (None, usual) else dates.astype("str")


def _kind(column: pd.Series, source: str) -> str:
    if column.dtype.kind in "biuf":
        return "blank" if pd.isna(column.iloc[0]) and column.isna().all() else "number"
    if column.dtype.kind == "M":
        return "datetime"
    cells = column.dropna()
    if any(isinstance(cell, bytes | list | dict | set | np.ndarray) for cell in cells[:1]):
        raise InputError(
            f"Column {column.name!r} of {source} holds a {type(cells.iloc[0]).__name__} in each "
            "cell. Spread it over columns of numbers or text, or leave it out with --drop."
        )
    levels = getattr(column.dtype, "categories", cells)
    return "text" if pd.api.types.infer_dtype(levels) == "string" else "other"


def _mostly_numbers(column: pd.Series) -> bool:
    numbers = pd.to_numeric(column.iloc[:2000].dropna().astype("str"), errors="coerce")
    return numbers.notna().mean() >= _MOSTLY and numbers_in(column) is None
