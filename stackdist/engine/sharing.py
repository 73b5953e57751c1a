"""Signatures that are equal for members whose work can be done once."""

import copy
from typing import Any

from stackdist.engine.worker.traits import is_neighbours, rounds_parameter
from stackdist.store.describe import Description
from stackdist.store.keys import digest


def prefix(steps: list[Any]) -> str | None:
    """Equal for the same transformers, which are then fitted once per fold."""
    return _signature(steps) if steps else None


def family(steps: list[Any], head: Any) -> str:
    """Equal for members that differ only in their neighbours' vote or their number of rounds."""
    if is_neighbours(head):
        return _signature([steps, "neighbours", type(head)])
    if rounds := rounds_parameter(head):
        head = copy.copy(head)
        setattr(head, rounds, None)
    return _signature([steps, head])


def _signature(value: Any) -> str:
    description = Description()
    return digest([description.value(value), description.needs()])
