import json

import numpy as np
import pandas as pd
import pytest
from helpers import note, notes
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import Ridge
from xgboost import XGBClassifier, XGBRegressor

from stackdist import Dataset, InputError
from stackdist.models import AutoRounds

catboost = pytest.importorskip("catboost")  # The newest Python may have to do without.

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a[0]": RNG.normal(size=800), "b:": pd.Categorical(RNG.integers(4, size=800))})
Y = np.sin(3 * X["a[0]"]) + X["b:"].astype(int) % 2
SIZE = {"n_estimators": 300, "learning_rate": 0.05}
QUIET = {"verbose": False, "allow_writing_files": False}
PAIRS = {
    "xgboost": (XGBClassifier(**SIZE), XGBRegressor(**SIZE)),
    "lightgbm": (LGBMClassifier(**SIZE, verbose=-1), LGBMRegressor(**SIZE, verbose=-1)),
    "catboost": (
        catboost.CatBoostClassifier(**SIZE, **QUIET),
        catboost.CatBoostRegressor(**SIZE, **QUIET),
    ),
}


@pytest.mark.parametrize("library", PAIRS)
def test_it_stops_soon_on_noise_and_late_on_a_signal(library):
    model = AutoRounds(PAIRS[library][1], n_jobs=1)
    noise = model.fit(X, np.random.default_rng(1).normal(size=800)).n_rounds_
    assert 1.5 * noise < model.fit(X, Y).n_rounds_ <= 300
    assert model.score(X, Y) > 0.95 and not hasattr(model, "predict_proba")


@pytest.mark.parametrize("library", PAIRS)
def test_labels_come_back_as_typed_even_one_with_a_single_row(library):
    labels = np.where(np.arange(800) == 0, "lone", np.where(Y > 0.5, "high", "low"))
    model = AutoRounds(PAIRS[library][0], n_jobs=1).fit(X, labels, 1 + np.arange(800) % 2)
    assert model.predict_proba(X).shape == (800, 3) and model.score(X, labels) > 0.95


def test_scouts_keep_to_groups_and_the_last_fit_has_all_the_folds_rows(stack, tmp_path):
    folder = str(tmp_path / "fits")

    class Watched(XGBRegressor):
        def fit(self, X, y, **more):
            stops = more["eval_set"][0][0]["x0"].tolist() if "eval_set" in more else []
            note(folder, json.dumps([X["x0"].tolist(), stops]))
            return super().fit(X, y, **more)

    frame = pd.DataFrame({"seen": np.arange(300) % 30, "group": np.arange(300) % 30, "y": Y[:300]})
    data = Dataset.from_frame(frame, "y", group="group")
    stack([{"auto": AutoRounds(Watched(**SIZE))}], data, test=None)
    fits = [json.loads(each) for each in notes(folder)]
    assert [len(train) for train, stops in fits if not stops] == [200] * 3 and len(fits) == 18
    assert all(not {*train} & {*stops} and len(train + stops) == 200 for train, stops in fits)


def test_a_model_that_is_no_booster_is_refused_before_any_fit(stack):
    with pytest.raises(InputError, match="AutoRounds needs an XGBoost"):
        stack(
            [{"auto": AutoRounds(Ridge())}], Dataset.from_arrays(X[["a[0]"]].values, Y), test=None
        )
