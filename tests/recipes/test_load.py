import runpy
from pathlib import Path

import pandas as pd
import pytest

from stackdist import InputError
from stackdist.recipes import load_recipe

NB = 'class = "sklearn.naive_bayes.GaussianNB"'


def load(text):
    Path("recipe.toml").write_text(text)
    return load_recipe("recipe.toml")


def test_otto_classic_is_what_the_benchmarks_peers_fit():
    peers = runpy.run_path(Path(__file__).parents[2] / "benchmarks/otto_peers.py")
    recipe = load_recipe("otto-classic")
    first, second = ({n: repr(m.estimator) for n, m in layer.items()} for layer in recipe.layers)
    assert first == {name: repr(member) for name, member in peers["MEMBERS"].items()}
    assert list(second.values()) == [repr(peers["FINAL"])]
    assert repr(recipe.cv) == repr(peers["CV"])


def test_grids_steps_factories_and_nested_objects():
    Path("recipe_models.py").write_text("def make(**params):\n    return params\n")
    [layer] = load(f"""
        [[layer]]
        mine = {{ factory = "recipe_models:make", grid = {{ a = [1, 2], b = ["x"] }} }}
        [layer.piped]
        steps = [{{ class = "sklearn.preprocessing.StandardScaler" }}, {{ {NB} }}]
        params = {{ var_smoothing = 0.5 }}
        [layer.nested]
        factory = "recipe_models:make"
        params.inner = {{ {NB} }}
        params.pair = {{ tuple = [1, 2] }}
        params.nothing = {{ none = true }}
        params.class_weight = {{ 1 = 5, 01 = 2, no = 1 }}
    """).layers
    assert layer["mine_2_x"].estimator == {"a": 2, "b": "x"}
    assert layer["piped"].estimator[-1].var_smoothing == 0.5
    assert repr(layer["nested"].estimator) == repr(
        {"inner": "?", "pair": (1, 2), "nothing": None, "class_weight": {1: 5, "01": 2, "no": 1}}
    ).replace("'?'", "GaussianNB()")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[layer]\n", "line 1"),
        ("", r"one or more \[\[layer\]\]"),
        (f"[layer]\nm = {{ {NB} }}", r"one or more \[\[layer\]\]"),
        (f"[[layers]]\nm = {{ {NB} }}", "Did you mean 'layer'"),
        ('[[layer]]\nm = "forest"', "must be a table"),
        ("[[layer]]\nm = { params = {} }", "exactly one of"),
        (f"[[layer]]\nm = {{ {NB}, param = {{}} }}", "Did you mean 'params'"),
        (f'[[layer]]\nm = {{ {NB[:-2]}" }}', "Did you mean 'GaussianNB'"),
        ('[[layer]]\nm = { class = "absent_package.Model" }', "package is installed"),
        (f"[[layer]]\nm = {{ {NB}, params = {{ prior = 1 }} }}", "Did you mean 'priors'"),
        (f"[[layer]]\nm = {{ {NB}, grid = {{ priors = 1 }} }}", "must hold lists"),
        (f"[[layer]]\nm = {{ {NB}, grid = {{ priors = [1, 1] }} }}", "two members are named"),
        (f"[[layer]]\nm = {{ {NB}, grid = {{ a = {[*range(40)]}, b = {[0] * 40} }} }}", "1,600"),
    ],
    ids=range(13),
)
def test_a_broken_recipe_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        load(text)


SEARCH = """
[[layer]]
[layer.x]
class = "xgboost.XGBClassifier"
trials = {}
search = {{ max_depth = {{ uniform = [2, 4] }}, eta = {{ log = [0.001, 1.0] }}, gamma = [0, 5] }}
"""


def test_a_search_covers_its_ranges_and_more_trials_repeat_the_first():
    def drawn(count):
        Path("r.toml").write_text(SEARCH.format(count))
        (layer,) = load_recipe("r.toml").layers
        return pd.DataFrame({name: m.estimator.get_params() for name, m in layer.items()}).T

    few, many = drawn(3), drawn(60)
    assert list(few.index) == ["x_1", "x_2", "x_3"]
    pd.testing.assert_frame_equal(few, many[:3])
    assert (set(many.max_depth), set(many.gamma)) == ({2, 3, 4}, {0, 5})
    assert 0.001 <= many.eta.min() < 0.01 < many.eta.median() < 0.1 < many.eta.max() <= 1


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (SEARCH.format(0), "`trials` must be"),
        (SEARCH.format(1001), "1,001 points"),
        (SEARCH.format(2).replace("0.001", "0"), "above zero"),
        (SEARCH.format(2).replace("uniform", "normal"), "ranges such as"),
    ],
)
def test_a_bad_search_is_refused(recipe, message):
    Path("r.toml").write_text(recipe)
    with pytest.raises(InputError, match=message):
        load_recipe("r.toml")
