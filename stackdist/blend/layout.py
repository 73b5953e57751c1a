"""Which column of a blender's `X` is which member's and which class's. Names win over places."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from stackdist.blend.pieces import Pieces, held, is_chunked, spread
from stackdist.errors import InputError, listing
from stackdist.tables.labels import class_columns, class_position, shared_start
from stackdist.tables.probabilities import REMEDY, first_fault

_COLUMNS = "Pass every class's probability, member after member."


@dataclass(frozen=True)
class Layout:
    names: list[str]  # (M,)
    classes: np.ndarray | None  # None for regression
    width: int  # columns per member: K, or 1 for regression or the second of two classes
    reordered: bool = False  # whether the columns that it was found in were in another order

    def unfold(self, piece: np.ndarray) -> np.ndarray:
        """A piece of X as (n, M, K)."""
        values = piece.reshape(len(piece), len(self.names), self.width)
        if self.classes is not None and self.width == 1:
            return np.concatenate([1 - values, values], axis=2)
        return values

    def checked(self, pieces: Pieces, labels: pd.Index | None) -> Pieces:
        """The pieces in this layout's order, once every value in them has been checked."""
        if pieces.n_columns != len(self.names) * self.width:
            raise InputError(
                f"X has {pieces.n_columns} columns, but the blend was fitted on "
                f"{len(self.names) * self.width}. Pass the same members."
            )
        if labels is None and self.reordered:
            raise InputError(
                "The blend was fitted on named columns that were not in class order, so the order "
                "of unnamed ones is unclear. Pass them with their names."
            )
        if labels is not None and not _in_order(order := self._order(labels)):
            pieces = pieces.map(lambda piece: piece.take(order, axis=1))
        pieces.map(self._check, lambda rows: rows.start).gather()
        return pieces

    def _order(self, labels: pd.Index) -> np.ndarray:
        groups = _groups(labels, self.width)
        if groups.keys() == set(self.names):
            groups = {name: groups[name] for name in self.names}
        elif self.names != _numbered(len(self.names)) != list(groups):
            raise InputError(
                f"X holds the members {listing(groups)}, but the blend was fitted on "
                f"{listing(self.names)}. Pass the same members."
            )
        headers = labels.get_level_values(-1)
        return np.concatenate([at[self._by_class(n, headers[at])] for n, at in groups.items()])

    def _by_class(self, name: str, headers: pd.Index) -> np.ndarray:
        if self.classes is None:
            return np.arange(1)
        if self.width == 1:
            if headers.dtype.kind != "i" and class_position(headers[0], self.classes) == 0:
                raise InputError(
                    f"Member {name!r} of X has only the column {headers[0]!r}. Give it the other "
                    "class's, or both."
                )
            return np.arange(1)
        if (order := class_columns(headers, self.classes)) is not None:
            return order
        if set(headers.astype(str)) & set(self.classes.astype(str)) and headers.dtype.kind != "i":
            raise InputError(
                f"Member {name!r} of X has the columns {listing(headers)}, but the classes are "
                f"{listing(self.classes.tolist())}. Name one column after each class."
            )
        return np.arange(self.width)

    def _check(self, piece: np.ndarray, start: int) -> None:
        if fault := first_fault(self.unfold(piece), probabilities=self.classes is not None):
            member, rows, what = fault
            name = self.names[member]
            raise InputError(
                f"Member {name if name.isdigit() else repr(name)} of X {what} in rows "
                f"{listing((rows + start).tolist())}, counting from 0. "
                + ("Pass a number for every row." if self.classes is None else REMEDY)
            )


def read(X: Any) -> tuple[Pieces, pd.Index | None]:
    """The rows of anything that a blender takes, and its column labels if it has any."""
    if isinstance(X, Pieces):
        return X, None
    if is_chunked(X):
        return spread(X), None
    if isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2:
        X = dict(enumerate(X))
    if isinstance(X, Mapping):
        X = _side_by_side(X)
    labels = X.columns if isinstance(X, pd.DataFrame) else None
    X = X if labels is None else X.to_numpy(na_value=np.nan)
    X = check_array(X, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False)
    return held(X), labels


def find_layout(pieces: Pieces, labels: pd.Index | None, classes: np.ndarray | None) -> Layout:
    width = 1 if classes is None else len(classes)
    if isinstance(labels, pd.MultiIndex):
        width = 1 if width == 2 and labels.get_level_values(0).is_unique else width
    elif width == 2 and not _in_pairs(pieces.first()):
        width = 1
    if labels is not None and (isinstance(labels, pd.MultiIndex) or not len(labels) % width):
        layout = Layout(list(_groups(labels, width)), classes, width)
        return replace(layout, reordered=not _in_order(layout._order(labels)))
    if pieces.n_columns % width:
        raise InputError(
            f"X has {pieces.n_columns} columns, which is not {width} for each member. {_COLUMNS} "
            "If y holds values, use a blender that takes task='regression'."
        )
    return Layout(_numbered(pieces.n_columns // width), classes, width)


def _in_pairs(piece: np.ndarray) -> bool:
    """Whether two classes have a column each. Faulty pairs count, so that they are refused."""
    first, second = piece[:1000, :-1:2], piece[:1000, 1::2]
    if not first.size:
        return False
    if (np.abs(first + second - 1) < 1e-4).mean() >= 0.5:
        return True
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    return (first * second).sum() < -0.5 * np.sqrt((first**2).sum() * (second**2).sum())


def _groups(labels: pd.Index, width: int) -> dict[str, np.ndarray]:
    """Each member's columns. Its name is the upper label, or what its columns' names start with."""
    if not isinstance(labels, pd.MultiIndex):
        places = np.arange(len(labels)).reshape(-1, width)
        names = [shared_start([str(each) for each in labels[at]]).strip("_ .:-") for at in places]
        if not all(names) or len(set(names)) < len(names):
            names = _numbered(len(names))
        return dict(zip(names, places, strict=True))
    owners = labels.get_level_values(0).astype(str)
    groups = {name: np.flatnonzero(owners == name) for name in owners.unique()}
    for name, at in groups.items():
        if len(at) != width:
            raise InputError(f"Member {name!r} of X has {len(at)} columns, not {width}. {_COLUMNS}")
    return groups


def _side_by_side(members: Mapping[Any, Any]) -> pd.DataFrame:
    """Rows are matched by position, as they are with `y`."""
    frames = {name: pd.DataFrame(each) for name, each in members.items()}
    named = [each.index for each in members.values() if isinstance(each, pd.Series | pd.DataFrame)]
    if len({len(f) for f in frames.values()}) != 1 or not all(i.equals(named[0]) for i in named):
        raise InputError("The members of X do not have the same rows. Give each the rows of y.")
    return pd.concat({name: f.reset_index(drop=True) for name, f in frames.items()}, axis=1)


def _in_order(places: np.ndarray) -> bool:
    return bool((np.diff(places) == 1).all())


def _numbered(count: int) -> list[str]:
    return [str(number) for number in range(count)]
