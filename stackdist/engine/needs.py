"""What a member's fits ask of a worker."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from rich.filesize import decimal

from stackdist.engine.members import Member
from stackdist.errors import InputError

REQUIRED = "required"  # as a member's `gpu`


@dataclass(frozen=True)
class Needs:
    threads: int | None = None  # None leaves it to the schedule
    memory: int = 0  # bytes
    gpu: bool = False
    timeout: float | None = None  # seconds

    def __str__(self) -> str:
        """
        >>> print(Needs(4, 8 * 10**9, gpu=True))
        4 cores and 8.0 GB of memory and a GPU
        """
        parts = [f"{self.threads} cores"] * bool(self.threads)
        parts += [f"{decimal(self.memory)} of memory"] * bool(self.memory) + ["a GPU"] * self.gpu
        return " and ".join(parts)


def needs_of(name: str, member: Member) -> Needs:
    for option, kind in [("threads", Integral), ("timeout", Real)]:
        check_positive(name, option, getattr(member, option), kind)
    if member.gpu not in (True, False, REQUIRED):
        raise InputError(f"Member {name!r} has gpu={member.gpu!r}. Give true or {REQUIRED!r}.")
    memory = 0 if member.memory is None else as_bytes(member.memory, f"The memory of {name!r}")
    return Needs(member.threads, memory, member.gpu == REQUIRED, member.timeout)


def check_positive(name: str, option: str, value: Any, kind: type = Real) -> None:
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if value is not None and not (is_number and value > 0):
        number = "whole number" if kind is Integral else "number"
        raise InputError(f"Member {name!r} has {option}={value!r}. Give a {number} above zero.")


def as_bytes(size: Any, what: str) -> int:
    """A bare number is refused, since it may mean anything from bytes to gigabytes."""
    from dask.utils import parse_bytes

    try:
        if isinstance(size, str) and size[-1:].isalpha() and (count := parse_bytes(size)) > 0:
            return count
    except ValueError:
        pass
    raise InputError(f"{what} is {size!r}. Give a size with its unit, such as '8GB'.")
