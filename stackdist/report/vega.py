"""The few Vega-Lite phrases that the charts share.

A user's text is only ever a value or a title, and never a field's name or an expression.
"""

import json
from typing import Any

import pandas as pd

Spec = dict[str, Any]
BLUE, ORANGE, GREY, RED, INK = "#2563a8", "#e07b1a", "#9aa3ad", "#c23b32", "#1d2630"
ROW = 20  # pixels


def data(frame: pd.DataFrame) -> Spec:
    """To six figures, which keeps the page small."""
    floats = frame.select_dtypes("float")
    short = frame.assign(**{name: floats[name].map(lambda v: float(f"{v:.6g}")) for name in floats})
    return {"values": json.loads(short.to_json(orient="records", double_precision=15))}


def chart(frame: pd.DataFrame, *layers: Spec, height: int = 300, **encoding: Any) -> Spec:
    whole = {"data": data(frame), "width": "container", "height": height}
    whole["autosize"] = {"type": "fit-x", "contains": "padding"}
    filled = [layer for layer in layers if layer.get("data") != {"values": []}]
    return whole | {"encoding": encoding, "layer": filled}


def mark(
    kind: str, style: Spec | None = None, rows: pd.DataFrame | None = None, **encoding: Any
) -> Spec:
    own = {} if rows is None else {"data": data(rows)}
    return own | {"mark": {"type": kind, **(style or {})}, "encoding": encoding}


def number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def name(field: str, title: str | None = None, **more: Any) -> Spec:
    """In the order of the data."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, **more}


def tips(*fields: str) -> list[Spec]:
    return [{"field": field, "title": field.replace("_", " ")} for field in fields]


def cut(text: str, most: int) -> str:
    """The ends of a name tell a grid's members apart.

    >>> cut("gradient_boosting_12", 12)
    'gradie…ng_12'
    """
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"
