import numpy as np
import pandas as pd
import pytest
from helpers import make_mixed
from scipy import sparse

from stackdist import Dataset, Folds
from stackdist.tables.leaks import doubts, duplicates_across_folds, empty_in_test

MIXED = make_mixed(400)
NOISE = np.random.default_rng(0).normal(size=400)


def found(frame, target):
    data = Dataset.from_frame(frame, target, drop=list({"amount", "target"} - {target}))
    return " ".join(doubts(data, Folds.make(5, data)))


@pytest.mark.parametrize("target", ["amount", "target"])
def test_an_honest_table_raises_no_doubt_even_when_sorted(target):
    assert not found(MIXED.sort_values(target), target)


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        ("amount", np.exp(MIXED.amount)),
        ("target", MIXED.target.str.upper()),
        ("target", NOISE + 9 * (MIXED.target == "yes")),
        ("target", pd.Series(NOISE).where(MIXED.target == "yes")),
    ],
)
def test_a_near_perfect_feature_is_named(target, leak):
    assert "perhaps a leak: 'leak'." in found(MIXED.assign(leak=leak), target)


def test_columns_that_add_up_to_the_target_are_named():
    assert "sum of 'a', 'b'," in found(MIXED.assign(a=NOISE, b=MIXED.amount - NOISE), "amount")


@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_matrix])
def test_duplicates_are_counted_only_across_folds(form):
    X = np.random.default_rng(0).integers(2, size=(200, 9)).astype(float)
    folds = Folds.make(4, Dataset.from_arrays(X, np.arange(200) % 2))
    expected = sum((X[a] == row).all(axis=1).any() for a, b in folds.splits for row in X[b])
    assert duplicates_across_folds(form(X), folds) == expected > 0


def test_a_few_test_rows_may_lack_a_value_by_chance():
    test = MIXED.assign(size=np.nan)
    assert empty_in_test(MIXED, test) == ["size"]
    assert empty_in_test(MIXED, MIXED.assign(day="NA")) == ["day"]
    assert empty_in_test(MIXED, MIXED.assign(day="n/a")) == ["day"]
    assert empty_in_test(MIXED, test[:2]) == []
