"""A member as the user writes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from fnmatch import fnmatchcase
from typing import Any

RAW = "raw"  # Among a member's inputs, the table itself.


@dataclass(frozen=True, eq=False)
class Member:
    """One of three things: an `estimator`, predictions to import (`oof`), or `stored` members.

    inputs: earlier members, by name or by a pattern such as "knn_*", and "raw" for the table.
        By default it reads all of the previous layer that finish.
    distributed: for XGBoost in a later layer or on a table in blocks, whether all workers train it
        together. By default the size of its input decides.
    refit: in the first layer, whether one more fit on all rows predicts the test table, in place
        of the mean over fold models. By default, only if the folds leave rows unvalidated.
    columns: the table's columns that it reads, by name or by a pattern. By default all.
    table: a file or DataFrame of features to read instead, joined on id; or a list of two, for
        the training rows and the test rows.
    optional: whether to leave it out, with a note, if it cannot serve this table.
    max_seconds, max_megabytes: leave it out if, by a formula that no machine changes, its fits
        would take more CPU time in all, or one of them more memory.
    subsample: the most training rows that a fit learns from. They are drawn by the run's seed.
    gpu: for XGBoost, whether to fit on a worker's GPU, where there is one. For any member,
        "required" runs it only where there is one.
    threads, memory: the cores and the size, such as "8GB", that are set aside for each fit.
    timeout: the seconds after which a fit is stopped, and the member set aside.
    oof, test: out-of-fold and test predictions, each a file, a DataFrame or an array.
    kind: what they hold: "probabilities", "logits", "ranks" or "values".
    other_folds: accept them although their fold column differs from the run's folds.
    trusted: accept them although they are near-perfect.
    stored: names or patterns of this store's first-layer members and imports.
    """

    estimator: Any = None
    inputs: Sequence[str] | None = None
    distributed: bool | None = None
    _: KW_ONLY
    refit: bool | None = None
    columns: Sequence[Any] | None = None
    table: Any = None
    optional: bool = False
    max_seconds: float | None = None
    max_megabytes: float | None = None
    subsample: int | None = None
    gpu: bool | str = False
    threads: int | None = None
    memory: str | None = None
    timeout: float | None = None
    oof: Any = None
    test: Any = None
    kind: str = "probabilities"
    other_folds: bool = False
    trusted: bool = False
    stored: Sequence[str] | None = None


_GIVEN = {"oof": {"test", "kind", "other_folds", "trusted"}, "stored": set[str]()}
# Each of the three things, and the options that go with it.
OPTIONS = {"estimator": {f.name for f in fields(Member)}.difference(_GIVEN, *_GIVEN.values())}
OPTIONS |= _GIVEN


@dataclass(frozen=True)
class Uninstalled:
    """Stands for an optional member's estimator, whose library is missing."""

    library: str


Layers = Sequence[Mapping[str, Any]]


def as_names(given: Any) -> list[str]:
    return [str(given)] if isinstance(given, str | int) else [str(each) for each in given]


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """A name matches itself, even if it looks like a pattern."""
    return [name for name in names if name == pattern or fnmatchcase(name, pattern)]
