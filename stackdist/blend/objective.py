"""Any metric as the loss of a blend, and weights that lower it. All the rows are in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stackdist.blend.blocks import Blocks
from stackdist.errors import InputError
from stackdist.tables.decisions import Decision
from stackdist.tables.metrics import Metric, find_metric

Loss = Callable[..., float]
METRIC = [str, callable, Metric, None]
_MOST_SWEEPS = 4
_BATCHES = 20


def objective(asked: Any, blocks: Blocks, start: np.ndarray) -> tuple[Loss, np.ndarray, Metric]:
    """The loss of a blend (N, K), and the members' values (N, M, K).

    A stack, which passes a `Metric`, tunes thresholds afterwards: those for the weights `start`
    stand in for them. Alone, a blender predicts the likeliest class, and is judged on that.
    """
    metric, (values, y, share) = metric_of(asked, blocks), blocks.whole()
    y = y if blocks.classes is None else y.astype(np.intp)
    weights = None if blocks.weights is None else share * len(y)
    decision = metric.decide(y, start @ values, weights) if metric is asked else Decision()

    def loss(blend: np.ndarray, rows: slice = slice(None)) -> float:
        answers = metric.answer(blend[rows], decision)
        return metric.loss(y[rows], answers, None if weights is None else weights[rows])

    if metric is not asked and np.isnan(loss(start @ values)):
        raise InputError(f"The metric {metric.name!r} cannot score these rows. Choose another.")
    return loss, values, metric


def metric_of(asked: Any, blocks: Blocks) -> Metric:
    return find_metric(asked, blocks.classes, blocks.weights is not None)


def refine(asked: Any, blocks: Blocks, weights: np.ndarray) -> np.ndarray:
    """Move towards and away from each member in ever smaller steps, while that lowers the loss."""
    loss, values, metric = objective(asked, blocks, weights)
    members, blend = np.ascontiguousarray(values.transpose(1, 0, 2)), weights @ values
    least, start, first = loss(blend), weights, blend
    # Fine steps on a metric that counts rows would only fit noise.
    for step in 0.5 ** np.arange(4 if metric.needs in ("labels", "ranking") else 9):
        for _ in range(_MOST_SWEEPS):
            before = least
            for member, own in enumerate(members):
                most_back = weights[member] / max(1 - weights[member], 1e-9)
                for move in (step, -min(step, most_back)) if weights[member] < 1 else ():
                    if move and (found := loss(trial := blend + move * (own - blend))) < least:
                        least, blend, weights = found, trial, weights * (1 - move)
                        weights[member] = round(weights[member] + move, 12)
                        break
            if not least < before:
                break
    if metric.needs == "labels" and not _surely_better(loss, blend, first):
        return start
    return weights.clip(0) / weights.clip(0).sum()


def _surely_better(loss: Loss, blend: np.ndarray, than: np.ndarray) -> bool:
    """By two standard errors. A search always wins a few labels by luck, and new rows lose them."""
    batches = [slice(start, None, _BATCHES) for start in range(min(_BATCHES, len(blend)))]
    gains = np.nan_to_num([loss(than, rows) - loss(blend, rows) for rows in batches])
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))
