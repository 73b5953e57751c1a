"""What the store holds of each member, and so what is left to do. Planning writes nothing.

A later member's keys hold the content of its inputs, so they are known only once those are
finished. Until then it is not `opened`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from stackdist.engine import ingredients
from stackdist.engine.data import Data
from stackdist.engine.nodes import Node, refits
from stackdist.engine.reuse import stored_fit
from stackdist.engine.worker.outcome import Outcome
from stackdist.store.entries import Entry
from stackdist.tables.folds import REFIT


@dataclass(eq=False)
class State:
    """One member's way through a run."""

    node: Node
    folds: list[int]  # every fit that it needs
    predicting: list[int]  # those that predict new rows
    test_folds: list[int]  # the same, if there is a test table
    width: int  # the columns of its predictions; of its features, once they are merged
    inputs: list["State"] = field(default_factory=list)
    keys: dict[int, ingredients.Ingredients] = field(default_factory=dict)
    fits: dict[int, Entry] = field(default_factory=dict)
    tests: dict[int, Entry] = field(default_factory=dict)
    oof: Entry | None = None
    test: Entry | None = None
    reused: set[int] = field(default_factory=set)  # the folds whose fits were in the store
    failure: str | None = None
    skipped: bool = False  # whether the failure is for lack of time

    @property
    def opened(self) -> bool:
        return bool(self.keys or self.node.given)

    @property
    def predicted(self) -> bool:
        return len(self.fits) == len(self.folds) and len(self.tests) == len(self.test_folds)

    @property
    def done(self) -> bool:
        merged = self.oof is not None and (self.test is not None or not self.test_folds)
        return merged and not self.failure

    @property
    def settled(self) -> bool:
        return self.done or self.failure is not None

    def columns(self, inputs: Iterable["State"] | None = None) -> int:
        """How many it reads of other members: by default, of those that it was opened with."""
        return sum(each.width for each in (self.inputs if inputs is None else inputs))

    def guess(self, inputs: Iterable["State"] | None = None) -> float:
        """The seconds of a fold, by formula."""
        return self.node.guess + self.node.guess_per_column * self.columns(inputs)

    def take_merged(self, oof: Entry | None, test: Entry | None) -> None:
        self.oof, self.test = oof, test
        if oof and self.node.emits:
            self.width = oof.receipt()["facts"]["width"]

    def entries(self) -> list[Entry]:
        return [*self.fits.values(), *self.tests.values(), *filter(None, [self.oof, self.test])]

    def fold_fits(self) -> list[Entry]:
        return [self.fits[fold] for fold in self.folds if fold != REFIT]

    def fold_tests(self) -> list[Entry]:
        return [self.tests[fold] for fold in self.test_folds]


