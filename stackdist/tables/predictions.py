"""Other people's prediction files, and ours for them: CSV, Parquet and NumPy, by id and class."""

import zipfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stackdist.errors import InputError, cause, listing
from stackdist.tables.columns import (
    ROW,
    check_names,
    find_column,
    first_text,
    folded,
    is_unnamed,
    text_columns,
)
from stackdist.tables.dataset import Dataset
from stackdist.tables.features import with_index
from stackdist.tables.files import replacing
from stackdist.tables.labels import class_columns, class_position
from stackdist.tables.read import PARQUET, open_table
from stackdist.tables.streams import check_unpacked_size
from stackdist.tables.writing import write_csv

_FOLD_NAMES = ("fold", "kfold")


@dataclass(frozen=True, eq=False)
class Predictions:
    """In the file's order of rows."""

    values: np.ndarray  # (n, K) in class order; or, for values or one of two classes, (n, 1)
    of_class: int | None  # whose that one column is, if its name says so
    ids: pd.Series | None  # None for rows in the table's order
    folds: pd.Series | None


def read_predictions(source: Any, dataset: Dataset, id: str | None, who: str) -> Predictions:
    """`source` is a file, a DataFrame or an array. `id` is the column that the table joins on."""
    id_names = [*filter(None, [id]), "id", ROW]
    frame, bare = _frame(source, id_names, who)
    classes = np.array([]) if dataset.classes is None else dataset.classes
    id_column = _first(id_names, frame.columns, classes)
    if id and not id_column and not bare:
        raise InputError(
            f"{who} has no column {id!r}, only {listing(frame.columns)}. Predictions are joined "
            "on the id: add that column, under a header."
        )
    if not id_column and not all(i.is_monotonic_increasing for i in _indexes(frame)):
        raise InputError(
            f"{who} has no ids, and an index that is out of order. If that numbers the table's "
            f"rows from 0, name it {ROW!r}; if the rows are in the table's order, remove it."
        )
    own_name = [] if dataset.folds is None else [str(dataset.folds.name)]
    fold_column = _first([*own_name, *_FOLD_NAMES], frame.columns, classes)
    rest = [n for n in frame.columns if n not in (id_column, fold_column) and not is_unnamed(n)]
    if len(rest) > 1:  # Alone, a column named after the target holds the predictions.
        target = _first([dataset.schema.target], rest, classes)
        rest = [name for name in rest if name != target]
    if len(rest) > max(1, len(classes)):  # Notes and predicted labels cannot be classes' columns.
        text = text_columns(frame[rest])
        spare = [name for name in rest if name in text or frame[name].isna().all()]
        rest = [n for n in rest if n not in spare or class_position(n, classes) is not None]
    rest, of_class = _class_order(rest, classes, bare, who)
    if text := text_columns(frame[rest]):
        raise InputError(f"In {who}, {first_text(frame[text[0]])}. Predictions must be numbers.")
    return Predictions(
        frame[rest].to_numpy(float, na_value=np.nan),
        of_class,
        None if id_column is None else frame[id_column].rename(_id_name(id_column, id)),
        None if fold_column is None else frame[fold_column],
    )


def write_predictions(
    path: Path, values: np.ndarray, classes: np.ndarray, ids: pd.Series, folds: np.ndarray | None
) -> None:
    """The format is the suffix's. `read_predictions` gives back the same values."""
    with replacing(path) as draft:
        if path.suffix == ".npz":
            arrays: dict[str, Any] = {
                "predictions": values,
                "classes": classes,
                "id_column": str(ids.name),
            }
            arrays["ids"] = ids.to_numpy() if ids.dtype.kind in "iuf" else ids.to_numpy(str)
            np.savez(
                draft, allow_pickle=False, **arrays, **({} if folds is None else {"folds": folds})
            )
            return
        table = pd.DataFrame(values, columns=classes.astype(str))
        if folds is not None:
            taken = {folded(name) for name in [*table.columns, ids.name]}
            table.insert(0, _FOLD_NAMES["fold" in taken], folds)
        table.insert(0, ids.name, ids.to_numpy(), allow_duplicates=True)
        if path.suffix == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            write_csv(table, draft)


def _frame(source: Any, id_names: list[str], who: str) -> tuple[pd.DataFrame, bool]:
    """The table with text for column names, and whether it was a bare array."""
    try:
        loaded = _load(Path(source), id_names) if isinstance(source, str | Path) else source
        frame = with_index(pd.DataFrame(loaded), None)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{who} cannot be read. {cause(error)} Save it as CSV or Parquet, with an id column "
            "and one column per class, or as a NumPy array of rows by classes."
        ) from error
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    check_names(frame.columns, who)
    return frame, not isinstance(loaded, pd.DataFrame | pd.Series)


def _load(path: Path, id_names: list[str]) -> Any:
    suffix = path.suffix.lower()
    if suffix in PARQUET:  # With its index, which may show that the rows are out of order.
        return pd.read_parquet(path)
    if suffix == ".npy":
        return np.load(path)
    if suffix != ".npz":
        file = open_table(path)
        return file.read([found for n in id_names if (found := find_column(n, file.columns))])
    check_unpacked_size(path)
    with np.load(path) as arrays:
        frame = pd.DataFrame(arrays["predictions"], columns=arrays.get("classes"))
        frame[str(arrays.get("id_column", id_names[0]))] = arrays["ids"]
        return frame.assign(kfold=arrays["folds"]) if "folds" in arrays else frame


def _indexes(frame: pd.DataFrame) -> list[Any]:
    return [frame.index, *(frame[name] for name in frame.columns if is_unnamed(name))]


def _first(names: Iterable[str], columns: Collection[str], classes: np.ndarray) -> str | None:
    """The first of these columns that is there, and is not a class's."""
    found = (find_column(name, columns) for name in names)
    return next((n for n in found if n and class_position(n, classes) is None), None)


def _id_name(column: str, id: str | None) -> str:
    return ROW if folded(column) == ROW != folded(id) else "id"


def _class_order(
    names: list[str], classes: np.ndarray, bare: bool, who: str
) -> tuple[list[str], int | None]:
    if not classes.size:
        if len(names) != 1:
            raise InputError(
                f"{who} has {len(names)} columns of predictions ({listing(names)}). For regression "
                "give it one, and no others but the id and the fold."
            )
        return names, None
    if len(names) == 1 and len(classes) == 2:
        of_class = None if bare else class_position(names[0], classes)
        if names == ["0"] and of_class is not None:
            raise InputError(
                f"{who} has one column, named '0'. That may mean the class 0, or be a default "
                "name. Give both classes a column, or name the one by the other class."
            )
        return names, of_class
    if not bare and (order := class_columns(names, classes)) is not None:
        return [names[place] for place in order], None
    if names == [str(place) for place in range(len(classes))]:
        return names, None
    raise InputError(
        f"{who} has {len(names)} columns of predictions ({listing(names)}), but there are "
        f"{len(classes)} classes ({listing(classes.tolist())}). Give it one column per class, "
        "named by its label, and no others but the id and the fold."
    )
