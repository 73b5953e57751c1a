"""The errors and doubts that users see, and the phrases that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, found before any fit. The message gives the cause and the remedy."""


class StackError(RuntimeError):
    """The stack could not be finished. Every fit that did finish is in the store."""


class Doubt(str):
    """A note that gives a reason to distrust a score."""


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values, with text quoted.

    >>> listing(["a", 2, 3], most=2)
    "'a', 2 and 1 more"
    """
    values = list(values)
    shown = ", ".join(repr(str(v)) if isinstance(v, str) else str(v) for v in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    known = list(known)
    if close := get_close_matches(word, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from {listing(known, most=12)}."


def cause(error: BaseException) -> str:
    """Another library's error as one sentence, without its native stack trace."""
    text = " ".join(str(error).split("Stack trace:")[0].split())
    return f"{type(error).__name__}: {text}".rstrip(".: ") + "."
