import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stackdist import Dataset, InputError
from stackdist.tables.submission import sample_id, submission_form

PROBABILITIES = np.array([[0.25, 0.75], [0.5, 0.5], [0.875, 0.125]])


def form(sample=None):
    data = Dataset.from_frame(pd.DataFrame({"id": [1, 2], "x": 0, "y": ["yes", "no"]}), "y")
    table = data.test_table(pd.DataFrame({"id": ["007", "b,c", "a"], "x": 0}))
    Path("sample.csv").write_text(sample or "")
    return submission_form(table, data.classes, sample and "sample.csv")


def test_by_default_rows_keep_their_order_and_the_name_is_new():
    first, second = form().write(PROBABILITIES), form().write(PROBABILITIES)
    assert re.fullmatch(r"submission-\d{8}-\d{6}\.csv", first.name)
    assert first != second
    assert first.read_text() == 'id,no,yes\n007,0.25,0.75\n"b,c",0.5,0.5\na,0.875,0.125\n'


def test_a_sample_gives_the_names_and_the_order():
    path = form('ID,Yes,No\na,0,0\n007,0,0\n"b,c",0,0\n').write(PROBABILITIES, "out.csv")
    assert path.read_text() == 'ID,Yes,No\na,0.125,0.875\n007,0.75,0.25\n"b,c",0.5,0.5\n'


def test_a_samples_first_row_is_its_header_even_if_it_looks_like_data():
    Path("sample.csv").write_text("id,0,1\nr0,0.5,0.5\nr1,0.5,0.5\n")
    assert sample_id("sample.csv") == "id"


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
