"""Whatever a recipe's file holds, it is planned or refused."""

import contextlib
import json
from pathlib import Path

import pytest
from helpers import make_frame
from hypothesis import given, settings
from hypothesis import strategies as st

from stackdist import Dataset, InputError, plan_stack
from stackdist.recipes import load_recipe
from stackdist.recipes.load import _OPTIONS

DATASET = Dataset.from_frame(make_frame(40), "target")
BAYES = '"sklearn.naive_bayes.GaussianNB"'
KEYS = st.sampled_from(
    [
        *_OPTIONS,
        *["params", "grid", "search", "trials", "steps", "class", "log", "tuple", "none", "0"],
        *["by_rows", "classification", "var_smoothing", "²"],
    ]
)
ATOMS = st.sampled_from(
    [
        BAYES,
        '""',
        '"*"',
        '"raw"',
        '"x0"',
        '"8GB"',
        "true",
        "0",
        "-1",
        "3",
        "0.5",
        "nan",
        "inf",
        "2024-01-01",
    ]
)


def table(pairs):
    return "{" + ", ".join(f"{json.dumps(key)} = {value}" for key, value in pairs.items()) + "}"


VALUES = st.recursive(
    ATOMS,
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(KEYS, inner, max_size=2).map(table)
    ),
    max_leaves=4,
)
MEMBERS = st.dictionaries(KEYS, VALUES, max_size=2).map(lambda own: table({"class": BAYES} | own))


def planned(text):
    Path("recipe.toml").write_text(text)
    recipe = load_recipe("recipe.toml", DATASET)
    return plan_stack(recipe.layers, DATASET, cv=recipe.cv, store="store")


@settings(max_examples=400)
@given(MEMBERS | VALUES, st.booleans(), st.sampled_from(["", "", "", "cv", "folds"]), VALUES)
def test_odd_values_are_planned_or_refused(member, later, key, value):
    below = f"[[layer]]\nfirst = {{ class = {BAYES} }}\n" * later
    with contextlib.suppress(InputError):
        steps = planned(f"{key} = {value}\n" * bool(key) + f"{below}[[layer]]\nm = {member}")
        assert steps[-1].fits_to_run


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "over 1 MB"),
        ("a = " + "[" * 100_000, "cannot be read"),
        ("[[layer]]\nm" + ".params" * 60 + " = 1", "over 50 deep"),
        ("".join(f"[[layer]]\nm{n} = {{ class = {BAYES} }}\n" for n in range(101)), "101 layers"),
        (
            "[[layer]]\n"
            + "".join(f"m{n} = {{ trials = 999, search.a = [1] }}\n" for n in range(9999)),
            "over 20,000 members",
        ),
    ],
    ids=["size", "brackets", "depth", "layers", "members"],
)
def test_a_recipe_past_a_limit_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        planned(text)
