import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupShuffleSplit, KFold, TimeSeriesSplit

from stackdist import Dataset, Folds, InputError

ROWS = np.arange(120)


def dataset(seed, **roles):
    rng = np.random.default_rng(seed)
    values = {role: rng.integers(count, size=120) for role, count in roles.items()}
    return Dataset.from_arrays(ROWS[:, None], rng.integers(3, size=120), **values), values


@given(
    st.integers(0, 1000),
    st.sampled_from(
        [
            ({"group": 30}, 4),
            ({"group": 30}, GroupShuffleSplit(1, test_size=0.4)),
            ({"time": 40}, None),
            ({"time": 40}, TimeSeriesSplit(2)),
            ({"time": 40, "group": 300}, 3),
        ]
    ),
)
def test_every_layer_and_every_outer_fold_keeps_the_rule(seed, scheme):
    data, values = dataset(seed, **scheme[0])
    layers = [Folds.make(scheme[1], data, seed)]
    for _ in range(2):
        layers.append(layers[-1].above(data, seed))
    splits = [split for folds in layers for split in folds.splits]
    rows = np.sort(layers[0].splits[-1][0])
    splits += [(rows[a], rows[b]) for a, b in layers[0].inside(rows, data, seed).splits]
    for train, valid in splits:
        if "group" in values:
            assert not set(values["group"][train]) & set(values["group"][valid])
        if "time" in values:
            assert values["time"][train].max() < values["time"][valid].min()


def test_groups_of_a_rare_class_are_spread_over_the_folds():
    data = Dataset.from_arrays(ROWS[:, None], ROWS % 24 == 0, group=ROWS // 2)
    assert [data.y[valid].sum() for _, valid in Folds.make(5, data).splits] == [1] * 5


@pytest.mark.parametrize(
    ("roles", "cv", "message"),
    [
        ({"group": 30}, KFold(3), "contradict the groups .* groups that it also trains on"),
        ({"time": 30}, KFold(3), "time order: .* no earlier"),
        ({"group": 3}, 5, "allow only 3"),
        ({"time": 1}, None, "same time"),
    ],
)
def test_folds_that_break_the_rule_are_refused(roles, cv, message):
    with pytest.raises(InputError, match=message):
        Folds.make(cv, dataset(0, **roles)[0])
