"""`stored` members: this store's imports, and the first layers of its finished runs.

A fitted member's `origin` is kept in the record of every run that uses it. It says what the member
read, so that it is taken only while those columns are as they were.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from scipy import sparse

from stackdist.engine import ingredients
from stackdist.engine.data import Data
from stackdist.engine.library.imports import IF_NOT_LEAKED, as_given, registered
from stackdist.engine.members import matching
from stackdist.engine.nodes import Given, Node
from stackdist.errors import InputError, listing, suggestion
from stackdist.store.keys import digest
from stackdist.store.store import IMPORTS, RUNS

Candidate = tuple[str, Callable[[], Given]]  # The function's InputError is why it is left out.


def identity(node: Node, data: Data) -> str:
    """Equal for the same first-layer member, whether it is fitted now or was stored.

    So it is whatever `METHOD` was: fits that are made in a newer way replace the earlier ones.
    """
    if node.given is None:
        inputs, fold = (
            [data.tables[node.view.table].train.content(node.view.columns)],
            data.fold_digests()[0],
        )
        made_of = ingredients.of_fit(node.description, inputs, data.target_digest, fold)
        return digest(made_of | {"method": 1})
    return node.given.origin["identity"] if node.given.origin else node.given.oof.content


def test_content(columns: Sequence[Any] | None, joined: bool, data: Data) -> str:
    """What a member's test predictions were made from. A joined table is known by the ids."""
    if data.main.test is None:
        return ""
    if joined:
        return digest([data.test_ids_digest, data.main.test.content()])
    return data.main.test.content(columns)


def columns_read(node: Node, data: Data) -> list[Any] | None:
    """None for all of a sparse table."""
    features = data.tables[node.view.table].train.features
    if node.view.columns is not None:
        return list(node.view.columns)
    return None if sparse.issparse(features) else list(features.columns)


def stored_members(
    patterns: Sequence[str], have: Sequence[Node], taken: set[str], data: Data, notes: list[str]
) -> list[Node]:
    """Those that match and are not among `have`, in an order that later runs will repeat."""
    own = {identity(node, data) for node in have}
    candidates = [*_imports(data), *_fitted(data, own)]
    _check_patterns(
        patterns, [name for name, _ in candidates] + [n.name for n in have], data, notes
    )
    wanted = {name for each in patterns for name in matching(each, (n for n, _ in candidates))}
    found: dict[str, tuple[str, Given]] = {}
    reasons: dict[str, list[str]] = {}
    for name, make in sorted(candidates, key=lambda candidate: candidate[0]):
        try:
            if name in wanted and (given := make()).oof.content not in own:
                found.setdefault(
                    digest([given.oof.content, given.test and given.test.content]), (name, given)
                )
        except InputError as error:
            reasons.setdefault(str(error), []).append(name)
    notes += [f"Stored {listing(names)} left out: {why}" for why, names in reasons.items()]
    uses = Counter([*taken, *(node.name for node in have), *(name for name, _ in found.values())])
    ordered = sorted(found, key=lambda key: (found[key][0], found[key][1].oof.content, key))
    return [
        Node(name if uses[name] == 1 else f"{name}@{key[:6]}", given=given)
        for key, (name, given) in ((key, found[key]) for key in ordered)
    ]


def _check_patterns(
    patterns: Sequence[str], names: list[str], data: Data, notes: list[str]
) -> None:
    for pattern in patterns:
        if matching(pattern, names):
            continue
        others = data.store.record_files(RUNS) or data.store.record_files(IMPORTS)
        problem = f"No stored member matches {pattern!r} for these rows, target and folds."
        if names:
            problem += f" {suggestion(pattern, names)}"
        elif others:
            problem += " Give the --folds, --seed or [cv] that the store's runs had."
        if not set(pattern) & set("*?["):
            raise InputError(problem)
        notes.append(problem)


def _imports(data: Data) -> Iterator[Candidate]:
    replaced = {record["name"] for record in data.imports}  # by this run's own
    for name, record in registered(data).items():
        if name not in replaced:
            yield name, partial(_import, record, data)


def _import(record: Mapping[str, Any], data: Data) -> Given:
    if record["leaked"]:
        raise InputError(f"Near-perfect predictions count as leaked. {IF_NOT_LEAKED}")
    return as_given(record, data)


def _fitted(data: Data, own: set[str]) -> Iterator[Candidate]:
    origins: dict[str, list[dict[str, Any]]] = {}
    for run in data.store.records(RUNS):
        for member in run["members"] if run["task"] == data.task_digest else ():
            if (origin := member["origin"]) and origin["identity"] not in own:
                columns = run["features"][origin["table"]]
                table = origin["route"]["table"]
                joined = {name: side for name, side in run["joined"].items() if name == table}
                more = {"columns": columns, "joined": joined}
                origins.setdefault(origin["identity"], []).append(origin | more)

    for newest_first in origins.values():
        yield newest_first[0]["name"], partial(_still_valid, newest_first, data)


def _still_valid(origins: Sequence[dict[str, Any]], data: Data) -> Given:
    origin, columns, schema = origins[0], origins[0]["columns"], data.dataset.schema
    if joined := bool(origin["joined_on"]):
        gone = [name for name in columns if name in schema.left_out]
    else:
        known = range(schema.sparse_width) if schema.sparse_width else schema.kinds
        gone = [name for name in columns or () if name not in known]
    if gone:
        raise InputError(
            f"The fits read {listing(gone)}, which the table no longer has as features."
        )
    if (
        origin["joined_on"] != data.ids_digest
        if joined
        else data.main.train.content(columns) != origin["table"]
    ):
        raise InputError("The values of the features that the fits read have changed.")
    if data.test is None:
        return Given(data.store.entry(origin["oof"]), None, origin)
    for origin in origins:
        if origin["test_table"] == test_content(columns, joined, data):
            return Given(data.store.entry(origin["oof"]), data.store.entry(origin["test"]), origin)
    raise InputError(
        f"The fits have not predicted {data.test.source}. Run their own recipe with that table, "
        "which costs no fits."
    )
