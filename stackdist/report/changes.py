"""A run against the one that finished before it in the same store."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from stackdist.engine import explain
from stackdist.errors import InputError
from stackdist.report.recorded import Member, Recorded
from stackdist.report.verdict import doubted, figure, is_chance, spoken


@dataclass(frozen=True)
class Comparison:
    sentence: str
    worse: bool = False  # beyond chance


def changes(run: Recorded) -> pd.DataFrame:
    """A row for each member that is new, gone or different."""
    before = {each["name"]: each for each in run.previous[1]["members"]} if run.previous else {}
    same = run.previous and not _obstacle(run, run.previous[1])
    scores = {name: each["score"] for name, each in before.items() if same}
    rows = {
        name: [change, scores.get(name), run.scores.get(name, {}).get("score")]
        for name in (run.members | before if run.previous else ())
        if (change := _change(before.get(name), run.members.get(name)))
    }
    table = pd.DataFrame(
        list(rows.values()), pd.Index(rows, name="member"), ["change", "before", "now"]
    )
    return table.astype({"before": float, "now": float})


def comparison(run: Recorded) -> Comparison:
    if run.previous is None:
        return Comparison("No run had finished in this store before.")
    name, before = run.previous
    stack, metric = before["members"][-1], spoken(before["metric"])
    then = f"The run before, {name}, had {metric} {figure(stack['score'])}."
    if run.verdict is None:
        return Comparison(f"{then} `--run {name}` gives its report.")
    if obstacle := _obstacle(run, before):
        return Comparison(f"{then} The scores cannot be compared: {obstacle}.")
    if not (gain := (run.verdict.score - stack["score"]) * (1 if run.greater_is_better else -1)):
        return Comparison(f"{then} This one scores the same.")
    now = f"{then} This one is {figure(abs(gain))} {'better' if gain > 0 else 'worse'}"
    now += "." if (error := _error(run, stack)) is None else f" {doubted(gain, error)}."
    if gain < 0 and set(before["leaks"]) - set(run.record["leaks"]):
        return Comparison(f"{now} But that one may have had a leak, which this one has not.")
    if gain < 0 and any(member["skipped"] for member in run.members.values()):
        return Comparison(f"{now} A time limit left some of its members out.")
    return Comparison(now, gain < 0 and not is_chance(gain, error))


def _obstacle(run: Recorded, before: dict[str, Any]) -> str | None:
    if before["task"] != run.record["task"]:
        return "the target, the weights or the folds differ"
    if before["metric"] != run.metric:
        return "the metric differs"
    if bool(before["nested"]) != run.nested:
        return "only one is nested"
    if before["splits"][-1] != run.record["splits"][-1] and not run.judge.folds.complete:
        return "their last layers cover different rows"
    return None


def _error(run: Recorded, earlier: Member) -> float | None:
    if run.nested or not run.record["metric_named"]:
        return None
    try:
        return run.judge.gain(run.answers_of(run.stack), run.answers_of(earlier))[1]
    except InputError:  # Damage to the earlier run is no reason to refuse this one's report.
        return None


def _change(before: Member | None, now: Member | None) -> str:
    if before is None or now is None:
        return "new" if before is None else "gone"
    lacked, lacks = (each["failure"] or each["skipped"] for each in (before, now))
    if bool(lacked) != bool(lacks):
        return "it was left out before" if lacked else "it is left out now"
    prints = before["fingerprint"], now["fingerprint"]
    if all(prints):
        return "; ".join([*explain.upgrades(*prints), *explain.changes(*prints)])
    return "its predictions changed" * (now["oof"] not in (None, before["oof"]))
