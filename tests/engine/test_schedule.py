"""The schedule on a simulated machine, so that nothing here depends on real time."""

from types import SimpleNamespace

import pytest

from stackdist.engine.jobs import Job
from stackdist.engine.needs import Needs
from stackdist.engine.pools import Pool
from stackdist.engine.schedule import Schedule


def jobs(name, count, threaded=False, guess=1, **needs):
    node = SimpleNamespace(name=name, kind="", threaded=threaded, distributed=False)
    node.searches_table, node.needs = False, Needs(**needs)
    state = SimpleNamespace(node=node, failure=None, guess=lambda: guess)
    return [Job("fit", [state], fold) for fold in range(count)]


def simulate(waiting, costs, cores, squeezes=True):
    """Running jobs share the cores evenly. Returns the time taken and the starts."""
    pools = [Pool(cores, {f"worker{n}": 1 for n in range(cores)}, squeezes, memory=10, gpu=True)]
    schedule, now, started = Schedule(), 0.0, []
    schedule.waiting.add(waiting)
    left = {job: costs[job.group[1]] for job in waiting}
    while any(schedule.waiting) or schedule.running:
        started += schedule.starts(pools, now)
        speed = min(1, cores / sum(placed.threads for placed in schedule.running.values()))
        now += 0.5
        for job, placed in list(schedule.running.items()):
            left[job] -= 0.5 * speed * placed.threads
            if left[job] <= 0:
                schedule.finish(job, now - schedule.running[job].began)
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


@pytest.mark.parametrize(
    ("needs", "seconds"), [({"memory": 5}, 20), ({"gpu": True}, 40), ({"threads": 4}, 10)]
)
def test_jobs_get_what_they_declare_and_no_two_get_the_same(needs, seconds):
    taken, started = simulate(jobs("m", 4, **needs), {"m": 10}, cores=4)
    assert taken == seconds
    assert {placed.threads for placed in started} == {needs.get("threads", 1)}


def test_a_job_that_waits_for_the_gpu_holds_up_no_others():
    waiting = jobs("gpu", 4, guess=9, gpu=True) + jobs("plain", 12)
    assert simulate(waiting, {"gpu": 10, "plain": 10}, cores=4, squeezes=False)[0] == 40


def test_a_wide_job_is_not_starved_by_narrow_ones():
    waiting = jobs("wide", 2, guess=9, threads=2) + jobs("odd", 9) + jobs("even", 9)
    _, started = simulate(waiting, {"wide": 40, "odd": 3, "even": 4}, cores=2, squeezes=False)
    assert [placed.job.group[1] for placed in started[:5]].count("wide") == 2


def test_a_job_counts_as_its_largest_share_of_a_machine():
    needs = Needs(), Needs(threads=4), Needs(memory=5), Needs(gpu=True)
    assert [Pool(16, {}, False, memory=10).share(each) for each in needs] == [1, 4, 8, 16]


def test_a_suspect_runs_alone():
    waiting = jobs("suspect", 1, guess=9) + jobs("other", 3)
    waiting[0].blame = 2
    seconds, started = simulate(waiting, {"suspect": 5, "other": 5}, cores=4)
    assert (seconds, started[-1].job) == (10, waiting[0])


def test_the_work_for_a_job_does_not_grow_with_their_number():
    def guesses_per_job(n_members):
        waiting, calls = [j for n in range(n_members) for j in jobs(str(n), 5)], []
        for job in waiting:
            job.members[0].guess = lambda: calls.append(1) or 1
        simulate(waiting, {str(n): 0.5 for n in range(n_members)}, cores=4)
        return len(calls) / len(waiting)

    assert guesses_per_job(200) < 1.1 * guesses_per_job(20)


def test_brief_jobs_wait_at_a_worker_but_never_behind_a_long_one():
    schedule, pools = Schedule(), [Pool(2, {"a": 1, "b": 1}, squeezes=False)]
    schedule.waiting.add(jobs("long", 1, guess=9) + jobs("brief", 40))
    long, brief = schedule.starts(pools, 0)
    schedule.finish(brief.job, 0.01)
    assert [placed.worker for placed in schedule.starts(pools, 0.01)] == [brief.worker] * 17
    assert long.worker != brief.worker
