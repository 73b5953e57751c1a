import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from helpers import Probe, Timed, entries_of, flip, make_frame, notes
from servers import STACKDIST, free_port, kill_family, require, until
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError, Member, StackError
from stackdist.blend import ModelWeights

FILE = Path("cluster.json")


@pytest.fixture
def meanwhile(stack):
    with ThreadPoolExecutor() as pool:
        yield lambda *layers, **options: pool.submit(stack, list(layers), **options)
        Path("go").mkdir(exist_ok=True)


def test_members_that_crash_overrun_or_hang_are_named_and_the_rest_finish(stack, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(800 + (psutil.Process().memory_info().rss >> 20)))
    members = {
        "crashes": Probe(fault="segfault"),
        "grows": Probe(fault="grow"),
        "hangs": Member(Probe(fault="hang"), timeout=1),
        "sound": GaussianNB(),
    }
    run = stack([members], client=None, workers=2, cv=2)
    failures = {member.name: member.failure for member in run.members}
    assert "Segmentation fault" in failures["crashes"]
    assert "ran out of memory" in failures["grows"]
    assert "ran past its timeout of 1 s" in failures["hangs"]
    assert run.weights == {"sound": 1}


def test_a_timeout_restarts_a_worker_of_the_users_own_cluster_even_on_a_fixed_port(stack):
    members = {"hangs": Member(Probe(fault="hang"), timeout=1), "sound": GaussianNB()}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_port": free_port()}
    with (
        mock.patch.dict(os.environ),
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as own,
    ):
        run = stack([members], client=own.scheduler_address)
    assert "timeout" in run.members[0].failure
    assert run.weights == {"sound": 1}


def test_lost_machines_are_no_fault_of_the_member(processes, meanwhile, stack, tmp_path):
    processes.scheduler(FILE)
    member = {"m": Timed(tmp_path / "m", until=tmp_path / "go")}
    run = meanwhile(member, client=FILE, cv=[(range(100), range(100, 240))])
    for count, end in enumerate([kill_family, kill_family, lambda node: node.terminate()] * 2, 1):
        node = processes.node(FILE)
        until(lambda count=count: len(notes("m-began")) == count or run.done())
        end(node)
    Path("go").mkdir()
    processes.node(FILE)
    assert run.result(60).members[0].failure is None


def test_a_worker_that_is_killed_twice_is_no_fault_of_the_member(meanwhile, tmp_path):
    run = meanwhile({"m": Timed(tmp_path / "m", until=tmp_path / "go")}, client=None, workers=1)
    for count in (1, 2):
        until(lambda count=count: len(notes("m-began")) == count or run.done())
        os.kill(int(notes("m-began")[-1]), signal.SIGKILL)
    Path("go").mkdir()
    assert run.result(60).members[0].failure is None


def test_a_lost_scheduler_ends_the_run_and_it_resumes(processes, meanwhile, stack, tmp_path):
    scheduler, node = processes.scheduler(FILE), processes.node(FILE)
    members = {"nb": GaussianNB(), "m": Timed(tmp_path / "m", until=tmp_path / "go")}
    stack([{"nb": GaussianNB()}])
    run = meanwhile(members, client=FILE)
    until(lambda: notes("m-began"))
    scheduler.kill()
    with pytest.raises(StackError, match="stopped working"):
        run.result(30)
    node.wait(30)
    Path("go").mkdir()
    assert stack([members]).fits_reused == 3


def test_two_jobs_in_one_store_share_their_fits(meanwhile, tmp_path):
    members = {f"m{n}": Timed(tmp_path / "m", 0.1, var_smoothing=n) for n in (1, 2, 3, 4)}
    first, second = (run.result(60) for run in [meanwhile(members), meanwhile(members)])
    pd.testing.assert_frame_equal(first.test_predictions(), second.test_predictions())
    assert 12 <= len(notes("m")) < 24


def test_damage_during_a_run_stops_it_and_is_mended_by_the_next(meanwhile, stack, tmp_path):
    layers = {"nb": GaussianNB(), "m": Timed(tmp_path / "m", 0, tmp_path / "go", 1)}
    stack([{"nb": GaussianNB()}])
    run = meanwhile(layers, {"top": ModelWeights()})
    until(lambda: notes("m-began"))
    flip(entries_of("store", "oof")[0] / "predictions.zarr/c/0/0")
    Path("go").mkdir()
    with pytest.raises(StackError, match="c/0/0 has changed"):
        run.result(60)
    mended, sound = (stack([layers, {"top": ModelWeights()}], store=s) for s in ("store", "new"))
    assert (mended.score, "was damaged" in mended.notes[-1]) == (sound.score, True)


@pytest.fixture
def disk(tmp_path):
    """A small file system of its own at `disk`, and the function that sets its size."""
    require("unshare", "mount", root=True)
    (folder := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
    yield lambda size: subprocess.run(["mount", "-o", f"remount,size={size}", folder], check=True)
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_stops_the_run_and_loses_nothing(stack, disk):
    layers, frame = [{"forest": RandomForestClassifier(30), "nb": GaussianNB()}], make_frame(2000)
    expected = stack(layers, frame)
    for share in (0.02, 0.1, 0.4, 0.7, 0.95):
        disk(int(share * expected.store_bytes))
        with pytest.raises((InputError, StackError), match="No space left"):
            stack(layers, frame, store="disk/store")
    disk("50m")
    found = stack(layers, frame, store="disk/store")
    assert found.fits_reused > 0
    pd.testing.assert_frame_equal(found.test_predictions(), expected.test_predictions())


def test_seeded_kills_change_no_result():
    script = Path(__file__).parents[3] / "benchmarks/chaos.py"
    assert "4 of 4 runs were sound" in subprocess.check_output(
        [sys.executable, script, "4"], text=True
    )


def test_a_node_ends_if_the_scheduler_goes_while_its_worker_restarts(processes, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "5s")
    scheduler = processes.scheduler("cluster.json")
    words = [*STACKDIST, "worker", "cluster.json", "--nthreads", "1"]
    node = processes.start(*words, stderr=subprocess.PIPE)
    assert b"have joined" in node.stderr.readline()
    worker = max(node.children(), key=lambda child: child.memory_info().rss)
    worker.kill()
    until(lambda: worker not in node.children() and len(node.children()) > 1)
    scheduler.kill()
    assert node.wait(90) == 0
