import re
from importlib.util import find_spec

import numpy as np
import pytest
from helpers import make_mixed
from scipy import sparse

from stackdist import Dataset, plan_stack
from stackdist.cli import main
from stackdist.recipes import load_recipe

RNG = np.random.default_rng(0)
MIXED = make_mixed(600).drop(columns="id").assign(w=1 + np.arange(600) % 3, g=np.arange(600) % 40)
TABLES = {
    "classes": lambda: Dataset.from_frame(MIXED, "target", drop="amount", weight="w", group="g"),
    "values": lambda: Dataset.from_frame(MIXED, "amount", drop="target", time="day"),
    "twenty rows": lambda: Dataset.from_arrays(RNG.normal(size=(20, 1)), np.arange(20) % 2),
    "constant": lambda: Dataset.from_arrays(np.ones((60, 2)), RNG.normal(size=60)),
    "many classes": lambda: Dataset.from_arrays(RNG.normal(size=(400, 3)), np.arange(400) % 200),
    "wide": lambda: Dataset.from_arrays(sparse.random(60, 5000, 0.01, rng=0), np.arange(60) % 2),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("recipe", ["fast", "balanced"])
def test_no_member_fails_and_the_blend_is_about_as_good_as_the_best(stack, recipe, name):
    data = TABLES[name]()
    run = stack(load_recipe(recipe, data).layers, data, test=data.features[:5])
    assert [member.failure for member in run.members if member.failure] == []
    assert run.score < 1.15 * min(m.score for m in run.members if m.score is not None)
    assert run.best_member.layer == 1


@pytest.mark.parametrize("name", ["classes", "values", "twenty rows"])
def test_every_member_of_best_serves(stack, name):
    data = TABLES[name]()
    layers = load_recipe("best", data).layers
    layers[0] = {n: member for n, member in layers[0].items() if n[-1] not in "23456"}
    run = stack(layers, data, test=data.features[:5])
    assert [member.failure for member in run.members if member.failure] == []
    wanted = {"kernel", "second_trees", *["catboost"] * bool(find_spec("catboost"))}
    assert wanted < {member.name for member in run.members}


def test_plan_says_why_a_costly_member_is_left_out():
    data, notes = Dataset.from_arrays(RNG.normal(size=(9000, 20)), np.arange(9000) % 200), []
    steps = plan_stack(load_recipe("balanced", data).layers, data, notes=notes)
    assert "lightgbm" not in [step.name for step in steps] and steps[0].seconds > 1
    assert any(re.search("'lightgbm' would take about .* max_seconds of 60", n) for n in notes)
    assert any(re.search("'trees' would take about .* MB", note) for note in notes)


def test_a_printed_recipe_is_the_same_recipe(files, capsys, tmp_path):
    assert main(["recipe", "fast"]) == 0
    (tmp_path / "mine.toml").write_text(capsys.readouterr().out)
    assert repr(load_recipe("mine.toml")) == repr(load_recipe("fast"))
