"""The submission file. Its form is settled before any fit, and filled in at the end."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from stackdist.errors import InputError, listing
from stackdist.tables.columns import checked_ids
from stackdist.tables.dataset import TestTable
from stackdist.tables.files import replacing
from stackdist.tables.joins import positions
from stackdist.tables.labels import class_position
from stackdist.tables.read import CsvFile, is_unnamed, open_csv


@dataclass(frozen=True, eq=False)
class Form:
    """Which test row and which class goes where."""

    ids: pd.Series | None
    rows: np.ndarray
    columns: dict[str, int]  # header -> class code

    def write(self, probabilities: np.ndarray, path: str | Path | None = None) -> Path:
        """Write probabilities (N, K). Without a path, the name is time-stamped and new."""
        path = _time_stamped() if path is None else Path(path).expanduser()
        values = probabilities[self.rows][:, [*self.columns.values()]]
        table = pd.DataFrame(values, columns=list(self.columns))
        if self.ids is not None:
            table.insert(0, self.ids.name, self.ids.to_numpy(), allow_duplicates=True)
        with replacing(path.resolve()) as draft:
            table.to_csv(draft, index=False, lineterminator="\n")
        return path


def sample_id(like: str | Path) -> str:
    """The name of a sample submission's id column."""
    return _id_column(open_csv(like))


def submission_form(test: TestTable, classes: np.ndarray, like: str | Path | None = None) -> Form:
    """The id and one column per class; with `like`, in that sample's names and order."""
    if like is None:
        columns = {str(label): code for code, label in enumerate(classes)}
        return Form(test.ids, np.arange(len(test.features)), columns)
    file = open_csv(like)
    id = _id_column(file)
    sample = file.read(text=[id])
    headers = [name for name in sample.columns if name != id and not is_unnamed(name)]
    codes = {name: code for name in headers if (code := class_position(name, classes)) is not None}
    if len(headers) != len(classes) or len(set(codes.values())) != len(classes):
        raise InputError(
            f"After its id, {like} has the columns {listing(headers)}, but the classes are "
            f"{listing(classes.tolist())}. The sample needs one column per class, named by its "
            "label. Rename its columns, or run without --like."
        )
    ids = checked_ids(sample[id], str(like))
    return Form(ids, _rows_by_id(ids, test, str(like)), codes)


def check_destination(path: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse now what would fail, or destroy an input, after the last fit."""
    folder = Path.cwd() if path is None else path.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is not a folder that can be written to. Choose another --out.")
    if path is None or not path.exists():
        return
    if not path.is_file():
        raise InputError(f"--out {path} is not a regular file. Name a file to write.")
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"--out {path} would overwrite an input file. Choose another name.")


def _id_column(sample: CsvFile) -> str:
    return next((name for name in sample.columns if not is_unnamed(name)), "id")


def _rows_by_id(ids: pd.Series, test: TestTable, like: str) -> np.ndarray:
    if test.ids is None:
        raise InputError(
            f"{test.source} has no id column to match with {ids.name!r} in {like}. "
            "Name one with id=, or write the submission without a sample."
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


def _time_stamped() -> Path:
    stem = f"submission-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}-{n}.csv" if n > 1 else f"{stem}.csv") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())
