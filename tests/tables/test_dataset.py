import numpy as np
import pandas as pd
import pytest

from stackdist import Dataset, InputError
from stackdist.tables.new_rows import new_rows


def classes(labels):
    return Dataset.from_frame(pd.DataFrame({"x": 0, "y": labels}), "y").classes.tolist()


def test_one_class_order_with_labels_as_typed():
    assert classes(["10", "9", "-1"]) == [-1, 9, 10]
    assert classes(["010", "9"]) == ["9", "010"]
    assert classes(["H", "D", "A", "a"]) == ["A", "D", "H", "a"]
    assert classes([True, False]) == [False, True]


def test_the_id_and_the_target_are_never_features(train):
    data = Dataset.from_frame(train.rename(columns={"id": "Id"}), "target", drop=["x0"])
    assert list(data.features) == ["x1", "x2", "x3", "x4", "x5"]
    assert data.ids.name == "Id"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.rename(columns={"target": "targets"}), "Did you mean 'targets'"),
        (lambda f: f.assign(target=f.target.mask(f.index == 4)), r"gaps in 1 of 240 .*rows 5\)"),
        (lambda f: f.assign(target="a"), "single class, 'a'"),
        (lambda f: f.assign(target=f.x0), "text or whole numbers"),
        (lambda f: f.assign(target=["Yes", "yes", "no"] * 80), "several ways: 'Yes', 'yes'"),
        (lambda f: f.assign(target=["yes.", "yes", "no"] * 80), "several ways"),
        (lambda f: f.assign(id=f.id.replace(101, 100)), "duplicate ids: 100"),
        (lambda f: f.assign(x1=np.inf), "'x1' .* is infinite in rows 1, 2"),
        (lambda f: f[["id", "target"]], "no feature columns"),
    ],
)
def test_a_bad_training_table_is_refused(train, change, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_frame(change(train), "target")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="x2"), "lacks 'x2'"),
        (lambda f: f.assign(more=1), "has 'more' in addition"),
        (lambda f: f.assign(x3="1,5"), "'x3' holds '1,5' in row 1: .* decimal point"),
        (lambda f: f.assign(id=7), "duplicate ids: 7"),
        (lambda f: f.drop(columns="id"), "no column 'id'"),
    ],
)
def test_a_bad_test_table_is_refused(train, test, change, message):
    with pytest.raises(InputError, match=message):
        new_rows(Dataset.from_frame(train, "target").schema, change(test))


def test_test_columns_are_matched_by_name(train, test):
    data = Dataset.from_frame(train, "target")
    shuffled = test[test.columns[::-1]].rename(columns=str.upper).assign(TARGET=["b", "?"] * 30)
    table = new_rows(data.schema, shuffled)
    pd.testing.assert_frame_equal(table.features, new_rows(data.schema, test).features)
    assert table.y[:2].tolist() == [1, -1]
