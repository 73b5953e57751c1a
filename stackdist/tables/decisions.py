"""From probabilities to labels, with the thresholds that suit a metric."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_QUANTILES = np.linspace(0, 1, 15)
_POWERS = (0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Decision:
    """By default, the likeliest class."""

    cuts: list[float] | None = None  # (K - 1,) on the expected class; for two, a threshold
    factors: list[float] | None = None  # (K,) by which probabilities are multiplied

    def labels(self, probabilities: np.ndarray) -> np.ndarray:
        if self.cuts is not None:
            return np.searchsorted(self.cuts, _expected(probabilities))
        return (probabilities * (1 if self.factors is None else np.array(self.factors))).argmax(1)


def best_decision(
    loss: Callable[[np.ndarray], float], probabilities: np.ndarray, y: np.ndarray, ordered: bool
) -> Decision:
    """`loss` takes labels. A tie goes to the default.

    Classes with no order get one number between them, which favours the rare: a threshold for
    each would mostly fit noise.
    """
    n_classes = probabilities.shape[1]
    options = [Decision()]
    if ordered or n_classes == 2:
        options.append(Decision(cuts=_best_cuts(loss, _expected(probabilities), y, n_classes)))
    else:
        shares = (np.bincount(y, minlength=n_classes) + 1) / len(y)
        options += [Decision(factors=(shares**-power).tolist()) for power in _POWERS]
    return options[_least([loss(each.labels(probabilities)) for each in options])]


def _best_cuts(loss: Callable, expected: np.ndarray, y: np.ndarray, n_classes: int) -> list[float]:
    cuts = np.arange(n_classes - 1) + 0.5

    def best(place: int, options: np.ndarray) -> float:
        """The labels are the same for every option, but for those on either side of this cut."""
        low, high = np.concatenate([[-np.inf], cuts, [np.inf]])[[place, place + 2]]
        options = np.append(cuts[place], options[(low <= options) & (options <= high)])
        others = np.delete(cuts, place).searchsorted(expected)
        return options[_least([loss(others + (expected > cut)) for cut in options])]

    for place in [*range(n_classes - 1)] * (1 if n_classes == 2 else 2):
        # Each class's own quantiles, since a rare one lies within a sliver of all the rows.
        sides = [expected[y == code] for code in (place, place + 1) if (y == code).any()]
        marks = np.unique([cuts[place], *np.ravel([np.quantile(s, _QUANTILES) for s in sides])])
        cuts[place] = best(place, (marks[1:] + marks[:-1]) / 2)
        at = marks.searchsorted(cuts[place])
        low, high = marks.take([at - 2, at + 1], mode="clip")
        cuts[place] = best(place, np.linspace(low, high, 16))
    return cuts.tolist()


def _expected(probabilities: np.ndarray) -> np.ndarray:
    return probabilities @ np.arange(probabilities.shape[1], dtype=float)


def _least(losses: list[float]) -> int:
    return int(np.nan_to_num(losses, nan=np.inf).argmin())
