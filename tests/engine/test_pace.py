"""The pace on a simulated clock, over a real plan whose jobs run in this process."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import Probe
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from stackdist import Dataset, Member
from stackdist.blend import ModelWeights
from stackdist.engine.jobs import Jobs
from stackdist.engine.layers import arrange
from stackdist.engine.pace import Deadline, Moment, Pace
from stackdist.engine.plan import Plan
from stackdist.engine.planning import make_data
from stackdist.engine.pools import Pool
from stackdist.engine.schedule import Schedule
from stackdist.store.store import Store

BLEND = {"blend": Member(ModelWeights(), inputs=["*"])}
TICK = 0.25


@pytest.fixture
def simulate(train, tmp_path):
    def run(layers, costs, limit, cores=2, guesses=None):
        """`costs` are the seconds of a member's fit. Returns the plan, the time and the fits."""
        data = make_data(Store(tmp_path / "s"), Dataset.from_frame(train, "target"), None, 5, 0)
        nodes = arrange(layers, data, [])
        plan = Plan([replace(n, guess=(guesses or {}).get(n.name, n.guess)) for n in nodes], data)
        plan.write()
        pace, schedule, now, fits = (
            Pace(plan, 0, Deadline(limit, limit)),
            Schedule(precise=True),
            0,
            [],
        )
        jobs, pool = Jobs(plan, pace.allows), Pool(cores, {"worker": cores}, squeezes=False)
        while not plan.stack.settled:
            pace.give_up_late(at := Moment(now, cores, schedule.running))
            for job in [job for job in schedule.running if not job.live]:
                del schedule.running[job]
            schedule.waiting.add(jobs.new())
            while schedule.has_room(cores) and pace.let_in(at):
                schedule.waiting.add(jobs.new())
            fits += [p.job.group[1] for p in schedule.starts([pool], now) if p.job.kind == "fit"]
            now += TICK
            for job, placed in list(schedule.running.items()):
                seconds = costs.get(job.group[1], 0) * (job.kind == "fit") / placed.threads
                if now - placed.began >= seconds:
                    pace.timed(placed, now)
                    schedule.finish(job, now - schedule.running[job].began)
                    task, *arguments = jobs.call(job, 1, 1 << 20)
                    plan.record(task(*arguments))
        return plan, now, fits

    return run


def probes(count):
    return {f"p{n}": Probe(smoothing=10.0**-n) for n in range(1, count + 1)}


def finished(plan):
    return {name for name, state in plan.states.items() if state.done}


@pytest.mark.parametrize(("cores", "limit"), [(1, 200), (2, 60), (2, 150), (3, 70), (8, 30)])
def test_it_fills_the_time_and_ends_in_it(simulate, cores, limit):
    members = probes(12)
    plan, seconds, _ = simulate([members, BLEND], dict.fromkeys(members, 6), limit, cores)
    assert plan.stack.done and 0.8 * limit < seconds < 1.05 * limit
    assert len(finished(plan) & {*members}) >= int(0.6 * limit * cores / 30)


@pytest.mark.parametrize("cores", [1, 2, 8])
def test_a_member_that_would_never_end_is_stopped(simulate, cores):
    layers = [{"hog": Probe(), "linear": LogisticRegression()}, BLEND]
    plan, seconds, _ = simulate(layers, {"hog": math.inf, "linear": 1}, 100, cores)
    assert finished(plan) == {"linear", "blend"} and seconds < 110
    assert "stopped" in plan.states["hog"].failure


def test_a_hopeless_member_gets_one_fold_and_then_only_spare_time(simulate):
    members = {"good": Probe(), "vague": Probe(smoothing=1e3), "other": Probe(smoothing=0.3)}
    members["linear"] = LogisticRegression()
    costs = dict.fromkeys(members, 8)
    plan, _, fits = simulate([members, BLEND], costs, 135, cores=1)
    assert fits.count("vague") == 1 and "pruned" in plan.states["vague"].failure
    plan, _, later = simulate([members, BLEND], costs, 500, cores=1)
    assert finished(plan) == {*members, "blend"}
    assert all((fits + later).count(name) == 5 for name in members)


def test_an_unlike_member_goes_before_a_second_of_one_kind(simulate):
    members = probes(4) | {"linear": LogisticRegression()}
    _, _, fits = simulate([members, BLEND], dict.fromkeys(members, 5), 1000, cores=1)
    assert list(dict.fromkeys(fits))[:2] == ["p1", "linear"]


def test_time_is_kept_for_a_later_layer(simulate):
    layers = [probes(12), {"top": ExtraTreesClassifier(300, max_depth=1)}]
    plan, seconds, _ = simulate(layers, dict.fromkeys(layers[0], 1) | {"top": 0.5}, 20)
    assert plan.stack.done and seconds < 22 and len(finished(plan)) < 13


def test_a_member_that_only_a_formula_rules_out_is_tried(simulate):
    forest = ExtraTreesClassifier(2, max_depth=np.int64(63))
    layers = [{"linear": LogisticRegression(), "quick": forest}, BLEND]
    plan, _, _ = simulate(layers, {"linear": 1, "quick": 1}, 60, guesses={"quick": 1000})
    assert finished(plan) == {"linear", "quick", "blend"}


def test_with_no_time_for_any_member_the_stack_is_given_up_at_the_limit(simulate):
    plan, seconds, _ = simulate([probes(3), BLEND], dict.fromkeys(probes(3), 50), 20)
    assert plan.stack.skipped and seconds < 22
