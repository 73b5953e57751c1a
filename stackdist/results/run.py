"""`Run`: what `fit_stack` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stackdist.engine.data import Data
from stackdist.engine.plan import Plan, State
from stackdist.errors import InputError, suggestion
from stackdist.report.verdict import Verdict
from stackdist.results.export import export
from stackdist.results.fitted import FittedStack
from stackdist.tables.columns import row_ids
from stackdist.tables.decisions import Decision
from stackdist.tables.new_rows import TestTable
from stackdist.tables.samples import Wish, submission_form

if TYPE_CHECKING:
    from stackdist.report.report import Report


@dataclass(frozen=True)
class MemberResult:
    """A member that failed or was skipped has no scores. Nor has one that gives features."""

    name: str
    layer: int  # from 1
    fits_run: int
    fits_reused: int
    cpu_seconds: float  # whenever its fits ran; shared work is split evenly
    reused_seconds: float  # the part of those that went on fits which this run reused
    warnings: list[str]
    failure: str | None = None
    skipped: str | None = None  # why a time limit left it out
    score: float | None = None
    spread: float | None = None  # standard deviation of the folds' scores
    test_score: float | None = None  # where the test table has the target
    weights: dict[str, Any] | None = None  # a blender's, by member, and perhaps then by class


@dataclass(frozen=True, eq=False)
class Run:
    """The last of `members` is the stack."""

    name: str
    members: list[MemberResult]
    best_member: MemberResult | None  # below the stack; in the first layer, if it blends them all
    gain: float | None  # how much better the stack scores than that member
    gain_error: float | None  # its paired standard error
    nested: bool
    cross_fitted_score: float | None  # which is `score`, unless the run is nested
    decision: Decision  # how probabilities become labels
    notes: list[str]
    _plan: Plan = field(repr=False)
    _predictions: np.ndarray | None = field(repr=False)  # the stack's, safe from any later `gc`
    store_bytes: int = 0

    @property
    def metric(self) -> str:
        return self._plan.data.metric.name

    @property
    def greater_is_better(self) -> bool:
        return self._plan.data.metric.greater_is_better

    @property
    def task(self) -> str:
        return self._plan.data.dataset.task

    @property
    def score(self) -> float:
        assert self.members[-1].score is not None
        return self.members[-1].score

    @property
    def weights(self) -> dict[str, Any] | None:
        return self.members[-1].weights

    @property
    def fits_run(self) -> int:
        return sum(member.fits_run for member in self.members)

    @property
    def fits_reused(self) -> int:
        return sum(member.fits_reused for member in self.members)

    @property
    def verdict(self) -> Verdict:
        best, stack = self.best_member, self.members[-1]
        return Verdict(
            self.metric,
            self.score,
            best.name if best else None,
            self.gain,
            self.gain_error,
            best_is_weighed=best is not None and best.name in (self.weights or ()),
            cross_fitted=self.cross_fitted_score if self.nested else None,
            layers=stack.layer,
            of_first_layer=best is not None
            and best.layer == 1
            and stack.layer > 2
            and best.name in (self.weights or ()),
        )

    def report(self, path: str | Path | None = None) -> "Report":
        """Write the run's HTML report. What is returned has its tables, and shows in a notebook."""
        from stackdist.report.report import Report

        report = Report(self._plan.data.store.root.location, self.name)
        report.write(path)
        return report

    def weight_table(self, member: str | None = None) -> pd.DataFrame:
        """A blender's weights by member, and by class if each has its own."""
        name = self._state(member).node.name
        weights = next(each.weights for each in self.members if each.name == name)
        if weights is None:
            raise InputError(f"Member {name!r} has no weights. Name a blender.")
        rows = {n: w if isinstance(w, dict) else {"weight": w} for n, w in weights.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("member")

    def oof_predictions(self, member: str | None = None) -> pd.DataFrame:
        """Out-of-fold probabilities by id and class, or values, for the rows that have them."""
        state, data = self._state(member), self._plan.data
        assert state.oof is not None
        frame = self._frame(state.oof.array(), data.dataset.ids, state)
        return frame.iloc[data.folds(state.node.layer).covered]

    def test_predictions(self, member: str | None = None) -> pd.DataFrame:
        """The same for the test table: the stack's, or a member's."""
        test, entry = self._test(), (state := self._state(member)).test
        assert entry is not None and self._predictions is not None
        return self._frame(self._predictions if member is None else entry.array(), test.ids, state)

    def write_submission(
        self, path: str | Path | None = None, like: str | Path | None = None
    ) -> Path:
        """Write the stack's test predictions, in the form of the sample `like` if there is one."""
        data = self._plan.data
        form = submission_form(self._test(), data.dataset.schema, wish_of(data), like)
        return form.write(self.test_predictions().to_numpy(), self.decision, path)

    def predict(self, rows: Any) -> pd.DataFrame:
        """As `test_predictions`, for new rows. To predict often, `load` the stack once."""
        return FittedStack(self._plan.data.store, self.name).predict(rows)

    def export(
        self,
        folder: str | Path,
        format: str = "csv",
        members: Sequence[str] | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write members' predictions, with ids and folds, as `stackdist export` does."""
        return export(self._plan.data.store, self.name, folder, format, members, overwrite)

    def _repr_html_(self) -> str:
        from stackdist.report.html import summary

        members = pd.DataFrame(map(vars, self.members))
        return summary(self.verdict, members, self.greater_is_better, self.notes)

    def _test(self) -> TestTable:
        if self._plan.data.test is None:
            raise InputError("This run has no test table. Run it again with test=; fits are kept.")
        return self._plan.data.test

    def _state(self, member: str | None) -> State:
        name = self.members[-1].name if member is None else member
        finished = {each: state for each, state in self._plan.states.items() if state.done}
        if name not in finished:
            raise InputError(f"No member {name!r} finished. {suggestion(name, finished)}")
        return finished[name]

    def _frame(self, values: np.ndarray, ids: pd.Series | None, state: State) -> pd.DataFrame:
        columns = None if state.node.emits else self._plan.data.dataset.schema.prediction_columns
        return pd.DataFrame(values, row_ids(ids, len(values)), columns)


def wish_of(data: Data) -> Wish:
    return Wish.of(data.metric) if data.metric_chosen else Wish()
