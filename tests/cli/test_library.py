import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import guesses

from stackdist.cli import main

OWN = """[[layer]]
"nb/1" = { class = "sklearn.naive_bayes.GaussianNB" }
linear = { class = "sklearn.linear_model.LogisticRegression" }
"""
STORED = """[[layer]]
all = { stored = "*" }
[[layer]]
top = { class = "stackdist.blend.ClassWeights" }
"""


@pytest.fixture
def run(files, client, capfd):
    def run(recipe, *more, as_json=True):
        Path("r.toml").write_text(recipe)
        where = ["--scheduler", client.scheduler.address, "--out", "out.csv"]
        capfd.readouterr()
        assert (
            main(["run", *files, "--recipe", "r.toml", *where, *["--json"] * as_json, *more]) == 0
        )
        return json.loads(capfd.readouterr().out) if as_json else capfd.readouterr().out

    return run


def scores(summary):
    return sorted(member["score"] for member in summary["members"] if member["layer"] == 1)


@pytest.mark.parametrize("format", ["csv", "parquet", "npz"])
def test_what_is_exported_is_imported_into_another_store(run, format, capfd):
    mine = run(OWN, "--store", "mine")
    export = ["export", "mine", "--out", "shared", "--format", format, "--members", "nb*", "linear"]
    assert main(export) == 0
    assert main(export) == 2
    assert "would be lost" in capfd.readouterr().err
    oofs, tests = ([str(p) for p in Path("shared").glob(f"*.{part}.*")] for part in ("oof", "test"))
    import_ = ["import", "theirs", *oofs, "--test", *tests[::-1]]
    table = ["--train", "train.csv", "--target", "target"]
    assert main([*import_, *table, "--seed", "1"]) == 2
    assert "made on other folds" in capfd.readouterr().err
    assert main([*import_, *table]) == 0
    theirs = run(STORED, "--store", "theirs")
    assert scores(theirs) == pytest.approx(scores(mine), abs=1e-6)
    assert not theirs["notes"]


def test_exported_folds_serve_as_a_fold_column(run, train):
    mine = run(OWN, "--seed", "7")
    assert main(["export", "stackdist.stack", "--out", "."]) == 0
    exported = pd.read_csv("linear.oof.csv")
    assert list(exported) == ["id", "fold", "a", "b", "c"]
    train.merge(exported[["id", "fold"]]).to_csv("train.csv", index=False)
    again = run(OWN, "--seed", "7", "--fold-column", "FOLD")
    assert (again["score"], again["fits_run"]) == (mine["score"], 0)


def test_an_import_uses_the_latest_runs_ids_and_is_all_or_nothing(run, train, test, capfd):
    guesses(train).to_csv("good_oof.csv")
    guesses(train)[1:].to_csv("short_oof.csv")
    np.save("test.npy", np.full((len(test), 3), 1 / 3))
    assert main(["import", "stackdist.stack", "good_oof.csv"]) == 2
    assert "Or name the table with --train" in capfd.readouterr().err
    run(OWN)
    assert main(["import", "stackdist.stack", "good_oof.csv", "short_oof.csv"]) == 2
    assert "(first ids: '100')" in capfd.readouterr().err
    assert len(scores(run(STORED))) == 2
    assert main(["import", "stackdist.stack", "good_oof.csv", "--test", "test.npy"]) == 0
    shown = run(STORED, as_json=False)
    assert "Weights of top      a      b      c\n" in shown
    assert "\n  good  " in shown
    assert "paired standard error" in shown
    assert "The store holds" in shown


def test_a_recipe_finds_its_files_beside_it_and_never_overwrites_them(files, train, capfd):
    Path("team").mkdir()
    guesses(train).to_csv("team/o.csv")
    Path("team/r.toml").write_text('[[layer]]\nteam = { oof = "o.csv" }')
    assert main(["run", *files[:3], "--recipe", "team/r.toml"]) == 0
    assert main(["run", *files, "--recipe", "team/r.toml", "--out", "team/o.csv"]) == 2
    assert "would overwrite an input" in capfd.readouterr().err


def test_gc_is_a_dry_run_unless_told(run, capfd):
    run(OWN, "--folds", "3")
    run(OWN)
    before = sorted(Path("stackdist.stack").rglob("*"))
    assert main(["gc", "stackdist.stack", "--keep-last", "1", "--json"]) == 0
    planned = json.loads(capfd.readouterr().out)
    assert sorted(Path("stackdist.stack").rglob("*")) == before
    assert main(["gc", "stackdist.stack", "--keep-last", "1", "--json", "--delete"]) == 0
    done = json.loads(capfd.readouterr().out)
    assert done["store_bytes"] == planned["store_bytes"] - planned["bytes"] < planned["store_bytes"]
    assert run(OWN)["fits_run"] == 0
    assert main(["gc", "elsewhere"]) == 2
