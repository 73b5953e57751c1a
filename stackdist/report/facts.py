"""All that a report says of a run. Each table is worked out when it is first asked for."""

from functools import cached_property

import pandas as pd

from stackdist.report import changes, members, schedule
from stackdist.report.changes import Comparison
from stackdist.report.contributions import Contributions
from stackdist.report.mistakes import Mistakes
from stackdist.report.recorded import Recorded
from stackdist.report.verdict import figure, spoken


class Facts:
    """A table that does not apply to the run is empty."""

    def __init__(self, run: Recorded) -> None:
        self.run, self.name, self.partial = run, run.name, run.partial

    @cached_property
    def verdict(self) -> str:
        if (run := self.run).verdict:
            return str(run.verdict)
        done = sum(len(member["fits"]) for member in run.members.values())
        total = sum(member["n_fits"] for member in run.members.values())
        verdict = f"Partial: this run is not finished, and has {done:,} of its {total:,} fits."
        if run.leader is None:
            return f"{verdict} No member has a score yet."
        score = f"{spoken(run.metric)} {figure(run.scores[run.leader]['score'])}"
        if run.leader == run.stack["name"]:
            return f"{verdict} Cross-fitted, the stack has {score}."
        return f"{verdict} The best member so far is {run.leader}, with {score}."

    @cached_property
    def alerts(self) -> list[str]:
        """Possible leaks, and failures."""
        failed = (each for each in self.run.members.values() if each["failure"])
        failures = members.by_cause((m["name"], f"failed on {m['failure']}") for m in failed)
        ending = [] if failures else filter(None, [self.run.record.get("error")])
        return [*self.run.record["doubts"], *failures, *ending]

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return members.leaderboard(self.run)

    @cached_property
    def weights(self) -> pd.DataFrame:
        return members.weights(self.run)

    @property
    def contributions(self) -> pd.DataFrame:
        return self.blends.table

    @property
    def likeness(self) -> pd.DataFrame:
        return self.blends.likeness

    @property
    def calibration(self) -> pd.DataFrame:
        return self.mistakes.calibration if self.mistakes and self.classifies else pd.DataFrame()

    @property
    def confusion(self) -> pd.DataFrame:
        return self.mistakes.confusion if self.mistakes and self.classifies else pd.DataFrame()

    @property
    def residuals(self) -> pd.DataFrame:
        return self.mistakes.residuals if self.mistakes and not self.classifies else pd.DataFrame()

    @property
    def worst_rows(self) -> pd.DataFrame:
        return self.mistakes.worst_rows if self.mistakes else pd.DataFrame()

    @cached_property
    def timeline(self) -> pd.DataFrame:
        return schedule.timeline(self.run)

    @cached_property
    def changes(self) -> pd.DataFrame:
        return changes.changes(self.run)

    @cached_property
    def comparison(self) -> Comparison:
        return changes.comparison(self.run)

    @property
    def classifies(self) -> bool:
        return self.run.dataset.classes is not None

    @cached_property
    def blends(self) -> Contributions:
        return Contributions(self.run)

    @cached_property
    def mistakes(self) -> Mistakes | None:
        return None if self.run.leader is None else Mistakes(self.run, self.run.leader)
