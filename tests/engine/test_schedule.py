"""The schedule on a simulated machine, so that nothing here depends on real time."""

from types import SimpleNamespace

import pytest

from stackdist.engine.jobs import Job
from stackdist.engine.schedule import Pool, Schedule


def jobs(name, count, threaded=False, guess=1):
    node = SimpleNamespace(name=name, threaded=threaded, distributed=False)
    node.searches_table = False
    state = SimpleNamespace(node=node, failure=None, guess=lambda: guess)
    return [Job("fit", [state], fold) for fold in range(count)]


def simulate(waiting, costs, cores, squeezes=True):
    """Running jobs share the cores evenly. Returns the time taken and the starts."""
    pools = [Pool(cores, {f"worker{n}": 1 for n in range(cores)}, squeezes)]
    schedule, now, started = Schedule(), 0.0, []
    schedule.waiting += waiting
    left = {job: costs[job.group[1]] for job in waiting}
    while schedule.waiting or schedule.running:
        started += schedule.starts(pools, now)
        speed = min(1, cores / sum(placed.threads for placed in schedule.running.values()))
        now += 0.5
        for job, placed in list(schedule.running.items()):
            left[job] -= 0.5 * speed * placed.threads
            if left[job] <= 0:
                schedule.finish(job, now)
    return now, started


def test_each_member_is_timed_once_and_then_the_longest_go_first():
    waiting = jobs("short", 3, guess=9) + jobs("long", 3) + jobs("middle", 3)
    _, started = simulate(waiting, {"short": 1, "long": 9, "middle": 4}, cores=1)
    order = " ".join(placed.job.group[1] for placed in started)
    assert order == "short long middle long long middle middle short short"


@pytest.mark.parametrize(("cores", "folds"), [(2, 5), (2, 7), (4, 10), (2, 4), (3, 7)])
def test_no_core_idles_behind_the_last_long_fit(cores, folds):
    waiting = jobs("long", folds, guess=9) + jobs("short", folds)
    seconds, _ = simulate(waiting, {"long": 200, "short": 10}, cores)
    assert seconds < 1.06 * folds * 210 / cores


def test_a_cluster_that_is_not_ours_is_never_overloaded():
    seconds, _ = simulate(jobs("long", 5), {"long": 200}, cores=2, squeezes=False)
    assert seconds == 600


def test_spare_cores_go_to_the_jobs_that_can_use_them():
    waiting = jobs("serial", 2, guess=9) + jobs("threaded", 2, threaded=True)
    _, started = simulate(waiting, {"serial": 5, "threaded": 5}, cores=8)
    threads = sorted((placed.job.group[1], placed.threads) for placed in started)
    assert threads == [("serial", 1), ("serial", 1), ("threaded", 3), ("threaded", 3)]
