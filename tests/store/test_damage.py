"""Each kind of file in a store, cut short, changed or deleted: never a wrong number."""

import errno
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import entries_of, flip, receipts
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError, Member, Report, load
from stackdist.cli import main

LAYERS = [{"nb": GaussianNB()}, {"top": LogisticRegression()}]
HARMS = {
    "truncate": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "flip": flip,
    "delete": Path.unlink,
}


def one_of_each_kind(store):
    for kind in ("table", "split", "fit", "test", "oof", "mean"):
        entry = entries_of(store, kind)[0]
        yield from {path.name: path for path in entry.rglob("*") if path.is_file()}.values()
    yield from Path(store, "runs").iterdir()


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_store_gives_the_right_answer_or_an_error(stack, test, harm):
    whole = stack(LAYERS, store="whole", cv=2)
    wanted, board = whole.test_predictions(), Report("whole").leaderboard
    for number, file in enumerate(one_of_each_kind("whole")):
        store = shutil.copytree("whole", f"copy{number}")
        HARMS[harm](Path(store, file.relative_to("whole")))
        for read, right in [
            (lambda store: load(store).predict(test), wanted),
            (lambda store: Report(store).leaderboard, board),
        ]:
            try:
                pd.testing.assert_frame_equal(read(store), right, atol=1e-6)
            except InputError as error:
                assert file.parent.name == "runs" or file.relative_to("whole").parts[1] in str(
                    error
                )
        again = stack(LAYERS, store=store, cv=2)
        pd.testing.assert_frame_equal(again.test_predictions(), wanted, atol=1e-6)
        # A model is not read until it is needed, and an entry with no receipt is not there.
        unseen = file.name == "model.pkl" or file.suffix + harm == ".jsondelete"
        assert unseen or file.parent.name == "runs" or "was damaged" in " ".join(again.notes), file


def test_a_record_with_one_other_digit_is_named(stack):
    stack(LAYERS)
    file = next(Path("store/runs").iterdir())
    record = json.loads(file.read_text())
    file.write_text(json.dumps(record | {"seed": 1}))
    with pytest.raises(InputError, match=f"{file.name} cannot be read"):
        load("store")
    assert file.name in stack([{"other": GaussianNB(var_smoothing=1)}]).notes[0]


@pytest.mark.parametrize("content", ["{}", '{"members": 1}', "[" * 100_000, "\xff"], ids=len)
def test_any_other_file_among_the_records_is_passed_over(stack, content):
    stack(LAYERS)
    for folder in ("runs", "imports"):
        Path("store", folder).mkdir(exist_ok=True)
        Path("store", folder, "1.json").write_text(content)
    run = stack([{"old": Member(stored="*"), "new": GaussianNB(var_smoothing=1)}])
    assert sum("1.json is damaged" in note for note in run.notes) == 2
    assert main(["gc", "store", "--delete"]) == main(["report", "store"]) == 0


def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(stack, monkeypatch):
    stack(LAYERS)
    before, listdir = receipts("store"), os.listdir

    def failing(folder):
        if "/runs" in str(folder):
            raise OSError(errno.ESTALE, "Stale file handle")
        return listdir(folder)

    monkeypatch.setattr(os, "listdir", failing)
    assert main(["gc", "store", "--delete"]) == 2
    assert receipts("store") == before
