"""Results as plain text. Names pass through untouched by any markup."""

from collections.abc import Sequence
from pathlib import Path

from stackdist.engine.explain import Step
from stackdist.errors import listing
from stackdist.results import MemberResult, Run
from stackdist.tables.dataset import Dataset


def description(dataset: Dataset) -> str:
    found = f"{len(dataset):,} rows, {dataset.features.shape[1]:,} features, "
    found += f"{len(dataset.classes)} classes"
    found += "" if dataset.ids is None else f"; id column {dataset.ids.name!r}"
    return found + (f"; left out {listing(dataset.dropped)}" if dataset.dropped else "")


def leaderboard(run: Run, submission: Path | None) -> str:
    finished = [member for member in run.members if not member.failure]
    finished.sort(key=lambda member: (member.layer, member.score))
    tested = any(member.test_score is not None for member in finished)
    rows = [["member", "layer", "log loss", "fold spread", "CPU s", *["on test"] * tested]]
    for m in finished:
        figures = [f"{m.score:.4f}", f"{m.spread:.4f}", f"{m.cpu_seconds:.1f}"]
        rows.append([m.name, str(m.layer), *figures, *([f"{m.test_score:.4f}"] if tested else [])])
    lines = [*_aligned(rows), "", _verdict(run)]
    if run.weights:
        weights = sorted(run.weights.items(), key=lambda pair: -pair[1])
        lines.append("Weights: " + ", ".join(f"{n} {w:.3f}" for n, w in weights if w >= 0.0005))
    if run.members[-1].layer > 1:
        lines.append("The stack's score is slightly optimistic: its layers share their folds.")
    lines += [remark for member in run.members for remark in _remarks(member)]
    lines += [*run.notes, f"{run.fits_run} fits run, {run.fits_reused} reused."]
    return "\n".join([*lines, f"Wrote {submission}" if submission else "No --test, no submission."])


def plan(steps: Sequence[Step], fits_stored: int, fits_to_run: int, notes: Sequence[str]) -> str:
    rows = [["member", "layer", "stored", "to run"]]
    rows += [[s.name, str(s.layer), str(s.fits_stored), str(s.fits_to_run)] for s in steps]
    reasons = ["why", *(step.reason for step in steps)]
    lines = [f"{row}  {reason}" for row, reason in zip(_aligned(rows), reasons, strict=True)]
    return "\n".join([*lines, "", *notes, f"{fits_stored} fits stored, {fits_to_run} to run."])


def _verdict(run: Run) -> str:
    best, gain = run.best_member, run.gain
    if best is None or gain is None:
        return f"Stack: log loss {run.score:.4f}."
    change = f"a gain of {gain:.4f} over" if gain >= 0 else f"{-gain:.4f} WORSE than"
    return f"Stack: log loss {run.score:.4f}, {change} its best member, {best.name}."


def _remarks(member: MemberResult) -> list[str]:
    if member.failure:
        return [f"The stack went on without {member.name!r}, which failed on {member.failure}"]
    return [f"{member.name!r} warned: {warning}" for warning in member.warnings[:3]]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]
