"""Groups, time order and weights reach every fit, and every split inside one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ValueSpy, note, notes, sightings
from lightgbm import LGBMRegressor
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from stackdist import Dataset, InputError, Member
from stackdist.blend import Calibrated
from stackdist.models import PairwiseSVC
from stackdist.store.store import Store

catboost = pytest.importorskip("catboost")  # The newest Python may have to do without.

ROWS = np.arange(240)


def spied_layers(folder):
    """Three layers, each with a plain spy and one that a search splits again."""

    def layer(n, **options):
        search = GridSearchCV(ValueSpy(folder / f"search{n}"), {}, cv=KFold(2, shuffle=True))
        members = {f"plain{n}": ValueSpy(folder / f"plain{n}"), f"search{n}": search}
        return {name: Member(each, **options) for name, each in members.items()}

    return [layer(1), layer(2, inputs=["*", "raw"]), layer(3, inputs=["*", "raw"])]


def every_split(folder):
    found = {path.name: sightings(path) for path in Path(folder).iterdir()}
    assert all(len(found[f"search{n}"]) > len(found[f"plain{n}"]) > 0 for n in (1, 2, 3))
    return [(each["fitted"], each["asked"]) for seen in found.values() for each in seen]


@pytest.mark.parametrize(
    "options", [{"nested": True}, {"cv": GroupShuffleSplit(1, test_size=0.5)}], ids=str
)
def test_no_fit_shares_a_patient_with_the_rows_it_predicts(stack, real_data, tmp_path, options):
    frame = pd.read_csv(real_data / "parkinsons/parkinsons_updrs.data")
    data = Dataset.from_frame(frame.assign(row=frame.index), "total_UPDRS", group="subject#")
    stack(spied_layers(tmp_path / "seen"), data, test=None, **options)
    patients = frame["subject#"].to_numpy()
    for fitted, asked in every_split("seen"):
        assert not set(patients[fitted]) & set(patients[asked])


@pytest.mark.parametrize("nested", [False, True])
def test_no_fit_sees_a_later_day_than_it_predicts(stack, real_data, tmp_path, nested):
    frame = pd.read_csv(real_data / "bike_sharing/hour.csv").sample(frac=1, random_state=0)
    days = pd.to_datetime(frame["dteday"]).to_numpy()
    data = Dataset.from_frame(frame.assign(row=np.arange(len(frame))), "cnt", time="dteday")
    stack(spied_layers(tmp_path / "seen"), data, test=None, nested=nested)
    for fitted, asked in every_split("seen"):
        assert days[fitted].max() < days[asked].min()


def models(run, tmp_path, name):
    (record,) = (tmp_path / "store/runs").glob(f"{run.name}.json")
    member = next(m for m in pd.read_json(record, typ="series")["members"] if m["name"] == name)
    return {f: Store(tmp_path / "store").entry(e).model() for f, e in member["fits"].items()}


def noting_folds(kind, folder):
    class Noting(kind):
        def fit(self, X, y):
            if len(y) == 240:
                note(folder, str([len(set(a % 20) & set(b % 20)) for a, b in self.cv]))
            return super().fit(X, y)

    return Noting()


def test_our_own_calibration_keeps_the_groups(stack, train, tmp_path):
    data = Dataset.from_frame(train.assign(g=ROWS % 20), "target", group="g")
    svm, top = (noting_folds(kind, str(tmp_path / "seen")) for kind in (PairwiseSVC, Calibrated))
    stack([{"svm": Member(svm, refit=True), "nb": GaussianNB()}, {"top": top}], data)
    assert notes("seen") == ["[0, 0, 0, 0, 0]"] * 2


class StoppingSpy(XGBRegressor):
    def fit(self, X, y, sample_weight=None, **more):
        (stop, _), self.rows_ = more["eval_set"][0], X["row"].tolist()
        self.stop_ = stop["row"].tolist()
        return super().fit(X, y, sample_weight=sample_weight, **more)

    def predict(self, X):
        seen = pd.Series({"fitted": self.rows_, "stop": self.stop_, "asked": X["row"].tolist()})
        note(self.importance_type, seen.to_json())
        return super().predict(X)


def test_early_stopping_never_sees_the_predicted_fold_and_keeps_the_groups(stack, train, tmp_path):
    frame = train.drop(columns="target").assign(row=ROWS, g=ROWS % 30, w=1 + ROWS % 3)
    first = {
        "spy": StoppingSpy(early_stopping_rounds=3, importance_type=str(tmp_path / "seen")),
        "lightgbm": LGBMRegressor(n_estimators=5000, early_stopping_rounds=3),
        "catboost": catboost.CatBoostRegressor(
            iterations=5000, early_stopping_rounds=3, learning_rate=0.3
        ),
        "hist": HistGradientBoostingRegressor(max_iter=5000, early_stopping=True),
    }
    run = stack([first], Dataset.from_frame(frame, "x0", group="g", weight="w"), test=None)
    assert [m.failure or m.warnings for m in run.members] == [[]] * 5
    assert len(sightings("seen")) == 3
    for seen in sightings("seen"):
        groups = [{row % 30 for row in rows} for rows in seen.values()]
        assert all(groups) and sum(map(len, groups)) == len(set.union(*groups)) == 30
    assert models(run, tmp_path, "hist")["0"]["head"].n_iter_ < 5000


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MLPRegressor(early_stopping=True), "sets rows aside at random"),
        (GridSearchCV(MLPRegressor(), {"early_stopping": [True]}), "sets rows aside at random"),
        (GridSearchCV(BaggingRegressor(), {"estimator": [RidgeCV()]}), "split already"),
        (BaggingRegressor(RidgeCV()), "RidgeCV splits rows that were split already"),
    ],
)
def test_a_member_that_cannot_keep_the_rule_is_named_before_any_fit(stack, train, model, message):
    data = Dataset.from_frame(train.assign(g=ROWS % 9), "x0", drop="target", group="g")
    with pytest.raises(InputError, match=f"'m' cannot keep to the groups .*{message}"):
        stack([{"m": model}], data, test=None)
    assert not Path("store").exists()


def test_weights_reach_every_fit_and_every_score(stack, train):
    weights, X = np.exp(np.random.default_rng(0).normal(0, 2, 240)), train.filter(like="x")
    data = Dataset.from_frame(train.assign(w=weights), "target", weight="w")
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    run = stack([{"p": pipeline, "nb": GaussianNB()}], data, cv=KFold(3))
    oof = run.oof_predictions("p")
    for a, b in KFold(3).split(X):
        both = {f"{name}__sample_weight": weights[a] for name in pipeline.named_steps}
        expected = pipeline.fit(X.iloc[a], train.target[a], **both).predict_proba(X.iloc[b])
        np.testing.assert_allclose(oof.iloc[b], expected, atol=1e-6)
    blend = run.oof_predictions()
    assert run.score == pytest.approx(log_loss(train.target, blend, sample_weight=weights))
    assert stack([{"p": pipeline}], cv=KFold(3)).fits_reused == 0


def test_rows_of_weight_zero_teach_a_later_layer_nothing(stack, train):
    frame = train.filter(like="x").assign(w=ROWS % 2, y=np.where(ROWS % 2, train.x0, 1e3))
    first = {"a": LinearRegression(), "b": Member(LinearRegression(), columns=["x1"])}
    top = Member(XGBRegressor(n_estimators=30), distributed=True)
    run = stack([first, {"top": top}], Dataset.from_frame(frame, "y", weight="w"), test=None)
    assert run.score < 0.5


def test_a_member_that_takes_no_weights_is_named_or_if_optional_left_out(stack, train):
    data = Dataset.from_frame(train.assign(w=1), "target", weight="w")
    knn = make_pipeline(StandardScaler(), KNeighborsClassifier())
    with pytest.raises(InputError, match="'knn' cannot take sample weights"):
        stack([{"knn": knn}], data)
    run = stack([{"knn": Member(knn, optional=True), "nb": GaussianNB()}], data)
    assert run.notes == ["Member 'knn' cannot take sample weights, so it is left out."]
