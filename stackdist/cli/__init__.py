"""The `stackdist` command. Exit status: 0 done, 1 a stack that failed, 2 bad input, 130 Ctrl-C."""

import sys
import time
from collections.abc import Sequence
from io import TextIOWrapper

from stackdist.cli.arguments import parser
from stackdist.errors import InputError, StackError


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    args.began = time.monotonic()  # A time limit covers imports and reading, too.
    if isinstance(sys.stdout, TextIOWrapper):  # Any name must print, in any locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from stackdist.cli import commands, library  # After parsing, so that --help is instant.

        {
            "demo": commands.demo,
            "run": commands.run,
            "plan": commands.plan,
            "predict": commands.predict,
            "recipe": commands.recipe,
            "import": library.import_,
            "export": library.export,
            "gc": library.gc,
        }[args.command](args)
    except (InputError, StackError) as error:
        print(f"stackdist: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("stackdist: stopped. Run the same command again to go on.", file=sys.stderr)
        return 130
    return 0
