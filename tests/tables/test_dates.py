import pandas as pd
import pytest

from stackdist import Dataset, InputError
from stackdist.tables.dates import parse_dates
from stackdist.tables.new_rows import new_rows

DAYS = pd.to_datetime(["2021-03-04", "2020-12-25", None, "2019-01-31"]).as_unit("us")


def table(cells):
    return Dataset.from_frame(pd.DataFrame({"day": cells, "y": ["a", "b"] * 2}), "y", time=None)


def read(features, schema):
    return parse_dates(features["day"], schema.day_first.get("day")).tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%-m/%-d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%Y-%m-%dT%H:%M:%SZ"),
        "%d/%m/%Y %I:%M %p",
    ],
)
def test_any_spelling_in_either_table_gives_the_same_days(spelling):
    for usual in (spelling, "%d/%m/%Y", None):
        data = table(DAYS.strftime(usual) if usual else DAYS)
        test = new_rows(data.schema, pd.DataFrame({"day": DAYS.strftime(spelling)}))
        assert read(data.features, data.schema) == read(test.features, data.schema) == DAYS.tolist()


def test_days_that_could_be_months_are_refused_unless_the_training_table_tells():
    with pytest.raises(InputError, match=r"'04/03/2021' in row 2, .* day or the month"):
        table(["01/01/2021", "04/03/2021", "05/03/2021", "06/03/2021"])
    data = table(DAYS.strftime("%d/%m/%Y"))
    test = new_rows(data.schema, pd.DataFrame({"day": ["04/03/2021"]}))
    assert read(test.features, data.schema) == [DAYS[0]]


def test_a_cell_that_is_no_date_is_named():
    assert "'soon' in row 3" in table(["2021-03-04", "2021-03-05", "soon", "2021-03-06"]).notes[0]
    with pytest.raises(InputError, match=r"holds 'soon', .* only dates \(rows 1\)"):
        new_rows(table(DAYS).schema, pd.DataFrame({"day": ["soon"]}))


@pytest.mark.parametrize("spelling", ["%b-%y", "%m/%Y", "%m.%Y", "%Y-%m", "%B %Y"])
def test_months_are_in_time_order(spelling):
    months = pd.date_range("2014-01", periods=36, freq="MS").strftime(spelling)
    data = Dataset.from_frame(pd.DataFrame({"m": months, "y": [0, 1] * 18}), "y", time="m")
    assert data.rule.times.tolist() == list(range(36))
