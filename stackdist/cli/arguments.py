"""The command line's grammar. It imports nothing heavy."""

from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stackdist import DEFAULT_STORE, __version__

_RECIPES = "fast, balanced (default), best, large, otto-classic, three-layer"
_SEP = "the separator, where it is not found by itself: any text, or `whitespace`"
_INTERFACE = "the network interface to listen on, such as ib0"
_KEEP_MODELS: dict[str, Any] = {"choices": ("none", "used", "all"), "default": "all"}
_FIRST_STEPS = """examples:
  stackdist demo
  stackdist run train.csv --target y --test test.csv --out submission.csv
  stackdist report stackdist.stack --out report.html

To resume, or after adding a model, run the same command again: nothing is computed twice.
`stackdist COMMAND --help` has more."""
_EXAMPLES = {
    "demo": ["--workers 2"],
    "run": [
        "train.csv --target y --test test.csv --like sample.csv --metric auc",
        "train.csv --target y --group patient --recipe best --time-limit 600",
        "train.csv --target y --recipe mine.toml --cluster slurm.toml",
    ],
    "plan": ["train.csv --target y --recipe mine.toml"],
    "report": ["stackdist.stack --out report.html"],
    "predict": ["stackdist.stack new.csv --out predictions.csv"],
    "recipe": ["fast > mine.toml"],
    "import": ["stackdist.stack net.oof.csv --test net.test.csv"],
    "export": ["stackdist.stack --out shared --format parquet"],
    "gc": ["stackdist.stack --keep-last 3 --delete"],
    "scheduler": ["cluster.json --interface ib0"],
    "worker": ["cluster.json --nthreads 16 --memory-limit 64GB"],
}


def parsed(argv: Sequence[str] | None) -> Namespace:
    """What is left over is refused with the command's own usage, which lists its options."""
    args, others = parser().parse_known_args(argv)
    if others:
        args.refuse(f"unrecognized arguments: {' '.join(others)}")
    return args


def parser() -> ArgumentParser:
    style: dict[str, Any] = {"formatter_class": RawDescriptionHelpFormatter, "allow_abbrev": False}
    top = ArgumentParser(
        "stackdist", description="Model stacking for tabular data.", epilog=_FIRST_STEPS, **style
    )
    top.add_argument("--version", action="version", version=f"stackdist {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, parts in [
        ("demo", "run a whole job on scikit-learn's digits, in ./stackdist-demo", [_execution]),
        ("run", "fit a stack and write a submission; run it again to resume", [_job, _execution]),
        ("plan", "say what is stored, what `run` would fit, and why", [_job, _execution]),
        ("report", "write a run's HTML report, and say what to try next", [_report]),
        ("predict", "put new rows through a finished stack", [_store, _predict]),
        ("recipe", "print a built-in recipe, to copy and edit", [_recipe]),
        ("import", "add prediction files to a store, for `stored` members", [_store, _import]),
        ("export", "write a run's predictions, with ids and folds", [_store, _export]),
        ("gc", "list what no run or import uses; with --delete, delete it", [_store, _gc]),
        ("scheduler", "start a scheduler with its own key, for --scheduler-file", [_scheduler]),
        ("worker", "give this machine's cores to such a scheduler", [_worker]),
    ]:
        epilog = "\n  ".join(["examples:", *(f"stackdist {name} {e}" for e in _EXAMPLES[name])])
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, **style
        )
        command.set_defaults(refuse=command.error)
        for part in parts:
            part(command)
        if name not in ("scheduler", "worker"):
            command.add_argument("--json", action="store_true", help="print one JSON object")
    return top


def _job(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "train",
        type=_path,
        metavar="TRAIN",
        help="the training table: CSV, Parquet, Excel and others",
    )
    add("--target", metavar="COL", help="the column to predict")
    add("--test", type=_path, metavar="FILE", help="the table to predict")
    add("--like", type=_path, metavar="SAMPLE", help="a sample submission whose form to follow")
    add("--out", type=_path, metavar="FILE", help="the submission (default: a time-stamped name)")
    _rows(command)
    add("--metric", metavar="NAME", help="such as auc, f1, ndcg@5, rmsle, or module:function")
    add("--drop", action="append", default=[], metavar="COL,COL", help="columns to leave out")
    add("--nested", action="store_true", help="score by refitting the stack without each fold")
    add("--time-limit", type=_seconds, metavar="SECONDS", help="skip members to end in this time")
    add("--keep-models", **_KEEP_MODELS, help="which fitted models stay (default: all)")
    add(
        "--store", metavar="DIR", help="where fits are kept, or s3://... (default: stackdist.stack)"
    )
    in_blocks = "never hold Parquet tables whole (default: from 2 GB)"
    add("--in-blocks", action=BooleanOptionalAction, help=in_blocks)


