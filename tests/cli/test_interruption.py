import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import entries_of, notes
from servers import free_port

from stackdist.cli import main

RECIPE = """
[[layer]]
probe = {{ class = "helpers.Probe", params = {{ folder = "{folder}", pause = {pause} }} }}
forest = {{ class = "sklearn.ensemble.RandomForestClassifier", params = {{ n_estimators = 9 }} }}
knn = {{ class = "sklearn.neighbors.KNeighborsClassifier", grid = {{ n_neighbors = [4, 8] }} }}
[[layer]]
top = {{ class = "xgboost.XGBClassifier", params = {{ n_estimators = 9, subsample = 0.5 }} }}
"""


@pytest.fixture
def start(files, tmp_path, monkeypatch):
    """Start the command in a process group of its own, and wait until `ready`."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    started = []

    def start(ready, pause):
        Path("recipe.toml").write_text(RECIPE.format(folder=tmp_path / "notes", pause=pause))
        words = ["run", *files, "--recipe", "recipe.toml", "--workers", "2", "--store", "store"]
        process = psutil.Popen(
            [sys.executable, "-m", "stackdist", *words],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        while not ready(process):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        return process

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def stored_fits():
    return len(entries_of("store", "fit"))


def test_kill_9_loses_only_the_fits_in_flight(start, files, client, capfd):
    # Killed over and over, each time just as another entry's folder appears.
    for attempts in (1, 6, 20, 38, 45):
        process = start(lambda _, n=attempts: len([*Path().glob("store/entries/*/*")]) >= n, 0.2)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    kept = stored_fits()
    assert 10 <= kept < 26

    def finish(store):
        words = ["run", *files, "--recipe", "recipe.toml", "--json", "--store", store]
        assert main([*words, "--scheduler", client.scheduler.address]) == 0
        summary = json.loads(capfd.readouterr().out)
        return summary, pd.read_csv(summary["submission"])

    (resumed, submission), (_, uninterrupted) = finish("store"), finish("fresh")
    assert (resumed["fits_reused"], resumed["fits_run"]) == (kept, 26 - kept)
    assert stored_fits() == 26
    np.testing.assert_allclose(submission, uninterrupted, atol=1e-6)


@pytest.mark.parametrize(
    "ready",
    [
        lambda process: len(process.children()) >= 2,
        lambda process: len(process.children(recursive=True)) >= 3,
        lambda _: notes("notes"),
    ],
    ids=["as libraries load", "as workers start", "during a fit"],
)
def test_ctrl_c_stops_without_waiting_for_fits_and_leaves_no_process(start, ready):
    process = start(ready, pause=600)
    family = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=30)
    assert process.returncode == 130, errors
    assert "Run the same command again" in errors
    assert "Traceback" not in errors
    _, alive = psutil.wait_procs(family, timeout=5)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


CTRL_C_AS_IT_CONNECTS = """
import os, signal, sys
from distributed import Client
from stackdist.cli import main

async def start(*args, start=Client._start, **options):
    os.kill(os.getpid(), signal.SIGINT)
    return await start(*args, **options)

Client._start = start
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("scheduler", ["its own", "running", "absent"])
def test_ctrl_c_stops_a_run_that_is_connecting_to_its_scheduler(scheduler, files, client):
    address = {"running": client.scheduler.address, "absent": f"tcp://127.0.0.1:{free_port()}"}
    where = ["--scheduler", address[scheduler]] if scheduler in address else []
    done = subprocess.run(
        [sys.executable, "-c", CTRL_C_AS_IT_CONNECTS, "run", *files, "--recipe", "fast", *where],
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert done.returncode == 130 and "Traceback" not in done.stderr, done.stderr
