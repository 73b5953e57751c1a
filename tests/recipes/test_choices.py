from pathlib import Path

import pytest
from helpers import make_frame, make_mixed

from stackdist import Dataset, InputError, plan_stack
from stackdist.cli import main
from stackdist.recipes import load_recipe

FOREST = '[[layer]]\n[layer.forest]\nclass = "sklearn.ensemble.RandomForestClassifier"\n'


def recipe(text, frame=None):
    Path("r.toml").write_text(text)
    return load_recipe("r.toml", None if frame is None else Dataset.from_frame(frame, "target"))


@pytest.mark.parametrize(("n_rows", "depth"), [(99, None), (100, 4), (999, 4), (1000, 9)])
def test_a_value_holds_from_its_threshold_up(n_rows, depth):
    text = FOREST + "params.max_depth.by_rows = { 1_000.by_classes = { 3 = 9 }, 100 = 4 }"
    assert recipe(text, make_frame(n_rows)).layers[0]["forest"].estimator.max_depth == depth


def test_a_member_may_be_only_for_tables_with_text():
    text = FOREST + '[layer.words.by_text_columns.1]\nclass = "sklearn.naive_bayes.BernoulliNB"'
    assert list(recipe(text, make_frame(50)).layers[0]) == ["forest"]
    assert list(recipe(text, make_mixed(50)).layers[0]) == ["forest", "words"]


@pytest.mark.parametrize(
    "value", ["{ by_rows = 5 }", "{ by_rows.few = 5 }", "{ by_rows.0 = 5, a = 1 }"]
)
def test_a_malformed_choice_is_refused(value):
    with pytest.raises(InputError, match="`by_rows` must stand alone"):
        recipe(f"{FOREST}params.max_depth = {value}")


@pytest.mark.parametrize(("flags", "fits"), [([], 7), (["--folds", "3"], 3), (["--group", "g"], 5)])
def test_flags_overrule_the_folds_that_a_recipe_likes(files, train, capsys, flags, fits):
    train.assign(g=train.index % 6).to_csv("train.csv", index=False)
    files = files[:3]
    recipe(f"folds = 7\n{FOREST}")
    assert main(["plan", *files, "--recipe", "r.toml", *flags]) == 0
    assert f"{fits} to run" in capsys.readouterr().out


def test_a_search_reaches_into_a_held_estimator():
    held = '{ class = "sklearn.svm.SVC", params.gamma = 2 }'
    text = '[[layer]]\n[layer.bag]\nclass = "sklearn.ensemble.BaggingClassifier"\n'
    (layer,) = recipe(f"{text}params.estimator = {held}\ngrid.estimator__C = [3, 4]").layers
    found = [(m.estimator.estimator.C, m.estimator.estimator.gamma) for m in layer.values()]
    assert found == [(3, 2), (4, 2)]


def test_only_an_optional_member_may_lack_its_library(train):
    text, notes = FOREST + '[layer.rare]\nclass = "no_such_library.Model"\n', []
    with pytest.raises(InputError, match="cannot be imported"):
        recipe(text)
    layers = recipe(text + "optional = true").layers
    assert len(plan_stack(layers, Dataset.from_frame(train, "target"), notes=notes)) == 1
    assert (
        "Member 'rare' needs no_such_library, which is not installed, so it is left out." in notes
    )
