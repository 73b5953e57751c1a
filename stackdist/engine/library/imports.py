"""Importing predictions: joined on id, checked against our folds, and kept as probabilities.

Entries are keyed by the files' content, so a file is parsed once however often it is named.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stackdist.engine import ingredients
from stackdist.engine.data import Data, ids_digest, ids_table
from stackdist.engine.library.scores import (
    KINDS,
    as_probabilities,
    assess,
    assess_values,
    checked_columns,
)
from stackdist.engine.members import Member
from stackdist.engine.nodes import Given, Node
from stackdist.errors import Doubt, InputError, suggestion
from stackdist.store.describe import Description
from stackdist.store.entries import PREDICTIONS, Entry
from stackdist.store.keys import digest, file_digest
from stackdist.store.store import IMPORTS
from stackdist.tables.columns import ROW
from stackdist.tables.joins import join
from stackdist.tables.predictions import Predictions, read_predictions

IF_NOT_LEAKED = "If the table really is that easy, import it as trusted."


class OtherRows(InputError):
    """An import's test predictions are for another table."""


def imported_member(name: str, member: Member, data: Data, notes: list[str]) -> list[Node]:
    """Its node, unless it is left out."""
    if data.test is not None and member.test is None:
        raise InputError(
            f"Member {name!r} has no predictions for {data.test.source}. Give them as its `test`."
        )
    record = import_predictions(name, member, data)
    before = registered(data).get(name)
    if before and before["test"] == record["test"] and before["test_table"]:
        record["test_table"] = before["test_table"]  # The same file is still for the same rows.
    try:
        given = as_given(record, data)
    except OtherRows as error:
        raise InputError(
            f"Member {name!r} has the same test predictions as before. {error} Give it this "
            "table's; or, if the rows are the same, forget the earlier import with `stackdist gc "
            "STORE --delete --imports NAME`."
        ) from error
    data.imports.append(record)
    if record["leaked"]:
        notes.append(Doubt(leak_note(name)))
    return [] if record["leaked"] else [Node(name, given=given)]


def leak_note(name: str) -> str:
    return f"{name!r} is near-perfect, so it is left out as leaked. {IF_NOT_LEAKED}"


def import_predictions(name: str, member: Member, data: Data) -> dict[str, Any]:
    """Check and keep them. The record that is returned is what `register` makes known."""
    if member.kind not in KINDS:
        raise InputError(
            f"Member {name!r} has the unknown kind {member.kind!r}. "
            f"{suggestion(str(member.kind), KINDS)}"
        )
    sources = {"oof": member.oof} | ({} if member.test is None else {"test": member.test})
    contents = {part: _content(source, name) for part, source in sources.items()}
    keys = {
        part: ingredients.of_import(
            [contents["oof"], contents[part], part], member.kind, rows(data)
        )
        for part in sources
    }
    found = {part: entry for part, key in keys.items() if (entry := data.store.find(key))}
    entries = found if len(found) == len(keys) else _read(name, member, keys, data)
    facts = entries["oof"].receipt()["facts"]
    if facts["folds"] == "other" and not member.other_folds:
        raise InputError(
            f"{_who(name, member.oof)} was made on other folds than this run's, so it would leak "
            "into the blend. Use its folds here with --fold-column, or have it remade on ours, "
            "which `stackdist export` writes. To accept the leak, set other_folds = true or "
            "--other-folds."
        )
    if data.dataset.classes is None and "test" in entries and not member.trusted:
        oof = entries["oof"].array()[data.folds().covered]
        _check_same_scale(oof, entries["test"].array(), _who(name, member.test))
    return {
        "name": name,
        "rows": rows(data),
        "oof": entries["oof"].name,
        "test": entries["test"].name if "test" in entries else None,
        "test_table": _sketch(data) if "test" in entries else None,
        "folds": facts["folds"],
        "leaked": facts["leaked"] and not member.trusted,
    }


def register(records: list[dict[str, Any]], data: Data) -> list[str]:
    """Make imports known to `stored` members and to `gc`. Returns the names that are replaced."""
    known = registered(data) if records else {}
    for record in records:
        if known.get(record["name"]) != record:
            data.store.add_record(IMPORTS, record)
    return [r["name"] for r in records if known.get(r["name"], r)["oof"] != r["oof"]]


def registered(data: Data) -> dict[str, dict[str, Any]]:
    """The imports for these rows, target and folds, by name."""
    wanted = rows(data)
    return {r["name"]: r for r in data.earlier_imports[::-1] if r["rows"] == wanted}


def rows(data: Data) -> str:
    return digest([data.task_digest, data.ids_digest])


