"""Time a small job as whole processes: the demo, the demo again, and `fit_stack` on its files.

python benchmarks/small.py
"""

import sys
import tempfile
from pathlib import Path

from measure import measure

DEMO = [sys.executable, "-m", "stackdist", "demo"]
SCRIPT = """
from stackdist import Dataset, fit_stack
from stackdist.recipes import load_recipe

train = Dataset.from_file("stackdist-demo/train.csv", "digit")
fit_stack(load_recipe("fast", train).layers, train, "stackdist-demo/test.csv").write_submission()
"""
JOBS = {
    "demo": DEMO,
    "demo again": DEMO,
    "fit_stack": [sys.executable, "-c", SCRIPT],
    "fit_stack again": [sys.executable, "-c", SCRIPT],
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        costs = {name: measure(command, Path(scratch)) for name, command in JOBS.items()}
    for name, cost in costs.items():
        print(f"{name}: {cost.seconds:.1f} s, peak {cost.peak_bytes / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
