"""Keeping Ctrl-C from processes that are being started."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from multiprocessing import resource_tracker


@contextlib.contextmanager
def ctrl_c_held_back() -> Iterator[None]:
    """A half-started cluster cannot be closed, so Ctrl-C takes effect after the block.

    It reaches the whole process group. Workers inherit the signal mask, and so never hear it.
    """
    heard: list[int] = []
    resource_tracker.ensure_running()  # Starting it would lift the mask.
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGINT, lambda number, frame: heard.append(number))
            undo.callback(signal.signal, signal.SIGINT, handler)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
    if heard:
        signal.raise_signal(signal.SIGINT)
