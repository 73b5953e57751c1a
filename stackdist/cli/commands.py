"""`demo`, `run` and `plan`. Results go to standard output, and all else to standard error."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stackdist.cli import text
from stackdist.cli.arguments import parser
from stackdist.cli.demo import write_digits
from stackdist.cli.inputs import read_inputs
from stackdist.errors import StackError, cause
from stackdist.stack import fit_stack, plan_stack


def run(args: Namespace) -> None:
    with _output_to_stderr():
        inputs = read_inputs(args)
        print(text.description(inputs.stack["dataset"]), file=sys.stderr)
        client = args.scheduler or args.scheduler_file
        options = {"keep_models": args.keep_models, "workers": args.workers, "client": client}
        result = fit_stack(**inputs.stack, **options)
    path = None
    try:
        if inputs.form:
            path = inputs.form.write(result.test_predictions().to_numpy(), args.out)
    except OSError as error:
        raise StackError(
            f"The submission could not be written. {cause(error)} All fits are kept: run it "
            "again with another --out."
        ) from error
    if not args.json:
        print(text.leaderboard(result, path))
        return
    fields = ["name", "metric", "score", "nested", "cross_fitted_score", "gain", "gain_error"]
    fields += ["fits_run", "fits_reused", "store_bytes", "notes"]
    summary = {field: getattr(result, field) for field in fields}
    members = [vars(member) for member in result.members]
    print(json.dumps({**summary, "submission": path and str(path), "members": members}))


def plan(args: Namespace) -> None:
    notes: list[str] = []
    with _output_to_stderr():
        steps = plan_stack(**read_inputs(args).stack, notes=notes)
    summary = {
        "fits_stored": sum(step.fits_stored for step in steps),
        "fits_to_run": sum(step.fits_to_run for step in steps),
        "notes": notes,
    }
    if args.json:
        print(json.dumps({**summary, "members": [vars(step) for step in steps]}))
    else:
        print(text.plan(steps, **summary))  # type: ignore[arg-type]


def demo(args: Namespace) -> None:
    folder = Path("stackdist-demo")
    train, test = write_digits(folder)
    words = ["run", train, "--target", "digit", "--test", test]
    words += ["--store", folder / "demo.stack", "--out", folder / "submission.csv"]
    print("stackdist", *words, file=sys.stderr)
    job = parser().parse_args([str(word) for word in words])
    run(Namespace(**{**vars(job), **vars(args)}))


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """What models print, here or in the workers, must not get into the JSON."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
