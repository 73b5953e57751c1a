"""What counts as probabilities, and keeping every class above zero."""

import numpy as np

FLOOR = 1e-15  # No class is given less, so one row costs at most 34.5.
SUM_TOLERANCE = 0.02  # Files round their values.
REMEDY = "Give values from 0 to 1 that sum to 1 over the classes."


def floored(blend: np.ndarray) -> np.ndarray:
    """Rows (N, K) that sum to 1, with no class at zero."""
    totals = np.maximum(blend @ np.ones(blend.shape[1]), np.finfo(float).tiny)
    blend = np.maximum(blend / totals[:, None], FLOOR)
    return blend / (blend @ np.ones(blend.shape[1]))[:, None]


def first_fault(values: np.ndarray, probabilities: bool) -> tuple[int, np.ndarray, str] | None:
    """The first member of (N, M, K) with faulty rows, those rows, and what is wrong with them."""
    with np.errstate(invalid="ignore"):
        sums = values.reshape(-1, values.shape[2]) @ np.ones(values.shape[2], values.dtype)
    sums = sums.reshape(values.shape[:2])
    faults = {"is missing or infinite": ~np.isfinite(sums)}
    if probabilities:
        if not values.min(initial=0) >= -1e-6:
            faults["is not between 0 and 1"] = (values < -1e-6).any(axis=2)
        faults["does not sum to 1"] = np.abs(sums - 1) > SUM_TOLERANCE
    for what, wrong in faults.items():
        if wrong.any():
            member = int(wrong.any(axis=0).argmax())
            return member, np.flatnonzero(wrong[:, member]), what
    return None
