"""What a task is told to do: one family on one fold, by references into the store."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stackdist.engine import ingredients
from stackdist.engine.worker import family
from stackdist.engine.worker.sources import Source
from stackdist.engine.worker.split import Split
from stackdist.store.root import Root


@dataclass(frozen=True)
class Order:
    """One member's part in a task."""

    name: str
    payload: bytes
    ingredients: ingredients.Ingredients


@dataclass(frozen=True)
class Work:
    root: Root
    orders: tuple[Order, ...]
    source: Source
    test: Source | None  # None where this fold's models do not predict the test table
    split: Split
    fold: int
    seed: int
    float32: bool
    keep_model: bool
    loads_models: bool  # whether a stored model may predict the test table
    spare_bytes: int  # what it may keep in memory to save reading it again
    gpu: bool
    subsample: int | None

    @property
    def names(self) -> list[str]:
        return [order.name for order in self.orders]

    @cached_property
    def train(self) -> np.ndarray:
        """The fold's training rows; or a seeded sample of them, with one more for a lost class."""
        rows = self.split.train(self.fold)
        if self.subsample is None or self.subsample >= len(rows):
            return rows
        drawn = np.random.default_rng(self.seed).permutation(len(rows))
        chosen = drawn[: self.subsample]
        if self.split.classes is not None:
            firsts = np.unique(self.split.y[rows[drawn]], return_index=True)[1]
            chosen = np.union1d(chosen, drawn[firsts])
        return rows[np.sort(chosen)]

    @cached_property
    def target(self) -> family.Target:
        split = self.split
        whole = family.Target(split.y, split.classes, split.weights, split.rule, self.seed)
        return whole.take(self.train)

    def tie_order(self) -> np.ndarray:
        """The training rows, in the order in which equidistant neighbours win."""
        return family.tie_ranks(len(self.split.y), self.seed)[self.train].argsort()

    def on_at_most(self, n_rows: int) -> "Work":
        return replace(self, subsample=min(n_rows, self.subsample or n_rows))
