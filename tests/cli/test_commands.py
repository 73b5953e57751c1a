import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stackdist.cli import main

RECIPE = """
[[layer]]
loud = { class = "helpers.Probe", params = { fault = "print" } }
bad = { class = "helpers.Probe", params = { fault = "raise" } }
knn = { class = "sklearn.neighbors.KNeighborsClassifier", grid = { n_neighbors = [4, 8] } }
"""


def stackdist(*words, **options):
    command = [sys.executable, "-m", "stackdist", *words]
    return subprocess.run(command, text=True, check=True, capture_output=True, **options)


def test_the_demo_beats_its_members_and_is_reused():
    first = stackdist("demo")
    assert "a gain of" in first.stdout
    assert "running of 27 fits" in first.stderr
    assert "\x1b" not in first.stderr
    assert pd.read_csv("stackdist-demo/submission.csv").shape == (359, 11)
    assert json.loads(stackdist("demo", "--json").stdout)["fits_run"] == 0


def test_json_is_alone_on_standard_output(files, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    Path("recipe.toml").write_text(RECIPE)
    done = stackdist("run", *files, "--like", "sample.csv", "--recipe", "recipe.toml", "--json")
    summary = json.loads(done.stdout)
    assert "chatter" in done.stderr
    assert (summary["metric"], summary["fits_run"], summary["fits_reused"]) == ("log_loss", 21, 0)
    members = {m["name"]: (m["layer"], m["score"]) for m in summary["members"]}
    assert (members["bad"], members["blend"]) == ((1, None), (2, summary["score"]))
    written, sample = pd.read_csv(summary["submission"]), pd.read_csv("sample.csv")
    assert (list(written), list(written.id)) == (list(sample), list(sample.id))
    np.testing.assert_allclose(written[["a", "b", "c"]].sum(axis=1), 1, atol=1e-6)


def test_the_leaderboard_and_the_plan(files, client, capfd):
    Path("recipe.toml").write_text(RECIPE)
    words = [*files, "--recipe", "recipe.toml", "--scheduler", client.scheduler.address]
    assert main(["plan", *words]) == 0
    assert "0 fits stored, 26 to run." in capfd.readouterr().out
    assert main(["run", *words]) == 0
    board = capfd.readouterr().out
    assert board.splitlines()[0].split("  ")[-3:] == ["log loss", "fold spread", "CPU s"]
    assert "went on without 'bad', which failed on fold" in board
    assert main(["plan", *words, "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["fits_stored"] == 15


def test_a_terminal_gets_a_live_bar(files, client):
    ours, theirs = pty.openpty()
    words = ["run", *files, "--folds", "2", "--recipe", "fast"]
    words += ["--scheduler", client.scheduler.address]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-m", "stackdist", *words], stderr=theirs, env=environment
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert b"\x1b[2K" in shown
    assert b"running of 12 fits" in shown


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--test", "absent.csv"], "no file 'absent.csv'"),
        (["--target", "targt"], "Did you mean 'target'"),
        (["--id", "target"], "both the target and the id"),
        (["--drop", "x0,x9"], "no column 'x9'"),
        (["--recipe", "otto"], "neither a recipe file nor"),
        (["--recipe", "otto-classic", "--folds", "3"], "contradicts"),
        (["--folds", "1"], "from 2 up"),
        (["--workers", "0"], "1 or more"),
        (["--seed", "-1"], "seed"),
        (["--like", "absent.csv"], "no file 'absent.csv'"),
        (["--out", "train.csv"], "would overwrite"),
        (["--out", "absent/out.csv"], "not a folder"),
        (["--store", "."], "not a store"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_and_changes_nothing(files, capfd, more, message):
    before = {path: path.read_bytes() for path in Path().rglob("*")}
    assert main(["run", *files, *more]) == 2
    out, err = capfd.readouterr()
    assert (out, err.count("stackdist: ")) == ("", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().rglob("*")} == before


def test_help_imports_nothing_heavy():
    script = "import stackdist.cli, sys; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_otto_classic_on_a_slice_of_the_real_files(real_data, client, capfd):
    pd.read_csv(real_data / "otto/train.csv.gz")[::150].to_csv("train.csv", index=False)
    for name in ("test", "sampleSubmission"):
        pd.read_csv(real_data / f"otto/{name}.csv.gz", nrows=500).to_csv(f"{name}.csv", index=False)
    words = "run train.csv --target target --test test.csv --like sampleSubmission.csv --json"
    where = ["--recipe", "otto-classic", "--scheduler", client.scheduler.address]
    assert main([*words.split(), *where]) == 0
    summary = json.loads(capfd.readouterr().out)
    assert summary["fits_run"] == 46
    assert list(pd.read_csv(summary["submission"])) == list(pd.read_csv("sampleSubmission.csv"))


def test_three_layer_is_the_published_blend_of_its_second_layer(files, client, capfd):
    where = ["--scheduler", client.scheduler.address, "--json", "--out", "out.csv"]
    assert main(["run", *files, "--recipe", "three-layer", *where]) == 0
    members = json.loads(capfd.readouterr().out)["members"]
    assert [m["layer"] for m in members if not m["failure"]] == [1] * 6 + [2] * 4 + [3]
    assert main(["export", "stackdist.stack", "--out", ".", "--members", "*"]) == 0
    weights = {"a": 4, "calibrated_a": 2, "b": 2, "calibrated_b": 1}
    blend = sum(pd.read_csv(f"{n}.test.csv", index_col="id") * w / 9 for n, w in weights.items())
    pd.testing.assert_frame_equal(pd.read_csv("out.csv", index_col="id"), blend, atol=1e-6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--target target --metric rmse", r"'target' of train.csv holds the classes 'a'"),
        ("--target x0 --drop target --metric auc", r"'x0' of train.csv holds values"),
        ("--target x0 --drop target --task classification", "so they are not classes"),
        ("--target target --recipe otto-classic --time x0", "contradict the groups"),
    ],
)
def test_a_task_that_the_table_does_not_fit_exits_with_2(files, capsys, words, message):
    assert main(["run", "train.csv", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("stackdist.stack").exists()


def test_a_newcomers_slips_get_a_way_out(files, client, capsys):
    def said(*words, status=0):
        assert main(list(words)) == status
        return "".join(capsys.readouterr())

    recipe, line = said("recipe", "fast"), 'mine = { class = "sklearn.naive_bayes.GaussianNB" }\n'
    Path("last.toml").write_text(recipe + line)
    assert "move it to the first layer" in said("plan", *files, "--recipe", "last.toml")
    Path("top.toml").write_text(line + recipe)
    assert "looks like a member" in said("plan", *files, "--recipe", "top.toml", status=2)
    assert "Did you mean 'top.toml'" in said("plan", *files, "--recipe", "top.tom", status=2)

    for name in ("train.csv", "test.csv", "sample.csv"):
        Path(name).write_text(Path(name).read_text().replace("id,", "key,").replace(",id", ",key"))
    Path("emptied.toml").write_text(f"[[layer]]\n{line}[[layer]]\n")
    where = ["--scheduler", client.scheduler.address, "--recipe", "emptied.toml"]
    said("run", *files[:3], "--drop", "key", *where)
    said("predict", "stackdist.stack", "test.csv", "--like", "sample.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv")["key"].equals(pd.read_csv("sample.csv")["key"])
    assert "Stack: log loss" in said("report")
