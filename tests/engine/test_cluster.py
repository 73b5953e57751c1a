import socket
import subprocess
import sys
import time
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from helpers import Probe, make_frame, notes
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from stackdist import InputError, Member
from stackdist.engine.cluster import attached, node
from stackdist.engine.cluster.local import local_client
from stackdist.engine.worker.preparing import Prepared


def test_each_fit_is_held_to_its_thread_budget(stack, tmp_path):
    stack([{"greedy": Probe(tmp_path / "busy", n_jobs=-1)}])
    assert {each.partition(" labels")[0] for each in notes(tmp_path / "busy")} == {
        "jobs 1 pools [1]"
    }
    stack([{"modest": Probe(tmp_path / "idle")}], cv=2, client=None, workers=4)
    assert {each.partition(" labels")[0] for each in notes(tmp_path / "idle")} == {
        "jobs 2 pools [2]"
    }


def test_results_do_not_depend_on_the_worker_count(stack):
    first = {
        "forest": RandomForestClassifier(20),
        "xgb": XGBClassifier(n_estimators=20, subsample=0.5),
        "knn": KNeighborsClassifier(),
    }
    layers = [first, {"top": XGBClassifier(n_estimators=9, subsample=0.5)}]
    two, one = stack(layers), stack(layers, client=None, workers=1, store="other")
    np.testing.assert_allclose(one.test_predictions(), two.test_predictions(), atol=1e-6)
    assert stack(layers, seed=1).score != two.score


class Waits(GaussianNB):
    """Finishes only once another member has left a note in the folder named by `priors`."""

    def fit(self, X, y):
        folder, self.priors = Path(self.priors[0]), None
        for _ in range(200):
            if folder.exists():
                return super().fit(X, y)
            time.sleep(0.1)
        raise TimeoutError("the later layer never started")


def test_a_member_starts_when_its_own_inputs_are_ready(stack, tmp_path):
    first = {"slow": Waits(priors=[str(tmp_path / "started")]), "quick": GaussianNB()}
    second = {"eager": Member(Probe(tmp_path / "started"), inputs=["quick"])}
    run = stack([first, second], cv=2, client=None, workers=3)
    assert [member.failure for member in run.members] == [None] * 3


def test_attaching_by_address_and_by_file(stack, client):
    client.write_scheduler_file("scheduler.json")
    for store, where in {"a": client.scheduler.address, "b": Path("scheduler.json")}.items():
        assert stack([{"nb": GaussianNB()}], client=where, store=store).fits_run == 3


def test_a_scheduler_that_is_not_there_is_refused(stack, monkeypatch):
    monkeypatch.setattr(attached, "CONNECT_SECONDS", 1)
    with socket.socket() as ours, pytest.raises(InputError, match="No Dask scheduler answers"):
        ours.bind(("127.0.0.1", 0))
        stack([{"nb": GaussianNB()}], client=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    with pytest.raises(InputError, match="no scheduler file"):
        stack([{"nb": GaussianNB()}], client=Path("absent.json"))


def test_a_script_needs_no_main_guard_and_may_define_its_own_model(files):
    Path("script.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n"
        "from stackdist import Dataset, fit_stack\n"
        "import functools, multiprocessing\n"
        "@functools.cache\n"
        "def depth(n): return n and depth(n - 1)\n"
        "class Mine(GaussianNB):\n"
        "    def fit(self, X, y):\n"
        "        assert not multiprocessing.current_process().daemon\n"
        "        return super().fit(X + depth(2), y)\n"
        "print('top level')\n"
        "print(fit_stack([{'m': Mine()}], Dataset.from_file('train.csv', 'target')).fits_run)\n"
    )
    outputs = [subprocess.check_output([sys.executable, "script.py"], text=True) for _ in "12"]
    assert outputs == ["top level\n5\n", "top level\n0\n"]


def test_shared_rows_go_to_disk_past_a_workers_share_and_change_nothing(
    stack, monkeypatch, tmp_path
):
    layers = [{f"nb{n}": make_pipeline(PCA(3), GaussianNB(var_smoothing=n)) for n in (1, 2)}]
    expected = stack(layers).test_predictions()
    monkeypatch.setattr(node, "SHARED_BYTES", 1000)
    with local_client(1, 1) as own:
        rows = own.submit(Prepared, [], np.ones(1000), [], [])
        assert rows.result().train.sum() == 1000
        assert [*own.run(lambda dask_worker: len(dask_worker.data.slow)).values()] == [1]
        found = stack(layers, client=own, store=tmp_path / "other").test_predictions()
    np.testing.assert_array_equal(found, expected)


def test_tasks_carry_references_and_never_the_table(stack, client, monkeypatch):
    sizes, submit = [], client.submit

    def measuring(*arguments, **options):
        sizes.append(len(cloudpickle.dumps(arguments)))
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", measuring)
    stack([{"a": GaussianNB(), "b": Probe()}], make_frame(50_000), test=None)
    assert len(sizes) > 10
    assert max(sizes) < 50_000
