import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from stackdist.store.describe import Description
from stackdist.store.keys import digest, frame_digest

# Each number from 101 up is a place where an edit must change the key.
MODELS = """
import dataclasses, enum, functools, logging, re
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
import edited_tools
from edited_tools import imported

LOG, LIMIT, TABLE = logging.getLogger("x"), 101, {"a": np.array([102]), "b": {"p", "q", 103}}

@dataclasses.dataclass
class Settings:
    rate: int = 104

class Mode(enum.Enum):
    FAST = 105

@functools.lru_cache
def cached():
    return 106

def closure(n):
    return lambda: n

CLOSED, PARTIAL, PATTERN = closure(107), functools.partial(max, 108), re.compile("109")

class Base(TransformerMixin, BaseEstimator):
    depth = 110
    def transform(self, X):
        return X * 111

class Model(Base):
    def fit(self, X, y, scale=112):
        import edited_late
        LOG.info([LIMIT + n for n in TABLE])
        return Settings(), Mode.FAST, cached(), CLOSED, PARTIAL, PATTERN, super().fit
    @property
    def size(self):
        return 113 + imported() + edited_tools.attribute()
    @staticmethod
    def static():
        return 114
    @functools.cached_property
    def lazy(self):
        return 115
"""
TOOLS = "def deep(): return 116\ndef imported(): return deep()\ndef attribute(): return 117\n"
SOURCES = {"edited_models": MODELS, "edited_tools": TOOLS, "edited_late": "VALUE = 118\n"}


def key(value):
    description = Description()
    return digest([description.value(value), description.needs()])


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(edit=lambda text: text):
        for name, text in SOURCES.items():
            Path(f"{name}.py").write_text(edit(text))
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("edited_models").Model()

    yield load
    for name in SOURCES:
        sys.modules.pop(name, None)


@pytest.mark.parametrize("place", range(101, 119))
def test_an_edit_to_anything_the_estimator_reaches_changes_its_key(load, place):
    assert key(load()) != key(load(lambda text: text.replace(str(place), "999")))


def test_comments_and_other_classes_in_the_file_do_not(load):
    more = "class Other: pass\n# remark\nclass Base("
    assert key(load()) == key(load(lambda text: text.replace("class Base(", more)))


def test_the_key_is_of_the_code_that_runs_and_not_of_the_file(load):
    model = load()
    before = key(model)
    Path("edited_models.py").write_text(MODELS.replace("111", "999"))
    assert key(model) == before


def test_the_key_is_the_same_in_every_process(load, monkeypatch):
    expected = key(load())
    script = (
        "from edited_models import Model; from stackdist.store.describe import *\n"
        "d = Description(); print(digest([d.value(Model()), d.needs()]))"
    )
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{expected}\n"


def test_threads_and_verbosity_are_not_in_the_key():
    assert key(RandomForestClassifier(n_jobs=4, verbose=1)) == key(RandomForestClassifier())


def test_values_that_look_alike_get_different_keys():
    values = [1, 1.0, True, "1", [1], (1,), None, "None", np.array([1]), np.array([1.0])]
    estimators = [RandomForestClassifier(max_features=value) for value in values]
    estimators += [StandardScaler(), StandardScaler().set_output(transform="pandas")]
    estimators += [FunctionTransformer(f) for f in (np.sqrt, np.log1p, lambda x: x, lambda x: -x)]
    estimators += [make_pipeline(StandardScaler(with_std=flag)) for flag in (True, False)]
    estimators += [FrozenEstimator(LogisticRegression().fit([[0], [n]], [0, 1])) for n in (1, 2)]
    assert len({key(each) for each in estimators}) == len(estimators)


WEIGHTS = "weights.txt"


def closing_over(path):
    return lambda X: X * np.loadtxt(path)


@pytest.mark.parametrize(
    "estimator",
    [
        FunctionTransformer(kw_args={"path": WEIGHTS}),
        FunctionTransformer(closing_over(Path(WEIGHTS))),
        FunctionTransformer(lambda X: X * np.loadtxt(WEIGHTS)),
        FunctionTransformer(lambda X: X * np.loadtxt("weights.txt")),
    ],
)
def test_a_named_file_counts_by_its_content(estimator):
    Path(WEIGHTS).write_text("1")
    before = key(estimator)
    Path(WEIGHTS).write_text("2")
    assert key(estimator) != before


def test_a_log_that_the_code_appends_to_does_not():
    def logged(X):
        with open("fits.log", "a") as log:  # noqa: PTH123
            log.write("fit")

    before = key(FunctionTransformer(logged))
    logged(None)
    assert key(FunctionTransformer(logged)) == before


def test_a_table_counts_by_content_however_it_was_built():
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", None]})
    assert frame_digest(frame) == frame_digest(pd.concat([frame[:1], frame[1:]]))
    others = [frame[["b", "a"]], frame.astype({"a": float}), frame.astype({"b": "category"})]
    others += [frame.fillna("nan"), frame[::-1], frame.rename(columns={"a": "c"}), frame]
    assert len({frame_digest(each) for each in others}) == len(others)
