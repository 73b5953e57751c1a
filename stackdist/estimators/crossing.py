"""The estimators' fits as tasks: those that the store lacks, grouped by the work they share."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from stackdist.engine import costs, sharing
from stackdist.engine.worker import plain, traits
from stackdist.engine.worker.plain import Part, Rows
from stackdist.tables.folds import REFIT

if TYPE_CHECKING:
    from stackdist.estimators.keeping import Keeper

Task = tuple[int, list[list[int]]]  # a fold, and families of parts with the same transformers


def cross_fit(
    parts: Sequence[Part], rows: Rows, store: Any, client: Any, n_jobs: int | None, verbose: int
) -> tuple[list[Any], list[np.ndarray]]:
    """Each part fitted on all rows, and its mean out-of-fold prediction for every row."""
    folds = [REFIT, *range(len(rows.splits))]
    with ExitStack() as stack:
        keeper: Keeper | None = None
        if store is not None:
            from stackdist.estimators.keeping import kept  # Zarr is slow to import.

            keeper = stack.enter_context(kept(store, parts, rows))
        found = keeper.find(folds) if keeper else {}
        missing = [(i, fold) for i in range(len(parts)) for fold in folds if (i, fold) not in found]
        for (fold, families), results in _results(missing, parts, rows, client, n_jobs, verbose):
            for place, result in zip((i for each in families for i in each), results, strict=True):
                found[place, fold] = result
                if keeper:
                    keeper.add(place, fold, result)
    means = [_mean([found[i, fold] for fold in folds[1:]], rows) for i in range(len(parts))]
    return [found[i, REFIT] for i in range(len(parts))], means


def _results(
    missing: Sequence[tuple[int, int]],
    parts: Sequence[Part],
    rows: Rows,
    client: Any,
    n_jobs: int | None,
    verbose: int,
) -> Iterator[tuple[Task, list[Any]]]:
    """As they finish, so that the store has each before the next can fail."""
    if not missing:
        return

    def planned(workers: int) -> tuple[list[Task], list[tuple]]:
        tasks = _tasks(missing, parts, workers)
        return tasks, [
            (number, fold, [[parts[i] for i in each] for each in families])
            for number, (fold, families) in enumerate(tasks)
        ]

    with ExitStack() as stack:
        if client is None:
            tasks, calls = planned(effective_n_jobs(n_jobs))
            # Not every joblib back end can hand results over one by one.
            streams = get_active_backend()[0].supports_return_generator
            form = "generator_unordered" if streams else "list"
            parallel = Parallel(n_jobs, verbose=verbose, return_as=form)
            done: Iterable = parallel(delayed(plain.run)(rows, *call) for call in calls)
        else:
            from stackdist.engine.cluster.attached import connected
            from stackdist.engine.cluster.mapping import each_on

            client = stack.enter_context(connected(client))
            tasks, calls = planned(sum(client.nthreads().values()))
            done = stack.enter_context(each_on(client, plain.run, rows, calls))
        for number, results in done:
            yield tasks[number], results


def _tasks(missing: Sequence[tuple[int, int]], parts: Sequence[Part], workers: int) -> list[Task]:
    """One worker takes them in scikit-learn's order, which a global seed then follows."""
    signatures = {i: _signatures(i, parts[i]) for i in dict(missing)}
    groups: dict[tuple, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for i, fold in sorted(missing, key=lambda pair: pair[1] != REFIT):
        prefix, family = signatures[i]
        groups[fold, prefix or family][family].append(i)
    # Too few tasks would leave workers idle, which costs more than fitting transformers again.
    pieces = math.ceil(2 * workers / len(groups)) if workers > 1 else 1
    tasks = [
        (fold, some)
        for (fold, _), families in groups.items()
        for start in range(pieces)
        if (some := list(families.values())[start::pieces])
    ]

    def cost(task: Task) -> tuple[float, bool]:
        guesses = (costs.guess(parts[each[0]].estimator, costs.Size()) for each in task[1])
        return sum(each.seconds for each in guesses), task[0] == REFIT

    return sorted(tasks, key=cost, reverse=True) if workers > 1 else tasks


def _signatures(place: int, part: Part) -> tuple[Any, Any]:
    """Its transformers', and its family's. A member that shares nothing has only its place."""
    steps, head = plain.split(part)
    if part.params is not None or traits.draws(steps):
        return None, place
    try:
        shares = traits.is_neighbours(head) or traits.rounds_parameter(head)
        family = sharing.family(steps, head) if shares and not traits.draws(head) else place
        return sharing.prefix(steps), family
    except Exception:  # What cannot be described cannot be shown to be equal.
        return None, place


def _mean(predictions: Sequence[np.ndarray], rows: Rows) -> np.ndarray:
    """Zero in rows that no fold validates. A partition's values keep their type."""
    places = np.concatenate([valid for _, valid in rows.splits])
    values, times = np.concatenate(predictions), np.bincount(places, minlength=len(rows.target.y))
    mean = np.zeros((len(times), *values.shape[1:]), values.dtype if times.max() == 1 else float)
    if times.max() == 1:
        mean[places] = values
        return mean
    np.add.at(mean, places, values)
    return (mean.T / times.clip(1)).T
