import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import Probe, entries_of, make_mixed, notes, receipts
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier

from stackdist import Dataset, plan_stack
from stackdist.blend import ModelWeights
from stackdist.engine.jobs import Jobs
from stackdist.engine.layers import arrange
from stackdist.engine.plan import Plan
from stackdist.engine.planning import make_data
from stackdist.store.libraries import library_version
from stackdist.store.store import Store

NO_CLUSTER = Path("no-such-scheduler.json")  # Any attempt to use a cluster fails.


def layers(**more):
    first = {
        "forest": RandomForestClassifier(5),
        "knn": KNeighborsClassifier(),
        "xgb": XGBClassifier(n_estimators=3),
    }
    return [first | more, {"top": ModelWeights()}]


def fits(run):
    return {member.name: member.fits_run for member in run.members}


def test_the_same_call_again_needs_no_cluster_and_writes_no_entry(stack):
    first = stack(layers())
    before = receipts("store")
    again = stack(layers(), client=NO_CLUSTER)
    assert (first.fits_run, again.fits_run, again.fits_reused) == (13, 0, 13)
    assert receipts("store") == before
    pd.testing.assert_frame_equal(again.test_predictions(), first.test_predictions())


def test_a_moved_store_and_renamed_members_are_reused(stack):
    stack(layers())
    Path("store").rename("moved")
    renamed = [{f"my_{name}": member for name, member in layer.items()} for layer in layers()]
    assert stack(renamed, store="moved", client=NO_CLUSTER).fits_run == 0


def test_an_added_member_runs_only_its_fits_and_the_layers_above(stack, tmp_path):
    stack(layers(probe=Probe(tmp_path / "n")))
    run = stack(layers(probe=Probe(tmp_path / "n"), knn9=KNeighborsClassifier(9)))
    assert fits(run) == {"forest": 0, "knn": 0, "xgb": 0, "probe": 0, "knn9": 3, "top": 4}
    assert len(notes(tmp_path / "n")) == 3


def test_a_new_test_table_costs_predictions_and_no_fits(stack, test):
    stack(layers(), test=None)
    whole, part = stack(layers()), stack(layers(), test=test[10:20])
    assert whole.fits_run == part.fits_run == 0
    fresh = stack(layers(), store="fresh").test_predictions()
    np.testing.assert_allclose(whole.test_predictions(), fresh, atol=1e-6)
    np.testing.assert_allclose(part.test_predictions(), fresh[10:20], atol=1e-6)


def test_damaged_entries_are_named_and_recomputed(stack):
    expected = stack(layers()).test_predictions()
    chunks = sorted(Path("store").glob("entries/*/*/*.zarr/c/0/0"))
    for path in [*chunks[::2], *Path("store").glob("entries/*/*/table.arrow")]:
        path.write_bytes(b"rot")
    run = stack(layers())
    assert any("was damaged" in note for note in run.notes)
    np.testing.assert_allclose(run.test_predictions(), expected, atol=1e-6)
    assert not stack(layers(), client=NO_CLUSTER).notes


def test_a_damaged_model_is_refitted_when_it_is_needed(stack):
    stack([{"nb": GaussianNB()}], test=None)
    next(Path("store").glob("entries/*/*/model.pkl")).write_bytes(b"rot")
    assert stack([{"nb": GaussianNB()}]).fits_run == 1


SOURCE = """
from sklearn.naive_bayes import GaussianNB

class Mine(GaussianNB):
    def predict_proba(self, X):
        import late_module
        return super().predict_proba(X * {line} + late_module.SHIFT)
"""
BASE = {"smoothing": 0.1, "cell": 0.0, "label": "a", "test_cell": 0.0, "fold": 0, "line": 1}
BASE |= {"shift": 0}
CHANGES = st.one_of(
    st.tuples(st.sampled_from(["smoothing", "cell", "test_cell"]), st.sampled_from([0.2, 0.5, 3])),
    st.tuples(st.sampled_from(["fold", "line", "shift"]), st.integers(1, 3)),
    st.tuples(st.just("label"), st.sampled_from("bc")),
)


