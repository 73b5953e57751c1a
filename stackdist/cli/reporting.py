"""`report`: the page, and its gist on the terminal."""

import json
from argparse import Namespace

from stackdist.errors import printable
from stackdist.report.report import Report


def report(args: Namespace) -> None:
    found = Report(args.store, args.run)
    path = found.write(args.out)
    if args.json:
        fields = ("name", "partial", "verdict", "alerts", "next_steps")
        print(json.dumps({"report": str(path), **{each: getattr(found, each) for each in fields}}))
        return
    steps = [f"{number}. {step}" for number, step in enumerate(found.next_steps, 1)]
    print(
        printable(
            "\n".join(
                [
                    found.verdict,
                    *found.alerts,
                    "",
                    *steps,
                    "",
                    f"Wrote {path}, on run {found.name}.",
                ]
            )
        )
    )
