"""Which stored fit may stand for a new one. A plan asks, and each task asks again as it starts."""

from collections.abc import Callable, Sequence

from stackdist.engine.ingredients import Ingredients, of_test
from stackdist.store.entries import Entry

Finder = Callable[[Ingredients, bool], Entry | None]  # The flag asks for a whole model too.


def stored_fit(
    find: Finder, key: Ingredients, tests: Sequence[str] | None, loads_models: bool
) -> tuple[Entry | None, Entry | None]:
    """The fit, and its predictions from the `tests` inputs. None for what must be made."""
    if (fit := find(key, False)) is None or tests is None:
        return fit, None
    if test := find(of_test(fit, tests), False):
        return fit, test
    return find(key, True) if loads_models else None, None
