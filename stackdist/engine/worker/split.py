"""A reference to the target and one layer's folds, in the store."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from stackdist.store.entries import Entry
from stackdist.tables.folds import REFIT, Folds
from stackdist.tables.rules import Rule

_MOST_KEPT_ROWS = 1_000_000  # Past that, all folds' row numbers are a burden to a worker.


@dataclass(frozen=True)
class Split:
    entry: Entry

    @cached_property
    def _receipt(self) -> dict[str, Any]:
        return self.entry.receipt()

    @property
    def fold_digests(self) -> list[str]:
        return self._receipt["ingredients"]["folds"]

    @cached_property
    def classes(self) -> np.ndarray | None:
        classes = self._receipt["facts"]["classes"]
        return None if classes is None else np.array(classes)

    @property
    def width(self) -> int:
        """The columns of a member's predictions."""
        return 1 if self.classes is None else len(self.classes)

    @property
    def y(self) -> np.ndarray:
        return _indices(self.entry, "values" if self.classes is None else "codes")

    @property
    def weights(self) -> np.ndarray | None:
        return self._optional("weights")

    @property
    def rule(self) -> Rule:
        return Rule(self._optional("groups"), self._optional("times"))

    def _optional(self, name: str) -> np.ndarray | None:
        there = f"{name}.zarr/zarr.json" in self._receipt["files"]
        return _indices(self.entry, name) if there else None

    def train(self, fold: int) -> np.ndarray:
        return self._rows(f"train{fold}")

    def valid(self, fold: int) -> np.ndarray:
        return self._rows(f"valid{fold}")

    def _rows(self, name: str) -> np.ndarray:
        few = len(self.y) <= _MOST_KEPT_ROWS
        return _indices(self.entry, name) if few else self.entry.array(name)

    def folds(self) -> Folds:
        numbers = range(len(self.fold_digests))
        return Folds(tuple((self.train(n), self.valid(n)) for n in numbers), self.train(REFIT))


@lru_cache(maxsize=32)
def _indices(entry: Entry, name: str) -> np.ndarray:
    values = entry.array(name)
    values.flags.writeable = False
    return values
