import inspect
import os
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import Probe
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from stackdist import Dataset, InputError, Member, StackError
from stackdist.blend import ModelWeights
from stackdist.engine.checks import check_estimator


class Forgetful(GaussianNB):
    def __init__(self, depth=1):
        pass


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Probe(fault="raise"), "RuntimeError: no luck"),
        (Probe(fault="nan"), "NaN"),
        (Probe(fault="scores"), "do not sum to 1"),
        (KNeighborsClassifier(999), "n_neighbors"),
    ],
)
def test_a_failing_member_is_named_and_the_rest_go_on(stack, bad, message):
    good = {"nb": GaussianNB(), "knn": KNeighborsClassifier()}
    run = stack([{"bad": bad, **good}, {"top": ModelWeights()}])
    assert run.members[0].failure.startswith("fold ")
    assert message in run.members[0].failure
    assert list(run.weights) == ["nb", "knn"]
    assert stack([good, {"top": ModelWeights()}]).fits_run == 0


def test_failing_shared_transformers_fail_only_their_members(stack):
    broken = FunctionTransformer(lambda X: 1 / 0)
    heads = {"a": GaussianNB(), "b": LogisticRegression()}
    run = stack([{n: make_pipeline(broken, h) for n, h in heads.items()} | {"nb": GaussianNB()}])
    assert ["ZeroDivision" in (m.failure or "") for m in run.members] == [True, True, False, False]


def test_a_member_that_is_needed_by_name_stops_the_stack_and_the_rest_is_kept(stack):
    first = {"bad": Probe(fault="raise"), "nb": GaussianNB()}
    with pytest.raises(StackError, match=r"(?s)'bad' failed on fold.*no luck.*needs 'bad'"):
        stack([first, {"top": Member(ModelWeights(), inputs=["nb", "bad"])}])
    assert stack([{"nb": GaussianNB()}]).fits_run == 0


def test_a_member_that_kills_its_worker_is_set_aside(stack):
    run = stack([{"bad": Probe(fault="die"), "slow": Probe(pause=1)}], client=None, workers=2)
    assert "its worker died" in run.members[0].failure
    assert run.weights == {"slow": 1}


def test_a_lone_worker_may_die_while_it_holds_shared_rows(stack, tmp_path):
    def once(X):
        if not (tmp_path / "died" / "once").exists():
            (tmp_path / "died" / "once").mkdir(parents=True)
            os._exit(1)
        return X

    heads = {"a": make_pipeline(FunctionTransformer(once), GaussianNB()), "b": GaussianNB()}
    layers = [{name: make_pipeline(StandardScaler(), head) for name, head in heads.items()}]
    assert list(stack(layers, client=None, workers=1).weights) == ["a", "b"]
    assert (tmp_path / "died").exists()


def test_a_members_warnings_are_kept(stack):
    layers = [{"hasty": LogisticRegression(max_iter=1)}]
    for run in (stack(layers), stack(layers)):
        assert run.members[0].warnings[0].startswith("ConvergenceWarning")


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([], "list of dicts"),
        ({"nb": GaussianNB()}, "list of dicts"),
        ([{"m": GaussianNB}], r"Pass an instance: GaussianNB\(\)"),
        ([{"m": "forest"}], "no fit method"),
        ([{"m": LinearSVC()}], "CalibratedClassifierCV"),
        ([{"m": RandomForestClassifier(max_depth=-1)}], "'max_depth' parameter"),
        ([{"m": XGBClassifier(max_dept=3)}], "'max_dept' .* Did you mean 'max_depth'"),
        ([{"m": XGBClassifier(max_dept=3, verbosity=0)}], "'max_dept'"),
        ([{"m": make_pipeline(StandardScaler(), XGBClassifier(colsample=1))}], "'colsample'"),
        ([{"m": XGBClassifier(tree_method="histo")}], "histo"),
        ([{"m": Probe(folder=threading.Lock())}], "cannot be copied to the workers"),
        ([{"m": XGBClassifier(n_estimators="10")}], "n_estimators must be an instance of"),
        ([{"m": XGBClassifier(eval_metric="loglos")}], "loglos"),
        ([{"m": GridSearchCV(GaussianNB(), {"prior": [None]})}], "Did you mean 'priors'"),
        ([{"m": make_pipeline(GaussianNB(), GaussianNB())}], "should be transformers"),
        ([{"m": Forgetful()}], "should only store its arguments"),
        ([{"m": ModelWeights()}], "later layer"),
        ([{"m": GaussianNB()}, {"m": ModelWeights()}], "used twice"),
        ([{"nb": GaussianNB()}, {"t": Member(ModelWeights(), ["nbb"])}], "Did you mean 'nb'"),
        ([{"m": Member(XGBClassifier(), distributed=True)}], "cannot be distributed"),
    ],
)
def test_a_bad_member_is_refused_before_anything_is_written(stack, layers, message):
    with pytest.raises(InputError, match=message):
        stack(layers)
    assert not Path("store").exists()


def test_the_users_own_objective_is_not_dropped_to_distribute_it(stack):
    top = Member(XGBClassifier(objective=lambda y, score: None), distributed=True)
    with pytest.raises(InputError, match="built-in objective"):
        stack([{"nb": GaussianNB()}, {"top": top}])


def test_xgboosts_own_aliases_are_accepted(stack):
    member = XGBClassifier(n_estimators=2, eta=0.1, min_split_loss=1, **{"lambda": 2})
    assert np.isfinite(stack([{"xgb": member}]).score)


def test_xgboost_may_have_the_users_own_objective(train):
    data = Dataset.from_frame(train, "target")
    own = XGBClassifier(objective=lambda y, score: (score - y, score * 0 + 1))
    check_estimator("xgb", own, data, True)
    with pytest.raises(InputError, match="max_dept"):
        check_estimator("xgb", own.set_params(max_dept=1), data, True)


def test_a_misspelt_lightgbm_parameter_is_refused(train):
    data = Dataset.from_frame(train, "target")
    check_estimator("m", LGBMClassifier(feature_fraction=0.5, verbose=-1), data, True)
    with pytest.raises(InputError, match="Did you mean 'learning_rate'"):
        check_estimator("m", LGBMClassifier(lerning_rate=0.1), data, True)


def test_a_failure_in_the_users_code_has_its_line(stack):
    run = stack([{"nb": GaussianNB(), "bad": Probe(fault="raise")}])
    line = int(re.search(r"helpers\.Probe\.fit, at line (\d+)", run.members[1].failure)[1])
    assert "no luck" in Path(inspect.getfile(Probe)).read_text().splitlines()[line - 1]
