import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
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
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Exported on,3 May,,\n" + CLEAN,
        CLEAN + "Total,116.25,60,\n",
        CLEAN + ",116.25,60,\n",
        CLEAN + "\nSource: the annual survey\n",
        CLEAN.replace("010,", "id,size,count,label\n010,"),
        "Rows\n" + CLEAN.replace(",", ";").replace(".", ",") + "\nSource: the annual survey\n",
    ],
    ids=range(24),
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
        (CLEAN.replace(",", "   "), "--sep whitespace"),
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


def zipped(**files):
    with zipfile.ZipFile("train.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Path("train.zip").read_bytes()


def same(data, other):
    pd.testing.assert_frame_equal(data.features, other.features)
    assert data.ids.tolist() == other.ids.tolist()
    assert data.classes[data.y].tolist() == other.classes[other.y].tolist()


@pytest.mark.parametrize(
    ("name", "pack"),
    [("t.csv.bz2", bz2.compress), ("t.tsv.XZ", lzma.compress), ("t.zip", lambda b: zipped(a=b))],
)
def test_compressed_files(name, pack):
    same(read(pack(CLEAN.encode()), name), read(CLEAN))
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read(pack(CLEAN.encode())[:-30], name)


def test_an_archive_of_several_files_is_refused():
    with pytest.raises(InputError, match="holds 2 files"):
        read(zipped(a=CLEAN, b=CLEAN), "t.zip")


@pytest.mark.parametrize(("sep", "typed"), [("whitespace", "  \t "), ("::", "::"), (", ", ", ")])
def test_a_separator_that_is_named(sep, typed):
    same(read(CLEAN.replace(",", typed), sep=sep), read(CLEAN))


def test_parquet_and_the_sheet_of_a_workbook_that_has_the_target():
    clean = read(CLEAN)
    frame = pd.read_csv("train.csv", dtype={"id": str})
    frame.set_index("id").to_parquet("t.parquet")
    same(Dataset.from_file("t.parquet", "label"), clean)
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="rows", index=False, startrow=2)
    same(Dataset.from_file("t.xlsx", "label"), clean)
    with pd.ExcelWriter("t.xlsx") as book:
        for sheet in "ab":
            frame.to_excel(book, sheet_name=sheet)
    with pytest.raises(InputError, match="several sheets"):
        Dataset.from_file("t.xlsx", "label")


def test_svmlight_stays_sparse_and_a_test_file_may_have_another_width():
    data = read("+1 1:0.5 3:2\n-1 2:1 # remark\n", "train", target=None)
    assert data.features.toarray().tolist() == [[0.5, 0, 2], [0, 1, 0]]
    assert data.classes.tolist() == ["-1", "+1"]
    for line, row in [("0 1:7\n", [7, 0, 0]), ("0 2:7 9:1\n", [0, 7, 0])]:
        Path("test").write_text(line)
        assert new_rows(data.schema, "test").features.toarray().tolist() == [row]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234,5", "-0,5", "12"], [1234.5, -0.5, 12]),
        (["1,234.5", "$2,000", "(3.5)"], [1234.5, 2000, -3.5]),
        (["1 234,5", "\u22127,25", "?"], [1234.5, -7.25, np.nan]),
        (["1.5-", "\uff12.\uff15", "1\xa0000"], [-1.5, 2.5, 1000]),
        (["12.5%", "NA", "100%"], [0.125, np.nan, 1]),
    ],
)
def test_numbers_as_spreadsheets_spell_them(cells, numbers):
    data = read("x\tlabel\n" + "".join(f"{c}\t{i % 2}\n" for i, c in enumerate(cells)))
    np.testing.assert_equal(data.features["x"].to_numpy(), numbers)


def test_a_mark_that_could_be_either_follows_the_other_columns_or_is_refused():
    assert read("a;b;label\n1.250;0,5;1,5\n999;2,5;2,25\n").features["a"].tolist() == [1250, 999]
    assert read("a\tb\tlabel\n1,250\t0.5\tx\n9\t2.5\ty\n").features["a"].tolist() == [1250, 9]
    with pytest.raises(InputError, match=r"'a' of train.csv holds '1,250' in row 1"):
        read("a\tlabel\n1,250\tx\n9\ty\n")


