"""The training table, checked. Ids, weights, groups and the target are never features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stackdist.errors import InputError, listing
from stackdist.tables.columns import (
    checked_ids,
    find_column,
    fold_numbers,
    require_column,
    saved_index,
)
from stackdist.tables.dates import looks_like_dates
from stackdist.tables.delimited import DelimitedFile
from stackdist.tables.features import (
    Features,
    as_frame,
    as_sparse,
    frame_as_sparse,
    is_sparse_frame,
    take_rows,
)
from stackdist.tables.large import Large
from stackdist.tables.metrics import Metric, find_metric
from stackdist.tables.pieces import Pieces, dask_pieces, parquet_pieces, without_categories
from stackdist.tables.read import open_any
from stackdist.tables.roles import group_codes, time_ranks, weight_values
from stackdist.tables.rules import Rule
from stackdist.tables.schema import Schema
from stackdist.tables.svmlight import SvmlightFile
from stackdist.tables.targets import CLASSIFICATION, REGRESSION, encode_target

_ID_NAME = re.compile(r".*([\W_](id|Id|ID)|[a-z](Id|ID))")


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table to learn from. Build it with `from_frame`, `from_file` or `from_arrays`."""

    features: Features
    y: np.ndarray  # (N,) values, or each row's position in `classes`
    schema: Schema
    ids: pd.Series | None = None
    weights: np.ndarray | None = None
    rule: Rule = field(default_factory=Rule)
    folds: pd.Series | None = None  # each row's fold from 0, or -1, where a column gave them
    unsettled: pd.Series | None = None  # the target as typed, while the task is only a guess
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        target: str,
        id: str | None = None,
        drop: Sequence[str] = (),
        *,
        task: str | None = None,
        group: str | None = None,
        time: str | None = None,
        weight: str | None = None,
        fold_column: str | None = None,
        source: str = "the training table",
    ) -> "Dataset":
        """From a pandas, Polars or Dask DataFrame. Every column is a feature but those named here.

        `time` stays one. Without `id`, a column called id in any letter case is the id column.
        """
        index = [id or "id", *filter(None, [group, time])]
        pieces = frame if isinstance(frame, Pieces) else dask_pieces(frame, source, index)
        frame = without_categories(pieces.head()) if pieces else as_frame(frame, source, index)
        asked = {"target": target, "id": id, "group": group, "time": time, "weight": weight}
        names = {
            role: require_column(name, frame.columns, f"the {role}", source)
            for role, name in (asked | {"folds": fold_column}).items()
            if name is not None
        }
        if twins := [role for role, name in names.items() if name == names["target"]][1:]:
            raise InputError(
                f"Column {names['target']!r} cannot be both the target and the {twins[0]}. "
                "Name another."
            )
        drop = [drop] if isinstance(drop, str) else drop
        left_out = [require_column(name, frame.columns, "to drop", source) for name in drop]
        left_out += [names[role] for role in ("group", "weight", "folds") if role in names]
        rest = [name for name in frame.columns if name not in (names["target"], *left_out)]
        if id is None and (id := find_column("id", rest)):
            names["id"] = id
        left_out += saved_index(frame)
        if (first := frame.columns[0]) in rest and first not in names.values():
            left_out += [first] if _identifies(frame[first]) else []
        features = frame[[name for name in rest if name not in (names.get("id"), *left_out)]]
        if features.columns.empty:
            raise InputError(
                f"{source} has no feature columns: {listing(frame.columns)} are the target, ids "
                "or dropped. Keep at least one; a first column of unique codes counts as an id."
            )
        schema = Schema(source, columns=[*frame.columns], left_out=[*dict.fromkeys(left_out)])
        if pieces:
            frame = pieces.read(names.values())
            features = Large(pieces.pieces, features, frame, pieces.read)
        return _built(features, {role: frame[n] for role, n in names.items()}, schema, task)

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        target: str | None = None,
        id: str | None = None,
        drop: Sequence[str] = (),
        sep: str | None = None,
        *,
        task: str | None = None,
        in_blocks: bool | None = None,
        **roles: str | None,
    ) -> "Dataset":
        """As `from_frame`. Columns may also be given by position: 0, 1, ... or -1.

        An svmlight file has its labels in front, so `target` only names them. `in_blocks` leaves
        a Parquet table's features to the workers, which by default its size decides.
        """
        file = open_any(path, sep, expect=[str(target), str(id or "id")])
        if (pieces := parquet_pieces(file, in_blocks)) is None and in_blocks:
            raise InputError(f"{path} cannot be read in blocks. Save it as Parquet.")
        if isinstance(file, SvmlightFile):
            if id or drop or any(roles.values()):
                raise InputError(f"{path} is in svmlight format, so no column of it can be named.")
            matrix, labels = file.read()
            first = 0 if (matrix.indices == 0).any() or matrix.shape[1] == 1 else 1
            named = target is not None and not str(target).lstrip("-").isdigit()
            columns = {"target": labels.rename(target if named else "label")}
            return _built(matrix[:, first:], columns, Schema(str(path), first_index=first), task)
        if len(file.columns) == 1:
            raise InputError(
                f"{path} reads as a single column, so its separator was not found. Name it with "
                "--sep; for runs of spaces, that is --sep whitespace."
            )
        if target is None:
            raise InputError(f"Name the column of {path} to predict, with --target.")
        width = len(file.columns)
        places = {str(place): file.columns[place] for place in range(-width, width)}
        places |= {name: name for name in file.columns}
        if not file.header and str(target) not in places:
            raise InputError(
                f"{path} has no column {str(target)!r}: no header was found that names all its "
                f"{width} columns. Add one, or give the target's position, from 0 or as -1."
            )
        names: dict[str, Any] = {"target": target, "id": id, **roles}
        names = {role: places.get(str(name), name) for role, name in names.items()}
        drop = [places.get(str(name), name) for name in ([drop] if isinstance(drop, str) else drop)]
        labels = [require_column(names["target"], file.columns, "the target", str(path))]
        text = (find_column(n, file.columns) for n in (names["id"] or "id", names.get("group")))
        if pieces:
            return cls.from_frame(pieces, drop=drop, task=task, source=str(path), **names)
        notes: list[str] = []
        frame = file.read([*filter(None, text)], labels, notes=notes)
        marks, frame.attrs = frame.attrs if isinstance(file, DelimitedFile) else {}, {}
        dataset = cls.from_frame(frame, drop=drop, task=task, source=str(path), **names)
        schema = replace(dataset.schema, marks=marks)
        return replace(dataset, schema=schema, notes=notes + dataset.notes)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        task: str | None = None,
        id: Any = None,
        group: Any = None,
        time: Any = None,
        weight: Any = None,
    ) -> "Dataset":
        """From features (N, D), dense or sparse, and for each of the rest one value a row."""
        source = "the training table"
        X = as_sparse(X, source) if sparse.issparse(X) else as_frame(X, source)
        given = {"target": y, "id": id, "group": group, "time": time, "weight": weight}
        columns = {}
        for role, values in given.items():
            if values is not None or role == "target":
                if np.shape(values) not in (X.shape[:1], (X.shape[0], 1)):
                    raise InputError(
                        f"The {role} has the shape {np.shape(values)}, and the features have "
                        f"{X.shape[0]:,} rows. Give one value for each row."
                    )
                name = str(getattr(values, "name", None) or role)
                columns[role] = pd.Series(np.ravel(values), name=name).infer_objects()
        schema = Schema(source, columns=[] if sparse.issparse(X) else [*X.columns])
        return _built(X, columns, schema, task)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> np.ndarray | None:
        """(K,) labels as typed, in the order of every prediction's columns. None for regression."""
        return self.schema.classes

    @property
    def task(self) -> str:
        return REGRESSION if self.classes is None else CLASSIFICATION

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self), np.int32) if self.classes is None else self.y

    def metric(self, asked: Any) -> Metric:
        return find_metric(asked, self.classes, self.weights is not None, self.schema.target_phrase)

    def for_task(self, task: str | None) -> "Dataset":
        """The same table for this task, if its target left the task open."""
        if task is None or self.unsettled is None:
            return self
        if task == self.task:
            return replace(self, unsettled=None)
        target = encode_target(self.unsettled, task, self.schema.source)
        schema = replace(self.schema, classes=target.classes)
        return replace(self, y=target.y, schema=schema, unsettled=None)

    def take(self, rows: np.ndarray) -> "Dataset":
        """These rows as a table of their own, with all the classes and no ids."""
        weights = None if self.weights is None else self.weights[rows]
        features = take_rows(self.features, rows)
        return Dataset(features, self.y[rows], self.schema, None, weights, self.rule.take(rows))


