"""A run's record: what a report, `export`, `stored` members, `plan` and `gc` know of it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stackdist import __version__
from stackdist.engine.data import Data
from stackdist.engine.explain import fingerprint
from stackdist.engine.features import MAIN, Rows, Tables
from stackdist.engine.library.stored import columns_read, identity, test_content
from stackdist.engine.nested import Outer
from stackdist.engine.nodes import Node
from stackdist.engine.plan import Plan, State
from stackdist.engine.replay import route
from stackdist.engine.timeline import Timeline
from stackdist.errors import Doubt, Leak
from stackdist.results.run import MemberResult, Run, wish_of
from stackdist.store.entries import Entry
from stackdist.store.keys import digest
from stackdist.tables.folds import REFIT
from stackdist.tables.schema import Schema


def outline(plan: Plan, timeline: Timeline, notes: Sequence[str]) -> dict[str, Any]:
    """What can be said of a run at any moment."""
    data, dataset = plan.data, plan.data.dataset
    known = None if data.test is None else data.test.y
    return {
        "stackdist": __version__,
        "metric": data.metric.name,
        "metric_named": data.metric_named,
        "greater_is_better": data.metric.greater_is_better,
        "seed": data.seed,
        "target": dataset.schema.target,
        "fold_column": None if dataset.folds is None else dataset.folds.name,
        "task": data.task_digest,
        "test_ids": None,
        **{name: entry.name for name, entry in data.id_entries.items()},
        "test_rows": 0 if data.test is None else len(data.test),
        "test_targets": 0 if known is None else int(np.isfinite(known).sum()),
        "splits": [data.split(n).entry.name for n in range(1, plan.stack.node.layer + 1)],
        "doubts": [note for note in notes if isinstance(note, Doubt)],
        "leaks": [note for note in notes if isinstance(note, Leak)],
        "notes": [note for note in notes if not isinstance(note, Doubt)],
        "members": [_so_far(state, data) for state in plan.states.values()],
        "timeline": timeline.to_json(),
    }


def left_out(state: State) -> dict[str, Any]:
    """Why, under the name of the cause."""
    return {
        "failure": None,
        "skipped": None,
        "skipped" if state.skipped else "failure": state.failure,
    }


def weights_of(state: State, data: Data) -> dict[str, Any] | None:
    weights = state.done and state.inputs and state.fits[REFIT].receipt()["facts"].get("weights")
    if not weights:
        return None
    if isinstance(weights[0], list):
        classes = data.dataset.schema.prediction_columns.tolist()
        weights = [dict(zip(classes, row, strict=True)) for row in weights]
    return dict(zip([each.node.name for each in state.inputs], weights, strict=True))


def run_record(run: Run, plan: Plan, outers: Sequence[Outer], timeline: Timeline) -> dict[str, Any]:
    members, record = run.members, outline(plan, timeline, run.notes)
    data, states = plan.data, list(plan.states.values())
    origins = [s.node.given.origin for s in states if s.node.given and s.node.given.origin]
    by_view = {state.node.view: state.node for state in states if not state.node.given}
    inner = [state for outer in outers for state in outer.states.values()]
    names = _used(states, members)
    used = sorted(
        {model for state in states if state.node.name in names for model in _models(state)}
    )
    fits = _names(fit for state in [*states, *inner] for fit in state.fits.values())
    fits += [name for origin in origins for name in origin["models"]]
    return record | {
        "verdict": vars(run.verdict),
        "wish": vars(wish_of(data)),
        "decision": vars(run.decision),
        "schema": _schema(data).to_json(),
        "features": {origin["table"]: origin["columns"] for origin in origins}
        | {_content(node, data): columns_read(node, data) for node in by_view.values()},
        "table": data.main.train.entry.name,
        "test_table": data.main.test and data.main.test.entry.name,
        "blocks": {
            rows.entry.name: [name for name, _ in rows.features.blocks]
            for rows in (data.main.train, data.main.test)
            if rows and rows.is_large
        },
        "joined": {table: side for origin in origins for table, side in origin["joined"].items()}
        | {
            t.train.entry.name: _side(t, data) for t in data.tables.values() if t.lookup is not None
        },
        "members": [
            {**so_far, **vars(member), "used": member.name in names}
            | {"origin": _origin(state, data), "route": _route(state, data)}
            for so_far, member, state in zip(record["members"], members, states, strict=True)
        ],
        "nested": _names(e for each in outers for e in each.data)
        + _names(entry for state in inner for entry in state.entries()),
        "models": {"used": used, "unused": sorted(set(fits) - set(used))},
    }


def _schema(data: Data) -> Schema:
    """With the test table's id, which may be a column that the training table lacks."""
    schema, ids = data.dataset.schema, None if data.test is None else data.test.ids
    return schema if schema.id or ids is None else replace(schema, id=str(ids.name))


