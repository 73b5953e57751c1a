"""How much a member is likely to add to its layer, judged on the first fold and on no other."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from stackdist.blend import ModelWeights
from stackdist.engine.plan import Plan, State

FIRST = 0
_MOST_ROWS = 20_000
_LEAST_WEIGHT = 0.01
_UNWEIGHTED = 0.25  # A kind that a blend has no use for may yet help a learner.


class Promise:
    """For one layer."""

    def __init__(self, plan: Plan, layer: int) -> None:
        data, nodes = plan.data, (state.node for state in plan.states.values())
        self._kinds = list(dict.fromkeys(n.kind for n in nodes if n.layer == layer and not n.given))
        valid = data.folds(layer).splits[FIRST][1]
        self._rows = slice(None, None, 1 + len(valid) // _MOST_ROWS)
        dataset, valid = data.dataset, valid[self._rows]
        self._y, self._classes = dataset.y[valid], dataset.classes is not None
        weights = None if dataset.weights is None else dataset.weights[valid]
        self._weights = weights if weights is not None and weights.any() else None
        self._answers: dict[State, np.ndarray] = {}
        self._losses: dict[State, float] = {}
        self._blend: dict[State, float] = {}

    def update(self, states: Iterable[State]) -> None:
        """Take in those whose first fold has come."""
        new = [s for s in states if FIRST in s.fits and not s.node.emits and s not in self._blend]
        for state in new:
            found = state.fits[FIRST].array()[self._rows].astype(float)
            if self._classes:  # Log loss reads only the true class.
                right = found[np.arange(len(found)), self._y].clip(max=1)
                found, errors = np.c_[1 - right, right], -np.log(right)
            else:
                errors = (found[:, 0] - self._y) ** 2
            self._answers[state] = found
            self._losses[state] = float(np.average(errors, weights=self._weights))
        if new:
            answers = {state.node.name: found for state, found in self._answers.items()}
            blender = (
                ModelWeights(2, tol=1e-5) if self._classes else ModelWeights(task="regression")
            )
            y = np.ones(len(self._y), int) if self._classes else self._y
            weights = blender.fit(answers, y, self._weights).weights_
            self._blend = dict(zip(self._answers, weights, strict=True))

    def earns(self, state: State) -> bool:
        """Whether a blend has a use for it, as far as is known."""
        return self._blend.get(state, 1) >= _LEAST_WEIGHT

    def hopeless(self, state: State) -> bool:
        """Whether it gets no weight, and a finished member of its kind does better."""
        return not self.earns(state) and any(
            other.done and other.node.kind == state.node.kind and loss < self._losses[state]
            for other, loss in self._losses.items()
        )

    def gain(self, state: State, taken: Counter[str]) -> float:
        """Greater for a kind that is early in the recipe, has weight, and is seldom `taken`."""
        kind = state.node.kind
        weights = [weight for each, weight in self._blend.items() if each.node.kind == kind]
        proven = _UNWEIGHTED + sum(weights) if weights else 1
        return proven / (1 + self._kinds.index(kind)) / (1 + taken[kind]) ** 2
