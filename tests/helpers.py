"""Tables and estimators for tests. Estimators report through files, since they run on workers."""

import ctypes
import json
import os
import time
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.datasets import make_classification
from sklearn.dummy import DummyRegressor
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info


def make_frame(n_rows, n_classes=3):
    X, y = make_classification(n_rows, 6, n_informative=4, n_classes=n_classes, random_state=0)
    frame = pd.DataFrame(X.round(3), columns=[f"x{i}" for i in range(6)])
    return frame.assign(id=np.arange(n_rows) + 100, target=np.array(list("abcdef"))[y])


def make_mixed(n_rows, seed=0):
    """A column of every kind, each with a say in `amount`, which `target` cuts in two."""
    rng = np.random.default_rng(seed)
    colour, shop = rng.integers(3, size=n_rows), rng.integers(60, size=n_rows)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D")
    size, flag, keen = rng.normal(size=n_rows), *(rng.random((2, n_rows)) < 0.5)
    amount = size + (colour == 1) + shop % 2 + (day.day_of_week > 4) + flag + keen
    words = ["".join(each) for each in rng.choice(list("abcdefgh"), (n_rows, 5))]
    return pd.DataFrame(
        {
            "id": [f"{i:04}" for i in range(n_rows)],
            "size": np.where(rng.random(n_rows) < 0.05, np.nan, size.round(3)),
            "colour": np.array(["red", "green", "blue"])[colour],
            "shop": [f"s{each}" for each in shop],
            "day": day.strftime("%d/%m/%Y"),
            "flag": flag,
            "review": [
                f"{'lovely' if k else 'awful'} {w}" for k, w in zip(keen, words, strict=True)
            ],
            "amount": (amount + rng.normal(0, 0.2, n_rows)).round(3) + 10,
            "target": np.where(amount > 2, "yes", "no"),
        }
    )


def make_members(rng, n_rows, n_members, n_classes, sharpness=(0.1, 1, 30)):
    """Each member's probabilities (N, K), of mixed skill and confidence, and the classes."""
    y = np.resize(np.arange(n_classes), n_rows)
    signal = np.eye(n_classes)[y]
    logits = [
        (rng.uniform(0, 2, n_classes) * signal + rng.normal(size=signal.shape))
        * rng.choice(sharpness)
        for _ in range(n_members)
    ]
    return [softmax(each, axis=1) for each in logits], y


def guesses(frame, skill=1.0, seed=0):
    """A teammate's file for a table with a target: ids, and a column for each class."""
    signal = pd.get_dummies(frame["target"], dtype=float)
    noise = np.random.default_rng(seed).normal(size=signal.shape)
    values = pd.DataFrame(
        softmax(skill * signal.to_numpy() + noise, 1), frame.index, signal.columns
    )
    return values.assign(id=frame["id"])


def note(folder, text=""):
    Path(folder).mkdir(exist_ok=True, parents=True)
    (Path(folder) / f"{time.time_ns()}-{uuid.uuid4().hex}").write_text(text)


def notes(folder):
    return [path.read_text() for path in sorted(Path(folder).glob("*"))]


def receipts(store):
    return set(Path(store).glob("entries/*/*/receipt.json"))


def entries_of(store, kind):
    found = (path for path in receipts(store) if f'"kind": "{kind}"' in path.read_text())
    return sorted(path.parent for path in found)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


class Probe(ClassifierMixin, BaseEstimator):
    """Naive Bayes that notes each fit, and misbehaves on request."""

    def __init__(self, folder=None, fault=None, pause=0.0, smoothing=1e-9, n_jobs=None):
        self.folder = folder
        self.fault = fault
        self.pause = pause
        self.smoothing = smoothing
        self.n_jobs = n_jobs

    def fit(self, X, y):
        if self.folder:
            pools = sorted({pool["num_threads"] for pool in threadpool_info()})
            note(self.folder, f"jobs {self.n_jobs} pools {pools} labels {np.unique(y).tolist()}")
        time.sleep(self.pause)
        if self.fault == "raise":
            raise RuntimeError("no luck")
        if self.fault == "die":
            os._exit(1)
        if self.fault == "segfault":
            ctypes.string_at(0)
        if self.fault == "hang":
            ctypes.PyDLL(None).sleep(600)  # It keeps the GIL.
        if self.fault == "grow":
            [(np.ones(1 << 21), time.sleep(0.02)) for _ in range(200)]
        if self.fault == "print":
            print("chatter", flush=True)
        self.model_ = GaussianNB(var_smoothing=self.smoothing).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X) * {"nan": np.nan, "scores": 3}.get(self.fault, 1)


class Timed(GaussianNB):
    """Notes which process makes each fit, and from when to when. It can wait to be let go."""

    def __init__(self, folder=None, pause=0.0, until=None, var_smoothing=1e-9):
        super().__init__(var_smoothing=var_smoothing)
        self.folder, self.pause, self.until = folder, pause, until

    def fit(self, X, y):
        note(f"{self.folder}-began", str(os.getpid()))
        began = time.time()
        time.sleep(self.pause)
        while self.until and not Path(self.until).exists():
            time.sleep(0.02)
        note(self.folder, json.dumps([began, time.time()]))
        return super().fit(X, y)


class Centre(TransformerMixin, BaseEstimator):
    def __init__(self, folder=None):
        self.folder = folder

    def fit(self, X, y):
        note(self.folder)
        self.mean_ = np.asarray(X).mean(axis=0)
        return self

    def transform(self, X):
        return np.asarray(X) - self.mean_


class ValueSpy(DummyRegressor):
    """Notes the weights of each fit; and, with each prediction, the rows seen and asked about."""

    def __init__(self, folder=None):
        super().__init__()
        self.folder = folder

    def fit(self, X, y, sample_weight=None):
        self.seen_ = {"fitted": X["row"].tolist(), "columns": list(X.columns)}
        self.seen_["weights"] = None if sample_weight is None else list(sample_weight)
        return super().fit(X, y, sample_weight)

    def predict(self, X):
        note(self.folder, json.dumps({**self.seen_, "asked": X["row"].tolist()}))
        return super().predict(X)


def sightings(folder):
    return [json.loads(each) for each in notes(folder)]


class RowSpy(GaussianNB):
    """Notes, with each prediction, which rows it was fitted on and which it is asked about."""

    def __init__(self, folder=None):
        super().__init__()
        self.folder = folder

    def fit(self, X, y):
        self.rows_ = X["row"].tolist()
        return super().fit(X, y)

    def predict_proba(self, X):
        note(self.folder, json.dumps({"fitted": self.rows_, "asked": X["row"].tolist()}))
        return super().predict_proba(X)
