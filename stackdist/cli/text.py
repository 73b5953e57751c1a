"""Results as plain text. Names pass through untouched by any markup."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from rich.filesize import decimal

from stackdist.cli.inputs import Inputs
from stackdist.engine.explain import Step
from stackdist.errors import listing, printable
from stackdist.report.verdict import figure, spoken
from stackdist.results.run import MemberResult, Run
from stackdist.store.gc import Garbage
from stackdist.tables.large import Large
from stackdist.tables.submission import Form

MOST_WEIGHTS = 20  # rows of a table


def description(inputs: Inputs) -> str:
    dataset = inputs.stack["dataset"]
    task = dataset.task
    if dataset.classes is not None:
        size = len(dataset.classes)
        task = f"{'binary' if size == 2 else 'multiclass'} {task} ({size} classes)"
    found = f"{len(dataset):,} rows, {dataset.features.shape[1]:,} features; {task}"
    found = (
        found.replace(";", ", read in blocks;") if isinstance(dataset.features, Large) else found
    )
    found += ", inferred" * inputs.task_inferred
    found += " (--task changes that)" * inputs.task_open
    found += "" if dataset.ids is None else f"; id column {dataset.ids.name!r}"
    left_out = dataset.schema.left_out
    return found + (f"; not features: {listing(left_out)}" if left_out else "")


def written(form: Form | None, path: Path | None) -> str:
    if form is None:
        return "No --test, no submission."
    hint = " It has no ids: name their column with --id, or give a sample with --like."
    return f"Wrote {path}: {form}." + hint * (form.ids is None)


def leaderboard(run: Run, store: str) -> str:
    finished = [member for member in run.members if member.score is not None]
    sign = -1 if run.greater_is_better else 1
    finished.sort(key=lambda member: (member.layer, sign * (member.score or 0)))
    tested = any(member.test_score is not None for member in finished)
    rows = [["member", "layer", spoken(run.metric), "fold spread", "CPU s", *["on test"] * tested]]
    for m in finished:
        figures = [figure(m.score), figure(m.spread), f"{m.cpu_seconds:.1f}"]
        rows.append([m.name, str(m.layer), *figures, *[figure(m.test_score)] * tested])
    for m in run.members:  # Those that give features have a cost, and no score.
        if m.score is None and not (m.failure or m.skipped):
            rows.append(
                [m.name, str(m.layer), "features", "-", f"{m.cpu_seconds:.1f}", *["-"] * tested]
            )
    lines = [*_aligned(rows), ""]
    lines += [line for m in run.members if m.weights for line in _weights(run, m.name)]
    lines += filter(None, [str(run.verdict), *_thresholds(run), run.verdict.caveat])
    lines += [remark for member in run.members for remark in _remarks(member)]
    for reason in dict.fromkeys(member.skipped for member in run.members if member.skipped):
        names = [member.name for member in run.members if member.skipped == reason]
        lines.append(f"The time limit left out {listing(names, 9)}: {reason}.")
    lines += [*run.notes, f"{run.fits_run} fits run, {run.fits_reused} reused."]
    more = f"For what to try next: stackdist report {shlex.quote(store)}"
    return printable("\n".join([*lines, f"The store holds {decimal(run.store_bytes)}. {more}"]))


def plan(steps: Sequence[Step], fits_stored: int, fits_to_run: int, notes: Sequence[str]) -> str:
    rows = [["member", "layer", "stored", "to run", "CPU s"]]
    for step in steps:
        counts = step.layer, step.fits_stored, step.fits_to_run
        rows.append(
            [step.name, *map(str, counts), "<1" if 0 < step.seconds < 1 else f"{step.seconds:.0f}"]
        )
    reasons = ["why", *(step.reason for step in steps)]
    lines = [f"{row}  {reason}" for row, reason in zip(_aligned(rows), reasons, strict=True)]
    totals = f"{fits_stored} fits stored, {fits_to_run} to run."
    return printable("\n".join([*lines, "", *notes, totals]))


def imports(metric: str, members: Sequence[Mapping[str, Any]], notes: Sequence[str]) -> str:
    folds = {"same": "ours", "other": "NOT ours", "unknown": "not given"}
    rows = [[each["name"], figure(each["score"]), folds[each["folds"]]] for each in members]
    hint = 'A recipe takes them in with a member such as: team = { stored = "*" }'
    table = _aligned([["imported", spoken(metric), "folds"], *rows])
    return printable("\n".join([*table, "", *notes, hint]))


def garbage(found: Garbage, deleted: bool, store_bytes: int) -> str:
    counts = f"{found.entries:,} entries, {found.models:,} models, {found.runs:,} runs and "
    counts += f"{found.imports:,} imports: {decimal(found.bytes)}"
    lines = [
        f"Deleted {counts}." if deleted else f"Dry run. With --delete it would delete {counts}."
    ]
    if found.live_runs:
        lines.append(f"All that {found.live_runs} live runs use is spared.")
    return "\n".join([*lines, f"The store holds {decimal(store_bytes)}."])


def _weights(run: Run, name: str) -> list[str]:
    table = run.weight_table(name)
    sizes = table.abs().mean(axis=1).sort_values(ascending=False, kind="stable")
    shown = table.loc[sizes.index[sizes >= 0.0005][:MOST_WEIGHTS]]
    rows = [[f"Weights of {name}", *map(str, table.columns)]]
    rows += [[f"  {member}", *(f"{w:.3f}" for w in row)] for member, row in shown.iterrows()]
    rest = len(table) - len(shown)
    return [*_aligned(rows), *([f"  and {rest:,} with less"] if rest else []), ""]


def _thresholds(run: Run) -> list[str]:
    honest = "Each fold is scored under what the others chose."
    if cuts := run.decision.cuts:
        what = "the second class's probability" if len(cuts) == 1 else "the expected class, from 0"
        return [f"Labels are cut at {listing([round(c, 3) for c in cuts], 9)} of {what}. {honest}"]
    return [f"Labels favour the rare classes. {honest}"] if run.decision.factors else []


def _remarks(member: MemberResult) -> list[str]:
    if member.failure:
        return [f"The stack went on without {member.name!r}, which failed on {member.failure}"]
    return [f"{member.name!r} warned: {warning}" for warning in member.warnings[:3]]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """By their width on a terminal, where some scripts take two cells a letter."""
    rows = [
        [printable(cell).replace("\n", r"\n").replace("\t", r"\t") for cell in row] for row in rows
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *rest in rows:
        gaps = [" " * (width - cell_len(c)) for c, width in zip([name, *rest], widths, strict=True)]
        lines.append("  ".join([name + gaps[0], *map(str.__add__, gaps[1:], rest)]))
    return lines
