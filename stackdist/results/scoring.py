"""The scores of a plan's members."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stackdist.engine.nested import Outer
from stackdist.engine.plan import Plan, State
from stackdist.tables.decisions import Decision
from stackdist.tables.judge import Judge, at


@dataclass(frozen=True)
class Scorer:
    """Cross-fitted, on the rows that the last layer covers; with `outers`, nested."""

    plan: Plan
    outers: Sequence[Outer] = ()

    def scores(self, state: State) -> dict[str, Any]:
        """Nothing, for a member that failed here or in an outer fold, or gives features."""
        states = [state, *(outer.states[state.node.name] for outer in self.outers)]
        if state.node.emits or not all(each.done for each in states):
            return {}
        scores, data = self._judge.scores(self._answers(state.node.name)), self.plan.data
        y = None if data.test is None else data.test.y
        if state.test and data.test is not None and y is not None and (known := ~np.isnan(y)).any():
            answers = data.metric.answer(state.test.array()[known], self.decision(state))
            truth = y[known].astype(data.dataset.y.dtype)
            scores["test_score"] = data.metric.score(truth, answers, at(data.test.weights, known))
        return {name: value for name, value in scores.items() if np.isfinite(value)}

    def decision(self, state: State) -> Decision:
        """For new rows: the thresholds that do best on all its out-of-fold predictions."""
        if self.plan.data.metric.needs != "labels":
            return Decision()
        assert state.oof is not None
        rows = self.plan.data.folds(state.node.layer).covered
        return self._judge.decide(state.oof.array()[rows], rows)

    def gain(self, name: str, over: str) -> tuple[float, float | None]:
        """How much better one member scores than another, and the paired standard error."""
        return self._judge.gain(self._answers(name), self._answers(over))

    @cached_property
    def _judge(self) -> Judge:
        data, layer = self.plan.data, 1 if self.outers else self.plan.stack.node.layer
        return Judge(data.dataset, data.metric, data.folds(layer))

    def _answers(self, name: str) -> np.ndarray:
        if self.outers:
            return self._judge.answers(self._nested(name), self._nested_decisions(name))
        state = self.plan.states[name]
        assert state.oof is not None
        known = self.plan.data.folds(state.node.layer).covered
        return self._judge.cross_fitted(state.oof.array(), known)

    def _nested(self, name: str) -> np.ndarray:
        data = self.plan.data
        total, times = np.zeros((len(data.dataset), data.width)), np.zeros((len(data.dataset), 1))
        for outer, (_, valid) in zip(self.outers, self._judge.folds.splits, strict=True):
            test = outer.states[name].test
            assert test is not None
            total[valid] += test.array()
            times[valid] += 1
        return total / times.clip(1)

    def _nested_decisions(self, name: str) -> Iterator[Decision]:
        for outer, (train, _) in zip(self.outers, self._judge.folds.splits, strict=True):
            oof = outer.states[name].oof
            assert oof is not None
            yield self._judge.decide(oof.array()[outer.covered], np.sort(train)[outer.covered])
