"""New rows through a finished run's members, in this process, as its workers predicted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn import config_context

from stackdist.engine.data import Data
from stackdist.engine.features import MAIN
from stackdist.engine.plan import State
from stackdist.engine.worker import family
from stackdist.engine.worker.budget import budget, set_threads
from stackdist.engine.worker.merging import mean_of
from stackdist.engine.worker.searching import count_votes
from stackdist.engine.worker.sources import Held, Stacked, Table, blocks, source_of
from stackdist.engine.worker.split import Split
from stackdist.engine.worker.traits import uses_threads, works_by_row
from stackdist.errors import InputError, StackError, cause
from stackdist.models.neighbours import Vote
from stackdist.store.entries import model_removed
from stackdist.store.pickles import unpack
from stackdist.store.store import Store
from stackdist.tables.features import Features

FEW_ROWS = 100  # joblib takes 10 ms to hear back from threads, which is more than they would save.


def route(state: State, data: Data) -> dict[str, Any]:
    """What a run's record keeps of a fitted member, for `Replay`."""
    node, view = state.node, state.node.view
    return {
        "fits": {fold: state.fits[fold].name for fold in state.predicting},
        "split": data.split(node.layer).entry.name,
        "table": data.tables[view.table].train.entry.name if node.inputs.raw else None,
        "joined": view.table != MAIN,
        "columns": view.columns,
        "fills": view.fills,
        "float32": node.float32,
        "vote": node.vote and vars(node.vote),
        "seed": data.seed,
        "settings": node.description["settings"],
    }


class Replay:
    """One member. Its models are loaded once, and kept."""

    def __init__(self, name: str, route: Mapping[str, Any], store: Store) -> None:
        self._name, self._route, self._split = name, route, Split(store.entry(route["split"]))
        self._table = route["table"] and store.entry(route["table"])
        fits = {} if route["vote"] else route["fits"]
        self._models = {int(fold): self._model(store, entry) for fold, entry in fits.items()}
        self._sizes = {f: (self._split.width, len(self._split.train(f))) for f in self._models}
        models = self._models.values()
        self._threads = (
            cpu_count() if not models or any(uses_threads(m["head"]) for m in models) else 1
        )
        estimators = [each for m in models for each in (*m["steps"], m["head"])]
        set_threads(self._threads, estimators)
        self.takes_any_rows = not route["joined"] and all(map(works_by_row, estimators))

    def predict(self, features: Features, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """From the rows of the table that it reads, and from its inputs' predictions."""
        route, table = self._route, None
        columns = route["columns"] and tuple(route["columns"])
        if self._table:
            table = Table(Held(features), ("",), columns, self._table if route["fills"] else None)
        stacked = Stacked(
            tuple(map(Held, inputs)), features.shape[0], tuple(each.shape[1] for each in inputs)
        )
        rows = source_of(stacked, table)
        try:
            with config_context(**route["settings"]):
                if not route["vote"]:
                    return self._by_models(list(blocks(rows, None, route["float32"])))
                wanted = [(Vote(**route["vote"]), int(fold)) for fold in route["fits"]]
                with budget(self._threads, []):
                    known = Table(self._table, ("",), columns)
                    found = count_votes(wanted, known, rows, self._split, route["seed"])
                return mean_of([np.concatenate(found[each]) for each in wanted])
        except Exception as error:
            raise StackError(
                f"Member {self._name!r} cannot predict these rows. {cause(error)} Give them the "
                "form of the training rows, and use the library versions that fitted it."
            ) from error

    def _by_models(self, read: Sequence[Any]) -> np.ndarray:
        def by_model(fold: int) -> np.ndarray:
            model = self._models[fold]  # It may change its rows in place.
            transformed = (family.transform(model["steps"], block.copy()) for block in read)
            return family.predict_models([model], transformed, *self._sizes[fold])[0]

        with budget(self._threads if read[0].shape[0] > FEW_ROWS else 1, []):
            return mean_of(map(by_model, self._models))

    def _model(self, store: Store, entry: str) -> dict[str, Any]:
        if model_removed(store.root, entry):
            raise InputError(
                f"The models of member {self._name!r} were removed from the store. Run the same "
                "command with these rows as its --test, which fits them again."
            )
        fitted = store.entry(entry, with_model=True)
        try:
            model = fitted.model()
            if "payload" in model:
                unpack(model["payload"])  # The user's modules, which its code may import.
        except Exception as error:
            versions = fitted.receipt()["ingredients"]["libraries"]
            raise InputError(
                f"The model of member {self._name!r} cannot be loaded. {cause(error)} Install "
                f"the libraries that fitted it: {', '.join(map(' '.join, versions.items()))}."
            ) from error
        return model
