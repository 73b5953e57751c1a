"""The training table and the table to predict, checked. Ids and the target are never features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from stackdist.errors import InputError, listing
from stackdist.tables.columns import (
    check_names,
    checked_ids,
    find_column,
    first_text,
    fold_numbers,
    require_column,
    row_numbers,
    text_columns,
)
from stackdist.tables.labels import encode_known, encode_target
from stackdist.tables.read import is_unnamed, open_csv


@dataclass(frozen=True, eq=False)
class TestTable:
    """Rows to predict, with the training table's feature columns in its order."""

    __test__ = False  # Not a test case, whatever pytest makes of the name.

    features: pd.DataFrame
    ids: pd.Series | None
    codes: np.ndarray | None  # (N,) true classes where the table gives them, else -1
    source: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table to learn from. Build it with `from_frame` or `from_csv`."""

    features: pd.DataFrame
    codes: np.ndarray  # (N,) each row's position in `classes`
    classes: np.ndarray  # (K,) labels as typed, in the order of every prediction's columns
    target: str
    ids: pd.Series | None
    dropped: tuple[str, ...]
    columns: tuple[str, ...]  # all that the table had, features or not
    source: str
    folds: pd.Series | None = None  # each row's fold from 0, or -1, where a column gave them

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        target: str,
        id: str | None = None,
        drop: Sequence[str] = (),
        *,
        fold_column: str | None = None,
        source: str = "the training table",
    ) -> "Dataset":
        """Every column but `target`, `id`, `fold_column` and those in `drop` is a feature.

        Without `id`, a column called id in any letter case is the id column.
        """
        frame = _named(frame, source)
        target = require_column(target, frame.columns, "the target", source)
        drop = [drop] if isinstance(drop, str) else drop
        dropped = [require_column(name, frame.columns, "to drop", source) for name in drop]
        folds = None
        if fold_column is not None:
            fold_column = require_column(fold_column, frame.columns, "the folds", source)
            if fold_column == target:
                raise InputError(f"Column {target!r} cannot be both the target and the folds.")
            folds = fold_numbers(frame[fold_column], source)
            dropped.append(fold_column)
        rest = [name for name in frame.columns if name != target and name not in dropped]
        if id is None:
            id = find_column("id", rest)
        elif (id := require_column(id, frame.columns, "the id", source)) == target:
            raise InputError(f"Column {id!r} cannot be both the target and the id. Name another.")
        dropped += _saved_index(frame)
        features = frame[[name for name in rest if name != id and name not in dropped]]
        if features.columns.empty:
            raise InputError(f"{source} has no feature columns. Keep at least one.")
        classes, codes = encode_target(frame[target], source)
        ids = None if id is None else checked_ids(frame[id], source)
        _check_finite(features, source)
        columns = (*frame.columns,)
        return cls(features, codes, classes, target, ids, (*dropped,), columns, source, folds)

    @classmethod
    def from_csv(
        cls,
        path: str | Path,
        target: str,
        id: str | None = None,
        drop: Sequence[str] = (),
        sep: str | None = None,
        *,
        fold_column: str | None = None,
    ) -> "Dataset":
        """As `from_frame`. In a file with no header, columns are positions: 0, 1, ... or -1."""
        file = open_csv(path, sep, expect=[str(target), str(id or "id")])
        if len(file.columns) == 1:
            raise InputError(
                f"{path} reads as a single column. Save it as CSV, or name the one character "
                "between its fields with --sep."
            )
        if not file.header and str(target) in map(str, range(-len(file.columns), 0)):
            target = file.columns[int(target)]
        if not file.header and str(target) not in file.columns:
            raise InputError(
                f"{path} has no column {str(target)!r}: no header was found that names all its "
                f"{len(file.columns)} columns. Add one, or give the target's position, from 0 or "
                "as -1."
            )
        target = require_column(target, file.columns, "the target", str(path))
        text = [target, *filter(None, [find_column(id or "id", file.columns)])]
        frame = file.read(text)
        return cls.from_frame(frame, target, id, drop, fold_column=fold_column, source=str(path))

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray) -> "Dataset":
        """These rows as a table of their own, with all the classes and no ids."""
        features = self.features.iloc[rows].reset_index(drop=True)
        return replace(self, features=features, codes=self.codes[rows], ids=None, folds=None)

    def test_table(
        self, test: pd.DataFrame | str | Path, id: str | None = None, sep: str | None = None
    ) -> TestTable:
        """Check rows to predict against this table. `id` may name a column that only they have."""
        id = id or (None if self.ids is None else str(self.ids.name))
        if isinstance(test, str | Path):
            source, frame = str(test), self._read_test(test, id, sep)
        else:
            source = "the test table"
            frame = _named(test, source)
        target = find_column(self.target, frame.columns.difference(self.features.columns))
        if id is not None:
            id = require_column(id, frame.columns, "the id", source)
        elif find_column("id", self.columns) is None:
            id = find_column("id", frame.columns)
        spare = {id, target, *_saved_index(frame)}
        spare |= {find_column(name, frame.columns) for name in self.dropped}
        features = self._same_features(frame, spare, source)
        ids = None if id is None else checked_ids(frame[id], source)
        codes = None if target is None else encode_known(frame[target], self.classes)
        return TestTable(features, ids, codes, source)

    def _read_test(self, path: str | Path, id: str | None, sep: str | None) -> pd.DataFrame:
        file = open_csv(path, sep, expect=self.columns)
        positional = self.columns == tuple(map(str, range(len(self.columns))))
        if positional and len(file.columns) == len(self.columns) - 1 and not file.header:
            file = replace(file, columns=[name for name in self.columns if name != self.target])
        text = [self.target, id or "id", *text_columns(self.features)]
        text = [found for name in text if (found := find_column(name, file.columns))]
        frame = file.read(text, keep_empty=find_column(id or "id", file.columns) is None)
        if (empty := frame.isna().all(axis=1)).any():
            raise InputError(
                f"Rows {row_numbers(empty)} of {path} are empty, and with no id it is unclear "
                "whether they need predictions. Remove them, or add an id column."
            )
        return frame

    def _same_features(
        self, frame: pd.DataFrame, spare: set[str | None], source: str
    ) -> pd.DataFrame:
        found = {name: find_column(name, frame.columns) for name in self.features.columns}
        missing = [name for name, match in found.items() if match is None]
        extra = list(frame.columns.difference([*filter(None, [*found.values(), *spare])]))
        if missing or extra:
            faults = [f"lacks {listing(missing)}"] * bool(missing)
            faults += [f"has {listing(extra)} in addition"] * bool(extra)
            raise InputError(
                f"The columns of {source} differ from those of {self.source}: it "
                f"{' and '.join(faults)}. Give both tables the same features; --drop leaves a "
                "training column out."
            )
        features = frame[list(found.values())].set_axis(list(found), axis=1)
        if text := sorted(set(text_columns(features)) - set(text_columns(self.features))):
            raise InputError(
                f"In {source}, {first_text(features[text[0]])}, where {self.source} has only "
                "numbers. Correct the cell, or leave it empty."
            )
        _check_finite(features, source)
        return features


def _named(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{source} is a {type(frame).__name__}. Pass a pandas DataFrame.")
    if frame.empty:
        raise InputError(f"{source} is empty. Pass a table with rows and columns.")
    names = [str(name) for name in frame.columns]
    check_names(names, source)
    return frame.set_axis(names, axis=1).reset_index(drop=True)


def _saved_index(frame: pd.DataFrame) -> list[str]:
    """A saved row index gives the label away in a table that is sorted by class."""
    return [name for name in frame.columns if is_unnamed(name) and frame[name].is_unique]


def _check_finite(features: pd.DataFrame, source: str) -> None:
    for name, column in features.select_dtypes("floating").items():
        if (infinite := np.isinf(column).fillna(False)).any():
            raise InputError(
                f"Column {name!r} of {source} is infinite in rows {row_numbers(infinite)}. "
                "Put a number there, or leave the cells empty."
            )
