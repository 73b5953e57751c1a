"""One XGBoost with native categories, stopped early on a tenth of the rows. Run by quality.py."""

import sys

import numpy as np
import pandas as pd
from xgboost import XGBClassifier, XGBRegressor

train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
y, regression = train.pop("y").to_numpy(), sys.argv[1] == "regression"
for name in train.select_dtypes(exclude="number"):
    levels = pd.CategoricalDtype(train[name].dropna().unique())
    known = test[name].where(test[name].isin(levels.categories))
    train[name], test[name] = train[name].astype(levels), known.astype(levels)
stops = np.random.default_rng(0).random(len(y)) < 0.1
if not regression:
    classes, first_rows, y = np.unique(y, return_index=True, return_inverse=True)
    stops[first_rows] = False
model = (XGBRegressor if regression else XGBClassifier)(
    n_estimators=3000,
    learning_rate=0.05,
    subsample=0.8,
    colsample_bytree=0.6,
    early_stopping_rounds=50,
    enable_categorical=True,
)
model.fit(train[~stops], y[~stops], eval_set=[(train[stops], y[stops])], verbose=False)
found = {"y": model.predict(test)} if regression else model.predict_proba(test)
pd.DataFrame(found, columns=["y"] if regression else classes).to_csv("out.csv", index=False)
