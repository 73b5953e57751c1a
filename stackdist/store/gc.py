"""The only code that deletes from a store. It touches nothing but what stackdist itself wrote."""

import contextlib
import json
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackdist.errors import InputError, cause, suggestion
from stackdist.store.entries import MODEL, MODEL_REMOVED, RECEIPT
from stackdist.store.folder import IMPORTS, MARKER, RUNS, Store, size
from stackdist.store.leases import Unfinished, runs_held_still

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
        finished = store.record_paths(RUNS)
        old, kept = finished[keep_last:] if keep_last is not None else [], finished[:keep_last]
        old += [run.path for run in unfinished if _is_old(run, kept, keep_last)]
        named = _named_imports(store, imports)
        records = [*kept, *(path for path in store.record_paths(IMPORTS) if path not in named)]
        # Read as text, so that even a damaged record keeps its entries.
        used = {name for r in records for name in _ENTRY.findall(r.read_text(errors="replace"))}
        resumable = [run for run in unfinished if run.path not in old]
        entries = list(_unused(store, used, resumable))
        models = _models(store, (store.read_record(path) for path in kept), keep_models, resumable)
        freed = sum(map(size, [*old, *named, *entries, *models]))
        live = sum(run.live for run in unfinished)
        if delete:
            _delete([*old, *named], entries, models, idle=not live)
    return Garbage(len(old), len(named), len(entries), len(models), freed, live)


def drop_models(store: Store, record: Mapping[str, Any], keep_models: str) -> None:
    """As a run ends, remove its models, less those to be kept and those that other stacks use."""
    with _exclusive(store) as unfinished:
        others = [run.get("models", {}).get("used", []) for run in store.records(RUNS)]
        needed = {name for used in others if used != record["models"]["used"] for name in used}
        _delete([], [], _models(store, [record], keep_models, unfinished, needed), idle=False)


@contextlib.contextmanager
def _exclusive(store: Store) -> Iterator[list[Unfinished]]:
    try:
        with runs_held_still(store.root / MARKER) as unfinished:
            yield unfinished
    except OSError as error:
        raise InputError(
            f"The store {store.root} cannot be cleaned. {cause(error)} That needs the right to "
            "write there, and a file system with locks."
        ) from error


def _is_old(run: Unfinished, kept: Sequence[Path], keep_last: int | None) -> bool:
    """A stopped run counts as recent, and can be resumed, until enough have finished since."""
    later = sum(path.stem > run.path.stem for path in kept)
    return not run.live and keep_last is not None and later >= keep_last


def _named_imports(store: Store, names: Collection[str]) -> list[Path]:
    found = {path: store.read_record(path).get("name") for path in store.record_paths(IMPORTS)}
    known = sorted(set(filter(None, found.values())))
    for name in names:
        if name not in known:
            hint = suggestion(name, known) if known else "It has none."
            raise InputError(f"The store has no import named {name!r}. {hint}")
    return [path for path, name in found.items() if name in names]


def _unused(store: Store, used: set[str], unfinished: Sequence[Unfinished]) -> Iterator[Path]:
    live = any(run.live for run in unfinished)
    keys = {key for run in unfinished for key in run.keys}
    for path in store.root.glob("entries/*/*"):
        name = f"{path.parent.name}/{path.name}"
        if name in used or not _ENTRY.fullmatch(name):
            continue
        if not (path / RECEIPT).exists():
            if not live:  # Or it may be being written.
                yield path
        elif path.parent.name not in keys and not (keys and _fit_key(path) in keys):
            yield path


def _fit_key(path: Path) -> str | None:
    """Whose test predictions an entry holds. A run cannot know their key before the fit's done."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads((path / RECEIPT).read_bytes())["ingredients"]["fit"].partition("/")[0]
    return None


def _models(
    store: Store,
    records: Iterable[Mapping[str, Any]],
    keep: str,
    unfinished: Sequence[Unfinished],
    needed: Collection[str] = (),
) -> list[Path]:
    going, staying = set[str](), set(needed)
    for record in records:
        for use, names in record.get("models", {}).items():
            (going if use in KEEP_MODELS[keep] else staying).update(filter(_ENTRY.fullmatch, names))
    keys = {key for run in unfinished if run.live for key in run.keys}
    paths = [store.root / "entries" / name / MODEL for name in going - staying]
    return [path for path in paths if path.exists() and path.parts[-3] not in keys]


def _delete(
    records: Sequence[Path], entries: Sequence[Path], models: Sequence[Path], idle: bool
) -> None:
    """In an order that leaves a sound store if it is cut short."""
    for path in records:
        path.unlink()
    for path in entries:
        (path / RECEIPT).unlink(missing_ok=True)
        shutil.rmtree(path)
        if idle:  # A live task may be about to make its attempt in the key's folder.
            with contextlib.suppress(OSError):
                path.parent.rmdir()
    for path in models:
        path.with_name(MODEL_REMOVED).touch()
        path.unlink()
