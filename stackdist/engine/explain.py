"""Why a member has fits to run, judged against the last run that had a member of its name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from stackdist.engine.forecast import Forecast
from stackdist.engine.plan import Plan, State
from stackdist.store.keys import digest
from stackdist.store.store import RUNS

_SEED = "the seed changed"
_SEEDED = ("estimator", "tie_seed", "subsample", "fold")  # what it may reach
_CHANGES = {
    "estimator": "its class or parameters changed",
    "files": "a file that it names changed",
    "settings": "scikit-learn's settings changed",
    "code": "its code changed",
    "tie_seed": _SEED,
    "distributed": "its `distributed` setting changed",
    "subsample": "its subsample changed",
    "inputs": "its input changed",
    "target": "the target, weights, groups or time order changed",
    "fold": "the folds changed",
    "method": "stackdist's way of fitting changed",
}


@dataclass(frozen=True)
class Step:
    """One member's line of a plan."""

    name: str
    layer: int
    fits_stored: int
    fits_to_run: int  # at most, for a member whose inputs are still to come
    reason: str
    upgraded: bool  # whether a library's new version is among the reasons
    seconds: float = 0  # of CPU time, roughly, for what is left


def fingerprint(state: State) -> dict[str, Any]:
    """What a run's record keeps, so that a later plan can tell what changed."""
    if not (keys := list(state.keys.values())):
        return {}
    whole = keys[0] | {"fold": [key["fold"] for key in keys]}
    parts = {part: digest(whole[part]) for part in _CHANGES if part in whole}
    return parts | {"libraries": whole["libraries"]}


def changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Between two fingerprints, but for their libraries."""
    return [change for part, change in _CHANGES.items() if before.get(part) != now.get(part)]


def upgrades(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [
        f"{library} went from {version} to {new}"
        for library, version in before.get("libraries", {}).items()
        if (new := now.get("libraries", {}).get(library, version)) != version
    ]


def explain(plan: Plan) -> list[Step]:
    unfitted = {s.node.name for s in plan.states.values() if len(s.fits) < len(s.folds)}
    earlier = _last_fingerprints(unfitted, plan.data.store.records(RUNS))
    steps = []
    for name, state in plan.states.items():
        before = earlier.get(name, {})
        upgraded = upgrades(before, state.node.description)
        reason = "; ".join([*upgraded, *_reasons(state, before, plan.data.seed)])
        reason = reason or "its fits are missing from the store"
        left = len(state.folds) - len(state.fits)
        steps.append(Step(name, state.node.layer, len(state.fits), left, reason, bool(upgraded)))
    return steps


def upgrade_notes(steps: list[Step]) -> list[str]:
    lost = sum(step.fits_to_run for step in steps if step.upgraded)
    return [f"A new version of a library invalidates {lost} stored fits."] if lost else []


def with_seconds(steps: list[Step], plan: Plan) -> list[Step]:
    """The steps, each with the time of what the plan leaves it to do added."""
    forecast, states = Forecast(plan), plan.states.values()
    for state in states if any(step.fits_to_run for step in steps) else ():
        forecast.read_receipts(state)
    left = (forecast.left(s, [plan.states[n] for n in s.node.inputs.members]) for s in states)
    return [
        replace(step, seconds=step.seconds + sum(each.values()))
        for step, each in zip(steps, left, strict=True)
    ]


def with_outer_folds(steps: list[Step], outer_plans: Iterable[Plan]) -> list[Step]:
    """The steps, with the fits of a nested run's outer folds counted in."""
    for plan in outer_plans:
        for place, (step, state) in enumerate(zip(steps, plan.states.values(), strict=True)):
            left = len(state.folds) - len(state.fits)
            steps[place] = replace(
                step,
                fits_stored=step.fits_stored + len(state.fits),
                fits_to_run=step.fits_to_run + left,
                reason="outer folds" if left and not step.fits_to_run else step.reason,
            )
        steps = with_seconds(steps, plan)
    return steps


def _reasons(state: State, before: Mapping[str, Any], seed: int) -> list[str]:
    if state.node.given:
        return ["stored" if state.node.given.origin else "imported"]
    if not state.opened:
        return ["waits for its inputs"]
    if len(state.fits) == len(state.folds):
        return ["stored" if state.predicted else "stored; will predict the test table"]
    if not before:
        return ["resumes" if state.fits else "new"]
    found, seeded = changes(before, fingerprint(state)), {_CHANGES[part] for part in _SEEDED}
    if before["seed"] == seed:
        return found
    return list(dict.fromkeys(_SEED if each in seeded else each for each in found))


def _last_fingerprints(names: set[str], runs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for run in runs if names else ():
        for member in run["members"]:
            if member["name"] in names and member["fingerprint"]:
                found.setdefault(member["name"], member["fingerprint"] | {"seed": run["seed"]})
        if len(found) == len(names):
            break
    return found
