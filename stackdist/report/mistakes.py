"""Where one member's out-of-fold predictions go wrong. No table here grows with the rows."""

from functools import cached_property

import numpy as np
import pandas as pd

from stackdist.report.recorded import Recorded
from stackdist.tables.columns import row_ids
from stackdist.tables.probabilities import FLOOR

N_BINS, ROWS_A_BIN, WORST_ROWS, SHOWN_ROWS = 15, 30, 20, 1000


class Mistakes:
    """Of the rows that the run scores, less those of weight zero."""

    def __init__(self, run: Recorded, name: str) -> None:
        self._run, self._name, self._classes = run, name, run.dataset.classes
        covered = run.judge.folds.covered
        self._rows = covered[run.weights(covered) > 0]
        self._y, self._weights = run.dataset.y[self._rows], run.weights(self._rows)
        self._predicted = run.predictions(name)[self._rows]

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """In bins of the second class's probability; or, of more classes, of the likeliest's."""
        said = self._predicted.argmax(1) if self._predicted.shape[1] > 2 else np.ones_like(self._y)
        sure = self._predicted[np.arange(len(said)), said].astype(float)
        variance = self._weights * sure * (1 - sure)
        table = self._binned(sure, observed=self._y == said, error=variance)
        return table.assign(error=np.sqrt(table["error"] / np.bincount(_bins(sure), self._weights)))

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Rows, by their true class down the side, and the one that they were given on top."""
        count = self._predicted.shape[1]
        cells = np.bincount(self._y.astype(int) * count + self._labels, minlength=count**2)
        names = (pd.Index(self._classes, name=name) for name in ("truth", "predicted"))
        return pd.DataFrame(cells.reshape(count, count), *names)

    @cached_property
    def residuals(self) -> pd.DataFrame:
        """The truth less the prediction, in bins of the prediction: its mean, and its range."""
        predicted = self._predicted[:, 0]
        by_bin = pd.Series(self._y - predicted).groupby(_bins(predicted))
        ends = {"low": by_bin.quantile(0.1).to_numpy(), "high": by_bin.quantile(0.9).to_numpy()}
        return self._binned(predicted, residual=self._y - predicted).assign(**ends)

    @cached_property
    def some_rows(self) -> pd.DataFrame:
        """A regression's, at random."""
        rows = np.random.default_rng(0).permutation(len(self._y))[:SHOWN_ROWS]
        predicted = self._predicted[rows, 0]
        return pd.DataFrame({"predicted": predicted, "residual": self._y[rows] - predicted})

    @cached_property
    def worst_rows(self) -> pd.DataFrame:
        worst = np.argsort(-self._losses, kind="stable")[:WORST_ROWS]
        y, predicted = self._y[worst], self._predicted[worst]
        if self._classes is None:
            columns = {"truth": y, "predicted": predicted[:, 0], "residual": y - predicted[:, 0]}
        else:
            columns = {"truth": self._classes[y], "predicted": self._classes[self._labels[worst]]}
            columns["truth_probability"] = predicted[np.arange(len(y)), y].astype(float)
        ids = row_ids(self._run.dataset.ids, len(self._run.dataset)).iloc[self._rows[worst]]
        shares = self._losses[worst] / (self._losses.sum() or 1)
        return pd.DataFrame(columns | {"share_of_loss": shares}, pd.Index(ids))

    @cached_property
    def _losses(self) -> np.ndarray:
        if self._classes is None:
            return self._weights * self._run.errors(self._predicted[:, 0], self._y) ** 2
        truth = self._predicted[np.arange(len(self._y)), self._y].astype(float)
        return self._weights * -np.log(truth.clip(FLOOR, 1))

    @cached_property
    def _labels(self) -> np.ndarray:
        """Those that were scored, under a metric of labels."""
        if self._run.judge.metric.needs == "labels":
            return self._run.answers(self._name)[self._rows]
        return self._predicted.argmax(1)

    def _binned(self, predicted: np.ndarray, **values: np.ndarray) -> pd.DataFrame:
        bins, weights = _bins(predicted), self._weights
        means = {
            name: np.bincount(bins, weights * each) / np.bincount(bins, weights)
            for name, each in {"predicted": predicted, **values}.items()
        }
        return pd.DataFrame(means | {"rows": np.bincount(bins)})


def _bins(values: np.ndarray) -> np.ndarray:
    """From 0, and none empty. Half the edges are quantiles and half evenly spaced, so that a thin
    tail gets bins of its own.
    """
    count = int(np.clip(len(values) // ROWS_A_BIN, 2, N_BINS))
    place = (pd.Series(values).rank(method="min").to_numpy() - 1) / len(values)
    spread = (values - values.min()) / (np.ptp(values) or 1)
    bins = ((place + spread) / 2 * count).astype(int)
    # A bin of a few rows joins the next one down.
    kept = np.bincount(bins) >= min(ROWS_A_BIN // 3, len(values) // 4)
    return (np.cumsum(kept & (np.bincount(bins) > 0)) - 1).clip(0)[bins]
