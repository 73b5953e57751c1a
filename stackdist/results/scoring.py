"""Scores. Every member is scored on the same rows, so that any two can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stackdist.engine.nested import Outer
from stackdist.engine.plan import Plan, State
from stackdist.tables.folds import Folds
from stackdist.tables.metrics import row_losses


@dataclass(frozen=True)
class Scorer:
    """Cross-fitted, on the rows that the last layer covers; with `outers`, nested."""

    plan: Plan
    outers: Sequence[Outer] = ()

    def scores(self, state: State) -> dict[str, float]:
        """Nothing, for a member that failed here or in an outer fold."""
        if not all(s.done for s in [state, *(o.states[state.node.name] for o in self.outers)]):
            return {}
        losses, data = self._losses(state.node.name), self.plan.data
        by_fold = [losses[valid].mean() for _, valid in self._folds.splits]
        scores = {"score": losses[self._folds.covered].mean()}
        if len(by_fold) > 1:
            scores["spread"] = np.std(by_fold)
        codes = data.test.codes if data.test else None
        if state.test and codes is not None and (known := codes >= 0).any():
            scores["test_score"] = row_losses(state.test.array()[known], codes[known]).mean()
        return {name: float(value) for name, value in scores.items()}

    def gain(self, name: str, over: str) -> tuple[float, float]:
        """How much lower one member's loss is than another's, and the paired standard error."""
        gains = (self._losses(over) - self._losses(name))[self._folds.covered]
        return float(gains.mean()), float(gains.std() / np.sqrt(max(1, len(gains) - 1)))

    @property
    def _folds(self) -> Folds:
        return self.plan.data.folds(1 if self.outers else self.plan.stack.node.layer)

    def _losses(self, name: str) -> np.ndarray:
        """(N,), of which only the covered rows have a meaning."""
        codes, oof = self.plan.data.dataset.codes, self.plan.states[name].oof
        if oof and not self.outers:
            return row_losses(oof.array(), codes)
        total, times = np.zeros(len(codes)), np.zeros(len(codes))
        for outer, (_, valid) in zip(self.outers, self._folds.splits, strict=True):
            test = outer.states[name].test
            assert test is not None
            total[valid] += row_losses(test.array(), codes[valid])
            times[valid] += 1
        return total / times.clip(1)
