import threading

import pandas as pd
import pytest
from helpers import Probe, guesses, notes, receipts
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError, Member, StackError
from stackdist.blend import FixedBlend
from stackdist.store.gc import collect
from stackdist.store.store import Store

LAYERS = [{"nb": GaussianNB(), "probe": Probe()}]


@pytest.fixture
def gc(tmp_path):
    return lambda **options: collect(Store(tmp_path / "store"), delete=True, **options)


def models(tmp_path):
    return len(list(tmp_path.glob("store/entries/*/*/model.pkl")))


def test_only_what_nothing_uses_goes(stack, gc, tmp_path):
    stack(LAYERS, nested=True)
    key = next((tmp_path / "store/entries").iterdir())
    half_written, users_own = key / f"{'0' * 16}-{'0' * 8}", key / "notes"
    half_written.mkdir()
    users_own.mkdir()
    assert gc().entries == 1
    assert (half_written.exists(), users_own.exists()) == (False, True)
    assert stack(LAYERS, nested=True).fits_run == 0
    gc(keep_last=0)
    assert not receipts(tmp_path / "store")


def test_stored_members_and_imports_outlive_their_runs(stack, gc, train, tmp_path):
    stack([{**LAYERS[0], "team": Member(oof=guesses(train))}], test=None)
    stored = [{"all": Member(stored="*")}]
    before = stack(stored, test=None)
    assert gc(keep_last=1).runs == 1
    assert stack(stored, test=None).score == before.score
    assert stack([{"nb": GaussianNB()}], test=None).fits_run == 0
    gc(keep_last=0)
    assert len(receipts(tmp_path / "store")) == 1
    with pytest.raises(InputError, match="Did you mean 'team'"):
        gc(imports=["teams"])
    assert gc(imports=["team"]).entries == 1


def test_models_that_another_stack_uses_are_kept(stack, test):
    stack([*LAYERS, {"top": FixedBlend([0, 1])}])
    stack([*LAYERS, {"top": FixedBlend([1, 0])}], keep_models="none")
    assert [m.fits_run for m in stack(LAYERS, test=test[:9]).members[:2]] == [3, 0]


def test_a_run_that_stopped_can_be_resumed_after_gc(stack, gc):
    with pytest.raises(StackError):
        stack([*LAYERS, {"top": Probe(fault="raise")}])
    assert gc(keep_last=1).entries == 0
    assert stack(LAYERS).fits_run == 4


def test_gc_during_a_live_run_deletes_nothing_that_it_needs(stack, gc, tmp_path):
    layers = [{"nb": GaussianNB(), "slow": Probe(tmp_path / "n", pause=0.3)}]
    expected = stack(layers, store="other").test_predictions()
    stack([{"nb": GaussianNB(), "old": DummyClassifier()}])
    found, seen, fits = [], [], len(notes(tmp_path / "n"))
    run = threading.Thread(target=lambda: found.append(stack(layers)))
    run.start()
    while run.is_alive():
        if len(notes(tmp_path / "n")) > fits:  # Until then, the run has no claim on the old fits.
            seen.append(gc(keep_last=0, keep_models="none"))
    assert sum(each.entries for each in seen if each.live_runs) > 0
    assert (found[0].fits_reused, found[0].notes) == (3, [])
    pd.testing.assert_frame_equal(found[0].test_predictions(), expected)


@pytest.mark.parametrize(
    ("keep", "left", "refits"), [("all", 10, 0), ("used", 4, 3), ("none", 0, 7)]
)
def test_models_that_are_not_kept_are_refitted_only_for_new_rows(
    stack, test, tmp_path, keep, left, refits
):
    layers = [*LAYERS, {"top": FixedBlend([1, 0])}]
    first = stack(layers, keep_models=keep)
    assert models(tmp_path) == left
    assert first.store_bytes == sum(p.stat().st_size for p in tmp_path.rglob("*") if p.is_file())
    assert stack(layers).fits_run == 0
    new = stack(layers, test=test[:9])
    assert (new.fits_run, new.notes) == (refits, [])
