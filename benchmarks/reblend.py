"""Time blending a store's Otto members again, as a whole command, with each optimizer in turn.

    STACKDIST_DATA=... python benchmarks/reblend.py STORE

STORE is one in which `otto-classic` has run with the full test file. It is copied, not changed.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import measure

RECIPE = """
cv = {{ class = "sklearn.model_selection.StratifiedKFold", params = {{ n_splits = 5 }} }}
[[layer]]
earlier = {{ stored = "*" }}
[[layer]]
top = {{ class = "stackdist.blend.{}" }}
"""


def main(store: str) -> None:
    otto = Path(os.environ["STACKDIST_DATA"]).resolve() / "otto"
    command = [
        sys.executable,
        "-m",
        "stackdist",
        "run",
        otto / "train.csv.gz",
        "--target",
        "target",
    ]
    command += ["--test", otto / "test.csv.gz", "--like", otto / "sampleSubmission.csv.gz"]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(store, Path(scratch, "stackdist.stack"))
        for name in (
            "ModelWeights",
            "ClassWeights",
            "LogLinearPool",
            "GreedySelection",
            "Calibrated",
        ):
            Path(scratch, "r.toml").write_text(RECIPE.format(name))
            cost = measure([*command, "--recipe", "r.toml", "--out", "out.csv"], Path(scratch))
            print(f"{name}: {cost.seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
