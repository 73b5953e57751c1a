"""The stack as a diagram: a column for each layer, and a curve from each member to its readers."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from stackdist.report.members import FAILED, NO_TIME, NOT_USED
from stackdist.report.recorded import Recorded
from stackdist.report.vega import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Spec,
    chart,
    cut,
    mark,
    name,
    number,
    tips,
)
from stackdist.report.verdict import figure

MOST_BOXES = 12  # in a layer
_ROW, _BOX, _WIDTH = 36, 0.6, 1040  # pixels; of a column's width; pixels
_FILLS = {"the stack": "#fdebd7", FAILED: "#fbe3e1", NO_TIME: "white", NOT_USED: "white"}
_EDGES = {"the stack": ORANGE, FAILED: RED, NO_TIME: GREY, NOT_USED: GREY}


def diagram(run: Recorded, board: pd.DataFrame, weights: pd.DataFrame) -> Spec:
    links = pd.DataFrame(_links(run, weights), columns=["member", "reader", "weight"])
    boxes, box_of = _boxes(run, board, weights, links)
    links = links.assign(member=links["member"].map(box_of), reader=links["reader"].map(box_of))
    links = links.groupby(["member", "reader"], sort=False).sum(min_count=1).reset_index()
    n_layers, height = boxes["x"].max() + 1, boxes["y"].max() + 0.6
    x: Spec = {
        "axis": None,
        "scale": {"domain": [-0.02, n_layers - 1 + _BOX + 0.02], "nice": False},
    }
    y: Spec = {"axis": None, "scale": {"domain": [height, -0.6], "nice": False}}
    letters = int(_WIDTH * _BOX / (n_layers - 1 + _BOX) / 7.5)
    boxes = boxes.assign(
        right=boxes["x"] + _BOX,
        top=boxes["y"] - 0.43,
        bottom=boxes["y"] + 0.43,
        label=[cut(each, max(letters, 8)) for each in boxes["member"]],
        fill=boxes["state"].map(_FILLS).fillna("#e6eff9"),
        edge=boxes["state"].map(_EDGES).fillna(BLUE),
    )
    curves = pd.DataFrame(_curves(links, boxes), columns=["link", "step", "x", "y", "size", "ink"])
    own: dict[str, Any] = {"scale": None, "legend": None}
    left = {"align": "left", "dx": 7}
    return chart(
        boxes,
        mark(
            "line",
            {"interpolate": "basis", "opacity": 0.55},
            curves,
            detail=name("link"),
            order={"field": "step"},
            strokeWidth=number("size", **own),
            color=name("ink", **own),
        ),
        mark(
            "rect",
            {"cornerRadius": 4},
            y=number("top", **y),
            x2={"field": "right"},
            y2={"field": "bottom"},
            fill=name("fill", **own),
            stroke=name("edge", **own),
            tooltip=tips("member", "note"),
        ),
        mark("text", left | {"dy": -6, "fontSize": 12, "color": INK}, text=name("label")),
        mark("text", left | {"dy": 8, "fontSize": 10, "color": "#55606c"}, text=name("note")),
        x=number("x", **x),
        y=number("y", **y),
        height=int((height + 0.6) * _ROW),
    )


def _links(run: Recorded, weights: pd.DataFrame) -> Iterator[tuple[str, str, float]]:
    """A learner's have no weight, and a blender's of weight zero are left out."""
    sizes = (
        weights["weight"].abs().groupby([weights["blender"], weights["member"]]).mean().to_dict()
    )
    for reader, member in run.members.items():
        for each in member["inputs"]:
            if not (size := sizes.get((reader, each), np.nan)) < 0.0005:
                yield each, reader, size


def _boxes(
    run: Recorded, board: pd.DataFrame, weights: pd.DataFrame, links: pd.DataFrame
) -> tuple[pd.DataFrame, Mapping[str, int]]:
    """A large layer's lesser members share one box."""
    heaviest = links.groupby("member")["weight"].max().reindex(board.index).fillna(0)
    board = board.loc[heaviest.sort_values(ascending=False, kind="stable").index]
    in_stack = weights[weights["blender"] == run.stack["name"]].groupby("member")["weight"].mean()
    in_stack = in_stack[in_stack.abs() >= 0.005]
    rows: list[dict[str, Any]] = []
    counts = board.groupby("layer").size().clip(upper=MOST_BOXES).tolist()
    box_of, tops = {}, _tops(run, counts)
    for column, ((_, layer), count) in enumerate(zip(board.groupby("layer"), counts, strict=True)):
        for place, (member, row) in enumerate(layer.iterrows()):
            box_of[member] = len(rows) - (place >= count)
            if place >= count:
                continue
            notes = [figure(row["score"]) if pd.notna(row["score"]) else "", row["state"]]
            notes.append(f"weight {in_stack[member]:.2f}" if member in in_stack else "")
            notes.append("+ table" if column and run.members[member]["raw"] else "")
            box = {"member": member, "note": " · ".join(filter(None, notes)), "state": row["state"]}
            if place == count - 1 and len(layer) > count:
                box = {"member": f"{len(layer) - place:,} more", "note": "", "state": NOT_USED}
            rows.append(box | {"x": column, "y": place + tops[column]})
    return pd.DataFrame(rows), box_of


def _tops(run: Recorded, counts: list[int]) -> list[float]:
    """Each column's first row. A layer that curves pass stands below where they come from."""
    members = run.members.values()
    if not any(m["layer"] - run.members[n]["layer"] > 1 for m in members for n in m["inputs"]):
        return [(max(counts) - count) / 2 for count in counts]
    *tops, total = accumulate(counts[:-1], initial=0)
    return [*tops, max(0, total - counts[-1]) / 2]


def _curves(links: pd.DataFrame, boxes: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    for link, (member, reader, weight) in enumerate(links.itertuples(index=False)):
        (x0, y0), (x1, y1) = boxes.loc[member, ["right", "y"]], boxes.loc[reader, ["x", "y"]]
        style = (0.7, GREY) if np.isnan(weight) else (1 + 9 * min(weight, 1), BLUE)
        bend = x1 - (1 - _BOX) / 2
        points = [(x0, y0), (max(x0, x1 - 1 + _BOX), y0), (bend, y0), (bend, y1), (x1, y1)]
        for step, point in enumerate(points):
            yield link, step, *point, *style
