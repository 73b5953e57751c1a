"""An array cut into runs of rows: held in memory, read in turn, or spread over Dask workers.

The three differ only in when and where a function meets a piece. Results come in row order, so
a sum does not depend on which worker finished first.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any, Self

import numpy as np

PIECE_CELLS = 1 << 17  # A piece's temporaries then stay in the processor's cache


@dataclass(frozen=True)
class Pieces:
    """Held in memory. What `map` gives is worked out once, and kept."""

    items: Sequence[Any]
    sizes: Sequence[int]
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.sizes), self.n_columns

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *self.sizes]).tolist())]

    def map(self, change: Callable[..., Any], beside: Callable[[slice], Any] | None = None) -> Self:
        """`change(piece)` for each piece, or `change(piece, beside(its rows))`."""
        extras = [() if beside is None else (self._sent(beside(span)),) for span in self.spans]
        items = [self._then(item, change, *x) for item, x in zip(self.items, extras, strict=True)]
        return replace(self, items=items)

    def total(self, part: Callable[..., tuple], *arguments: Any) -> tuple:
        """`part(piece, *arguments)` gives a tuple, and the combiner adds them term by term."""
        parts = self._results(self._then(item, part, *arguments) for item in self.items)
        return reduce(lambda so_far, new: tuple(map(np.add, so_far, new)), parts)

    def kept(self) -> Self:
        """For pieces that many passes will read."""
        return self

    def gather(self) -> list[Any]:
        return list(self._results(self.items))

    def first(self) -> Any:
        return next(iter(self._results(self.items[:1])))

    def _then(self, item: Any, change: Callable[..., Any], *arguments: Any) -> Any:
        return change(item, *arguments)

    def _results(self, items: Iterable[Any]) -> Iterable[Any]:
        return items

    def _sent(self, value: Any) -> Any:
        return value


@dataclass(frozen=True)
class Streamed(Pieces):
    """Each item is a function that reads a piece. The pieces are the same whatever is kept."""

    spare_bytes: int

    def kept(self) -> Self:
        """As many as fit are read only once. They are tuples of arrays."""
        saved: dict[int, tuple] = {}
        room = self.spare_bytes

        def read(place: int) -> tuple:
            nonlocal room
            if place in saved:
                return saved[place]
            piece = self.items[place]()
            room -= sum(array.data.nbytes for array in piece)
            if room >= 0:
                saved[place] = piece
            return piece

        return replace(self, items=[partial(read, place) for place in range(len(self.items))])

    def _then(self, item: Any, change: Callable[..., Any], *arguments: Any) -> Any:
        return lambda: change(item(), *arguments)

    def _results(self, items: Iterable[Any]) -> Iterable[Any]:
        return (item() for item in items)


class Spread(Pieces):
    """Each item is a Dask task that reads a chunk. Only the parts come back from the workers."""

    def _then(self, item: Any, change: Callable[..., Any], *arguments: Any) -> Any:
        return _dask().delayed(change)(item, *arguments)

    def _results(self, items: Iterable[Any]) -> Iterable[Any]:
        return _dask().compute(*items)

    def _sent(self, value: Any) -> Any:
        """Sent once, and not with every pass."""
        return _dask().delayed(lambda: value)().persist()


def is_chunked(X: Any) -> bool:
    """True for a Zarr or Dask array."""
    return getattr(X, "chunks", None) is not None and getattr(X, "ndim", 0) == 2


def held(X: np.ndarray) -> Pieces:
    items = [X[span] for span in _spans(*X.shape)]
    return Pieces(items, [len(item) for item in items], X.shape[1])


def streamed(
    read: Callable[[int], np.ndarray], sizes: Sequence[int], n_columns: int, spare_bytes: int
) -> Streamed:
    """`read(n)` gives chunk n, which has `sizes[n]` rows."""
    latest = lru_cache(maxsize=1)(read)
    places = [(n, span) for n, size in enumerate(sizes) for span in _spans(size, n_columns)]
    items = [partial(lambda n, span: latest(n)[span].copy(), *place) for place in places]
    return Streamed(items, [s.stop - s.start for _, s in places], n_columns, spare_bytes)


def _spans(n_rows: int, n_columns: int) -> list[slice]:
    step = max(PIECE_CELLS // n_columns, 512)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def spread(X: Any) -> Spread:
    if not hasattr(X, "to_delayed"):
        X = _dask().array.from_array(X, chunks=(X.chunks[0], -1), inline_array=True)
    X = X.rechunk({1: -1})
    return Spread(list(X.to_delayed().ravel()), X.chunks[0], X.shape[1])


def _dask() -> Any:
    import dask.array  # Slow to import, and only chunked arrays need it.

    return dask
