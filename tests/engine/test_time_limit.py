"""Time limits on real workers. A member that sleeps for an hour shows that none is waited for."""

import json

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import Probe
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from stackdist import InputError, StackError, load
from stackdist.cli import main

HOUR = 3600
RECIPE = f"""
[[layer]]
linear = {{ class = "sklearn.linear_model.LogisticRegression" }}
hog = {{ class = "helpers.Probe", params = {{ pause = {HOUR} }} }}
"""


def test_a_long_limit_changes_no_result(stack, tmp_path):
    neighbours = {f"knn{k}": KNeighborsClassifier(k) for k in (3, 9)}
    layers = [{"nb": Probe(), "vague": Probe(smoothing=1e3), **neighbours}]
    layers += [{"a": LogisticRegression(), "b": Probe()}]
    paced = stack(layers, time_limit=HOUR, nested=True)
    free = stack(layers, store=tmp_path / "other", nested=True)
    assert paced.fits_run == free.fits_run and paced.score == pytest.approx(free.score, abs=1e-6)
    np.testing.assert_allclose(paced.test_predictions(), free.test_predictions(), atol=1e-6)
    assert stack(layers, time_limit=1e-3, nested=True).fits_run == 0


def test_the_command_stops_a_fit_and_writes_a_submission(files, capsys, tmp_path, test):
    (tmp_path / "r.toml").write_text(RECIPE)
    words = ["run", *files, "--recipe", "r.toml", "--out", "out.csv", "--time-limit", "25"]
    assert main([*words, "--workers", "2", "--json"]) == 0
    linear, hog, _ = json.loads(capsys.readouterr().out)["members"]
    assert (linear["skipped"], hog["failure"]) == (None, None) and "stopped" in hog["skipped"]
    written = pd.read_csv("out.csv", index_col="id")
    np.testing.assert_allclose(written, load().predict(test), atol=1e-6)


def test_the_stack_is_finished_here_when_anothers_workers_are_stuck(stack):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        workers, layers = client.nthreads(), [{"linear": LogisticRegression()}]
        stack(layers, client=client)
        run = stack([layers[0] | {"hog": Probe(pause=HOUR)}], client=client, time_limit=8)
        assert run.weights == {"linear": 1} and client.nthreads() == workers


def test_a_finished_stack_is_not_lost_for_want_of_a_nested_score(stack):
    layers = [{"a": Probe(), "b": LogisticRegression()}]
    score, run = stack(layers).score, stack(layers, nested=True, time_limit=1e-3)
    assert (run.score, run.nested) == (score, False) and "no time for nested" in run.notes[-1]


def test_too_short_a_limit_is_named(stack):
    with pytest.raises(StackError, match=r"within the time limit.* a longer limit"):
        stack([{"a": Probe(), "b": LogisticRegression()}], time_limit=1e-3)


@pytest.mark.parametrize("limit", [0, -5, float("nan"), "10m"])
def test_a_limit_must_be_seconds_above_zero(stack, files, limit):
    with pytest.raises(InputError, match="above zero"):
        stack([{"a": Probe()}], time_limit=limit)
    with pytest.raises(SystemExit, match="2"):
        main(["run", *files, f"--time-limit={limit}"])
