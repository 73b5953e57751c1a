"""Under a time limit: which members may run, and which to give up. Nothing here runs a job.

Members are let in as cores fall free, the greatest likely gain per second first, if they can end
before their layer must. Each is tried on the first fold before it gets the others. Nothing is given
up while there is time for it, so a limit that is long enough changes no result.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from stackdist.engine.forecast import Forecast, span
from stackdist.engine.jobs import Job
from stackdist.engine.plan import Plan, State
from stackdist.engine.promise import FIRST, Promise
from stackdist.engine.schedule import Placed

_FOR_LATER_LEARNERS = 0.35  # of the time, at most
_GRACE = 0.05  # of the time: how late a member that has been let in may be
_WORTH_A_GAMBLE = 0.25  # of the time, if it would go unused
_WARM_UP = 3.0  # seconds that a worker's first fit may spend on imports
_TIMED = ("train", "fit", "predict")
_NO_TIME = "there was no time for it"
_STOPPED = "it ran out of time, and was stopped"
_PRUNED = "it was pruned: on the first fold it added nothing to a better member of its kind"

Unit = tuple[State, ...]  # members that one fit serves


@dataclass(frozen=True)
class Deadline:
    """On the monotonic clock."""

    aim: float
    last: float  # for a stack that is not finished by then; later, if other plans follow


@dataclass(frozen=True)
class Moment:
    now: float
    cores: int
    running: Mapping[Job, Placed]


class Pace:
    def __init__(self, plan: Plan, now: float, deadline: Deadline) -> None:
        self._plan, self._time, self._limit = plan, max(0.0, deadline.aim - now), deadline.aim
        self._overtime = deadline.last - deadline.aim + _GRACE * (deadline.last - now)
        self._forecast, self._promises = Forecast(plan), dict[int, Promise]()
        families = defaultdict[tuple, list[State]](list)
        for state in plan.states.values():
            node = state.node
            families[node.layer, node.family, node.view, node.inputs].append(state)
        self._units = [tuple(each) for each in families.values()]
        self._trying, self._taken = set[State](), set[State]()
        self._gambles = set[State]()  # tried although the formula says that they cannot end
        self._warm = set[str]()  # workers

    def allows(self, state: State, fold: int) -> bool:
        return state in self._taken or (fold == FIRST and state in self._trying)

    def timed(self, placed: Placed, now: float) -> None:
        if placed.job.kind == ("train" if placed.job.members[0].node.distributed else "fit"):
            seconds = (now - placed.began) * placed.threads
            doubt = _WARM_UP * placed.threads * (placed.worker not in self._warm)
            for state in placed.job.live:
                self._forecast.add(state, placed.job.fold, seconds, doubt)
            self._warm.add(placed.worker)

    def seconds_left(self, cores: int, now: float) -> float:
        work = sum(sum(self._left(u).values()) for u in self._units if not u[0].settled)
        return max(0, min(work / max(1, cores), self._limit - now))

    def let_in(self, at: Moment) -> bool:
        """Find work for a free core. Returns whether there may be any that is new."""
        self._learn()
        units = [unit for unit in self._open() if not self._taken.issuperset(unit)]
        tried = [u for u in units if u[0] in self._trying and self._first_is_done(u)]
        self._trying -= {state for unit in tried for state in unit}
        ends = {layer: self._end(layer, at) for layer in {_layer(unit) for unit in units}}
        taken, begun = (self._queue(s, at) for s in (self._taken, self._taken | self._trying))
        ranked = self._best_first([u for u in units if u[0] not in self._trying], tried)
        for unit in ranked:
            untried, left = not (self._first_is_done(unit) or unit[0].node.blends), self._left(unit)
            # One that has passed its trial goes before those that are still on theirs.
            queue = [*(begun if untried else taken), *_pieces(unit, left, at.cores)]
            spare = ends[_layer(unit)] - at.now - span(queue, at.cores)
            if spare >= 0 or not left:
                waits = untried and spare > left.get(FIRST, 0)
                (self._trying if waits else self._taken).update(unit)
                return True
        for unit in units:  # Cores would idle until its first fold is in.
            if unit[0] in self._trying and unit[0] not in self._gambles:
                self._trying -= set(unit)
                self._taken.update(unit)
                return True
        for unit in ranked:  # A formula alone may be far out.
            guessed = not (self._forecast.is_tested(unit[0]) or self._first_is_done(unit))
            if guessed and ends[_layer(unit)] - at.now > _WORTH_A_GAMBLE * self._time + _WARM_UP:
                self._trying.update(unit)
                self._gambles.update(unit)
                return True
        return self._close_layer()

    def give_up_late(self, at: Moment) -> None:
        """Members that can no longer end in time. A layer's best hope goes on to the limit."""
        last_call = self._end(self._plan.stack.node.layer, at) + self._overtime
        units, begun = [u for u in self._open() if self._left(u)], self._taken | self._trying
        # A member that is nearly done is worth some of the later layers' time.
        ends = {n: self._end(n, at, 0.5) + _GRACE * self._time for n in {*map(_layer, units)}}
        for unit in self._least_first(units):
            if (end := at.now + self._least_left(unit, at)) <= ends[_layer(unit)]:
                continue
            gone, hopeful = list(unit), unit[0] in begun and end <= last_call
            for other in units if hopeful else ():  # One that has yet to begin is no substitute.
                gone += other if _layer(other) == _layer(unit) and other[0] not in begun else ()
            if (at.now > last_call and not unit[0].node.blends) or self._plan.survives(gone):
                self._skip(unit, _STOPPED if unit[0] in begun else _NO_TIME)

    def _open(self) -> Iterator[Unit]:
        for unit in self._units:
            if left := tuple(state for state in unit if state.opened and not state.settled):
                yield left

    def _learn(self) -> None:
        opened = [s for s in self._plan.states.values() if s.opened and not s.node.given]
        for state in opened:
            self._forecast.read_receipts(state)
        for layer in {_layer(unit) for unit in self._open()} - {self._plan.stack.node.layer}:
            if layer not in self._promises:
                self._promises[layer] = Promise(self._plan, layer)
            self._promises[layer].update(
                s for s in opened if s.node.layer == layer and not s.failure
            )

    def _best_first(self, units: list[Unit], tried: list[Unit]) -> list[Unit]:
        """Those that have just earned a weight, then the rest by likely gain per second.

        The members of a kind keep the recipe's order, and the first speaks for them all.
        """
        taken, rates = defaultdict[int, Counter[str]](Counter), dict[tuple[int, str], float]()
        begun = self._taken | self._trying
        for unit in self._units:
            if any(s.done or (s in begun and not s.failure) for s in unit):
                taken[_layer(unit)][unit[0].node.kind] += 1

        def worth(unit: Unit) -> tuple[bool, float]:
            if not (promise := self._promises.get(_layer(unit))):
                return False, math.inf
            if self._hopeless(unit):  # It gets only time that nothing else wants.
                return False, 0
            rate = promise.gain(unit[0], taken[_layer(unit)]) / (sum(self._left(unit).values()) + 1)
            earned = unit in tried and any(map(promise.earns, unit))
            return earned, rates.setdefault((_layer(unit), unit[0].node.kind), rate)

        return sorted(units, key=worth, reverse=True)

    def _least_first(self, units: Iterable[Unit]) -> list[Unit]:
        """The order in which to give them up. Features alone make no stack."""
        return sorted(units, key=lambda u: (not u[0].node.emits, -sum(self._left(u).values())))

    def _close_layer(self) -> bool:
        """Nothing more fits. Once the lowest layer is idle, only what the stack needs goes on."""
        lowest = min(map(_layer, self._open()), default=0)
        units = [unit for unit in self._open() if _layer(unit) == lowest]
        if any(unit[0] in self._taken or unit[0] in self._trying for unit in units):
            return False
        for unit in self._least_first(units):
            if not unit[0].node.blends and self._plan.survives(unit):
                self._skip(unit, _PRUNED if self._hopeless(unit) else _NO_TIME)
            else:
                self._taken.update(unit)
        return bool(units)

    def _skip(self, unit: Unit, reason: str) -> None:
        self._plan.skip([state.node.name for state in unit], reason)

    def _hopeless(self, unit: Unit) -> bool:
        promise = self._promises.get(_layer(unit))
        return promise is not None and all(map(promise.hopeless, unit))

    def _first_is_done(self, unit: Unit) -> bool:
        return all(FIRST in state.fits for state in unit)

    def _left(self, unit: Unit) -> dict[int, float]:
        """By fold: the seconds of its slowest member."""
        left: dict[int, float] = {}
        for state in unit:
            inputs = None if state.opened else self._likely_inputs(state)
            for fold, seconds in self._forecast.left(state, inputs).items():
                left[fold] = max(seconds, left.get(fold, 0))
        return left

    def _likely_inputs(self, state: State) -> list[State]:
        named = (self._plan.states[name] for name in state.node.inputs.members)
        return [s for s in named if s.done or not (s.failure or s.opened) or s in self._taken]

    def _queue(self, members: set[State], at: Moment) -> list[float]:
        """The seconds that are left of the running jobs, and then of these members' others."""
        spent, begun, running, waiting = _spent(at), self._taken | self._trying, [], []
        for unit in (unit for unit in self._open() if unit[0] in begun):
            for fold, seconds in self._left(unit).items():
                if (unit[0], fold) in spent:  # One that is overdue may go on as long again.
                    running.append(abs(seconds - spent[unit[0], fold]))
                elif unit[0] in members:
                    waiting.append(seconds)
        return running + waiting

    def _least_left(self, unit: Unit, at: Moment) -> float:
        """Its fits that have not begun will take as long as a running one has so far."""
        spent = [s for (state, _), s in _spent(at).items() if state is unit[0]]
        waves = math.ceil((len(self._left(unit)) - len(spent)) / at.cores)
        return max(0, max(spent, default=0) - _WARM_UP) * waves

    def _end(self, layer: int, at: Moment, lean: float = 1) -> float:
        """When a layer must be done, so that there is time for those above it and for the results.

        `lean` scales the time for learners that the stack can do without.
        """
        needed = spare = 0.0
        later = [u for u in self._units if _layer(u) > layer and not u[0].settled]
        for seconds, unit in sorted(((self._span(u, at), u) for u in later), key=lambda p: p[0]):
            if unit[0].node.blends or self._plan.stack in unit:
                needed += seconds
            elif spare + seconds <= _FOR_LATER_LEARNERS * self._time:
                spare += seconds
        return self._limit - _seconds_to_conclude(self._plan) - needed - lean * spare

    def _span(self, unit: Unit, at: Moment) -> float:
        jobs = self._left(unit).values()
        return sum(jobs) / min(at.cores, len(jobs) or 1)


def _layer(unit: Unit) -> int:
    return unit[0].node.layer


def _pieces(unit: Unit, left: Mapping[int, float], cores: int) -> list[float]:
    """Its jobs' seconds. If it can use threads, the last may have two cores."""
    *jobs, last = list(left.values()) or [0]
    return [*jobs, last / 2, last / 2] if unit[0].node.threaded and cores > 1 else [*jobs, last]


def _spent(at: Moment) -> dict[tuple[State, int], float]:
    fits = (placed for placed in at.running.values() if placed.job.kind in _TIMED)
    return {(state, p.job.fold): at.now - p.began for p in fits for state in p.job.live}


def _seconds_to_conclude(plan: Plan) -> float:
    """To stop the workers, score the members and write a submission."""
    data, members = plan.data, sum(state.done for state in plan.states.values()) + 2
    tests = 0 if data.test is None else len(data.test)
    return (
        1
        + members * (0.02 + len(data.dataset) * (data.width + 10) * 5e-8)
        + tests * data.width * 2e-7
    )
