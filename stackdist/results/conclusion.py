"""From a finished plan to a `Run`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from stackdist.engine.data import Data
from stackdist.engine.nested import Outer
from stackdist.engine.plan import Plan, State
from stackdist.engine.timeline import Timeline
from stackdist.errors import Doubt, Leak, StackError, listing
from stackdist.results.record import left_out, run_record, weights_of
from stackdist.results.run import MemberResult, Run
from stackdist.results.scoring import Scorer
from stackdist.store.store import RUNS

SUSPICIOUS = 0.8  # of the next best member's loss
_FOLD_DOUBTS = {
    "unknown": "No fold column came with {}. If the folds were not ours, the score is flattered.",
    "other": "The folds of {} differ from ours, which flatters the score.",
}


def conclude(
    plan: Plan, outers: Sequence[Outer], timeline: Timeline, notes: list[str]
) -> tuple[Run, dict[str, Any]]:
    """Score a plan whose last member is done, and record it in the store."""
    scorer, store, stack = Scorer(plan, outers), plan.data.store, plan.stack
    states = list(plan.states.values())
    unscored = store.each(lambda state: _result(state, scorer), states)
    # In this thread: a user's metric need not be safe in several.
    members = [replace(m, **scorer.scores(s)) for m, s in zip(unscored, states, strict=True)]
    if members[-1].score is None:
        raise StackError(
            f"The metric {plan.data.metric.name!r} has no value for the stack's predictions. "
            "All fits are kept: run it again with another metric."
        )
    best = _best(_rivals(members), plan)
    gain, error = scorer.gain(stack.node.name, best.name) if best else (None, None)
    notes = [*notes, *_doubts(members, scorer), *_damage(plan.data)]
    predictions = stack.test.array() if stack.test else None
    cross_fitted = Scorer(plan).scores(stack).get("score") if outers else members[-1].score
    decision = scorer.decision(stack)
    figures = best, gain, error, bool(outers), cross_fitted
    run = Run("", members, *figures, decision, notes, plan, predictions)
    record = run_record(run, plan, outers, timeline)
    return replace(run, name=store.add_record(RUNS, record)), record


def _damage(data: Data) -> Iterator[str]:
    for name, why in data.store.damaged.items():
        yield f"Entry {name} was damaged, and was replaced. {why}"
    for file in sorted(data.store.damaged_records):
        yield f"The record {file} is damaged, and was passed over."


def _rivals(members: Sequence[MemberResult]) -> list[MemberResult]:
    """A blend of every layer is about as good as its best later member, whatever those gained."""
    scored = [member for member in members[:-1] if member.score is not None]
    blends_all = all(member.name in (members[-1].weights or ()) for member in scored)
    return [member for member in scored if member.layer == 1 and blends_all] or scored


def _best(members: Sequence[MemberResult], plan: Plan) -> MemberResult | None:
    scored = [member for member in members if member.score is not None]
    choose = max if plan.data.metric.greater_is_better else min
    return choose(scored, key=lambda member: member.score or 0, default=None)


def _result(state: State, scorer: Scorer) -> MemberResult:
    states = [state, *(outer.states[state.node.name] for outer in scorer.outers)]
    entries = [entry for s in states for entry in [*s.fits.values(), *s.tests.values()]]
    facts = {entry: entry.receipt()["facts"] for entry in entries}
    failures = [f"outer fold {n}, {s.failure}" for n, s in enumerate(states) if n and s.failure]
    failures = [] if state.skipped else failures
    return MemberResult(
        state.node.name,
        state.node.layer,
        fits_run=sum(len(each.fits) - len(each.reused) for each in states),
        fits_reused=sum(len(each.reused) for each in states),
        cpu_seconds=sum(each["cpu_seconds"] for each in facts.values()),
        warnings=sorted({warning for each in facts.values() for warning in each["warnings"]})
        + [f"It has no nested score, since it failed on {each}" for each in failures[:1]],
        reused_seconds=sum(facts[s.fits[f]]["cpu_seconds"] for s in states for f in s.reused),
        **left_out(state),
        weights=weights_of(state, scorer.plan.data),
    )


def _doubts(members: Sequence[MemberResult], scorer: Scorer) -> Iterator[str]:
    """Reasons to distrust the score that come from predictions made elsewhere."""
    given = {n: s.node.given for n, s in scorer.plan.states.items() if s.node.given}
    imports = {n: each.oof.receipt()["facts"] for n, each in given.items() if not each.origin}
    for folds, doubt in _FOLD_DOUBTS.items():
        if names := [name for name, facts in imports.items() if facts["folds"] == folds]:
            yield Leak(doubt.format(listing(names)))
    if names := [name for name, facts in imports.items() if facts["useless"]]:
        yield Doubt(
            f"No better than guessing: {listing(names)}. Check that the rows are this table's."
        )
    first = [member for member in members if member.layer == 1]
    best = _best(first, scorer.plan)
    runner_up = _best([member for member in first if member is not best], scorer.plan)
    if best and runner_up and best.name in imports:
        gain, error = scorer.gain(best.name, runner_up.name)
        # A score that rises is taken to end at 1.
        loss = abs(scorer.plan.data.metric.greater_is_better - (runner_up.score or 0))
        if gain > max((1 - SUSPICIOUS) * loss, 3 * (error or 0)):
            yield Leak(
                f"The import {best.name!r} is suspiciously far better than all other members: "
                f"{best.score:.4f} against {runner_up.score:.4f}. Check it for a leak."
            )
    if scorer.outers and given:
        yield f"{listing(given)} cannot be refitted, so the nested score is slightly optimistic."