class Plan:
    def __init__(self, nodes: list[Node], data: Data, skipped: Iterable[str] = ()) -> None:
        self.data = data
        self.states = {node.name: self._state(node) for node in nodes}
        self.stack = self.states[nodes[-1].name]
        # A store that is only blended from may be anyone's, and a pickle can run any code.
        self.loads_models = not all(n.given and n.beside_stored for n in nodes if n.layer == 1)
        self.changed: dict[State, None] = {}  # since a reader last cleared it
        # What follows keeps the cost of an outcome the same however many members there are.
        self._unsettled, self._failed = list(self.states.values()), set[str]()
        self._awaited = {
            state: [self.states[name] for name in state.node.inputs.members]
            for state in self._unsettled
            if not state.opened
        }
        self.skip(skipped, "the stack goes without it")

    @property
    def settled(self) -> bool:
        return _all_settled(self._unsettled)

    def write(self) -> list[Entry]:
        """Put all that its tasks read in the store."""
        return self.data.write(self.stack.node.layer)

    def record(self, outcome: Outcome) -> None:
        for (name, fold), entry in outcome.fits.items():
            self.states[name].fits[fold] = entry
            self.states[name].reused.update([fold] * (name in outcome.reused))
        for (name, fold), entry in outcome.tests.items():
            self.states[name].tests[fold] = entry
        for name, (oof, test) in outcome.merged.items():
            self.states[name].take_merged(oof, test)
        for name, failure in outcome.failures.items():
            self.states[name].failure = self.states[name].failure or failure
        for name in (names := dict.fromkeys(name for name, _ in [*outcome.fits, *outcome.tests])):
            self._find_merged(self.states[name])
        states = [self.states[name] for name in [*names, *outcome.merged, *outcome.failures]]
        self.changed |= dict.fromkeys(states)
        if any(state.settled for state in states):
            self._advance(outcome.failures)

    def skip(self, names: Iterable[str], reason: str) -> None:
        """Go on without these members, for lack of time."""
        for name in (names := list(names)):
            self.states[name].failure, self.states[name].skipped = reason, True
        self._advance(names)

    def survives(self, without: Iterable[State]) -> bool:
        """Whether the stack could still be finished."""
        gone = {state.node.name for state in without}
        for name, state in self.states.items():
            if state.failure or (not state.opened and _lacked(state, gone)):
                gone.add(name)
        return self.stack.node.name not in gone

    def _state(self, node: Node) -> State:
        data = self.data
        if node.given:
            return State(node, [], [], [], data.width, oof=node.given.oof, test=node.given.test)
        folds = data.folds(node.layer)
        crossed, refit = list(range(len(folds))), refits(node.refit, folds)
        needed, predicting = ([*crossed, REFIT], [REFIT]) if refit else (crossed, crossed)
        return State(node, needed, predicting, [] if data.test is None else predicting, data.width)

    def _advance(self, failed: Iterable[str]) -> None:
        """Fail the members that cannot do without these, and open those whose inputs are in."""
        before = len(self._failed)
        self._failed.update(failed)
        for state in self._awaited if len(self._failed) > before else ():
            if not state.failure and (lacked := _lacked(state, self._failed)):
                state.skipped = self.states[lacked].skipped
                state.failure = (
                    "there was no time for its inputs"
                    if state.skipped
                    else f"its input: it needs {lacked!r}, which failed."
                )
                self._failed.add(state.node.name)
        while ready := [s for s, left in self._awaited.items() if s.failure or _all_settled(left)]:
            for state in ready:
                del self._awaited[state]
                self.data.fold_digests(state.node.layer)  # Not to be worked out in threads.
            self.changed |= dict.fromkeys(ready)
            self.data.store.each(self._open, [state for state in ready if not state.failure])

    def _open(self, state: State) -> None:
        data, store = self.data, self.data.store
        named = (self.states[name] for name in state.node.inputs.members)
        state.inputs = [each for each in named if each.done]
        inputs = [each.oof.content for each in state.inputs if each.oof]
        tests = [each.test.content for each in state.inputs if each.test]
        if state.node.inputs.raw:
            tables, columns = data.tables[state.node.view.table], state.node.view.columns
            inputs.append(tables.train.content(columns))
            tests += [tables.test.content(columns)] if tables.test else []
        for fold in state.folds:
            rows = data.fold_digests(state.node.layer)[fold]
            key = ingredients.of_fit(state.node.description, inputs, data.target_digest, rows)
            state.keys[fold] = key
            asked = tests if fold in state.test_folds else None
            fit, test = stored_fit(store.find, key, asked, self.loads_models)
            state.fits |= {fold: fit} if fit else {}
            state.tests |= {fold: test} if test else {}
        state.reused = set(state.fits)
        self._find_merged(state)

    def _find_merged(self, state: State) -> None:
        if not state.predicted:
            return
        store, tests = self.data.store, state.fold_tests()
        *folds, _ = self.data.fold_digests(state.node.layer).values()
        test = store.find(ingredients.of_mean(tests)) if len(tests) > 1 else next(iter(tests), None)
        state.take_merged(store.find(ingredients.of_oof(state.fold_fits(), folds)), test)


def _all_settled(states: list[State]) -> bool:
    """It drops those that it has found so, and they are not looked at again."""
    while states and states[-1].settled:
        states.pop()
    return not states


def _lacked(state: State, gone: set[str]) -> str | None:
    """An input that is gone, and that it cannot do without."""
    inputs = state.node.inputs
    lost = [name for name in inputs.members if name in gone]
    fatal = lost if len(lost) == len(inputs.members) else (n for n in lost if n in inputs.needed)
    return next(iter(fatal), None)
