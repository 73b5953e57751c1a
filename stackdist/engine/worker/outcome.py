"""What a task reports. The results themselves are in the store before it returns."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from traceback import walk_tb

from stackdist.errors import cause
from stackdist.store.entries import Entry
from stackdist.store.libraries import library_of
from stackdist.store.root import StoreFault
from stackdist.tables.folds import REFIT

_TEXT_HINT = (
    " A Pipeline or a class of your own gets the table as it is: start it with "
    "stackdist.models.Encoder."
)


@dataclass
class Outcome:
    fits: dict[tuple[str, int], Entry] = field(default_factory=dict)  # by member and fold
    tests: dict[tuple[str, int], Entry] = field(default_factory=dict)
    merged: dict[str, tuple[Entry, Entry | None]] = field(default_factory=dict)  # oof, test
    failures: dict[str, str] = field(default_factory=dict)
    reused: set[str] = field(default_factory=set)  # those whose fits turned out to be in the store

    @contextmanager
    def blaming(self, members: Iterable[str], where: str) -> Iterator[None]:
        """Record an error in the block as these members' failure, and go on after it."""
        try:
            yield
        except StoreFault:
            raise
        except (Exception, SystemExit) as error:
            hint = _TEXT_HINT * ("could not convert string to float" in str(error))
            reason = f"{where}: {cause(error)}{_own_line(error)}{hint}"
            self.failures |= dict.fromkeys(members, reason)


def _own_line(error: BaseException) -> str:
    """Where the user's code last had a say."""
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if (module := frame.f_globals.get("__name__")) and not library_of(module):
            return f" That was in {module}.{frame.f_code.co_qualname}, at line {line}."
    return ""


def fold_name(fold: int) -> str:
    return "the fit on all rows" if fold == REFIT else f"fold {fold + 1}"
