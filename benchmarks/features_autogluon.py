"""The seconds of AutoGluon's ensemble selection. Run by features.py, in its own environment."""

import time

import numpy as np
from autogluon.core.metrics import log_loss
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

given = np.load("oof.npz")
members, y, began = list(given["members"]), given["y"], time.perf_counter()
EnsembleSelection(100, "multiclass", log_loss).fit(members, y)
print(time.perf_counter() - began)
