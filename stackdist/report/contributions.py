"""What each member adds to a blend, and how alike their errors are.

Only a refit could say what a learner would do without a member. So the blend here is the best
weighted mean of the member's own and earlier layers, by log loss or squared error.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from stackdist.report.mixing import Mixer
from stackdist.report.recorded import Recorded
from stackdist.tables.judge import standard_error
from stackdist.tables.probabilities import FLOOR

MOST_ROWS, MOST_CELLS, MOST_FOLDS = 100_000, 3_000_000, 10
AFFORDABLE = 0.001  # of the loss


class Contributions:
    def __init__(self, run: Recorded) -> None:
        self._run, folds = run, run.judge.folds
        self.names = [name for name in run.predictors if name != run.stack["name"]]
        self._layers = np.array([run.members[name]["layer"] for name in self.names])
        count = min(MOST_ROWS, max(1000, MOST_CELLS // (len(self.names) or 1)))
        rows = folds.rows[run.weights(folds.rows) > 0]
        self.sampled = len(rows) > count
        self.rows = np.sort(np.random.default_rng(0).permutation(rows)[:count])
        chosen = folds.splits[:: math.ceil(len(folds) / MOST_FOLDS)]
        splits = [(self._places(train), self._places(valid)) for train, valid in chosen]
        self._splits = [(train, valid) for train, valid in splits if len(train) and len(valid)]

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = {}
        for layer in np.unique(self._layers) if self._splits else ():
            if (allowed := self._layers <= layer).sum() < 2:
                continue
            weights = self._first if layer == 1 else self._mixer.weights(allowed)
            whole = self._losses(weights)
            for place in np.flatnonzero(self._layers == layer):
                less = self._mixer.weights(allowed & (np.arange(len(allowed)) != place), weights)
                rise = (whole if np.array_equal(less, weights) else self._losses(less)) - whole
                figures = whole[0] + rise[0], rise[0], standard_error(rise[1:])
                rows[self.names[place]] = layer, weights[:, place].mean(), *figures
        columns = ["layer", "weight", "loss_without", "adds", "error"]
        table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="member"), columns)
        return table.astype({"error": float}).sort_values("adds", ascending=False, kind="stable")

    @cached_property
    def likeness(self) -> pd.DataFrame:
        """The correlation of residuals; or, within classes, of the true class's probabilities.

        Across classes, any two members would agree that a rare one is hard.
        """
        names, strata = pd.Index(self.names, name="member"), self._run.dataset.strata[self.rows]
        centred, share = self._mixer.values.copy(), self._mixer.share
        for rows in pd.Series(strata).groupby(strata).indices.values():
            centred[rows] -= np.average(centred[rows], 0, share[rows])
        centred *= np.sqrt(share)[:, None]
        with np.errstate(invalid="ignore"):
            centred /= np.linalg.norm(centred, axis=0)
        return pd.DataFrame((centred.T @ centred).clip(-1, 1), names, names.rename(None))

    def dispensable(
        self, candidates: Iterable[Sequence[str]], without: Sequence[str] = ()
    ) -> list[str]:
        """Of some groups in the first layer, those that its blend can afford to lose together.

        Two twins add nothing each, and much between them, so they are taken out in turn.
        """
        allowed, gone = (self._layers == 1) & ~np.isin(self.names, without), list[str]()
        if allowed.sum() < 2 or not self._splits:
            return gone
        weights, rows = self._mixer.weights(allowed, self._first), self._parts[:1]
        most = self._mixer.losses(weights, rows)[0] * (1 + AFFORDABLE)
        for names in candidates:
            if (fewer := allowed & ~np.isin(self.names, names)).any():
                trial = self._mixer.weights(fewer, weights)
                if np.array_equal(trial, weights) or self._mixer.losses(trial, rows)[0] <= most:
                    allowed, weights = fewer, trial
                    gone += names
        return gone

    @cached_property
    def _first(self) -> np.ndarray:
        return self._mixer.weights(self._layers == 1)

    @cached_property
    def _mixer(self) -> Mixer:
        dataset, rows = self._run.dataset, self.rows
        values, y = np.empty((len(rows), len(self.names)), order="F"), dataset.y[rows]
        for column, name in zip(values.T, self.names, strict=True):
            found = self._run.predictions(name)
            if dataset.classes is None:
                column[:] = self._run.errors(found[rows, 0], y)
            else:
                column[:] = found[rows, y].clip(FLOOR)
        return Mixer(values, self._run.weights(rows), self._splits, dataset.classes is not None)

    @cached_property
    def _parts(self) -> list[np.ndarray]:
        """All the validated rows, and then each batch of them."""
        valid = np.unique(np.concatenate([valid for _, valid in self._splits]))
        batches = map(self._places, self._run.judge.batches)
        return [valid, *(batch[np.isin(batch, valid)] for batch in batches)]

    def _losses(self, weights: np.ndarray) -> np.ndarray:
        return self._mixer.losses(weights, self._parts)

    def _places(self, rows: np.ndarray) -> np.ndarray:
        return self.rows.searchsorted(rows[np.isin(rows, self.rows)])
