"""The shipped files, with only the account and the partition set, under a real Slurm."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import entries_of, notes
from servers import S3_KEYS, STACKDIST, Processes, deployed, require, until

from stackdist.cli import main

SLOW = '[[layer]]\nm = {{ class = "helpers.Timed", params = {{ folder = "{}", pause = 1.0 }} }}'


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    require("munged", "slurmctld", "slurmd", "sbatch", "unshare", "nsenter", "ip", root=True)
    with Processes() as started:
        yield started.slurm(tmp_path_factory.mktemp("slurm"))


@pytest.fixture
def call(slurm, processes, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")

    def call(*words):
        return subprocess.run([*slurm, *words], capture_output=True, text=True, timeout=180)

    yield call
    until(lambda: not call("squeue", "-h").stdout)  # No job is left behind,
    assert not list(Path().glob(".stackdist-*"))  # and no key.


@pytest.fixture
def otto(files, client):
    """The job's arguments, and a check that out.csv is what a run on this machine gives."""
    job = [*files, "--recipe", "otto-classic", "--out", "out.csv"]

    def check():
        here = ["--store", "here", "--out", "here.csv", "--scheduler", client.scheduler.address]
        assert main(["run", *job, *here]) == 0
        np.testing.assert_allclose(pd.read_csv("out.csv"), pd.read_csv("here.csv"), atol=1e-6)

    return job, check


@pytest.fixture
def store(request, slurm, processes, tmp_path, monkeypatch):
    if request.param == "folder":
        return "store"
    require("minio", "curl")
    Path("s3").mkdir()
    processes.s3(tmp_path / "s3", os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2], on=slurm)
    for name, value in S3_KEYS.items():
        monkeypatch.setenv(name, value)
    return "s3://bucket/store"


@pytest.mark.parametrize("store", ["folder"], indirect=True)
def test_a_batch_job_gives_the_local_runs_predictions(call, otto, store):
    done = call("sbatch", "--wait", deployed("slurm.sbatch"), *otto[0], "--store", store)
    log = next(Path().glob("stackdist-*.log")).read_text()
    assert (done.returncode, log.count("1 workers have joined")) == (0, 2), log
    assert S3_KEYS["AWS_SECRET_ACCESS_KEY"] not in log
    otto[1]()


@pytest.mark.parametrize("store", ["folder", "bucket"], indirect=True)
def test_an_elastic_run_gives_the_local_runs_predictions(call, otto, store):
    done = call(*STACKDIST, "run", *otto[0], "--store", store, "--cluster", deployed("slurm.toml"))
    assert done.returncode == 0, done.stderr
    otto[1]()


def test_a_batch_job_requeues_itself_and_resumes(call, files, tmp_path):
    Path("slow.toml").write_text(SLOW.format(tmp_path / "m"))
    job = [deployed("slurm.sbatch"), *files, "--recipe", "slow.toml", "--folds", "12", "--json"]
    id = call("sbatch", "--parsable", *job).stdout.strip()
    until(lambda: len(entries_of("stackdist.stack", "fit")) >= 2)
    call("scancel", "--batch", "--signal=USR1", id)  # As Slurm does near the wall time.
    until(lambda: "JobState=COMPLETED" in call("scontrol", "show", "job", id).stdout, 120)
    assert "Restarts=1" in call("scontrol", "show", "job", id).stdout
    assert '"fits_reused": 0' not in Path(f"stackdist-{id}.log").read_text()
    assert len(entries_of("stackdist.stack", "fit")) == 12


def test_a_job_that_ends_is_replaced(call, slurm, processes, files, tmp_path):
    """Neither a space in the logs' folder nor the user's filter for squeue gets in the way."""
    Path("slow.toml").write_text(SLOW.format(tmp_path / "m"))
    changes = {"jobs = 8": 'jobs = 1\nlog_directory = "my logs"'}
    words = [
        "--recipe",
        "slow.toml",
        "--cluster",
        deployed("slurm.toml", **changes),
        "--folds",
        "3",
    ]
    run = processes.start(*slurm, "SQUEUE_STATES=PENDING", *STACKDIST, "run", *files, *words)
    until(lambda: notes("m-began"))
    call("scancel", "--me")
    assert run.wait(90) == 0
    assert len(set(notes("m-began"))) == 2


def test_the_queue_is_shown_and_left_when_the_run_is_ended(call, slurm, processes, files):
    words = [*STACKDIST, "run", *files, "--cluster", deployed("slurm.toml", PARTITION="closed")]
    run = processes.start(*slurm, *words, "--recipe", "fast", stderr=subprocess.PIPE, text=True)
    assert any("2 of 2 jobs in the queue (PartitionDown)" in line for line in run.stderr)
    run.terminate()
    assert run.wait(30) == 130


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"PARTITION": "absent"}, "invalid partition specified: absent"),
        (
            {"# interface": 'job_script_prologue = ["echo no such module; exit"] #'},
            "no such module",
        ),
    ],
)
def test_a_job_that_is_refused_or_never_joins_is_reported(call, files, changes, message):
    cluster = deployed("slurm.toml", **changes)
    done = call(*STACKDIST, "run", *files, "--recipe", "fast", "--cluster", cluster)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