def test_na_is_a_word_among_words():
    data = read("id,garage,label\nNA,NA,NA\nDE,None,EU\nFR,,EU\nUK,big,EU\n")
    assert (data.ids[0], data.classes.tolist()) == ("NA", ["EU", "NA"])
    assert data.features["garage"].fillna("gap").tolist() == ["NA", "None", "gap", "big"]


def test_a_total_row_is_no_row_of_a_regression_and_is_named():
    rows = "".join(f"{i},{i * 1.5}\n" for i in range(1, 9))
    data = read(f"x,label\n{rows}36,54\n")
    assert (len(data), data.y.max()) == (8, 12)
    assert "'36 54'" in data.notes[0]


def titles(**special):
    return "id,title,label\n" + "".join(
        f"{i},{special.get(f'row{i}', 'plain words')},{i % 2}\n" for i in range(200)
    )


def test_quotes_swallow_no_rows():
    assert len(read(titles(row3="'Til Death", row50="Breakin'"))) == 200
    assert len(read(titles(row3='"two\nlines, one cell"'))) == 200
    for stray in ({"row3": '"Great', "row4": '12" pizza'}, {"row3": '"Great', "row9": 'end"'}):
        with pytest.raises(InputError, match=r"Row 4 of train.csv opens a quote"):
            read(titles(**stray))


def test_a_test_file_keeps_the_training_files_decimal_mark():
    data = read("a;b;label\n2.250;0,5;x\n999;2,5;y\n")
    Path("test.csv").write_text("a;b\n2.250;3\n")
    assert new_rows(data.schema, "test.csv").features["a"][0] == data.features["a"][0] == 2250
    assert read('a,b,label\n1.500,"1,2",x\n2.250,3,y\n').features["a"][0] == 1.5


@pytest.mark.parametrize(
    ("header", "row", "target"),
    [
        (",0,1,2", "{0},0.5,7,{1}", "2"),
        ("0,1,2", "0.5,7,{1}", "2"),
        ("0,1,2,3,label", "{0},1,1,1,{1}", "-1"),
        ("colour,size,label", "red,big,c{1}", "-1"),
        ("name,2019,2020", "n,7,{1}", "2020"),
    ],
)
def test_a_header_is_no_row_when_the_target_is_a_number(header, row, target):
    rows = "".join(row.format(i, i % 2 + 5) + "\n" for i in range(20))
    data = read(f"{header}\n{rows}", target=target)
    assert (len(data), len(data.classes)) == (20, 2)


@pytest.mark.parametrize(
    ("train", "test", "rows"),
    [
        ("q,a,label\nGood,1,x\nPoor,2,y\n", "q,a\nGood,1\nPoor,3\nAverage,9\n", 3),
        ("t,k,l,label\na b,1,2,x\nc d,2,3,y\n", "t,k,l\nfine day,1,2\nbad day,,\n", 2),
        ("t,label\nfine day,x\nbad day,y\n", 't\n"a, b"\nc|d\ne;f\n', 3),
        (CLEAN, "id,size,count\n1,2,3\n2,4,5\nTotal,6,8\n", 2),
    ],
)
def test_only_what_cannot_be_a_row_to_predict_is_left_out(train, test, rows):
    Path("test.csv").write_text(test)
    assert len(new_rows(read(train).schema, "test.csv")) == rows


def test_labels_with_brackets_stay_and_a_timestamp_in_a_title_is_no_svmlight():
    assert read("2024-01-05 10:30\nx,label\n1,(1)\n2,(2)\n").classes.tolist() == ["(1)", "(2)"]


def test_a_workbooks_text_cells_may_have_other_marks_than_its_numbers():
    cells = {"real": [1.234, 2.5], "text": ["1.234", "999"], "comma": ["0,5", "2"], "y": ["a", "b"]}
    pd.DataFrame(cells).to_excel("t.xlsx", index=False)
    assert Dataset.from_file("t.xlsx", "y").features.iloc[0].tolist() == [1.234, 1234, 0.5]


def test_feather_keeps_its_types_and_a_named_index():
    clean = read(CLEAN)
    frame = pd.read_csv("train.csv").drop(columns="id").rename_axis("id")
    frame.astype({"count": "category"}).to_feather("train.feather")
    data = Dataset.from_file("train.feather", "label")
    assert (data.ids.tolist(), data.features["count"].dtype) == ([*range(30)], "category")
    assert data.features["size"].equals(clean.features["size"])
    assert len(new_rows(data.schema, "train.feather")) == 30
    with pytest.raises(InputError, match="format that its name says"):
        read(CLEAN, "other.feather")
