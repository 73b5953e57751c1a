import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from stackdist import Dataset, InputError
from stackdist.tables.new_rows import new_rows


def classes(labels):
    return Dataset.from_frame(pd.DataFrame({"x": 0, "y": labels * 2}), "y").classes.tolist()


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
        (lambda f: f.assign(target=f.x0.mask(f.index == 2, np.inf)), "infinite in rows 3"),
        (lambda f: f.assign(target=f.x0.astype(str).mask(f.index == 2, "x")), "'x' in row 3"),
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
        (lambda f: f.assign(x3="1,5"), "'x3' holds '1,5' in rows 1, 2, .* decimal point"),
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
    np.testing.assert_equal(table.y[:2], [1, np.nan])


@pytest.mark.parametrize(
    ("values", "task", "is_open"),
    [
        ([0, 1], "classification", False),
        (["1st", "2nd", "3rd"], "classification", False),
        ([3, 4, 5, 8], "classification", True),
        (range(200), "classification", True),
        (range(0, 300, 3), "regression", True),
        (range(2000), "regression", False),
        ([0.5, 1.0, 1.5], "regression", False),
    ],
)
def test_the_task_is_inferred_and_left_open_where_it_is_a_guess(values, task, is_open):
    data = Dataset.from_frame(pd.DataFrame({"x": 0, "y": np.resize(values, 2000)}), "y")
    other = {"classification", "regression"}.difference([task]).pop()
    assert data.task == task
    assert data.for_task(other).task == (other if is_open else task)


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match=r"'y' .* 1,001 different values .* limit is 1,000"):
        Dataset.from_frame(pd.DataFrame({"x": 0, "y": [f"c{i}" for i in range(1001)]}), "y")


def test_weights_groups_and_a_leading_id_are_no_features_and_time_is_one(train):
    frame = train.rename(columns={"id": "customer_id"}).assign(w=1, g="a", t=0)
    frame = frame[["customer_id", "x0", "w", "g", "t", "target"]]
    data = Dataset.from_frame(frame, "target", weight="w", group="g", time="t")
    assert list(data.features) == ["x0", "t"]
    assert list(new_rows(data.schema, frame[["t", "x0"]]).features) == ["x0", "t"]


@pytest.mark.parametrize(
    ("role", "cell", "message"),
    [
        ("weight", -1, "negative or infinite in rows 4"),
        ("weight", "heavy", "holds 'heavy' in row 4"),
        ("group", None, r"gaps .*rows 4"),
        ("time", "soon", "neither a number nor a date"),
    ],
)
def test_bad_weights_groups_and_times_are_refused(train, role, cell, message):
    column = pd.Series(1, train.index, object).mask(train.index == 3, cell)
    with pytest.raises(InputError, match=message):
        Dataset.from_frame(train.assign(c=column), "target", **{role: "c"})


def test_polars_numpy_and_scipy_tables(train):
    data, X = Dataset.from_frame(train, "target"), train.filter(like="x")
    polars = pl.from_pandas(train).with_columns(pl.col("target").cast(pl.Categorical))
    for other in (
        Dataset.from_frame(polars.lazy(), "target"),
        Dataset.from_arrays(X.to_numpy(), train.target),
    ):
        np.testing.assert_equal(other.features.to_numpy(), X.to_numpy())
        np.testing.assert_equal(other.y, data.y)
    assert list(new_rows(data.schema, X.to_numpy()).features) == list(X)
    thin = train.astype(dict.fromkeys(X, pd.SparseDtype(float, 0)))
    for other in (
        Dataset.from_frame(thin, "target"),
        Dataset.from_arrays(sparse.coo_array(X), train.target),
    ):
        np.testing.assert_equal(other.features.toarray(), X.to_numpy())
        np.testing.assert_equal(
            new_rows(other.schema, X, lenient=True).features.toarray(), X.to_numpy()
        )


def test_an_infinite_cell_is_found_among_a_million_numbers():
    X = np.zeros((20_000, 60))
    X[-1, -1] = -np.inf
    with pytest.raises(InputError, match=r"'59' .* is infinite in rows 20,?000"):
        Dataset.from_arrays(X, np.arange(len(X)) % 2)
