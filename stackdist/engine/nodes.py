"""A member as the engine sees it: checked, seeded and described."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stackdist.engine.features import View
from stackdist.engine.needs import Needs
from stackdist.models.neighbours import Vote
from stackdist.store.entries import Entry
from stackdist.tables.folds import Folds


@dataclass(frozen=True)
class Inputs:
    members: tuple[str, ...] = ()
    needed: frozenset[str] = frozenset()  # those without which it fails
    raw: bool = True  # whether it reads the table


@dataclass(frozen=True)
class Given:
    """Predictions that this run does not make."""

    oof: Entry
    test: Entry | None
    origin: Mapping[str, Any] | None = None  # a stored member's; None for an import


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    layer: int = 1
    given: Given | None = None  # If so, only `beside_stored` applies of the rest.
    beside_stored: bool = False  # whether its layer asks for `stored` members, found or not
    inputs: Inputs = field(default_factory=Inputs)
    view: View = field(default_factory=View)
    refit: bool | None = None
    description: dict[str, Any] = field(default_factory=dict)  # its part of every fit's key
    payload: bytes = b""
    family: str = ""  # equal for members that one fit serves
    prefix: str | None = None  # equal for members with the same transformers
    float32: bool = False
    vote: Vote | None = None  # for neighbours on the raw table, which keep no model
    emits: bool = False  # features, in place of predictions
    distributed: bool = False
    threaded: bool = False
    gpu: bool = False
    needs: Needs = field(default_factory=Needs)
    optional: bool = False
    subsample: int | None = None
    blends: bool = False
    kind: str = ""  # equal for members that err alike
    guess: float = 0  # seconds for a fold, but for what it reads of other members
    guess_per_column: float = 0  # of theirs

    @property
    def searches_table(self) -> bool:
        return self.vote is not None


def refits(asked: bool | None, folds: Folds) -> bool:
    """Fold models that leave rows out altogether, such as the latest, would waste them."""
    return not folds.complete if asked is None else asked
