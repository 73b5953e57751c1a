import sys
from pathlib import Path

import numpy as np
import pytest
from servers import STACKDIST
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError
from stackdist.engine.cluster import preflight
from stackdist.engine.cluster.preflight import Wanted, fault
from stackdist.store.root import Root


def test_libraries_must_be_the_same():
    assert fault(Root("."), Wanted({"numpy": np.__version__})) is None
    assert "lacks absent_library" in fault(Root("."), Wanted({"absent_library": "1"}))
    assert "and this process has 0.1" in fault(Root("."), Wanted({"numpy": "0.1"}))


def test_a_worker_with_another_version_is_refused_before_any_fit(stack, monkeypatch):
    monkeypatch.setattr(preflight, "library_version", lambda name: "0.0.1")
    with pytest.raises(InputError, match=r"worker at .* has stackdist.engine .* process has 0.0.1"):
        stack([{"nb": GaussianNB()}])


class Unloadable(GaussianNB):
    def __setstate__(self, state):
        import distributed

        if hasattr(distributed.worker.thread_state, "key"):
            raise ImportError("no module named 'secret_sauce'")
        super().__setstate__(state)


def test_a_member_that_a_worker_cannot_load_is_named(stack):
    with pytest.raises(InputError, match=r"cannot load member 'mine'.*secret_sauce"):
        stack([{"nb": GaussianNB(), "mine": Unloadable()}])


def test_a_worker_without_stackdist_is_named(processes, stack):
    processes.scheduler("cluster.json")
    Path("bare.py").write_text(
        "import asyncio, sys, pathlib, distributed\n"
        "from stackdist.engine.cluster.keys import read_scheduler_file\n"
        "address, security = read_scheduler_file(pathlib.Path('cluster.json'))\n"
        "sys.modules.update({name: None for name in sys.modules if 'stackdist' in name})\n"
        "async def serve():\n"
        "    options = {'security': security, 'dashboard_address': '127.0.0.1:0'}\n"
        "    await (await distributed.Worker(address, **options)).finished()\n"
        "asyncio.run(serve())\n"
    )
    processes.start(sys.executable, "bare.py")
    with pytest.raises(InputError, match=r"cannot run stackdist\. ModuleNotFoundError"):
        stack([{"nb": GaussianNB()}], client=Path("cluster.json"))


def test_workers_with_too_little_memory_to_start_are_reported(processes, stack, monkeypatch):
    monkeypatch.setattr("stackdist.engine.cluster.running.MOST_EARLY_DEATHS", 1)
    processes.scheduler("cluster.json")
    processes.start(
        *STACKDIST, "worker", "cluster.json", "--nthreads", "1", "--memory-limit", "9MB"
    )
    with pytest.raises(InputError, match="ran out of memory"):
        stack([{"nb": GaussianNB()}], client=Path("cluster.json"))