def _built(
    features: Features, columns: dict[str, pd.Series], schema: Schema, task: str | None
) -> Dataset:
    """`columns` are by role."""
    source, notes = schema.source, list[str]()

    def read(role: str, reader: Any) -> Any:
        return reader(columns[role], source) if role in columns else None

    target = encode_target(columns["target"], task, source)
    names = {
        role: str(columns[role].name) for role in ("target", "id", "weight") if role in columns
    }
    schema = replace(schema, classes=target.classes, **names)  # type: ignore[arg-type]
    if not sparse.issparse(features):
        schema = schema.of(features, notes)
        features = frame_as_sparse(features, source) if is_sparse_frame(features) else features
    return Dataset(
        features,
        target.y,
        replace(schema, sparse_width=features.shape[1]) if sparse.issparse(features) else schema,
        read("id", checked_ids),
        read("weight", weight_values),
        Rule(read("group", group_codes), read("time", time_ranks)),
        read("folds", fold_numbers),
        None if target.clear else columns["target"],
        notes,
    )


def _identifies(column: pd.Series) -> bool:
    """Such as `customer_id`, or a code for each row. In a sorted table it gives the target away."""
    if _ID_NAME.fullmatch(str(column.name)):
        return column.is_unique
    if not isinstance(column.dtype, pd.StringDtype) or len(column) < 20 or column.hasnans:
        return False
    numbers = pd.to_numeric(column[:100], errors="coerce").notna().mean() > 0.5
    words = numbers or looks_like_dates(column) or column.str.contains(" ").any()
    return not words and column.is_unique
