"""A finished run's record: what `export`, `stored` members, `plan` and `gc` know of it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stackdist import __version__
from stackdist.engine import ingredients
from stackdist.engine.data import Data, ids_table
from stackdist.engine.explain import fingerprint
from stackdist.engine.library.stored import identity
from stackdist.engine.nested import Outer
from stackdist.engine.plan import Plan, State
from stackdist.results.run import METRIC, MemberResult
from stackdist.store.entries import Entry
from stackdist.store.keys import frame_digest


def run_record(plan: Plan, outers: Sequence[Outer], members: list[MemberResult]) -> dict[str, Any]:
    data, dataset, states = plan.data, plan.data.dataset, list(plan.states.values())
    origins = [s.node.given.origin for s in states if s.node.given and s.node.given.origin]
    inner = [state for outer in outers for state in outer.states.values()]
    used = sorted(set(_used_models(states, members)))
    fits = _names(fit for state in [*states, *inner] for fit in state.fits.values())
    fits += [name for origin in origins for name in origin["models"]]
    return {
        "stackdist": __version__,
        "metric": METRIC,
        "seed": data.seed,
        "target": dataset.target,
        "fold_column": None if dataset.folds is None else dataset.folds.name,
        "dropped": dataset.dropped,
        "columns": dataset.columns,
        "task": data.task_digest,
        "features": {origin["table"]: origin["columns"] for origin in origins}
        | {data.table_digest: list(dataset.features.columns)},
        "table": data.table.entry.name,
        "test_table": data.test_table and data.test_table.entry.name,
        "ids": _ids(data, dataset.ids, len(dataset)),
        "test_ids": data.test and _ids(data, data.test.ids, len(data.test.features)),
        "splits": [data.split(n).entry.name for n in range(1, plan.stack.node.layer + 1)],
        "members": [_member(m, s, data) for m, s in zip(members, states, strict=True) if s.opened],
        "nested": _names(e for each in outers for e in each.data)
        + _names(entry for state in inner for entry in state.entries()),
        "models": {"used": used, "unused": sorted(set(fits) - set(used))},
    }


def _member(member: MemberResult, state: State, data: Data) -> dict[str, Any]:
    return {
        **vars(member),
        "inputs": [each.node.name for each in state.inputs],
        "fingerprint": fingerprint(state),
        "fits": {fold: entry.name for fold, entry in sorted(state.fits.items())},
        "tests": {fold: entry.name for fold, entry in sorted(state.tests.items())},
        "oof": state.oof and state.oof.name,
        "test": state.test and state.test.name,
        "origin": _origin(state, data),
    }


def _origin(state: State, data: Data) -> dict[str, Any] | None:
    if given := state.node.given:
        return {k: v for k, v in (given.origin or {}).items() if k != "columns"} or None
    if state.node.layer > 1 or not state.done:
        return None
    return {
        "name": state.node.name,
        "identity": identity(state.node, data),
        "table": data.table_digest,
        "test_table": data.test_digest,
        "oof": state.oof and state.oof.name,
        "test": state.test and state.test.name,
        "models": _names(state.fits[fold] for fold in state.predicting),
        "entries": _names(state.entries()),  # A run that only blends it keeps its fits from `gc`.
    }


def _used_models(states: Sequence[State], members: Sequence[MemberResult]) -> Iterable[str]:
    """Those that new rows would pass through. A member of weight zero is not used."""
    used = {states[-1].node.name}
    for state, member in zip(states[::-1], members[::-1], strict=True):
        if state.node.name in used:
            yield from (state.fits[fold].name for fold in state.predicting)
            if state.node.given and state.node.given.origin:
                yield from state.node.given.origin["models"]
            weights = member.weights or {each.node.name: 1 for each in state.inputs}
            by_class = {n: [*w.values()] if isinstance(w, dict) else w for n, w in weights.items()}
            used |= {name for name, weight in by_class.items() if np.abs(weight).max() > 1e-9}


def _ids(data: Data, ids: pd.Series | None, n_rows: int) -> str:
    table = ids_table(ids, n_rows)
    return data.store.keep(ingredients.of_table(frame_digest(table)), {}, table=table).name


def _names(entries: Iterable[Entry]) -> list[str]:
    return sorted({entry.name for entry in entries})
