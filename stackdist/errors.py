"""The errors and doubts that users see, and the phrases that their messages share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Bad input, found before any fit. The message gives the cause and the remedy."""


class StackError(RuntimeError):
    """The stack could not be finished. Every fit that did finish is in the store."""


class Doubt(str):
    """A note that a report puts first."""


class Leak(Doubt):
    """A doubt about something that is still in the stack, and may flatter its score."""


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
    if close := get_close_matches(word, known, n=1, cutoff=0.65):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from {listing(known, most=12)}."


def printable(text: str) -> str:
    r"""A user's text must not move the cursor, recolour the terminal or turn the line round.

    >>> print(printable("a\x1b[2Jb\nç"))
    a\x1b[2Jb
    ç
    """
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def cause(error: BaseException) -> str:
    """Another library's error as one sentence, without its native stack trace."""
    text = " ".join(str(error).split("Stack trace:")[0].split())
    return f"{type(error).__name__}: {text}".rstrip(".: ") + "."
