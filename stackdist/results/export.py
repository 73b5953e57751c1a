"""A run's predictions as files that `import` reads back, here or in a teammate's store."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stackdist.engine.library.recall import find_run, recalled
from stackdist.engine.members import as_names, matching
from stackdist.engine.worker.split import Split
from stackdist.errors import InputError, cause, listing, suggestion
from stackdist.store.store import Store
from stackdist.tables.columns import row_ids
from stackdist.tables.predictions import write_predictions

FORMATS = ("csv", "parquet", "npz")


def export(
    store: Store,
    run: str | None,
    folder: str | Path,
    format: str,
    patterns: Sequence[str] | None,
    overwrite: bool,
) -> list[Path]:
    """Write `<member>.oof.<format>` and `<member>.test.<format>` for each member that matches."""
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. {suggestion(format, FORMATS)}")
    record, folder = find_run(store, run), Path(folder).expanduser()
    files = {
        folder / f"{_file_name(member['name'])}.{part}.{format}": (member, part)
        for member in _chosen(record, patterns)
        for part in ("oof", "test")
        if member[part]
    }
    if not overwrite and (there := [str(path) for path in files if path.exists()]):
        raise InputError(f"{listing(there, 3)} would be lost. Choose another folder, or overwrite.")
    data = recalled(store, record)
    folds = [Split(store.entry(name)).folds() for name in record["splits"]]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, (member, part) in files.items():
            entry = store.entry(member[part])
            values, classes = entry.array(), data.dataset.schema.prediction_columns
            if part == "test" and data.test is not None:
                write_predictions(path, values, classes, row_ids(data.test.ids, len(values)), None)
                continue
            own = folds[member["layer"] - 1]
            ids = row_ids(data.dataset.ids, len(values)).iloc[own.covered]
            # An import is not passed off as made on our folds.
            ours = entry.receipt()["facts"].get("folds", "same") == "same"
            labels = own.labels if ours else None
            write_predictions(path, values[own.covered], classes, ids, labels)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written to. {cause(error)} Choose another."
        ) from error
    return list(files)


def _chosen(record: dict[str, Any], patterns: Sequence[str] | None) -> list[dict[str, Any]]:
    """By default the first layer, which is what another stack can build on."""
    finished = {
        member["name"]: member
        for member in record["members"]
        if not (member["failure"] or member["skipped"] or member["features"])
    }
    if patterns is None:
        return [member for member in finished.values() if member["layer"] == 1]
    chosen: dict[str, Any] = {}
    for pattern in as_names(patterns):
        if not (names := matching(pattern, finished)):
            raise InputError(f"The run has no member {pattern!r}. {suggestion(pattern, finished)}")
        chosen |= {name: finished[name] for name in names}
    return list(chosen.values())


def _file_name(name: str) -> str:
    """
    >>> _file_name("../knn 4")
    '%2E.%2Fknn%204'
    """
    escaped = re.sub(r"[^\w.@+-]", lambda found: quote(found[0], safe=""), name)
    return re.sub(r"^[.-]", lambda found: f"%{ord(found[0]):X}", escaped)
