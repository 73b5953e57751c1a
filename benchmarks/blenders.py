"""Time the blenders against their published solvers, on synthetic members, and print the ratios.

    python benchmarks/blenders.py [weights] [greedy]

Each peer is handed float64 arrays in memory, and so are we.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import log_loss
from synthetic import members

from stackdist.blend import ClassWeights, GreedySelection, ModelWeights

SHAPES = [(50_000, 8, 9), (200_000, 5, 2), (10_000, 20, 4), (2_000, 6, 12)]


def published_model_weights(given: np.ndarray, y: np.ndarray) -> np.ndarray:
    """SLSQP from equal weights, with finite differences."""

    def blend(weights: np.ndarray) -> np.ndarray:
        return np.tensordot(weights / weights.sum(), given, 1)

    size = len(given)
    found = minimize(
        lambda weights: log_loss(y, blend(weights)),
        np.full(size, 1 / size),
        method="SLSQP",
        bounds=[(0, 1)] * size,
        constraints={"type": "eq", "fun": lambda weights: 1 - weights.sum()},
    )
    return blend(found.x)


def published_class_weights(given: np.ndarray, y: np.ndarray) -> np.ndarray:
    """L-BFGS-B from equal weights, with finite differences."""
    shape = len(given), given.shape[2]

    def blend(raw: np.ndarray) -> np.ndarray:
        raw = raw.reshape(shape) + 1e-300
        mixed = np.einsum("mk,mnk->nk", raw / raw.sum(axis=0), given)
        return mixed / mixed.sum(axis=1, keepdims=True)

    start = np.full(np.prod(shape), 1 / len(given))
    bounds = [(0, 1)] * len(start)
    return blend(minimize(lambda raw: log_loss(y, blend(raw)), start, bounds=bounds).x)


def plain_greedy(given: np.ndarray, y: np.ndarray, steps: int) -> list[int]:
    total, picks = np.zeros(len(y)), []
    for step in range(1, steps + 1):
        picks.append(int(np.argmin([log_loss(y, (total + each) / step) for each in given])))
        total += given[picks[-1]]
    return picks


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def weights() -> None:
    for shape in SHAPES:
        given, y = members(*shape)
        X = np.hstack(given)
        for ours, peer in {
            ModelWeights(): published_model_weights,
            ClassWeights(): published_class_weights,
        }.items():
            seconds = np.median([timed(ours.fit, X, y)[0] for _ in range(3)])
            peer_seconds, blend = timed(peer, given, y)
            print(
                f"{ours} on {shape}: {seconds:.4f} s against {peer_seconds:.2f} s, "
                f"{peer_seconds / seconds:.0f} times; log loss "
                f"{log_loss(y, ours.predict_proba(X)):.9f} against {log_loss(y, blend):.9f}",
                flush=True,
            )


def greedy() -> None:
    given, y = members(100_000, 500, 2)
    second = np.ascontiguousarray(given[:, :, 1])
    seconds, ours = timed(GreedySelection(n_steps=100).fit, np.hstack(given), y)
    peer_seconds, picks = timed(plain_greedy, second, y, 100)
    print(
        f"GreedySelection: {seconds:.1f} s against {peer_seconds:.0f} s, "
        f"{peer_seconds / seconds:.0f} times; same picks: {ours.picks_[0].tolist() == picks}"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["weights", "greedy"]:
        {"weights": weights, "greedy": greedy}[name]()
