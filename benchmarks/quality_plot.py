"""Loss against time, with a panel for each table. Run by quality.py."""

import matplotlib.pyplot as plt

COLUMNS = 4
FAMILIES = {"stackdist": "tab:blue", "autogluon": "tab:orange", "xgboost": "tab:gray"}


def draw(results, path):
    tables = results.groupby("table")
    rows = -(-len(tables) // COLUMNS)
    plt.rcParams |= {"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": ""}
    figure, panels = plt.subplots(rows, COLUMNS, figsize=(12, 2.6 * rows), layout="constrained")
    for panel in panels.flat[len(tables) :]:
        panel.remove()
    for panel, (table, found) in zip(panels.flat, tables, strict=False):
        for place, each in enumerate(found.sort_values("seconds").itertuples()):
            family, _, preset = each.contender.partition(":")
            colour, at = FAMILIES.get(family, FAMILIES["stackdist"]), (each.seconds, each.loss)
            panel.scatter(*at, color=colour)
            where = {
                "xytext": (0, -11 if place % 2 else 5),
                "textcoords": "offset points",
                "ha": "center",
            }
            panel.annotate(preset or each.contender, at, color=colour, **where)
        panel.set(title=table, xscale="log", xlim=(0.7, 10_000))
        panel.margins(y=0.2)
    marks = [plt.Line2D([], [], color=colour, marker="o", ls="") for colour in FAMILIES.values()]
    figure.legend(marks, FAMILIES, loc="outside upper center", ncols=len(FAMILIES))
    figure.supxlabel("Seconds, whole process")
    figure.supylabel("Held-out loss")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
