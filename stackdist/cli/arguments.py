"""The command line's grammar. It imports nothing heavy."""

from argparse import ArgumentParser
from pathlib import Path

from stackdist import __version__


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="stackdist", description="Model stacking for tabular data.")
    top.add_argument("--version", action="version", version=f"stackdist {__version__}")
    commands = top.add_subparsers(dest="command", required=True)
    for name, summary in {
        "demo": "run a whole job on scikit-learn's digits, in ./stackdist-demo",
        "run": "fit a stack and write a submission; run it again to resume or add a member",
        "plan": "say what is stored, what `run` would fit, and why",
    }.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name != "demo":
            _job(command)
        _execution(command)
    return top


def _job(command: ArgumentParser) -> None:
    add = command.add_argument
    add("train", type=_path, metavar="TRAIN", help="the training table, a CSV file")
    add("--target", required=True, metavar="COL", help="the column to predict")
    add("--test", type=_path, metavar="FILE", help="the table to predict")
    add("--like", type=_path, metavar="SAMPLE", help="a sample submission whose form to follow")
    add("--out", type=_path, metavar="FILE", help="the submission (default: a time-stamped name)")
    add("--recipe", default="balanced", help="balanced (default), otto-classic, or a TOML file")
    add("--sep", help="the tables' separator, where it is not found by itself")
    add("--id", metavar="COL", help="the id column (default: the sample's first, else `id`)")
    add("--drop", action="append", default=[], metavar="COL,COL", help="columns to leave out")
    add("--folds", type=int, metavar="N", help="the number of stratified folds (default: 5)")
    add("--seed", type=int, default=0, metavar="N", help="fills unset random states (default: 0)")
    add("--store", metavar="DIR", help="where fits are kept (default: stackdist.stack)")


def _execution(command: ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group().add_argument
    add("--workers", type=int, metavar="N", help="cores in all (default: all that are allowed)")
    add("--scheduler", metavar="ADDRESS", help="use a running Dask cluster")
    add("--scheduler-file", type=_path, metavar="FILE", help="the same, by its scheduler file")
    command.add_argument("--json", action="store_true", help="print one JSON object")


def _path(text: str) -> Path:
    return Path(text).expanduser()
