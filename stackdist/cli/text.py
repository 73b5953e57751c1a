"""Results as plain text. Names pass through untouched by any markup."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from stackdist.engine.explain import Step
from stackdist.errors import listing
from stackdist.results.run import MemberResult, Run
from stackdist.store.gc import Garbage
from stackdist.tables.dataset import Dataset

MOST_WEIGHTS = 20  # rows of a table


def description(dataset: Dataset) -> str:
    found = f"{len(dataset):,} rows, {dataset.features.shape[1]:,} features, "
    found += f"{len(dataset.classes)} classes"
    found += "" if dataset.ids is None else f"; id column {dataset.ids.name!r}"
    return found + (f"; left out {listing(dataset.dropped)}" if dataset.dropped else "")


def leaderboard(run: Run, submission: Path | None) -> str:
    finished = [member for member in run.members if member.score is not None]
    finished.sort(key=lambda member: (member.layer, member.score))
    tested = any(member.test_score is not None for member in finished)
    rows = [["member", "layer", "log loss", "fold spread", "CPU s", *["on test"] * tested]]
    for m in finished:
        figures = [
            f"{m.score:.4f}",
            "-" if m.spread is None else f"{m.spread:.4f}",
            f"{m.cpu_seconds:.1f}",
        ]
        rows.append([m.name, str(m.layer), *figures, *([f"{m.test_score:.4f}"] if tested else [])])
    lines = [*_aligned(rows), ""]
    lines += [line for m in run.members if m.weights for line in _weights(run, m.name)]
    lines.append(_verdict(run))
    if run.nested:
        lines.append(
            f"Scores are nested. Cross-fitted, the stack has {run.cross_fitted_score:.4f}."
        )
    elif run.members[-1].layer > 1:
        lines.append(
            "The stack's score is cross-fitted, and slightly optimistic: its layers share their "
            "folds. --nested removes that."
        )
    lines += [remark for member in run.members for remark in _remarks(member)]
    lines += [*run.notes, f"{run.fits_run} fits run, {run.fits_reused} reused."]
    lines.append(f"The store holds {decimal(run.store_bytes)}.")
    return "\n".join([*lines, f"Wrote {submission}" if submission else "No --test, no submission."])


def plan(steps: Sequence[Step], fits_stored: int, fits_to_run: int, notes: Sequence[str]) -> str:
    rows = [["member", "layer", "stored", "to run"]]
    rows += [[s.name, str(s.layer), str(s.fits_stored), str(s.fits_to_run)] for s in steps]
    reasons = ["why", *(step.reason for step in steps)]
    lines = [f"{row}  {reason}" for row, reason in zip(_aligned(rows), reasons, strict=True)]
    return "\n".join([*lines, "", *notes, f"{fits_stored} fits stored, {fits_to_run} to run."])


def imports(members: Sequence[Mapping[str, Any]], notes: Sequence[str]) -> str:
    folds = {"same": "ours", "other": "NOT ours", "unknown": "not given"}
    rows = [[each["name"], f"{each['score']:.4f}", folds[each["folds"]]] for each in members]
    hint = 'A recipe takes them in with a member such as: team = { stored = "*" }'
    return "\n".join([*_aligned([["imported", "log loss", "folds"], *rows]), "", *notes, hint])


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


def _verdict(run: Run) -> str:
    best, gain = run.best_member, run.gain
    if best is None or gain is None:
        return f"Stack: log loss {run.score:.4f}."
    change = f"a gain of {gain:.4f} over" if gain >= 0 else f"{-gain:.4f} WORSE than"
    doubt = ", so that may be chance" if abs(gain) <= 2 * (run.gain_error or 0) else ""
    return (
        f"Stack: log loss {run.score:.4f}, {change} its best member, {best.name} "
        f"(paired standard error {run.gain_error:.4f}{doubt})."
    )


def _remarks(member: MemberResult) -> list[str]:
    if member.failure:
        return [f"The stack went on without {member.name!r}, which failed on {member.failure}"]
    return [f"{member.name!r} warned: {warning}" for warning in member.warnings[:3]]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]
