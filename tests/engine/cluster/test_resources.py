import json
import os
from itertools import pairwise
from pathlib import Path

import pytest
from distributed import Worker
from helpers import Probe, Timed, notes, receipts
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError, Member
from stackdist.engine.cluster import resources, roster


@pytest.mark.parametrize(
    "variables",
    [{"SLURM_CPUS_PER_TASK": "1"}, {"SLURM_CPUS_ON_NODE": "1"}, {"PBS_JOBID": "7", "NCPUS": "1"}],
)
def test_cores_come_from_the_batch_system(monkeypatch, variables):
    monkeypatch.setattr(resources, "cpu_count", lambda: 128)
    assert resources.usable_cores() == 128
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert resources.usable_cores() == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_cores_come_from_affinity(request):
    allowed = os.sched_getaffinity(0)
    request.addfinalizer(lambda: os.sched_setaffinity(0, allowed))
    os.sched_setaffinity(0, [min(allowed)])
    assert resources.usable_cores() == 1


def test_memory_comes_from_slurm_and_from_any_cgroup_above(monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")  # All that the node has.
    assert resources.usable_memory() > 1 << 30
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert resources.usable_memory() == 300 << 20
    Path("own").write_text("0::/job/step\n4:cpu:/job\n")
    Path("job/step").mkdir(parents=True)
    Path("job/step/memory.max").write_text("max\n")
    Path("job/memory.max").write_text("12345\n")
    assert resources._cgroup_limits(Path("own"), tmp_path) == [12345]


def test_declared_threads_and_memory_are_set_aside(stack, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "3000")
    members = {
        "wide": Member(Probe(tmp_path / "wide"), threads=2),
        "heavy": Member(Timed(tmp_path / "heavy", 0.3), memory="2GB"),
    }
    stack([members], client=None, workers=2)
    assert {each[:16] for each in notes("wide")} == {"jobs 2 pools [2]"}
    spans = sorted(map(json.loads, notes("heavy")))
    assert [first[1] < second[0] for first, second in pairwise(spans)] == [True, True]


@pytest.mark.parametrize(
    ("needs", "said"),
    [({"threads": 64}, "64 cores"), ({"memory": "9TB"}, "9.0 TB"), ({"gpu": "required"}, "a GPU")],
)
def test_what_no_worker_has_is_refused_before_any_fit(stack, monkeypatch, tmp_path, needs, said):
    monkeypatch.setattr(roster, "GATHERING_SECONDS", 0.3)
    other = Probe(tmp_path / "fits")
    with pytest.raises(InputError, match=f"'m' needs {said}.* which no worker has"):
        stack([{"m": Member(GaussianNB(), **needs), "other": other}])
    assert notes("fits") == []
    run = stack([{"m": Member(GaussianNB(), optional=True, **needs), "other": other}])
    assert said in run.members[0].failure


def test_a_member_that_needs_a_gpu_runs_only_where_there_is_one(stack, client, tmp_path):
    async def start():  # In this process.
        options = {"dashboard_address": "127.0.0.1:0", "resources": {"GPU": 1}, "nthreads": 2}
        return await Worker(client.scheduler.address, host="127.0.0.1", **options)

    worker = client.sync(start)
    try:
        stack([{"m": Member(Timed(tmp_path / "m"), gpu="required")}])
    finally:
        client.sync(worker.close)
    assert set(notes("m-began")) == {str(os.getpid())}


@pytest.mark.parametrize(
    "bad",
    [{"threads": 0}, {"threads": 1.5}, {"memory": 8}, {"memory": "lots"}, {"timeout": -1},
     {"gpu": "yes"}, {"subsample": 0.5}, {"max_seconds": float("nan")}],
)  # fmt: skip
def test_bad_needs_are_refused(stack, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        stack([{"m": Member(GaussianNB(), optional=True, **bad), "nb": GaussianNB()}])
    assert not receipts("store")
