"""AutoGluon with a preset and a time limit. Run by quality.py, in an environment of its own.

Ray is left out, since it picks its own network address. Folds are then fitted one after another,
each on all the cores.
"""

import sys

import pandas as pd
from autogluon.tabular import TabularPredictor

task, preset, *limit = sys.argv[1:]
train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
regression = task == "regression"
problem = task if regression else "binary" if train["y"].nunique() == 2 else "multiclass"
predictor = TabularPredictor(
    "y", problem_type=problem, eval_metric="rmse" if regression else "log_loss", path=preset
).fit(
    train,
    presets=preset,
    time_limit=float(limit[0]) if limit else None,
    ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    ds_args={"memory_safe_fits": False},
)
found = predictor.predict(test).to_frame("y") if regression else predictor.predict_proba(test)
found.to_csv("out.csv", index=False)
