"""The only code that deletes from a store. It touches nothing but what stackdist itself wrote."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from stackdist.errors import InputError, cause, suggestion
from stackdist.store.bucket_leases import runs_kept_out
from stackdist.store.entries import DAMAGE, MODEL, MODEL_REMOVED, RECEIPT, key_of
from stackdist.store.leases import Unfinished, outline_name, runs_held_still
from stackdist.store.sealing import unsealed
from stackdist.store.store import IMPORTS, RUNS, Store

KEEP_MODELS = {"all": (), "used": ("unused",), "none": ("used", "unused")}  # and what goes
_ENTRY = re.compile(r"[0-9a-f]{64}/[0-9a-f]{16}-[0-9a-f]{8}")


@dataclass(frozen=True)
class Garbage:
    runs: int
    imports: int
    entries: int
    models: int
    bytes: int
    live_runs: int  # which were spared


def collect(
    store: Store,
    *,
    delete: bool,
    keep_last: int | None = None,
    keep_models: str = "all",
    imports: Collection[str] = (),
) -> Garbage:
    """Find the named imports, old runs and entries that nothing uses, and perhaps `delete` them."""
    with _exclusive(store) as unfinished:
        finished, place = store.record_files(RUNS), store.place
        old, kept = finished[keep_last:] if keep_last is not None else [], finished[:keep_last]
        old += [run.name for run in unfinished if _is_old(run, kept, keep_last)]
        named = _named_imports(store, imports)
        records = [*kept, *(file for file in store.record_files(IMPORTS) if file not in named)]
        # Read as text, so that even a damaged record keeps its entries.
        used = {name for r in records for name in _ENTRY.findall(place.read(r).decode("latin-1"))}
        resumable = [run for run in unfinished if run.name not in old]
        entries = list(_unused(store, used, resumable))
        models = _models(store, filter(None, map(store.read_record, kept)), keep_models, resumable)
        outlines = [outline_name(PurePosixPath(name).stem) for name in old]
        going = [*filter(place.exists, outlines), *old, *named]
        freed = sum(store.each(place.size, [*going, *entries, *models]))
        live = sum(run.live for run in unfinished)
        if delete:
            _delete(store, going, entries, models, idle=not live)
    return Garbage(len(old), len(named), len(entries), len(models), freed, live)


def drop_models(store: Store, record: Mapping[str, Any], keep_models: str) -> None:
    """As a run ends, remove its models, less those to be kept and those that other stacks use."""
    with _exclusive(store) as unfinished:
        others = [run["models"]["used"] for run in store.records(RUNS)]
        needed = {name for used in others if used != record["models"]["used"] for name in used}
        models = _models(store, [record], keep_models, unfinished, needed)
        _delete(store, [], [], models, idle=False)


@contextlib.contextmanager
def _exclusive(store: Store) -> Iterator[list[Unfinished]]:
    try:
        with (runs_kept_out if store.root.is_bucket else runs_held_still)(store.root) as unfinished:
            yield unfinished
    except OSError as error:
        raise InputError(
            f"The store {store.root} cannot be cleaned. {cause(error)} That needs the right to "
            "write there, and a file system with locks."
        ) from error


def _is_old(run: Unfinished, kept: Sequence[str], keep_last: int | None) -> bool:
    """A stopped run counts as recent, and can be resumed, until enough have finished since."""
    later = sum(PurePosixPath(file).stem > PurePosixPath(run.name).stem for file in kept)
    return not run.live and keep_last is not None and later >= keep_last


def _named_imports(store: Store, names: Collection[str]) -> list[str]:
    found = {file: store.read_record(file).get("name") for file in store.record_files(IMPORTS)}
    known = sorted(set(filter(None, found.values())))
    for name in names:
        if name not in known:
            hint = suggestion(name, known) if known else "It has none."
            raise InputError(f"The store has no import named {name!r}. {hint}")
    return [file for file, name in found.items() if name in names]


def _unused(store: Store, used: set[str], unfinished: Sequence[Unfinished]) -> Iterator[str]:
    live = any(run.live for run in unfinished)
    keys = {key for run in unfinished for key in run.keys}
    receipts = set(store.place.glob(f"entries/*/*/{RECEIPT}"))
    for folder in store.place.glob("entries/*/*"):
        name = folder.removeprefix("entries/")
        if name in used or not _ENTRY.fullmatch(name):
            continue
        if f"{folder}/{RECEIPT}" not in receipts:
            if not live:  # Or it may be being written.
                yield folder
        elif key_of(name) not in keys and not (unfinished and _awaited(store, folder, keys, live)):
            yield folder


def _awaited(store: Store, folder: str, keys: set[str], live: bool) -> bool:
    """A run cannot know the key of a table's block, or of test predictions, in advance."""
    with contextlib.suppress(*DAMAGE, LookupError, TypeError):
        made_of = unsealed(store.place.read(f"{folder}/{RECEIPT}"), RECEIPT)["ingredients"]
        return live if made_of["kind"] == "block" else key_of(made_of["fit"]) in keys
    return False


def _models(
    store: Store,
    records: Iterable[Mapping[str, Any]],
    keep: str,
    unfinished: Sequence[Unfinished],
    needed: Collection[str] = (),
) -> list[str]:
    going, staying = set[str](), set(needed)
    for record in records:
        for use, names in record["models"].items():
            (going if use in KEEP_MODELS[keep] else staying).update(filter(_ENTRY.fullmatch, names))
    keys = {key for run in unfinished if run.live for key in run.keys}
    files = [f"entries/{name}/{MODEL}" for name in going - staying if key_of(name) not in keys]
    return list(itertools.compress(files, store.each(store.place.exists, files)))


def _delete(
    store: Store, records: Sequence[str], entries: Sequence[str], models: Sequence[str], idle: bool
) -> None:
    """In an order that leaves a sound store if it is cut short."""
    place = store.place

    def remove_model(file: str) -> None:
        place.write({file.removesuffix(MODEL) + MODEL_REMOVED: b""})
        place.remove(file)

    for files in (records, [f"{folder}/{RECEIPT}" for folder in entries], entries):
        store.each(place.remove, files)
    if idle:  # A live task may be about to make its attempt in the key's folder.
        keys = {folder.rpartition("/")[0] for folder in entries}
        store.each(lambda key: place.glob(f"{key}/*") or place.remove(key), keys)
    store.each(remove_model, models)
