"""The task that reads one worker's share of distributed XGBoost's training rows."""

import numpy as np

from stackdist.engine.worker.fitting import Work


def features(work: Work, start: int, stop: int) -> np.ndarray:
    return work.source.take(np.sort(work.split.train(work.fold))[start:stop], True)


def labels(work: Work, start: int, stop: int) -> np.ndarray:
    return work.target.gapless()[np.argsort(work.split.train(work.fold))[start:stop]]


def weights(work: Work, start: int, stop: int) -> np.ndarray:
    assert work.split.weights is not None
    return work.split.weights[np.sort(work.split.train(work.fold))[start:stop]]
