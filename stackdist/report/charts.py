"""The report's tables as charts. Each shows the part of a large table that matters most."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from stackdist.report.vega import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    ROW,
    Spec,
    chart,
    cut,
    mark,
    name,
    number,
    tips,
)
from stackdist.report.verdict import Verdict

MOST_MEMBERS, MOST_CLASSES, MOST_LABELS = 20, 30, 12
_PERCENT = {"axis": {"format": "%", "tickCount": 5}}


def gain(verdict: Verdict) -> Spec:
    """With two standard errors on each side."""
    middle, reach = verdict.gain or 0.0, 2 * (verdict.error or 0)
    frame = pd.DataFrame([{"gain": middle, "low": middle - reach, "high": middle + reach}])
    colour = GREY if verdict.is_chance else BLUE if middle > 0 else RED
    title = "gain over the best member, with two standard errors on each side"
    return chart(
        frame,
        mark("rule", {"color": INK}, x={"datum": 0}),
        mark("rule", {"color": colour, "size": 4}, x=number("low", title), x2={"field": "high"}),
        mark(
            "circle",
            {"color": colour, "size": 160, "opacity": 1},
            x=number("gain", title, scale={"padding": 24}, axis={"tickCount": 6}),
            tooltip=tips("gain", "low", "high"),
        ),
        height=30,
    )


def score_and_cost(board: pd.DataFrame, metric: str, greater_is_better: bool) -> Spec:
    frame = board.dropna(subset="score").reset_index()  # best first
    best, reach = frame["score"][0], 4 * abs(frame["score"].median() - frame["score"][0]) or np.inf
    frame = frame.assign(
        height=frame["score"].clip(best - reach, best + reach)
        if len(frame) > 8
        else frame["score"],
        cpu_seconds=frame["cpu_seconds"].clip(lower=0.001),
        kind=np.where(frame["layer"] == 1, "first layer", "later layers"),
        label=[cut(each, 18) for each in frame["member"]],
    )
    frame.loc[stack := frame["state"] == "the stack", "kind"] = "the stack"
    first = frame[frame["layer"] == 1]
    front = first[first["cpu_seconds"] < first["cpu_seconds"].cummin().shift(fill_value=np.inf)]
    others = frame.index if len(frame) <= MOST_MEMBERS else []
    named = _apart(frame, [*frame.index[stack], *front.index, *others])
    kinds = {"first layer": BLUE, "later layers": GREY, "the stack": ORANGE}
    colour = {"domain": list(kinds), "range": list(kinds.values())}
    x_scale = {"type": "log", "padding": 45, "nice": False}
    y_scale = {"zero": False, "padding": 22, "nice": False, "reverse": not greater_is_better}
    return chart(
        frame[["member", "score", "height", "cpu_seconds", "kind"]],
        mark("line", {"color": BLUE, "opacity": 0.3, "interpolate": "step-after"}, front),
        mark(
            "circle",
            {"size": 80, "opacity": 0.8},
            color=name("kind", scale=colour),
            tooltip=tips("member", "score", "cpu_seconds"),
        ),
        mark("text", {"dy": -11}, named, text=name("label")),
        x=number("cpu_seconds", "CPU seconds", scale=x_scale, axis={"grid": False}),
        y=number("height", metric, scale=y_scale),
    )


def weights(table: pd.DataFrame) -> Spec:
    """Of one blender."""
    sizes = table["weight"].abs().groupby(table["member"]).mean().sort_values(ascending=False)
    shown = sizes.index[sizes >= min(0.0005, sizes.max())][:MOST_MEMBERS]
    frame = table.set_index("member").loc[shown].reset_index()
    if frame["class"].isna().all():
        text = {"align": "left", "dx": 4}
        return chart(
            frame.assign(end=frame["weight"].clip(lower=0)),
            mark(
                "bar",
                {"color": BLUE},
                x=number("weight", "weight"),
                tooltip=tips("member", "weight"),
            ),
            mark("text", text, x=number("end", "weight"), text=number("weight", format=".3f")),
            y=name("member"),
            height=ROW * len(frame),
        )
    frame["class"] = frame["class"].astype(str)
    frame = frame[frame["class"].isin(frame["class"].unique()[:MOST_CLASSES])]
    return _heat(frame, "member", "class", "weight", ".2f", titles=(None, "class"))


def contributions(table: pd.DataFrame, loss: str) -> Spec:
    frame = table.loc[table["adds"].abs().nlargest(MOST_MEMBERS).index].reset_index()
    frame = frame.sort_values(["layer", "adds"], ascending=[True, False])
    reach, title = 2 * frame["error"].fillna(0), f"rise in {loss} without it"
    frame = frame.assign(low=frame["adds"] - reach, high=frame["adds"] + reach)
    frame["verdict"] = np.where(frame["low"] > 0, "it helps", "not shown to help")
    colour = {"domain": ["it helps", "not shown to help"], "range": [BLUE, GREY]}
    return chart(
        frame,
        mark(
            "bar",
            x=number("adds", title, axis={"tickCount": 5}),
            color=name("verdict", scale=colour, legend={"orient": "top"}),
            tooltip=tips("member", "layer", "adds", "error", "loss_without"),
        ),
        mark("rule", {"color": INK}, x=number("low", title), x2={"field": "high"}),
        y=name("member"),
        height=ROW * len(frame),
    )


def likeness(table: pd.DataFrame) -> Spec:
    """Like members stand together."""
    if len(table) > 2:
        distances = (1 - table.fillna(0).to_numpy())[np.triu_indices(len(table), 1)]
        order = hierarchy.leaves_list(hierarchy.linkage(distances, "average"))
        table = table.iloc[order, order]
    frame = table.rename_axis(columns="other").stack().rename("correlation").reset_index()
    frame["grey"] = frame["member"] == frame["other"]
    return _heat(frame, "member", "other", "correlation", ".2f")


def calibration(table: pd.DataFrame, what: str) -> Spec:
    reach, whole = 2 * table["error"], {"scale": {"domain": [0, 1]}, **_PERCENT}
    frame = table.assign(
        low=(table["predicted"] - reach).clip(0, 1), high=(table["predicted"] + reach).clip(0, 1)
    )
    ideal, y = (
        pd.DataFrame({"predicted": [0, 1], "observed": [0, 1]}),
        "how often it was that class",
    )
    return chart(
        frame,
        mark("area", {"color": GREY, "opacity": 0.25}, y=number("low", y), y2={"field": "high"}),
        mark("line", {"color": GREY, "strokeDash": [4, 4]}, ideal, y=number("observed", y)),
        mark(
            "line",
            {"color": BLUE, "point": {"color": BLUE, "size": 50}},
            y=number("observed", y, **whole),
            tooltip=tips("predicted", "observed", "rows"),
        ),
        x=number("predicted", what, **whole),
        height=340,
    )


def confusion(table: pd.DataFrame) -> Spec:
    """Of the classes with the most mistakes."""
    wrong = table.sum(axis=0) + table.sum(axis=1) - 2 * np.diag(table)
    kept = np.sort(np.argsort(-wrong.to_numpy(), kind="stable")[:MOST_CLASSES])
    shares = table.div(table.sum(axis=1).clip(lower=1), axis=0).iloc[kept, kept]
    frame = pd.DataFrame({"rows": table.iloc[kept, kept].stack(), "share": shares.stack()})
    frame = frame.reset_index().astype({"truth": str, "predicted": str})
    frame["grey"] = frame["truth"] == frame["predicted"]
    titles = "true class", "predicted class"
    form = ".0%" if frame["share"][~frame["grey"]].max() > 0.05 else ".1%"
    return _heat(frame, "truth", "predicted", "share", form, "rows", titles=titles)


def residuals(bins: pd.DataFrame, rows: pd.DataFrame) -> Spec:
    y = "truth less prediction"
    return chart(
        bins,
        mark("circle", {"color": GREY, "size": 14, "opacity": 0.5}, rows, y=number("residual", y)),
        mark("area", {"color": BLUE, "opacity": 0.18}, y=number("low", y), y2={"field": "high"}),
        mark(
            "line",
            {"color": BLUE, "point": {"color": BLUE}},
            y=number("residual", y),
            tooltip=tips("predicted", "residual", "rows"),
        ),
        x=number("predicted", "prediction", scale={"zero": False}, axis={"tickCount": 5}),
    )


def spread(rows: pd.DataFrame) -> Spec:
    counts, edges = np.histogram(rows["residual"], 50)
    return chart(
        pd.DataFrame({"low": edges[:-1], "high": edges[1:], "rows": counts}),
        mark("rect", {"color": BLUE}, x2={"field": "high"}, y2={"datum": 0}),
        x=number("low", "truth less prediction", axis={"tickCount": 5}),
        y=number("rows", "rows"),
    )


def _heat(
    frame: pd.DataFrame,
    down: str,
    across: str,
    value: str,
    form: str,
    *more: str,
    titles: tuple[str | None, str | None] = (None, None),
) -> Spec:
    """Cells that a column `grey` marks are left out of the scale."""
    n_rows, n_columns = frame[down].nunique(), frame[across].nunique()
    grey = frame.get("grey", pd.Series(False, frame.index))
    values = frame[value][~grey].dropna()
    low, high = (values.min(), max(values.max(), values.min() + 0.01)) if len(values) else (0, 1)
    scale = {"domain": [float(low), float(high)], "range": ["#f5f9fd", "#14487f"]}
    colour = number(value, value, scale=scale, legend={"format": form, "values": scale["domain"]})
    colour["condition"] = {"test": "datum.grey", "value": "#d5d9de"}
    tooltip = tips(down, across, value, *more)
    layers = [mark("rect", {"stroke": "white"}, color=colour, tooltip=tooltip)]
    if n_columns <= MOST_LABELS:
        ink = {"condition": {"test": "datum.dark", "value": "white"}, "value": INK}
        layers.append(mark("text", {"fontSize": 10}, text=number(value, format=form), color=ink))
    slanted = frame[across].str.len().max() * n_columns > 55
    return chart(
        frame.assign(grey=grey, dark=~grey & (frame[value] > 0.4 * low + 0.6 * high)),
        *layers,
        x=name(across, titles[1], axis={"labelAngle": -60 if slanted else 0, "labelLimit": 110}),
        y=name(down, titles[0]),
        height=n_rows * int(np.clip(340 // n_rows, 14, 44)),
    )


def _apart(points: pd.DataFrame, order: list[int]) -> pd.DataFrame:
    """As many as can be named, in this order, with no label on another."""
    places = np.column_stack([np.log(points["cpu_seconds"]), points["height"]])
    places = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-300)
    chosen: list[int] = []
    for each in order:
        if not (np.abs(places[chosen] - places[each]) < (0.14, 0.1)).all(axis=1).any():
            chosen.append(each)
    return points.loc[chosen[:MOST_LABELS]]
