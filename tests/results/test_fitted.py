import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import guesses, make_mixed
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale
from xgboost import XGBClassifier

from stackdist import Dataset, InputError, Member, load
from stackdist.blend import Calibrated, FixedBlend
from stackdist.results.fitted import FittedStack

FIRST = {
    "knn": KNeighborsClassifier(9),
    "scaled": make_pipeline(StandardScaler(), KNeighborsClassifier(weights="distance")),
    "xgb": XGBClassifier(n_estimators=5),
}


@pytest.mark.parametrize("cv", [3, TimeSeriesSplit(3)], ids=type)
def test_new_rows_get_the_runs_own_test_predictions(stack, test, cv):
    second = {"a": Member(LogisticRegression(), inputs=["*", "raw"]), "b": Calibrated()}
    run = stack([FIRST, second, {"top": FixedBlend()}], cv=cv)
    fitted, expected = load("store"), run.test_predictions()
    np.testing.assert_equal(fitted.predict(test).to_numpy(), expected.to_numpy())
    np.testing.assert_allclose(fitted.predict(test[7:8]), expected[7:8], atol=1e-6)
    assert fitted.predict_labels(test).to_dict() == expected.idxmax(axis=1).to_dict()


def test_values_too_and_a_run_needs_no_test_table(stack, train):
    data = Dataset.from_frame(train.assign(x0=train.x0 + 1e9), "x0", drop="target")
    layers = [{"knn": KNeighborsRegressor(), "ridge": Ridge()}, {"top": FixedBlend()}]
    found = stack(layers, data, test=None).predict(train)
    pd.testing.assert_frame_equal(found, stack(layers, data, test=train).test_predictions())
    assert np.std(found.x0.to_numpy() - 1e9 - train.x0) < 0.8 * train.x0.std()


def test_only_the_members_that_the_blend_uses_are_needed(stack, test):
    first = {"nb": GaussianNB(), "dummy": DummyClassifier()}
    layers = [first, {"top": FixedBlend([1, 0])}]
    run = stack(layers, keep_models="used")
    assert load("store").members == ["nb", "top"]
    np.testing.assert_equal(run.predict(test).to_numpy(), run.test_predictions().to_numpy())
    stack(layers, keep_models="none")
    with pytest.raises(InputError, match="models of member 'nb' were removed"):
        load("store")


def test_an_import_knows_only_the_runs_test_rows(stack, train, test):
    theirs = Member(oof=guesses(train), test=guesses(test.assign(target=list("abc") * 20)))
    run = stack([{"nb": GaussianNB(), "theirs": theirs}])
    np.testing.assert_allclose(run.predict(test[::-2]), run.test_predictions()[::-2], atol=1e-6)
    for other in (test.assign(id=test.id + 1), test.assign(x0=0)):
        with pytest.raises(InputError, match="'theirs', which is imported"):
            run.predict(other)


def test_the_command_needs_no_cluster_and_not_the_users_files(files):
    Path("tools.py").write_text("def halve(X):\n    return X / 2\n")
    Path("mine.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n"
        "class Mine(GaussianNB):\n"
        "    def predict_proba(self, X):\n"
        "        import tools\n"
        "        return super().predict_proba(tools.halve(X))\n"
    )
    Path("r.toml").write_text('[[layer]]\nm = { class = "mine.Mine" }\n')
    run = ["run", *files, "--recipe", "r.toml", "--like", "sample.csv", "--out", "run.csv"]
    subprocess.run([sys.executable, "-m", "stackdist", *run], check=True)
    for name in ("tools.py", "mine.py", "train.csv"):
        Path(name).unlink()
    words = ["predict", "stackdist.stack", "test.csv", "--like", "sample.csv", "--out", "new.csv"]
    script = f"import sys; from stackdist.cli import main; main({[*words, '--json']});"
    script += "assert 'distributed' not in sys.modules"
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    assert json.loads(printed)["rows"] == 60
    assert Path("new.csv").read_text() == Path("run.csv").read_text()


def test_a_stored_member_reads_the_columns_that_it_was_fitted_on(stack, train, test):
    stack([{"knn": Member(KNeighborsClassifier(), columns=["x1", "x0"])}])
    names = ["id", "x1", "x0"]
    run = stack([{"old": Member(stored="*")}], train[[*names, "target"]], test=test[names])
    pd.testing.assert_frame_equal(run.predict(test[names]), run.test_predictions())


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("stackdist.tables.new_rows.LONG_BYTES", 100)
    monkeypatch.setattr("stackdist.tables.pieces.BLOCK_CELLS", 200)
    monkeypatch.setattr("stackdist.tables.blockwise.LEAST_ROWS", 1)


def test_long_tables_pass_by_block_with_the_same_result(stack, small_blocks, monkeypatch):
    frame = make_mixed(400).drop(columns=["amount", "review"]).assign(count=np.arange(400) % 7)
    new = frame[300:].drop(columns="target").astype({"count": "Int64"})
    new.loc[390, "count"] = None
    layers = [{"xgb": FIRST["xgb"], "linear": LogisticRegression()}, {"top": FixedBlend()}]
    expected = stack(layers, frame[:300], test=new).test_predictions()
    new.to_parquet("new.parquet")
    new.to_csv("new.csv", index=False)
    saved = new.to_csv(index=False, sep=";", decimal=",")
    Path("saved.csv").write_text(f"New rows\n{saved}\nSource: our own survey\n")
    days = pd.to_datetime(new.day, dayfirst=True).dt.strftime("%m/%d/%Y")
    new.assign(day=days).to_csv("american.csv", index=False)
    fitted, sizes, predicted = load("store"), [], FittedStack._predicted
    monkeypatch.setattr(
        FittedStack, "_predicted", lambda *given: sizes.append(len(given[1])) or predicted(*given)
    )
    for rows in (new, "new.parquet", "new.csv", "saved.csv", "american.csv"):
        pd.testing.assert_frame_equal(fitted.predict(rows), expected, atol=1e-6)
    assert max(sizes) == 25
    assert not isinstance(fitted.read("new.csv").features, pd.DataFrame)
    new.assign(size=new["size"].mask(new.index == 380, np.inf)).to_csv("bad.csv", index=False)
    with pytest.raises(InputError, match=r"'size' of bad\.csv is infinite in rows 81\."):
        fitted.predict("bad.csv")


def test_a_block_is_read_as_the_whole_table_is(stack, train, test, small_blocks):
    train = train.assign(day=pd.date_range("2020-01-01", periods=len(train)), code="a")
    train.loc[train.target == train.target[0], "code"] = "1"
    days = pd.date_range("2020-03-01", periods=20).repeat(3)
    test = test.assign(day=days, code=[1.0] * 59 + [2.5])
    expected = stack([{"linear": LogisticRegression()}], train, test=test).test_predictions()
    assert load("store")._by_block
    for spelling in ("%m.%d.%Y", "%d/%m/%Y"):
        test.assign(day=days.strftime(spelling)).to_parquet("new.parquet")
        pd.testing.assert_frame_equal(load("store").predict("new.parquet"), expected, atol=1e-6)


@pytest.mark.parametrize("function", [lambda X: X.rank(pct=True), scale], ids=["own", "library"])
def test_a_function_gets_all_the_rows_at_once(stack, test, small_blocks, function):
    run = stack([{"ranked": make_pipeline(FunctionTransformer(function), GaussianNB())}])
    test.to_csv("new.csv", index=False)
    for rows in (test, "new.csv"):
        np.testing.assert_allclose(run.predict(rows), run.test_predictions(), atol=1e-6)
