"""Workers on hosts of their own, with no folder in common with the run."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import entries_of, make_frame, notes
from servers import STACKDIST, require, until

from stackdist.cli import main

RECIPE = """
[[layer]]
slow = {{ class = "helpers.Timed", params = {{ folder = "{notes}", pause = 0.3 }} }}
nb = {{ class = "sklearn.naive_bayes.GaussianNB", grid = {{ var_smoothing = [1, 2, 3] }} }}
[[layer]]
top = {{ class = "sklearn.linear_model.LogisticRegression" }}
"""


@pytest.fixture
def network(processes, tmp_path, monkeypatch):
    """A hub with a scheduler, and two nodes, each of which has an empty folder in place of ours."""
    require("unshare", "nsenter", "ip", root=True)
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP", "11s")
    (ours := tmp_path / "ours").mkdir()

    def shell(on, line):
        return subprocess.check_output([*on, "sh", "-ec", line], text=True)

    hub = processes.host()
    shell(hub, "ip link add hub type bridge; ip addr add 10.9.0.1/24 dev hub; ip link set hub up")
    processes.scheduler(tmp_path / "cluster.json", "10.9.0.1", hub)
    for n in (2, 3):
        host = processes.host("--mount")
        peer = f"peer name eth0 netns {host[1].partition('=')[2]}"
        shell(hub, f"ip link add to{n} type veth {peer}; ip link set to{n} master hub up")
        shell(host, f"ip addr add 10.9.0.{n}/24 dev eth0; ip link set eth0 up")
        shell(host, f"mount -t tmpfs none {ours}")
        processes.node(tmp_path / "cluster.json", on=host)
    return hub, lambda line: shell(hub, line)


def run(*more):
    return ["run", "ours/train.parquet", "--target", "target", "--recipe", "recipe.toml", *more]


def test_the_table_is_sent_once_and_a_worker_may_be_cut_off(network, processes, client, tmp_path):
    hub, shell = network
    noise = pd.DataFrame(np.random.default_rng(0).random((6000, 200))).add_prefix("n")
    (frame := make_frame(6000).join(noise)).to_parquet("ours/train.parquet")
    frame[:50].to_parquet("ours/test.parquet")
    Path("recipe.toml").write_text(RECIPE.format(notes=tmp_path / "slow"))
    job = run("--test", "ours/test.parquet", "--json")
    there = ["--store", "ours/store", "--scheduler-file", "cluster.json", "--out", "there.csv"]
    process = processes.start(*hub, *STACKDIST, *job, *there, stdout=subprocess.PIPE)
    until(lambda: len(set(notes("slow-began"))) == 2)
    shell("ip link set to3 down")
    summary = json.loads(process.communicate(timeout=120)[0])
    assert "reach it through this process" in summary["notes"][-1]
    assert [member["failure"] for member in summary["members"]] == [None] * 5

    table = max((each / "table.arrow").stat().st_size for each in entries_of("ours/store", "table"))
    sent = json.loads(shell("ip -j -s link show to2"))[0]["stats64"]["tx"]["bytes"]
    assert table < sent < 1.5 * table
    assert main([*job, "--scheduler", client.scheduler.address, "--out", "here.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("there.csv"), pd.read_csv("here.csv"), atol=1e-6)


def test_a_table_in_blocks_and_distributed_xgboost_need_no_shared_folder(network, tmp_path):
    make_frame(3000).to_parquet("ours/train.parquet")
    Path("recipe.toml").write_text('[[layer]]\nxgb.class = "xgboost.XGBClassifier"')
    there = ["--store", "ours/store", "--scheduler-file", "cluster.json", "--folds", "2"]
    printed = subprocess.check_output(
        [*network[0], *STACKDIST, *run("--in-blocks", "--json", *there)]
    )
    assert json.loads(printed)["score"] < 0.8
