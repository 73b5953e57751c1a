"""Time the Otto job, as whole processes one after another, and print the ratios.

    STACKDIST_DATA=... python benchmarks/otto.py [--split standard] [CONTENDER ...]

`--split standard` trains on four rows in five and scores every fifth, so it also gives log loss.
The contender `fast` is that recipe, in place of the published members.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import measure
from sklearn.metrics import log_loss

CONTENDERS = ["stackdist", "sklearn", "sklearn-float32", "loop"]
RECIPES = {"stackdist": "otto-classic", "fast": "fast"}


def standard_split(train: Path, folder: Path) -> tuple[Path, Path]:
    rows = pd.read_csv(train)
    held_out = (rows.index + 1) % 5 == 0
    rows[~held_out].to_csv(folder / "train.csv", index=False)
    rows[held_out].to_csv(folder / "test.csv", index=False)
    return folder / "train.csv", folder / "test.csv"


def command(contender: str, train: Path, test: Path, like: Path | None) -> list[str | Path]:
    if contender not in RECIPES:
        peers = Path(__file__).resolve().with_name("otto_peers.py")
        return [sys.executable, peers, contender, train, test, "out.csv"]
    return [
        *(sys.executable, "-m", "stackdist", "run", train, "--target", "target", "--test", test),
        *(("--like", like) if like else ()),
        *("--recipe", RECIPES[contender], "--store", "otto.stack", "--out", "out.csv"),
    ]


def check(submission: Path, test: Path) -> str:
    """Refuse an invalid submission; give its log loss where the test file has the target."""
    predicted, rows = pd.read_csv(submission, index_col="id"), pd.read_csv(test, index_col="id")
    if not predicted.index.equals(rows.index) or not (predicted.sum(axis=1) - 1).abs().max() < 1e-4:
        raise SystemExit(f"{submission} is not a valid submission")
    if "target" not in rows:
        return f"{len(predicted):,} rows"
    return f"log loss {log_loss(rows['target'], predicted):.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contenders", nargs="*", default=CONTENDERS, help=", ".join(CONTENDERS))
    parser.add_argument("--split", choices=["full", "standard"], default="full")
    args = parser.parse_args()
    otto = Path(os.environ["STACKDIST_DATA"]).resolve() / "otto"
    train, test = otto / "train.csv.gz", otto / "test.csv.gz"
    like = otto / "sampleSubmission.csv.gz" if args.split == "full" else None
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        if args.split == "standard":
            train, test = standard_split(train, Path(scratch))
        for contender in args.contenders:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            cost = measure(command(contender, train, test, like), folder)
            seconds[contender] = cost.seconds
            first = args.contenders[0]
            ratio = f"{cost.seconds / seconds[first]:.2f} times {first}'s, "
            print(
                f"{contender}: {cost.seconds:.0f} s, {ratio}peak {cost.peak_bytes / 1e9:.2f} GB,",
                check(folder / "out.csv", test),
                flush=True,
            )


if __name__ == "__main__":
    main()
