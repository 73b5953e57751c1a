"""The `stackdist` command. Exit status: 0 done, 1 a stack that failed, 2 bad input, 130 Ctrl-C."""

import signal
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from io import TextIOWrapper

from stackdist.cli.arguments import parsed
from stackdist.cli.output import output_to_stderr
from stackdist.errors import InputError, StackError, printable
from stackdist.loading import load_for_good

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
    # Imported after parsing, so that --help is instant.
    module, _, function = f"stackdist.cli.{_COMMANDS[args.command]}".rpartition(".")
    try:
        with _ending_cleanly(), ExitStack() as helpers:
            if argv is None:  # The process is ours.
                _start_early(args, helpers)
                load_for_good(module)
            getattr(import_module(module), function)(args)
    except (InputError, StackError) as error:
        print(printable(f"stackdist: {error}"), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("stackdist: stopped. Run the same command again to go on.", file=sys.stderr)
        return 130
    return 0


def _start_early(args: Namespace, helpers: ExitStack) -> None:
    if args.command in ("demo", "run") and not (
        args.scheduler or args.scheduler_file or args.cluster
    ):
        from stackdist.engine.cluster.forking import fork_server

        with output_to_stderr():
            helpers.enter_context(fork_server())


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """SIGTERM, by which batch systems end a job, acts as Ctrl-C: queued jobs and keys then go."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, handler)
        yield
