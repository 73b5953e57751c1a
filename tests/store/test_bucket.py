import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from servers import S3_KEYS, Processes, free_port, until
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError, StackingClassifier, load
from stackdist.cli import main
from stackdist.store import bucket as buckets
from stackdist.store import bucket_leases
from stackdist.store.entries import commit
from stackdist.store.gc import collect
from stackdist.store.root import Root
from stackdist.store.store import Store

LAYERS = [{"nb": GaussianNB(), "linear": LogisticRegression()}]
KEY, VALUES = {"kind": "example"}, {"predictions": np.arange(6.0).reshape(3, 2)}


def test_a_run_in_a_bucket_is_the_run_in_a_folder(stack, bucket, test, monkeypatch, capfd):
    sent, submit = [], Client.submit
    monkeypatch.setattr(Client, "submit", lambda *a, **k: sent.append(a[2]) or submit(*a, **k))
    run, expected = stack(LAYERS, store=bucket, client=None, workers=2), stack(LAYERS)
    pd.testing.assert_frame_equal(run.test_predictions(), expected.test_predictions())
    np.testing.assert_allclose(load(bucket).predict(test), expected.test_predictions(), atol=1e-6)
    assert stack(LAYERS, store=Path(bucket)).fits_run == 0
    assert main(["export", bucket, "--out", "exported"]) == 0

    place = Store(bucket).place
    files = place.glob("entries/*/*/receipt.json") + place.glob("runs/*")
    said = [*map(place.read, files), *sent, pickle.dumps(run._plan.data.store.root)]
    assert len(files) > 20 < len(sent)
    everything = b"".join(said) + "".join(capfd.readouterr()).encode()
    assert not any(key.encode() in everything for key in S3_KEYS.values())

    assert collect(Store(bucket), delete=True, keep_last=1, keep_models="none").models == 10
    assert stack(LAYERS, store=bucket).fits_run == 0
    collect(Store(bucket), delete=True, keep_last=0)
    assert place.size() == place.size("stackdist.json") > 0


def test_the_estimators_keep_their_fits_in_a_bucket(bucket, train):
    X, y = train.filter(like="x"), train["target"]
    first = StackingClassifier([("nb", GaussianNB())], store=bucket).fit(X, y)
    stored = Store(bucket).place.glob("entries/*/*")
    again = StackingClassifier([("nb", GaussianNB())], store=bucket).fit(X, y)
    assert len(stored) == 6 == len(Store(bucket).place.glob("entries/*/*"))
    np.testing.assert_array_equal(first.predict_proba(X), again.predict_proba(X))


def test_damage_in_a_bucket_is_found_and_named(bucket):
    (store := Store(bucket)).create()
    entry = commit(store.root, KEY, VALUES)
    np.testing.assert_array_equal(store.find(KEY).array(), VALUES["predictions"])
    store.place.write({f"entries/{entry.name}/predictions.zarr/c/0/0": b"other"})
    assert store.find(KEY) is None
    assert "c/0/0 has changed" in store.damaged[entry.name]


def test_a_listing_of_several_pages_is_whole(bucket):
    place = Root.at(bucket).place
    place.write({f"runs/{n:04}.json": b"{}" for n in range(1100)})
    assert (len(place.glob("runs/*.json")), place.size()) == (1100, 2200)


def test_gc_and_runs_keep_each_other_out(bucket, monkeypatch):
    with pytest.raises(KeyboardInterrupt), Store(bucket).in_use() as store:
        store.keep(KEY, VALUES)
        store.fitting = True
        with pytest.raises(InputError, match="A run is using"):
            collect(Store(bucket), delete=True)
        with monkeypatch.context() as later:  # As if it had been killed long ago.
            later.setattr(bucket_leases, "DEAD_SECONDS", -5)
            assert collect(Store(bucket), delete=False).live_runs == 0
        raise KeyboardInterrupt
    assert collect(Store(bucket), delete=True).entries == 0

    def look_up():
        with Store(bucket).in_use() as other:
            other.find(KEY)

    with bucket_leases.runs_kept_out(Root.at(bucket)):
        (run := threading.Thread(target=look_up)).start()
        until(lambda: len(store.place.glob("unfinished/*.keys")) == 2)
        run.join(0.5)
        assert run.is_alive()
    run.join(10)
    assert not run.is_alive()


def test_a_worker_without_keys_is_named(stack, bucket):
    with pytest.raises(InputError, match=r"worker at .* cannot read the store .* its own"):
        stack(LAYERS, store=bucket)


def test_wrong_keys_a_wrong_bucket_and_no_server_are_refused(bucket, monkeypatch):
    with pytest.raises(InputError, match="no bucket 'absent'"):
        Store("s3://absent/store")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-right-one")
    with pytest.raises(InputError, match=r"signature.* the keys") as refusal:
        Store(bucket)
    assert "not-the-right-one" not in str(refusal.value)
    monkeypatch.setattr(buckets, "ATTEMPTS", 1)
    monkeypatch.setattr(buckets, "SILENCE_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
            with pytest.raises(InputError, match="NETWORK_CONNECTION"):
                Store(bucket)


@pytest.mark.parametrize(
    "url", ["s3://me:hunter2@bucket/a", "s3://b/a?key=hunter2", "gs://b", "s3://"]
)
def test_other_urls_are_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="A store is a folder") as refusal:
        Store(url)
    assert "hunter2" not in str(refusal.value)


def test_a_listing_has_every_page(bucket):
    names = [f"runs/{number:04}.json" for number in range(1100)]
    Store(bucket).create()
    (place := Store(bucket).place).write(dict.fromkeys(names, b""))
    assert place.glob("runs/*.json") == names


def test_a_server_that_has_answered_is_waited_for(s3, processes, tmp_path, monkeypatch):
    port = free_port()
    for name, value in (S3_KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(buckets, "ATTEMPTS", 1)
    with Processes() as first:
        first.s3(tmp_path, port)
        (store := Store("s3://bucket/store")).create()
    with ThreadPoolExecutor(1) as pool:
        marker = pool.submit(store.place.read, "stackdist.json")
        processes.s3(tmp_path, port)
        assert b"format" in marker.result(60)
