import contextlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import zarr
from helpers import flip
from hypothesis import given, settings
from hypothesis import strategies as st

from stackdist import InputError
from stackdist.store.arrays import CHUNK_ROWS
from stackdist.store.entries import commit
from stackdist.store.root import StoreFault
from stackdist.store.sealing import sealed
from stackdist.store.store import Store

KEY = {"kind": "example"}
VALUES = np.random.default_rng(0).random((CHUNK_ROWS + 10, 2), np.float32)


@pytest.fixture
def store():
    store = Store("store")
    store.create()
    return store


def path(entry):
    return Path(entry.root.location, "entries", entry.name)


def test_predictions_are_chunked_checksummed_zarr(store):
    entry = commit(store.root, KEY, {"predictions": VALUES})
    array = zarr.open_array(path(entry) / "predictions.zarr", mode="r")
    assert array.nchunks == 2
    assert "crc32c" in [codec["name"] for codec in array.metadata.to_dict()["codecs"]]
    np.testing.assert_array_equal(store.find(KEY).array(), VALUES)
    assert json.loads(Path("store/stackdist.json").read_text()) == {"format": 1}


def test_no_receipt_no_result(store):
    (path(commit(store.root, KEY, {"predictions": VALUES})) / "receipt.json").unlink()
    assert store.find(KEY) is None
    assert not store.damaged


@pytest.mark.parametrize("name", ["predictions.zarr/c/1/0", "predictions.zarr/zarr.json"])
@pytest.mark.parametrize("harm", [flip, Path.unlink, lambda file: file.write_bytes(b"")])
def test_damage_is_found_and_named(store, name, harm):
    entry = commit(store.root, KEY, {"predictions": VALUES})
    harm(path(entry) / name)
    assert store.find(KEY) is None
    assert name in store.damaged[entry.name]


def test_a_changed_receipt_is_damage(store):
    entry = commit(store.root, KEY, {"predictions": VALUES})
    flip(path(entry) / "receipt.json")
    assert store.find(KEY) is None
    assert entry.name in store.damaged


@pytest.mark.parametrize("name", ["predictions.zarr/c/1/0", "predictions.zarr/zarr.json"])
@pytest.mark.parametrize("harm", [flip, Path.unlink])
def test_damage_after_the_lookup_is_never_read_as_numbers(store, name, harm):
    entry = commit(store.root, KEY, {"predictions": VALUES})
    harm(path(entry) / name)
    with pytest.raises(StoreFault, match=name):
        entry.array()


def test_writers_of_one_key_do_not_collide(store):
    with ThreadPoolExecutor(4) as pool:
        entries = pool.map(lambda n: commit(store.root, KEY, {"predictions": VALUES + n}), range(4))
    for n, entry in enumerate(entries):
        np.testing.assert_array_equal(entry.array(), VALUES + n)


def test_a_folder_of_other_files_is_left_alone():
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    with pytest.raises(InputError, match="not a store"):
        Store("mine")
    with pytest.raises(InputError, match="cannot be used as a store"):
        Store("mine/notes.txt")
    assert {p.name: p.read_text() for p in Path("mine").iterdir()} == {"notes.txt": "keep"}


def test_a_newer_format_is_refused(store):
    Path("store/stackdist.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade stackdist"):
        Store("store")


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.data())
def test_any_other_receipt_is_damage_or_reads_the_same(store, data):
    file = path(entry := store.keep(KEY, {"predictions": VALUES[:3]})) / "receipt.json"
    content = file.read_bytes()
    fields = {name: value for name, value in json.loads(content).items() if name != "checksum"}
    cut, field = data.draw(st.integers(0, len(content))), data.draw(st.sampled_from([*fields]))
    spliced = st.binary(max_size=3).map(lambda new: content[:cut] + new + content[cut + 1 :])
    resealed = JSON.map(lambda value: sealed(fields | {field: value}))
    whole = JSON.map(lambda value: json.dumps(value).encode()) | st.just(b"[" * 100_000)
    file.write_bytes(data.draw(spliced | resealed | whole))
    store.damaged.clear()
    if (found := store.find(KEY)) is None:
        assert entry.name in store.damaged
    else:
        with contextlib.suppress(StoreFault):
            np.testing.assert_equal(found.array(), VALUES[:3])
    file.write_bytes(content)


def test_a_file_that_another_machine_has_just_made_is_found(store, monkeypatch):
    """As on NFS, a name is absent until its folder has been opened."""
    entry, real_open = commit(store.root, KEY, {"predictions": VALUES}), os.open
    key, hidden = path(entry).parent, Path("hidden")
    key.rename(hidden)

    def opening(name, *flags):
        if name == key.parent and hidden.exists():
            hidden.rename(key)
        return real_open(name, *flags)

    monkeypatch.setattr(os, "open", opening)
    np.testing.assert_equal(entry.array(), VALUES)
