import gzip
from pathlib import Path

import pandas as pd
import pytest

from stackdist import Dataset, InputError
from stackdist.tables.new_rows import new_rows

CLEAN = "id,size,count,label\n" + "".join(
    f"{i:03},{i / 4},{i % 5},{['no', 'yes'][i % 2]}\n" for i in range(1, 31)
)


def read(content, name="train.csv", target="label", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Dataset.from_file(name, target, **options)


def test_ids_and_labels_stay_as_typed():
    data = read(CLEAN)
    assert data.ids[0] == "001"
    assert data.classes.tolist() == ["no", "yes"]
    assert data.features.dtypes.to_dict() == {"size": "float64", "count": "int64"}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("id,", "ID,").replace("label", "Label"),
        CLEAN.replace("no\n", "no\n\n") + ",,,\n,,,\n",
        "\ufeff" + CLEAN,
        "Export of the training rows\n" + CLEAN,
        "Export of the training rows\n\n" + CLEAN,
        "\n\n" + CLEAN,
        CLEAN.replace("no\n", "no\n  \n", 1),
        "Export of the training rows,,,\n,,,\n\n" + CLEAN,
        "".join(f"{i - 1 if i else ''},{row}\n" for i, row in enumerate(CLEAN.splitlines())),
        "".join('"' + row.replace(",", '","') + '"\n' for row in CLEAN.splitlines()),
    ],
    ids=range(15),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved):
    clean, other = read(CLEAN), read(saved)
    pd.testing.assert_frame_equal(other.features, clean.features)
    assert other.ids.tolist() == clean.ids.tolist()
    assert other.classes[other.y].tolist() == clean.classes[clean.y].tolist()


def test_gzip_and_a_name_that_looks_like_a_pattern():
    assert len(read(gzip.compress(CLEAN.encode()), "train [1].csv.gz")) == 30


def test_a_fraction_far_down_a_column_of_integers_is_kept():
    rows = "".join(f"{i},{i % 2}\n" for i in range(5000))
    assert read(f"x,label\n{rows}0.5,1\n").features["x"].iloc[-1] == 0.5


def test_without_a_header_columns_are_positions():
    data = read("".join(f"{i},{i * 2},{'ab'[i % 2]}\n" for i in range(20)), target="-1")
    assert (len(data), list(data.features)) == (20, ["0", "1"])
    Path("test.csv").write_text("1,2\n3,4\n")
    assert new_rows(data.schema, "test.csv").features.to_numpy().tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace(",", "   "), "single column"),
        ("id,size,label\n", "has no rows"),
        (CLEAN.replace("count", "size"), "more than one column named 'size'"),
        (CLEAN + "31,1\n", "Expected 4 columns, got 2"),
        (CLEAN.replace("001,0.25,1,yes", "001,0.25,1,yes,7"), "Expected 4 columns, got 5"),
        (CLEAN.replace("yes", "sí").encode("latin-1"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
    ids=range(8),
)
def test_a_broken_file_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_dates_and_booleans_read_alike_in_both_files():
    rows = "day,flag,label\n2020-01-02,True,a\n2020-01-03 10:00,,b\n2020-01-04,False,a\n"
    data = read(rows)
    pd.testing.assert_frame_equal(new_rows(data.schema, "train.csv").features, data.features)
    assert data.features["day"][1] == "2020-01-03 10:00"


@pytest.mark.parametrize("first", ["0,NA,3.5", "0,x,y"])
def test_a_first_row_with_gaps_or_text_is_not_taken_for_a_header(first):
    rest = first.replace("NA", "2")[1:]
    assert len(read(f"{first}\n" + f"1{rest}\n0{rest}\n" * 5, target="-3")) == 11


@pytest.mark.parametrize(
    ("rows", "message"),
    [("size,count\n1,2\nNA,NA\n3,4\n", "Rows 2 of"), ("1\n2,3\n4,5\n6,7\n", "first line")],
)
def test_no_test_row_is_dropped_in_silence(rows, message):
    Path("test.csv").write_text(rows)
    with pytest.raises(InputError, match=message):
        new_rows(read(CLEAN, drop=["id"]).schema, "test.csv")


def test_otto_reads_whole(real_data):
    data = Dataset.from_file(real_data / "otto/train.csv.gz", "target")
    expected = pd.read_csv(real_data / "otto/train.csv.gz")
    pd.testing.assert_frame_equal(data.features, expected.drop(columns=["id", "target"]))
    assert (data.classes[data.y] == expected["target"]).all()
