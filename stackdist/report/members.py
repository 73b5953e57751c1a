"""Each member's score and cost, and what it reads."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from stackdist.errors import listing
from stackdist.report.recorded import Member, Recorded
from stackdist.tables.decisions import Decision
from stackdist.tables.folds import REFIT

_COLUMNS = ["layer", "score", "spread", "test_score", "cpu_seconds", "reused_seconds"]
_COLUMNS += ["predict_seconds", "fits_run", "fits_reused", "state"]
PER_ROWS = 1000
FAILED, NO_TIME, NOT_USED = "failed", "no time", "not used"  # among the states


def leaderboard(run: Recorded) -> pd.DataFrame:
    members = list(run.members.values())
    costs = run.store.each(lambda member: _costs(member, run), members)
    # A finished run's own totals include its outer folds.
    rows = [
        {**cost, **member, **run.scores.get(member["name"], {}), "state": _state(member, run)}
        for member, cost in zip(members, costs, strict=True)
    ]
    return ranked(pd.DataFrame(rows), run.greater_is_better).reindex(columns=_COLUMNS)


def ranked(members: pd.DataFrame, greater_is_better: bool) -> pd.DataFrame:
    """By name, best first."""
    figures = dict.fromkeys(["score", "spread", "test_score"], float)
    table = members.reindex(columns=[*{*members, *figures}]).astype(figures)
    table = table.sort_values("score", ascending=not greater_is_better, kind="stable")
    return table.set_index("name").rename_axis("member")


def with_inputs(seconds: pd.Series, run: Recorded) -> pd.Series:
    """Each member's, and those of all that it reads, directly or not."""
    needs: dict[str, set[str]] = {}
    for name, member in run.members.items():
        needs[name] = {name}.union(*(needs[each] for each in member["inputs"]))
    own = seconds.to_dict()
    return pd.Series({name: sum(own[each] for each in needs[name]) for name in own})


def baseline(run: Recorded) -> float | None:
    """The score of giving every row the mean target, or the classes' shares."""
    if not (run.partial or run.record["metric_named"]):
        return None
    dataset, rows = run.dataset, run.judge.folds.covered
    y, share = dataset.y[rows], run.weights(rows) / run.weights(rows).sum()
    guess = [y @ share] if dataset.classes is None else np.bincount(y, share, len(dataset.classes))
    answers = run.judge.metric.answer(np.tile(guess, (len(rows), 1)), Decision())
    return run.judge.metric.score(y, answers, share)


def weights(run: Recorded) -> pd.DataFrame:
    """A row for each blender and member; and for each class, where those have their own."""
    rows = [
        (name, member, label, weight)
        for name, blender in reversed(run.members.items())
        for member, own in (blender["weights"] or {}).items()
        for label, weight in (
            zip(labels(run), own.values(), strict=True) if isinstance(own, dict) else [(None, own)]
        )
    ]
    table = pd.DataFrame(rows, columns=["blender", "member", "class", "weight"], dtype=object)
    return table.astype({"blender": str, "member": str, "weight": float})


def by_cause(causes: Iterable[tuple[str, str]]) -> list[str]:
    """From members and what befell them, a sentence for each thing that did."""
    names = defaultdict(list)
    for name, cause in causes:
        names[cause].append(name)
    return [f"{listing(each)} {cause}" for cause, each in names.items()]


def labels(run: Recorded) -> list[Any]:
    return run.dataset.schema.prediction_columns.tolist()


def _state(member: Member, run: Recorded) -> str:
    if member["failure"] or member["skipped"]:
        return FAILED if member["failure"] else NO_TIME
    if not member["oof"]:
        return f"{len(member['fits'])} of {member['n_fits']} fits"
    if member is run.stack:
        return "the stack"
    if not member.get("used", True):
        return NOT_USED
    return "features" if member["features"] else "" if member["n_fits"] else "given"


def _costs(member: Member, run: Recorded) -> dict[str, Any]:
    fits = {int(fold): run.facts(entry) for fold, entry in member["fits"].items()}
    testing = sum(run.facts(entry)["cpu_seconds"] for entry in member["tests"].values())
    per_row = [facts["row_seconds"] for facts in fits.values() if "row_seconds" in facts]
    if testing and member["test"]:
        predicting = testing / run.record["test_rows"]
    elif per_row and member["oof"]:
        predicting = fmean(per_row) if REFIT in fits else sum(per_row)
    else:
        predicting = float("nan")
    return {
        "cpu_seconds": testing + sum(facts["cpu_seconds"] for facts in fits.values()),
        "reused_seconds": sum(fits[fold]["cpu_seconds"] for fold in member["reused"]),
        "predict_seconds": predicting * PER_ROWS,
        "fits_run": len(fits) - len(member["reused"]),
        "fits_reused": len(member["reused"]),
    }
