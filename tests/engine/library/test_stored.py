import pickle
from pathlib import Path

import pandas as pd
import pytest
from helpers import entries_of, guesses
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError, Member
from stackdist.blend import LogLinearPool
from stackdist.cli import main
from stackdist.store.entries import commit
from stackdist.store.store import Store

OWN = {"nb": GaussianNB(), "linear": LogisticRegression()}
STORED = {"earlier": Member(stored="*")}


def first_layer(run):
    return [member.name for member in run.members if member.layer == 1]


def test_earlier_members_are_blended_again_with_no_base_fit(stack):
    stack([{"nb": OWN["nb"]}])
    stack([{"linear": OWN["linear"]}])
    run = stack([STORED, {"pool": Member(LogLinearPool(), ["earlier"])}])
    assert [(m.name, m.fits_run) for m in run.members] == [("linear", 0), ("nb", 0), ("pool", 4)]
    direct = stack([dict(reversed(OWN.items())), {"pool": LogLinearPool()}])
    assert direct.fits_run == 0
    pd.testing.assert_frame_equal(run.test_predictions(), direct.test_predictions())


def test_a_recipes_own_members_are_not_taken_twice(stack, train):
    layers = [{**OWN, "team": Member(oof=guesses(train)), **STORED}]
    first, again = (stack(layers, test=None) for _ in range(2))
    assert first_layer(first) == first_layer(again) == ["nb", "linear", "team"]
    assert again.fits_run == 0
    changed = [{"nb": GaussianNB(var_smoothing=0.1), **STORED}]
    first, again = (stack(changed, test=None) for _ in range(2))
    assert [name[:3] for name in first_layer(first)] == ["nb", "lin", "nb@", "tea"]
    assert first_layer(again) == first_layer(first)
    assert again.fits_run == 0


def test_a_corrected_import_replaces_the_one_of_its_name(stack, train):
    for seed in (1, 2):
        newest = stack([{"team": Member(oof=guesses(train, seed=seed)), **STORED}], test=None)
    assert [(m.name, m.score) for m in stack([STORED], test=None).members] == [
        ("team", newest.score)
    ]


@pytest.mark.parametrize("with_ids", [True, False])
def test_an_import_is_not_taken_for_other_test_rows(stack, train, test, with_ids):
    theirs = guesses(test.assign(target=train.target.to_numpy()[:60]))
    theirs = theirs if with_ids else theirs.iloc[:, :3].to_numpy()
    stack([{"team": Member(oof=guesses(train), test=theirs)}])
    assert first_layer(stack([STORED], test=test.assign(x0=1.0))) == ["team"]
    for layer in (STORED, {"team": Member(oof=guesses(train), test=theirs)}):
        with pytest.raises(InputError, match="imported for other rows"):
            stack([layer], test=test[::-1].assign(id=test.id.to_numpy()))


def test_a_member_is_taken_only_while_what_it_read_is_unchanged(stack, train, test):
    stack([{"wide": GaussianNB()}])
    narrow = train.drop(columns="x0"), test.drop(columns="x0")
    stack([{"narrow": GaussianNB()}], narrow[0], test=narrow[1])
    assert first_layer(stack([STORED])) == ["narrow", "wide"]
    run = stack([STORED], narrow[0], test=narrow[1])
    assert first_layer(run) == ["narrow"]
    assert "'wide' left out: The fits read 'x0'" in run.notes[0]
    assert first_layer(stack([STORED], train.assign(x0=1.0))) == ["narrow"]
    assert first_layer(stack([STORED], test=test.assign(x0=1.0))) == ["narrow"]


@pytest.mark.parametrize(
    ("member", "options", "message"),
    [
        (Member(stored="*"), {"cv": 4}, "no members.* Give the --folds"),
        (Member(stored="*"), {"seed": 1}, "no members"),
        (Member(stored="lineal"), {}, "Did you mean 'linear'"),
    ],
)
def test_nothing_is_taken_from_other_folds_or_by_a_wrong_name(stack, member, options, message):
    stack([OWN])
    with pytest.raises(InputError, match=message):
        stack([{"earlier": member}], **options)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def set_traps(path):
    """Each model is swapped for a trap, in a sound entry. Returns the last."""
    store = Store("store")
    for folder in entries_of("store", "fit"):
        entry = store.entry("/".join(folder.parts[-2:]))
        made_of, facts = (entry.receipt()[field] for field in ("ingredients", "facts"))
        arrays = {"predictions": entry.array()} if entry.content else {}
        trap = commit(store.root, made_of, arrays, model=pickle.dumps(Trap(path)), facts=facts)
    return trap


def test_someone_elses_store_is_used_without_unpickling(stack, files, test, tmp_path):
    layers = [STORED, {"pool": LogLinearPool()}]
    stack([OWN])
    wanted = stack(layers).test_predictions()
    trap = set_traps(tmp_path / "sprung")
    Path("r.toml").write_text('[[layer]]\nall = { stored = "*" }')
    for words in (
        ["plan", *files, "--recipe", "r.toml", "--store", "store", "--folds", "3"],
        ["report", "store"],
        ["export", "store", "--out", "files"],
    ):
        assert main(words) == 0
    pd.testing.assert_frame_equal(stack(layers).test_predictions(), wanted)
    assert not Path("sprung").exists()
    trap.model()
    assert Path("sprung").exists()


def test_nothing_is_unpickled_if_no_stored_member_is_found(stack, train, test, tmp_path):
    theirs = guesses(test.assign(target=train.target.to_numpy()[:60]))
    mine, top = Member(oof=guesses(train), test=theirs), {"pool": LogLinearPool()}
    stack([{"mine": Member(oof=mine.oof)}, top], test=None)
    set_traps(tmp_path / "sprung")
    assert first_layer(stack([{"mine": mine} | STORED, top])) == ["mine"]
    assert not Path("sprung").exists()


def test_fits_made_in_a_newer_way_replace_the_earlier_ones(stack, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("stackdist.engine.ingredients.METHOD", 1)
        stack([OWN])
    run = stack([OWN | STORED])
    assert first_layer(run) == [*OWN]
    assert run.fits_reused == 0
    assert sorted(first_layer(stack([STORED]))) == sorted(OWN)
