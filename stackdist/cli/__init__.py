"""The `stackdist` command. Exit status: 0 done, 1 a stack that failed, 2 bad input, 130 Ctrl-C."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from io import TextIOWrapper

from stackdist.cli.arguments import parsed
from stackdist.errors import InputError, StackError, printable

_COMMANDS = {
    **{name: f"commands.{name}" for name in ("demo", "run", "plan", "predict", "recipe")},
    **{"import": "library.import_", "export": "library.export", "gc": "library.gc"},
    "report": "reporting.report",
    **{name: f"serving.{name}" for name in ("scheduler", "worker")},
}


def main(argv: Sequence[str] | None = None) -> int:
    args = parsed(argv)
    args.began = time.monotonic()  # A time limit covers imports and reading, too.
    if isinstance(sys.stdout, TextIOWrapper):  # Any name must print, in any locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    module, _, function = _COMMANDS[args.command].partition(".")
    try:
        with _ending_cleanly():  # Imported after parsing, so that --help is instant.
            getattr(import_module(f"stackdist.cli.{module}"), function)(args)
    except (InputError, StackError) as error:
        print(printable(f"stackdist: {error}"), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("stackdist: stopped. Run the same command again to go on.", file=sys.stderr)
        return 130
    return 0


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """SIGTERM, by which batch systems end a job, acts as Ctrl-C: queued jobs and keys then go."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, handler)
        yield
