"""What the store holds of each member, and so what is left to do. Planning writes nothing.

A later member's keys hold the content of its inputs, so they are known only once those are
finished. Until then it is not `opened`.
"""

from dataclasses import dataclass, field

from stackdist.engine import ingredients
from stackdist.engine.data import Data
from stackdist.engine.nodes import Node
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
    inputs: list["State"] = field(default_factory=list)
    keys: dict[int, ingredients.Ingredients] = field(default_factory=dict)
    fits: dict[int, Entry] = field(default_factory=dict)
    tests: dict[int, Entry] = field(default_factory=dict)
    oof: Entry | None = None
    test: Entry | None = None
    reused: int = 0
    failure: str | None = None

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

    def width(self, usual: int) -> int:
        """The columns of its finished predictions or features."""
        return self.oof.receipt()["facts"]["width"] if self.node.emits and self.oof else usual

    def entries(self) -> list[Entry]:
        return [*self.fits.values(), *self.tests.values(), *filter(None, [self.oof, self.test])]

    def fold_fits(self) -> list[Entry]:
        return [self.fits[fold] for fold in self.folds if fold != REFIT]

    def fold_tests(self) -> list[Entry]:
        return [self.tests[fold] for fold in self.test_folds]


class Plan:
    def __init__(self, nodes: list[Node], data: Data) -> None:
        self.data = data
        self.states = {node.name: self._state(node) for node in nodes}
        self.stack = self.states[nodes[-1].name]
        self._advance()

    def write(self) -> list[Entry]:
        """Put all that its tasks read in the store."""
        return self.data.write(self.stack.node.layer)

    def record(self, outcome: Outcome) -> None:
        for (name, fold), entry in outcome.fits.items():
            self.states[name].fits[fold] = entry
        for (name, fold), entry in outcome.tests.items():
            self.states[name].tests[fold] = entry
        for name, (oof, test) in outcome.merged.items():
            self.states[name].oof, self.states[name].test = oof, test
        for name, failure in outcome.failures.items():
            self.states[name].failure = self.states[name].failure or failure
        for name in {name for name, _ in [*outcome.fits, *outcome.tests]}:
            self._find_merged(self.states[name])
        self._advance()

    def _state(self, node: Node) -> State:
        if node.given:
            return State(node, [], [], [], oof=node.given.oof, test=node.given.test)
        folds = self.data.folds(node.layer)
        crossed = list(range(len(folds)))
        # Fold models that leave rows out altogether, such as the latest, would waste them.
        refit = not folds.complete if node.refit is None else node.refit
        needed, predicting = ([*crossed, REFIT], [REFIT]) if refit else (crossed, crossed)
        return State(node, needed, predicting, [] if self.data.test is None else predicting)

    def _advance(self) -> None:
        for state in self.states.values():
            if state.opened or state.failure:
                continue
            inputs = [self.states[name] for name in state.node.inputs.members]
            failed = [each.node.name for each in inputs if each.failure]
            if len(failed) < len(inputs):
                failed = [name for name in failed if name in state.node.inputs.needed]
            if failed:
                state.failure = f"its input: it needs {failed[0]!r}, which failed."
            elif all(each.settled for each in inputs):
                state.inputs = [each for each in inputs if each.done]
                self._open(state)

    def _open(self, state: State) -> None:
        data, store = self.data, self.data.store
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
            fit = store.find(key)
            if fit and fold in state.test_folds:
                if test := store.find(ingredients.of_test(fit, tests)):
                    state.tests[fold] = test
                else:
                    fit = store.find(key, with_model=True)
            if fit:
                state.fits[fold] = fit
        state.reused = len(state.fits)
        self._find_merged(state)

    def _find_merged(self, state: State) -> None:
        if not state.predicted:
            return
        store, tests = self.data.store, state.fold_tests()
        *folds, _ = self.data.fold_digests(state.node.layer).values()
        state.oof = store.find(ingredients.of_oof(state.fold_fits(), folds))
        if tests:
            state.test = tests[0] if len(tests) == 1 else store.find(ingredients.of_mean(tests))
