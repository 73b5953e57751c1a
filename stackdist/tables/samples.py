"""A submission's form, from a sample submission and, where that leaves it open, the metric."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from stackdist.errors import InputError, listing
from stackdist.tables.columns import check_filled, checked_ids, folded, is_unnamed, numbers_in
from stackdist.tables.joins import positions
from stackdist.tables.labels import class_columns, class_position
from stackdist.tables.metrics import Metric
from stackdist.tables.new_rows import TestTable
from stackdist.tables.read import open_table
from stackdist.tables.schema import Schema
from stackdist.tables.submission import Form
from stackdist.tables.targets import CLASSIFICATION, REGRESSION


@dataclass(frozen=True)
class Wish:
    """What the metric that the user chose would like to be given."""

    needs: str | None = None  # None, if they chose none
    k: int | None = None
    least: float | None = None  # of a value

    @classmethod
    def of(cls, metric: Metric) -> "Wish":
        return cls(metric.needs, metric.k, None if metric.signed else 0.0)


def sample_id(like: str | Path, target: str | None) -> str | None:
    """A sample's id column is its first, or its second if the first is the target."""
    names = _names(open_table(like).columns)
    return None if len(names) < 2 else names[folded(names[0]) == folded(target)]


def sample_task(like: str | Path, target: str) -> str | None:
    """Several columns are classes', and a number above 1 with a fraction is a value."""
    file, id = open_table(like), sample_id(like, target)
    headers = [name for name in file.columns if name != id and not is_unnamed(name)]
    if len(headers) != 1:
        return CLASSIFICATION if headers else None
    numbers = numbers_in(file.read()[headers[0]])
    return REGRESSION if numbers is not None and ((numbers > 1) & (numbers % 1 > 0)).any() else None


def submission_form(
    test: TestTable, schema: Schema, wish: Wish, like: str | Path | None = None
) -> Form:
    """The id and every prediction; with `like`, in that sample's form and order."""
    classes, least = schema.classes, -np.inf if wish.least is None else wish.least
    if like is None:
        columns = {str(name): place for place, name in enumerate(schema.prediction_columns)}
        kind = "values" if classes is None else "probabilities"
        return Form(kind, test.ids, np.arange(len(test)), columns, classes, least=least)
    file, id = open_table(like), sample_id(like, schema.target)
    names = _names(file.columns)
    if classes is not None and class_columns(names, classes) is not None:
        id = None
    headers = [name for name in names if name != id]
    sample = file.read([id] if id else [], headers if len(headers) == 1 else [], keep_empty=not id)
    kind, columns, k = _kind(sample[headers], classes, wish, str(like))
    if kind == "flags":
        kind, classes = "labels", np.arange(2)
    ids = None if id is None else sample[id]
    if ids is not None and kind in ("labels", "ranked") and not ids.is_unique:
        check_filled(ids, "id", str(like), "Give every row an id.")
        if ids.value_counts().min() > 1:
            kind, k, ids = "ranked", ids.value_counts().max(), ids.drop_duplicates()
    ids = None if ids is None else checked_ids(ids, str(like))
    rows, k = _rows(ids, len(sample), test, str(like)), min(k, len(schema.prediction_columns))
    return Form(kind, ids, rows, columns, classes, k, names.index(id) if id else 0, least)


def _names(columns: list[str]) -> list[str]:
    """A first column with no name is the id, if there is no other."""
    named = [name for name in columns if not is_unnamed(name)]
    return [columns[0], *named] if len(named) == 1 and is_unnamed(columns[0]) else named


def _kind(
    sample: pd.DataFrame, classes: np.ndarray | None, wish: Wish, like: str
) -> tuple[str, dict[str, int], int]:
    """The form's kind, its columns, and how many classes it ranks."""
    headers = list(sample.columns)
    if classes is not None and (order := class_columns(headers, classes)) is not None:
        return "probabilities", dict(zip(headers, order.argsort().tolist(), strict=True)), 1
    if len(headers) != 1 or folded(headers[0]) == "id":
        needs = "It needs one, for the value."
        if classes is not None:
            needs = f"It needs one, or one column per class ({listing(classes.tolist())})."
        raise InputError(
            f"After its id, {like} has the columns {listing(headers)}. {needs} Rename its "
            "columns, or run without --like."
        )
    if classes is None:
        return "values", {headers[0]: 0}, 1
    kind, k = _one_column(sample[headers[0]].dropna(), classes, wish, like)
    named = _class_named(headers[0], classes)
    return kind, {headers[0]: 1 if named is None else named}, k


def _class_named(header: str, classes: np.ndarray) -> int | None:
    """The class of a column such as `yes` or `prob_yes`."""
    return class_position(re.sub(r"(?i)^p(rob(a|ability)?|red)?[ _.]", "", header), classes)


def _one_column(column: pd.Series, classes: np.ndarray, wish: Wish, like: str) -> tuple[str, int]:
    cells = column.drop_duplicates().iloc[:100]
    strangers = [cell for cell in cells if class_position(cell, classes) is None]
    words = [str(cell).split() for cell in strangers[:10]]
    lists = words and min(map(len, words)) > 1 and not any(" " in str(each) for each in classes)
    if lists and (wish.k or all(class_position(w, classes) is not None for w in words[0])):
        return "listed", wish.k or max(map(len, words))
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    shares = numbers.between(0, 1).all()
    fractions = bool(strangers) and shares and (numbers % 1).any()
    if len(classes) == 2 and shares:
        # Both 0 and 1 look like labels. A constant is a placeholder for anything.
        labels = wish.needs == "labels" if wish.needs else len(cells) == 2
        if fractions or _class_named(str(column.name), classes) is not None or not labels:
            return "probability", 1
        if len(strangers) == 2:  # It has 0 and 1 for classes such as no and yes.
            return "flags", 1
    elif fractions or (len(strangers) == len(cells) > 1):
        raise InputError(
            f"Column {column.name!r} of {like} holds {listing(strangers, 3)}, and the classes are "
            f"{listing(classes.tolist())}. Use this table's sample; or, if the target is a "
            "quantity, pass --task regression."
        )
    return ("ranked", wish.k) if wish.k else ("labels", 1)


def _rows(ids: pd.Series | None, n_rows: int, test: TestTable, like: str) -> np.ndarray:
    if ids is None or test.ids is None:
        numbers = np.arange(n_rows) if ids is None else pd.to_numeric(ids, errors="coerce")
        if any(np.array_equal(numbers, np.arange(len(test)) + first) for first in (0, 1)):
            return np.arange(len(test))
        raise InputError(
            f"The rows of {like} cannot be matched with the {len(test):,} of {test.source}. Give "
            "both the same id column, or the sample one row for each, numbered in order."
        )
    test_ids, rows = test.ids.astype("str"), positions(ids, test.ids)
    unused = np.ones(len(test_ids), bool)
    unused[rows[rows >= 0]] = False
    if (rows < 0).any() or unused.any():
        raise InputError(
            f"The ids of {like} and {test.source} differ. Only in the sample: "
            f"{listing(ids[rows < 0]) or 'none'}. Only in the test table: "
            f"{listing(test_ids[unused]) or 'none'}. Use the sample that belongs to this table."
        )
    return rows
