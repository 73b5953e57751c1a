"""How long members' remaining jobs will take: as timed, as their receipts say, or as guessed."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, median

from stackdist.engine.costs import OVERHEAD
from stackdist.engine.plan import Plan, State
from stackdist.tables.folds import REFIT

_PREDICTING = 0.3  # the share of a fit's time that a stored model may need for the test table


class Forecast:
    """Times are in core-seconds."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._shares = plan, dict[int, dict[int, float]]()
        self._times: dict[State, list[float]] = defaultdict(list)  # for a fold of the usual size
        self._errors: dict[str, list[float]] = defaultdict(list)  # by kind: the truth over a guess

    def read_receipts(self, state: State) -> None:
        """Of the fits that an earlier run stored."""
        for fold in [] if state in self._times else list(state.fits)[:2]:
            entries = filter(None, [state.fits[fold], state.tests.get(fold)])
            facts = [entry.receipt()["facts"] for entry in entries]
            seconds = sum(each["seconds"] for each in facts)
            self.add(state, fold, seconds + OVERHEAD)

    def add(self, state: State, fold: int, seconds: float, doubt: float = 0) -> None:
        """Up to `doubt` of the seconds may have gone on something else."""
        share = self._share(state, fold)
        seconds = max(seconds - doubt, min(seconds, 2 * state.guess() * share))
        self._times[state].append(seconds / share)
        if seconds > 0.5:  # A shorter one is mostly overhead.
            self._errors[state.node.kind].append(self._times[state][-1] / state.guess())

    def is_tested(self, state: State) -> bool:
        """Whether more than a formula speaks for it."""
        return state in self._times or state.node.kind in self._errors

    def left(self, state: State, inputs: Iterable[State] | None = None) -> dict[int, float]:
        """By fold. `inputs` are those that a member which is not yet opened is likely to get."""
        if state in self._times:
            usual = fmean(self._times[state])
        else:
            usual = state.guess(inputs) * median(self._errors.get(state.node.kind, [1]))
        unpredicted = (fold for fold in state.test_folds if fold not in state.tests)
        unfitted = (fold for fold in state.folds if fold not in state.fits)
        return dict.fromkeys(unpredicted, usual * _PREDICTING) | {
            fold: usual * self._share(state, fold) for fold in unfitted
        }

    def _share(self, state: State, fold: int) -> float:
        """Its training rows over those of the mean fold."""
        if (layer := state.node.layer) not in self._shares:
            folds = self._plan.data.folds(layer)
            sizes = {number: len(train) for number, (train, _) in enumerate(folds.splits)}
            usual, sizes[REFIT] = fmean(sizes.values()), len(folds.rows)
            self._shares[layer] = {number: size / usual for number, size in sizes.items()}
        return self._shares[layer][fold]


def span(jobs: Iterable[float], cores: int) -> float:
    """The seconds until all are done, if each goes to the first free core.

    >>> span([4, 4, 4], cores=2)
    8.0
    """
    ends = [0.0] * cores
    for seconds in jobs:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)