def _rows(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--recipe", help=f"{_RECIPES}, or a TOML file")
    add("--sep", help=_SEP)
    add("--task", choices=("classification", "regression"), help="(default: inferred)")
    add("--id", metavar="COL", help="the id column (default: the sample's first, else `id`)")
    add("--group", metavar="COL", help="rows with the same value stay in the same fold")
    add("--time", metavar="COL", help="no fit sees a row later than one that it is scored on")
    add("--weight", metavar="COL", help="sample weights, for every fit and every score")
    add("--seed", type=int, metavar="N", help="fills unset random states (default: 0)")
    add = command.add_mutually_exclusive_group().add_argument
    add("--folds", type=int, metavar="N", help="the number of folds (default: 5)")
    add("--fold-column", metavar="COL", help="the column that gives each row's fold")


def _execution(command: ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group().add_argument
    add("--workers", type=int, metavar="N", help="cores in all (default: all that are allowed)")
    add("--scheduler", metavar="ADDRESS", help="use a running Dask cluster")
    add("--scheduler-file", type=_path, metavar="FILE", help="the same, by its scheduler file")
    add(
        "--cluster", type=_path, metavar="FILE", help="ask Slurm or PBS for the jobs in a TOML file"
    )


def _scheduler(command: ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=_path, metavar="FILE", help="where to write its address and key")
    add("--port", type=_count, default=0, help="(default: any that is free)")
    add = command.add_mutually_exclusive_group().add_argument
    add("--host", help="the name or address to listen on (default: this machine's name)")
    add("--interface", metavar="NAME", help=_INTERFACE)


def _worker(command: ArgumentParser) -> None:
    """dask-jobqueue passes these names."""
    add = command.add_argument
    add("file", type=_path, metavar="FILE", help="the scheduler's file")
    add("--nthreads", type=_count, metavar="N", help="cores in all (default: all that are allowed)")
    add(
        "--memory-limit", metavar="SIZE", help="in all, such as 64GB (default: all that is allowed)"
    )
    add("--interface", metavar="NAME", help=_INTERFACE)
    add("--local-directory", metavar="DIR", help="for temporary files")
    add("--name", help="of these workers, which no others may share")
    patience = "how long to wait for FILE to appear (default: 20)"
    add("--death-timeout", type=_seconds, default=20, metavar="SECONDS", help=patience)


def _store(command: ArgumentParser) -> None:
    command.add_argument("store", metavar="STORE", help="the store's folder, or s3://...")


def _recipe(command: ArgumentParser) -> None:
    command.add_argument("name", metavar="NAME", help=_RECIPES)


def _report(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "store",
        nargs="?",
        default=DEFAULT_STORE,
        metavar="STORE",
        help=f"(default: {DEFAULT_STORE})",
    )
    add("--out", type=_path, metavar="FILE", help="the page (default: named after the run)")
    add("--run", metavar="NAME", help="which run (default: the latest, finished or not)")


def _predict(command: ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=_path, metavar="FILE", help="the rows to predict")
    add("--out", type=_path, metavar="FILE", help="the predictions (default: a time-stamped name)")
    add("--like", type=_path, metavar="SAMPLE", help="a sample submission whose form to follow")
    add("--run", metavar="NAME", help="which run (default: the latest)")
    add("--sep", help=_SEP)
    add("--id", metavar="COL", help="their id column (default: the run's, else the sample's)")
    joined = "the features of these rows, for a member that reads a joined table"
    add("--table", action="append", default=[], metavar="MEMBER=FILE", help=joined)


def _import(command: ArgumentParser) -> None:
    add = command.add_argument
    files: dict[str, Any] = {"type": _path, "nargs": "+"}
    add("oof", **files, metavar="OOF", help="out-of-fold predictions: CSV, Parquet or NumPy")
    add("--test", **files, default=[], metavar="FILE", help="their test predictions")
    add("--name", help="the member's name, for a single file (default: the file's)")
    add("--kind", choices=("probabilities", "logits", "ranks", "values"), default="probabilities")
    add("--other-folds", action="store_true", help="accept files that were made on other folds")
    add("--trusted", action="store_true", help="accept files that are near-perfect")
    add("--run", metavar="NAME", help="the run whose ids and folds to use (default: the latest)")
    add("--train", type=_path, metavar="FILE", help="in place of a run, the training table")
    add("--target", metavar="COL", help="its target; the options below are as for `run`")
    _rows(command)


def _export(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--out", type=_path, required=True, metavar="DIR", help="the folder to write in")
    add("--format", choices=("csv", "parquet", "npz"), default="csv")
    add("--members", nargs="+", metavar="NAME", help="names or patterns (default: first layer)")
    add("--run", metavar="NAME", help="which run (default: the latest)")
    add("--overwrite", action="store_true", help="replace files of the same names")


def _gc(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--delete", action="store_true", help="delete; without it, nothing changes")
    add("--keep-last", type=_count, metavar="N", help="forget all but the last N runs")
    add("--keep-models", **_KEEP_MODELS, help="which of those runs' models stay (default: all)")
    add("--imports", nargs="+", default=[], metavar="NAME", help="imports to forget")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise ArgumentTypeError(f"{text!r} is not a number of seconds above zero, such as 600")
    return float(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)
