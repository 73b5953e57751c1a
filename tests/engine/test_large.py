"""Tables that are read in blocks. Here a block is a few hundred rows."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import RowSpy, entries_of, flip, make_frame, make_mixed, sightings
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.model_selection import ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from stackdist import Dataset, InputError, Member, load, plan_stack
from stackdist.cli import main
from stackdist.engine.cluster import roster, running
from stackdist.store.gc import collect
from stackdist.store.store import Store
from stackdist.tables import pieces, submission

wrappers = pytest.importorskip("dask_ml.wrappers")  # The newest Python may have to do without.

FRAME = make_frame(1500)
TRAIN, TEST = FRAME[:1200], FRAME[1200:].drop(columns="target")
FIRST = {"nb": GaussianNB(), "forest": RandomForestClassifier(9), "knn": KNeighborsClassifier()}


def in_blocks(frame, target="target", **options):
    return Dataset.from_frame(dd.from_pandas(frame, npartitions=4), target, **options)


def test_members_give_what_they_give_in_memory(stack):
    top = Member(LogisticRegression(), inputs=["nb", "raw"])
    layers, test = [FIRST, {"top": top}], dd.from_pandas(TEST, npartitions=3)
    large, small = stack(layers, in_blocks(TRAIN), test=test), stack(layers, TRAIN, test=TEST)
    mixed = stack(layers, TRAIN, test=test)
    for name in [*FIRST, "top"]:
        np.testing.assert_allclose(
            large.oof_predictions(name), small.oof_predictions(name), atol=1e-6
        )
        for run in (large, mixed):
            pd.testing.assert_frame_equal(
                run.test_predictions(name), small.test_predictions(name), atol=1e-6
            )
    pd.testing.assert_frame_equal(large.predict(test), small.test_predictions(), atol=1e-6)
    assert len(entries_of("store", "block")) == 7


def test_a_second_run_a_plan_and_gc_know_the_blocks(stack, tmp_path):
    layers = [{"nb": GaussianNB()}]
    first = stack(layers, in_blocks(TRAIN))
    assert collect(Store("store"), delete=True).entries == 0
    assert plan_stack(layers, in_blocks(TRAIN), cv=3, store="store")[0].fits_to_run == 0
    flip(entries_of("store", "block")[1] / "table.arrow")
    assert stack(layers, in_blocks(TRAIN)).fits_run == 0
    assert stack([{"nb": GaussianNB(var_smoothing=0)}], in_blocks(TRAIN)).score == pytest.approx(
        first.score
    )
    changed = TRAIN.assign(x0=TRAIN["x0"].mask(TRAIN.index == 1100, 0))
    assert stack(layers, in_blocks(changed)).fits_run == 3


def test_the_client_reads_only_the_first_block_and_the_target(stack, monkeypatch):
    TRAIN.to_parquet("train.parquet", row_group_size=100)
    monkeypatch.setattr(pieces, "BLOCK_CELLS", 800)
    read, frames = [], pieces.RowGroups.frames

    def noting(self, columns=None):
        for frame in frames(self, columns):
            read.append(frame.filter(like="x").size)
            yield frame

    monkeypatch.setattr(pieces.RowGroups, "frames", noting)
    run = stack(
        [{"nb": GaussianNB()}], Dataset.from_file("train.parquet", "target", in_blocks=True)
    )
    assert sum(read) == 600
    assert run.score == pytest.approx(stack([{"nb": GaussianNB()}], TRAIN).score)


@pytest.mark.parametrize("on_disk", [False, True])
def test_xgboost_is_trained_together_on_a_mixed_table(stack, monkeypatch, on_disk):
    if on_disk:
        monkeypatch.setattr(running.Cluster, "spare_bytes", lambda self, worker: 1)
    frame = make_mixed(1200).drop(columns=["target", "review"]).assign(w=np.arange(1200) % 3)
    layers, options = [{"xgb": XGBRegressor(n_estimators=30, max_depth=3)}], {"weight": "w"}
    large = stack(layers, in_blocks(frame, "amount", **options), test=frame[:9])
    small = stack(layers, Dataset.from_frame(frame, "amount", **options), test=frame[:9])
    assert large.score == pytest.approx(small.score, rel=0.1)
    receipts = [
        json.loads((each / "receipt.json").read_text()) for each in entries_of("store", "fit")
    ]
    assert sum(each["ingredients"]["distributed"] for each in receipts) == 3
    np.testing.assert_allclose(
        load("store", large.name).predict(frame[:9]), large.test_predictions(), rtol=1e-5
    )


def test_incremental_sees_every_training_row_once(stack):
    together = {"once": wrappers.Incremental(GaussianNB()), "whole": GaussianNB()}
    sgd = make_pipeline(
        StandardScaler(), wrappers.Incremental(SGDClassifier("log_loss", alpha=0.05))
    )
    frame = TRAIN.sort_values("target").assign(w=np.arange(1200) % 3 + 1).reset_index(drop=True)
    run = stack([together], in_blocks(frame, weight="w"), cv=ShuffleSplit(2, test_size=0.5))
    np.testing.assert_allclose(run.oof_predictions("once"), run.oof_predictions("whole"), atol=1e-5)
    assert stack([{"sgd": sgd}], in_blocks(TRAIN)).score < 1
    values = in_blocks(TRAIN.assign(target=2 * TRAIN["x0"]))
    assert stack([{"sgd": wrappers.Incremental(SGDRegressor())}], values).score < 0.5
    with pytest.raises(InputError, match="no partial_fit"):
        stack([{"m": wrappers.Incremental(LogisticRegression())}], in_blocks(TRAIN))


@pytest.mark.parametrize("table", [in_blocks, lambda frame: frame])
def test_a_subsample_is_of_the_folds_training_rows_and_has_every_class(stack, tmp_path, table):
    frame = TRAIN.assign(row=TRAIN.index, target=TRAIN["target"].mask(TRAIN.index < 3, "rare"))

    def run(rows, **options):
        member = Member(RowSpy(tmp_path / "spy"), subsample=rows)
        return stack([{"m": member}], table(frame), test=None, **options).fits_run

    assert run(50) == 3
    for each in sightings("spy"):
        assert 50 <= len(each["fitted"]) <= 51
        assert not {*each["fitted"]} & {*each["asked"]}
        assert min(each["fitted"]) < 3 < 900 < max(each["fitted"])
    assert (run(50), run(60)) == (0, 3)


def test_a_member_that_would_not_fit_in_a_worker_is_told_to_subsample(stack, monkeypatch):
    monkeypatch.setattr("stackdist.engine.describing.COPIES", 10**7)
    monkeypatch.setattr(roster, "GATHERING_SECONDS", 0.2)
    with pytest.raises(InputError, match="Give it a `subsample`"):
        stack([{"nb": GaussianNB()}], in_blocks(TRAIN))
    assert stack([{"xgb": XGBClassifier(n_estimators=3)}], in_blocks(TRAIN)).fits_run == 3


def test_faults_beyond_the_first_block_are_found_before_any_fit(stack):
    late = TRAIN.index == 1100
    with pytest.raises(InputError, match=r"'x1' of a block .* is infinite"):
        stack([FIRST], in_blocks(TRAIN.assign(x1=TRAIN["x1"].mask(late, np.inf))))
    shuffled = dd.from_pandas(TRAIN, npartitions=2).map_partitions(lambda part: part.sample(frac=1))
    with pytest.raises(InputError, match="differed when they were read a second time"):
        stack([FIRST], Dataset.from_frame(shuffled, "target"))
    with pytest.raises(InputError, match="--nested"):
        stack([FIRST], in_blocks(TRAIN), nested=True)
    assert not entries_of("store", "fit")
    gappy = in_blocks(TRAIN.assign(x1=TRAIN["x1"].mask(late)))
    run = stack([{"nb": GaussianNB()}], gappy, test=dd.from_pandas(TEST.assign(x2=np.nan), 2))
    assert "empty in the test table: 'x2'" in run.notes[0]


@pytest.mark.parametrize("out", ["out.csv.zip", "out.parquet"])
def test_the_commands_on_a_folder_of_parquet_files(client, monkeypatch, capfd, out):
    frame = make_mixed(900).drop(columns="amount").astype({"shop": "category"})
    frame[:700].to_parquet("train.parquet", partition_cols=["colour"])
    test = frame[700:].drop(columns=["id", "target"]).rename_axis("id")
    test.to_parquet("test.parquet", row_group_size=30)
    monkeypatch.setattr(pieces, "LARGE_BYTES", 1000)
    monkeypatch.setattr(pieces, "BLOCK_CELLS", 80 if out == "out.parquet" else 2000)
    monkeypatch.setattr(submission, "_BLOCK_ROWS", 64)
    job = ["train.parquet", "--target", "target", "--test", "test.parquet", "--out", out]
    assert main(["run", *job, "--scheduler", client.scheduler.address, "--json"]) == 0
    printed = capfd.readouterr()
    assert "read in blocks" in printed.err
    assert [m["name"] for m in json.loads(printed.out)["members"] if not m["failure"]] == [
        *("xgboost", "lightgbm", "net", "blend")
    ]
    written = pd.read_parquet(out) if out.endswith("parquet") else pd.read_csv(out)
    assert written["id"].tolist() == list(range(700, 900))
    assert ((written["yes"] > 0.5) == (frame["target"][700:] == "yes").to_numpy()).mean() > 0.7
    assert main(["predict", "stackdist.stack", "test.parquet", "--out", "again.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("again.csv"), written, atol=1e-5)
    assert main(["export", "stackdist.stack", "--out", "exported"]) == 0
    assert len(pd.read_csv("exported/net.test.csv")) == 200


def test_only_parquet_is_read_in_blocks(files):
    with pytest.raises(InputError, match="Save it as Parquet"):
        Dataset.from_file("train.csv", "target", in_blocks=True)


def test_no_row_is_trained_on_a_mean_of_its_own_target(stack):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": [f"s{n % 500}" for n in range(1500)], "x": rng.normal(size=1500)})
    frame["target"] = frame["x"] + rng.normal(size=1500)
    layers = [{"xgb": XGBRegressor(n_estimators=20, max_depth=2)}]
    large, small = (stack(layers, table, test=None) for table in (in_blocks(frame), frame))
    assert large.score == pytest.approx(small.score, rel=0.03)


def test_the_order_of_day_and_month_is_settled_by_the_whole_column(stack):
    days = pd.date_range("2020-01-01", periods=24).repeat(50)
    frame = TRAIN.assign(day=days.strftime("%m/%d/%Y"))
    table = in_blocks(frame)
    assert table.schema.day_first == {"day": False}
    swapped = dd.from_pandas(frame.assign(day=days.strftime("%d/%m/%Y")), npartitions=4)
    runs = [stack([FIRST], table, test=t) for t in (swapped, dd.from_pandas(frame, npartitions=4))]
    pd.testing.assert_frame_equal(*(run.test_predictions() for run in runs))


def test_a_test_table_in_blocks_keeps_its_categories_and_its_index_of_ids(stack):
    frame = make_mixed(300)[["id", "size", "colour", "target"]].astype({"colour": "category"})
    layers = [{"own": make_pipeline(LGBMClassifier(n_estimators=5))}]
    test = frame.drop(columns="target").set_index("id").rename_axis("ID")
    large, small = (stack(layers, frame, test=t) for t in (dd.from_pandas(test, 3), test))
    pd.testing.assert_frame_equal(large.test_predictions(), small.test_predictions())


def test_joined_features_are_not_taken_on_trust_for_ids_of_a_test_table_in_blocks(stack):
    layers = [{"m": Member(GaussianNB(), table=FRAME[["id", "x0"]])}]
    run = stack(layers, TRAIN, test=dd.from_pandas(TEST, npartitions=2))
    with pytest.raises(InputError, match="may have been other rows"):
        run.predict(TEST.assign(x1=0))
