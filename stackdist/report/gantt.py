"""The timeline as a chart: a band for each worker, shared by the jobs that it ran side by side."""

import numpy as np
import pandas as pd

from stackdist.engine.worker.outcome import fold_name
from stackdist.report.vega import RED, Spec, chart, mark, name, number, tips

MOST_BARS = 1500
_COLOURS = ["#2563a8", "#e07b1a", "#3f9b6d", "#8a63b8", "#d4b026", "#45b0c4", "#a5714b", "#dc8ab8"]
_OTHERS, _UNDONE = "(the others)", "(failed or stopped)"


def gantt(jobs: pd.DataFrame) -> Spec:
    jobs = jobs.assign(
        band=pd.factorize(jobs["worker"])[0] + 1, seconds=jobs["ended"] - jobs["began"]
    )
    bands = int(jobs["band"].max())
    jobs = pd.concat(_in_lanes(own) for _, own in jobs.groupby("band"))
    costliest = jobs.groupby("member")["seconds"].sum().nlargest(len(_COLOURS)).index.tolist()
    colours = dict(zip(costliest, _COLOURS, strict=False)) | {_OTHERS: "#9aa3ad", _UNDONE: RED}
    jobs["group"] = jobs["member"].where(jobs["member"].isin(costliest), _OTHERS)
    jobs["group"] = jobs["group"].where(jobs["ending"] == "done", _UNDONE)
    jobs["shade"] = np.where(jobs["job"].isin(["fit", "train"]), 1, 0.45)
    jobs["job"] = [_described(*job) for job in jobs[["job", "fold", "members"]].to_numpy()]
    if len(jobs) > MOST_BARS:
        jobs = _joined(jobs)
    colours = {group: colour for group, colour in colours.items() if group in set(jobs["group"])}
    scale = {"domain": list(colours), "range": list(colours.values())}
    y: Spec = {
        "scale": {"domain": [bands + 0.5, 0.5], "nice": False},
        "axis": {
            "values": list(range(1, bands + 1, 1 + bands // 16)),
            "grid": False,
            "format": "d",
        },
    }
    return chart(
        jobs[
            [
                "worker",
                "member",
                "group",
                "job",
                "began",
                "ended",
                "seconds",
                "top",
                "bottom",
                "shade",
            ]
        ],
        mark(
            "rect",
            {"stroke": "white", "strokeWidth": 0.5 if len(jobs) < 300 else 0},
            x=number("began", "seconds", scale={"zero": False, "nice": False}),
            opacity=number("shade", scale=None),
            x2={"field": "ended"},
            y=number("top", "worker", **y),
            y2={"field": "bottom"},
            color=name("group", scale=scale, legend={"orient": "top", "columns": 5}),
            tooltip=tips("member", "job", "seconds", "worker"),
        ),
        height=int(np.clip(40 * bands, 80, 480)),
    )


def _described(kind: str, fold: int, members: int) -> str:
    where = "" if pd.isna(fold) else f", {fold_name(fold)}"
    return f"{kind}{where}" + f", for {members} members" * (members > 1)


def _in_lanes(jobs: pd.DataFrame) -> pd.DataFrame:
    """One worker's, in order. Each stretch of overlapping jobs gets as many lanes as it needs."""
    ends: list[float] = []
    lanes, stretches, stretch = [], [], 0
    for began, ended in zip(jobs["began"], jobs["ended"], strict=True):
        if began >= max(ends, default=0):
            ends, stretch = [], stretch + 1
        lane = next((n for n, end in enumerate(ends) if end <= began), len(ends))
        ends[lane : lane + 1] = [ended]
        lanes.append(lane)
        stretches.append(stretch)
    jobs = jobs.assign(lane=lanes)
    height = 0.84 / (jobs["lane"].groupby(np.array(stretches)).transform("max") + 1)
    top = jobs["band"] - 0.42 + jobs["lane"] * height
    return jobs.assign(top=top, bottom=top + height)


def _joined(jobs: pd.DataFrame) -> pd.DataFrame:
    """A lane's jobs that begin at about the same time become one bar."""
    slices = max(1, MOST_BARS // len(jobs.groupby(["band", "lane"])))
    together = jobs.groupby(
        ["band", "lane", pd.cut(jobs["began"], slices, labels=False).rename("at")]
    )
    firsts = dict.fromkeys(
        ["worker", "member", "group", "began", "top", "bottom", "shade"], "first"
    )
    joined = together.agg(firsts | {"ended": "max", "seconds": "sum", "job": "size"})
    return joined.assign(job=[f"the first of {count} jobs" for count in joined["job"]])