@settings(max_examples=15)
@given(changes=st.lists(CHANGES, min_size=1, max_size=3))
def test_a_changed_parameter_cell_fold_or_line_is_never_a_stale_hit(stack, train, test, changes):
    """One store lives through all the changes. Each answer must equal a plain loop's."""
    for count in range(len(changes) + 1):
        now = BASE | dict(changes[:count])
        Path("late_module.py").touch()
        late = sys.modules["late_module"] = type(sys)("late_module")
        late.SHIFT, namespace = now["shift"], {"__name__": "__main__"}
        exec(SOURCE.format(**now), namespace)
        model = namespace["Mine"](var_smoothing=now["smoothing"])
        rows, new = train.copy(), test.copy()
        rows.loc[7, ["x1", "target"]] = now["cell"], now["label"]
        new.loc[250, "x1"] = now["test_cell"]
        cv = list(KFold(2, shuffle=True, random_state=now["fold"]).split(rows))

        run = stack([{"mine": model}], rows, test=new, cv=cv)

        X, tests = rows.drop(columns=["id", "target"]), []
        for fit, valid in cv:
            model.fit(X.iloc[fit], rows.target.iloc[fit])
            expected = model.predict_proba(X.iloc[valid])
            np.testing.assert_allclose(run.oof_predictions().iloc[valid], expected, atol=1e-6)
            tests.append(model.predict_proba(new[X.columns]))
        np.testing.assert_allclose(run.test_predictions(), np.mean(tests, axis=0), atol=1e-6)
    del sys.modules["late_module"]


@pytest.fixture
def reasons(stack, train, test):
    stack(layers())

    def reasons(given=None, frame=train, **options):
        options = {"test": test, "cv": 3, "store": "store"} | options
        steps = plan_stack(given or layers(), Dataset.from_frame(frame, "target"), **options)
        return {step.name: (step.fits_to_run, step.reason) for step in steps}

    return reasons


def test_a_plan_says_what_would_run_and_why(reasons, train, test):
    before = sorted(Path().rglob("*"))
    assert set(reasons().values()) == {(0, "stored")}
    assert reasons(layers(forest=RandomForestClassifier(6), nb=GaussianNB())) == {
        "forest": (3, "its class or parameters changed"),
        "knn": (0, "stored"),
        "xgb": (0, "stored"),
        "nb": (3, "new"),
        "top": (4, "waits for its inputs"),
    }
    assert reasons(seed=1)["forest"] == (3, "the seed changed")
    assert reasons(cv=4)["xgb"] == (4, "the folds changed")
    assert reasons(frame=train.assign(x0=0))["xgb"] == (3, "its input changed")
    assert reasons(test=test[:5])["xgb"] == (0, "stored; will predict the test table")
    assert reasons(store="unmade")["xgb"] == (3, "new")
    assert sorted(Path().rglob("*")) == before


def test_a_plan_names_a_library_upgrade(reasons, monkeypatch, request):
    old = sklearn.__version__
    monkeypatch.setattr(sklearn, "__version__", "99")
    library_version.cache_clear()
    request.addfinalizer(library_version.cache_clear)
    assert reasons()["forest"] == (3, f"sklearn went from {old} to 99")


def test_a_task_makes_only_those_of_its_fits_that_are_still_missing(train):
    """A worker may be lost between storing one member of a family and the next."""
    data = make_data(Store("store"), Dataset.from_frame(train, "target"), None, 2, 0)
    family = {f"knn{k}": KNeighborsClassifier(k) for k in (3, 7)}
    (plan := Plan(arrange([family], data, []), data)).write()
    jobs = Jobs(plan)
    task, *arguments = jobs.call(jobs.new()[0], 1, 0)
    first = task(*arguments).fits
    wanted = first["knn7", 0].array()
    shutil.rmtree(f"store/entries/{first['knn7', 0].name}")
    again = task(*arguments)
    assert (again.reused, again.fits["knn3", 0]) == ({"knn3"}, first["knn3", 0])
    np.testing.assert_equal(again.fits["knn7", 0].array(), wanted)
    assert len(entries_of("store", "fit")) == 2


def test_fewer_rounds_of_one_run_know_its_categories(stack):
    frame = make_mixed(300)[["colour", "size", "target"]]
    typed = FunctionTransformer(lambda X: X.astype({"colour": "category"}))
    members = {
        f"xgb{n}": make_pipeline(typed, XGBClassifier(n_estimators=n, enable_categorical=True))
        for n in (4, 8)
    }
    new = frame.query("colour != 'blue'").drop(columns="target")
    shared = stack([members], frame, test=new).test_predictions("xgb4")
    alone = stack([{"xgb4": members["xgb4"]}], frame, test=new, store="alone").test_predictions()
    pd.testing.assert_frame_equal(shared, alone)
