"""The target column as class codes, with the one class order that every prediction follows."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from stackdist.errors import InputError, listing
from stackdist.tables.cells import FEW_VALUES
from stackdist.tables.columns import folded

MOST_CLASSES = 1000


def encode_classes(column: pd.Series, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position (N,) in the classes, and the classes (K,) as typed.

    Classes sort by value when all are numbers, and as text otherwise.
    """
    codes, labels = pd.factorize(column)
    if len(labels) < 2:
        raise InputError(
            f"{what} has a single class, {listing(labels)}. Classification needs at least two: "
            "check that this is the right column and the whole table."
        )
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"{what} has {len(labels):,} different values (from row 1: {listing(labels, 3)}), and "
            f"the limit is {MOST_CLASSES:,} classes. Check the column, merge its rare classes, "
            "or, for a quantity, pass --task regression."
        )
    if len(labels) > max(FEW_VALUES, 0.9 * len(column)):
        raise InputError(
            f"{what} has {len(labels):,} different values in {len(column):,} rows (from row 1: "
            f"{listing(labels, 3)}), so they are not classes. Check the column; or, for a "
            "quantity, pass --task regression."
        )
    numbers = _numbers(labels)
    classes = _typed(labels, numbers)
    meanings = pd.Index(numbers if numbers is not None else [folded(label) for label in classes])
    # Letters may differ by case alone (a, A); words and numbers that do are one class misspelt.
    twins = meanings.duplicated(keep=False)
    if numbers is None:
        twins &= meanings.str.len() > 1
    if twins.any():
        raise InputError(
            f"{what} spells one class in several ways: {listing(labels[twins])}. "
            "Use one spelling, or rename the classes if they do differ."
        )
    order = np.argsort(classes if numbers is None else numbers, kind="stable")
    return np.argsort(order)[codes].astype(np.int32), classes[order]


def encode_known(column: pd.Series, classes: np.ndarray) -> np.ndarray:
    """Codes (N,) for a test table's target: -1 for a gap, or a class that training lacks."""
    codes, labels = pd.factorize(column)
    positions = [class_position(label, classes) for label in labels]
    return np.array([*(-1 if each is None else each for each in positions), -1])[codes]


def class_position(label: object, classes: np.ndarray) -> int | None:
    """Which class a label names: as typed, in another letter case, or as the same number."""
    for spelling in (str, folded, _number_or_text):
        found = [i for i, each in enumerate(classes) if spelling(each) == spelling(label)]
        if len(found) == 1:
            return found[0]
    return None


def class_columns(names: Iterable[object], classes: np.ndarray) -> np.ndarray | None:
    """Each class's place among column names, which may share a prefix. None if one has none.

    >>> class_columns(["p_Yes", "p_No"], np.array(["no", "yes"])).tolist()
    [1, 0]
    """
    texts = [str(name) for name in names]
    for cut in range(len(shared_start(texts)) + 1 if len(texts) == len(classes) else 0):
        found = (class_position(text[cut:], classes) for text in texts)
        places = list(takewhile(lambda place: place is not None, found))
        if len(set(places)) == len(classes):
            return np.argsort(np.array(places))
    return None


def shared_start(texts: Sequence[str]) -> str:
    """
    >>> shared_start(["p_yes", "p_no"])
    'p_'
    """
    places = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in places)


def _number_or_text(label: object) -> object:
    try:
        return float(str(label))
    except ValueError:
        return label


def _numbers(labels: pd.Index) -> np.ndarray | None:
    numbers = pd.to_numeric(pd.Series(labels.astype("str")), errors="coerce")
    return None if numbers.isna().any() else numbers.to_numpy()


def _typed(labels: pd.Index, numbers: np.ndarray | None) -> np.ndarray:
    """Text becomes integers only where that loses nothing: `7` does, `007` does not."""
    text = np.array([str(label) for label in labels])
    if numbers is not None and numbers.dtype.kind == "i" and (numbers.astype(str) == text).all():
        return numbers
    values = np.array(labels.tolist())
    return values if values.dtype.kind in "bf" else text
