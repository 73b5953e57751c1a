"""How much the loss of a worker points to the job that it was running."""

import signal
from dataclasses import dataclass

NONE, POSSIBLE, CERTAIN = 0, 1, 2


@dataclass(frozen=True)
class Loss:
    blame: int
    reason: str
    overran: bool = False  # whether memory may have run out


LEFT = Loss(NONE, "its worker left.")
UNEXPLAINED = Loss(POSSIBLE, "its worker died, from lack of memory or a crash in native code.")


def reported(status: int, overran: str | None) -> Loss:
    """From what a worker's nanny saw.

    >>> reported(-11, None).reason
    'its worker died: it crashed (Segmentation fault).'
    """
    if overran:
        return Loss(CERTAIN, f"its worker died: it ran out of memory, holding {overran}.", True)
    if status == -signal.SIGKILL:
        return Loss(POSSIBLE, "its worker died: it was killed, perhaps for lack of memory.", True)
    if -status in (0, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        return LEFT
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Loss(CERTAIN, f"its worker died: it crashed ({how}).")
