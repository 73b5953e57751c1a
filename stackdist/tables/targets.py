"""The target column as values or as class codes, and which of the two it seems to be."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stackdist.errors import InputError, listing, suggestion
from stackdist.tables.cells import FEW_VALUES
from stackdist.tables.columns import check_filled, first_text, numbers_in, row_numbers
from stackdist.tables.labels import MOST_CLASSES, encode_classes, encode_known

CLASSIFICATION, REGRESSION = TASKS = "classification", "regression"


@dataclass(frozen=True, eq=False)
class Encoded:
    y: np.ndarray  # (N,) float values, or each row's position in `classes`
    classes: np.ndarray | None
    clear: bool  # False where the column would serve for the other task too


def encode_target(column: pd.Series, task: str | None, source: str) -> Encoded:
    if task not in (None, *TASKS):
        raise InputError(f"There is no task {task!r}. {suggestion(str(task), TASKS)}")
    numbers, what = numbers_in(column), f"The target column {column.name!r} of {source}"
    remedy = "Remove those rows or fill them in."
    check_filled(column if numbers is None else numbers, "target", source, remedy)
    if numbers is None:
        if task == REGRESSION or (task is None and _mostly_values(column)):
            raise InputError(
                f"In {source}, the target {first_text(column)}. Regression needs a number in every "
                "row: correct the cells, or pass --task classification."
            )
        return Encoded(*encode_classes(column, what), clear=True)
    if (infinite := np.isinf(numbers)).any():
        raise InputError(f"{what} is infinite in rows {row_numbers(infinite)}. {remedy}")
    values = numbers.to_numpy(float)
    whole = not (values % 1).any()
    count = len(pd.unique(values)) if whole else len(values)
    could_be_classes = whole and count <= min(max(FEW_VALUES, len(values) / 5), MOST_CLASSES)
    if task == CLASSIFICATION or (task is None and could_be_classes and _like_classes(values)):
        return Encoded(*encode_classes(column, what), clear=task is not None or count == 2)
    if values.min() == values.max():
        raise InputError(
            f"{what} has the single value {listing(column[:1])}. Check that this is the right "
            "column and the whole table."
        )
    return Encoded(values, None, clear=task is not None or not could_be_classes)


def known_target(column: pd.Series, classes: np.ndarray | None) -> np.ndarray:
    """A test table's target (N,). NaN is a gap, or a class that training lacks."""
    if classes is not None:
        codes = encode_known(column, classes)
        return np.where(codes < 0, np.nan, codes)
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _like_classes(values: np.ndarray) -> bool:
    """Few whole numbers that repeat, or a numbering from 0 or 1 in which none is very rare."""
    counts = pd.Series(values).value_counts()
    if len(counts) <= FEW_VALUES:
        return len(counts) <= max(2, len(values) / 2)
    numbering = values.min() in (0, 1) and np.ptp(values) + 1 == len(counts)
    return bool(numbering and counts.min() >= max(2, counts.median() / 10))


def _mostly_values(column: pd.Series) -> bool:
    numbers = pd.to_numeric(column.iloc[:5000].astype("str"), errors="coerce")
    return numbers.notna().mean() > 0.9 and numbers.nunique() > FEW_VALUES
