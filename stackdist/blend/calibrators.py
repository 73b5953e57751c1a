"""Maps from one member's probabilities (n, K) to better ones, each fitted on blocks of rows.

Each has a prior worth about a row, so that few rows cannot make it certain of anything.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit, softmax

from stackdist.blend import losses
from stackdist.blend.blocks import Block, Blocks
from stackdist.blend.solvers import descend

Calibrator = Callable[[np.ndarray], np.ndarray]

_FLOOR = 1e-8
_BINS_PER_LOGIT = 50  # Isotonic regression reads a histogram, which is a sum over blocks.
_MIDDLE_BIN = int(np.ceil(-np.log(_FLOOR) * _BINS_PER_LOGIT))
_MIXING_RIDGE = 100  # rows: one class's log probability is expected to move another's by a tenth


def temperature(blocks: Blocks, n_classes: int) -> Calibrator:
    loss = blocks.reduction(partial(losses.log_view, _FLOOR), losses.pooled)
    return partial(_tempered, descend(loss, np.ones(1), ridge=1 / blocks.n_rows))


def matrix(blocks: Blocks, n_classes: int) -> Calibrator:
    loss = blocks.reduction(partial(losses.log_view, _FLOOR), losses.matrix_scaled)
    start = np.append(1.0, np.zeros(n_classes + n_classes**2))
    ridge = np.repeat([1, _MIXING_RIDGE], [1 + n_classes, n_classes**2]) / blocks.n_rows
    return partial(_mixed, descend(loss, start, ridge=ridge))


def sigmoid(blocks: Blocks, n_classes: int) -> Calibrator:
    loss = blocks.reduction(partial(losses.odds_view, _FLOOR), losses.sigmoid_scaled)
    theta = descend(loss, np.repeat([1.0, 0.0], n_classes), ridge=1 / blocks.n_rows)
    return partial(_bent, *theta.reshape(2, -1))


def isotonic(blocks: Blocks, n_classes: int) -> Calibrator:
    (sums,) = blocks.reduction(partial(losses.odds_view, _FLOOR), _histogram)()
    curves = [_curve(each * blocks.n_rows, 1 / n_classes) for each in sums.transpose(1, 0, 2)]
    return partial(_interpolated, curves)


METHODS = {each.__name__: each for each in (isotonic, sigmoid, temperature, matrix)}


def _histogram(view: Block) -> tuple[np.ndarray]:
    """(3, K, bins): each bin's share of the rows, of the hits, and of the log odds."""
    odds, hits, share = view
    n_classes, n_bins = odds.shape[1], 2 * _MIDDLE_BIN + 1
    bins = np.rint(odds * _BINS_PER_LOGIT).astype(int) + _MIDDLE_BIN + np.arange(n_classes) * n_bins
    terms = (share[:, None] * each for each in (np.ones_like(odds), hits, odds))
    sums = [np.bincount(bins.ravel(), term.ravel(), n_classes * n_bins) for term in terms]
    return (np.reshape(sums, (3, n_classes, n_bins)),)


def _curve(sums: np.ndarray, chance: float) -> tuple[np.ndarray, np.ndarray]:
    """Log odds before and after, at the middle of each level of the isotonic fit.

    A level with no hits would be exactly zero. Each is given one more row, at chance.
    """
    sums = sums[:, sums[0] > 0]
    levels = isotonic_regression(sums[1] / sums[0], weights=sums[0]).blocks[:-1]
    rows, hits, odds = np.add.reduceat(sums, levels, axis=1)
    rates = isotonic_regression((hits + chance) / (rows + 1), weights=rows + 1).x
    return odds / rows, logit(rates)


def _tempered(power: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return softmax(power * losses.logs(probabilities, _FLOOR), axis=1)


def _mixed(theta: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return softmax(losses.matrix_scores(losses.logs(probabilities, _FLOOR).T, theta).T, axis=1)


def _bent(slopes: np.ndarray, intercepts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return expit(losses.log_odds(probabilities, _FLOOR) * slopes + intercepts)


def _interpolated(curves: list[tuple], probabilities: np.ndarray) -> np.ndarray:
    odds = losses.log_odds(probabilities, _FLOOR).T
    return expit(
        np.transpose([np.interp(o, *curve) for o, curve in zip(odds, curves, strict=True)])
    )