def _so_far(state: State, data: Data) -> dict[str, Any]:
    node = state.node
    return {
        "name": node.name,
        "layer": node.layer,
        **left_out(state),
        "weights": weights_of(state, data),
        "features": node.emits,
        "family": _family(node),
        "raw": node.inputs.raw and not node.given,
        "inputs": [s.node.name for s in state.inputs] if state.opened else node.inputs.members,
        "fingerprint": fingerprint(state),
        "n_fits": len(state.folds),
        "reused": sorted(state.reused),
        "fits": {fold: entry.name for fold, entry in sorted(state.fits.items())},
        "tests": {fold: entry.name for fold, entry in sorted(state.tests.items())},
        "oof": state.oof and state.oof.name,
        "test": state.test and state.test.name,
    }


def _family(node: Node) -> str:
    """Equal for members that one fit serves, so that dropping only some of them saves nothing."""
    return digest([node.family or node.name, repr(node.view), node.inputs.members])[:12]


def _origin(state: State, data: Data) -> dict[str, Any] | None:
    if given := state.node.given:
        return {
            k: v for k, v in (given.origin or {}).items() if k not in ("columns", "joined")
        } or None
    if state.node.layer > 1 or state.node.emits or not state.done:
        return None
    joined = state.node.view.table != MAIN
    return {
        "name": state.node.name,
        "identity": identity(state.node, data),
        "table": _content(state.node, data),
        "joined_on": joined and data.ids_digest,
        "test_table": test_content(state.node.view.columns, joined, data),
        "route": route(state, data),
        "oof": state.oof and state.oof.name,
        "test": state.test and state.test.name,
        "models": _names(state.fits[fold] for fold in state.predicting),
        "entries": _names(state.entries()),  # A run that only blends it keeps its fits from `gc`.
    }


def _route(state: State, data: Data) -> dict[str, Any] | None:
    """How new rows pass through it. An import has no way."""
    if not state.node.given:
        return route(state, data) if state.done else None
    if not (origin := state.node.given.origin):
        return None
    same = origin["columns"] == list(data.dataset.schema.kinds)  # If so, they need no listing.
    return origin["route"] | ({} if same else {"columns": origin["columns"]})


def _content(node: Node, data: Data) -> str:
    return data.tables[node.view.table].train.content(node.view.columns)


def _side(tables: Tables, data: Data) -> dict[str, Any]:
    """A joined table's rows for new ids."""
    assert tables.lookup is not None
    rows = Rows(data.store, tables.lookup.features, tables.lookup.source)
    ids = data.keep_ids(tables.lookup.ids, len(tables.lookup)).name
    return {"schema": tables.schema.to_json(), "features": rows.entry.name, "ids": ids}


def _models(state: State) -> list[str]:
    origin = state.node.given and state.node.given.origin
    return origin["models"] if origin else [state.fits[fold].name for fold in state.predicting]


def _used(states: Sequence[State], members: Sequence[MemberResult]) -> set[str]:
    """The members that new rows would pass through. One of weight zero is not used."""
    used = {states[-1].node.name}
    for state, member in zip(states[::-1], members[::-1], strict=True):
        if state.node.name in used:
            weights = member.weights or {each.node.name: 1 for each in state.inputs}
            by_class = {n: [*w.values()] if isinstance(w, dict) else w for n, w in weights.items()}
            used |= {name for name, weight in by_class.items() if np.abs(weight).max() > 1e-12}
    return used


def _names(entries: Iterable[Entry]) -> list[str]:
    return sorted({entry.name for entry in entries})
