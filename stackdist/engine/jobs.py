"""The plan's missing entries as jobs, with shared work joined into one. Each is issued once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from stackdist.engine.cluster.losses import CERTAIN
from stackdist.engine.needs import Needs
from stackdist.engine.plan import Plan, State
from stackdist.engine.worker import fitting, merging, preparing, searching
from stackdist.engine.worker.outcome import fold_name
from stackdist.engine.worker.sources import Source, Stacked, Table, source_of
from stackdist.engine.worker.work import Order, Work
from stackdist.store.entries import Entry

Kind = Literal["prepare", "train", "fit", "predict", "search", "merge"]


@dataclass(eq=False)
class Job:
    kind: Kind
    members: list[State]
    fold: int = 0
    after: "Job | None" = None  # the job that fits its transformers, or trains its model
    result: Any = None  # for such a job, its finished future, whose value stays on the workers
    holder: str = ""  # and the worker that made it
    losses: int = 0  # workers that went while running it
    blame: int = 0  # how much those losses point to its members
    overran: bool = False  # whether the last was for lack of memory

    @property
    def live(self) -> list[State]:
        return [state for state in self.members if not state.failure]

    @property
    def group(self) -> tuple[str, str]:
        """Equal for jobs that differ only in their fold, and so take about as long."""
        return self.kind, self.members[0].node.name

    @property
    def needs(self) -> Needs:
        return Needs() if self.kind == "merge" else self.members[0].node.needs

    @property
    def layer(self) -> int:
        return self.members[0].node.layer

    @property
    def leads(self) -> bool:
        """Whether its result is only for the jobs that come after it."""
        return self.kind in ("prepare", "train")

    @property
    def alone(self) -> bool:
        """Whether it gets a machine to itself, so that one more death there is surely its own."""
        return self.blame >= CERTAIN

    @property
    def where(self) -> str:
        return f"its {self.kind}" if self.kind in ("merge", "search") else fold_name(self.fold)

    @property
    def threaded(self) -> bool:
        return self.kind != "merge" and self.members[0].node.threaded

    @property
    def unblocks(self) -> bool:
        """Whether a job of unknown length, which should not be left to the end, waits for it."""
        first = self.members[0]
        return self.kind == "merge" or (first.node.searches_table and bool(first.test_folds))

    @property
    def light(self) -> bool:
        """Whether it is short, whatever the members are."""
        return self.kind == "merge" or (
            self.members[0].node.blends and not self.members[0].node.prefix
        )

    @property
    def distributed(self) -> bool:
        return self.kind == "train"


class Jobs:
    def __init__(self, plan: Plan, allows: Callable[[State, int], bool] | None = None) -> None:
        """`allows` says whether a member may run a fold yet."""
        self.plan, self._paced = plan, allows is not None
        self._allows = allows or (lambda state, fold: True)
        self._issued: set[tuple[Kind, State, int]] = set()

    def new(self) -> list[Job]:
        """The jobs that the plan's progress has made possible since the last call."""
        changed = list(self.plan.states.values() if self._paced else self.plan.changed)
        self.plan.changed.clear()
        active = [state for state in changed if state.opened and not state.settled]
        searches = self._searches() if any(s.node.searches_table for s in changed) else ()
        return [*self._fits(active), *searches, *self._predictions(active), *self._merges(active)]

    def call(self, job: Job, threads: int, spare_bytes: int) -> tuple[Any, ...]:
        """The function that a worker runs, then its arguments, less the result of `job.after`."""
        state, data = job.live[0], self.plan.data
        if job.kind == "merge":
            parts = state.fold_fits(), state.fold_tests(), state.oof, state.test
            split = data.split(state.node.layer)
            return merging.merge, data.store.root, state.node.name, split, *parts
        work = self.work(job, spare_bytes)
        if job.kind == "prepare":
            return preparing.prepare, work, threads, len(job.live)
        if job.kind == "fit":
            return fitting.fit, work, threads
        if job.kind == "predict":
            return fitting.predict, work, threads, state.fits[job.fold]
        fits = {(s.node.name, f): s.fits[f] for s in job.live for f in {*s.test_folds} - {*s.tests}}
        return searching.search, work, threads, fits

    def work(self, job: Job, spare_bytes: int = 0) -> Work:
        state, data = job.live[0], self.plan.data
        node, tables = state.node, data.tables[state.node.view.table]
        widths = tuple(each.width for each in state.inputs)

        def beside(entries: list[Entry | None], n_rows: int, table: Table | None) -> Source:
            stacked = Stacked(tuple(filter(None, entries)), n_rows, widths)
            return source_of(stacked, table if node.inputs.raw else None)

        source = beside([s.oof for s in state.inputs], len(data.dataset), tables.source(node.view))
        test = None
        if data.test is not None:
            test = beside(
                [s.test for s in state.inputs], len(data.test), tables.test_source(node.view)
            )
        searches = state.node.searches_table
        predicts = job.kind == "search" if searches else job.fold in state.test_folds
        return Work(
            data.store.root,
            tuple(Order(s.node.name, s.node.payload, s.keys[job.fold]) for s in job.live),
            source,
            test if predicts else None,
            data.split(state.node.layer),
            job.fold,
            data.seed,
            state.node.float32,
            keep_model=not state.node.searches_table,
            loads_models=self.plan.loads_models,
            spare_bytes=spare_bytes,
            gpu=state.node.gpu,
            subsample=state.node.subsample,
        )

    def _claim(self, kind: Kind, state: State, fold: int = 0) -> bool:
        if kind != "merge" and not self._allows(state, fold):
            return False
        fresh = (kind, state, fold) not in self._issued
        self._issued.add((kind, state, fold))
        return fresh

    def _fits(self, active: Sequence[State]) -> list[Job]:
        families: dict[tuple[Any, ...], list[State]] = defaultdict(list)
        for state in active:
            for fold in state.folds:
                if fold not in state.fits and self._claim("fit", state, fold):
                    families[state.node.family, fold, *_reads(state, fold)].append(state)
        fits = [Job("fit", members, key[1]) for key, members in families.items()]

        def prefix(job: Job) -> tuple[Any, ...]:
            return job.members[0].node.prefix, job.fold, *_reads(job.members[0], job.fold)

        sharers = Counter(map(prefix, fits))
        prepares: dict[tuple[Any, ...], Job] = {}
        for job in fits:
            if job.members[0].node.prefix and sharers[prefix(job)] > 1:
                job.after = prepares.setdefault(prefix(job), Job("prepare", [], job.fold))
                job.after.members += job.members
            elif job.members[0].node.distributed:
                job.after = Job("train", job.members, job.fold)
        return [*dict.fromkeys(job.after for job in fits if job.after), *fits]

    def _searches(self) -> Iterator[Job]:
        together = defaultdict(list)
        for state in self.plan.states.values():
            if state.node.searches_table and not state.settled and self._allows(state, 0):
                together[state.node.view, state.node.needs].append(state)
        for searchers in together.values():
            if all(len(state.fits) == len(state.folds) for state in searchers) and (
                members := [s for s in searchers if not s.predicted and self._claim("search", s)]
            ):
                yield Job("search", members)

    def _predictions(self, active: Sequence[State]) -> Iterator[Job]:
        """For stored fits. A new fit predicts the test table itself, unless it is a search."""
        for state in active:
            for fold in () if state.node.searches_table else state.test_folds:
                stored = fold in state.fits and fold not in state.tests
                if stored and self._claim("predict", state, fold):
                    yield Job("predict", [state], fold)

    def _merges(self, active: Sequence[State]) -> list[Job]:
        return [Job("merge", [s]) for s in active if s.predicted and self._claim("merge", s)]


def _reads(state: State, fold: int) -> tuple[Any, ...]:
    """Equal for members whose fits on a fold see the same rows and columns."""
    view = state.node.view if state.node.inputs.raw else None
    return state.keys[fold]["fold"], fold in state.test_folds, view, *state.inputs
