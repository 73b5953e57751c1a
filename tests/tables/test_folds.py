import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from stackdist import Dataset, Folds, InputError

ROWS = np.arange(240)


def test_the_seed_fills_a_splitter_that_has_none(train):
    data, splitter = Dataset.from_frame(train, "target"), KFold(3, shuffle=True)
    first, again, other = (Folds.make(splitter, data, seed).splits[0][1] for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert splitter.random_state is None


def test_the_next_layer_cuts_the_folds_down_to_covered_rows(train):
    data = Dataset.from_frame(train, "target")
    second = Folds.make(TimeSeriesSplit(3), data).above(data, 0)
    assert [(a[0], a[-1], b[0], b[-1]) for a, b in second.splits] == [
        (60, 119, 120, 179),
        (60, 179, 180, 239),
    ]
    third = second.above(data, 0)
    assert all(120 <= a.min() <= a.max() < b.min() for a, b in third.splits)


def test_a_fold_column_is_no_feature_and_minus_one_only_trains(train):
    data = Dataset.from_frame(train.assign(part=ROWS % 3 * 5 - 1), "target", fold_column="Part")
    assert "part" not in data.features
    assert [valid[0] for _, valid in Folds.make(None, data).splits] == [1, 2]
    with pytest.raises(InputError, match="contradicts"):
        Folds.make(5, data)


@pytest.mark.parametrize(("part", "message"), [(1, "1 folds"), (ROWS, "240 folds"), (None, "gaps")])
def test_a_bad_fold_column_is_refused(train, part, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_frame(train.assign(part=part), "target", fold_column="part")


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "from 2 up"),
        (500, "from 2 up"),
        ("five", "cannot be split"),
        (GroupKFold(3), "groups"),
        ([], "no folds"),
        ([(ROWS, ROWS)], "leaks"),
        ([(ROWS[:9], ROWS + 9)], "rows from 0 to 239"),
    ],
)
def test_bad_folds_are_refused(train, cv, message):
    with pytest.raises(InputError, match=message):
        Folds.make(cv, Dataset.from_frame(train, "target"))
