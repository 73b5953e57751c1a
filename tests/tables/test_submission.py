import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stackdist import Dataset, InputError
from stackdist.tables.decisions import Decision
from stackdist.tables.new_rows import new_rows
from stackdist.tables.samples import Wish, sample_id, submission_form

PROBABILITIES = np.array([[0.25, 0.75], [0.5, 0.5], [0.875, 0.125]])
THREE = np.array([[0.2, 0.3, 0.5], [0.4, 0.4, 0.2], [0.1, 0.6, 0.3]])
LIKELIEST, NO_WISH = Decision(), Wish()


def form(sample=None, y=("yes", "no"), wish=NO_WISH, ids=("007", "b,c", "a")):
    data = Dataset.from_frame(pd.DataFrame({"x": 0, "y": y * 2}), "y")
    table = new_rows(data.schema, pd.DataFrame({"x": [0] * 3} | ({"id": ids} if ids else {})))
    Path("sample.csv").write_text(sample or "")
    return submission_form(table, data.schema, wish, sample and "sample.csv")


def written(cells, predictions, decision=LIKELIEST, header="y", **options):
    """The submission's rows, for a sample that gives ids 1, 2, 3 these cells."""
    rows = "".join(f"{1 + 3 * i // len(cells)},{cell}\n" for i, cell in enumerate(cells))
    found = form(f"id,{header}\n{rows}", ids=(1, 2, 3), **options)
    return found.write(predictions, decision, "out.csv").read_text().splitlines()[1:]


@pytest.mark.parametrize(
    ("cells", "needs", "expected"),
    [
        ("010", None, ["1,1", "2,0", "3,0"]),
        ("000", "labels", ["1,1", "2,0", "3,0"]),
        ("000", None, ["1,0.75", "2,0.5", "3,0.125"]),
        ("010", "probabilities", ["1,0.75", "2,0.5", "3,0.125"]),
        ([0.5] * 3, "labels", ["1,0.75", "2,0.5", "3,0.125"]),
        ([""] * 3, "labels", ["1,1", "2,0", "3,0"]),
    ],
)
def test_where_a_sample_leaves_it_open_the_metric_decides(cells, needs, expected):
    assert written(cells, PROBABILITIES, y=(0, 1), wish=Wish(needs)) == expected


def test_labels_come_back_as_typed_and_follow_the_threshold():
    found = written(["007"] * 3, PROBABILITIES, Decision(cuts=[0.2]), y=("007", "010"))
    assert found == ["1,010", "2,010", "3,007"]


def test_one_column_named_after_a_class_is_its_probability():
    assert written("000", PROBABILITIES, header="No") == ["1,0.25", "2,0.5", "3,0.875"]


def test_rankings_are_rows_or_a_list_as_the_sample_has_them():
    rows, y = ["1,c", "1,b", "2,a", "2,b", "3,b", "3,c"], ("a", "b", "c")
    assert written("aaa", THREE, y=y, wish=Wish("ranking", 2)) == rows
    assert written("ababab", THREE, y=y) == rows
    assert written(["a b"] * 3, THREE, y=y) == ["1,c b", "2,a b", "3,b c"]
    assert written("aaa", THREE, y=y) == ["1,c", "2,a", "3,b"]


def test_values_and_a_sample_that_only_numbers_the_rows():
    found = form("Row,Price\n1,0\n2,0\n3,0\n", y=(0.5, 2.5), wish=Wish("values", least=0), ids=())
    path = found.write(np.array([[1.5], [-2], [3]]), LIKELIEST, "out.csv")
    assert path.read_text() == "Row,Price\n1,1.5\n2,0.0\n3,3.0\n"


def test_by_default_rows_keep_their_order_and_the_name_is_new():
    first, second = form().write(PROBABILITIES, LIKELIEST), form().write(PROBABILITIES, LIKELIEST)
    assert re.fullmatch(r"submission-\d{8}-\d{6}\.csv", first.name)
    assert first != second
    assert first.read_text() == 'id,no,yes\n007,0.25,0.75\n"b,c",0.5,0.5\na,0.875,0.125\n'


def test_a_sample_gives_the_names_and_the_order():
    path = form('ID,Yes,No\na,0,0\n007,0,0\n"b,c",0,0\n').write(PROBABILITIES, LIKELIEST, "out.csv")
    assert path.read_text() == 'ID,Yes,No\na,0.125,0.875\n007,0.75,0.25\n"b,c",0.5,0.5\n'


def test_a_samples_first_row_is_its_header_even_if_it_looks_like_data():
    Path("sample.csv").write_text("id,0,1\nr0,0.5,0.5\nr1,0.5,0.5\n")
    assert sample_id("sample.csv", "y") == "id"


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ("id,yes,maybe\na,0,0\n", "one column per class"),
        ("id,yes,no\na,0,0\nz,0,0\n", "Only in the sample: 'z'. Only in the test table: '007'"),
        ("id,yes,no\na,0,0\na,0,0\n", "duplicate ids"),
    ],
)
def test_a_sample_that_does_not_fit_is_refused(sample, message):
    with pytest.raises(InputError, match=message):
        form(sample)
