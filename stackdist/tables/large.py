"""Features that this process never holds. It has their first rows, and learns the rest by block."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import pandas as pd

from stackdist.errors import InputError
from stackdist.tables.dates import Days


@dataclass(frozen=True, eq=False)
class Large:
    """As much of a DataFrame as planning needs."""

    pieces: Sequence[Any]  # that `tables.pieces` reads, in row order
    sample: pd.DataFrame  # the first rows
    witnesses: pd.DataFrame  # all rows of the target, ids and so on, to check the pieces against
    read: Callable[[list[str]], pd.DataFrame]  # all rows of any other columns
    days: Days = field(default_factory=dict)  # for new rows, since a block may not show it
    # These are known once every piece has been read.
    digests: Mapping[str, str] = field(default_factory=dict)  # by column
    blanks: Mapping[str, int] = field(default_factory=dict)  # by column
    blocks: Sequence[tuple[str, int]] = ()  # each one's entry in the store, and its rows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.witnesses), self.sample.shape[1]

    @property
    def columns(self) -> pd.Index:
        return self.sample.columns

    @property
    def dtypes(self) -> pd.Series:
        return self.sample.dtypes

    def __len__(self) -> int:
        return len(self.witnesses)

    def __contains__(self, name: str) -> bool:
        return name in self.sample

    def __getitem__(self, names: list[str]) -> "Large":
        return replace(self, sample=self.sample[names])

    def drop(self, *, columns: list[str]) -> "Large":
        return replace(self, sample=self.sample.drop(columns=columns))

    def take(self, *rows: Any, **options: Any) -> NoReturn:
        raise InputError(
            "A table that is read in blocks cannot be used with --nested, or share ids with a "
            "test table under one joined table. Do without that, or pass --no-in-blocks."
        )


def sample_of(features: Any) -> Any:
    """All of them, unless they are large."""
    return features.sample if isinstance(features, Large) else features
