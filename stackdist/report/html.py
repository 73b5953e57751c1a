"""Facts as HTML. The templates escape every value, and charts get theirs as JSON."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from stackdist import __version__
from stackdist.progress import NO_MATHS
from stackdist.report import charts, schedule
from stackdist.report.diagram import diagram
from stackdist.report.facts import Facts
from stackdist.report.gantt import gantt
from stackdist.report.members import (
    NOT_USED,
    PER_ROWS,
    baseline,
    by_cause,
    ranked,
    with_inputs,
)
from stackdist.report.vega import Spec, cut
from stackdist.report.verdict import Verdict, duration, figure, spoken

MOST_BLENDERS, MOST_REMARKS, MOST_IN_A_CELL = 6, 20, 15
_templates = Environment(
    loader=PackageLoader("stackdist.report"), autoescape=True, undefined=StrictUndefined
)
# By column: its heading, and how its numbers are written.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "layer": ("layer", str),
    "spread": ("fold spread", figure),
    "test_score": ("on test", figure),
    "adds": ("adds", figure),
    "cpu_seconds": ("CPU time", duration),
    "predict_seconds": (f"to predict {PER_ROWS:,} rows", duration),
    "fits_run": ("fits run", str),
    "fits_reused": ("reused", str),
    "state": ("note", str),
    "truth_probability": ("probability of the truth", "{:#.2g}".format),
    "share_of_loss": ("share of the loss", "{:.2%}".format),
}


def page(facts: Facts, next_steps: Sequence[str]) -> str:
    run, board = facts.run, facts.leaderboard.drop(columns="reused_seconds")
    adds = facts.contributions["adds"].astype(float)
    board.insert(4, "adds", adds.where(adds.abs() > 1e-4 * facts.contributions["loss_without"], 0))
    blenders = list(facts.weights["blender"].unique()[:MOST_BLENDERS])
    return _templates.get_template("page.html").render(
        facts=facts,
        run=run,
        version=__version__,
        next_steps=next_steps,
        remarks=[*run.record["notes"], *by_cause(_remarks(facts))][:MOST_REMARKS],
        leaderboard=_table(board, spoken(run.metric)),
        worst_rows=_table(facts.worst_rows),
        changes=_table(facts.changes),
        blenders=blenders,
        baseline=baseline(run),
        predicting=board["predict_seconds"][board["state"] != NOT_USED].sum(),
        figure=figure,
        duration=duration,
        spent=schedule.spent(facts.timeline, facts.leaderboard, run),
        charts=dict(_charts(facts, blenders)),
        limits=charts,
        vega=_vega(),
        own=lambda name: (files("stackdist.report") / "templates" / name).read_text("utf-8"),
    )


def summary(
    verdict: Verdict, members: pd.DataFrame, greater_is_better: bool, notes: Sequence[str]
) -> str:
    """A `Run` in a notebook."""
    board = ranked(members, greater_is_better)
    left_out = (board["failure"].fillna(board["skipped"])).dropna()
    columns = ["layer", "score", "spread", "test_score", "cpu_seconds", "fits_run", "fits_reused"]
    return _templates.get_template("summary.html").render(
        verdict=verdict,
        leaderboard=_table(board[columns].head(MOST_IN_A_CELL), spoken(verdict.metric)),
        hidden=len(board) - MOST_IN_A_CELL,
        notes=[*notes, *(f"{name} was left out: {why}" for name, why in left_out.items())][
            :MOST_REMARKS
        ],
        no_maths=NO_MATHS,
    )


def _charts(facts: Facts, blenders: Sequence[str]) -> Iterator[tuple[str, Spec]]:
    run, board, mistakes = facts.run, facts.leaderboard, facts.mistakes
    if run.verdict and run.verdict.error is not None:
        yield "gain", charts.gain(run.verdict)
    if run.scores:
        whole = board.assign(cpu_seconds=with_inputs(board["cpu_seconds"], run))
        yield "cost", charts.score_and_cost(whole, spoken(run.metric), run.greater_is_better)
    yield "stack", diagram(run, board, facts.weights)
    for number, name in enumerate(blenders):
        yield f"weights{number}", charts.weights(facts.weights[facts.weights["blender"] == name])
    if len(table := facts.contributions):
        yield "adds", charts.contributions(table, run.loss)
        chosen = table.sort_values(["weight", "loss_without"], ascending=False).index
        yield (
            "likeness",
            charts.likeness(
                facts.likeness.loc[chosen, chosen].iloc[
                    : charts.MOST_MEMBERS, : charts.MOST_MEMBERS
                ]
            ),
        )
    if mistakes and facts.classifies:
        classes = facts.confusion.index
        what = (
            f"{run.record['target']} = {classes[1]}" if len(classes) == 2 else "the likeliest class"
        )
        yield (
            "calibration",
            charts.calibration(facts.calibration, f"probability of {cut(what, 50)}"),
        )
        yield "confusion", charts.confusion(facts.confusion)
    elif mistakes:
        yield "residuals", charts.residuals(facts.residuals, mistakes.some_rows)
        yield "spread", charts.spread(mistakes.some_rows)
    if len(facts.timeline):
        yield "timeline", gantt(facts.timeline)


def _remarks(facts: Facts) -> Iterator[tuple[str, str]]:
    for name, member in facts.run.members.items():
        yield from ((name, f"warned: {warning}") for warning in member.get("warnings", ()))
        if member["skipped"]:
            yield name, f"left out: {member['skipped']}."


def _table(frame: pd.DataFrame, metric: str = "") -> dict[str, Any]:
    """Headings, and for each cell its text and the number that it sorts by, if it has one."""
    frame = frame.dropna(axis=1, how="all")
    table = frame.reset_index(allow_duplicates=True)
    headings, columns = [], []
    for place, (name, column) in enumerate(table.items()):
        usual = metric if name == "score" else name, figure if column.dtype.kind == "f" else str
        heading, write = _COLUMNS.get(name, usual) if place else (name, str)
        numeric = place > 0 and column.dtype.kind in "if"
        headings.append((heading, numeric))
        columns.append(
            [
                ("", "") if pd.isna(v) else (write(v), v if numeric else None)
                for v in column.tolist()
            ]
        )
    return {"headings": headings, "rows": list(zip(*columns, strict=True))}


@cache
def _vega() -> str:
    """Vega, Vega-Lite and Vega-Embed, as one script."""
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]
