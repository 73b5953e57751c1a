"""The commands that fit and predict. Results go to standard output, and the rest to errors."""

import json
import sys
import time
from argparse import Namespace
from pathlib import Path

import pandas as pd

from stackdist import DEFAULT_STORE
from stackdist.cli import text
from stackdist.cli.arguments import parser
from stackdist.cli.demo import write_digits
from stackdist.cli.inputs import id_of_new_rows, read_inputs
from stackdist.cli.output import output_to_stderr
from stackdist.errors import StackError, cause
from stackdist.recipes.load import recipe_path
from stackdist.stack import fit_stack, load, plan_stack
from stackdist.tables.decisions import Decision
from stackdist.tables.submission import Form, check_destination


def run(args: Namespace) -> None:
    with output_to_stderr():
        inputs = read_inputs(args)
        print(text.description(inputs), file=sys.stderr)
        client = args.scheduler or args.scheduler_file
        options = {"keep_models": args.keep_models, "workers": args.workers, "client": client}
        options["cluster"] = args.cluster
        if args.time_limit:
            options["time_limit"] = max(1e-3, args.began + args.time_limit - time.monotonic())
        result = fit_stack(**inputs.stack, **options)
    path = None
    if inputs.form:
        path = _write(inputs.form, result.test_predictions(), result.decision, args.out)
    if not args.json:
        print(
            text.leaderboard(result, str(args.store or DEFAULT_STORE)),
            text.written(inputs.form, path),
            sep="\n",
        )
        if inputs.form and inputs.form.kind == "labels" and not args.metric:
            print("To score labels, and to choose their thresholds, give the likes of --metric f1.")
        return
    fields = ["name", "task", "metric", "greater_is_better", "score", "nested"]
    fields += ["cross_fitted_score", "gain", "gain_error", "fits_run", "fits_reused"]
    summary = {field: getattr(result, field) for field in [*fields, "store_bytes", "notes"]}
    members = [vars(member) for member in result.members]
    print(json.dumps({**summary, **_submission(inputs.form, path), "members": members}))


def predict(args: Namespace) -> None:
    tables = dict(each.partition("=")[::2] for each in args.table)
    check_destination(args.out, map(Path, filter(None, [args.file, args.like, *tables.values()])))
    with output_to_stderr():
        stack = load(args.store, args.run)
        rows = stack.read(args.file, args.sep, args.id or id_of_new_rows(args, stack.schema))
        form = stack.form(rows, args.like)
        path = _write(form, stack.predict(rows, tables), stack.decision, args.out)
    summary = {
        **_submission(form, path),
        "rows": len(rows),
        "members": stack.members,
        "notes": rows.notes,
    }
    print(json.dumps(summary) if args.json else "\n".join([*rows.notes, text.written(form, path)]))


def plan(args: Namespace) -> None:
    notes: list[str] = []
    with output_to_stderr():
        inputs = read_inputs(args)
        print(text.description(inputs), file=sys.stderr)
        steps = plan_stack(**inputs.stack, notes=notes)
    summary = {
        "fits_stored": sum(step.fits_stored for step in steps),
        "fits_to_run": sum(step.fits_to_run for step in steps),
        "notes": notes,
    }
    if args.json:
        print(json.dumps({**summary, "members": [vars(step) for step in steps]}))
    else:
        print(text.plan(steps, **summary))  # type: ignore[arg-type]


def recipe(args: Namespace) -> None:
    source = recipe_path(args.name).read_text(encoding="utf-8-sig", errors="replace")
    print(json.dumps({"recipe": source}) if args.json else source.rstrip())


def demo(args: Namespace) -> None:
    folder = Path("stackdist-demo")
    train, test = write_digits(folder)
    words = ["run", train, "--target", "digit", "--test", test, "--recipe", "fast"]
    words += ["--store", folder / "demo.stack", "--out", folder / "submission.csv"]
    print("stackdist", *words, file=sys.stderr)
    job = parser().parse_args([str(word) for word in words])
    run(Namespace(**{**vars(job), **vars(args)}))


def _write(form: Form, predictions: pd.DataFrame, decision: Decision, out: Path | None) -> Path:
    try:
        return form.write(predictions.to_numpy(), decision, out)
    except OSError as error:
        raise StackError(
            f"The submission could not be written. {cause(error)} All fits are kept: run it "
            "again with another --out."
        ) from error


def _submission(form: Form | None, path: Path | None) -> dict[str, str | None]:
    return {"submission": None if path is None else str(path), "form": form.kind if form else None}
