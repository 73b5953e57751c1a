"""The submission file. Its form is settled before any fit, and filled in at the end."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.io.common import get_handle
from pyarrow import parquet

from stackdist.errors import InputError
from stackdist.tables.columns import is_unnamed
from stackdist.tables.decisions import Decision
from stackdist.tables.files import replacing
from stackdist.tables.read import OPENERS, PARQUET
from stackdist.tables.writing import write_csv

_BLOCK_ROWS = 1 << 16
_DESCRIPTIONS = {
    "probabilities": "one probability for each class",
    "probability": "the probability of the class {label!r}",
    "labels": "hard labels",
    "values": "values",
    "ranked": "{k} ranked rows for each id",
    "listed": "the {k} likeliest classes in one cell",
}


@dataclass(frozen=True, eq=False)
class Form:
    """Which test row and which class goes where."""

    kind: str  # a key of _DESCRIPTIONS
    ids: pd.Series | None
    rows: np.ndarray
    columns: dict[str, int]  # header -> column of the predictions, where one is copied
    classes: np.ndarray | None
    k: int = 1
    id_place: int = 0
    least: float = -np.inf  # of a value

    def __str__(self) -> str:
        label = self.classes is not None and str(self.classes[next(iter(self.columns.values()))])
        return _DESCRIPTIONS[self.kind].format(label=label, k=self.k)

    def write(
        self, predictions: np.ndarray, decision: Decision, path: str | Path | None = None
    ) -> Path:
        """Write predictions (N, K). Without a path, the name is time-stamped and new."""
        path = _time_stamped() if path is None else Path(path).expanduser()
        with replacing(path.resolve()) as draft:
            write = _write_parquet if path.suffix.lower() in PARQUET else _write_text
            write(self._blocks(predictions, decision), draft, path)
        return path

    def _blocks(self, predictions: np.ndarray, decision: Decision) -> Iterator[pd.DataFrame]:
        for start in range(0, len(self.rows), _BLOCK_ROWS):
            rows = self.rows[span := slice(start, start + _BLOCK_ROWS)]
            table = pd.DataFrame(self._cells(predictions[rows], decision), columns=[*self.columns])
            if self.ids is not None:
                ids = self.ids.iloc[span].to_numpy().repeat(len(table) // len(rows))
                name = "" if is_unnamed(str(self.ids.name)) else self.ids.name
                table.insert(self.id_place, name, ids, allow_duplicates=True)
            yield table

    def _cells(self, predictions: np.ndarray, decision: Decision) -> np.ndarray:
        if self.classes is None or self.kind in ("probabilities", "probability"):
            return predictions[:, [*self.columns.values()]].clip(self.least)
        if self.kind == "labels":
            return self.classes[decision.labels(predictions)]
        best = self.classes[(-predictions).argsort(axis=1, kind="stable")[:, : self.k]]
        return (
            best.ravel() if self.kind == "ranked" else np.array([*map(" ".join, best.astype(str))])
        )


def _write_parquet(blocks: Iterator[pd.DataFrame], draft: Path, path: Path) -> None:
    tables = (pa.Table.from_pandas(block, preserve_index=False) for block in blocks)
    with parquet.ParquetWriter(draft, (first := next(tables)).schema) as file:
        for table in itertools.chain([first], tables):
            file.write_table(table)


def _write_text(blocks: Iterator[pd.DataFrame], draft: Path, path: Path) -> None:
    sep = "\t" if ".tsv" in path.suffixes else ","
    packing = {"method": "zip", "archive_name": path.stem} if path.suffix == ".zip" else "infer"
    with get_handle(draft, "w", compression=packing, encoding="utf-8") as file:
        for number, block in enumerate(blocks):
            write_csv(block, file.handle, sep=sep, header=not number)


def check_destination(path: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse now what would fail, or destroy an input, after the last fit."""
    folder = Path.cwd() if path is None else path.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is not a folder that can be written to. Choose another --out.")
    if path is not None and path.suffix.lower() in {*OPENERS, ".zst"} - {*PARQUET}:
        raise InputError(
            f"--out {path} names a format that is only read. Name a CSV, TSV or Parquet file."
        )
    if path is None or not path.exists():
        return
    if not path.is_file():
        raise InputError(f"--out {path} is not a regular file. Name a file to write.")
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"--out {path} would overwrite an input file. Choose another name.")


def _time_stamped() -> Path:
    stem = f"submission-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}-{n}.csv" if n > 1 else f"{stem}.csv") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())
