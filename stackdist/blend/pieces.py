"""An array cut into runs of rows: held in memory, read in turn, or spread over Dask workers.

The three differ only in when and where a function meets a piece. Results come in row order, so
a sum does not depend on which worker finished first.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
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
        extras = [() if beside is None else (beside(span),) for span in self.spans]
        items = [self._then(item, change, *x) for item, x in zip(self.items, extras, strict=True)]
        return replace(self, items=items)

    def total(self, part: Callable[..., tuple], *arguments: Any) -> tuple:
        """`part(piece, *arguments)` gives a tuple, and the combiner adds them term by term."""
        return _sum(self._results(self._then(item, part, *arguments) for item in self.items))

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


@dataclass(frozen=True)
class Spread(Pieces):
    """Each item is a Dask task that reads a chunk. A worker takes its pieces through all the steps
    one at a time, and only the chunk's sum comes back.
    """

    steps: tuple[tuple[Callable[..., Any], list[Any]], ...] = ()  # each with its extras by chunk

    def map(self, change: Callable[..., Any], beside: Callable[[slice], Any] | None = None) -> Self:
        def extras(chunk: slice) -> Any:
            if beside is None:
                return None
            spans = _spans(chunk.stop, self.n_columns, chunk.start)
            return _dask().delayed(partial(list, [beside(span) for span in spans]))()

        # Persisted, so that they are sent once and not with every pass.
        sent = list(_dask().persist(*map(extras, self.spans)))
        return replace(self, steps=(*self.steps, (change, sent)))

    def total(self, part: Callable[..., tuple], *arguments: Any) -> tuple:
        return _sum(self._each_chunk(lambda pieces: _sum(part(p, *arguments) for p in pieces)))

    def gather(self) -> list[Any]:
        return [piece for pieces in self._each_chunk(list) for piece in pieces]

    def first(self) -> Any:
        return replace(self, items=self.items[:1])._each_chunk(next)[0]

    def _each_chunk(self, finish: Callable[[Iterator[Any]], Any]) -> Sequence[Any]:
        changes = [change for change, _ in self.steps]
        task = _dask().delayed(lambda *inputs: finish(_changed(changes, *inputs)))
        chunks = enumerate(self.items)
        return _dask().compute(*(task(c, *(x[n] for _, x in self.steps)) for n, c in chunks))


def _changed(changes: Sequence[Callable], chunk: np.ndarray, *extras: Any) -> Iterator[Any]:
    for place, piece in enumerate(held(chunk).items):
        for change, beside in zip(changes, extras, strict=True):
            piece = change(piece) if beside is None else change(piece, beside[place])
        yield piece


def _sum(parts: Iterable[tuple]) -> tuple:
    return reduce(lambda so_far, new: tuple(map(np.add, so_far, new)), parts)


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


def _spans(stop: int, n_columns: int, start: int = 0) -> list[slice]:
    step = max(PIECE_CELLS // n_columns, 512)
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def spread(X: Any) -> Spread:
    if not hasattr(X, "to_delayed"):
        X = _dask().array.from_array(X, chunks=(X.chunks[0], -1), inline_array=True)
    if np.isnan(X.shape[0]):
        X.compute_chunk_sizes()
    X = X.rechunk({1: -1})
    chunks = [pair for pair in zip(X.to_delayed().ravel(), X.chunks[0], strict=True) if pair[1]]
    return Spread([task for task, _ in chunks], [size for _, size in chunks], X.shape[1])


def _dask() -> Any:
    import dask.array  # Slow to import, and only chunked arrays need it.

    return dask
