"""A run as its store knows it, finished or not. Nothing here loads a model or the user's code."""

from functools import cached_property
from typing import Any

import numpy as np

from stackdist.engine.library.recall import by_name, read_run, recalled_dataset
from stackdist.engine.worker.split import Split
from stackdist.errors import InputError
from stackdist.report.verdict import Verdict
from stackdist.store.entries import Entry
from stackdist.store.leases import outline_name
from stackdist.store.root import StoreFault
from stackdist.store.store import RUNS, Store
from stackdist.tables.judge import Judge

Member = dict[str, Any]


class Recorded:
    def __init__(self, store: Store, name: str | None) -> None:
        self.store, self._finished = store.existing(), by_name(store.record_files(RUNS))
        outlines = by_name(store.place.glob(outline_name("[0-9]*")))
        if not (files := self._finished | outlines):
            raise InputError(
                f"The store {store.root} holds no run. Start one with `stackdist run`."
            )
        # A finished run is named after its end, and any other after its start.
        heard = {name: store.read_record(file).get("at", "") for name, file in outlines.items()}
        self.name = name or max(files, key=lambda name: heard.get(name, name))
        self.record, self.partial = read_run(store, files, self.name), self.name in heard
        self.nested = not self.partial and bool(self.record["nested"])
        self.members: dict[str, Member] = {each["name"]: each for each in self.record["members"]}
        self.stack: Member = self.record["members"][-1]
        self.dataset = recalled_dataset(store, self.record)
        self._folds = [Split(store.entry(each)).folds() for each in self.record["splits"]]
        named = self.record["metric"] if self.record["metric_named"] else None
        # By the run's metric; or by the usual loss, if that is the user's own function.
        self.judge = Judge(self.dataset, self.dataset.metric(named), self._folds[-1])
        self.verdict = None if self.partial else Verdict(**self.record["verdict"])
        self.metric = self.judge.metric.name if self.partial else self.record["metric"]
        greater = self.judge.metric.greater_is_better
        self.greater_is_better = greater if self.partial else self.record["greater_is_better"]
        self.loss = "rmse" if self.dataset.classes is None else "log loss"
        self.loss = "rmsle" if self.judge.metric.name == "rmsle" else self.loss
        self.loss_is_metric = bool(named) and (self.judge.metric.usual or self.loss == "rmsle")

    @cached_property
    def predictors(self) -> list[str]:
        """The members that have out-of-fold predictions."""
        return [
            name
            for name, each in self.members.items()
            if each["oof"] and not (each["features"] or each["failure"] or each["skipped"])
        ]

    @cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        """By member: its `score` and `spread`."""
        if self.partial:
            found = {name: self.judge.scores(self.answers(name)) for name in self.predictors}
        else:
            found = {name: self.members[name] for name in self.predictors}
        return {name: each for name, each in found.items() if each.get("score") is not None}

    @cached_property
    def leader(self) -> str | None:
        """The stack; or until that is done, the best member."""
        if self.stack["name"] in self.scores:
            return self.stack["name"]
        choose = max if self.greater_is_better else min
        return choose(self.scores, key=lambda name: self.scores[name]["score"], default=None)

    @cached_property
    def previous(self) -> tuple[str, dict[str, Any]] | None:
        """The name and record of the last run that finished before it."""
        earlier = (name for name in self._finished if name < self.name)
        records = ((name, self.store.read_record(self._finished[name])) for name in earlier)
        return next(((name, record) for name, record in records if record), None)

    def predictions(self, name: str) -> np.ndarray:
        return self.store.entry(self.members[name]["oof"]).array()

    def answers(self, name: str) -> np.ndarray:
        return self.answers_of(self.members[name])

    def answers_of(self, member: Member) -> np.ndarray:
        known = self._folds[min(member["layer"], len(self._folds)) - 1].covered
        return self.judge.cross_fitted(self.store.entry(member["oof"]).array(), known)

    def errors(self, predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A regression's, whose squares make the loss."""
        return np.log1p(predicted.clip(0)) - np.log1p(y) if self.loss == "rmsle" else predicted - y

    def weights(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.dataset.weights is None else self.dataset.weights[rows]

    def facts(self, entry: str) -> dict[str, Any]:
        try:
            return Entry(self.store.root, entry, "").receipt()["facts"]
        except StoreFault as error:
            raise InputError(f"The store's {error} Run the command that made it again.") from error
