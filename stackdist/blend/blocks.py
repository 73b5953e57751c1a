"""A blender's training rows, which it sees only as sums over blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stackdist.blend.pieces import Pieces


class Block(NamedTuple):
    """Rows that count: those of weight zero are left out."""

    values: np.ndarray  # (n, M, K), with K = 1 for regression
    y: np.ndarray  # (n,) class codes, or values
    share: np.ndarray  # (n,) summing to 1 over all blocks


@dataclass(frozen=True)
class Blocks:
    pieces: Pieces
    unfold: Callable[[np.ndarray], np.ndarray]  # a piece of X as (n, M, K)
    y: np.ndarray
    weights: np.ndarray | None
    names: Sequence[str]  # (M,)
    classes: np.ndarray | None  # None for regression

    @property
    def n_rows(self) -> int:
        return len(self.y) if self.weights is None else int(np.count_nonzero(self.weights))

    def reduction(self, view: Callable[[Block], Any], part: Callable[..., tuple]) -> Callable:
        """A function that gives the sum over blocks of `part(view(block), *its arguments)`.

        Views are kept as far as memory allows. The rest are read again on each call.
        """
        return partial(self._viewed(view).kept().total, part)

    def each(self, view: Callable[[Block], Any]) -> list[Any]:
        return self._viewed(view).gather()

    def whole(self) -> Block:
        """Every row at once, for what is not a sum over rows."""
        return Block(*map(np.concatenate, zip(*self.each(Block._make), strict=True)))

    def only(self, rows: np.ndarray) -> "Blocks":
        weights = np.zeros(len(self.y))
        weights[rows] = 1 if self.weights is None else self.weights[rows]
        return replace(self, weights=weights)

    def of_members(self, chosen: np.ndarray) -> "Blocks":
        """`chosen` is a mask (M,)."""
        if chosen.all():
            return self
        unfold, places = self.unfold, np.flatnonzero(chosen).tolist()
        names = [self.names[place] for place in places]
        return replace(self, unfold=lambda piece: unfold(piece).take(places, axis=1), names=names)

    def through(self, blend: Callable[[np.ndarray], np.ndarray]) -> "Blocks":
        """The same rows with a single member: a blend of these."""
        unfold = self.unfold
        return replace(self, unfold=lambda piece: blend(unfold(piece))[:, None], names=["blend"])

    def _viewed(self, view: Callable[[Block], Any]) -> Pieces:
        y, weights = self.y, self.weights
        total = len(y) if weights is None else weights.sum()
        return self.pieces.map(
            partial(_view, self.unfold, view, total),
            lambda rows: (y[rows], None if weights is None else weights[rows]),
        )


def _view(unfold: Callable, view: Callable, total: float, piece: np.ndarray, beside: tuple) -> Any:
    y, weights = beside
    if weights is None:
        weights = np.ones(len(y))
    elif not (counts := weights > 0).all():
        piece, y, weights = piece[counts], y[counts], weights[counts]
    return view(Block(unfold(piece), y, weights / total))
