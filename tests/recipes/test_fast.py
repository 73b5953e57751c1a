import numpy as np
import pytest
from helpers import make_mixed
from scipy import sparse

from stackdist import Dataset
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
def test_no_member_fails_and_the_blend_is_about_as_good_as_the_best(stack, name):
    data = TABLES[name]()
    run = stack(load_recipe("fast", data.task).layers, data, test=data.features[:5])
    assert [member.failure for member in run.members if member.failure] == []
    assert run.score < 1.15 * run.best_member.score


def test_a_printed_recipe_is_the_same_recipe(files, capsys, tmp_path):
    assert main(["recipe", "fast"]) == 0
    (tmp_path / "mine.toml").write_text(capsys.readouterr().out)
    assert repr(load_recipe("mine.toml")) == repr(load_recipe("fast"))
