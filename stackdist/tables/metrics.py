"""Scores of predicted probabilities."""

import numpy as np

FLOOR = 1e-15  # No class is given less, so one row costs at most 34.5.


def row_losses(probabilities: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row's log loss (N,), from probabilities (N, K) and class codes (N,)."""
    truth = probabilities[np.arange(len(codes)), codes].astype(np.float64)
    return -np.log(np.clip(truth / probabilities.sum(axis=1, dtype=np.float64), FLOOR, 1))
