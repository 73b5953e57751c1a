"""A finished run: scores, predictions, and the record that pins the entries it used."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stackdist import __version__
from stackdist.engine.explain import fingerprint
from stackdist.engine.plan import Plan, State
from stackdist.engine.worker.sources import REFIT
from stackdist.errors import InputError, suggestion
from stackdist.store.entries import Entry
from stackdist.tables.dataset import TestTable
from stackdist.tables.metrics import row_losses
from stackdist.tables.submission import submission_form

METRIC = "log_loss"


@dataclass(frozen=True)
class MemberResult:
    """A member that failed has a `failure`, and no scores."""

    name: str
    layer: int  # from 1
    fits_run: int
    fits_reused: int
    cpu_seconds: float  # whenever its fits ran; shared work is split evenly
    warnings: list[str]
    failure: str | None = None
    score: float | None = None  # over all out-of-fold predictions
    spread: float | None = None  # standard deviation of the folds' scores
    test_score: float | None = None  # where the test table has the target
    weights: dict[str, float] | None = None  # a blender's, fitted on all rows


@dataclass(frozen=True, eq=False)
class Run:
    """The outcome of `fit_stack`. The last of `members` is the stack."""

    name: str
    members: list[MemberResult]
    notes: list[str]
    _plan: Plan = field(repr=False)
    metric: str = METRIC

    @property
    def score(self) -> float:
        assert self.members[-1].score is not None
        return self.members[-1].score

    @property
    def weights(self) -> dict[str, float] | None:
        return self.members[-1].weights

    @property
    def best_member(self) -> MemberResult | None:
        """The best of the members below the stack."""
        scored = [member for member in self.members[:-1] if member.score is not None]
        return min(scored, key=lambda member: member.score or 0, default=None)

    @property
    def gain(self) -> float | None:
        """How much lower the stack's loss is than the best member's."""
        best = self.best_member
        return None if best is None or best.score is None else best.score - self.score

    @property
    def fits_run(self) -> int:
        return sum(member.fits_run for member in self.members)

    @property
    def fits_reused(self) -> int:
        return sum(member.fits_reused for member in self.members)

    def oof_predictions(self, member: str | None = None) -> pd.DataFrame:
        """Out-of-fold probabilities (N, K) by id and class: the stack's, or a member's."""
        return self._frame(self._state(member).oof, self._plan.data.dataset.ids)

    def test_predictions(self, member: str | None = None) -> pd.DataFrame:
        """The same for the test table."""
        return self._frame(self._state(member).test, self._test().ids)

    def write_submission(
        self, path: str | Path | None = None, like: str | Path | None = None
    ) -> Path:
        """Write the stack's test predictions, in the form of the sample `like` if there is one."""
        form = submission_form(self._test(), self._plan.data.dataset.classes, like)
        return form.write(self.test_predictions().to_numpy(), path)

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

    def _frame(self, entry: Entry | None, ids: pd.Series | None) -> pd.DataFrame:
        assert entry is not None
        return pd.DataFrame(entry.array(), index=ids, columns=self._plan.data.dataset.classes)


def conclude(plan: Plan, notes: list[str]) -> Run:
    """Score a plan whose last member is done, and record it in the store."""
    members = [_result(plan, state) for state in plan.states.values()]
    return Run(plan.data.store.record_run(_record(plan, members)), members, notes, plan)


def _result(plan: Plan, state: State) -> MemberResult:
    facts = [entry.receipt()["facts"] for entry in [*state.fits.values(), *state.tests.values()]]
    return MemberResult(
        state.node.name,
        state.node.layer,
        fits_run=len(state.fits) - state.reused,
        fits_reused=state.reused,
        cpu_seconds=sum(each["cpu_seconds"] for each in facts),
        warnings=sorted({warning for each in facts for warning in each["warnings"]}),
        failure=state.failure,
        **(_scores(plan, state) if state.done else {}),
    )


def _scores(plan: Plan, state: State) -> dict[str, Any]:
    assert state.oof is not None
    data = plan.data
    losses = row_losses(state.oof.array(), data.dataset.codes)
    by_fold = [losses[valid].mean() for _, valid in data.folds.splits]
    scores: dict[str, Any] = {"score": float(losses.mean()), "spread": float(np.std(by_fold))}
    codes = data.test.codes if data.test else None
    if state.test and codes is not None and (known := codes >= 0).any():
        scores["test_score"] = float(row_losses(state.test.array()[known], codes[known]).mean())
    if state.inputs and (weights := state.fits[REFIT].receipt()["facts"].get("weights")):
        names = [each.node.name for each in state.inputs]
        scores["weights"] = dict(zip(names, weights, strict=False))
    return scores


def _record(plan: Plan, members: list[MemberResult]) -> dict[str, Any]:
    data, ids = plan.data, plan.data.dataset.ids
    return {
        "stackdist": __version__,
        "metric": METRIC,
        "seed": data.seed,
        "target": data.dataset.target,
        "id": None if ids is None else ids.name,
        "dropped": data.dataset.dropped,
        "columns": data.dataset.columns,
        "table": data.table.entry.name,
        "test_table": data.test_table and data.test_table.entry.name,
        "split": data.split.entry.name,
        "members": [
            {
                **vars(member),
                "inputs": [each.node.name for each in state.inputs],
                "fingerprint": fingerprint(state),
                "fits": {fold: entry.name for fold, entry in sorted(state.fits.items())},
                "tests": {fold: entry.name for fold, entry in sorted(state.tests.items())},
                "oof": state.oof and state.oof.name,
                "test": state.test and state.test.name,
            }
            for member, state in zip(members, plan.states.values(), strict=True)
            if state.opened
        ],
    }
