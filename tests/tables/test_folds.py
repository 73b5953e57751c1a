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


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "from 2 up"),
        (500, "from 2 up"),
        ("five", "cannot be split"),
        (GroupKFold(3), "groups"),
        (TimeSeriesSplit(3), "never validate 60 of 240"),
        ([(ROWS, ROWS)], "leaks"),
        ([(ROWS[:9], ROWS + 9)], "rows from 0 to 239"),
    ],
)
def test_bad_folds_are_refused(train, cv, message):
    with pytest.raises(InputError, match=message):
        Folds.make(cv, Dataset.from_frame(train, "target"))
