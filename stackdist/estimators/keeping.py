"""The estimators' fits in a store: each fold's predictions, and the model of all the rows."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sklearn import get_config

from stackdist.engine import ingredients
from stackdist.engine.worker.plain import Part, Rows
from stackdist.errors import InputError, cause
from stackdist.store.describe import SETTINGS, Description
from stackdist.store.entries import PREDICTIONS, commit
from stackdist.store.keys import array_digest, digest
from stackdist.store.pickles import dumps
from stackdist.store.store import Store
from stackdist.tables.folds import REFIT


class Keeper:
    def __init__(self, store: Store, parts: Sequence[Part], rows: Rows) -> None:
        self._store = store
        settings = {name: get_config()[name] for name in SETTINGS}
        try:
            self._members = [_described([p.estimator, p.params, settings]) for p in parts]
            # Equal members with no seed are different draws.
            self._members = [
                each | {"twin": self._members[:place].count(each)}
                for place, each in enumerate(self._members)
            ]
            self._data = digest(_described([rows.X, *vars(rows.target).values()]))
        except Exception as error:
            raise InputError(
                f"A member or X cannot be pickled, which a store needs. {cause(error)} Create "
                "locks and open files inside fit, or leave out store=."
            ) from error
        self._methods = [part.method for part in parts]
        self._folds = [digest([*map(array_digest, split)]) for split in rows.splits]

    def find(self, folds: Sequence[int]) -> dict[tuple[int, int], Any]:
        """By the part's place and the fold."""
        wanted = ((place, fold) for place in range(len(self._members)) for fold in folds)
        entries = {key: self._store.find(self._key(*key), key[1] == REFIT) for key in wanted}
        return {k: e.model() if k[1] == REFIT else e.array() for k, e in entries.items() if e}

    def add(self, place: int, fold: int, result: Any) -> None:
        if fold == REFIT:
            commit(self._store.root, self._key(place, fold), {}, model=_pickled(result))
        else:
            commit(self._store.root, self._key(place, fold), {PREDICTIONS: result})

    def _key(self, place: int, fold: int) -> ingredients.Ingredients:
        asked = None if fold == REFIT else [self._folds[fold], self._methods[place]]
        return ingredients.of_estimator(self._members[place], self._data, asked)


@contextmanager
def kept(folder: Any, parts: Sequence[Part], rows: Rows) -> Iterator[Keeper]:
    with Store(folder).in_use() as store:
        keeper = Keeper(store, parts, rows)
        store.create()
        yield keeper


def _described(values: list[Any]) -> dict[str, Any]:
    description = Description()
    return {"estimator": description.value(values), **description.needs()}


def _pickled(model: Any) -> bytes:
    """By name where it can be, so that it loads as the user's own class and not as a copy."""
    try:
        return pickle.dumps(model, 5)
    except (pickle.PicklingError, AttributeError):
        return dumps(model)
