"""Blend 200 members of pure noise, on shuffled labels, and see which scores are fooled.

python benchmarks/noise.py
"""

import tempfile

import numpy as np
import pandas as pd
from scipy.stats import sem
from sklearn.metrics import log_loss

from stackdist import Dataset, Member, fit_stack
from stackdist.blend import ModelWeights

SEEDS, MEMBERS, ROWS, CLASSES = 20, 200, 300, 3


def scores(seed: int) -> tuple[float, float]:
    """The headline score, and the same blend's score on the rows that it was fitted on."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(ROWS) % CLASSES)
    noise = rng.dirichlet(np.ones(CLASSES), (MEMBERS, ROWS))
    layers = [{f"m{n}": Member(oof=p) for n, p in enumerate(noise)}, {"blend": ModelWeights()}]
    dataset = Dataset.from_frame(pd.DataFrame({"x": 0, "y": y}), "y")
    with tempfile.TemporaryDirectory() as store:
        run = fit_stack(layers, dataset, store=store, seed=seed, progress=False)
    return run.score, log_loss(y, np.tensordot(list(run.weights.values()), noise, 1))


if __name__ == "__main__":
    headline, own_rows = np.transpose([scores(seed) for seed in range(SEEDS)])
    print(f"chance: {np.log(CLASSES):.4f}")
    for name, found in {"headline": headline, "on its own rows": own_rows}.items():
        print(f"{name}: {found.mean():.4f}, standard error {sem(found):.4f}")