def as_given(record: Mapping[str, Any], data: Data) -> Given:
    """Test predictions are kept by their own ids, and joined to whichever table is predicted."""
    oof = data.store.entry(record["oof"])
    if data.test is None:
        return Given(oof, None)
    if record["test"] is None:
        raise InputError(f"No predictions for {data.test.source} were imported. Import them too.")
    test = data.store.entry(record["test"])
    facts = test.receipt()["facts"]
    if _other_rows(record["test_table"], _sketch(data), joins_on_id=facts["joins_on_id"]):
        raise OtherRows(f"They were imported for other rows than those of {data.test.source}.")
    if facts["ids"] == data.test_ids_digest:
        return Given(oof, test)
    key = ingredients.of_rows(test.name, data.test_ids_digest)
    if joined := data.store.find(key):
        return Given(oof, joined)
    ids = test.table().iloc[:, 0] if facts["has_ids"] else None
    values, n_rows = test.array(), len(data.test)
    who = f"Member {record['name']!r}"
    order = join(ids, len(values), data.test.ids, n_rows, np.arange(n_rows), who, "test")
    return Given(oof, data.store.keep(key, {PREDICTIONS: values[order]}))


def _sketch(data: Data) -> dict[str, Any] | None:
    """Enough of the test table to know it again after some of its columns have changed."""
    return None if data.test is None else {"ids": data.test_ids_digest, "columns": data.test_sample}


def _other_rows(then: Any, now: Any, joins_on_id: bool) -> bool:
    """New ids show in the join. New rows under the same ids, or under none, show only here."""
    if not then or (joins_on_id and then["ids"] != now["ids"]):
        return False
    same = [now["columns"][n] == each for n, each in then["columns"].items() if n in now["columns"]]
    return 2 * sum(same) < len(same)


def _read(name: str, member: Member, keys: Mapping[str, Any], data: Data) -> dict[str, Entry]:
    dataset, covered, who = data.dataset, data.folds().covered, _who(name, member.oof)
    id = None if dataset.ids is None else str(dataset.ids.name)
    file = read_predictions(member.oof, dataset, id, who)
    order = join(file.ids, len(file.values), dataset.ids, len(dataset), covered, who, "training")
    kind = member.kind if dataset.classes is not None else None
    if kind is None and member.kind in ("logits", "ranks"):
        raise InputError(f"{who} holds {member.kind}, and regression needs values. Import those.")
    oof, test, ids = checked_columns(file, order, kind, who), None, None
    if member.test is not None:
        if data.test is not None:
            id = None if data.test.ids is None else str(data.test.ids.name)
        tests = read_predictions(member.test, dataset, id, _who(name, member.test))
        every, ids = np.arange(len(tests.values)), tests.ids
        test = checked_columns(tests, every, kind, _who(name, member.test))
    if kind in ("ranks", "values"):
        oof, test = as_probabilities(oof, test, data)
    verdict = (assess if kind else assess_values)(oof, dataset.y[covered])
    if verdict["backwards"]:
        remedy = "its columns seem to be other classes'. Name each column by its class's label."
        remedy = remedy if kind else "it seems to be on another scale. Give it the target's."
        raise InputError(f"{who} is far worse than guessing, so {remedy}")
    whole = np.full((len(dataset), oof.shape[1]), np.nan, np.float32 if kind else float)
    whole[covered] = oof
    facts = {**verdict, "folds": _compare_folds(file, order, data)}
    entries = {"oof": data.store.keep(keys["oof"], {PREDICTIONS: whole}, facts=facts)}
    if test is not None:
        joins_on_id = ids is not None and ids.name != ROW
        known_by = ids_digest(ids, len(test)) if ids is None or joins_on_id else None
        entries["test"] = data.store.keep(
            keys["test"],
            {PREDICTIONS: test.astype(whole.dtype)},
            table=None if ids is None else ids_table(ids, len(test)),
            facts={"ids": known_by, "has_ids": ids is not None, "joins_on_id": joins_on_id},
        )
    return entries


def _check_same_scale(oof: np.ndarray, test: np.ndarray, who: str) -> None:
    if len(test) >= 10 and (test.max() < oof.min() or test.min() > oof.max()):
        raise InputError(
            f"{who} runs from {test.min():g} to {test.max():g}, and its out-of-fold predictions "
            f"from {oof.min():g} to {oof.max():g}. Put both on the target's scale; or, if they "
            "are, import it as trusted."
        )


def _compare_folds(file: Predictions, order: np.ndarray, data: Data) -> str:
    """Folds are the same if they group the rows alike, whatever they are called."""
    if file.folds is None:
        return "unknown"
    pairs = pd.DataFrame({"theirs": file.folds.to_numpy()[order], "ours": data.folds().labels})
    pairs = pairs.drop_duplicates()
    return "same" if pairs["theirs"].is_unique and pairs["ours"].is_unique else "other"


def _content(source: Any, name: str) -> str:
    if not isinstance(source, str | Path):
        named = getattr(getattr(source, "index", None), "name", None)
        return digest([Description().value(source), str(named)])
    try:
        return file_digest(Path(source).expanduser())
    except OSError as error:
        raise InputError(
            f"{_who(name, source)} cannot be opened: {error.strerror}. Check the path."
        ) from error


def _who(name: str, source: Any) -> str:
    return f"Member {name!r}" + (f" ({source})" if isinstance(source, str | Path) else "")
