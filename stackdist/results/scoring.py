"""Scores. Every member is scored on the same rows, so that any two can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackdist.engine.nested import Outer
from stackdist.engine.plan import Plan, State
from stackdist.tables.decisions import Decision
from stackdist.tables.folds import Folds

_MOST_BATCHES = 50


@dataclass(frozen=True)
class Scorer:
    """Cross-fitted, on the rows that the last layer covers; with `outers`, nested."""

    plan: Plan
    outers: Sequence[Outer] = ()

    def scores(self, state: State) -> dict[str, float]:
        """Nothing, for a member that failed here or in an outer fold, or gives features."""
        states = [state, *(outer.states[state.node.name] for outer in self.outers)]
        if state.node.emits or not all(each.done for each in states):
            return {}
        answers, data = self._answers(state.node.name), self.plan.data
        scores = {"score": self._score(answers, self._folds.covered)}
        by_fold = np.array([self._score(answers, valid) for _, valid in self._folds.splits])
        if np.isfinite(by_fold).sum() > 1:
            scores["spread"] = np.nanstd(by_fold)
        y = None if data.test is None else data.test.y
        if state.test and data.test is not None and y is not None and (known := ~np.isnan(y)).any():
            answers = data.metric.answer(state.test.array()[known], self.decision(state))
            truth = y[known].astype(data.dataset.y.dtype)
            scores["test_score"] = data.metric.score(truth, answers, _at(data.test.weights, known))
        return {name: float(value) for name, value in scores.items() if np.isfinite(value)}

    def decision(self, state: State) -> Decision:
        """For new rows: the thresholds that do best on all its out-of-fold predictions."""
        if self.plan.data.metric.needs != "labels":
            return Decision()
        assert state.oof is not None
        rows = self.plan.data.folds(state.node.layer).covered
        return self._decide(state.oof.array()[rows], rows)

    def gain(self, name: str, over: str) -> tuple[float, float | None]:
        """How much better one member scores than another, and the paired standard error.

        That comes from batches of rows: whole groups, or spans of time, where there are such.
        """
        ours, theirs, rows = self._answers(name), self._answers(over), self._folds.covered
        sign = 1 if self.plan.data.metric.greater_is_better else -1
        gain, *gains = (
            sign * self._score(ours, each) - sign * self._score(theirs, each)
            for each in [rows, *self._batches(rows)]
        )
        gains = [each for each in gains if np.isfinite(each)]
        if len(gains) < 2:
            return gain, None
        once, twice = (self._score(ours, np.tile(rows[:1000], times)) for times in (1, 2))
        is_sum = once != 0 and np.isclose(twice, 2 * once)  # The user's metric need not be a mean.
        return gain, float(np.std(gains) / np.sqrt(len(gains) - 1)) * (len(gains) if is_sum else 1)

    @property
    def _folds(self) -> Folds:
        return self.plan.data.folds(1 if self.outers else self.plan.stack.node.layer)

    def _batches(self, rows: np.ndarray) -> list[np.ndarray]:
        dataset = self.plan.data.dataset
        strata, rule = dataset.strata[rows], dataset.rule.take(rows)
        second_commonest = np.sort(np.bincount(strata))[-2:][0]
        count = int(np.clip(min(len(rows) // 5, second_commonest // 2), 2, _MOST_BATCHES))
        try:
            parts = rule.parts(strata, count, 0)
        except ValueError:
            return []
        return [rows[parts == number] for number in np.unique(parts)]

    def _score(self, answers: np.ndarray, rows: np.ndarray) -> float:
        dataset = self.plan.data.dataset
        return self.plan.data.metric.score(
            dataset.y[rows], answers[rows], _at(dataset.weights, rows)
        )

    def _decide(self, predictions: np.ndarray, rows: np.ndarray) -> Decision:
        dataset = self.plan.data.dataset
        return self.plan.data.metric.decide(
            dataset.y[rows], predictions, _at(dataset.weights, rows)
        )

    def _answers(self, name: str) -> np.ndarray:
        """What the metric takes, for all N rows. Only the covered ones have a meaning.

        A fold's labels come from thresholds that were chosen on its training rows.
        """
        data, state = self.plan.data, self.plan.states[name]
        assert state.oof is not None
        predictions = self._nested(name) if self.outers else state.oof.array()
        if data.metric.needs != "labels":
            return data.metric.answer(predictions, Decision())
        labels, known = np.zeros(len(predictions), np.intp), data.folds(state.node.layer).covered
        for fold, (train, valid) in enumerate(self._folds.splits):
            if self.outers:
                outer = self.outers[fold]
                oof = outer.states[name].oof
                assert oof is not None
                decision = self._decide(oof.array()[outer.covered], np.sort(train)[outer.covered])
            else:
                rows = train[np.isin(train, known)]
                decision = self._decide(predictions[rows], rows)
            labels[valid] = decision.labels(predictions[valid])
        return labels

    def _nested(self, name: str) -> np.ndarray:
        data = self.plan.data
        total, times = np.zeros((len(data.dataset), data.width)), np.zeros((len(data.dataset), 1))
        for outer, (_, valid) in zip(self.outers, self._folds.splits, strict=True):
            test = outer.states[name].test
            assert test is not None
            total[valid] += test.array()
            times[valid] += 1
        return total / times.clip(1)


def _at(weights: np.ndarray | None, rows: Any) -> np.ndarray | None:
    return None if weights is None else weights[rows]
