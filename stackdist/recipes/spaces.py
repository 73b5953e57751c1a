"""A member's `grid` or random `search` as trials: a name and the parameters that differ."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Any

from stackdist.errors import InputError

MOST_TRIALS = 1000
DEFAULT_TRIALS = 10
_RANGES = ("uniform", "log")
Trial = tuple[list[Any], dict[str, Any]]  # the words that end its name, and its parameters


def trials(table: dict[str, Any], where: str) -> Iterator[Trial]:
    """Takes their keys out of a member's table. Each point of the grid gets every random draw."""
    grid, search = table.pop("grid", {}), table.pop("search", {})
    count = table.pop("trials", DEFAULT_TRIALS if search else None)
    if not isinstance(grid, dict) or not all(isinstance(v, list) and v for v in grid.values()):
        raise InputError(f"{where}: `grid` must hold lists, such as {{ max_depth = [4, 8] }}.")
    if count is not None and not (search and type(count) is int and count > 0):
        raise InputError(f"{where}: `trials` must be a number from 1 up, beside a `search`.")
    if not isinstance(search, dict) or not all(map(_is_range, search.values())):
        raise InputError(
            f"{where}: `search` must hold lists to choose from, or ranges such as "
            "{ uniform = [0.5, 1.0] } and { log = [0.01, 0.3] }, whose ends are above zero."
        )
    if (points := math.prod(map(len, grid.values())) * (count or 1)) > MOST_TRIALS:
        raise InputError(f"{where}: it has {points:,} points to try. Keep to {MOST_TRIALS:,}.")
    for point in itertools.product(*map(enumerate, grid.values())):
        words = [i + 1 if isinstance(value, dict | list) else value for i, value in point]
        params = dict(zip(grid, (value for _, value in point), strict=True))
        if count is None:
            yield words, params
        for number in range(1, (count or 0) + 1):
            yield (
                [*words, number],
                {n: _draw(n, space, number) for n, space in search.items()} | params,
            )


def _is_range(space: Any) -> bool:
    if not isinstance(space, dict):
        return isinstance(space, list) and bool(space)
    kind, ends = next(iter(space.items()), (None, None))
    if len(space) != 1 or kind not in _RANGES or not isinstance(ends, list) or len(ends) != 2:
        return False
    numbers = all(type(end) in (int, float) and math.isfinite(end) for end in ends)
    return numbers and ends[0] <= ends[1] and (kind != "log" or ends[0] > 0)


def _draw(name: str, space: Any, number: int) -> Any:
    """It depends on nothing else, so more trials repeat the earlier ones, whose fits are stored."""
    share = random.Random(f"{name} {number}").random()
    if isinstance(space, list):
        return space[int(share * len(space))]
    ((kind, (low, high)),) = space.items()
    whole = type(low) is type(high) is int
    high += whole
    value = low * (high / low) ** share if kind == "log" else low + (high - low) * share
    return math.floor(value) if whole else min(max(float(f"{value:.3g}"), low), high)
