"""Keeping standard output for results."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """What models print, here or in the workers, must not get into the JSON."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
