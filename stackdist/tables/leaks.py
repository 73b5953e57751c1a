"""Checks on the tables, made before any fit, for what would flatter a score."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from stackdist.errors import Doubt, InputError, listing
from stackdist.tables.columns import blank
from stackdist.tables.dataset import Dataset
from stackdist.tables.features import Features, take_rows
from stackdist.tables.folds import Folds
from stackdist.tables.large import Large, sample_of
from stackdist.tables.new_rows import TestTable

_SAMPLE_ROWS = 5000
_SAMPLE_CELLS = 5_000_000
_NEAR_PERFECT = 0.03  # of the error that chance makes
_LEAST_EVIDENCE = 15  # errors that chance would make
_MOST_TERMS = 5


def empty_in_test(train: Features, test: Features) -> list[str]:
    """Columns that the test rows lack, where that is no accident of there being few rows."""
    if sparse.issparse(train):
        return []
    first = sample_of(test).iloc[0].astype(object)
    empty = [name for name in first.index[blank(first)] if _blank_share(test, name) == 1]
    return [n for n in empty if max(_blank_share(train, n), 0.05) ** len(test) < 1e-4]


def _blank_share(features: Features, name: str) -> float:
    large = isinstance(features, Large)
    return features.blanks[name] / len(features) if large else blank(features[name]).mean()


def without_empty(dataset: Dataset, test: TestTable, notes: list[str]) -> tuple[Dataset, TestTable]:
    """A model would lean on such a column, and score well until it met the test rows."""
    if not (empty := empty_in_test(dataset.features, test.features)):
        return dataset, test
    if len(empty) == dataset.features.shape[1]:
        raise InputError(f"Every feature of {test.source} is empty. Check that it was saved whole.")
    notes.append(empty_note(empty, dataset.schema.source, test.source))
    features, schema = dataset.features.drop(columns=empty), dataset.schema.without(empty)
    test = replace(test, features=test.features.drop(columns=empty))
    return replace(dataset, features=features, schema=schema), test


def empty_note(names: list[str], train: str, test: str) -> str:
    return Doubt(f"Left out, as filled in {train} and empty in {test}: {listing(names, 20)}.")


def doubts(dataset: Dataset, folds: Folds) -> Iterator[str]:
    kept = "It may be real, so it is kept. If it is not known at prediction time, --drop it."
    known = sample_of(dataset.features)
    rows = np.random.default_rng(0).permutation(known.shape[0])[:_SAMPLE_ROWS]
    y, sample = dataset.y[rows], _as_numbers(take_rows(known, rows), dataset)
    if names := [
        n for n, each in sample.items() if _near_perfect(each, y, dataset.classes is None)
    ]:
        yield f"Near-perfect on its own, and perhaps a leak: {listing(names)}. {kept}"
    elif dataset.classes is None and (names := _terms(sample, y)):
        yield f"The target is a weighted sum of {listing(names)}, which is perhaps a leak. {kept}"
    if known is dataset.features and (count := duplicates_across_folds(known, folds)):
        yield (
            f"{count:,} of {len(folds.covered):,} validated rows are duplicates of a row that "
            "their fold trains on. If they are copies of one case, that flatters the score: "
            "remove them, or keep them together with --group."
        )


def duplicates_across_folds(features: Features, folds: Folds) -> int:
    """How many validated rows have the same features as a training row of their fold."""
    twins = _twins(features)
    seen = np.zeros(len(twins), bool)
    for train, valid in folds.splits if twins.any() else ():
        seen[valid] |= (twins[valid] > 0) & np.isin(twins[valid], twins[train])
    return int(seen.sum())


def _twins(features: Features) -> np.ndarray:
    """(N,) equal for equal rows, and 0 for a row that has no twin."""
    rows = np.arange(features.shape[0])
    twins, hashes = np.zeros(len(rows), np.intp), np.zeros(len(rows), np.uint64)
    if sparse.issparse(features):
        cells = pd.util.hash_array(features.indices) ^ pd.util.hash_array(features.data * np.pi)
        totals = np.append(hashes[:1], pd.util.hash_array(cells).cumsum())
        hashes = np.diff(totals[features.indptr])
    else:
        for count, (_, column) in enumerate(features.items(), 1):
            hashes *= np.uint64(1_000_003)
            hashes ^= pd.util.hash_pandas_object(column.take(rows), index=False).to_numpy()
            if count.bit_count() == 1:  # Most rows are told apart by their first few columns.
                alike = pd.Series(hashes).duplicated(keep=False).to_numpy()
                rows, hashes = rows[alike], hashes[alike]
                if not rows.size:
                    break
    twins[rows] = pd.factorize(hashes)[0] + 1
    return np.where(np.bincount(twins)[twins] > 1, twins, 0)


def _as_numbers(sample: Features, dataset: Dataset) -> dict[str, np.ndarray]:
    """Each column in a form that sorts equal cells together."""
    if not sparse.issparse(sample):
        return {
            name: column.to_numpy(float, na_value=np.nan)
            if column.dtype.kind in "biuf"
            else pd.factorize(column, sort=column.dtype.kind == "M")[0]
            for name, column in sample.items()
        }
    places, counts = np.unique(sample.indices, return_counts=True)
    fullest = places[counts.argsort()[::-1][: _SAMPLE_CELLS // sample.shape[0]]]
    names, first = [*dataset.schema.kinds], dataset.schema.first_index or 0
    columns = zip(fullest, sample[:, fullest].toarray().T, strict=True)
    return {names[place] if names else str(place + first): column for place, column in columns}


def _near_perfect(column: np.ndarray, y: np.ndarray, regression: bool) -> bool:
    """Whether rows that are next to each other in this column have the same target."""
    steps = np.diff(y[column.argsort(kind="stable")])
    if regression:
        return len(y) > 2 * _LEAST_EVIDENCE and np.mean(steps**2) < _NEAR_PERFECT * 2 * y.var()
    counts = np.bincount(y)
    borders = np.count_nonzero(counts) - 1  # Even a perfect column has these changes of class.
    chance = len(y) - counts @ counts / len(y) - borders
    return chance >= _LEAST_EVIDENCE and np.count_nonzero(steps) - borders < _NEAR_PERFECT * chance


def _terms(sample: dict[str, np.ndarray], y: np.ndarray) -> list[str]:
    """The few columns that add up to the target, if there are such."""
    names = [
        n for n, c in sample.items() if c.dtype.kind == "f" and np.isfinite(c).all() and c.std()
    ]
    if not 0 < len(names) <= min(200, len(y) / 3) or not y.std():
        return []
    X, y = np.transpose([sample[name] for name in names]), (y - y.mean()) / y.std()
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    slopes = np.linalg.lstsq(X, y)[0]
    terms = [name for name, slope in zip(names, slopes, strict=True) if abs(slope) > 1e-3]
    return terms if np.std(y - X @ slopes) < 1e-3 and len(terms) <= _MOST_TERMS else []
